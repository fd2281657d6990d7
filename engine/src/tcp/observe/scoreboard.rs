//! What the receiver has reported, as its ACKs pass the capture point.

use std::collections::VecDeque;
use std::ops::Range;

use super::mss::segments;
use crate::ranges::{MAX_GAPS, Ranges};
use crate::segment::{FIN, SYN, Segment};
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// So many closed gaps are always kept, and so many are searched. More are kept for two flights.
const REMEMBERED_GAPS: usize = 512;

/// Bytes that the receiver reported missing, and later had.
#[derive(Clone)]
pub struct ClosedGap {
    bytes: Range<Offset>,
    /// The duplicate ACKs, or the segments SACKed above it, by the time that it closed.
    pub dupacks: i64,
    /// If it was the lowest gap, when it was first reported.
    since: Option<Nanos>,
    /// The highest end of this and all earlier gaps, at which a search can stop.
    highest: Offset,
}

/// What one ACK changed.
#[derive(Default)]
pub struct AckUpdate {
    /// The cumulative acknowledgement before it.
    pub old_una: Offset,
    /// It ended a run of duplicate ACKs that had no SACK blocks to say what caused them.
    pub after_blind_duplicates: bool,
    pub is_duplicate: bool,
    /// Bytes that the receiver got twice (RFC 2883).
    pub dsack: Option<Range<Offset>>,
}

#[derive(Default)]
pub struct Scoreboard {
    una: Option<Offset>,
    sacked: Ranges,
    duplicates: i64,
    /// No ACK before this can have told the sender that the bytes at `una` are missing.
    gap_since: Nanos,
    window: Option<u16>,
    delivered: Vec<Range<Offset>>,
    closed: VecDeque<ClosedGap>,
    /// Two flights below the latest ACK.
    horizon: Offset,
    /// Most blocks only repeat those of the ACK before.
    last_blocks: [(Seq, Seq); 4],
}

impl Scoreboard {
    /// Everything below it is acknowledged. `None` until an ACK has been seen.
    pub fn una(&self) -> Option<Offset> {
        self.una
    }

    pub fn sacked(&self) -> &Ranges {
        &self.sacked
    }

    /// The duplicate ACKs since `una` last moved.
    pub fn duplicates(&self) -> i64 {
        self.duplicates
    }

    pub fn window(&self) -> Option<u16> {
        self.window
    }

    /// The bytes that the latest ACK was the first to report.
    pub fn delivered(&self) -> &[Range<Offset>] {
        &self.delivered
    }

    pub fn has(&self, bytes: &Range<Offset>) -> bool {
        let Some(una) = self.una else { return false };
        bytes.end <= una || self.sacked.contains(&(bytes.start.max(una)..bytes.end))
    }

    pub fn closed_gap(&self, offset: Offset) -> Option<&ClosedGap> {
        let is_above = |gap: &ClosedGap| gap.highest > offset;
        self.closed.back().filter(|gap| is_above(gap))?;
        let above = self.closed.range(self.closed.partition_point(|gap| !is_above(gap))..);
        let latest = above.clone().rev().take(REMEMBERED_GAPS);
        latest.chain(above.take(REMEMBERED_GAPS)).find(|gap| gap.bytes.contains(&offset))
    }

    /// The earliest ACK that may have reported the bytes at `offset` as the lowest missing.
    pub fn first_report(&self, offset: Offset) -> Option<Nanos> {
        if self.una == Some(offset) { Some(self.gap_since) } else { self.closed_gap(offset)?.since }
    }

    /// Take in an ACK of `ack`, which is not below `una`. `high` ends the data seen so far. One that
    /// `had_blocks` reports a packet out of order, though its blocks were of no use and are gone.
    #[inline(always)]
    pub fn update(
        &mut self,
        segment: &Segment,
        had_blocks: bool,
        ack: Offset,
        high: Offset,
        mss: i64,
    ) -> AckUpdate {
        let old_una = self.una.unwrap_or(ack.min(0));
        let mut update = AckUpdate { old_una, ..AckUpdate::default() };
        self.delivered.clear();
        self.horizon = ack - 2 * (high - ack);
        let had_sacked = self.sacked.bytes() > 0;
        let was_blind = self.duplicates > 0 && !had_sacked;
        if ack > old_una {
            if had_sacked {
                self.sacked.gaps(old_una..ack, &mut self.delivered)
            } else {
                self.delivered.push(old_una..ack)
            }
            update.after_blind_duplicates = was_blind;
        }
        if update.after_blind_duplicates {
            self.remember(old_una..ack.min(old_una + mss), self.duplicates);
        }
        if segment.sack_count > 0 || had_sacked {
            update.dsack = dsack(segment, ack);
            self.take_blocks(segment, update.dsack.is_some().into(), ack..high.max(ack), mss);
        }
        // RFC 5681 section 2, but a Linux receiver may also open its window in a duplicate ACK.
        let bare = segment.len == 0 && !segment.has(SYN | FIN) && segment.sack_count == 0;
        let same_window = self.window == Some(segment.window) || self.duplicates > 0;
        let repeats = self.una == Some(ack) && ack < high;
        update.is_duplicate =
            repeats && (bare && same_window || had_blocks || !self.delivered.is_empty());
        if ack > old_una {
            self.duplicates = 0;
        }
        self.duplicates += i64::from(update.is_duplicate);
        // Without SACK even the ACK that moves the edge is a report, to a sender in recovery.
        let has_sacked = self.sacked.bytes() > 0;
        if if has_sacked { !had_sacked } else { self.una != Some(ack) } {
            self.gap_since = segment.time;
        }
        (self.una, self.window) = (Some(ack), Some(segment.window));
        update
    }

    /// Take in the SACK blocks after the first `skip`. `outstanding` starts at the ACK.
    #[inline(never)]
    fn take_blocks(
        &mut self,
        segment: &Segment,
        skip: usize,
        outstanding: Range<Offset>,
        mss: i64,
    ) {
        let ack = outstanding.start;
        self.note_closed(0, mss);
        self.sacked.remove_below(ack);
        for block @ &(left, right) in &segment.sack_blocks()[skip..] {
            let bytes = ack + (left - segment.ack).max(0)..ack + (right - segment.ack);
            let is_credible = !bytes.is_empty() && bytes.end <= outstanding.end + (1 << 24);
            if is_credible && !self.last_blocks.contains(block) {
                let known = self.delivered.len();
                self.sacked.gaps(bytes.clone(), &mut self.delivered);
                self.note_closed(known, mss);
                self.sacked.insert(bytes);
            }
        }
        self.last_blocks = segment.sack;
    }

    /// Remember those of `delivered[from..]` that lie below bytes which were SACKed before.
    fn note_closed(&mut self, from: usize, mss: i64) {
        for index in from..self.delivered.len() {
            let bytes = self.delivered[index].clone();
            if self.sacked.top() > Some(bytes.start) {
                let above = self.sacked.bytes_above(bytes.start);
                self.remember(bytes, segments(above, mss));
            }
        }
    }

    fn remember(&mut self, bytes: Range<Offset>, dupacks: i64) {
        while self.closed.len() >= REMEMBERED_GAPS
            && (self.closed[0].highest < self.horizon || self.closed.len() == MAX_GAPS)
        {
            self.closed.pop_front();
        }
        let since = (self.una == Some(bytes.start)).then_some(self.gap_since);
        let highest = self.closed.back().map_or(bytes.end, |last| last.highest.max(bytes.end));
        self.closed.push_back(ClosedGap { bytes, dupacks, since, highest });
    }
}

/// The first block reports a duplicate if it lies below the ACK or within the second block.
pub fn dsack(segment: &Segment, ack: Offset) -> Option<Range<Offset>> {
    let (&(left, right), rest) = segment.sack_blocks().split_first()?;
    let within = |&(low, high): &(_, _)| left - low >= 0 && high - right >= 0;
    let is_duplicate = segment.ack.is_after(left) || rest.first().is_some_and(within);
    is_duplicate.then(|| ack + (left - segment.ack)..ack + (right - segment.ack))
}
