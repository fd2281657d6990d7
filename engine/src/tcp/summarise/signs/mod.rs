//! What one flow's packets show of its path: delays, windows, holes and the spacing of packets.

mod holes;
mod samples;
mod spacing;

use holes::Holes;
use samples::{Clock, Delays};
use spacing::Spacings;

use crate::segment::SYN;
use crate::tables::{HoleRow, IntervalRow, Rows};
use crate::tcp::observe::{Ack, Context, Observation, Vantage};
use crate::tcp::replay::SenderEvent;
use crate::time::{MILLISECOND, Nanos, seconds};

/// Those of one interval.
#[derive(Default)]
struct Counts {
    delivered: i64,
    flight: i64,
    windows: Option<(u16, u16)>,
    downstream: Delays,
    upstream: Delays,
}

#[derive(Default)]
pub struct Signs {
    counts: Counts,
    data_clock: Clock,
    ack_clock: Clock,
    spacings: Spacings,
    holes: Holes,
    /// The latest time from a packet to its ACK.
    downstream: Option<Nanos>,
    /// Likewise from an ACK to its echo.
    upstream: Option<Nanos>,
    /// What the ACK in hand is the first to report.
    reported: i64,
}

impl Signs {
    #[inline(always)]
    pub fn on_observation(
        &mut self,
        observation: Observation,
        flow_id: i64,
        context: &Context,
        rows: &mut Rows,
    ) {
        match observation {
            Observation::Data(segment) => {
                self.data_clock.add(segment);
                if is_at_receiver(context) {
                    self.spacings.add(segment.time, segment.len.into(), context.path.rtt());
                }
            }
            Observation::Sent { segment, bytes, is_retransmission: false } => {
                self.holes.on_new_data(segment.time, bytes.start, context);
            }
            Observation::Delivered { bytes, .. } => {
                self.reported = bytes.iter().map(|bytes| bytes.end - bytes.start).sum();
                self.counts.delivered += self.reported;
                self.holes.on_delivery(bytes);
            }
            Observation::DownstreamSample(sample) => {
                self.counts.downstream.add(sample);
                self.downstream = Some(sample);
            }
            Observation::Ack { segment, ack, .. } => {
                self.ack_clock.add(segment);
                // The window in a SYN is not scaled like the others.
                if !segment.has(SYN) {
                    let (min, max) = self.counts.windows.get_or_insert((ack.window, ack.window));
                    (*min, *max) = (ack.window.min(*min), ack.window.max(*max));
                }
                self.on_ack(ack, flow_id, context, rows);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn on_sender_event(&mut self, event: SenderEvent) {
        match event {
            SenderEvent::Sent(sent) => self.counts.flight = self.counts.flight.max(sent.pipe),
            SenderEvent::UpstreamSample { without_wait, .. } => {
                self.upstream = Some(without_wait);
                self.counts.upstream.add(without_wait);
            }
            _ => {}
        }
    }

    pub fn end_interval(&mut self, row: &mut IntervalRow) {
        let counts = std::mem::take(&mut self.counts);
        (row.delivered_bytes, row.flight_bytes) = (counts.delivered, counts.flight);
        (row.window_min, row.window_max) =
            counts.windows.map(|(min, max)| (min.into(), max.into())).unzip();
        (row.downstream_min_s, row.downstream_s) = counts.downstream.least_and_mean_s().unzip();
        (row.upstream_min_s, row.upstream_s) = counts.upstream.least_and_mean_s().unzip();
        (row.data_clock_s, row.data_clock_ticks) = self.data_clock.take_mean().unzip();
        (row.ack_clock_s, row.ack_clock_ticks) = self.ack_clock.take_mean().unzip();
    }

    pub fn finish(&mut self, flow_id: i64, rows: &mut Rows) {
        self.spacings.write(flow_id, rows);
    }

    #[inline(always)]
    fn on_ack(&mut self, ack: &Ack, flow_id: i64, context: &Context, rows: &mut Rows) {
        let reported = std::mem::take(&mut self.reported);
        if reported > 0 && !is_at_receiver(context) {
            self.spacings.add(ack.time, reported, context.path.rtt());
        }
        if let Some(hole) = self.holes.on_ack(ack) {
            let (data_clock_s, data_clock_ticks) = self.data_clock.latest().unzip();
            let (downstream_s, upstream_s) =
                (self.downstream.map(seconds), self.upstream.map(seconds));
            rows.evidence.holes.push(HoleRow {
                flow_id,
                downstream_s,
                upstream_s,
                data_clock_s,
                data_clock_ticks,
                ..hole
            });
        }
    }
}

/// There the data shows its own spacing. Elsewhere only the ACKs have crossed the whole path.
#[inline(always)]
fn is_at_receiver(context: &Context) -> bool {
    match context.vantage() {
        Vantage::Unknown => context.downstream().is_none_or(|half| half < MILLISECOND),
        vantage => vantage == Vantage::Receiver,
    }
}
