//! The rows of one direction between two points.

use super::pair::{Compared, Direction};
use super::statistics::{quantile, quantile_of};
use super::store::Options;
use super::tally::{STEP_PACKETS, Step};
use crate::tables::{LegDelayRow, LegElementRow, LegLossRow, LegRow};

/// A header field counts as rewritten if it differs in this share of the packets. In fewer, the
/// cause may be that a packet was taken for another transmission of the same bytes.
const REWRITTEN: f64 = 0.1;

#[derive(Default)]
pub struct Rows {
    pub legs: Vec<LegRow>,
    pub delays: Vec<LegDelayRow>,
    pub losses: Vec<LegLossRow>,
    pub elements: Vec<LegElementRow>,
}

impl Rows {
    pub fn add_leg(&mut self, compared: &Compared, way: usize) {
        let Some(own) = &compared.directions[way] else { return };
        let leg = leg(compared, way, own);
        let LegRow { upstream_flow_id, downstream_flow_id, .. } = leg;
        let has_ack_losses = leg.lost_acks.is_some();
        let losses = own.fates.losses.iter().filter(|loss| has_ack_losses || loss.kind != "ack");
        self.losses.extend(losses.map(|loss| LegLossRow {
            upstream_flow_id,
            downstream_flow_id,
            ..loss.clone()
        }));
        if own.flows[0].packets >= STEP_PACKETS {
            let row = |step: &Step| {
                let delay_s = |point| compared.delay_s(way, point);
                let count = step.arrived as f64;
                let mean = (count > 0.0).then(|| (step.time_sum / count, step.lag_sum / count));
                Some(LegDelayRow {
                    upstream_flow_id,
                    downstream_flow_id,
                    time_ns: step.first_time?,
                    packets: step.arrived,
                    delay_min_s: step.least().and_then(delay_s),
                    delay_mean_s: mean.and_then(delay_s),
                    delay_max_s: step.most.and_then(delay_s),
                    lost_segments: step.lost,
                    reordered_segments: step.reordered,
                    duplicated_segments: leg.duplicated_segments.map_or(0, |_| step.duplicated),
                    ecn_marked_segments: step.marked,
                })
            };
            self.delays.extend(own.tally.steps.iter().filter_map(row));
        }
        self.legs.push(leg);
    }
}

fn leg(compared: &Compared, way: usize, own: &Direction) -> LegRow {
    let Direction { known, flows, tally, fates, .. } = own;
    let sum = |count: fn(&Step) -> i64| tally.steps.iter().map(count).sum::<i64>();
    let loss_times = || fates.losses.iter().map(|loss| loss.time_ns);
    let (first, last) = tally.span.unwrap_or_default();
    let start_time_ns = loss_times().fold(first, i64::min);
    let mut delays: Vec<f64> =
        tally.samples.iter().filter_map(|&point| compared.delay_s(way, point)).collect();
    let longest = tally.steps.iter().filter_map(|step| compared.delay_s(way, step.most?));
    let duplicated = sum(|step| step.duplicated);
    // What the downstream capture misses shows in both directions, though only in data.
    let back = compared.directions[1 - way].as_ref();
    let misses =
        fates.missed_segments + back.map_or(0, |back| back.tally.stranger_segments.iter().sum());
    let [upstream_mss, downstream_mss] =
        flows.map(|flow| flow.syn.map(|syn| i64::from(syn.mss)).filter(|&mss| mss > 0));
    let lowered = quantile_of(tally.lowered_to.iter().map(|&window| window.into()), 0.5);
    let is_lowered = is_common(tally.lowered_windows, own);
    LegRow {
        upstream_flow_id: known[0].flow_id,
        downstream_flow_id: known[1].flow_id,
        start_time_ns,
        end_time_ns: loss_times().fold(last, i64::max),
        sent_segments: tally.arrived[1] + fates.lost_segments + fates.missed_segments,
        lost_segments: fates.lost_segments,
        reordered_segments: sum(|step| step.reordered),
        duplicated_segments: (2 * duplicated <= tally.arrived[1]).then_some(duplicated),
        ecn_marked_segments: sum(|step| step.marked),
        upstream_missed_segments: tally.stranger_segments[1],
        downstream_missed_segments: fates.missed_segments,
        sent_acks: tally.arrived[0] + fates.lost_acks + fates.lost_syns,
        lost_acks: (misses == 0).then_some(fates.lost_acks),
        lost_syns: fates.lost_syns,
        delay_min_s: compared.least_delay_s(),
        delay_median_s: quantile(&mut delays, 0.5),
        delay_p90_s: quantile(&mut delays, 0.9),
        delay_p99_s: quantile(&mut delays, 0.99),
        delay_max_s: longest.max_by(f64::total_cmp),
        clock_offset_s: compared.offset_s(way, start_time_ns),
        clock_drift_ppm: compared.drift(way).map(|drift| drift * 1e6),
        hops: i64::from(flows[0].ttl) - i64::from(flows[1].ttl),
        rewritten: rewritten(compared, way, own),
        upstream_mss,
        downstream_mss,
        lowered_windows: if is_lowered { tally.lowered_windows } else { 0 },
        lowered_window_bytes: (lowered.filter(|_| is_lowered).zip(known[1].window_scale))
            .map(|(window, scale)| (window as i64) << scale),
    }
}

fn is_common(packets: i64, own: &Direction) -> bool {
    packets as f64 > REWRITTEN * own.tally.matched as f64
}

fn rewritten(compared: &Compared, way: usize, own: &Direction) -> Option<String> {
    let Direction { flows, tally, likeness, .. } = own;
    let syns = flows[0].syn.zip(flows[1].syn);
    let differ = |option: fn(Options) -> u16| {
        syns.is_some_and(|(sent, seen)| {
            !sent.are_cut && !seen.are_cut && option(sent) != option(seen)
        })
    };
    let changes = [
        ("addresses", compared.pair.is_translated[0]),
        ("ports", compared.pair.is_translated[1]),
        ("sequence_numbers", compared.pair.shifts[way] != 0),
        ("mss", differ(|syn| syn.mss)),
        ("window_scale", differ(|syn| syn.window_scale.map_or(u16::MAX, u16::from))),
        ("sack", differ(|syn| syn.has_sack.into())),
        (
            "timestamps",
            differ(|syn| syn.has_stamps.into())
                || likeness.stamp_shift != 0 && likeness.stamps.same > likeness.stamps.other,
        ),
        ("windows", is_common(tally.changed_windows, own)),
        ("ecn", is_common(tally.bleached, own)),
        ("ip_ids", likeness.ip_ids.other > likeness.ip_ids.same),
    ];
    let names: Vec<&str> =
        changes.iter().filter(|change| change.1).map(|change| change.0).collect();
    (!names.is_empty()).then(|| names.join(","))
}
