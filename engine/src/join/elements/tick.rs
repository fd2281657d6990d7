//! What sends packets in batches on the ticks of a clock: a timed mix, or a link that takes turns.

use super::{Crossing, Found};
use crate::join::statistics::{Estimate, quantile, quantile_of};

const FEWEST_BATCHES: usize = 20;
const MOST_BATCHES: usize = 2000;
/// Network cards gather packets for shorter times than this.
const SHORTEST_S: f64 = 0.95e-3;
/// Packets that come out closer together than this are of one batch.
const APART_S: f64 = 2e-4;
/// The interval is looked for down to this part of the usual gap between batches.
const MOST_TICKS: u32 = 64;
/// A batch is on a tick if it is within this share of the interval, and so many of them must be.
const ON_TICK: f64 = 0.1;
const NEARLY_ALL: f64 = 0.95;
const INTERVAL_ERROR: f64 = 0.002;
/// As in `link`.
const NOISE_S: f64 = 2e-5;

/// `heads` are in the order in which they went in.
pub fn measure(heads: &[Crossing], is_reordered: bool) -> Option<Found> {
    let mut outgoing = heads.to_vec();
    outgoing.sort_by(|a, b| a.out().total_cmp(&b.out()));
    // A link behind it spreads each batch out.
    let spacing_s =
        quantile_of(outgoing.windows(2).map(|pair| pair[1].out() - pair[0].out()), 0.5)?;
    let aparts_s = [Some(APART_S), Some(1.5 * spacing_s).filter(|&apart_s| apart_s > APART_S)];
    let by_times = aparts_s
        .into_iter()
        .flatten()
        .find_map(|apart_s| from_times(&outgoing, apart_s, is_reordered));
    by_times.or_else(|| from_order(heads).filter(|_| is_reordered))
}

fn from_times(outgoing: &[Crossing], apart_s: f64, is_reordered: bool) -> Option<Found> {
    let batches: Vec<&[Crossing]> =
        outgoing.chunk_by(|a, b| b.out() - a.out() <= apart_s).take(MOST_BATCHES).collect();
    let starts: Vec<f64> = batches.iter().map(|batch| batch[0].out()).collect();
    let (interval_s, scatter_s) = period(&starts, apart_s)?;
    // A program that sends on a clock gives ticks too, but then nothing was held for them.
    let by_entry = |a: &&Crossing, b: &&Crossing| a.time.total_cmp(&b.time);
    let (mut holds, mut squeezes) = (Vec::new(), Vec::new());
    for batch in &batches {
        let (first, last) = (batch.iter().min_by(by_entry)?, batch.iter().max_by(by_entry)?);
        holds.push(batch[0].out() - first.time);
        squeezes.push(first.wait - last.wait);
    }
    let [low, high, longest] = [0.25, 0.75, 0.99].map(|share| quantile(&mut holds, share));
    let held_s = (high? - low?).max(quantile(&mut squeezes, 0.5)?);
    // A full link sends one packet at each tick of its own.
    let packets: usize = batches.iter().map(|batch| batch.len()).sum();
    let is_link = 2 * packets < 3 * batches.len() && high? > interval_s;
    if is_link || !(is_reordered || held_s > NOISE_S + 4.0 * scatter_s) {
        return None;
    }
    // With one batch a round trip, the interval may be any part of this that covers the holds.
    let is_bounded = longest? <= interval_s / 2.0;
    let mut delay = Estimate::around(interval_s, INTERVAL_ERROR);
    if is_bounded {
        delay.low = longest?.max(0.0);
    }
    Some(Found {
        kind: "timed",
        samples: packets,
        delay: Some(delay),
        is_bounded,
        ..Found::default()
    })
}

/// Behind a full queue only the order is left: packets change places within a batch, never between.
fn from_order(heads: &[Crossing]) -> Option<Found> {
    let mut soonest: Vec<f64> = heads.iter().map(Crossing::out).collect();
    for at in (1..soonest.len()).rev() {
        soonest[at - 1] = soonest[at - 1].min(soonest[at]);
    }
    let (mut latest, mut from, mut starts, mut packets) = (f64::NEG_INFINITY, 0, Vec::new(), 0);
    let mut is_after_batch = false;
    for (at, own) in heads.iter().enumerate() {
        if latest < soonest[at] && at > from {
            // A packet that keeps its place at the edge of a batch hides where that is.
            let is_batch = at - from > 2;
            if is_batch && is_after_batch && starts.len() < MOST_BATCHES {
                starts.push((heads[from - 1].time + heads[from].time) / 2.0);
                packets += at - from;
            }
            (from, is_after_batch) = (at, is_batch);
        }
        latest = latest.max(own.out());
    }
    let (interval_s, _) = period(&starts, f64::INFINITY)?;
    let delay = Some(Estimate::around(interval_s, INTERVAL_ERROR));
    Some(Found { kind: "timed", samples: packets, delay, ..Found::default() })
}

/// The longest period on whose ticks nearly all `starts` lie, to within `most_s`, and their usual
/// distance from them.
fn period(starts: &[f64], most_s: f64) -> Option<(f64, f64)> {
    if starts.len() < FEWEST_BATCHES {
        return None;
    }
    let mut gaps: Vec<f64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (short_s, usual_s) = (quantile(&mut gaps, 0.2)?, quantile(&mut gaps, 0.5)?);
    gaps.retain(|&gap| gap <= 5.0 * usual_s);
    let guesses = (1..=MOST_TICKS).map(|ticks| short_s / f64::from(ticks));
    let (period_s, within_s) =
        guesses.take_while(|&guess| guess >= SHORTEST_S).find_map(|mut period_s| {
            for _ in 0..2 {
                let sums = gaps.iter().fold((0.0, 0.0), |(both, squares), gap| {
                    let ticks = (gap / period_s).round();
                    (both + ticks * gap, squares + ticks * ticks)
                });
                period_s = sums.0 / sums.1;
            }
            let within_s = if most_s.is_finite() {
                (ON_TICK * period_s).min(2.0 * most_s)
            } else {
                2.5 * ON_TICK * period_s
            };
            let is_on_tick =
                |gap: &&f64| (*gap - (*gap / period_s).round() * period_s).abs() <= within_s;
            let on_tick = gaps.iter().filter(is_on_tick).count();
            (on_tick as f64 >= NEARLY_ALL * gaps.len() as f64).then_some((period_s, within_s))
        })?;
    // A clock keeps its phase, while a flow that merely repeats its round trip drifts.
    let mut ticks = vec![0.0];
    for pair in starts.windows(2) {
        ticks.push(ticks[ticks.len() - 1] + ((pair[1] - pair[0]) / period_s).round());
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (middle, middle_s) = (mean(&ticks), mean(starts));
    let centred =
        || ticks.iter().zip(starts).map(|(tick, start)| (tick - middle, start - middle_s));
    let slope =
        centred().map(|(x, y)| x * y).sum::<f64>() / centred().map(|(x, _)| x * x).sum::<f64>();
    let scatter_s = quantile_of(centred().map(|(x, y)| (y - slope * x).abs()), 0.5)?;
    (scatter_s < within_s / 2.0).then_some((slope, scatter_s))
}
