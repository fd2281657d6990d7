//! CUBIC as RFC 9438 has it.

use super::hystart::Hystart;
use super::{Controller, Decrease, Growth, RttSample, Window};
use crate::scenario::Flow;
use crate::time::{Nanos, seconds};

pub const C: f64 = 0.4;

pub struct Cubic {
    decrease: Decrease,
    hystart: Option<Hystart>,
    curve: Curve,
    /// What an undo goes back to (section 4.9).
    saved: Curve,
}

#[derive(Clone, Copy, Default)]
struct Curve {
    w_max: f64,
    cwnd_prior: f64,
    epoch: Option<Epoch>,
    last_ack: Nanos,
}

#[derive(Clone, Copy)]
struct Epoch {
    start: Nanos,
    k: f64,
    w_est: f64,
}

/// The window that the curve returns to after a reduction, with fast convergence (section 4.7).
pub fn plateau(cwnd: f64, w_max: f64, beta: f64) -> f64 {
    if cwnd < w_max { cwnd * (1.0 + beta) / 2.0 } else { cwnd }
}

/// The increase a round at which the mean rate is Reno's (section 4.3).
pub fn friendly_alpha(beta: f64) -> f64 {
    3.0 * (1.0 - beta) / (1.0 + beta)
}

impl Cubic {
    pub fn new(settings: &Flow) -> Self {
        let (decrease, hystart) = (Decrease::new(settings), Hystart::of(settings));
        Self { decrease, hystart, curve: Curve::default(), saved: Curve::default() }
    }
}

impl Curve {
    /// The window after an ACK (sections 4.2 to 4.5).
    fn grow(&mut self, &Growth { now, acked, srtt, .. }: &Growth, cwnd: f64, beta: f64) -> f64 {
        let epoch = self.epoch.get_or_insert_with(|| {
            self.w_max = self.w_max.max(cwnd);
            Epoch { start: now, k: ((self.w_max - cwnd) / C).cbrt(), w_est: cwnd }
        });
        let alpha = if epoch.w_est < self.cwnd_prior { friendly_alpha(beta) } else { 1.0 };
        epoch.w_est += alpha * acked / cwnd;
        let target = C * (seconds(now + srtt - epoch.start) - epoch.k).powi(3) + self.w_max;
        let step = (target.clamp(cwnd, 1.5 * cwnd) - cwnd) * (acked / cwnd).min(1.0);
        (cwnd + step).max(epoch.w_est)
    }
}

impl Controller for Cubic {
    fn on_ack(&mut self, ack: &Growth, window: &mut Window) {
        let since = ack.now - std::mem::replace(&mut self.curve.last_ack, ack.now);
        if !ack.was_full {
            // Time in which the window was not used does not count (section 5.8).
            self.curve.epoch.iter_mut().for_each(|epoch| epoch.start += since);
        } else if window.is_in_slow_start() {
            window.slow_start(ack.acked);
        } else {
            window.cwnd = self.curve.grow(ack, window.cwnd, self.decrease.beta);
        }
    }

    fn on_congestion(&mut self, used: f64, window: &mut Window) {
        self.decrease.reduce(used, window);
        window.cwnd = window.cwnd.max(window.ssthresh);
        let w_max = plateau(used, self.curve.w_max, self.decrease.beta);
        self.curve = Curve { w_max, cwnd_prior: used, epoch: None, ..self.curve };
    }

    /// Section 4.8.
    fn on_timeout(&mut self, used: f64, window: &mut Window) {
        self.decrease.collapse(used, window);
        self.curve = Curve { w_max: 0.0, cwnd_prior: used, epoch: None, ..self.curve };
        self.hystart.iter_mut().for_each(Hystart::restart);
    }

    fn on_episode(&mut self) {
        self.saved = self.curve;
    }

    fn on_undo(&mut self, before: Window, window: &mut Window) {
        if before.cwnd > window.cwnd {
            (*window, self.curve) = (before, self.saved);
        }
    }

    fn on_rtt(&mut self, sample: &RttSample, window: &mut Window) {
        self.hystart.iter_mut().for_each(|hystart| hystart.on_rtt(sample, window));
    }
}
