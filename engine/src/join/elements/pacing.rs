//! A gateway that holds ACKs and lets them go evenly, to set the rate of the data, as PostACK does
//! (Wei et al., "Assessing and Improving TCP Rate Shaping over Edge Gateways").
//!
//! ACKs that wait behind other traffic come out in clumps, and some are dropped.

use super::{Crossing, Found, RATE_ERROR};
use crate::join::clock::JITTER_S;
use crate::join::statistics::{Estimate, quantile};

/// Clocks whose drift is not known may make ACKs seem to wait this share of the time so far.
const DRIFT: f64 = 2e-4;
const FEWEST_HELD: usize = 64;
/// An ACK is held if it waits for so many others.
const HELD_BEHIND: f64 = 2.0;
/// The second share of the held ACKs leave at a rate within the first of the highest. PostACK skips
/// turns while the sender's window grows.
const EVEN: f64 = 0.05;
const OFTEN: f64 = 0.4;

/// `acks` are in the order in which they went in. A mix varies their delays by about `blur_s`.
pub fn measure(acks: &[Crossing], blur_s: f64) -> Option<Found> {
    let blur_s = blur_s + JITTER_S + DRIFT * (acks.last()?.time - acks[0].time);
    let mut outgoing: Vec<&Crossing> = acks.iter().filter(|ack| ack.bytes > 0).collect();
    outgoing.sort_by(|a, b| a.out().total_cmp(&b.out()));
    let held = outgoing.windows(2).filter_map(|pair| {
        let gap_s = pair[1].out() - pair[0].out();
        (pair[1].wait >= HELD_BEHIND * gap_s + blur_s).then(|| pair[1].size() / gap_s)
    });
    let mut rates: Vec<f64> = held.collect();
    let top = quantile(&mut rates, 0.9)?;
    let (held, mean) =
        (rates.len(), rates.len() as f64 / rates.iter().map(|rate| rate.recip()).sum::<f64>());
    // Behind other traffic, an ACK waits although none of the flow's own is ahead of it.
    let (mut alone_s, mut busy_s) = (0.0, 0.0);
    for pair in outgoing.windows(2) {
        match pair[1].time >= pair[0].out() {
            true => alone_s += (pair[1].wait - blur_s).max(0.0),
            false => busy_s += pair[1].size() / top,
        }
    }
    rates.retain(|rate| (rate / top - 1.0).abs() <= EVEN);
    let is_paced = held >= FEWEST_HELD.max(outgoing.len() / 2)
        && rates.len() as f64 >= OFTEN * held as f64
        && mean >= top / 2.0
        && alone_s < busy_s;
    let [low, usual, high] = [0.25, 0.5, 0.75].map(|share| quantile(&mut rates, share));
    let rate = Estimate {
        value: usual?,
        low: low? * (1.0 - RATE_ERROR),
        high: high? * (1.0 + RATE_ERROR),
    };
    is_paced.then(|| Found {
        kind: "ack_pacing",
        samples: rates.len(),
        rate: Some(rate),
        ..Found::default()
    })
}
