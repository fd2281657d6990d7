//! The ACK stream as the sender met it.
//!
//! An ACK that passes the capture point reaches the sender later. It waits here until a data
//! packet shows that the sender had it: by echoing its timestamp, or by coming late enough.

use std::collections::VecDeque;

use super::flow::Context;
use super::path::Vantage;
use crate::segment::Segment;
use crate::seq::{Offset, Seq};
use crate::time::{MILLISECOND, Nanos};

const MAX_IN_TRANSIT: usize = 1 << 16;

/// The receiver's state as one ACK reported it.
#[derive(Clone, Copy, Default)]
pub struct Feedback {
    /// When it passed the capture point.
    pub time: Nanos,
    pub tsval: Option<Seq>,
    pub una: Offset,
    /// The end of the highest SACK block, or `una`.
    pub top: Offset,
    pub sacked_bytes: i64,
    /// Bytes of retransmissions that have been acknowledged, ever.
    pub repaired_bytes: i64,
    pub window: u16,
    pub is_duplicate: bool,
    pub reports_mark: bool,
}

#[derive(Default)]
pub struct Transit {
    acks: VecDeque<Feedback>,
    /// The two latest samples of the upstream half, with its queues.
    recent: [Option<Nanos>; 2],
    last_data: Nanos,
    /// The timestamp value and passing time of the packet that came fastest from the sender.
    fastest: Option<(Seq, Nanos)>,
    has_fast_clock: bool,
}

impl Transit {
    #[inline(always)]
    pub fn push(&mut self, feedback: Feedback) {
        if self.acks.len() == MAX_IN_TRANSIT {
            self.acks.pop_front();
        }
        self.acks.push_back(feedback);
    }

    /// Take in the delay from an ACK to its first echo, and return it if it is the path's.
    ///
    /// It is not if the sender had nothing to send, which shows as a pause in the data.
    #[inline(always)]
    pub fn on_echo(&mut self, delay: Nanos, now: Nanos, shortest: Nanos) -> Option<Nanos> {
        let before = self.recent[0].unwrap_or(shortest);
        let credible =
            delay <= before + before / 4 + MILLISECOND || now - self.last_data <= before / 2;
        self.recent = if credible { [Some(delay), self.recent[0]] } else { [None; 2] };
        credible.then_some(delay)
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

    /// The next ACK that the sender had when it sent `segment`.
    #[inline(always)]
    pub fn next_known(&mut self, segment: &Segment, lag: Nanos) -> Option<Feedback> {
        let next = self.acks.front()?;
        let known = match (next.tsval, segment.timestamps.map(|stamps| stamps.echo)) {
            (Some(value), Some(echo)) if value != echo => echo.is_after(value),
            _ => next.time + lag <= segment.time,
        };
        if known { self.acks.pop_front() } else { None }
    }

    pub fn is_empty(&self) -> bool {
        self.acks.is_empty()
    }

    pub fn next_remaining(&mut self) -> Option<Feedback> {
        self.acks.pop_front()
    }
}

/// What the sender knew at some moment. Times are the sender's, on the capture's clock.
#[derive(Default)]
pub struct View {
    pub now: Nanos,
    /// The latest ACK.
    pub ack: Option<Feedback>,
    pub ack_time: Nanos,
    /// When the retransmission timer last started (RFC 6298 section 5).
    pub timer_start: Nanos,
    pub duplicates: i64,
    /// Without SACK, the segments that duplicate ACKs have shown to have left the network.
    pub departed: i64,
    /// The start of the oldest unacknowledged data, and the end of the newest.
    pub una: Offset,
    pub high: Offset,
}

impl View {
    #[inline(always)]
    pub fn on_ack(&mut self, feedback: Feedback, recovering: bool, context: &Context) {
        // The two directions between the capture point and the sender are taken as equally long.
        self.now = self.now.max(feedback.time + context.upstream().unwrap_or(0) / 2);
        self.ack_time = self.now;
        if feedback.una > self.una {
            // As in Linux's tcp_remove_reno_sacks: one of the segments was the hole itself.
            let passed = || super::mss::segments(feedback.una - self.una, context.unit) - 1;
            self.departed = if recovering { (self.departed - passed()).max(0) } else { 0 };
            (self.timer_start, self.duplicates) = (self.now, 0);
        }
        self.duplicates += i64::from(feedback.is_duplicate);
        self.departed += i64::from(feedback.is_duplicate && feedback.sacked_bytes == 0);
        (self.una, self.ack) = (feedback.una, Some(feedback));
        self.high = self.high.max(feedback.top);
    }

    #[inline(always)]
    pub fn top(&self) -> Offset {
        self.ack.map_or(self.una, |ack| ack.top)
    }

    /// Stream bytes known to have arrived.
    #[inline(always)]
    pub fn delivered(&self) -> i64 {
        self.una + self.ack.map_or(0, |ack| ack.sacked_bytes)
    }

    #[inline(always)]
    pub fn repaired_bytes(&self) -> i64 {
        self.ack.map_or(0, |ack| ack.repaired_bytes)
    }
}
