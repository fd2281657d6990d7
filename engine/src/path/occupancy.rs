//! How full a buffer is: the peak and the mean over time.

use std::collections::VecDeque;
use std::ops::Range;

use crate::time::Nanos;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OccupancyStats {
    pub peak_packets: i64,
    pub peak_bytes: i64,
    pub mean_packets: f64,
    pub mean_bytes: f64,
}

/// Changes must come in the order of their times. Only those in `period` are measured.
#[derive(Clone, Debug)]
pub struct Occupancy {
    period: Range<Nanos>,
    since: Nanos,
    pub packets: i64,
    pub bytes: i64,
    /// Its means are still sums over time.
    sums: OccupancyStats,
}

impl Occupancy {
    pub fn new(period: Range<Nanos>) -> Self {
        Self { since: period.start, period, packets: 0, bytes: 0, sums: OccupancyStats::default() }
    }

    pub fn add(&mut self, now: Nanos, bytes: u32) {
        self.advance(now);
        self.packets += 1;
        self.bytes += i64::from(bytes);
    }

    pub fn remove(&mut self, now: Nanos, bytes: u32) {
        self.advance(now);
        self.packets -= 1;
        self.bytes -= i64::from(bytes);
    }

    /// A level that lasts no time, as when a packet passes straight through, does not count.
    fn advance(&mut self, now: Nanos) {
        let lasted = now.min(self.period.end) - self.since;
        if lasted > 0 {
            self.since += lasted;
            self.sums.peak_packets = self.sums.peak_packets.max(self.packets);
            self.sums.peak_bytes = self.sums.peak_bytes.max(self.bytes);
            self.sums.mean_packets += self.packets as f64 * lasted as f64;
            self.sums.mean_bytes += self.bytes as f64 * lasted as f64;
        }
    }

    pub fn finish(&mut self, end: Nanos) -> OccupancyStats {
        self.advance(end);
        let length = (self.since - self.period.start).max(1) as f64;
        OccupancyStats {
            mean_packets: self.sums.mean_packets / length,
            mean_bytes: self.sums.mean_bytes / length,
            ..self.sums
        }
    }
}

/// A first-in, first-out queue whose packets are told on arrival when they will leave it.
pub struct Backlog {
    waiting: VecDeque<(Nanos, u32)>,
    pub occupancy: Occupancy,
}

impl Backlog {
    pub fn new(period: Range<Nanos>) -> Self {
        Self { waiting: VecDeque::new(), occupancy: Occupancy::new(period) }
    }

    /// The number of packets that are still waiting.
    #[inline]
    pub fn len_at(&mut self, now: Nanos) -> usize {
        while let Some(&(leaves, bytes)) = self.waiting.front().filter(|first| first.0 <= now) {
            self.occupancy.remove(leaves, bytes);
            self.waiting.pop_front();
        }
        self.waiting.len()
    }

    pub fn push(&mut self, now: Nanos, leaves: Nanos, bytes: u32) {
        self.occupancy.add(now, bytes);
        self.waiting.push_back((leaves, bytes));
    }

    pub fn finish(&mut self, end: Nanos) -> OccupancyStats {
        self.len_at(end);
        self.occupancy.finish(end)
    }
}
