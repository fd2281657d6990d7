//! The retransmission timer of RFC 6298, on a clock that ticks as coarsely as the flow says.

use crate::scenario::{self, Flow};
use crate::sim::timer_wheel::TimerWheel;
use crate::time::{NEVER, Nanos};

pub struct Rto {
    settings: scenario::Timer,
    pub wheel: TimerWheel,
    /// The smoothed RTT and its variation, as the ticks show them.
    estimate: Option<(f64, f64)>,
    /// It takes the place of that estimate where every ACK gives a sample.
    peak: Option<PeakDeviation>,
    /// Without the back-off.
    pub timeout: Nanos,
    pub backoffs: u32,
    /// The smoothed and the least RTT by an exact clock.
    pub srtt: Option<Nanos>,
    pub min_rtt: Nanos,
    /// The segment that is being timed, and when it was sent.
    pub timed: Option<(i64, Nanos)>,
    pub deadline: Nanos,
}

/// Linux's estimator (tcp_rtt_estimator). Many samples a round would soon forget a delay, so its
/// margin follows each round's largest deviation.
#[derive(Default)]
struct PeakDeviation {
    deviation: Nanos,
    round_peak: Nanos,
    margin: Nanos,
    round_end: i64,
}

impl Rto {
    pub fn new(settings: &Flow, samples_every_ack: bool) -> Self {
        Self {
            settings: settings.timer,
            wheel: TimerWheel::of(settings),
            estimate: None,
            peak: samples_every_ack.then(PeakDeviation::default),
            timeout: settings.timer.initial,
            backoffs: 0,
            srtt: None,
            min_rtt: NEVER,
            timed: None,
            deadline: NEVER,
        }
    }

    /// When a timer that starts now expires, after so many back-offs.
    #[inline]
    pub fn expiry(&self, now: Nanos, backoffs: u32) -> Nanos {
        let backed_off = self.timeout.saturating_mul(1 << backoffs.min(30));
        self.wheel.expiry(now, backed_off.min(self.settings.max))
    }

    #[inline]
    pub fn restart(&mut self, now: Nanos) {
        self.deadline = self.expiry(now, self.backoffs);
    }

    /// Take a sample if the timed segment is one that has `arrived`.
    #[inline]
    pub fn sample(&mut self, now: Nanos, arrived: impl Fn(i64) -> bool) -> Option<Nanos> {
        let (_, sent) = self.timed.take_if(|(number, _)| arrived(*number))?;
        let rtt = now - sent;
        if self.peak.is_some() {
            if self.srtt.is_none() {
                self.on_every_ack(rtt, rtt, 0, 0);
            }
            return Some(rtt);
        }
        let scenario::Timer { granularity: tick, min, margin, rttvar_factor, .. } = self.settings;
        let seen = ((now / tick - sent / tick).max(1) * tick) as f64;
        let (srtt, rttvar) = self.estimate.map_or((seen, seen / 2.0), |(srtt, rttvar)| {
            (srtt + (seen - srtt) / 8.0, rttvar + ((seen - srtt).abs() - rttvar) / 4.0)
        });
        self.estimate = Some((srtt, rttvar));
        let timeout = srtt + (rttvar_factor * rttvar).max(margin.max(tick) as f64);
        self.timeout = ((timeout / tick as f64).round() as Nanos * tick).max(min);
        self.backoffs = 0;
        self.srtt = Some(self.srtt.map_or(rtt, |srtt| srtt + (rtt - srtt) / 8));
        self.min_rtt = self.min_rtt.min(rtt);
        Some(rtt)
    }

    /// The RTTs of the first and of the last segment that an ACK reports.
    pub fn on_every_ack(&mut self, rtt: Nanos, least: Nanos, una: i64, high: i64) {
        let Some(peak) = &mut self.peak else { return };
        let srtt = self.srtt.unwrap_or(rtt);
        let excess = (rtt - srtt).abs() - peak.deviation;
        peak.deviation += match self.srtt {
            None => rtt / 2,
            // A sudden fall of the RTT is no reason to wait much longer.
            Some(_) if rtt < srtt && excess > 0 => excess / 32,
            Some(_) => excess / 4,
        };
        let margin = (self.settings.rttvar_factor * peak.deviation as f64) as Nanos;
        peak.round_peak = peak.round_peak.max(margin).max(self.settings.margin);
        peak.margin = peak.margin.max(peak.round_peak);
        if una > peak.round_end {
            peak.margin -= (peak.margin - peak.round_peak) / 4;
            (peak.round_end, peak.round_peak) = (high, 0);
        }
        let srtt = srtt + (rtt - srtt) / 8;
        self.timeout = (srtt + peak.margin).max(self.settings.min);
        (self.srtt, self.min_rtt, self.backoffs) = (Some(srtt), self.min_rtt.min(least), 0);
    }
}
