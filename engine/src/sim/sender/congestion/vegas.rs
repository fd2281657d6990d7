//! Keeps a few segments queued, as the RTT shows: Brakmo and Peterson, "TCP Vegas: End to End
//! Congestion Avoidance on a Global Internet", with Linux's constants. A loss has Reno's effect.

use super::aimd::Aimd;
use super::{Controller, Growth, RttSample, Window};
use crate::scenario::Flow;
use crate::time::{NEVER, Nanos};

/// It aims to have from `ALPHA` to `BETA` segments queued, and leaves slow start above `GAMMA`.
const ALPHA: f64 = 2.0;
const BETA: f64 = 4.0;
const GAMMA: f64 = 1.0;
/// With fewer samples in a round, all of them may be of delayed ACKs.
const LEAST_SAMPLES: u32 = 3;

pub struct Vegas {
    reno: Aimd,
    base_rtt: Nanos,
    /// The round ends when this segment is acknowledged.
    round_end: i64,
    round_rtt: Nanos,
    samples: u32,
    /// The least RTT of a round that has just ended with enough samples.
    ended: Option<Nanos>,
    /// The last round had too few.
    is_blind: bool,
}

impl Vegas {
    pub fn new(settings: &Flow) -> Self {
        Self {
            reno: Aimd::new(settings),
            base_rtt: NEVER,
            round_end: 0,
            round_rtt: NEVER,
            samples: 0,
            ended: None,
            is_blind: true,
        }
    }

    fn adjust(&self, rtt: Nanos, was_full: bool, window: &mut Window) {
        let cwnd = window.cwnd.floor();
        let unqueued = cwnd * self.base_rtt as f64 / rtt as f64;
        let queued = cwnd - unqueued;
        if window.is_in_slow_start() && queued > GAMMA {
            window.cwnd = cwnd.min(unqueued.floor() + 1.0).max(2.0);
        } else if !window.is_in_slow_start() && queued > BETA {
            window.cwnd = (cwnd - 1.0).max(2.0);
        } else {
            let grows = was_full && queued < ALPHA && !window.is_in_slow_start();
            window.cwnd += f64::from(grows);
            return;
        }
        window.ssthresh = window.ssthresh.min(window.cwnd);
    }
}

impl Controller for Vegas {
    fn on_rtt(&mut self, sample: &RttSample, _: &mut Window) {
        self.base_rtt = self.base_rtt.min(sample.rtt);
        self.round_rtt = self.round_rtt.min(sample.rtt);
        self.samples += 1;
        if sample.una > self.round_end {
            self.is_blind = self.samples < LEAST_SAMPLES;
            self.ended = (!self.is_blind).then_some(self.round_rtt);
            (self.round_end, self.round_rtt, self.samples) = (sample.high, NEVER, 0);
        }
    }

    fn on_ack(&mut self, ack: &Growth, window: &mut Window) {
        if let Some(rtt) = self.ended.take() {
            self.adjust(rtt, ack.was_full, window);
        }
        if self.is_blind || window.is_in_slow_start() {
            self.reno.on_ack(ack, window);
        }
    }

    fn on_congestion(&mut self, used: f64, window: &mut Window) {
        self.reno.on_congestion(used, window);
    }

    fn on_timeout(&mut self, used: f64, window: &mut Window) {
        self.reno.on_timeout(used, window);
    }
}
