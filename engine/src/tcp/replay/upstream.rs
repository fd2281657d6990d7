//! Follows the half of the path on the sender's side, with its queues.

use crate::segment::Segment;
use crate::seq::Seq;
use crate::tcp::observe::{Context, Vantage};
use crate::time::{MILLISECOND, Nanos};

#[derive(Default)]
pub struct UpstreamDelay {
    /// The two latest samples.
    recent: [Option<Nanos>; 2],
    last_data: Nanos,
    /// The timestamp value and passing time of the packet that came fastest from the sender.
    fastest: Option<(Seq, Nanos)>,
    has_fast_clock: bool,
}

impl UpstreamDelay {
    /// Take in the delay from an ACK to its first echo, and return whether it is the path's.
    ///
    /// It is not if the sender had nothing to send, which shows as a pause in the data.
    #[inline(always)]
    pub fn on_echo(&mut self, delay: Nanos, now: Nanos, shortest: Nanos) -> bool {
        let before = self.recent[0].unwrap_or(shortest);
        let credible =
            delay <= before + before / 4 + MILLISECOND || now - self.last_data <= before / 2;
        self.recent = if credible { [Some(delay), self.recent[0]] } else { [None; 2] };
        credible
    }

    /// How much longer this packet took from the sender than the fastest did, by its timestamp.
    ///
    /// That takes a tick for a millisecond, as most hosts do. A slower clock only makes the
    /// result too large to matter, and a faster one soon gives itself away.
    #[inline(always)]
    pub fn queueing(&mut self, segment: &Segment) -> Option<Nanos> {
        let value = segment.timestamps?.value;
        let (base, time) = *self.fastest.get_or_insert((value, segment.time));
        let extra = segment.time - time - (value - base) * MILLISECOND;
        if extra < 0 {
            self.fastest = Some((value, segment.time));
            self.has_fast_clock |= -extra > 2 * (segment.time - time) + 100 * MILLISECOND;
        }
        (!self.has_fast_clock).then_some(extra.max(0))
    }

    /// How long before this data packet the last ACK passed that the sender could have had.
    #[inline(always)]
    pub fn lag(&mut self, segment: &Segment, context: &Context) -> Nanos {
        self.last_data = segment.time;
        if context.vantage() == Vantage::Sender {
            return 0;
        }
        // The smaller, as a sample is too large by the time that the sender held back.
        match self.recent {
            [Some(latest), before] => latest.min(before.unwrap_or(latest)),
            [None, _] => context.upstream().unwrap_or(0),
        }
    }
}
