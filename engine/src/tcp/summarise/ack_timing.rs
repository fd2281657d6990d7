//! What the timing of ACKs shows of the path, from any capture point: the rate at which trains of
//! packets cross it, and how late those come that it reorders.

use std::ops::Range;

use crate::seq::Offset;
use crate::tcp::observe::{Ack, Context};
use crate::time::{Nanos, seconds};

/// A flow's first packets leave in bursts, which the slowest link spaces out.
const GAPS: usize = 96;
/// The gaps agree if this many, and a third of all, are within this factor of each other.
const FEWEST_AGREEING: usize = 6;
const AGREEMENT: f32 = 1.15;

#[derive(Default)]
pub struct PacketTrains {
    last_ack: Option<Nanos>,
    /// Bytes a nanosecond.
    rates: Vec<f32>,
}

impl PacketTrains {
    /// An ACK is the first to report `delivered`.
    #[inline(always)]
    pub fn on_delivery(&mut self, now: Nanos, delivered: &[Range<Offset>]) {
        if self.rates.len() < GAPS
            && let Some(last) = self.last_ack.replace(now)
        {
            let bytes: i64 = delivered.iter().map(|bytes| bytes.end - bytes.start).sum();
            self.rates.push(bytes as f32 / (now - last).max(0) as f32);
        }
    }

    pub fn rate_bps(&self) -> Option<f64> {
        if self.rates.len() < FEWEST_AGREEING {
            return None;
        }
        let mut rates: Vec<_> = self.rates.iter().copied().filter(|r| r.is_finite()).collect();
        rates.sort_unstable_by(f32::total_cmp);
        let cluster = |first: usize| {
            &rates[first..rates.partition_point(|&rate| rate <= rates[first] * AGREEMENT)]
        };
        // The fastest that is large enough, since pauses and pacing only widen gaps.
        let needed = FEWEST_AGREEING.max(self.rates.len() / 3);
        let top = (0..rates.len()).rev().find(|&first| cluster(first).len() >= needed)?;
        let near = (0..=top).filter(|&first| rates[first] * AGREEMENT >= rates[top]);
        let best = near.map(cluster).max_by_key(|cluster| cluster.len())?;
        Some(8e9 * f64::from(best[best.len() / 2]))
    }
}

/// Holes that the receiver reported, and that closed before any retransmission could have come.
#[derive(Default)]
pub struct LateHoles {
    /// When the lowest hole was first reported, if it is being timed.
    since: Option<Nanos>,
    /// Below this, retransmissions can fill holes or draw duplicate ACKs.
    quiet_from: Offset,
    count: i64,
    total: Nanos,
}

impl LateHoles {
    #[inline(always)]
    pub fn on_ack(&mut self, ack: &Ack, old_una: Offset, context: &Context) {
        let (now, una) = (ack.time, ack.una);
        // A retransmission takes an RTT, which may be shorter than any that has been seen.
        if let Some(since) = self.since.take_if(|_| una > old_una)
            && context.path.rtt().is_some_and(|rtt| now - since < rtt - rtt / 4)
        {
            (self.count, self.total) = (self.count + 1, self.total + now - since);
        }
        if (ack.is_duplicate || ack.sacked_bytes > 0) && una > self.quiet_from {
            self.since.get_or_insert(now);
        }
    }

    pub fn on_retransmission(&mut self, high: Offset) {
        self.quiet_from = high;
    }

    pub fn count(&self) -> i64 {
        self.count
    }

    pub fn mean_s(&self) -> Option<f64> {
        (self.count > 0).then(|| seconds(self.total) / self.count as f64)
    }
}
