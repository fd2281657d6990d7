//! The levels that a flight took within a round, and how long it held each.

use crate::time::Nanos;

/// Bounds the memory. Past it the latest level stands for all that follow.
const MAX_LEVELS: usize = 1 << 16;
/// Levels are alike if they lie within this part of the higher one, or within two segments.
const BAND_DIVISOR: i64 = 6;
const BAND_SEGMENTS: i64 = 2;
/// Levels at the ends of a band were only passed if they held for less than this part of its time.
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
        level_after(self.0.iter(), self.0.iter().map(|&(_, time)| time).sum::<Nanos>() / 2)
    }

    /// The middle of the band of like levels in which the flight stayed for longest. A median can
    /// fall on a level that a burst only passed on its way between two others.
    pub fn mode(&mut self, mss: i64) -> i64 {
        self.0.sort_unstable();
        let (mut from, mut time, mut best) = (0, 0, (0, 0..0));
        for (at, &(level, held)) in self.0.iter().enumerate() {
            time += held;
            while level - self.0[from].0 > (level / BAND_DIVISOR).max(BAND_SEGMENTS * mss) {
                (time, from) = (time - self.0[from].1, from + 1);
            }
            if time >= best.0 {
                best = (time, from..at + 1);
            }
        }
        let band = &self.0[best.1];
        let passing = best.0 / PASSING_DIVISOR;
        level_after(band.iter(), passing).midpoint(level_after(band.iter().rev(), passing))
    }
}

/// The level at which the time held, added up, reaches `time`.
fn level_after<'a>(mut levels: impl Iterator<Item = &'a (i64, Nanos)>, mut time: Nanos) -> i64 {
    let reached = |&&(_, held): &&(i64, Nanos)| {
        time -= held;
        time <= 0
    };
    levels.find(reached).map_or(0, |&(level, _)| level)
}
