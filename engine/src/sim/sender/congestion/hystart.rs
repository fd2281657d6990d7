//! Ends slow start before a loss does: Ha and Rhee, "Taming the Elephants: New TCP Slow Start",
//! with Linux's constants.

use super::{RttSample, Window};
use crate::scenario::Flow;
use crate::time::{MILLISECOND, NEVER, Nanos};

const LOW_WINDOW: f64 = 16.0;
/// ACKs this close together are a train.
const TRAIN_GAP: Nanos = 2 * MILLISECOND;
/// A train may last this much longer, for the sake of offloads at the two hosts.
const OFFLOAD_DELAY: Nanos = MILLISECOND;
/// A round's RTT is the least of its first samples, and has risen if it is an eighth over the
/// least of all, within these limits.
const SAMPLES: u32 = 8;
const RISE: (Nanos, Nanos) = (4 * MILLISECOND, 16 * MILLISECOND);
/// The largest offloaded packet.
const BURST_BYTES: f64 = 65_536.0;

pub struct Hystart {
    is_paced: bool,
    burst_segments: f64,
    min_rtt: Nanos,
    is_done: bool,
    /// The round ends when this segment is acknowledged.
    round_end: i64,
    round_start: Nanos,
    train_end: Nanos,
    round_rtt: Nanos,
    samples: u32,
}

impl Hystart {
    pub fn of(settings: &Flow) -> Option<Self> {
        settings.hystart.then(|| Self {
            is_paced: settings.pacing || settings.max_pacing_rate_bps.is_some(),
            burst_segments: BURST_BYTES / f64::from(settings.mss),
            min_rtt: NEVER,
            is_done: false,
            round_end: -1,
            round_start: 0,
            train_end: 0,
            round_rtt: NEVER,
            samples: 0,
        })
    }

    /// A timeout has begun another slow start.
    pub fn restart(&mut self) {
        (self.min_rtt, self.is_done, self.round_end) = (NEVER, false, -1);
    }

    pub fn on_rtt(&mut self, &RttSample { now, rtt, una, high }: &RttSample, window: &mut Window) {
        self.min_rtt = self.min_rtt.min(rtt);
        if self.is_done || !window.is_in_slow_start() {
            return;
        }
        if una > self.round_end {
            (self.round_end, self.round_start, self.train_end) = (high, now, now);
            (self.round_rtt, self.samples) = (NEVER, 0);
        }
        if window.cwnd < LOW_WINDOW {
            return;
        }
        if now - self.train_end <= TRAIN_GAP {
            self.train_end = now;
            // The time of four bursts at slow start's pacing rate, which is twice cwnd a round.
            let bursts = 2.0 * self.burst_segments / window.cwnd * self.min_rtt as f64;
            let full = self.min_rtt + OFFLOAD_DELAY.min(bursts as Nanos);
            self.is_done = now - self.round_start > if self.is_paced { full } else { full / 2 };
        }
        self.round_rtt = self.round_rtt.min(rtt);
        self.samples += 1;
        let rise = (self.min_rtt / 8).clamp(RISE.0, RISE.1);
        self.is_done |= self.samples > SAMPLES && self.round_rtt > self.min_rtt + rise;
        if self.is_done {
            window.ssthresh = window.cwnd;
        }
    }
}
