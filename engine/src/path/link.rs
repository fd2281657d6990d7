//! A link: a queue, a transmitter and a delay.

use std::ops::Range;

use fastrand::Rng;

use super::occupancy::Backlog;
use super::packet::{Cause, Verdict};
use super::red::Red;
use crate::scenario;
use crate::time::{Nanos, Pace};

pub struct Link {
    settings: scenario::Link,
    pace: Option<Pace>,
    red: Option<Red>,
    rng: Rng,
    busy_until: Nanos,
    last_arrival: Nanos,
    /// The packet that is being sent is not in it.
    pub backlog: Backlog,
}

impl Link {
    pub fn new(settings: &scenario::Link, rng: Rng, period: Range<Nanos>) -> Self {
        Self {
            settings: settings.clone(),
            pace: settings.rate_bps.map(Pace::of),
            red: settings.red.clone().map(Red::new),
            rng,
            busy_until: 0,
            last_arrival: 0,
            backlog: Backlog::new(period),
        }
    }

    pub fn keeps_order(&self) -> bool {
        self.settings.jitter == 0 || !self.settings.jitter_reorders
    }

    pub fn has_queue(&self) -> bool {
        self.pace.is_some()
    }

    #[inline]
    pub fn admit(&mut self, now: Nanos, bytes: u32) -> Verdict {
        let sent = match self.pace {
            Some(pace) => self.transmit(now, bytes, pace.time_for(bytes))?,
            None => now,
        };
        let mut arrival = sent + self.settings.delay;
        if self.settings.jitter > 0 {
            arrival += self.rng.i64(0..=self.settings.jitter);
            if !self.settings.jitter_reorders {
                arrival = arrival.max(self.last_arrival);
                self.last_arrival = arrival;
            }
        }
        Ok(arrival)
    }

    #[inline]
    fn transmit(&mut self, now: Nanos, bytes: u32, takes: Nanos) -> Verdict {
        let waiting = self.backlog.len_at(now);
        if let Some(red) = &mut self.red {
            let idle_packets = (now - self.busy_until).max(0) as f64 / takes.max(1) as f64;
            if red.drops(waiting, idle_packets, &mut self.rng) {
                return Err(Cause::Red);
            }
        }
        if self.busy_until > now {
            let needs = self.backlog.occupancy.bytes + i64::from(bytes);
            if waiting >= self.settings.queue_packets
                || self.settings.queue_bytes.is_some_and(|most| needs > most)
            {
                return Err(Cause::QueueFull);
            }
            self.backlog.push(now, self.busy_until, bytes);
        }
        self.busy_until = self.busy_until.max(now) + takes;
        Ok(self.busy_until)
    }
}
