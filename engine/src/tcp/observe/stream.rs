//! The part of a byte stream that has been sent, as far as the capture shows.

use std::ops::Range;

use super::observation::FrameTime;
use crate::segment::{FIN, Segment};
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// A number further than this below the stream is damage.
pub const LARGEST_WINDOW: i64 = 1 << 26;
/// So is one this far beyond it, and further than the data in flight, unless the next one agrees.
const PLAUSIBLE_JUMP: i64 = 1 << 20;

#[derive(Default)]
pub struct Stream {
    /// The sequence number of offset 0.
    base: Option<Seq>,
    low: Offset,
    high: Offset,
    fin: Option<Offset>,
    /// An implausible position, in case the next packet confirms it.
    stray: Option<Offset>,
    first_data: Option<Nanos>,
    last_data: Nanos,
    /// The last ACK that acknowledged new data.
    last_progress: Option<FrameTime>,
}

/// A stream at the end of its connection. Times are those at the capture point.
pub struct StreamTotals {
    pub sent: Range<Offset>,
    /// The last cumulative ACK, if any was captured.
    pub una: Option<Offset>,
    pub first_data: Option<Nanos>,
    pub last_data: Nanos,
    /// When the last ACK passed that acknowledged new data.
    pub last_progress: Option<Nanos>,
    /// ACKs whose SACK blocks lay outside the stream.
    pub invalid_sacks: i64,
    /// It had more holes, retransmissions or packets in flight than are kept.
    pub is_too_large: bool,
}

impl Stream {
    /// `base` is the number of its first byte, if a SYN has shown it.
    pub fn new(base: Option<Seq>) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn has_base(&self) -> bool {
        self.base.is_some()
    }

    /// The offset that a sequence number stands for, once the stream has a base.
    #[inline(always)]
    pub fn offset(&self, number: Seq) -> Option<Offset> {
        Some(number.offset(self.base?, self.high))
    }

    /// The end of the data that has been sent.
    pub fn high(&self) -> Offset {
        self.high
    }

    pub fn fin(&self) -> Option<Offset> {
        self.fin
    }

    pub fn first_data(&self) -> Option<Nanos> {
        self.first_data
    }

    /// When the latest data passed, before the packet in hand.
    pub fn last_data(&self) -> Nanos {
        self.last_data
    }

    pub fn last_progress(&self) -> Option<FrameTime> {
        self.last_progress
    }

    /// Whether a position lies near enough to the stream to be believed.
    #[inline]
    pub fn admits(&mut self, position: Offset, una: Option<Offset>) -> bool {
        let floor = una.unwrap_or(self.high).min(self.high) - LARGEST_WINDOW;
        let flight = self.high - una.unwrap_or(self.high);
        let ceiling = una.unwrap_or(self.high).max(self.high) + flight.max(PLAUSIBLE_JUMP);
        if (floor..=ceiling).contains(&position) {
            return true;
        }
        // The capture may really have been away for that long.
        let earlier = self.stray.replace(position);
        position > ceiling
            && earlier.is_some_and(|earlier| (1..PLAUSIBLE_JUMP).contains(&(position - earlier)))
    }

    /// Note a FIN on a segment that ends at `end`.
    #[inline(always)]
    pub fn check_fin(&mut self, segment: &Segment, end: Offset) {
        if segment.has(FIN) && end >= self.high {
            self.fin = Some(end);
        }
    }

    /// `ack` without the sequence number that a FIN takes, which is no data.
    #[inline(always)]
    pub fn data_acked(&self, ack: Offset, una: Option<Offset>) -> Offset {
        self.fin.map_or(ack, |fin| ack.min(fin.max(una.unwrap_or(fin))))
    }

    pub fn extend_to(&mut self, high: Offset) {
        self.high = high;
    }

    /// Bytes have turned up that were sent before the first that the capture saw.
    pub fn extend_back_to(&mut self, low: Offset) {
        self.low = self.low.min(low);
    }

    #[inline(always)]
    pub fn on_data(&mut self, time: Nanos) {
        self.first_data.get_or_insert(time);
        self.last_data = time;
    }

    pub fn on_progress(&mut self, at: FrameTime) {
        self.last_progress = Some(at);
    }

    /// The bytes beyond all that was seen, which a FIN or the last ACK shows to have been sent.
    pub fn unseen_end(&self, una: Option<Offset>) -> Option<Range<Offset>> {
        // One byte more than was seen is a FIN that the capture missed.
        let end = self.fin.or(una.filter(|&una| una > self.high + 1))?;
        (end > self.high).then_some(self.high..end)
    }

    pub fn totals(&self, una: Option<Offset>) -> StreamTotals {
        StreamTotals {
            sent: self.low..self.high,
            una,
            first_data: self.first_data,
            last_data: self.last_data,
            last_progress: self.last_progress.map(|at| at.time),
            invalid_sacks: 0,
            is_too_large: false,
        }
    }
}
