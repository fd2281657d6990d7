//! What a sender knows whichever way it recovers from loss.

use fastrand::Rng;

use super::congestion::{self, Controller, Growth, RttSample, Window};
use super::delivery::Sampler;
use super::outbox::{Outbox, Progress};
use super::recovery::{self, Threshold, Undo};
use super::rto::Rto;
use super::segments::Segments;
use super::stats::SenderStats;
use crate::application::Application;
use crate::scenario::{Flow, Role};
use crate::time::{MICROSECOND, NEVER, Nanos};

pub struct State<'a> {
    pub settings: &'a Flow,
    pub mss: u32,
    /// The first segment that is not acknowledged, and the first that has never been sent.
    pub una: i64,
    pub high: i64,
    /// `high` at the last reduction.
    pub recover: i64,
    /// One past the highest segment that has been retransmitted.
    pub retransmitted_to: i64,
    pub acked_bytes: i64,
    /// The receiver's window, in bytes and in segments.
    pub offered_bytes: u32,
    pub offered: i64,
    /// `high` when the congestion window was last full.
    pub full_at: i64,
    /// The most segments that were lately outstanding. Only the `kernel` profile counts them.
    pub peak_flight: i64,
    /// The size of the new segment that may go.
    pub next_payload: i64,
    /// The next new segment that the receiver's window has no room for may be cut to fit.
    pub fills_window: bool,
    /// The next new segment says that the window has been reduced (RFC 3168 section 6.1.2).
    pub owes_cwr: bool,
    pub needs_rtts: bool,
    pub segments: Segments,
    pub window: Window,
    pub controller: Box<dyn Controller>,
    pub sampler: Option<Box<Sampler>>,
    pub threshold: Threshold,
    pub rto: Rto,
    pub outbox: Outbox,
    pub undo: Option<Box<Undo>>,
    pub stats: SenderStats,
}

impl<'a> State<'a> {
    pub fn new(settings: &'a Flow, role: Role, rng: Rng) -> Self {
        let samples_every_ack = settings.is_like_the_kernel() && recovery::counts_pipe(settings);
        Self {
            settings,
            mss: settings.mss,
            una: 0,
            high: 0,
            recover: -1,
            retransmitted_to: 0,
            acked_bytes: 0,
            offered_bytes: 0,
            offered: 1,
            full_at: 0,
            peak_flight: 0,
            next_payload: 0,
            fills_window: false,
            owes_cwr: false,
            needs_rtts: congestion::needs_rtts(settings),
            segments: Segments::new(settings.mss),
            window: Window::new(settings),
            controller: congestion::controller(settings, rng),
            sampler: congestion::is_model_based(settings).then(Box::default),
            threshold: Threshold::new(settings.dupthresh),
            rto: Rto::new(settings, samples_every_ack),
            outbox: Outbox::new(settings, role),
            undo: None,
            stats: SenderStats::new(NEVER, 0, 0.0),
        }
    }

    /// See [`congestion::is_model_based`].
    pub fn has_model(&self) -> bool {
        self.sampler.is_some()
    }

    /// What no true sample of the RTT is shorter than. Linux counts in microseconds.
    pub fn least_true_rtt(&self) -> Nanos {
        let is_coarse = self.settings.is_like_the_kernel() || self.has_model();
        self.rto.min_rtt - if is_coarse { MICROSECOND } else { 0 }
    }

    pub fn offer(&mut self, bytes: u32) {
        (self.offered_bytes, self.offered) = (bytes, (bytes / self.mss).max(1).into());
    }

    /// The bytes of the receiver's window that have not been used.
    #[inline]
    pub fn window_room(&self) -> i64 {
        self.acked_bytes + i64::from(self.offered_bytes) - self.segments.end
    }

    /// Up to `wanted` bytes that have never been sent, as far as the application is concerned.
    #[inline(always)]
    pub fn ready(&mut self, now: Nanos, wanted: i64, source: &mut Application) -> i64 {
        self.outbox.ready(now, wanted, self.progress(), source)
    }

    #[inline]
    pub fn progress(&self) -> Progress {
        Progress { acked: self.acked_bytes, sent: self.segments.end, mss: self.mss.into() }
    }

    /// Whether a segment that has never been sent may go, as far as the two ends are concerned.
    #[inline(always)]
    pub fn has_new_data(&mut self, now: Nanos, source: &mut Application) -> bool {
        let room = self.window_room();
        if room < self.mss.into() {
            if self.fills_window && room > 0 {
                self.next_payload = self.ready(now, self.mss.into(), source).min(room);
                return self.next_payload > 0;
            } else if self.una < self.high {
                return false;
            }
        }
        self.next_payload = self.ready(now, self.mss.into(), source);
        0 < self.next_payload && self.next_payload <= room
    }

    #[inline]
    pub fn sample_rtt(&mut self, now: Nanos, arrived: impl Fn(i64) -> bool) {
        if let Some(rtt) = self.rto.sample(now, arrived) {
            self.stats.on_rtt(rtt);
        }
    }

    /// Tell the controller of any ACK's RTT.
    pub fn on_rtt(&mut self, now: Nanos, rtt: Nanos) {
        let sample = RttSample { now, rtt, una: self.una, high: self.high };
        self.controller.on_rtt(&sample, &mut self.window);
    }

    /// Whether cwnd limited the sender when it sent this segment. In slow start Linux is content
    /// with half (tcp_is_cwnd_limited).
    #[inline]
    pub fn was_full(&self, number: i64) -> bool {
        number < self.full_at
            || (self.window.is_in_slow_start() && self.window.segments() < 2 * self.peak_flight)
    }

    /// Grow the window for an ACK that has just moved `una` on from `before`.
    #[inline]
    pub fn grow(&mut self, now: Nanos, before: i64, acked: i64) {
        let acked = if self.settings.byte_counting { acked as f64 } else { 1.0 };
        let (srtt, was_full) = (self.rto.srtt.unwrap_or(0), self.was_full(before));
        self.controller.on_ack(&Growth { now, acked, srtt, was_full }, &mut self.window);
    }

    /// What could not be used is not there to halve, in ns-2. Linux halves it all the same.
    fn used(&self) -> f64 {
        match self.settings.is_like_the_kernel() {
            true => self.window.cwnd.floor(),
            false => self.window.cwnd.min(self.offered as f64),
        }
    }

    pub fn reduce(&mut self) {
        self.owes_cwr = self.settings.ecn;
        self.controller.on_congestion(self.used(), &mut self.window);
    }

    pub fn collapse(&mut self) {
        self.owes_cwr = self.settings.ecn;
        self.controller.on_timeout(self.used(), &mut self.window);
    }

    /// An ACK echoes a mark. Says whether that reduced the window, which it does once a round.
    pub fn on_mark(&mut self) -> bool {
        self.owes_cwr |= self.has_model();
        let reduces = self.una > self.recover && !self.has_model();
        if reduces {
            (self.undo, self.recover) = (None, self.high);
            self.reduce();
        }
        reduces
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
            self.controller.on_episode();
        }
        self.recover = self.high;
    }

    pub fn fast_retransmit(&mut self, now: Nanos) {
        self.begin_episode();
        self.stats.fast_retransmits += 1;
        self.reduce();
        self.rto.restart(now);
    }

    /// Restore the window if this ACK shows that the last reduction was spurious.
    #[inline]
    pub fn undoes(&mut self, echo_if_new: Option<Nanos>, duplicates: std::ops::Range<i64>) -> bool {
        let Some(undo) = &mut self.undo else { return false };
        let by_echo =
            self.settings.timestamps && echo_if_new.is_some_and(|echo| undo.on_echo(echo));
        (by_echo || duplicates.into_iter().any(|number| undo.on_duplicate(number))) && self.revert()
    }

    /// Take back the last reduction, and say whether there was one to take back.
    pub fn revert(&mut self) -> bool {
        let Some(undo) = self.undo.take() else { return false };
        self.controller.on_undo(undo.before, &mut self.window);
        self.recover = -1;
        self.stats.undone += 1;
        true
    }
}
