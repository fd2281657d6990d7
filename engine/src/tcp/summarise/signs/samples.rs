//! Sums of delays and of timestamps over an interval.

use crate::segment::Segment;
use crate::seq::Seq;
use crate::time::{Nanos, SECOND, seconds};

#[derive(Default)]
pub struct Delays {
    least: Nanos,
    sum: Nanos,
    count: i64,
}

impl Delays {
    #[inline(always)]
    pub fn add(&mut self, delay: Nanos) {
        self.least = if self.count == 0 { delay } else { self.least.min(delay) };
        (self.sum, self.count) = (self.sum.saturating_add(delay), self.count + 1);
    }

    pub fn least_and_mean_s(&self) -> Option<(f64, f64)> {
        Some((seconds(self.least), seconds(self.sum.checked_div(self.count)?)))
    }
}

/// A host's timestamps beside the capture's. Their difference follows the delay from that host,
/// once the length of its tick is known, and means keep that difference whatever the length.
#[derive(Default)]
pub struct Clock {
    first: Option<(Nanos, Seq)>,
    /// Nanoseconds and ticks since then.
    latest: (f64, f64),
    sums: (f64, f64),
    count: u32,
}

impl Clock {
    #[inline(always)]
    pub fn add(&mut self, segment: &Segment) {
        let Some(value) = segment.timestamps.map(|stamps| stamps.value) else { return };
        let (time, base) = *self.first.get_or_insert((segment.time, value));
        self.latest = ((segment.time - time) as f64, (value - base) as f64);
        self.sums = (self.sums.0 + self.latest.0, self.sums.1 + self.latest.1);
        self.count = self.count.saturating_add(1);
    }

    /// Seconds and ticks.
    pub fn latest(&self) -> Option<(f64, f64)> {
        self.first.map(|_| (self.latest.0 / SECOND as f64, self.latest.1))
    }

    /// Their means since the last call.
    pub fn take_mean(&mut self) -> Option<(f64, f64)> {
        let ((time, ticks), count) =
            (std::mem::take(&mut self.sums), f64::from(std::mem::take(&mut self.count)));
        (count > 0.0).then(|| (time / count / SECOND as f64, ticks / count))
    }
}
