//! One queue under CoDel (RFC 8289 section 5), which drops or marks while its delay stays high.

use std::collections::VecDeque;

use super::packet::{Ecn, Packet};
use crate::scenario;
use crate::time::{NEVER, Nanos};

/// A dropping state that begins within so many intervals of the last resumes near its rate.
const RECENT_INTERVALS: Nanos = 16;

pub struct Codel<B> {
    waiting: VecDeque<(Nanos, Packet<B>)>,
    pub bytes: i64,
    largest_bytes: i64,
    /// When the delay will have been above the target for a whole interval.
    above_at: Nanos,
    is_dropping: bool,
    drop_next: Nanos,
    count: u32,
    last_count: u32,
}

impl<B> Codel<B> {
    pub fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            bytes: 0,
            largest_bytes: 0,
            above_at: NEVER,
            is_dropping: false,
            drop_next: 0,
            count: 0,
            last_count: 0,
        }
    }

    pub fn push(&mut self, now: Nanos, packet: Packet<B>) {
        self.bytes += i64::from(packet.header.bytes);
        self.largest_bytes = self.largest_bytes.max(packet.header.bytes.into());
        self.waiting.push_back((now, packet));
    }

    /// The first packet and the time of its arrival, with no judgement of it.
    pub fn pop(&mut self) -> Option<(Nanos, Packet<B>)> {
        self.waiting.pop_front().inspect(|(_, packet)| self.bytes -= i64::from(packet.header.bytes))
    }

    /// The next packet to send. Those that it drops on the way go to `drop`.
    pub fn dequeue(
        &mut self,
        now: Nanos,
        settings: &scenario::Codel,
        mut drop: impl FnMut(Packet<B>),
    ) -> Option<Packet<B>> {
        loop {
            let Some((arrived, mut packet)) = self.pop() else {
                (self.above_at, self.is_dropping) = (NEVER, false);
                return None;
            };
            if !self.signals(now, now - arrived, settings) {
                return Some(packet);
            }
            if settings.ecn && packet.header.ecn != Ecn::NotCapable {
                packet.header.ecn = Ecn::Marked;
                return Some(packet);
            }
            drop(packet);
        }
    }

    /// Whether a packet that has waited for `sojourn` is to be dropped or marked.
    fn signals(&mut self, now: Nanos, sojourn: Nanos, settings: &scenario::Codel) -> bool {
        if sojourn < settings.target || self.bytes <= self.largest_bytes {
            (self.above_at, self.is_dropping) = (NEVER, false);
            return false;
        }
        self.above_at = self.above_at.min(now + settings.interval);
        if now < if self.is_dropping { self.drop_next } else { self.above_at } {
            return false;
        }
        if self.is_dropping {
            self.count += 1;
        } else {
            let is_recent = now - self.drop_next < RECENT_INTERVALS * settings.interval;
            self.count = if is_recent { (self.count - self.last_count).max(1) } else { 1 };
            (self.last_count, self.drop_next, self.is_dropping) = (self.count, now, true);
        }
        self.drop_next += (settings.interval as f64 / f64::from(self.count).sqrt()) as Nanos;
        true
    }
}
