//! Tells whether packets are dropped when some level reaches a limit, as that of a queue or the
//! deficit of a token bucket does.

use super::{Crossing, Fate};
use crate::join::statistics::quantile_of;

const FEWEST_DROPS: usize = 3;
/// The likelihood ratio statistic G that tells a limit from chance. It is chi-squared with one
/// degree of freedom for a given limit, but the best of many is taken.
const SIGNIFICANT: f64 = 25.0;
/// Nearly all packets that got through did so below the limit, give or take this share of it.
const SHARPNESS: f64 = 0.1;
/// A host that stalls makes a few packets seem to have got through at so many times the limit.
const FAR: f64 = 1.25;
const FEW: usize = 16;

pub struct Cliff {
    pub level: f64,
    /// The crossings that were lost at it, by their place and in order.
    pub dropped: Vec<usize>,
    /// Its statistic G, by which two explanations of the same losses compare.
    pub evidence: f64,
    /// No packets got through far beyond it. Active queue management lets bursts through.
    pub is_hard: bool,
}

/// `levels` has one for each crossing, known to within `slack`.
pub fn find(crossings: &[Crossing], levels: &[f64], slack: f64) -> Option<Cliff> {
    let is_lost = |at: &usize| crossings[*at].fate == Fate::Lost;
    let mut lost: Vec<usize> = (0..levels.len()).filter(is_lost).collect();
    lost.sort_by(|&a, &b| levels[b].total_cmp(&levels[a]));
    // For each lost one, those that got through at its level or above but not at the one before's.
    let mut passed = vec![0usize; lost.len() + 1];
    for at in (0..levels.len()).filter(|at| !is_lost(at)) {
        passed[lost.partition_point(|&place| levels[place] > levels[at])] += 1;
    }
    let (all_lost, all_passed) = (lost.len(), levels.len() - lost.len());
    let (mut above, mut best) = (0, (SIGNIFICANT, 0, 0));
    for count in 1..=all_lost {
        above += passed[count - 1];
        let split = likelihood(count, above) + likelihood(all_lost - count, all_passed - above);
        let statistic = 2.0 * (split - likelihood(all_lost, all_passed));
        if count >= FEWEST_DROPS && count * all_passed > above * all_lost && statistic > best.0 {
            best = (statistic, count, above);
        }
    }
    let (evidence, count, above) = best;
    let level = quantile_of(lost[..count].iter().map(|&at| levels[at]), 0.5)?;
    let margin = slack + SHARPNESS * level;
    let beyond =
        (0..levels.len()).filter(|at| !is_lost(at) && levels[*at] > level + margin).count();
    let at_limit = lost.partition_point(|&at| levels[at] >= level - margin);
    // Early drops, as by RED, spread far below the highest level.
    let is_sharp = 20 * beyond <= count + above && 4 * at_limit >= 3 * count;
    lost.truncate(at_limit);
    lost.sort_unstable();
    let is_far = |at: &usize| !is_lost(at) && levels[*at] > margin + FAR * level;
    let is_hard = (0..levels.len()).filter(is_far).count() < FEW;
    is_sharp.then_some(Cliff { level, dropped: lost, evidence, is_hard })
}

/// The logarithm of the binomial's, at its most likely chance.
fn likelihood(lost: usize, passed: usize) -> f64 {
    let term = |count: usize| match count {
        0 => 0.0,
        _ => count as f64 * (count as f64 / (lost + passed) as f64).ln(),
    };
    term(lost) + term(passed)
}
