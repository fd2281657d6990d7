//! Recognises SACK blocks that a firewall has left as they were when it shifted the stream.
//!
//! The sender discards them, so to it such an ACK is a plain duplicate.

use crate::segment::Segment;
use crate::seq::Offset;

/// A block may lie this far beyond the data that was seen, if the capture missed some.
const MISSED_BYTES: i64 = 1 << 22;
/// After so many with no good one between them, a block that fits the stream does so by chance.
const CONVINCING: i64 = 3;

#[derive(Default)]
pub struct ShiftedSacks {
    valid: i64,
    invalid: i64,
}

impl ShiftedSacks {
    /// Whether the first block of an ACK of `ack` lies outside the stream from `low` to `high`.
    #[inline]
    pub fn check(&mut self, segment: &Segment, ack: Offset, low: Offset, high: Offset) -> bool {
        let Some(&(left, right)) = segment.sack_blocks().first() else { return false };
        let is_outside = ack + (left - segment.ack) < low
            || ack + (right - segment.ack) > high.max(ack) + MISSED_BYTES;
        let is_invalid = is_outside || self.invalid >= CONVINCING && self.valid == 0;
        *if is_invalid { &mut self.invalid } else { &mut self.valid } += 1;
        is_invalid
    }

    /// How many ACKs had such blocks, unless they were the exception and so only damaged.
    pub fn count(&self) -> i64 {
        if self.invalid > self.valid { self.invalid } else { 0 }
    }
}
