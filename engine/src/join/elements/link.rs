//! A queue. If it is served at a fixed rate it is a link's, or with a burst before that a shaper's.
//!
//! While packets wait, they come out at that rate. A queue of that rate is then fed with what went
//! in (Lindley's recursion), and has to give the waits that were seen.

use super::cliff::{self, Cliff};
use super::{Crossing, Fate, Found, NOISE_S, RATE_ERROR};
use crate::join::statistics::{Estimate, Z, moments, quantile, quantile_of};

/// The rate is measured over spans of at least so many packets, and so many times the blur.
const SPAN_PACKETS: usize = 8;
const SPAN_BLURS: f64 = 30.0;
/// A span is made of runs of at least so many times the blur.
const RUN_BLURS: f64 = 8.0;
/// A receiver may hold the first packet of each busy period this long, in case it can merge more.
const EDGE_S: f64 = 1e-4;
const FEWEST_SPANS: usize = 4;
/// The spans' rates may differ by this share between their quartiles.
const STEADY: f64 = 0.1;
/// The burst is told from so many of the first packets that waited.
const ONSET_PACKETS: usize = 64;
/// A link sends one packet at once, and a burst of so many shows a token bucket.
const BURST_PACKETS: f64 = 3.0;
/// If this share of the packets follow at one faster spacing, that is the link's and others use it.
const SHARED: f64 = 0.15;

/// The queue, and the evidence that it overflowed. A mix varies the delays by about `blur_s`, and
/// all the segments waited `standing_s` longer than their waits say.
pub fn measure(
    crossings: &[Crossing],
    arrived: &[Crossing],
    blur_s: f64,
    standing_s: f64,
) -> Option<(Found, f64)> {
    let blur_s = blur_s + NOISE_S;
    let packet = quantile_of(arrived.iter().map(Crossing::size), 0.9)?;
    let mut served = steady(arrived, packet, blur_s);
    let rate = served.as_ref().and_then(|found| found.rate).map(|rate| rate.value);
    let sending_s = rate.map_or(0.0, |rate| packet / rate);
    let limit = cliff::find(crossings, &backlogs_s(crossings, sending_s), blur_s + 2.0 * sending_s);
    let limit = limit.filter(|limit| limit.level > 2.0 * blur_s);
    if let Some(Found { rate: Some(rate), .. }) = &mut served {
        // It may also have sent what was lost for another reason.
        let sent = crossings.len() - limit.as_ref().map_or(0, |limit| limit.dropped.len());
        rate.high *= sent as f64 / arrived.len() as f64;
    }
    let Some(Cliff { level, dropped, evidence, is_hard }) = limit else {
        return served.map(|found| (found, 0.0));
    };
    let wait_s = level + if served.is_some() { 0.0 } else { standing_s };
    let found = Found {
        // Half of the packet that is being sent is left on average, and is not in the buffer.
        buffer: rate.filter(|_| is_hard).map(|rate| (level * rate - packet / 2.0).max(0.0)),
        delay: Some(Estimate::around(wait_s, (blur_s + sending_s) / wait_s)),
        ..served.unwrap_or(Found { kind: "queue", samples: dropped.len(), ..Found::default() })
    };
    Some((Found { dropped: Some(dropped), ..found }, evidence))
}

/// The link or the shaper, if one of a fixed rate explains the waits.
fn steady(arrived: &[Crossing], packet: f64, blur_s: f64) -> Option<Found> {
    let mut outgoing = arrived.to_vec();
    outgoing.sort_by(|a, b| a.out().total_cmp(&b.out()));
    let has_waited = |pair: &[Crossing]| pair[1].wait >= pair[1].out() - pair[0].out() + blur_s;
    let (rate, samples) = busy_rate(&outgoing, has_waited, blur_s)?;
    let busy = outgoing.windows(2).filter(|pair| has_waited(pair) && pair[1].bytes > 0);
    if is_shared(
        busy.map(|pair| pair[1].size() / (pair[1].out() - pair[0].out())).collect(),
        rate.value,
    ) {
        return None;
    }
    let burst = rate.value * head_start_s(arrived, rate.value, blur_s + 2.0 * packet / rate.value)?;
    let is_shaper = burst >= BURST_PACKETS * packet + blur_s * rate.value;
    Some(Found {
        kind: if is_shaper { "shaper" } else { "link" },
        samples,
        rate: Some(rate),
        burst: is_shaper.then_some(burst + packet),
        ..Found::default()
    })
}

/// The rate at which packets came out while the next was waiting, and the packets that show it.
fn busy_rate(
    outgoing: &[Crossing],
    has_waited: impl Fn(&[Crossing]) -> bool,
    blur_s: f64,
) -> Option<(Estimate, usize)> {
    // Each has its bytes, its time and its packets. Short runs of waiting packets are pooled.
    let (mut spans, mut open, mut run) = (Vec::new(), (0.0, 0.0, 0), (0.0, 0.0, 0));
    let (mut busy_periods, mut busy_s, mut goes_on) = (0, 0.0, false);
    for (at, pair) in outgoing.windows(2).enumerate() {
        run = match has_waited(pair) {
            true => (run.0 + pair[1].size(), run.1 + pair[1].out() - pair[0].out(), run.2 + 1),
            false => (0.0, 0.0, 0),
        };
        goes_on &= has_waited(pair);
        let ends_packet = outgoing.get(at + 2).is_none_or(|next| next.fate != Fate::Merged);
        if run.1 >= RUN_BLURS * blur_s && ends_packet {
            let (bytes, time_s, packets) = std::mem::take(&mut run);
            busy_periods += usize::from(!goes_on);
            (goes_on, busy_s) = (true, busy_s + time_s);
            open = (open.0 + bytes, open.1 + time_s, open.2 + packets);
            if open.2 >= SPAN_PACKETS && open.1 >= SPAN_BLURS * blur_s {
                spans.push(std::mem::take(&mut open));
            }
        }
    }
    let mut rates: Vec<f64> = spans.iter().map(|span| span.0 / span.1).collect();
    let [low, middle, high] = [0.25, 0.5, 0.75].map(|share| quantile(&mut rates, share));
    let middle = middle.filter(|&middle| middle > 0.0 && spans.len() >= FEWEST_SPANS)?;
    let spread = high? - low?;
    if spread > STEADY * middle {
        return None;
    }
    // A span in which the link stood still, or sent a packet that was lost later, is left out.
    let is_usual = |rate: f64| (rate - middle).abs() <= 3.0 * spread + RATE_ERROR * middle;
    spans.retain(|span| is_usual(span.0 / span.1));
    rates.retain(|&rate| is_usual(rate));
    let rate =
        spans.iter().map(|span| span.0).sum::<f64>() / spans.iter().map(|span| span.1).sum::<f64>();
    let scatter = Z * moments(&rates).1 / rate / (rates.len() as f64).sqrt();
    let error = scatter.hypot(RATE_ERROR) + EDGE_S * busy_periods as f64 / busy_s;
    if error > STEADY && outgoing.iter().any(|own| own.fate == Fate::Merged) {
        return None;
    }
    Some((Estimate::around(rate, error), spans.iter().map(|span| span.2).sum()))
}

/// From the rate at which each waiting packet followed the one before. Where others use the link,
/// whole packets of theirs fit between.
fn is_shared(rates: Vec<f64>, usual: f64) -> bool {
    let is_faster = |rate: &f64| rate.is_finite() && *rate > (1.0 + STEADY) * usual;
    let Some(link) = quantile_of(rates.iter().copied().filter(is_faster), 0.5) else {
        return false;
    };
    let slots = || {
        rates
            .iter()
            .map(|rate| link / rate)
            .filter(|slots| (slots - slots.round()).abs() <= STEADY / 2.0)
    };
    let share = |count: usize| count as f64 / rates.len() as f64;
    let alone = slots().filter(|slots| slots.round() == 1.0).count();
    share(alone) >= SHARED && share(slots().count() - alone) >= (1.0 - share(alone)) / 2.0
}

/// By how much less than at a plain link the packets waited, once they began to. None if a queue of
/// this rate does not explain their waits.
fn head_start_s(arrived: &[Crossing], rate: f64, slack_s: f64) -> Option<f64> {
    let (mut free_at, mut longest_s, mut leads) = (f64::NEG_INFINITY, 0f64, Vec::new());
    // It runs a little fast, so that an error in the rate does not build up a queue.
    let rate = rate * (1.0 + RATE_ERROR);
    for crossing in arrived {
        let expected_s = (free_at - crossing.time).max(0.0);
        free_at = crossing.time + expected_s + crossing.size() / rate;
        longest_s = longest_s.max(expected_s);
        if crossing.wait > slack_s && leads.len() < ONSET_PACKETS {
            leads.push(expected_s - crossing.wait);
        }
    }
    let [low, lead_s, high] = [0.25, 0.5, 0.75].map(|share| quantile(&mut leads, share));
    let lead_s = lead_s?.max(0.0);
    let waits = arrived.iter().map(|crossing| crossing.wait).filter(|&wait| wait > slack_s);
    let explains = high? - low? <= slack_s + STEADY * lead_s
        && longest_s - lead_s >= quantile_of(waits, 0.5)? / 2.0;
    explains.then_some(lead_s)
}

/// The wait that each segment had ahead of it, going by the last one before it that arrived.
pub fn backlogs_s(crossings: &[Crossing], sending_s: f64) -> Vec<f64> {
    let mut free_at = f64::NEG_INFINITY;
    let backlog = |crossing: &Crossing| {
        let backlog_s = (free_at - crossing.time).max(0.0);
        if crossing.has_arrived() {
            free_at = crossing.out() + sending_s;
        }
        backlog_s
    };
    crossings.iter().map(backlog).collect()
}
