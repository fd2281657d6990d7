//! What a sender knows whichever way it recovers from loss.

use super::application::Application;
use super::rto::Rto;
use super::stats::SenderStats;
use super::threshold::Threshold;
use super::undo::Undo;
use super::window::Window;
use crate::scenario::Flow;
use crate::time::{NEVER, Nanos};

pub struct State<'a> {
    pub settings: &'a Flow,
    /// The first segment that is not acknowledged, and the first that has never been sent.
    pub una: i64,
    pub high: i64,
    /// `high` at the last reduction.
    pub recover: i64,
    /// One past the highest segment that has been retransmitted.
    pub retransmitted_to: i64,
    /// The receiver's window, in segments.
    pub offered: i64,
    /// `high` when the congestion window was last full.
    pub full_at: i64,
    pub window: Window,
    pub threshold: Threshold,
    pub rto: Rto,
    pub application: Application,
    pub undo: Option<Box<Undo>>,
    pub stats: SenderStats,
}

impl<'a> State<'a> {
    pub fn new(settings: &'a Flow) -> Self {
        Self {
            settings,
            una: 0,
            high: 0,
            recover: -1,
            retransmitted_to: 0,
            offered: 1,
            full_at: 0,
            window: Window::new(settings),
            threshold: Threshold::new(settings.dupthresh),
            rto: Rto::new(settings.timer),
            application: Application::new(settings),
            undo: None,
            stats: SenderStats::new(NEVER, 0, 0.0),
        }
    }

    /// Whether a segment that has never been sent may go, as far as the two ends are concerned.
    #[inline]
    pub fn has_new_data(&mut self, now: Nanos) -> bool {
        self.high < self.una + self.offered && self.application.has(now, self.high)
    }

    #[inline]
    pub fn sample_rtt(&mut self, now: Nanos, arrived: impl Fn(i64) -> bool) {
        if let Some(rtt) = self.rto.sample(now, arrived) {
            self.stats.on_rtt(rtt);
        }
    }

    /// Grow the window for an ACK that has just moved `una` on from `before`.
    #[inline]
    pub fn grow(&mut self, now: Nanos, before: i64, acked: i64) {
        self.window.on_ack(now, acked, self.rto.srtt.unwrap_or(0), before < self.full_at);
    }

    #[inline]
    pub fn restart_timer(&mut self, now: Nanos) {
        if self.una < self.high {
            self.rto.restart(now);
        } else {
            self.rto.deadline = NEVER;
        }
    }

    /// Call before the window is reduced. A reduction within a recovery extends it.
    pub fn begin_episode(&mut self) {
        if self.settings.undo && self.una >= self.recover {
            // The ACK of an earlier retransmission would pass for that of an original.
            let is_clear = self.retransmitted_to <= self.una;
            self.undo = is_clear.then(|| Box::new(Undo::new(self.window, self.una)));
        }
        self.recover = self.high;
    }

    pub fn fast_retransmit(&mut self, now: Nanos) {
        self.begin_episode();
        self.stats.fast_retransmits += 1;
        self.window.reduce(self.offered);
        self.rto.restart(now);
    }

    /// Restore the window if this ACK shows that the last reduction was spurious.
    #[inline]
    pub fn undoes(&mut self, echo_if_new: Option<Nanos>, duplicate: Option<i64>) -> bool {
        let Some(undo) = &mut self.undo else { return false };
        let by_echo =
            self.settings.timestamps && echo_if_new.is_some_and(|echo| undo.on_echo(echo));
        if !(by_echo || duplicate.is_some_and(|number| undo.on_duplicate(number))) {
            return false;
        }
        if undo.before.cwnd > self.window.cwnd {
            self.window = undo.before;
        }
        (self.undo, self.recover) = (None, -1);
        self.stats.undone += 1;
        true
    }
}
