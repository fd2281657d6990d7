//! BBR version 1, with the behaviour and the constants of Linux's net/ipv4/tcp_bbr.c.
//!
//! It paces at the highest recent rate of delivery, and keeps about two bandwidth-delay products in
//! flight. See Cardwell et al., "BBR: Congestion-Based Congestion Control". Rates are in segments a
//! second.

mod aggregation;
mod policer;

use fastrand::Rng;

use self::aggregation::Aggregation;
use self::policer::Policer;
use super::{Controller, Growth, Restart, Window};
use crate::scenario::Flow;
use crate::sim::sender::delivery::{Delivery, Episode, Totals};
use crate::sim::sender::transmitter::paced_burst;
use crate::time::{MILLISECOND, NEVER, Nanos, SECOND, seconds};

/// 2 / ln 2, which doubles the rate each round.
const STARTUP_GAIN: f64 = 2.885;
const CWND_GAIN: f64 = 2.0;
const CYCLE: [f64; 8] = [1.25, 0.75, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// Pacing a little under the estimate lets a queue drain.
const PACING_MARGIN: f64 = 0.99;
const RATE_ROUNDS: usize = 10;
/// The pipe is full when the rate has not grown by this factor in so many rounds.
const FULL_GROWTH: f64 = 1.25;
const FULL_ROUNDS: u32 = 3;
const MIN_RTT_LIFE: Nanos = 10 * SECOND;
const PROBE_RTT_TIME: Nanos = 200 * MILLISECOND;
const LEAST_CWND: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Startup,
    Drain,
    /// At a place in `CYCLE`, since a time.
    ProbeBandwidth(usize, Nanos),
    /// Once the pipe has drained, it lasts until a time and for at least a round.
    ProbeRtt {
        until: Nanos,
        had_round: bool,
    },
}

pub struct Bbr {
    mode: Mode,
    mss: u32,
    initial_cwnd: f64,
    most_rate: f64,
    rng: Rng,
    totals: Totals,
    /// A round ends when a segment is delivered that left after this many had been.
    round_end: i64,
    starts_round: bool,
    /// The highest rate in each of the last rounds that had one, the latest first, and its age.
    rates: [f64; RATE_ROUNDS],
    stale_rounds: usize,
    min_rtt: Nanos,
    min_rtt_at: Nanos,
    /// The rate that startup has reached, and the rounds since it last grew.
    full_rate: f64,
    flat_rounds: u32,
    is_full: bool,
    aggregation: Aggregation,
    policer: Policer,
    pacing_rate: Option<f64>,
    /// cwnd before a recovery or a probe of the RTT.
    prior_cwnd: f64,
    episode: Episode,
    /// In the first round of a recovery, it sends one segment for each that is delivered.
    conserves: bool,
    is_restarting: bool,
}

impl Bbr {
    pub fn new(settings: &Flow, rng: Rng) -> Self {
        let segment_bits = 8.0 * f64::from(settings.mss);
        Self {
            mode: Mode::Startup,
            mss: settings.mss,
            initial_cwnd: settings.initial_window_segments.into(),
            most_rate: settings.max_pacing_rate_bps.map_or(f64::INFINITY, |bps| bps / segment_bits),
            rng,
            totals: Totals::default(),
            round_end: 0,
            starts_round: false,
            rates: [0.0; RATE_ROUNDS],
            stale_rounds: 0,
            min_rtt: NEVER,
            min_rtt_at: NEVER,
            full_rate: 0.0,
            flat_rounds: 0,
            is_full: false,
            aggregation: Aggregation::default(),
            policer: Policer::default(),
            pacing_rate: None,
            prior_cwnd: 0.0,
            episode: Episode::None,
            conserves: false,
            is_restarting: false,
        }
    }

    fn max_rate(&self) -> f64 {
        self.rates.iter().copied().fold(0.0, f64::max)
    }

    fn rate(&self) -> f64 {
        self.policer.rate.unwrap_or_else(|| self.max_rate())
    }

    /// The gains of the pacing rate and of cwnd.
    fn gains(&self) -> (f64, f64) {
        match self.mode {
            Mode::Startup => (STARTUP_GAIN, STARTUP_GAIN),
            Mode::Drain => (1.0 / STARTUP_GAIN, STARTUP_GAIN),
            Mode::ProbeBandwidth(..) if self.policer.rate.is_some() => (1.0, CWND_GAIN),
            Mode::ProbeBandwidth(place, _) => (CYCLE[place], CWND_GAIN),
            Mode::ProbeRtt { .. } => (1.0, 1.0),
        }
    }

    fn burst(&self) -> f64 {
        paced_burst(self.pacing_rate.unwrap_or(0.0), self.mss) as f64
    }

    /// So many bandwidth-delay products and `extra` segments, with room for bursts at both hosts.
    fn flight_for(&self, rate: f64, gain: f64, extra: f64) -> f64 {
        let pipe = match self.min_rtt {
            NEVER => self.initial_cwnd,
            min_rtt => (gain * rate * seconds(min_rtt)).ceil(),
        };
        let even = ((pipe + extra + 3.0 * self.burst()) / 2.0).ceil() * 2.0;
        even + if matches!(self.mode, Mode::ProbeBandwidth(0, _)) { 2.0 } else { 0.0 }
    }

    /// What will be in the network when pacing next lets a burst go.
    fn flight_at_next_send(&self, flight: i64, delivery: &Delivery) -> f64 {
        let burst = if self.gains().0 > 1.0 { self.burst() } else { 0.0 };
        flight as f64 + burst - (self.rate() * seconds(delivery.pacing_wait)).floor()
    }

    fn update_rate(&mut self, delivery: &Delivery, cwnd: f64) {
        self.starts_round = false;
        let Some(sample) = delivery.rate else { return };
        if sample.delivered_before >= self.round_end {
            (self.round_end, self.starts_round, self.conserves) =
                (self.totals.delivered, true, false);
            self.stale_rounds += 1;
            self.aggregation.on_round();
        }
        self.watch_for_a_policer(delivery.lost > 0, sample.is_application_limited);
        // Old rates expire only when there is a new one to take their place.
        if !sample.is_application_limited || sample.rate >= self.max_rate() {
            let expired = std::mem::take(&mut self.stale_rounds).min(RATE_ROUNDS);
            self.rates.rotate_right(expired);
            self.rates[..expired].fill(0.0);
            self.rates[0] = self.rates[0].max(sample.rate);
        }
        self.aggregation.on_ack(delivery.now, delivery.acked as f64, self.rate(), cwnd);
        if self.starts_round && !self.is_full && !sample.is_application_limited {
            self.flat_rounds += 1;
            if self.max_rate() >= FULL_GROWTH * self.full_rate {
                (self.full_rate, self.flat_rounds) = (self.max_rate(), 0);
            }
            self.is_full = self.flat_rounds >= FULL_ROUNDS;
        }
    }

    fn watch_for_a_policer(&mut self, has_loss: bool, is_idle: bool) {
        if self.policer.rate.is_none() {
            self.policer.sample(self.totals, has_loss, self.starts_round, is_idle);
        } else if matches!(self.mode, Mode::ProbeBandwidth(..))
            && self.starts_round
            && self.policer.expires()
        {
            self.begin_cycle();
        }
    }

    /// At any place but the one that drains.
    fn begin_cycle(&mut self) {
        let place = self.rng.usize(2..=CYCLE.len()) % CYCLE.len();
        self.mode = Mode::ProbeBandwidth(place, self.totals.delivered_at);
    }

    fn update_mode(&mut self, delivery: &Delivery, window: &mut Window) {
        let rate = self.max_rate();
        if let Mode::ProbeBandwidth(place, since) = self.mode {
            let (gain, is_due) = (self.gains().0, self.totals.delivered_at - since > self.min_rtt);
            let flight = || self.flight_at_next_send(delivery.flight_before, delivery);
            let moves_on = if gain > 1.0 {
                is_due && (delivery.lost > 0 || flight() >= self.flight_for(rate, gain, 0.0))
            } else {
                is_due || (gain < 1.0 && flight() <= self.flight_for(rate, 1.0, 0.0))
            };
            if moves_on {
                self.mode =
                    Mode::ProbeBandwidth((place + 1) % CYCLE.len(), self.totals.delivered_at);
            }
        }
        if self.mode == Mode::Startup && self.is_full {
            self.mode = Mode::Drain;
            window.ssthresh = self.flight_for(rate, 1.0, 0.0);
        }
        if self.mode == Mode::Drain
            && self.flight_at_next_send(delivery.flight, delivery)
                <= self.flight_for(rate, 1.0, 0.0)
        {
            self.begin_cycle();
        }
    }

    fn update_min_rtt(&mut self, delivery: &Delivery, window: &mut Window) {
        let now = delivery.now;
        let is_stale = now - self.min_rtt_at > MIN_RTT_LIFE;
        if let Some(rtt) = delivery.rtt.filter(|&rtt| rtt < self.min_rtt || is_stale) {
            (self.min_rtt, self.min_rtt_at) = (rtt, now);
        }
        if is_stale && !self.is_restarting && !self.holds_back() {
            self.mode = Mode::ProbeRtt { until: NEVER, had_round: false };
            self.save_cwnd(window);
        }
        if let Mode::ProbeRtt { until, had_round } = &mut self.mode {
            if *until != NEVER {
                *had_round |= self.starts_round;
            } else if delivery.flight as f64 <= LEAST_CWND {
                (*until, self.round_end) = (now + PROBE_RTT_TIME, self.totals.delivered);
            }
            if *had_round {
                self.end_probe_if_due(now, window);
            }
        }
        self.is_restarting &= delivery.rate.is_none();
    }

    fn end_probe_if_due(&mut self, now: Nanos, window: &mut Window) {
        if matches!(self.mode, Mode::ProbeRtt { until, .. } if now > until) {
            (self.min_rtt_at, self.mode) = (now, Mode::Startup);
            window.cwnd = window.cwnd.max(self.prior_cwnd);
            if self.is_full {
                self.begin_cycle();
            }
        }
    }

    fn save_cwnd(&mut self, window: &Window) {
        let is_lowered = self.episode != Episode::None || self.holds_back();
        self.prior_cwnd = window.cwnd.max(if is_lowered { self.prior_cwnd } else { 0.0 });
    }

    fn pace(&mut self, rate: f64) {
        let rate = (PACING_MARGIN * rate).min(self.most_rate);
        if rate > 0.0 && (self.is_full || self.pacing_rate.is_none_or(|old| rate > old)) {
            self.pacing_rate = Some(rate);
        }
    }

    fn next_cwnd(&mut self, delivery: &Delivery, cwnd: f64) -> f64 {
        let (acked, mut cwnd) = (delivery.acked as f64, (cwnd - delivery.lost as f64).max(1.0));
        let conserved = delivery.flight as f64 + acked;
        match (std::mem::replace(&mut self.episode, delivery.episode), delivery.episode) {
            (Episode::None | Episode::Timeout, Episode::Recovery) => {
                (self.conserves, self.round_end, cwnd) = (true, self.totals.delivered, conserved);
            }
            (Episode::Recovery | Episode::Timeout, Episode::None) => {
                (self.conserves, cwnd) = (false, cwnd.max(self.prior_cwnd));
            }
            _ => {}
        }
        if self.conserves {
            return cwnd.max(conserved);
        }
        let extra = if self.is_full { self.aggregation.extra_segments(self.rate()) } else { 0.0 };
        let target = self.flight_for(self.rate(), self.gains().1, extra);
        if self.is_full {
            cwnd = target.min(cwnd + acked);
        } else if cwnd < target || (self.totals.delivered as f64) < self.initial_cwnd {
            cwnd += acked;
        }
        cwnd.max(LEAST_CWND)
    }
}

impl Controller for Bbr {
    fn on_ack(&mut self, _: &Growth, _: &mut Window) {}

    fn on_delivery(&mut self, delivery: &Delivery, window: &mut Window) {
        self.totals = delivery.totals;
        if self.min_rtt_at == NEVER {
            (self.min_rtt, self.min_rtt_at) = (delivery.min_rtt, delivery.now);
        }
        self.update_rate(delivery, window.cwnd);
        self.update_mode(delivery, window);
        self.update_min_rtt(delivery, window);
        if let (None, Some(srtt)) = (self.pacing_rate, delivery.srtt) {
            self.pace(STARTUP_GAIN * window.cwnd / seconds(srtt));
        }
        self.pace(self.gains().0 * self.rate());
        if delivery.acked > 0 {
            window.cwnd = self.next_cwnd(delivery, window.cwnd);
        }
        if self.holds_back() {
            window.cwnd = window.cwnd.min(LEAST_CWND);
        }
    }

    fn on_congestion(&mut self, _: f64, window: &mut Window) {
        self.save_cwnd(window);
    }

    fn on_timeout(&mut self, _: f64, window: &mut Window) {
        self.save_cwnd(window);
        (window.cwnd, self.episode, self.full_rate) = (1.0, Episode::Timeout, 0.0);
        self.starts_round = true;
        self.watch_for_a_policer(true, false);
    }

    fn on_undo(&mut self, _: Window, _: &mut Window) {
        (self.full_rate, self.flat_rounds, self.policer) = (0.0, 0, Policer::default());
    }

    fn on_restart(&mut self, restart: &Restart, window: &mut Window) {
        if restart.is_application_limited {
            self.is_restarting = true;
            self.aggregation.restart(restart.now);
            match self.mode {
                Mode::ProbeBandwidth(..) => self.pace(self.rate()),
                _ => self.end_probe_if_due(restart.now, window),
            }
        }
    }

    fn pacing_rate(&self) -> Option<f64> {
        self.pacing_rate
    }

    fn holds_back(&self) -> bool {
        matches!(self.mode, Mode::ProbeRtt { .. })
    }
}
