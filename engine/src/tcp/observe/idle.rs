//! In a bulk transfer one direction has nothing to send, and need not look at each packet.

use crate::segment::{ACK, FIN, PSH, SYN, Segment};
use crate::seq::Seq;

/// A direction is idle after this many replies that say nothing new.
const REPEATS: u32 = 32;

#[derive(Default)]
pub struct Idle {
    /// While the direction is idle, the ACK number and the window that the receiver repeats.
    repeated: Option<(Seq, u16)>,
    /// Replies that said nothing new, since the last data.
    repeats: u32,
}

impl Idle {
    /// Whether the direction is idle, and a segment from the receiver says nothing new.
    #[inline(always)]
    pub fn ignores_reply(&self, segment: &Segment) -> bool {
        self.repeated == Some((segment.ack, segment.window))
            && segment.flags & !PSH == ACK
            && segment.sack_count == 0
    }

    /// Whether the direction is idle, and a segment from the sender is a bare ACK.
    #[inline(always)]
    pub fn ignores_segment(&self, segment: &Segment) -> bool {
        self.repeated.is_some_and(|(ack, _)| ack == segment.seq)
            && segment.len == 0
            && !segment.has(SYN | FIN)
    }

    #[inline(always)]
    pub fn on_data(&mut self) {
        *self = Self::default();
    }

    /// A reply was not ignored.
    #[inline(always)]
    pub fn on_reply(&mut self) {
        self.repeated = None;
    }

    /// That reply said nothing new. The flight `is_drained` if no data is outstanding.
    pub fn on_repeated_reply(&mut self, segment: &Segment, is_drained: bool) {
        self.repeats = self.repeats.saturating_add(1);
        if self.repeats >= REPEATS && is_drained && segment.window > 0 {
            self.repeated = Some((segment.ack, segment.window));
        }
    }
}
