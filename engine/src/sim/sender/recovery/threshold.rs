//! The number of duplicate ACKs that start a recovery: fixed, or adapted as in Zhang, Karp, Floyd
//! and Peterson, "RR-TCP: A Reordering-Robust TCP with DSACK".
//!
//! The adaptive one is a quantile of how far recent segments were overtaken. A spurious recovery
//! raises the quantile, and a timeout, which a high threshold invites, lowers it.

use std::collections::{BTreeMap, VecDeque};

use crate::scenario::Dupthresh;

const STANDARD: i64 = 3;
const SAMPLES: usize = 1000;
const FIRST_QUANTILE: f64 = 0.9;
const STEP: f64 = 0.01;
/// The paper weighs each timeout's cost against a spurious recovery's. This is a fixed ratio.
const STEPS_FOR_A_TIMEOUT: f64 = 5.0;

pub struct Threshold {
    pub value: i64,
    history: Option<Box<History>>,
}

#[derive(Default)]
struct History {
    latest: VecDeque<i64>,
    counts: BTreeMap<i64, usize>,
    quantile: f64,
}

impl Threshold {
    pub fn new(setting: Dupthresh) -> Self {
        let history = || Box::new(History { quantile: FIRST_QUANTILE, ..History::default() });
        match setting {
            Dupthresh::Fixed(value) => Self { value: value.into(), history: None },
            Dupthresh::Rack => Self { value: STANDARD, history: None },
            Dupthresh::Adaptive => Self { value: STANDARD, history: Some(history()) },
        }
    }

    pub fn adapts(&self) -> bool {
        self.history.is_some()
    }

    /// A segment arrived after `length` later ones, and was perhaps retransmitted spuriously.
    pub fn on_reordering(&mut self, length: i64, was_retransmitted: bool) {
        let Some(history) = &mut self.history else { return };
        history.latest.push_back(length);
        *history.counts.entry(length).or_default() += 1;
        if history.latest.len() > SAMPLES {
            let oldest = history.latest.pop_front().expect("it is not empty");
            *history.counts.entry(oldest).or_default() -= 1;
        }
        self.adjust(f64::from(was_retransmitted));
    }

    pub fn on_timeout(&mut self) {
        self.adjust(-STEPS_FOR_A_TIMEOUT);
    }

    fn adjust(&mut self, steps: f64) {
        let Some(history) = &mut self.history else { return };
        history.quantile = (history.quantile + steps * STEP).clamp(0.05, 1.0);
        let mut beyond = ((1.0 - history.quantile) * history.latest.len() as f64) as i64;
        let length = history.counts.iter().rev().find(|(_, count)| {
            beyond -= **count as i64;
            beyond < 0
        });
        self.value = length.map_or(0, |(length, _)| length + 1).max(STANDARD);
    }
}
