//! A sender's own account of what it did.

use crate::tables::TransferRow;
use crate::time::{NEVER, Nanos, seconds};

#[derive(Default)]
pub struct SenderStats {
    /// Where the account begins.
    pub since: Nanos,
    pub bytes_before: i64,
    pub sent: i64,
    pub retransmitted: i64,
    pub fast_retransmits: i64,
    pub timeouts: i64,
    pub undone: i64,
    cwnd: f64,
    cwnd_since: Nanos,
    cwnd_area: f64,
    is_rising: bool,
    maxima: i64,
    maxima_sum: f64,
    rtts: i64,
    rtt_min: Nanos,
    rtt_mean: f64,
    rtt_squares: f64,
}

impl SenderStats {
    pub fn new(since: Nanos, bytes_before: i64, cwnd: f64) -> Self {
        Self { since, bytes_before, cwnd, cwnd_since: since, rtt_min: NEVER, ..Self::default() }
    }

    #[inline]
    pub fn on_cwnd(&mut self, now: Nanos, cwnd: f64) {
        if cwnd != self.cwnd {
            if std::mem::replace(&mut self.is_rising, cwnd > self.cwnd) && !self.is_rising {
                self.maxima += 1;
                self.maxima_sum += self.cwnd;
            }
            self.cwnd_area += self.cwnd * (now - self.cwnd_since) as f64;
            (self.cwnd, self.cwnd_since) = (cwnd, now);
        }
    }

    /// Welford's running mean and variance.
    pub fn on_rtt(&mut self, rtt: Nanos) {
        self.rtts += 1;
        self.rtt_min = self.rtt_min.min(rtt);
        let deviation = seconds(rtt) - self.rtt_mean;
        self.rtt_mean += deviation / self.rtts as f64;
        self.rtt_squares += deviation * (seconds(rtt) - self.rtt_mean);
    }

    pub fn summary(&self, end: Nanos, acked_bytes: i64) -> TransferRow {
        let (lasted, delivered_bytes) = (end - self.since, acked_bytes - self.bytes_before);
        let area = || self.cwnd_area + self.cwnd * (end - self.cwnd_since) as f64;
        TransferRow {
            kind: "tcp",
            delivered_bytes,
            goodput_bps: (lasted > 0).then(|| 8.0 * delivered_bytes as f64 / seconds(lasted)),
            sent_packets: self.sent,
            retransmitted_segments: Some(self.retransmitted),
            fast_retransmits: Some(self.fast_retransmits),
            timeouts: Some(self.timeouts),
            undone_reductions: Some(self.undone),
            mean_cwnd_segments: (lasted > 0).then(|| area() / lasted as f64),
            mean_max_cwnd_segments: (self.maxima > 0).then(|| self.maxima_sum / self.maxima as f64),
            cwnd_maxima: Some(self.maxima),
            rtt_min_s: (self.rtts > 0).then(|| seconds(self.rtt_min)),
            rtt_mean_s: (self.rtts > 0).then_some(self.rtt_mean),
            rtt_sd_s: (self.rtts > 1).then(|| (self.rtt_squares / (self.rtts - 1) as f64).sqrt()),
            ..TransferRow::default()
        }
    }
}
