//! A link: a queue, a transmitter and a delay. Its queue drops at the tail, or by RED.

use std::ops::Range;

use fastrand::Rng;

use super::capacity::Capacity;
use super::occupancy::Backlog;
use super::packet::{Cause, Verdict};
use super::red::Red;
use crate::scenario;
use crate::time::Nanos;

/// The way from the transmitter to the far end.
pub struct Propagation {
    delay: Nanos,
    jitter: Nanos,
    jitter_reorders: bool,
    last_arrival: Nanos,
}

impl Propagation {
    pub fn new(settings: &scenario::Link) -> Self {
        let &scenario::Link { delay, jitter, jitter_reorders, .. } = settings;
        Self { delay, jitter, jitter_reorders, last_arrival: 0 }
    }

    #[inline]
    pub fn arrival(&mut self, sent: Nanos, rng: &mut Rng) -> Nanos {
        let mut arrival = sent + self.delay;
        if self.jitter > 0 {
            arrival += rng.i64(0..=self.jitter);
            if !self.jitter_reorders {
                arrival = arrival.max(self.last_arrival);
                self.last_arrival = arrival;
            }
        }
        arrival
    }
}

pub struct Link {
    capacity: Option<Capacity>,
    most_packets: usize,
    most_bytes: i64,
    red: Option<Red>,
    propagation: Propagation,
    rng: Rng,
    busy_until: Nanos,
    /// The packet that is being sent is not in it.
    pub backlog: Backlog,
}

impl Link {
    pub fn new(settings: &scenario::Link, mut rng: Rng, period: Range<Nanos>) -> Self {
        Self {
            capacity: Capacity::of(settings, period.end, &mut rng),
            most_packets: settings.queue_packets,
            most_bytes: settings.queue_bytes.unwrap_or(i64::MAX),
            red: settings.red.clone().map(Red::new),
            propagation: Propagation::new(settings),
            rng,
            busy_until: 0,
            backlog: Backlog::new(period),
        }
    }

    pub fn has_queue(&self) -> bool {
        self.capacity.is_some()
    }

    #[inline(always)]
    pub fn admit(&mut self, now: Nanos, bytes: u32) -> Verdict {
        let Some(capacity) = &mut self.capacity else {
            return Ok(self.propagation.arrival(now, &mut self.rng));
        };
        let waiting = self.backlog.len_at(now);
        if let Some(red) = &mut self.red {
            let takes = capacity.time_for(bytes).max(1);
            let idle_packets = (now - self.busy_until).max(0) as f64 / takes as f64;
            if red.drops(waiting, idle_packets, &mut self.rng) {
                return Err(Cause::Red);
            }
        }
        if self.busy_until > now {
            let needs = self.backlog.occupancy.bytes + i64::from(bytes);
            if waiting >= self.most_packets || needs > self.most_bytes {
                return Err(Cause::QueueFull);
            }
            self.backlog.push(now, self.busy_until, bytes);
        }
        self.busy_until = capacity.finish(self.busy_until.max(now), bytes);
        Ok(self.propagation.arrival(self.busy_until, &mut self.rng))
    }
}
