//! A median in bounded memory.

use crate::time::Nanos;

/// The median of a series, from an even sample of it once it is long.
#[derive(Default)]
pub struct Median {
    kept: Vec<Nanos>,
    seen: u64,
    /// One value in two to the power of this is kept.
    thinning: u32,
}

impl Median {
    const MOST: usize = 4096;

    pub fn add(&mut self, value: Option<Nanos>) {
        let Some(value) = value else { return };
        if self.seen.trailing_zeros() >= self.thinning {
            self.kept.push(value);
        }
        self.seen += 1;
        if self.kept.len() == Self::MOST {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
    }

    pub fn value(&self) -> Option<Nanos> {
        let mut sorted = self.kept.clone();
        sorted.sort_unstable();
        Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2)
    }
}
