//! Summarises one direction of a connection, and writes its rows.

use super::ack_timing::{LateHoles, PacketTrains};
use super::events::{self, Kind};
use super::losses::Losses;
use super::reordering::Reordering;
use super::round::Round;
use super::rounds::Rounds;
use crate::connections::Identity;
use crate::segment::{CE, Segment};
use crate::tables::{CaptureRow, DensityRow, FlowRow, Rows};
use crate::tcp::observe::{Context, Observation, Probe, StreamTotals, segments};
use crate::tcp::replay::{Cause, Reduction, SenderEvent, SenderState};
use crate::time::{Nanos, seconds};

#[derive(Default)]
struct Counters {
    /// These three count records, with the capture's duplicates.
    packets: i64,
    data_packets: i64,
    payload_bytes: i64,
    duplicates: i64,
    reordered: i64,
    extent_max: Option<i64>,
    unknown: i64,
    fast_episodes: i64,
    timeout_episodes: i64,
    sent_segments: i64,
    missed_bytes: i64,
    missed_segments: i64,
    offloaded: i64,
    acked_before_seen: i64,
    marked: i64,
    mark_reports: i64,
    zero_window: Nanos,
    window_max: Option<u16>,
    in_order_acks: i64,
    in_order_acked_bytes: i64,
}

impl Counters {
    #[inline(always)]
    fn count_record(&mut self, segment: &Segment) {
        self.packets += 1;
        self.data_packets += i64::from(segment.len > 0);
        self.payload_bytes += i64::from(segment.len);
    }
}

#[derive(Default)]
pub struct FlowSummary {
    flow_id: i64,
    counters: Counters,
    rounds: Rounds,
    losses: Losses,
    reordering: Reordering,
    trains: PacketTrains,
    late_holes: LateHoles,
}

impl FlowSummary {
    pub fn new(flow_id: i64) -> Self {
        Self { flow_id, ..Self::default() }
    }

    pub fn round_rtt(&self) -> Option<Nanos> {
        self.rounds.latest_rtt()
    }

    #[inline(always)]
    pub fn on_observation(&mut self, observation: Observation, context: &Context, rows: &mut Rows) {
        let (flow_id, counters) = (self.flow_id, &mut self.counters);
        match observation {
            Observation::Packet(segment) => counters.count_record(segment),
            Observation::CaptureDuplicate { segment, evidence } => {
                counters.count_record(segment);
                counters.duplicates += 1;
                events::add(rows, flow_id, segment.into(), Kind::CaptureDuplicate, evidence);
            }
            Observation::Probe { kind, at, bytes, evidence } => {
                let kind = match kind {
                    Probe::KeepAlive => Kind::KeepAlive,
                    Probe::Window => Kind::WindowProbe,
                };
                events::add(rows, flow_id, at, kind, evidence).about(bytes);
            }
            Observation::Data(segment) => {
                counters.marked += i64::from(segment.ecn == CE);
                counters.offloaded +=
                    i64::from(context.sender.mss.known().is_some_and(|mss| segment.len > mss));
            }
            Observation::StreamGrew(bytes) => {
                counters.sent_segments += segments(bytes, context.mss)
            }
            Observation::AckedBeforeSeen => counters.acked_before_seen += 1,
            Observation::InOrder { offset, lowest_hole } => {
                self.reordering.in_order(offset, lowest_hole);
            }
            Observation::Reordered { at, bytes, extent, lateness, evidence } => {
                counters.reordered += 1;
                counters.extent_max = counters.extent_max.max(extent);
                let event = events::add(rows, flow_id, at, Kind::Reordered, evidence).about(bytes);
                event.extent = extent;
                event.n_reordering = extent.map(|_| self.reordering.late(bytes.start));
                event.lateness_s = Some(seconds(lateness));
            }
            Observation::Retransmission(retransmission) => {
                let bytes = &retransmission.bytes;
                counters.sent_segments += segments(bytes.end - bytes.start, context.mss);
                self.late_holes.on_retransmission(retransmission.high);
            }
            Observation::Unknown { at, bytes, evidence } => {
                counters.unknown += 1;
                let event = events::add(rows, flow_id, at, Kind::Unknown, evidence);
                if let Some(bytes) = bytes {
                    event.about(bytes);
                }
            }
            Observation::CaptureDrop { at, bytes, evidence } => {
                counters.missed_bytes += bytes.end - bytes.start;
                counters.missed_segments += segments(bytes.end - bytes.start, context.mss);
                events::add(rows, flow_id, at, Kind::CaptureDrop, evidence).about(bytes);
            }
            Observation::Window(window) => {
                counters.window_max = counters.window_max.max(Some(window));
            }
            // A direction with no packets has no row for an event to belong to.
            Observation::ZeroWindow(at) if context.sender.is_seen => {
                events::add(rows, flow_id, at, Kind::ZeroWindow, "the receiver closed its window");
            }
            Observation::ZeroWindowEnded(duration) => counters.zero_window += duration,
            Observation::Delivered { time, bytes } => self.trains.on_delivery(time, bytes),
            Observation::DownstreamSample(sample) => self.rounds.downstream_sample(sample),
            Observation::InOrderAck(bytes) => {
                counters.in_order_acks += 1;
                counters.in_order_acked_bytes += bytes;
            }
            Observation::Ack { ack, old_una, .. } => {
                counters.mark_reports += i64::from(ack.reports_mark);
                self.late_holes.on_ack(ack, old_una, context);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn on_sender_event(
        &mut self,
        event: SenderEvent,
        state: &SenderState,
        context: &Context,
        rows: &mut Rows,
        on_round: impl FnOnce(Round, &mut Rows),
    ) {
        match event {
            SenderEvent::Ack { episode } => self.rounds.on_ack(state, episode, context),
            SenderEvent::Sent(sent) => {
                self.rounds.on_send(sent, state, context, |round| on_round(round, rows));
            }
            SenderEvent::Reduction(reduction) => {
                self.on_reduction(reduction, rows);
                // An episode ends the round early.
                if let Some(round) = self.rounds.close(state, false, context) {
                    on_round(round, rows);
                }
            }
            SenderEvent::UpstreamSample { delay, without_wait } => {
                self.rounds.upstream_sample(delay, without_wait);
            }
            SenderEvent::RetransmissionSettled(settled) => {
                self.losses.on_settled(settled, &self.rounds, self.flow_id, context.mss, rows);
            }
            SenderEvent::SpuriousReported => {}
        }
    }

    fn on_reduction(&mut self, reduction: &Reduction, rows: &mut Rows) {
        let kind = match reduction.cause {
            Cause::Fast => Kind::FastRecovery,
            Cause::Timeout => Kind::TimeoutRecovery,
            _ => Kind::EcnReduction,
        };
        self.counters.fast_episodes += i64::from(kind == Kind::FastRecovery);
        self.counters.timeout_episodes += i64::from(kind == Kind::TimeoutRecovery);
        events::add(rows, self.flow_id, reduction.at, kind, reduction.evidence);
    }

    /// Write the rows that are still held, and return the last round.
    pub fn finish(
        &mut self,
        state: &SenderState,
        context: &Context,
        rows: &mut Rows,
    ) -> Option<Round> {
        self.losses.finish(rows);
        let flow_id = self.flow_id;
        let row = |(displacement, packets, density)| DensityRow {
            flow_id,
            displacement,
            packets,
            density,
        };
        rows.densities.extend(self.reordering.density().into_iter().map(row));
        self.rounds.close(state, true, context)
    }

    /// The flow's row, but for its span of time and its median RTT. Adds its share of the
    /// capture's faults to `capture`.
    pub fn row(
        &self,
        identity: &Identity,
        stream: &StreamTotals,
        scale: Option<u8>,
        context: &Context,
        capture: &mut CaptureRow,
    ) -> FlowRow {
        let counters = &self.counters;
        capture.duplicate_packets += counters.duplicates;
        capture.missed_segments += counters.missed_segments;
        capture.acks_before_data += counters.acked_before_seen;
        capture.offloaded_packets += counters.offloaded;

        let ends =
            if context.side == 0 { identity.endpoints } else { identity.endpoints.reversed() };
        let ratio = |part: i64, whole: i64| (whole > 0).then(|| part as f64 / whole as f64);
        let losses = self.losses.totals();
        let has_acks = counters.window_max.is_some();
        let told =
            |count: i64| (has_acks || count > 0 || losses.retransmitted == 0).then_some(count);
        let kept = |count: i64| (!stream.is_too_large).then_some(count);
        let kept_ratio = |part: i64, whole: i64| ratio(kept(part)?, whole);
        let (delivered, transfer_time) = transfer(stream, context);
        FlowRow {
            flow_id: self.flow_id,
            connection_id: identity.connection_id,
            capture: capture.capture.clone(),
            src_ip: ends.src_ip().to_string(),
            src_port: ends.src_port.into(),
            dst_ip: ends.dst_ip().to_string(),
            dst_port: ends.dst_port.into(),
            packets: counters.packets,
            data_packets: counters.data_packets,
            payload_bytes: counters.payload_bytes,
            unique_bytes: stream.sent.end - stream.sent.start,
            retransmitted_segments: kept(losses.retransmitted),
            reordered_segments: kept(counters.reordered),
            spurious_retransmissions: told(losses.spurious).and_then(kept),
            fast_retransmit_episodes: told(counters.fast_episodes),
            timeout_episodes: Some(counters.timeout_episodes),
            unknown_segments: counters.unknown,
            duplicate_packets: counters.duplicates,
            missed_bytes: kept(counters.missed_bytes),
            vantage: context.vantage().name(),
            mss: context.sender.mss.known().map(i64::from),
            sack: context.has_sack(),
            timestamps: (context.sender.sends_timestamps || context.sender.options_seen)
                .then_some(context.sender.sends_timestamps),
            window_scale: scale.map(i64::from),
            receiver_window_max_bytes: counters
                .window_max
                .zip(scale)
                .map(|(w, s)| i64::from(w) << s),
            transfer_time_s: transfer_time.map(seconds),
            goodput_bps: transfer_time.map(|time| 8.0 * delivered as f64 / seconds(time)),
            rtt_min_s: context.path.rtt().map(seconds),
            segments_per_ack: ratio(
                counters.in_order_acked_bytes,
                counters.in_order_acks * context.mss,
            ),
            sent_segments: counters.sent_segments,
            lost_segments: kept(losses.lost_segments),
            loss_episodes: kept(losses.loss_episodes),
            loss_rate: kept_ratio(losses.lost_segments, counters.sent_segments),
            loss_episode_rate: kept_ratio(losses.loss_episodes, counters.sent_segments),
            reorder_ratio: kept_ratio(counters.reordered, self.reordering.count()),
            reorder_extent_max: counters.extent_max.and_then(kept),
            dupthresh_needed: losses.dupthresh_needed.and_then(kept),
            ecn_marked_packets: counters.marked,
            ecn_echoes: has_acks.then_some(counters.mark_reports),
            zero_window_s: has_acks.then_some(seconds(counters.zero_window)),
            packet_train_bps: self.trains.rate_bps(),
            late_holes: has_acks.then_some(self.late_holes.count()),
            late_hole_mean_s: self.late_holes.mean_s(),
            transfer_id: identity.transfer_id(context.side),
            is_primary: identity.is_primary(),
            multipath: context.sender.subflow.name(&context.receiver.subflow),
            invalid_sack_acks: stream.invalid_sacks,
            obstacle: stream.is_too_large.then_some("too_large"),
            limited_by: "unknown",
            congestion_control: "unknown",
            ..FlowRow::default()
        }
    }
}

/// The bytes delivered and the time that it took the sender. Without ACKs, the bytes sent.
fn transfer(stream: &StreamTotals, context: &Context) -> (i64, Option<Nanos>) {
    let (end, until) = match (stream.una, stream.last_progress) {
        (Some(una), Some(last)) => {
            (una.min(stream.sent.end), last + context.upstream().unwrap_or(0))
        }
        (Some(_), None) => return (0, None),
        (None, _) => (stream.sent.end, stream.last_data + context.path.rtt().unwrap_or(0)),
    };
    let delivered = end - stream.sent.start;
    let time = stream.first_data.map(|first| until - first);
    (delivered, time.filter(|&time| time > 0 && delivered > 0))
}
