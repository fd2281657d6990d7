//! A policer: a token bucket that drops what it has no tokens for.
//!
//! For any rate, the packets that got through give the bucket's deficit at each moment. At the true
//! rate, every drop is at a higher deficit than any packet got through at, and that is the burst.

use super::{Crossing, Fate, Found, cliff};
use crate::join::statistics::{Estimate, quantile, quantile_of};

const FEWEST_DROPS: usize = 8;
/// The rate is looked for among so many segments, from a little before the first drop.
const SEARCHED: usize = 20_000;
/// The first rates that are tried are this much apart, and there are so many.
const COARSE_STEP: f64 = 1.3;
const COARSE_RATES: i32 = 14;
/// A rate with a larger misfit is not worth refining.
const HOPELESS: f64 = 0.6;
const FINEST_STEP: f64 = 2e-4;
/// Rates whose misfit is no more than this above the best fit as well.
const AS_GOOD: f64 = 0.005;
/// As in `link`.
const RATE_ERROR: f64 = 0.002;

/// `overflowed` are the places of those that a queue is known to have dropped.
pub fn measure(crossings: &[Crossing], overflowed: &[usize]) -> Option<Found> {
    let lost = crossings.iter().filter(|crossing| crossing.fate == Fate::Lost).count();
    if lost < FEWEST_DROPS || 2 * overflowed.len() > lost {
        return None;
    }
    // A queue or a mix may lie before it, and then the times at which they came out count.
    measure_at(crossings, false).or_else(|| measure_at(crossings, true))
}

/// A segment at the policer.
#[derive(Clone, Copy)]
struct Offer {
    time: f64,
    bytes: f64,
    has_passed: bool,
    place: usize,
}

fn measure_at(crossings: &[Crossing], is_last: bool) -> Option<Found> {
    let offers = offers(crossings, is_last)?;
    let first_drop = offers.iter().position(|offer| !offer.has_passed)?;
    let searched = &offers[first_drop.saturating_sub(SEARCHED / 2)..];
    let rate = search(&searched[..SEARCHED.min(searched.len())])?;
    let mut deficits = vec![0.0; offers.len()];
    each_deficit(&offers, rate.value, |offer, deficit| deficits[offer.place] = deficit);
    let packet = quantile_of(offers.iter().map(|offer| offer.bytes), 0.9)?;
    let limit = cliff::find(crossings, &deficits, packet)
        .filter(|limit| limit.dropped.len() >= FEWEST_DROPS)?;
    // A queue, too, drops at a level, but its packets wait longer the fuller it is.
    let wait_near = |share: f64| {
        let is_near = |deficit: f64| {
            (deficit - packet - share * (limit.level - packet)).abs()
                <= (limit.level - packet) / 4.0
        };
        let near = crossings
            .iter()
            .zip(&deficits)
            .filter(|(own, deficit)| own.has_arrived() && is_near(**deficit));
        quantile_of(near.map(|(own, _)| own.wait), 0.25)
    };
    let rise_s = wait_near(1.0).zip(wait_near(0.0)).map_or(0.0, |(full, empty)| full - empty);
    (rise_s < (limit.level - packet) / rate.value / 2.0).then(|| Found {
        kind: "policer",
        samples: limit.dropped.len(),
        rate: Some(rate),
        burst: Some(limit.level - packet / 2.0),
        dropped: Some(limit.dropped),
        ..Found::default()
    })
}

/// If it `is_last` in the leg, a lost packet is taken to have waited as long as its neighbours.
/// None if that would change nothing.
fn offers(crossings: &[Crossing], is_last: bool) -> Option<Vec<Offer>> {
    let offer = |(place, own): (usize, &Crossing)| Offer {
        time: own.time,
        bytes: own.size(),
        has_passed: own.has_arrived(),
        place,
    };
    let mut offers: Vec<Offer> = crossings.iter().enumerate().map(offer).collect();
    if is_last {
        let passed = || crossings.iter().enumerate().filter(|(_, own)| own.has_arrived());
        passed().find(|(_, own)| own.wait > crate::join::clock::JITTER_S)?;
        offers
            .iter_mut()
            .zip(crossings)
            .filter(|(offer, _)| offer.has_passed)
            .for_each(|(offer, own)| offer.time = own.out());
        for ((from, before), (to, after)) in passed().zip(passed().skip(1)) {
            for (at, offer) in (1..).zip(&mut offers[from + 1..to]) {
                let share = f64::from(at) / (to - from) as f64;
                let queued = before.out() + share * (after.out() - before.out());
                offer.time = queued.clamp(
                    offer.time,
                    offer.time
                        + before.wait.max(after.wait).max(0.0)
                        + (before.out() - offer.time).max(0.0),
                );
            }
        }
        offers.sort_by(|a, b| a.time.total_cmp(&b.time));
    }
    Some(offers)
}

/// The deficit that each segment would leave if it got through.
#[inline(always)]
fn each_deficit(offers: &[Offer], rate: f64, mut visit: impl FnMut(&Offer, f64)) {
    // The tokens that will have been given when the bucket is full again.
    let mut full_at = f64::NEG_INFINITY;
    for offer in offers {
        let given = offer.time * rate;
        let needed = if full_at > given { full_at } else { given } + offer.bytes;
        visit(offer, needed - given);
        if offer.has_passed {
            full_at = needed;
        }
    }
}

/// 0 if the deficits tell the drops from the rest, and about 1 if they say nothing.
fn misfit(offers: &[Offer], rate: f64) -> f64 {
    let (mut top, mut drops) = (0.0, Vec::new());
    each_deficit(offers, rate, |offer, deficit| match offer.has_passed {
        true if deficit > top => top = deficit,
        true => {}
        false => drops.push(deficit),
    });
    let short = drops.iter().map(|deficit| (1.0 - deficit / top).max(0.0)).sum::<f64>();
    let (usual, mut over) = (quantile(&mut drops, 0.5).unwrap_or(0.0), 0);
    each_deficit(offers, rate, |offer, deficit| {
        over += usize::from(offer.has_passed && deficit >= usual)
    });
    short / drops.len() as f64 + over as f64 / (offers.len() - drops.len()) as f64
}

fn search(offers: &[Offer]) -> Option<Estimate> {
    // The bucket is empty at each drop. So what got through between two came at its rate, or below
    // that if the bucket was full in between.
    let (mut passed, mut drops) = (0.0, Vec::new());
    for offer in offers {
        match offer.has_passed {
            true => passed += offer.bytes,
            false => drops.push((offer.time, passed)),
        }
    }
    let between = |apart: usize, share: f64| {
        let rates = drops.iter().zip(&drops[apart..]).map(|(a, b)| (b.1 - a.1) / (b.0 - a.0));
        quantile_of(rates.filter(|rate| rate.is_normal()), share)
    };
    let least = between(drops.len() / 2, 0.5)?;
    let likely = [(drops.len() - 1, 0.5), (drops.len() / 8, 0.5), (drops.len() / 8, 0.9)];
    let rates = (0..COARSE_RATES).map(|step| least * COARSE_STEP.powi(step));
    let rates = rates.chain(likely.into_iter().filter_map(|(apart, share)| between(apart, share)));
    let tried = |rate: f64| (misfit(offers, rate), rate);
    let best_of = |best: (f64, f64), next: (f64, f64)| if next.0 < best.0 { next } else { best };
    let mut best = rates.map(tried).reduce(best_of).filter(|best| best.0 < HOPELESS)?;
    let steps = || {
        std::iter::successors(Some((COARSE_STEP - 1.0) / 2.0), |step| {
            (*step > FINEST_STEP).then_some(step / 2.0)
        })
    };
    for step in steps() {
        best = [best.1 * (1.0 + step), best.1 / (1.0 + step)]
            .map(tried)
            .into_iter()
            .fold(best, best_of);
    }
    let reach = |sign: f64| {
        steps().fold(best.1, |rate, step| {
            let next = rate * (1.0 + step).powf(sign);
            if misfit(offers, next) <= best.0 + AS_GOOD { next } else { rate }
        })
    };
    let (low, high) = (reach(-1.0), reach(1.0));
    Some(Estimate { value: best.1, low: low * (1.0 - RATE_ERROR), high: high * (1.0 + RATE_ERROR) })
}
