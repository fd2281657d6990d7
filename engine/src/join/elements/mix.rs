//! What delays packets by different times, so that they change places: the mixes of Fu et al., "TCP
//! Performance in Flow-Based Mix Networks: Modeling and Analysis", or any other reordering.
//!
//! A stop-and-go mix delays each packet by its own exponential time. That has no memory: whatever
//! is left of it at some moment, such as when the packet is overtaken, has the same mean as the
//! whole.

use super::{Crossing, Fate, Found, tick};
use crate::join::statistics::{Estimate, Z, moments, quantile, quantile_of};

const FEWEST_LATE: usize = 20;
/// Hardly any exponential delay exceeds so many times its mean.
const LONGEST_MEANS: f64 = 4.0;
/// One in a hundred exceeds so many.
const TAIL_MEANS: f64 = 4.6;
/// An exponential's deviation equals its mean. That of a uniform jitter's lateness is 0.71 of it.
const EXPONENTIAL_WITHIN: f64 = 0.12;
/// If this share of the packets come out at the least spacing, a queue lies behind the mix.
const QUEUED: f64 = 0.25;
/// The order of the packets is compared until so many pairs have changed places.
const MOST_INVERSIONS: usize = 1 << 22;

/// The elements, and by how much the delays vary without any queue. This share of the segments were
/// `reordered` within their own flows.
pub fn measure(arrived: &[Crossing], reordered: f64) -> (Vec<Found>, f64) {
    let heads: Vec<Crossing> =
        arrived.iter().copied().filter(|own| own.fate == Fate::Arrived).collect();
    let merging = arrived.windows(2).filter(|pair| pair[1].fate == Fate::Merged);
    let merging_s = quantile_of(merging.map(|pair| pair[1].time - pair[0].time), 0.9);
    let is_reordered = reordered * arrived.len() as f64 >= FEWEST_LATE as f64;
    let mut found =
        Vec::from_iter(tick::from_times(&heads, if is_reordered { reordered } else { 0.0 }));
    if is_reordered && found.iter().all(|clock| clock.kind != "timed") {
        found.extend(tick::from_order(&heads).or_else(|| untimed(&heads)));
    }
    let blur_s = |each: &Found| {
        let times = match each.kind {
            "stop_and_go" | "reordering" => LONGEST_MEANS,
            _ => 1.0,
        };
        each.delay.map_or(0.0, |delay| times * delay.value)
    };
    let blur_s = found.iter().map(blur_s).sum::<f64>() + merging_s.unwrap_or(0.0);
    (found, blur_s)
}

fn untimed(heads: &[Crossing]) -> Option<Found> {
    let mut lateness = Some(lateness(heads)).filter(|all| all.len() >= FEWEST_LATE)?;
    let (mean, deviation) = moments(&lateness);
    let error = Z / (lateness.len() as f64).sqrt();
    let (kind, samples, delay) = match stop_and_go(heads, &mut lateness, error) {
        Some((samples, delay)) => ("stop_and_go", samples.unwrap_or(lateness.len()), delay),
        None => ("reordering", lateness.len(), Estimate::around(mean, error * deviation / mean)),
    };
    Some(Found { kind, samples, delay: Some(delay), ..Found::default() })
}

/// For each packet that was overtaken, how long after the first to do so it came out.
fn lateness(heads: &[Crossing]) -> Vec<f64> {
    // Several flows' packets may change places at a scheduler, which is no reordering.
    let legs = heads.iter().map(|own| usize::from(own.leg) + 1).max().unwrap_or(0);
    let mut soonest = vec![f64::INFINITY; legs];
    let late = |own: &Crossing| {
        let soonest = &mut soonest[usize::from(own.leg)];
        *soonest = soonest.min(own.out());
        Some(own.out() - *soonest).filter(|&late_s| late_s > 1e-9)
    };
    heads.iter().rev().filter_map(late).collect()
}

/// Its mean delay, if the `lateness` is a mix's. That one's mean is known to within the share
/// `error`. With it, the number of packets if it rests on more than the late ones.
fn stop_and_go(
    heads: &[Crossing],
    lateness: &mut [f64],
    error: f64,
) -> Option<(Option<usize>, Estimate)> {
    let (is_queued, (mean, deviation)) = (is_queued_after(heads), moments(lateness));
    // A queue behind the mix keeps the order, but not the times.
    let tolerance = EXPONENTIAL_WITHIN * if is_queued { 2.0 } else { 1.0 } + error;
    let is_exponential = (deviation / mean - 1.0).abs() <= tolerance
        && quantile(lateness, 0.99)? >= (1.0 - tolerance - error) * TAIL_MEANS * mean;
    // It delays every packet, and not only some.
    if !is_exponential || quantile_of(heads.iter().map(|own| own.wait), 0.5)? < mean / 3.0 {
        return None;
    }
    let rough = match is_queued {
        true => Estimate::around(from_order(heads, mean), 2.0 * error),
        false => Estimate::around(mean, error),
    };
    // Where there is no queue at all, every packet's wait shows it, which is more precise.
    let beyond = |share: f64| {
        let floor = quantile_of(heads.iter().map(|own| own.wait), share).unwrap_or(0.0);
        let rests: Vec<f64> =
            heads.iter().map(|own| own.wait - floor).filter(|&rest| rest > 0.0).collect();
        (rests.len(), Estimate::around(moments(&rests).0, Z / (rests.len() as f64).sqrt()))
    };
    let ((count, most), (_, half)) = (beyond(0.1), beyond(0.5));
    let agrees = |other: Estimate| (other.low..=other.high).contains(&most.value);
    Some(if agrees(rough) && agrees(half) { (Some(count), most) } else { (None, rough) })
}

fn is_queued_after(heads: &[Crossing]) -> bool {
    let mut outs: Vec<f64> = heads.iter().map(Crossing::out).collect();
    outs.sort_by(f64::total_cmp);
    let mut gaps: Vec<f64> = outs.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let [least, usual] =
        [QUEUED / 5.0, QUEUED].map(|share| quantile(&mut gaps, share).unwrap_or(0.0));
    // Random gaps at these two shares differ by five times.
    least > 0.0 && usual <= 2.0 * least
}

/// Of two packets that go in a time `t` apart, the second comes out first with the chance
/// exp(-t / mean) / 2. This is the mean at which the sum of `t` over all such pairs is as expected.
fn from_order(heads: &[Crossing], guess: f64) -> f64 {
    let (mut sorted, mut inversions, mut sum) = (Vec::<(f64, f64)>::new(), 0, 0.0);
    for own in heads {
        let at = sorted.partition_point(|other| other.0 <= own.out());
        inversions += sorted.len() - at;
        sum += sorted[at..].iter().map(|other| own.time - other.1).sum::<f64>();
        sorted.insert(at, (own.out(), own.time));
        if inversions > MOST_INVERSIONS {
            break;
        }
    }
    let expected = |mean: f64| {
        let (mut chances, mut weighted, mut total) = (0.0, 0.0, 0.0);
        for pair in heads[..sorted.len()].windows(2) {
            let gap = pair[1].time - pair[0].time;
            let kept = (-gap / mean).exp();
            weighted = (weighted + gap * (chances + 1.0)) * kept;
            chances = (chances + 1.0) * kept;
            total += weighted / 2.0;
        }
        total
    };
    let (mut low, mut high) = (guess / 100.0, guess * 100.0);
    while high > low * 1.001 {
        let middle = (low * high).sqrt();
        *(if expected(middle) < sum { &mut low } else { &mut high }) = middle;
    }
    low
}
