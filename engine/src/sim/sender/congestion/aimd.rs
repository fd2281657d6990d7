//! Additive increase and multiplicative decrease. With the usual constants it is Reno (RFC 5681).

use super::{Controller, Decrease, Growth, Window};
use crate::scenario::Flow;

pub struct Aimd {
    alpha: f64,
    decrease: Decrease,
    /// Linux counts cwnd in whole segments.
    is_whole: bool,
}

impl Aimd {
    pub fn new(settings: &Flow) -> Self {
        let (decrease, is_whole) = (Decrease::new(settings), settings.is_like_the_kernel());
        Self { alpha: settings.alpha, decrease, is_whole }
    }
}

impl Controller for Aimd {
    fn on_ack(&mut self, ack: &Growth, window: &mut Window) {
        if ack.was_full && window.is_in_slow_start() {
            window.slow_start(ack.acked);
        } else if ack.was_full {
            let cwnd = if self.is_whole { window.segments() as f64 } else { window.cwnd };
            window.cwnd += self.alpha * (ack.acked / cwnd).min(1.0);
        }
    }

    fn on_congestion(&mut self, used: f64, window: &mut Window) {
        self.decrease.reduce(used, window);
        if self.is_whole {
            window.cwnd = window.ssthresh;
        }
    }

    fn on_timeout(&mut self, used: f64, window: &mut Window) {
        self.decrease.collapse(used, window);
    }
}
