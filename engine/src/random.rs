//! Seeded random numbers, in streams that do not disturb each other.

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::scenario::Source;
use crate::time::Nanos;

/// The stream of one part of a run, so that adding a flow does not change a link's losses.
pub fn stream(seed: u64, part: &str, index: usize) -> Rng {
    let part = xxh3_64_with_seed(part.as_bytes(), seed);
    Rng::with_seed(xxh3_64_with_seed(&(index as u64).to_le_bytes(), part))
}

pub fn exponential(rng: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - rng.f64()).ln()
}

/// A standard normal value, by the Box-Muller transform.
pub fn normal(rng: &mut Rng) -> f64 {
    exponential(rng, 2.0).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// When one of a source's copies starts.
pub fn start_time(rng: &mut Rng, source: &Source, copy: usize) -> Nanos {
    source.start + source.start_gap * copy as i64 + rng.i64(0..=source.start_spread)
}
