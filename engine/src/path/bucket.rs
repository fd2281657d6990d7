//! A token bucket. With a queue it is a shaper, and without one a policer.

use std::ops::Range;

use super::occupancy::Backlog;
use super::packet::{Cause, Verdict};
use crate::scenario;
use crate::time::{Nanos, Pace};

pub struct Bucket {
    pace: Pace,
    /// The time in which an empty bucket fills.
    depth: Nanos,
    /// When it will be full again if nothing more is sent.
    full_at: Nanos,
    last_departure: Nanos,
    queue_packets: usize,
    pub backlog: Backlog,
}

impl Bucket {
    pub fn new(settings: &scenario::Bucket, period: Range<Nanos>) -> Self {
        let pace = Pace::of(settings.rate_bps);
        Self {
            pace,
            depth: pace.time_for(settings.burst_bytes),
            full_at: 0,
            last_departure: 0,
            queue_packets: settings.queue_packets,
            backlog: Backlog::new(period),
        }
    }

    pub fn has_queue(&self) -> bool {
        self.queue_packets > 0
    }

    pub fn admit(&mut self, now: Nanos, bytes: u32) -> Verdict {
        let cost = self.pace.time_for(bytes);
        let full_at = self.full_at.max(now) + cost;
        let leaves = (full_at - self.depth).max(now).max(self.last_departure);
        let waiting = self.backlog.len_at(now);
        if leaves > now {
            if waiting >= self.queue_packets {
                return Err(if self.has_queue() { Cause::QueueFull } else { Cause::Policed });
            }
            self.backlog.push(now, leaves, bytes);
        }
        (self.full_at, self.last_departure) = (full_at, leaves);
        Ok(leaves)
    }
}
