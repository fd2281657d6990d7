//! Cross traffic: datagrams that take no notice of loss.

use fastrand::Rng;

use super::segment::{Body, Packet};
use crate::path::{Contents, Header, Kind};
use crate::random::{exponential, start_time};
use crate::scenario::{Cross, Direction, Pattern};
use crate::seq::Seq;
use crate::tables::TransferRow;
use crate::time::{NEVER, Nanos, from_seconds, seconds};

pub struct Source<'a> {
    settings: &'a Cross,
    flow: u32,
    rng: Rng,
    start: Nanos,
    stop: Nanos,
    on_until: Nanos,
    serial: u32,
    pub deadline: Nanos,
    pub sent: i64,
    pub delivered_bytes: i64,
}

impl<'a> Source<'a> {
    pub fn new(settings: &'a Cross, copy: usize, flow: usize, mut rng: Rng) -> Self {
        let start = start_time(&mut rng, &settings.source, copy);
        let stop = settings.source.stop();
        Self {
            settings,
            flow: flow as u32,
            start,
            stop,
            on_until: start + from_seconds(exponential(&mut rng, settings.mean_on_s)),
            rng,
            serial: 0,
            deadline: if start < stop { start } else { NEVER },
            sent: 0,
            delivered_bytes: 0,
        }
    }

    /// The packet that is due at the deadline.
    pub fn emit(&mut self, now: Nanos) -> (Direction, Packet) {
        let Cross { packet_bytes: bytes, rate_bps, kind, direction, .. } = *self.settings;
        let gap = 8.0 * f64::from(bytes) / rate_bps;
        let gap = if kind == Pattern::Poisson { exponential(&mut self.rng, gap) } else { gap };
        let mut next = now + from_seconds(gap).max(1);
        while kind == Pattern::OnOff && next >= self.on_until {
            let off = from_seconds(exponential(&mut self.rng, self.settings.mean_off_s));
            let on = from_seconds(exponential(&mut self.rng, self.settings.mean_on_s));
            (next, self.on_until) = (next + off, self.on_until + off + on.max(1));
        }
        self.deadline = if next < self.stop { next } else { NEVER };
        let header = Header::new(self.flow, Kind::Cross, bytes, Seq(0), Seq(0), 0);
        let body = Body::new(now, self.serial);
        (self.serial, self.sent) = (self.serial.wrapping_add(1), self.sent + 1);
        (direction, Box::new(Contents { header, body }))
    }

    pub fn summary(&self, warmup: Nanos, end: Nanos) -> TransferRow {
        let lasted = end.min(self.stop) - warmup.max(self.start);
        TransferRow {
            kind: "cross",
            start_s: (self.start < end).then(|| seconds(self.start)),
            delivered_bytes: self.delivered_bytes,
            goodput_bps: (lasted > 0).then(|| 8.0 * self.delivered_bytes as f64 / seconds(lasted)),
            sent_packets: self.sent,
            ..TransferRow::default()
        }
    }
}
