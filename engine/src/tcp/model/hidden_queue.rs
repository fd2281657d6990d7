//! Recovers the window behind a standing queue, for captures with no timestamps to time it.
//!
//! Past a full bottleneck, packets come without a pause however large the window is, and the
//! flight that can be proved stays at the bandwidth-delay product. Only the next loss or ECN
//! response shows the true window. The rounds before it are then redrawn along the standard growth
//! curve that has come closest to such values.

use super::curves::{Curve, Start};
use crate::tcp::summarise::Round;
use crate::time::{Nanos, SECOND, seconds};

/// CUBIC lingers near its old peak, so it fits by chance more easily than Reno does.
const CUBIC_HANDICAP: f64 = 0.02;
/// One epoch that fits nothing must not outweigh the others, so a greater miss counts as this.
const GREATEST_MISS: f64 = 0.2;
/// A curve that missed the latest window by less than this may go on to the end of the flow.
const CLOSE_MISS: f64 = 0.1;
/// CUBIC keeps this share of its window after a loss, and Reno less.
const LIKELY_BETA: f64 = 0.7;
/// The flight that fills the link is the median of an epoch's last rounds, up to this many.
const PLATEAU_ROUNDS: usize = 7;

#[derive(Default)]
pub struct HiddenQueue {
    /// The flight at which a queue last proved to be hidden.
    plateau: Option<f64>,
    /// The relative misses so far of Reno, of Reno that counts delayed ACKs, and of CUBIC.
    misses: [f64; 3],
    /// The curve that came close to the latest window.
    proven: Option<Curve>,
}

/// A window in segments, and when the sender had it.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub time: Nanos,
    pub window: f64,
}

impl Sighting {
    /// The window, if the last of the `rounds` before it showed much less and may have hidden it.
    pub fn beyond(self, rounds: &[Round]) -> Option<f64> {
        let last = rounds.iter().rev().take(2).find(|round| round.even_packets.is_some())?;
        exceeds(self.window, last.flight).then_some(self.window)
    }
}

/// Whether a window is beyond what the replay's error could add to this flight.
fn exceeds(window: f64, flight: f64) -> bool {
    window >= 1.1 * flight + 2.0
}

impl HiddenQueue {
    /// Whether a round shows no more than the flight that is known to hide a queue.
    pub fn may_hide(&self, round: &Round) -> bool {
        let is_at = |plateau: f64| (round.flight - plateau).abs() <= 1.0 + 0.05 * plateau;
        round.even_packets.is_some() && !round.is_interpolated && self.plateau.is_some_and(is_at)
    }

    /// Redraw the rounds of an epoch if the window at its `end` shows that a queue was hidden.
    /// `old_peak` is the window before the reduction with which the rounds begin.
    pub fn interpolate(&mut self, rounds: &mut Vec<Round>, old_peak: Option<f64>, end: Sighting) {
        self.proven = None;
        let Some((open, plateau)) = plateau(rounds) else { return };
        if !exceeds(end.window, plateau) {
            return;
        }
        self.plateau = Some(plateau);
        let by_best_curve = || {
            let from = first_hidden(rounds, open, plateau, old_peak)?;
            let start =
                start_of(rounds, from, old_peak.map(|peak| (peak, from == open)), end.time)?;
            Some((from, self.choose(&start, end.window)?, start))
        };
        let Some((from, curve, start)) = after_hystart(rounds, open, end).or_else(by_best_curve)
        else {
            return;
        };
        let miss = end.window - curve.at(&start, start.span_s);
        redraw(rounds, from, &start, |t| curve.at(&start, t) + miss * t / start.span_s);
    }

    /// Redraw the last epoch, whose end shows no window, if it goes on as the one before did.
    pub fn extrapolate(&self, rounds: &mut Vec<Round>, old_peak: Option<f64>) -> Option<()> {
        let (curve, (open, plateau)) = (self.proven?, plateau(rounds)?);
        let old_plateau = self.plateau?;
        if exceeds(plateau, old_plateau) || exceeds(old_plateau, plateau) {
            return None;
        }
        let from = first_hidden(rounds, open, plateau, old_peak)?;
        let reduction = Some((old_peak?, from == open));
        let start = start_of(rounds, from, reduction, rounds.last()?.end)?;
        redraw(rounds, from, &start, |t| curve.at(&start, t));
        Some(())
    }

    /// Whether the latest rounds to be drawn follow a curve that came close to a true window.
    pub fn is_proven(&self) -> bool {
        self.proven.is_some()
    }

    /// The curve that has fitted best, now that `window` was reached.
    fn choose(&mut self, start: &Start, window: f64) -> Option<Curve> {
        let miss = |curve: Curve| (window - curve.at(start, start.span_s)).abs() / window;
        let is_converging = miss(Curve::ConvergingCubic) < miss(Curve::Cubic);
        let cubic = if is_converging { Curve::ConvergingCubic } else { Curve::Cubic };
        let curves = [Curve::Reno, Curve::DelayedReno, cubic];
        let all_miss_by = |least: f64| curves.iter().all(|&curve| miss(curve) > least);
        match start.reduction {
            None if all_miss_by(miss(Curve::SlowStart)) => return Some(Curve::SlowStart),
            // This sender follows none of them. BBR does not.
            Some(_) if all_miss_by(GREATEST_MISS) => return None,
            _ => {}
        }
        for (sum, curve) in self.misses.iter_mut().zip(curves) {
            *sum += miss(curve).min(GREATEST_MISS);
        }
        self.misses[2] += CUBIC_HANDICAP;
        let best = (0..3).min_by(|&a, &b| self.misses[a].total_cmp(&self.misses[b]));
        let curve = curves[best.unwrap_or(0)];
        self.proven = (miss(curve) < CLOSE_MISS).then_some(curve);
        Some(curve)
    }
}

/// Where the rounds after the recovery begin, and their last flight if they came without pauses.
fn plateau(rounds: &[Round]) -> Option<(usize, f64)> {
    let open = rounds.iter().rposition(|round| round.episode.is_some()).map_or(0, |at| at + 1);
    // Holes add to the flight, but not to the packets that pass in a round.
    let passed = |round: &Round| Some(round.flight.min(round.even_packets? as f64));
    let last_rounds = rounds[open..].iter().rev().take(PLATEAU_ROUNDS);
    let mut flights: Vec<f64> = last_rounds.clone().filter_map(passed).collect();
    flights.sort_by(f64::total_cmp);
    let &median = flights.get(flights.len() / 2)?;
    (flights.len() * 2 >= last_rounds.len()).then_some((open, median))
}

/// The first of the rounds from `open` on in which the link was full.
fn first_hidden(
    rounds: &[Round],
    open: usize,
    plateau: f64,
    old_peak: Option<f64>,
) -> Option<usize> {
    // The rate of a link may vary, so the flight need not be at its last level to fill it.
    let least = if old_peak.is_some_and(|peak| exceeds(peak * LIKELY_BETA, plateau)) {
        plateau * LIKELY_BETA
    } else {
        plateau - 1.0
    };
    (open..rounds.len()).find(|&at| rounds[at].even_packets.is_some() && rounds[at].flight >= least)
}

/// In a flow's first epoch, the round and curve from which HyStart would have led to the `end`.
fn after_hystart(rounds: &[Round], open: usize, end: Sighting) -> Option<(usize, Curve, Start)> {
    if open > 0 || !rounds[0].opens_connection {
        return None;
    }
    let is_full =
        |pair: &[Round]| pair[0].even_packets.is_some() && !exceeds(pair[1].flight, pair[0].flight);
    let from = rounds.windows(2).position(is_full)?;
    let start = start_of(rounds, from, None, end.time)?;
    let curve = Curve::HyStart { window: end.window };
    let has_exit = exceeds(Curve::SlowStart.at(&start, start.span_s), end.window);
    (has_exit && curve.at(&start, 0.0) >= start.level).then_some((from, curve, start))
}

/// The state as round `from` begins. `reduction` is the old peak and whether the link stayed full.
fn start_of(
    rounds: &[Round],
    from: usize,
    reduction: Option<(f64, bool)>,
    end: Nanos,
) -> Option<Start> {
    let hidden @ [first, _, ..] = &rounds[from..] else { return None };
    let span_s = Some(seconds(end - first.start)).filter(|&span_s| span_s > 0.0)?;
    Some(Start {
        span_s,
        level: first.flight,
        rate: hidden.iter().map(|round| round.sent_segments).sum::<i64>() as f64 / span_s,
        reduction: reduction.map(|(peak, _)| (peak, seconds(first.start - rounds[0].start))),
        stayed_full: reduction.is_some_and(|(_, stayed_full)| stayed_full),
    })
}

/// Rounds as long as the true RTT, which by Little's law is the window over the rate.
/// They replace those of `into` from `from` on. `curve` takes the seconds since then.
fn redraw(into: &mut Vec<Round>, from: usize, state: &Start, curve: impl Fn(f64) -> f64) {
    let (hidden, rate) = (into.split_off(from), state.rate);
    let cwnd_at =
        |at: Nanos| curve(seconds(at - hidden[0].start).min(state.span_s)).max(state.level);
    let (mut start, end) = (hidden[0].start, hidden[hidden.len() - 1].end);
    let shortest = (end - start) / hidden.len() as Nanos / 2 + 1;
    let longest = shortest.max(end - start);
    // Segments sent and bytes delivered: by `start`, and in the old rounds before `index`.
    let (mut before, mut whole, mut index) = ([0, 0], [0, 0], 0);
    while start < end {
        let rtt = ((cwnd_at(start) / rate * SECOND as f64) as Nanos).clamp(shortest, longest);
        let stop = (start + rtt).min(end);
        while let Some(old) = hidden.get(index).filter(|old| old.end <= stop) {
            (whole, index) =
                ([whole[0] + old.sent_segments, whole[1] + old.delivered_bytes], index + 1);
        }
        let under = hidden[index.min(hidden.len() - 1)];
        let share = match index < hidden.len() {
            true => seconds((stop - under.start).max(0)) / seconds(under.end - under.start),
            false => 0.0,
        };
        let part = |amount: i64| (amount as f64 * share) as i64;
        let after = [whole[0] + part(under.sent_segments), whole[1] + part(under.delivered_bytes)];
        let cwnd = cwnd_at(stop).round();
        into.push(Round {
            start,
            end: stop,
            sent_segments: after[0] - before[0],
            delivered_bytes: after[1] - before[1],
            flight: cwnd,
            cwnd,
            typical: cwnd_at(start.midpoint(stop)).round(),
            last_level: cwnd,
            rtt: Some(rtt),
            least_rtt: Some(rtt),
            is_interpolated: true,
            ..under
        });
        (start, before) = (stop, after);
    }
}
