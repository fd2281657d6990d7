//! Tells slow start from congestion avoidance by how the window grows from round to round.

use crate::tcp::replay::Cause;
use crate::tcp::summarise::Round;

/// Slow start adds half or more in a round (RFC 5681), and congestion avoidance a segment or a few
/// percent. A leap is growth by this factor and by this many segments.
const LEAP_FACTOR: f64 = 1.25;
const LEAP_SEGMENTS: f64 = 2.0;
/// Avoidance changes its pace slowly, so a step this many times the next was the end of slow start.
const LAST_STEP_FACTOR: f64 = 3.0;

#[derive(Default)]
pub struct Phases {
    /// Slow start was seen to end, or the window was set to ssthresh.
    has_left: bool,
    was_slow_start: bool,
    /// The largest window since the latest reduction or pause. A flight that only recovers from a
    /// dip is no slow start.
    peak: f64,
}

impl Phases {
    pub fn on_reduction(&mut self, cause: Cause) {
        *self = Self { has_left: cause != Cause::Timeout, ..Self::default() };
    }

    /// The phase of `round`, given the rounds before it and the later ones of its epoch.
    pub fn next(
        &mut self,
        previous: Option<&Round>,
        round: &Round,
        later: &[Round],
    ) -> Option<&'static str> {
        if matches!(round.episode, Some(Cause::Fast | Cause::Timeout)) {
            self.was_slow_start = !self.has_left;
            self.peak = if self.has_left { 0.0 } else { round.cwnd };
            return Some("recovery");
        }
        if previous.is_some_and(|previous| previous.end < round.start) {
            self.peak = 0.0;
        }
        let leapt = self.peak > 0.0 && leaps(self.peak, round.cwnd);
        self.peak = self.peak.max(round.cwnd);
        let will_leap = later.first().is_some_and(|next| leaps(self.peak, next.cwnd));
        let in_use = |round: &Round| round.lower_bound.is_none();
        let will_leap_twice = will_leap && matches!(later, [a, b, ..] if leaps(a.cwnd, b.cwnd));
        let is_slow_start = match (previous, later) {
            // A capture that joins late cuts its first round short, which then seems to leap.
            (None, _) if !round.opens_connection => will_leap_twice,
            // With a cached ssthresh, even the initial window may grow slowly.
            (None, [second, _, ..]) if in_use(round) && in_use(second) => will_leap,
            (None, _) => true,
            _ if self.has_left => leapt && will_leap || will_leap_twice,
            // The epoch's last round is cut short, and too brief to show its growth.
            (_, []) => leapt || self.was_slow_start,
            _ => leapt || will_leap,
        };
        self.was_slow_start = is_slow_start;
        if previous.is_none() && !round.opens_connection && !is_slow_start {
            self.has_left = true;
            return None;
        }
        if !is_slow_start && !in_use(round) {
            return None;
        }
        self.has_left = !is_slow_start;
        Some(if is_slow_start { "slow_start" } else { "avoidance" })
    }
}

fn leaps(from: f64, to: f64) -> bool {
    to >= (LEAP_FACTOR * from).max(from + LEAP_SEGMENTS)
}

/// The round in which congestion avoidance begins, of the `rounds` after a fast recovery from a
/// window of `before`.
///
/// A recovery can leave less in flight than ssthresh, and slow start then makes up the rest
/// (RFC 6937 section 1).
pub fn first_in_avoidance(rounds: &[Round], before: f64) -> Option<&Round> {
    let step = |at: usize| Some(rounds.get(at + 1)?.cwnd - rounds[at].cwnd);
    let catches_up = |at: usize| {
        let Some(next) = rounds.get(at + 1).filter(|next| next.start == rounds[at].end) else {
            return false;
        };
        let is_last_step = |after: f64| step(at) > Some(LAST_STEP_FACTOR * after.abs().max(1.0));
        leaps(rounds[at].cwnd, next.cwnd) || step(at + 1).is_some_and(is_last_step)
    };
    (0..rounds.len())
        .find(|&at| !catches_up(at))
        .map(|at| &rounds[at])
        .filter(|round| round.cwnd < before)
}
