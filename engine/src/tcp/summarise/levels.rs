//! The levels that a flight took within a round, and how long it held each.

use crate::tcp::observe::MAX_FLIGHT;
use crate::tcp::observe::segments;
use crate::time::Nanos;

/// Bounds the memory. Past it the latest level stands for all that follow.
const MAX_LEVELS: usize = MAX_FLIGHT;
/// A value is near a level if it is within this part of it, or within a segment.
const NEAR_DIVISOR: i64 = 10;
/// A level is steady if the others near it held for no more than this part of the time.
const PASSING_DIVISOR: i64 = 20;

#[derive(Default)]
pub struct Levels(Vec<(i64, Nanos)>);

impl Levels {
    pub fn hold(&mut self, level: i64, time: Nanos) {
        let is_full = self.0.len() == MAX_LEVELS;
        match self.0.last_mut() {
            Some(last) if last.0 == level || is_full => last.1 += time,
            _ => self.0.push((level, time)),
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The level that the flight was above for half of the time.
    pub fn median(&mut self) -> i64 {
        self.0.sort_unstable();
        level_after(&self.0, self.0.iter().map(|&(_, time)| time).sum::<Nanos>() / 2)
    }

    /// The whole number of segments, in bytes, that was near the flight for longest. A median can
    /// fall on a level that a burst only passed on its way between two others.
    pub fn mode(&mut self, mss: i64) -> i64 {
        self.0.sort_unstable();
        let near = |at: usize| {
            let level = segments(self.0[at].0, mss);
            let margin = (level / NEAR_DIVISOR).max(1);
            (level - margin) * mss..=(level + margin) * mss
        };
        let (mut from, mut time, mut best) = (0, 0, (0, 0, 0));
        for (at, &(_, held)) in self.0.iter().enumerate() {
            time += held;
            while near(at).start() > near(from).end() {
                (time, from) = (time - self.0[from].1, from + 1);
            }
            if time >= best.0 {
                best = (time, from, at);
            }
        }
        let (time, lowest, highest) = best;
        let median = segments(level_after(&self.0[lowest..=highest], time / 2), mss) * mss;
        // A steady level is not given up to be near those that a burst passed on its way to it.
        let others = self.0[lowest..=highest].iter().filter(|l| segments(l.0, mss) * mss != median);
        if others.map(|&(_, held)| held).sum::<Nanos>() <= time / PASSING_DIVISOR {
            return median;
        }
        median.clamp(*near(highest).start(), *near(lowest).end())
    }
}

/// The level at which the time held, added up, reaches `time`.
fn level_after(levels: &[(i64, Nanos)], mut time: Nanos) -> i64 {
    let reached = |&&(_, held): &&(i64, Nanos)| {
        time -= held;
        time <= 0
    };
    levels.iter().find(reached).map_or(0, |&(level, _)| level)
}
