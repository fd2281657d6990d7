//! The few statistics that joining needs.

/// The standard normal's 97.5% point.
pub const Z: f64 = 1.96;

/// The value nearest to that rank. It reorders `values`.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

pub fn quantile_of(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    quantile(&mut values.collect::<Vec<_>>(), share)
}

/// The mean and the standard deviation.
pub fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// A value with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// `error` is a share of the value.
    pub fn around(value: f64, error: f64) -> Self {
        Self { value, low: value * (1.0 - error).max(0.0), high: value * (1.0 + error) }
    }
}
