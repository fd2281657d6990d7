//! What becomes of a congestion window that is not used (RFC 2861), as Linux does it.

use super::congestion::{Restart, is_model_based};
use super::state::State;
use crate::scenario::Flow;
use crate::time::{NEVER, Nanos};

pub struct Validation {
    decays: bool,
    last_sent: Nanos,
    /// When the window was last full or last lowered, and the most that has been used since.
    checked: Nanos,
    used: i64,
    /// `State::peak_flight` holds until this segment is acknowledged.
    peak_until: i64,
}

impl Validation {
    /// None if the sender takes no notice.
    pub fn of(settings: &Flow) -> Option<Box<Self>> {
        let has_model = is_model_based(settings);
        let decays = settings.slow_start_after_idle && !has_model;
        (decays || has_model || settings.is_like_the_kernel()).then(|| {
            Box::new(Self { decays, last_sent: NEVER, checked: 0, used: 0, peak_until: 0 })
        })
    }

    /// Data is ready, and none is outstanding.
    pub fn on_restart(&mut self, now: Nanos, state: &mut State) {
        let idle = (now - std::mem::replace(&mut self.last_sent, now)).max(0);
        if self.decays && idle > state.rto.timeout {
            // It halves with each timeout of idleness, down to the initial window.
            let (cwnd, halvings) = (state.window.segments(), (idle / state.rto.timeout).min(62));
            let least = cwnd.min(state.settings.initial_window_segments.into());
            state.window.decay_to((cwnd >> halvings).max(least) as f64);
            (self.checked, self.used) = (now, 0);
        }
        let is_application_limited =
            state.sampler.as_ref().is_some_and(|sampler| sampler.is_application_limited());
        state
            .controller
            .on_restart(&Restart { now, idle, is_application_limited }, &mut state.window);
    }

    pub fn on_sent(&mut self, now: Nanos, state: &mut State) {
        let flight = state.high - state.una;
        self.last_sent = now;
        if state.settings.is_like_the_kernel()
            && (state.una >= self.peak_until || flight > state.peak_flight)
        {
            (state.peak_flight, self.peak_until) = (flight, state.high);
        }
        self.used = self.used.max(flight);
        let is_full = flight >= state.window.segments() || state.was_full(state.una);
        if !is_full && now - self.checked < state.rto.timeout {
            return;
        }
        let has_backlog = state.outbox.has_backlog(state.segments.end);
        let used = self.used.max(state.settings.initial_window_segments.into());
        let cwnd = state.window.segments();
        if self.decays && !is_full && !has_backlog && used < cwnd && state.una >= state.recover {
            state.window.decay_to(((cwnd + used) / 2) as f64);
        }
        (self.checked, self.used) = (now, 0);
    }
}
