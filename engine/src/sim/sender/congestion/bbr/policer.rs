//! BBR's detector of token-bucket policers: heavy loss at the same rate in two intervals running.

use crate::sim::sender::delivery::Totals;
use crate::time::{MILLISECOND, seconds};

/// An interval lasts so many rounds, and ends at a loss.
const INTERVAL_ROUNDS: (u32, u32) = (4, 16);
/// Lost segments over delivered ones.
const HEAVY_LOSS: f64 = 50.0 / 256.0;
/// Two rates are the same if they differ by no more than this share.
const SAME: f64 = 0.125;
/// The policer's rate is kept to for so many rounds.
const TRUSTED_ROUNDS: u32 = 48;

#[derive(Default)]
pub struct Policer {
    /// The totals when the current interval began.
    start: Option<Totals>,
    rounds: u32,
    last_rate: Option<f64>,
    /// In segments a second, once it has been found.
    pub rate: Option<f64>,
}

impl Policer {
    /// Count a round at the policer's rate, and say whether it is time to probe again.
    pub fn expires(&mut self) -> bool {
        self.rounds += 1;
        let expires = self.rounds >= TRUSTED_ROUNDS;
        if expires {
            *self = Self::default();
        }
        expires
    }

    /// Only while no policer has been found.
    pub fn sample(&mut self, totals: Totals, has_loss: bool, starts_round: bool, is_idle: bool) {
        // Before the first loss, the bucket still has tokens.
        self.start = self.start.or(has_loss.then_some(totals));
        let Some(start) = self.start else { return };
        self.rounds += u32::from(starts_round);
        if is_idle || self.rounds > INTERVAL_ROUNDS.1 {
            *self = Self::default();
            return;
        }
        let (lost, delivered) = (totals.lost - start.lost, totals.delivered - start.delivered);
        let lasted = totals.delivered_at - start.delivered_at;
        let is_heavy = delivered > 0 && lost as f64 >= HEAVY_LOSS * delivered as f64;
        if self.rounds >= INTERVAL_ROUNDS.0 && has_loss && is_heavy && lasted >= MILLISECOND {
            let rate = delivered as f64 / seconds(lasted);
            let same = self.last_rate.filter(|last| (rate - last).abs() <= SAME * last);
            let found = same.map(|last| (rate + last) / 2.0);
            *self = Self { start: Some(totals), rounds: 0, last_rate: Some(rate), rate: found };
        }
    }
}
