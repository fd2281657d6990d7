//! Samples the rate of delivery: Cheng et al., "Delivery Rate Estimation", as in net/ipv4/tcp_rate.c.

use std::collections::VecDeque;

use crate::time::{Nanos, seconds};

/// What a sender is recovering from.
#[derive(Clone, Copy, PartialEq)]
pub enum Episode {
    None,
    Recovery,
    Timeout,
}

/// In segments, since the connection began.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub delivered: i64,
    /// The time of the latest delivery.
    pub delivered_at: Nanos,
    pub lost: i64,
}

#[derive(Clone, Copy)]
pub struct RateSample {
    /// In segments a second.
    pub rate: f64,
    /// The segments that had been delivered when the sampled one left.
    pub delivered_before: i64,
    pub is_application_limited: bool,
}

/// All that one ACK has shown. Amounts are in segments.
pub struct Delivery {
    pub now: Nanos,
    /// Those that it is the first to report, and those that it showed to be lost.
    pub acked: i64,
    pub lost: i64,
    pub flight_before: i64,
    pub flight: i64,
    pub totals: Totals,
    pub rate: Option<RateSample>,
    pub rtt: Option<Nanos>,
    pub srtt: Option<Nanos>,
    pub min_rtt: Nanos,
    /// How long pacing still holds back the next segment.
    pub pacing_wait: Nanos,
    pub episode: Episode,
}

/// How things stood when a segment left.
#[derive(Clone, Copy)]
struct Snapshot {
    sent: Nanos,
    delivered: i64,
    delivered_at: Nanos,
    /// When the segment had left that was the latest to be delivered.
    delivered_sent: Nanos,
    is_application_limited: bool,
}

#[derive(Default)]
pub struct Sampler {
    pub totals: Totals,
    delivered_sent: Nanos,
    /// Samples show the application's rate, not the path's, until so many have been delivered.
    limited_until: Option<i64>,
    /// One for each outstanding segment, from the one numbered `first`.
    first: i64,
    snapshots: VecDeque<Snapshot>,
    /// Of the segments that the current ACK reports, the one that left last.
    latest: Option<Snapshot>,
}

impl Sampler {
    pub fn is_application_limited(&self) -> bool {
        self.limited_until.is_some()
    }

    pub fn on_application_limit(&mut self, flight: i64) {
        self.limited_until = Some(self.totals.delivered + flight);
    }

    pub fn on_sent(&mut self, now: Nanos, number: i64) {
        if self.snapshots.is_empty() {
            (self.first, self.delivered_sent, self.totals.delivered_at) = (number, now, now);
        }
        let snapshot = Snapshot {
            sent: now,
            delivered: self.totals.delivered,
            delivered_at: self.totals.delivered_at,
            delivered_sent: self.delivered_sent,
            is_application_limited: self.is_application_limited(),
        };
        match self.snapshots.get_mut((number - self.first) as usize) {
            Some(earlier) => *earlier = snapshot,
            None => self.snapshots.push_back(snapshot),
        }
    }

    /// The outstanding segments have been numbered anew.
    pub fn forget(&mut self) {
        self.snapshots.clear();
    }

    pub fn on_delivered(&mut self, number: i64) {
        let snapshot = self.snapshots[(number - self.first) as usize];
        if self.latest.is_none_or(|latest| snapshot.sent >= latest.sent) {
            self.latest = Some(snapshot);
        }
    }

    /// The ACK has been read: it reported `acked` segments, and covers all below `una`.
    pub fn sample(
        &mut self,
        now: Nanos,
        acked: i64,
        una: i64,
        min_rtt: Nanos,
    ) -> Option<RateSample> {
        let covered = ((una - self.first) as usize).min(self.snapshots.len());
        self.snapshots.drain(..covered);
        self.first = una;
        if acked > 0 {
            (self.totals.delivered, self.totals.delivered_at) =
                (self.totals.delivered + acked, now);
        }
        self.limited_until.take_if(|until| self.totals.delivered > *until);
        let then = self.latest.take()?;
        self.delivered_sent = then.sent;
        // ACKs that come in a batch must not show a rate above that of the sending.
        let interval = (then.sent - then.delivered_sent).max(now - then.delivered_at);
        (interval >= min_rtt.max(1)).then(|| RateSample {
            rate: (self.totals.delivered - then.delivered) as f64 / seconds(interval),
            delivered_before: then.delivered,
            is_application_limited: then.is_application_limited,
        })
    }
}
