//! Follows a sender's window through its TCP_INFO.

use crate::scenario::{Algorithm, Flow};
use crate::sim::sender::stats::SenderStats;
use crate::tables::{InfoRow, TransferRow, WindowRow};
use crate::time::Nanos;

pub struct WindowObserver<'a> {
    settings: &'a Flow,
    pub stats: SenderStats,
    pub latest: InfoRow,
}

impl<'a> WindowObserver<'a> {
    pub fn new(settings: &'a Flow, now: Nanos, first: InfoRow) -> Self {
        Self {
            settings,
            stats: SenderStats::new(now, 0, first.cwnd_segments as f64),
            latest: first,
        }
    }

    pub fn on_sample(&mut self, now: Nanos, info: InfoRow) {
        let before = std::mem::replace(&mut self.latest, info);
        let info = &self.latest;
        // One ACK can end a recovery and start the next, which only ssthresh then shows.
        let is_new = before.ca_state != "recovery"
            || (before.ssthresh_segments != info.ssthresh_segments
                && self.settings.tcp != Algorithm::Bbr);
        self.stats.fast_retransmits += i64::from(info.ca_state == "recovery" && is_new);
        // The kernel counts these in 16 bits.
        let timeouts = info.timeouts.zip(before.timeouts).map_or(0, |(new, old)| new - old);
        self.stats.timeouts += i64::from(timeouts as u16);
        self.stats.on_cwnd(now, self.steady_cwnd());
    }

    /// In a recovery snd_cwnd jitters with each ACK, on its way to ssthresh (RFC 6937).
    fn steady_cwnd(&self) -> f64 {
        let is_reducing = self.latest.ca_state == "recovery" && self.settings.tcp != Algorithm::Bbr;
        let target = self.latest.ssthresh_segments.filter(|_| is_reducing);
        target.unwrap_or(self.latest.cwnd_segments) as f64
    }

    pub fn end_warmup(&mut self, now: Nanos) {
        self.stats = SenderStats::new(now, self.latest.acked_bytes, self.steady_cwnd());
    }

    pub fn row(&self, is_finished: bool) -> WindowRow {
        let info = &self.latest;
        let is_starting = info.ssthresh_segments.is_none_or(|limit| info.cwnd_segments < limit);
        WindowRow {
            run_id: info.run_id,
            flow: info.flow,
            time_ns: info.time_ns,
            cwnd_segments: info.cwnd_segments as f64,
            ssthresh_segments: info.ssthresh_segments.map(|limit| limit as f64),
            outstanding_segments: info.outstanding_segments,
            acked_bytes: info.acked_bytes,
            srtt_s: Some(info.srtt_s),
            dupthresh: (!self.settings.sack).then_some(info.dupthresh),
            phase: match info.ca_state {
                _ if is_finished => "finished",
                "recovery" => "recovery",
                _ if is_starting => "slow_start",
                _ => "avoidance",
            },
        }
    }

    pub fn summary(&self, end: Nanos) -> TransferRow {
        let row = self.stats.summary(end, self.latest.acked_bytes);
        TransferRow {
            timeouts: self.latest.timeouts.and(row.timeouts),
            undone_reductions: None,
            ..row
        }
    }
}
