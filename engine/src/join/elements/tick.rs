//! What sends packets in batches on the ticks of a clock: a timed mix, which shuffles each batch,
//! or a link that takes turns.

use super::{Crossing, Found, NOISE_S};
use crate::join::statistics::{Estimate, quantile, quantile_of};

const FEWEST_BATCHES: usize = 20;
const MOST_BATCHES: usize = 2000;
/// Network cards gather packets for shorter times than this.
const SHORTEST_S: f64 = 0.95e-3;
/// Packets that come out closer together than this are of one batch.
const APART_S: f64 = 2e-4;
/// The interval is looked for down to this part of the usual gap between batches.
const MOST_TICKS: u32 = 64;
/// A batch is on a tick if it is within this share of the interval, or the second where only the
/// order shows the batches. So many of them must be.
const ON_TICK: f64 = 0.15;
const NEAR_TICK: f64 = 0.25;
const NEARLY_ALL: f64 = 0.9;
/// So many different numbers of ticks between batches have no common divisor by chance, unless
/// one tick is among them, which may be a round trip.
const VARIED: usize = 2;
const INTERVAL_ERROR: f64 = 0.002;

/// The last clock on the leg. `heads` are in the order in which they went in, and this share of
/// them were `reordered`.
pub fn from_times(heads: &[Crossing], reordered: f64) -> Option<Found> {
    let mut outgoing = heads.to_vec();
    outgoing.sort_by(|a, b| a.out().total_cmp(&b.out()));
    // A link behind it spreads each batch out.
    let spacing_s =
        quantile_of(outgoing.windows(2).map(|pair| pair[1].out() - pair[0].out()), 0.5)?;
    let aparts_s = [Some(APART_S), Some(1.5 * spacing_s).filter(|&apart_s| apart_s > APART_S)];
    aparts_s.into_iter().flatten().find_map(|apart_s| of_batches(&outgoing, apart_s, reordered))
}

fn of_batches(outgoing: &[Crossing], apart_s: f64, reordered: f64) -> Option<Found> {
    let batches: Vec<&[Crossing]> =
        outgoing.chunk_by(|a, b| b.out() - a.out() <= apart_s).take(MOST_BATCHES).collect();
    let starts: Vec<f64> = batches.iter().map(|batch| batch[0].out()).collect();
    let clock = Clock::of(&starts, |period_s| (ON_TICK * period_s).min(2.0 * apart_s))?;
    let by_entry = |a: &&Crossing, b: &&Crossing| a.time.total_cmp(&b.time);
    let (mut holds, mut latest, mut overtaken) = (Vec::new(), f64::NEG_INFINITY, 0);
    for batch in &batches {
        let (first, last) = (batch.iter().min_by(by_entry)?, batch.iter().max_by(by_entry)?);
        holds.push(batch[0].out() - first.time);
        overtaken += batch.iter().filter(|own| own.time < latest).count();
        latest = latest.max(last.time);
    }
    let [usual_s, long_s, longest_s] = [0.5, 0.75, 0.9].map(|share| quantile(&mut holds, share));
    // A full link sends one packet at each tick of its own.
    let packets: usize = batches.iter().map(|batch| batch.len()).sum();
    let is_sparse = 2 * packets < 3 * batches.len();
    let is_unbroken =
        starts[starts.len() - 1] - starts[0] < 2.0 * clock.period_s * starts.len() as f64;
    if is_sparse && (is_unbroken || long_s? > clock.period_s) || apart_s > clock.period_s {
        return None;
    }
    // With one batch a round trip, the interval may be any part of this that covers the holds.
    let long_holds =
        holds.iter().filter(|&&hold| (0.5..1.0 - ON_TICK).contains(&(hold / clock.period_s)));
    let is_covered = longest_s? > clock.period_s / 2.0 || 100 * long_holds.count() > holds.len();
    let is_bounded = !(is_covered || clock.is_varied);
    let is_mix = (overtaken as f64) < (1.0 - NEARLY_ALL) * reordered * packets as f64;
    // A program or an earlier element may keep to a clock too, but then nothing is held for it.
    if !is_mix && (is_bounded || usual_s? < clock.period_s / 4.0) {
        return None;
    }
    let mut delay = Estimate::around(clock.period_s, INTERVAL_ERROR);
    if is_bounded {
        // A link beside it adds to the holds.
        delay.low = (1.0 - ON_TICK) * usual_s?.max(0.0);
    }
    let kind = if is_mix { "timed" } else { "batching" };
    Some(Found { kind, samples: packets, delay: Some(delay), is_bounded, ..Found::default() })
}

/// Behind a queue only the order is left: packets change places within a batch, never between two.
pub fn from_order(heads: &[Crossing]) -> Option<Found> {
    let mut soonest: Vec<f64> = heads.iter().map(Crossing::out).collect();
    for at in (1..soonest.len()).rev() {
        soonest[at - 1] = soonest[at - 1].min(soonest[at]);
    }
    // The runs of packets that change places only among themselves.
    let (mut latest, mut from, mut runs) = (f64::NEG_INFINITY, 0, Vec::new());
    for (at, own) in heads.iter().enumerate() {
        if latest < soonest[at] && at > from {
            runs.push(&heads[from..at]);
            from = at;
        }
        latest = latest.max(own.out());
    }
    // A packet that keeps its place at the edge of a batch hides where that is.
    let edges = runs.windows(2).filter(|pair| pair.iter().all(|run| run.len() > 2));
    let (mut starts, mut lengths_s, mut samples) = (Vec::new(), Vec::new(), 0);
    for pair in edges.take(MOST_BATCHES) {
        let [before, last] = [0, 1].map(|at| pair[at][pair[at].len() - 1].time);
        starts.push((before + pair[1][0].time) / 2.0);
        lengths_s.push(last - pair[1][0].time);
        samples += pair[1].len();
    }
    let period_s = Clock::of(&starts, |period_s| NEAR_TICK * period_s)?.period_s;
    let fills = (period_s / 2.0..=period_s * (1.0 + ON_TICK))
        .contains(&quantile(&mut lengths_s, NEARLY_ALL)?);
    let delay = Some(Estimate::around(period_s, INTERVAL_ERROR));
    fills.then_some(Found { kind: "timed", samples, delay, ..Found::default() })
}

struct Clock {
    period_s: f64,
    /// How far each batch is from its tick.
    errors_s: Vec<f64>,
    is_varied: bool,
}

impl Clock {
    /// The longest period on whose ticks nearly all `starts` lie, to `within` some time for each.
    fn of(starts: &[f64], within: impl Fn(f64) -> f64) -> Option<Self> {
        if starts.len() < FEWEST_BATCHES {
            return None;
        }
        let mut gaps: Vec<f64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let (short_s, usual_s) = (quantile(&mut gaps, 0.2)?, quantile(&mut gaps, 0.5)?);
        gaps.retain(|&gap| gap <= 5.0 * usual_s);
        let guesses = (1..=MOST_TICKS).map(|ticks| short_s / f64::from(ticks));
        let clocks: Vec<Self> = (guesses.take_while(|&guess| guess >= SHORTEST_S))
            .filter_map(|guess| Self::near(guess, starts, &gaps, &within))
            .collect();
        // A flow's own rhythm makes other periods fit roughly, and a few batches that miss the
        // ticks of one clock may all lie on those of a faster one.
        let usual =
            clocks.iter().filter_map(|clock| quantile_of(clock.errors_s.iter().copied(), 0.5));
        let noise_s = NOISE_S + 4.0 * usual.min_by(f64::total_cmp)?;
        let misses = |clock: &Self| clock.errors_s.iter().filter(|&&error| error > noise_s).count();
        let fewest = clocks.iter().map(misses).min()?;
        clocks.into_iter().find(|clock| misses(clock) <= 4 * fewest + 1)
    }

    fn near(
        mut period_s: f64,
        starts: &[f64],
        gaps: &[f64],
        within: impl Fn(f64) -> f64,
    ) -> Option<Self> {
        for _ in 0..2 {
            let sums = gaps.iter().fold((0.0, 0.0), |(both, squares), gap| {
                let ticks = (gap / period_s).round();
                (both + ticks * gap, squares + ticks * ticks)
            });
            period_s = sums.0 / sums.1;
        }
        let within_s = within(period_s);
        let is_whole = |gap: &&f64| (*gap - (*gap / period_s).round() * period_s).abs() <= within_s;
        let mut counts: Vec<u64> =
            gaps.iter().filter(is_whole).map(|gap| (gap / period_s).round() as u64).collect();
        if (counts.len() as f64) < NEARLY_ALL * gaps.len() as f64 {
            return None;
        }
        counts.sort_unstable();
        counts.dedup();
        // A clock keeps its phase, while a flow that merely repeats its round trip drifts.
        let mut ticks = vec![0.0];
        for pair in starts.windows(2) {
            ticks.push(ticks[ticks.len() - 1] + ((pair[1] - pair[0]) / period_s).round());
        }
        let half = starts.len() / 2;
        let slopes = (half..starts.len())
            .map(|at| (starts[at] - starts[at - half]) / (ticks[at] - ticks[at - half]));
        period_s = quantile_of(slopes, 0.5)?;
        let phases = || ticks.iter().zip(starts).map(|(tick, start)| start - tick * period_s);
        let phase_s = quantile_of(phases(), 0.5)?;
        let errors_s: Vec<f64> = phases().map(|own| (own - phase_s).abs()).collect();
        let keeps_phase = quantile_of(errors_s.iter().copied(), NEARLY_ALL)? <= within_s;
        keeps_phase.then_some(Self {
            period_s,
            errors_s,
            is_varied: counts.len() >= VARIED && counts[0] > 1,
        })
    }
}
