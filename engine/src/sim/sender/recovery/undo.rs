//! Finds out that a reduction was spurious: by timestamps (RFC 3522) or by DSACK (RFC 3708).

use crate::sim::sender::congestion::Window;
use crate::time::{NEVER, Nanos};

pub struct Undo {
    pub before: Window,
    /// The first segment that was outstanding at the reduction.
    from: i64,
    /// When the first retransmission left, until an ACK has been compared with that.
    first_retransmission: Option<Nanos>,
    /// Retransmissions that have not been reported as duplicates.
    unrefuted: i64,
}

impl Undo {
    pub fn new(before: Window, from: i64) -> Self {
        Self { before, from, first_retransmission: Some(NEVER), unrefuted: 0 }
    }

    pub fn on_retransmission(&mut self, now: Nanos) {
        self.first_retransmission = self.first_retransmission.map(|first| first.min(now));
        self.unrefuted += 1;
    }

    /// Whether the first ACK to advance was for a segment that left before the retransmission.
    pub fn on_echo(&mut self, echo: Nanos) -> bool {
        self.first_retransmission.take().is_some_and(|first| echo < first)
    }

    /// Whether every retransmission has now been reported.
    pub fn on_duplicate(&mut self, number: i64) -> bool {
        self.unrefuted -= i64::from(number >= self.from);
        number >= self.from && self.unrefuted == 0
    }
}
