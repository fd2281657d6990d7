//! How far ACKs run ahead of the estimated rate when they come in batches. cwnd needs that much
//! more, or the sender would stand idle between two batches.

use crate::time::{Nanos, seconds};

/// The estimate is the largest of the last two periods of so many rounds.
const ROUNDS: u32 = 5;
/// It adds at most the data of this many seconds.
const MOST_S: f64 = 0.1;

#[derive(Default)]
pub struct Aggregation {
    /// Since this time, ACKs have been ahead of the rate, and have delivered so many segments.
    since: Nanos,
    acked: f64,
    largest: [f64; 2],
    rounds: u32,
}

impl Aggregation {
    pub fn restart(&mut self, now: Nanos) {
        (self.since, self.acked) = (now, 0.0);
    }

    pub fn on_round(&mut self) {
        self.rounds += 1;
        if self.rounds.is_multiple_of(ROUNDS) {
            self.largest = [0.0, self.largest[0]];
        }
    }

    pub fn on_ack(&mut self, now: Nanos, acked: f64, rate: f64, cwnd: f64) {
        let mut expected = (rate * seconds(now - self.since)).floor();
        if self.acked <= expected {
            self.restart(now);
            expected = 0.0;
        }
        self.acked += acked;
        self.largest[0] = self.largest[0].max((self.acked - expected).min(cwnd));
    }

    pub fn extra_segments(&self, rate: f64) -> f64 {
        self.largest[0].max(self.largest[1]).min((rate * MOST_S).floor())
    }
}
