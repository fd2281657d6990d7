//! The packets that advanced a stream and are not yet acknowledged, so that ACKs can be timed.

use std::collections::VecDeque;
use std::ops::Range;

use super::host::SendStamp;
use crate::segment::Segment;
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// More full packets than TCP's largest window holds (RFC 7323 section 2.3). It bounds the memory
/// of all that is kept for each packet in flight. Past it the oldest is forgotten.
pub const MAX_FLIGHT: usize = 1 << 20;

pub struct SentSegment {
    end: Offset,
    len: u32,
    pub time: Nanos,
    pub tsval: Option<Seq>,
    pub is_retransmitted: bool,
}

#[derive(Default)]
pub struct SentSegments {
    sent: VecDeque<SentSegment>,
}

impl SentSegments {
    /// `bytes` are those of `segment` that lie beyond all earlier ones.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment, bytes: &Range<Offset>) {
        if self.is_full() {
            self.sent.pop_front();
        }
        self.sent.push_back(SentSegment {
            end: bytes.end,
            len: (bytes.end - bytes.start) as u32,
            time: segment.time,
            tsval: SendStamp::of(segment).tsval,
            is_retransmitted: false,
        });
    }

    pub fn is_full(&self) -> bool {
        self.sent.len() == MAX_FLIGHT
    }

    /// The packet that carried the byte at `offset`, if it was seen and is not yet acknowledged.
    #[inline(always)]
    pub fn carrying(&self, offset: Offset) -> Option<&SentSegment> {
        // Packets are mostly of one size, so the place can be worked out and checked.
        let first = self.sent.front()?;
        let guess = match offset - first.end {
            ..0 => 0,
            beyond if beyond < first.len.into() => 1,
            beyond => 1 + (beyond as u32 / first.len) as usize,
        };
        let fits = |sent: &&SentSegment| (1..=i64::from(sent.len)).contains(&(sent.end - offset));
        match self.sent.get(guess) {
            Some(sent) if fits(&sent) => Some(sent),
            _ => self.sent.get(self.index_of(offset)).filter(fits),
        }
    }

    pub fn mark_retransmitted(&mut self, bytes: &Range<Offset>) {
        let overlapping = self.sent.range_mut(self.index_of(bytes.start)..);
        for sent in overlapping.take_while(|sent| sent.end - i64::from(sent.len) < bytes.end) {
            sent.is_retransmitted = true;
        }
    }

    #[inline(always)]
    pub fn forget_below(&mut self, offset: Offset) {
        while self.sent.front().is_some_and(|sent| sent.end <= offset) {
            self.sent.pop_front();
        }
    }

    fn index_of(&self, offset: Offset) -> usize {
        self.sent.partition_point(|sent| sent.end <= offset)
    }
}
