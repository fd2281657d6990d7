//! A link's rate over time: steady, drawn at random, or from a trace.

use fastrand::Rng;

use crate::random::normal;
use crate::scenario::{Link, Variation};
use crate::time::{Nanos, Pace, SECOND, from_seconds};

pub enum Capacity {
    Steady(Pace),
    Varying(Box<Varying>),
}

impl Capacity {
    /// None if the link has no limit. Nothing is worked out beyond `end`.
    pub fn of(settings: &Link, end: Nanos, rng: &mut Rng) -> Option<Self> {
        let steps = match (&settings.trace, settings.rate_bps, settings.variation) {
            (Some(trace), ..) => Steps::Trace {
                steps: trace.iter().map(|&(end_s, rate)| (from_seconds(end_s), rate)).collect(),
            },
            (None, Some(mean_bps), Some(settings)) => {
                let mut rng = rng.fork();
                Steps::Random { settings, mean_bps, level: normal(&mut rng), rng }
            }
            (None, rate_bps, _) => return rate_bps.map(|rate| Self::Steady(Pace::of(rate))),
        };
        Some(Self::Varying(Box::new(Varying { steps, end, until: 0, rate_bps: 0.0 })))
    }

    /// When a packet has been sent that begins at `start`, which is after the one before it.
    #[inline]
    pub fn finish(&mut self, start: Nanos, bytes: u32) -> Nanos {
        match self {
            Self::Steady(pace) => start + pace.time_for(bytes),
            Self::Varying(varying) => varying.finish(start, bytes),
        }
    }

    /// The time that a packet takes at the latest rate.
    pub fn time_for(&self, bytes: u32) -> Nanos {
        match self {
            Self::Steady(pace) => pace.time_for(bytes),
            Self::Varying(varying) => from_seconds(8.0 * f64::from(bytes) / varying.rate_bps),
        }
    }
}

pub struct Varying {
    steps: Steps,
    end: Nanos,
    /// The current step.
    until: Nanos,
    rate_bps: f64,
}

enum Steps {
    /// `level` is a standard normal variable.
    Random { settings: Variation, mean_bps: f64, level: f64, rng: Rng },
    /// The end and the rate of each step. It repeats.
    Trace { steps: Vec<(Nanos, f64)> },
}

impl Varying {
    fn finish(&mut self, mut time: Nanos, bytes: u32) -> Nanos {
        let mut bits = 8.0 * f64::from(bytes);
        while time < self.end {
            self.reach(time);
            let room = self.rate_bps * (self.until - time) as f64 / SECOND as f64;
            if bits <= room {
                return time + from_seconds(bits / self.rate_bps);
            }
            (bits, time) = (bits - room, self.until);
        }
        time
    }

    /// Move on to the step that holds `time`.
    fn reach(&mut self, time: Nanos) {
        while self.until <= time {
            match &mut self.steps {
                // Every step is drawn, so that the rate does not depend on the traffic.
                Steps::Random { settings, mean_bps, level, rng } => {
                    let Variation { sigma, interval, correlation } = *settings;
                    let fresh = (1.0 - correlation * correlation).sqrt() * normal(rng);
                    *level = correlation * *level + fresh;
                    self.rate_bps = *mean_bps * (sigma * *level - sigma * sigma / 2.0).exp();
                    self.until += interval;
                }
                Steps::Trace { steps } => {
                    let within = time % steps[steps.len() - 1].0;
                    let (end, rate_bps) = steps[steps.partition_point(|step| step.0 <= within)];
                    (self.until, self.rate_bps) = (time - within + end, rate_bps);
                }
            }
        }
    }
}
