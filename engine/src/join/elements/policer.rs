//! A policer: a token bucket that drops what it has no tokens for.
//!
//! For any rate, the packets that got through give the bucket's deficit at each moment. At the true
//! rate, every drop is at a higher deficit than any packet got through at, and that is the burst.

use super::cliff::{self, Cliff};
use super::{Crossing, Fate, Found, NOISE_S, RATE_ERROR, link};
use crate::join::clock::JITTER_S;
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
/// Rates whose misfit is no more than this above the best fit as well. If they span more than this
/// factor, the rate is known only to lie among them.
const AS_GOOD: f64 = 0.002;
const WIDEST: f64 = 1.15;
/// A smaller burst cannot be told from a link that is busy.
const BURST_PACKETS: f64 = 2.5;
/// Any one episode of loss fits some bucket. So many bursts must pass between the first and last.
const PASSED_BURSTS: f64 = 2.0;
/// A burst comes out at least this much faster than the rate. Out of a queue it would not.
const OUTRUNS: f64 = 1.2;
/// A policer lets a packet through as soon as it can. No more than this share of its runs of drops
/// may seem to last longer.
const OVERDUE: f64 = 0.25;
/// In a queue, the wait rises with the deficit by the time that the rate needs to make it up. A
/// link beside a policer may give this share of that.
const RISE: f64 = 0.6;
/// A short queue, too, lets a burst through and drops the rest. So a policer must drop a tenth of
/// its packets when any queue is under this share of its length, or else fit exactly: with no more
/// than this misfit, at rates within this factor.
const DRAINED: f64 = 0.15;
const EXACT: f64 = 0.01;
const SHARP: f64 = 1.05;

/// `rival` is the evidence that a queue dropped the packets, as [`Cliff::evidence`]. A mix varies
/// the delays by about `blur_s`, and `link` is the rate of one on the same leg.
pub fn measure(
    crossings: &[Crossing],
    rival: f64,
    blur_s: f64,
    link: Option<f64>,
) -> Option<Found> {
    if crossings.iter().filter(|crossing| crossing.fate == Fate::Lost).count() < FEWEST_DROPS {
        return None;
    }
    // A queue or a mix may lie before it, and then the times at which they came out count.
    let outgoing = offers(crossings, Some(link.unwrap_or(f64::INFINITY)));
    let has_waits = crossings.iter().any(|own| own.has_arrived() && own.wait > JITTER_S / 10.0);
    let ways = [Some(&offers(crossings, None)), has_waits.then_some(&outgoing)];
    let fits = ways.into_iter().flatten().filter_map(|offers| fit(crossings, offers, &outgoing));
    let (evidence, found) = fits.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
    let is_slower = OUTRUNS * found.rate?.low <= queued_rate(&outgoing, crossings, blur_s);
    (evidence >= rival && is_slower).then_some(found)
}

/// The rate at which packets came out while the next was waiting, or infinity if few were. A
/// shaper's drops fit a token bucket too, but its queue is served at that rate.
fn queued_rate(outgoing: &[Offer], crossings: &[Crossing], blur_s: f64) -> f64 {
    let passed: Vec<&Offer> = outgoing.iter().filter(|offer| offer.has_passed).collect();
    let (mut bytes, mut time_s, mut count) = (0.0, 0.0, 0);
    for pair in passed.windows(2) {
        let gap_s = pair[1].time - pair[0].time;
        if crossings[pair[1].place].wait >= gap_s + blur_s + NOISE_S {
            (bytes, time_s, count) = (bytes + pair[1].bytes, time_s + gap_s, count + 1);
        }
    }
    if 2 * count >= passed.len() { bytes / time_s } else { f64::INFINITY }
}

/// A segment at the policer.
#[derive(Clone, Copy)]
struct Offer {
    time: f64,
    bytes: f64,
    has_passed: bool,
    place: usize,
}

/// If it lies `behind` a link of some rate, a lost packet came as early as that link allows.
fn offers(crossings: &[Crossing], behind: Option<f64>) -> Vec<Offer> {
    let mut latest = f64::NEG_INFINITY;
    let offer = |(place, own): (usize, &Crossing)| {
        let has_passed = own.has_arrived();
        let sending_s = behind.map_or(0.0, |rate| own.size() / rate);
        latest = if has_passed { own.out() } else { own.time.max(latest + sending_s) };
        Offer {
            time: if behind.is_some() { latest } else { own.time },
            bytes: own.size(),
            has_passed,
            place,
        }
    };
    let mut offers: Vec<Offer> = crossings.iter().enumerate().map(offer).collect();
    offers.sort_by(|a, b| a.time.total_cmp(&b.time));
    offers
}

fn fit(crossings: &[Crossing], offers: &[Offer], outgoing: &[Offer]) -> Option<(f64, Found)> {
    let first_drop = offers.iter().position(|offer| !offer.has_passed)?;
    let searched = &offers[first_drop.saturating_sub(SEARCHED / 2)..];
    let (misfit, rate) = search(&searched[..SEARCHED.min(searched.len())])?;
    let mut deficits = vec![0.0; offers.len()];
    each_deficit(offers, rate.value, |offer, deficit| deficits[offer.place] = deficit);
    let packet = quantile_of(offers.iter().map(|offer| offer.bytes), 0.9)?;
    let Cliff { level, dropped, evidence, .. } = cliff::find(crossings, &deficits, packet)?;
    let burst = level - packet / 2.0;
    let between = &crossings[*dropped.first()?..*dropped.last()?];
    let passed: f64 = between.iter().filter(|own| own.has_arrived()).map(Crossing::size).sum();
    let wait_near = |deficit: f64| {
        let all = crossings.iter().zip(&deficits).filter(|(own, _)| own.has_arrived());
        let near = all.filter(|(_, own)| (**own - deficit).abs() <= burst / 4.0);
        quantile_of(near.map(|(own, _)| own.wait), 0.5).unwrap_or(0.0)
    };
    let is_exact = misfit <= EXACT && rate.high <= SHARP * rate.low;
    let is_policer = burst >= BURST_PACKETS * packet
        && passed >= PASSED_BURSTS * burst
        && lets_some_through(offers, &dropped, 2.0 * packet / rate.low)
        && outruns(outgoing, rate.value, burst, packet)
        && wait_near(burst) - wait_near(packet) < RISE * 0.75 * burst / rate.value
        && (is_exact || drops_when_drained(crossings, &dropped)?);
    let found = Found {
        kind: "policer",
        samples: dropped.len(),
        rate: Some(rate),
        is_bounded: rate.high > WIDEST * rate.low,
        burst: Some(burst),
        dropped: Some(dropped),
        ..Found::default()
    };
    is_policer.then_some((evidence, found))
}

/// Whether it dropped many runs of packets, and let one through as soon as `refill_s` allowed. An
/// outage drops a few runs, which go on for longer.
fn lets_some_through(offers: &[Offer], dropped: &[usize], refill_s: f64) -> bool {
    let is_own = |offer: &Offer| dropped.binary_search(&offer.place).is_ok();
    let runs = || offers.split(|offer| offer.has_passed).filter(|run| run.iter().any(is_own));
    let is_overdue = |run: &&[Offer]| run[run.len() - 1].time - run[0].time > refill_s + JITTER_S;
    let count = runs().count();
    count >= FEWEST_DROPS && runs().filter(is_overdue).count() as f64 <= OVERDUE * count as f64
}

/// Whether bursts came out faster than the rate. A host that stalls makes a few packets seem to.
fn outruns(outgoing: &[Offer], rate: f64, burst: f64, packet: f64) -> bool {
    let (least, mut ahead) = ((burst / 4.0).max(2.0 * packet), 0.0);
    each_deficit(outgoing, OUTRUNS * rate, |offer, deficit| {
        ahead += if offer.has_passed && deficit >= least { offer.bytes } else { 0.0 };
    });
    let all: f64 = outgoing.iter().filter(|offer| offer.has_passed).map(|offer| offer.bytes).sum();
    ahead >= (burst / 4.0).max((all / 100.0).min(4.0 * burst))
}

fn drops_when_drained(crossings: &[Crossing], dropped: &[usize]) -> Option<bool> {
    let backlogs_s = link::backlogs_s(crossings, 0.0);
    let longest_s =
        quantile_of(crossings.iter().filter(|own| own.has_arrived()).map(|own| own.wait), 0.95)?;
    Some(
        quantile_of(dropped.iter().map(|&at| backlogs_s[at]), 0.1)?
            <= DRAINED * longest_s + NOISE_S,
    )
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
        over += usize::from(offer.has_passed && deficit >= usual);
    });
    short / drops.len() as f64 + over as f64 / (offers.len() - drops.len()) as f64
}

/// The least misfit, and its rate.
fn search(offers: &[Offer]) -> Option<(f64, Estimate)> {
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
    let steps = |first: f64| {
        std::iter::successors(Some(first), |step| (*step > FINEST_STEP).then_some(step / 2.0))
    };
    for step in steps(COARSE_STEP.ln() / 2.0) {
        best = [step, -step].map(|step| tried(best.1 * step.exp())).into_iter().fold(best, best_of);
    }
    // The furthest rate on one side whose misfit is within a margin of the best.
    let reach = |sign: f64, margin: f64| {
        steps(2.0).fold(best.1, |rate, step| {
            let next = rate * (sign * step).exp();
            if misfit(offers, next) <= best.0 + margin { next } else { rate }
        })
    };
    let rate = Estimate {
        value: if best.0 > 0.0 { best.1 } else { (reach(-1.0, 0.0) * reach(1.0, 0.0)).sqrt() },
        low: reach(-1.0, AS_GOOD) * (1.0 - RATE_ERROR),
        high: reach(1.0, AS_GOOD) * (1.0 + RATE_ERROR),
    };
    Some((best.0, rate))
}
