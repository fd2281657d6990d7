//! Measures what lies between two capture points, from when each segment went in and came out.
//!
//! A mix is looked for first, since its delays blur the others. Each kind is named only if its
//! model explains the packets, so a link that varies or is shared gets no rate.

mod cliff;
mod link;
mod mix;
mod pacing;
mod policer;
mod tick;

use super::pair::{Compared, Direction};
use super::statistics::Estimate;
use crate::tables::LegElementRow;
use crate::time::seconds;

/// A leg with fewer segments in a lane says nothing about an element.
const FEWEST: usize = 16;
/// So many segments arrive between two episodes of loss.
const EPISODE_GAP: usize = 8;
/// Hosts stamp packets no better than this.
const NOISE_S: f64 = 2e-5;
/// A clock's drift and the headers' sizes leave a rate uncertain by this share.
const RATE_ERROR: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Unknown,
    Lost,
    Arrived,
    /// It arrived as a later part of a merged packet, so its time is that of another segment.
    Merged,
}

/// One segment on its way from the one point to the other.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// When it went in, in seconds.
    time: f64,
    /// In a tally its lag, and in a route by how much that exceeds the least.
    wait: f64,
    /// In a tally its payload, and in a route its size as an IP packet. For an ACK, the bytes that
    /// it acknowledges.
    bytes: u32,
    /// Its leg's place in the route.
    leg: u16,
    fate: Fate,
}

impl Crossing {
    pub fn unknown(time: f64, bytes: u32) -> Self {
        Self { time, wait: 0.0, bytes, leg: 0, fate: Fate::Unknown }
    }

    pub fn arrive(&mut self, lag: f64, is_head: bool) {
        (self.wait, self.fate) = (lag, if is_head { Fate::Arrived } else { Fate::Merged });
    }

    pub fn lose(&mut self) {
        self.fate = Fate::Lost;
    }

    fn has_arrived(&self) -> bool {
        matches!(self.fate, Fate::Arrived | Fate::Merged)
    }

    /// When it came out, less the least delay.
    fn out(&self) -> f64 {
        self.time + self.wait
    }

    fn size(&self) -> f64 {
        self.bytes.into()
    }
}

/// An element, with sizes in the bytes of [`Crossing`] and rates in those a second.
#[derive(Default)]
struct Found {
    kind: &'static str,
    samples: usize,
    rate: Option<Estimate>,
    burst: Option<f64>,
    buffer: Option<f64>,
    /// The crossings that it dropped, by their place. None if that is not known.
    dropped: Option<Vec<usize>>,
    delay: Option<Estimate>,
    /// Its rate or its delay is known only to lie in the range.
    is_bounded: bool,
}

/// The elements that one direction of some legs went through together.
pub fn of(legs: &[Compared], way: usize) -> Vec<LegElementRow> {
    let steady = legs.iter().filter(|leg| leg.is_steady());
    let own: Vec<(&Direction, f64)> = steady
        .filter_map(|leg| Some((leg.directions[way].as_ref()?, leg.drift(way).unwrap_or(0.0))))
        .collect();
    let size = |lane: usize| own.iter().map(|leg| leg.0.tally.arrived[lane]).sum::<i64>();
    let lane = usize::from(size(1) >= size(0).min(FEWEST as i64 * 8));
    let Some(&(largest, drift)) = own.iter().max_by_key(|leg| leg.0.tally.arrived[lane]) else {
        return Vec::new();
    };
    let size = size(lane);
    let own: Vec<&Direction> = own.into_iter().map(|leg| leg.0).collect();
    let (crossings, standing_s) = merged(&own, lane, drift);
    let arrived: Vec<Crossing> = crossings.iter().copied().filter(Crossing::has_arrived).collect();
    if arrived.len() < FEWEST {
        return Vec::new();
    }
    let reordered = own.iter().flat_map(|leg| &leg.tally.steps).map(|step| step.reordered as usize);
    let (mut found, blur_s) =
        mix::measure(&arrived, (reordered.sum::<usize>() * lane) as f64 / size.max(1) as f64);
    if lane == 0 {
        let is_whole = own.iter().all(|leg| leg.fates.lost_acks == 0);
        found.extend(pacing::measure(&arrived, blur_s).filter(|_| is_whole));
    } else {
        let (mut queue, evidence) = link::measure(&crossings, &arrived, blur_s, standing_s).unzip();
        let rate = queue.as_ref().and_then(|queue| Some(queue.rate?.value));
        let policer = policer::measure(&crossings, evidence.unwrap_or(0.0), blur_s, rate);
        if policer.is_some() {
            // Its drops come in bursts, in which any link on the leg has its longest queue.
            let link = queue.filter(|queue| queue.rate.is_some());
            queue = link.map(|link| Found { buffer: None, dropped: None, delay: None, ..link });
        }
        found.extend(policer.into_iter().chain(queue));
    }
    let segment = f64::from(largest.mss + largest.header_bytes);
    let payload_share = if lane == 1 { f64::from(largest.mss) / segment } else { 1.0 };
    let episodes = episodes(&crossings, own.len());
    let mut counts = vec![(0, 0); own.len()];
    for crossing in &crossings {
        counts[usize::from(crossing.leg)].0 += 1;
        counts[usize::from(crossing.leg)].1 += usize::from(crossing.fate == Fate::Lost);
    }
    let mut rows = Vec::new();
    for (at, (leg, &(sent, lost))) in own.iter().zip(&counts).enumerate() {
        for element in found.iter().filter(|_| sent >= FEWEST) {
            let bps = |rate: f64| 8.0 * rate * payload_share;
            let value =
                |estimate: Option<Estimate>| Some(estimate?.value).filter(|_| !element.is_bounded);
            let is_own = |place: &&usize| usize::from(crossings[**place].leg) == at;
            let dropped = element.dropped.as_ref().map(|all| all.iter().filter(is_own).count());
            rows.push(LegElementRow {
                upstream_flow_id: leg.known[0].flow_id,
                downstream_flow_id: leg.known[1].flow_id,
                kind: element.kind,
                flows: counts.iter().filter(|count| count.0 > 0).count() as i64,
                samples: element.samples as i64,
                rate_bps: value(element.rate).map(bps),
                rate_low_bps: element.rate.map(|rate| bps(rate.low)),
                rate_high_bps: element.rate.map(|rate| bps(rate.high)),
                ip_rate_bps: value(element.rate).filter(|_| lane == 1).map(|rate| 8.0 * rate),
                burst_bytes: element.burst.map(|bytes| bytes * payload_share),
                buffer_segments: element.buffer.map(|bytes| bytes / segment),
                loss_share: dropped.filter(|_| lost > 0).map(|count| count as f64 / lost as f64),
                episode_share: element.dropped.as_ref().and_then(|all| {
                    let starts = &episodes[at];
                    let own =
                        starts.iter().filter(|place| all.binary_search(place).is_ok()).count();
                    (!starts.is_empty()).then(|| own as f64 / starts.len() as f64)
                }),
                delay_s: value(element.delay),
                delay_low_s: element.delay.map(|delay| delay.low),
                delay_high_s: element.delay.map(|delay| delay.high),
            });
        }
    }
    rows
}

/// For each leg, the places of the losses that begin an episode.
fn episodes(crossings: &[Crossing], legs: usize) -> Vec<Vec<usize>> {
    let (mut starts, mut arrived) = (vec![Vec::new(); legs], vec![EPISODE_GAP; legs]);
    for (place, crossing) in crossings.iter().enumerate() {
        let leg = usize::from(crossing.leg);
        if crossing.fate == Fate::Lost && arrived[leg] >= EPISODE_GAP {
            starts[leg].push(place);
        }
        arrived[leg] = if crossing.fate == Fate::Lost { 0 } else { arrived[leg] + 1 };
    }
    starts
}

/// One lane of all legs in the order in which they went in, for as long as each leg's is whole.
/// With it, how much longer its quickest took than the quickest of either lane.
fn merged(legs: &[&Direction], lane: usize, drift: f64) -> (Vec<Crossing>, f64) {
    let (start, guess) = (legs[0].tally.start, legs[0].tally.guess);
    let (mut all, mut until, mut least) = (Vec::new(), f64::INFINITY, f64::INFINITY);
    let mut least_of_all = least;
    for (leg, Direction { tally, header_bytes, .. }) in (0..).zip(legs) {
        let (later, longer) = (seconds(tally.start - start), seconds(tally.guess - guess));
        all.extend(tally.crossings[lane].iter().map(|own| {
            let (time, bytes) = (own.time + later, own.bytes + header_bytes * lane as u32);
            Crossing { time, wait: own.wait + longer - drift * time, bytes, leg, ..*own }
        }));
        let quickest = |lane: usize| {
            let points = tally.steps.iter().filter_map(move |step| step.least_in[lane]);
            points.map(|(time, lag)| lag + longer - drift * (time + later))
        };
        least = quickest(lane).fold(least, f64::min);
        least_of_all = quickest(0).chain(quickest(1)).fold(least_of_all, f64::min);
        if let Some(last) = all.last().filter(|_| !tally.is_whole(lane)) {
            until = until.min(last.time);
        }
    }
    all.retain(|crossing| {
        least.is_finite() && crossing.time <= until && crossing.fate != Fate::Unknown
    });
    all.sort_by(|a, b| a.time.total_cmp(&b.time));
    all.iter_mut().for_each(|crossing| crossing.wait -= least);
    (all, least - least_of_all)
}
