//! CUBIC as Linux has it (net/ipv4/tcp_cubic.c), which is older than RFC 9438.
//!
//! It counts whole segments, looks ahead by the least RTT, never raises its Reno-friendly rate, and
//! until a first loss grows by at least 5% a round.

use super::cubic::{C, friendly_alpha, plateau};
use super::hystart::Hystart;
use super::{Controller, Decrease, Growth, Restart, RttSample, Window};
use crate::scenario::Flow;
use crate::time::{NEVER, Nanos, seconds};

/// Limits on the growth in a round, as shares of cwnd.
const LEAST_FIRST_GROWTH: f64 = 0.05;
const MOST_GROWTH: f64 = 0.5;

pub struct LinuxCubic {
    decrease: Decrease,
    hystart: Option<Hystart>,
    min_rtt: Nanos,
    w_max: f64,
    epoch: Option<Epoch>,
    /// Segments acknowledged since cwnd last grew.
    credit: f64,
}

struct Epoch {
    start: Nanos,
    k: f64,
    origin: f64,
    reno_cwnd: f64,
}

impl LinuxCubic {
    pub fn new(settings: &Flow) -> Self {
        let (decrease, hystart) = (Decrease::new(settings), Hystart::of(settings));
        Self { decrease, hystart, min_rtt: NEVER, w_max: 0.0, epoch: None, credit: 0.0 }
    }

    /// How many segments must be acknowledged for cwnd to grow by one.
    fn cost(&mut self, ack: &Growth, cwnd: f64) -> f64 {
        let epoch = self.epoch.get_or_insert_with(|| {
            let origin = self.w_max.max(cwnd);
            Epoch { start: ack.now, k: ((origin - cwnd) / C).cbrt(), origin, reno_cwnd: cwnd }
        });
        epoch.reno_cwnd += friendly_alpha(self.decrease.beta) * ack.acked / cwnd;
        let time = seconds(ack.now - epoch.start + self.min_rtt.min(ack.srtt));
        let target = epoch.origin + (C * (time - epoch.k).powi(3)).trunc();
        let least = if self.w_max == 0.0 { LEAST_FIRST_GROWTH * cwnd } else { 0.01 };
        let growth = (target.max(epoch.reno_cwnd.floor()) - cwnd).max(least);
        (cwnd / growth).floor().max(1.0 / MOST_GROWTH)
    }
}

impl Controller for LinuxCubic {
    fn on_ack(&mut self, ack: &Growth, window: &mut Window) {
        if !ack.was_full {
            return;
        }
        if window.is_in_slow_start() {
            return window.slow_start(ack.acked);
        }
        let cost = self.cost(ack, window.cwnd);
        // Credit from a time of slower growth buys only one segment (tcp_cong_avoid_ai).
        self.credit = self.credit.min(cost) + ack.acked;
        window.cwnd += (self.credit / cost).floor();
        self.credit %= cost;
    }

    fn on_congestion(&mut self, used: f64, window: &mut Window) {
        self.decrease.reduce(used, window);
        window.cwnd = window.ssthresh;
        self.w_max = plateau(used, self.w_max, self.decrease.beta).floor();
        (self.epoch, self.credit) = (None, 0.0);
    }

    fn on_timeout(&mut self, used: f64, window: &mut Window) {
        self.decrease.collapse(used, window);
        (self.w_max, self.epoch, self.credit, self.min_rtt) = (0.0, None, 0.0, NEVER);
        self.hystart.iter_mut().for_each(Hystart::restart);
    }

    fn on_rtt(&mut self, sample: &RttSample, window: &mut Window) {
        self.min_rtt = self.min_rtt.min(sample.rtt);
        self.hystart.iter_mut().for_each(|hystart| hystart.on_rtt(sample, window));
    }

    fn on_restart(&mut self, restart: &Restart, _: &mut Window) {
        if let Some(epoch) = &mut self.epoch {
            epoch.start = restart.now.min(epoch.start + restart.idle);
        }
    }
}
