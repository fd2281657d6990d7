//! Recovers the window behind a standing queue, for captures with no timestamps to time it.
//!
//! Past a full bottleneck, packets come evenly spaced however large the window is, and the
//! flight that can be proved stays at the bandwidth-delay product. Only the next loss shows the
//! true window. The rounds before it are then redrawn along the standard growth curve that has
//! come closest to such values.

use crate::tcp::summarise::Round;
use crate::time::{Nanos, SECOND, seconds};

/// RFC 9438 sections 4.6 and 5.1.
const CUBIC_BETA: f64 = 0.7;
const CUBIC_C: f64 = 0.4;
/// CUBIC lingers near its old peak, so it fits by chance more easily than Reno does.
const CUBIC_HANDICAP: f64 = 0.02;

#[derive(Default)]
pub struct HiddenQueue {
    /// The flight at which a queue last proved to be hidden.
    plateau: Option<f64>,
    /// The relative misses so far of Reno, of Reno that counts delayed ACKs, and of CUBIC.
    misses: [f64; 3],
}

/// A window in segments, against the seconds since the queue formed.
type Curve<'a> = &'a dyn Fn(f64) -> f64;

impl HiddenQueue {
    /// Whether a round shows no more than the flight that is known to hide a queue.
    pub fn may_hide(&self, round: &Round) -> bool {
        let is_at = |plateau: f64| (round.flight - plateau).abs() <= 1.0 + 0.05 * plateau;
        round.even_packets.is_some() && !round.is_interpolated && self.plateau.is_some_and(is_at)
    }

    /// Redraw the rounds on which `window`, seen at `time`, shows that a queue was hidden.
    /// `old_peak` is the window before the fast recovery with which the rounds begin.
    pub fn interpolate(
        &mut self,
        rounds: &mut Vec<Round>,
        old_peak: Option<f64>,
        time: Nanos,
        window: f64,
    ) {
        let first_open =
            rounds.iter().rposition(|round| round.episode.is_some()).map_or(0, |at| at + 1);
        let open = &rounds[first_open..];
        // Holes add to the flight, but not to the packets that pass in a round.
        let passed = |round: &Round| Some(round.flight.min(round.even_packets? as f64));
        let mut last_few: Vec<f64> = open.iter().rev().take(7).filter_map(passed).collect();
        if last_few.len() * 2 < open.len().min(7) {
            return;
        }
        last_few.sort_by(f64::total_cmp);
        let Some(&plateau) = last_few.get(last_few.len() / 2) else { return };
        let is_hidden =
            |round: &Round| round.even_packets.is_some() && round.flight >= plateau - 1.0;
        let Some(from) = open.iter().position(is_hidden) else { return };
        if window < 1.1 * plateau + 2.0 || open.len() - from < 2 || time <= open[from].start {
            return;
        }
        self.plateau = Some(plateau);
        let epoch_start = rounds[0].start;
        let hidden = rounds.split_off(first_open + from);
        let (start, level) = (hidden[0].start, hidden[0].flight);
        let span = seconds(time - start);
        let rate = hidden.iter().map(|round| round.sent_segments).sum::<i64>() as f64 / span;

        // If the link stayed full through the recovery, a curve starts above what was seen.
        let resumed =
            |beta: f64| old_peak.filter(|_| from == 0).map_or(level, |peak| level.max(beta * peak));
        let additive =
            |beta: f64, alpha: f64, t: f64| (resumed(beta).powi(2) + 2.0 * alpha * rate * t).sqrt();
        let cubic = |target: f64, t: f64| {
            let peak = old_peak.unwrap_or(level);
            let k = (peak * (target - CUBIC_BETA) / CUBIC_C).cbrt();
            let since = t + old_peak.map_or(k, |_| seconds(start - epoch_start));
            (CUBIC_C * (since - k).powi(3) + target * peak).max(additive(CUBIC_BETA, 0.53, t))
        };
        let miss = |curve: Curve| (window - curve(span)).abs() / window;
        let (to_peak, converging): (Curve, Curve) = (&|t| cubic(1.0, t), &|t| cubic(0.85, t));
        let curves: [Curve; 3] = [
            &|t| additive(0.5, 1.0, t),
            &|t| additive(0.5, 0.5, t),
            if miss(to_peak) <= miss(converging) { to_peak } else { converging },
        ];
        let slow_start: Curve = &|t| level + rate * t;
        let curve = if curves.iter().all(|&curve| miss(slow_start) < miss(curve)) {
            slow_start
        } else {
            // One epoch that fits nothing must not outweigh the others.
            self.misses
                .iter_mut()
                .zip(curves)
                .for_each(|(sum, curve)| *sum += miss(curve).min(0.2));
            self.misses[2] += CUBIC_HANDICAP;
            let best = (0..3).min_by(|&a, &b| self.misses[a].total_cmp(&self.misses[b]));
            curves[best.unwrap_or(0)]
        };
        let cwnd_at = |at: Nanos| {
            let t = seconds(at - start).min(span);
            (curve(t) + (window - curve(span)) * t / span).max(level)
        };
        redraw(&hidden, cwnd_at, rate, rounds);
    }
}

/// Rounds as long as the true RTT, which by Little's law is the window over the rate.
fn redraw(hidden: &[Round], cwnd_at: impl Fn(Nanos) -> f64, rate: f64, into: &mut Vec<Round>) {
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
            last_level: cwnd,
            rtt: Some(rtt),
            least_rtt: Some(rtt),
            is_interpolated: true,
            ..under
        });
        (start, before) = (stop, after);
    }
}
