//! The ACKs that have passed the capture point and are on their way to the sender.
//!
//! Each waits here until a data packet shows that the sender had it: by echoing its timestamp, or
//! by coming late enough.

use std::collections::VecDeque;

use crate::segment::Segment;
use crate::tcp::observe::{Ack, MAX_FLIGHT};
use crate::time::Nanos;

#[derive(Default)]
pub struct AcksInFlight {
    acks: VecDeque<Ack>,
}

impl AcksInFlight {
    pub fn is_empty(&self) -> bool {
        self.acks.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, ack: Ack) {
        if self.acks.len() == MAX_FLIGHT {
            self.acks.pop_front();
        }
        self.acks.push_back(ack);
    }

    pub fn next(&self) -> Option<&Ack> {
        self.acks.front()
    }

    pub fn pop(&mut self) -> Option<Ack> {
        self.acks.pop_front()
    }

    /// The next ACK, if the sender had it when it sent `segment`.
    #[inline(always)]
    pub fn pop_arrived(&mut self, segment: &Segment, lag: Nanos) -> Option<Ack> {
        let next = self.acks.front()?;
        let has_arrived = match (next.tsval, segment.timestamps.map(|stamps| stamps.echo)) {
            (Some(value), Some(echo)) if value != echo => echo.is_after(value),
            _ => next.time + lag <= segment.time,
        };
        if has_arrived { self.acks.pop_front() } else { None }
    }
}
