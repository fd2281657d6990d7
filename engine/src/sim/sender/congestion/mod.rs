//! Congestion control: the window, in segments, and the algorithms that move it.

mod aimd;
mod bbr;
mod cubic;
mod hystart;
mod linux_cubic;
mod vegas;

use fastrand::Rng;

use self::aimd::Aimd;
use self::bbr::Bbr;
use self::cubic::Cubic;
use self::linux_cubic::LinuxCubic;
use self::vegas::Vegas;
use super::delivery::Delivery;
use crate::scenario::{Algorithm, Flow};
use crate::time::Nanos;

/// An algorithm. Its methods are named for the events that it may act on.
pub trait Controller {
    /// An ACK has moved the window on, outside any reduction.
    fn on_ack(&mut self, ack: &Growth, window: &mut Window);

    /// A loss or a mark. `used` is the part of cwnd that the receiver's window let it use.
    fn on_congestion(&mut self, used: f64, window: &mut Window);

    fn on_timeout(&mut self, used: f64, window: &mut Window);

    /// The last reduction was spurious. `before` is the window that it reduced.
    fn on_undo(&mut self, before: Window, window: &mut Window) {
        if before.cwnd > window.cwnd {
            *window = before;
        }
    }

    /// Called before a reduction that may be undone.
    fn on_episode(&mut self) {}

    /// Any ACK that times a segment, if [`needs_rtts`].
    fn on_rtt(&mut self, _sample: &RttSample, _window: &mut Window) {}

    /// Any ACK at all, after losses have been marked, if [`is_model_based`].
    fn on_delivery(&mut self, _delivery: &Delivery, _window: &mut Window) {}

    /// Data is about to be sent when none is outstanding.
    fn on_restart(&mut self, _restart: &Restart, _window: &mut Window) {}

    /// In segments a second, if it sets a rate of its own.
    fn pacing_rate(&self) -> Option<f64> {
        None
    }

    /// Whether it sends less than it could on purpose, so that its rate says nothing of the path.
    fn holds_back(&self) -> bool {
        false
    }
}

pub fn controller(settings: &Flow, rng: Rng) -> Box<dyn Controller> {
    match settings.tcp {
        Algorithm::Reno | Algorithm::Aimd => Box::new(Aimd::new(settings)),
        Algorithm::Cubic if settings.is_like_the_kernel() => Box::new(LinuxCubic::new(settings)),
        Algorithm::Cubic => Box::new(Cubic::new(settings)),
        Algorithm::Bbr => Box::new(Bbr::new(settings, rng)),
        Algorithm::Vegas => Box::new(Vegas::new(settings)),
    }
}

/// Whether it sets cwnd itself at every ACK, in a recovery too, from the rate of delivery.
pub fn is_model_based(settings: &Flow) -> bool {
    settings.tcp == Algorithm::Bbr
}

pub fn needs_rtts(settings: &Flow) -> bool {
    settings.hystart || settings.is_like_the_kernel() || settings.tcp == Algorithm::Vegas
}

pub struct Growth {
    pub now: Nanos,
    /// The segments that it counts for.
    pub acked: f64,
    pub srtt: Nanos,
    /// A window that was not full does not grow (RFC 7661).
    pub was_full: bool,
}

pub struct RttSample {
    pub now: Nanos,
    pub rtt: Nanos,
    /// As in [`super::state::State`]. They mark the rounds.
    pub una: i64,
    pub high: i64,
}

pub struct Restart {
    pub now: Nanos,
    /// The time since data was last sent.
    pub idle: Nanos,
    pub is_application_limited: bool,
}

#[derive(Clone, Copy)]
pub struct Window {
    pub cwnd: f64,
    pub ssthresh: f64,
    was_reduced: bool,
}

impl Window {
    pub fn new(settings: &Flow) -> Self {
        Self {
            cwnd: settings.initial_window_segments.into(),
            ssthresh: settings.initial_ssthresh_segments.map_or(f64::INFINITY, f64::from),
            was_reduced: false,
        }
    }

    pub fn segments(&self) -> i64 {
        self.cwnd as i64
    }

    pub fn is_in_slow_start(&self) -> bool {
        self.cwnd < self.ssthresh
    }

    #[inline]
    fn slow_start(&mut self, acked: f64) {
        self.cwnd += acked.min(self.cwnd).min((self.ssthresh - self.cwnd).max(1.0));
    }

    /// Lower cwnd for a reason other than congestion, and let slow start regain most of it
    /// (RFC 2861 section 3.1).
    pub fn decay_to(&mut self, cwnd: f64) {
        self.ssthresh = self.ssthresh.max((0.75 * self.cwnd).floor());
        self.cwnd = cwnd;
    }
}

/// A multiplicative decrease. Where RFC 5681 leaves a choice, it does as ns-2 does.
#[derive(Clone, Copy)]
struct Decrease {
    beta: f64,
    timeout_beta: f64,
}

impl Decrease {
    fn new(settings: &Flow) -> Self {
        Self { beta: settings.beta, timeout_beta: settings.timeout_beta }
    }

    fn reduce(self, used: f64, window: &mut Window) {
        let is_steady = window.was_reduced && !window.is_in_slow_start();
        Self::to(used * if is_steady { self.beta } else { self.timeout_beta }, window);
    }

    fn collapse(self, used: f64, window: &mut Window) {
        Self::to(used * self.timeout_beta, window);
        window.cwnd = 1.0;
    }

    fn to(segments: f64, window: &mut Window) {
        let (cwnd, ssthresh) = (segments.max(1.0), segments.floor().max(2.0));
        *window = Window { cwnd, ssthresh, was_reduced: true };
    }
}
