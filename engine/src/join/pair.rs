//! Compares one connection at two capture points, in both directions.

use std::io;

use super::clock::{Clock, JITTER_S, Point, ROUNDING_S};
use super::fates::{self, Fates};
use super::likeness::{Agreement, Likeness};
use super::matching::{self, HORIZON, Setting};
use super::store::{Flow, Recorded};
use super::tally::Tally;
use crate::tcp::ETHERNET_SEGMENT;
use crate::time::{Nanos, SECOND, from_seconds, seconds};

/// Two views are of one transfer if so much of the one is found in the other, with its timestamps.
const MOSTLY: f64 = 0.5;
/// Where the numbers are shifted and there are no timestamps, so many of the IP ids must agree.
const NEARLY_ALL: f64 = 0.9;
/// With neither timestamps nor IP ids to go by, it takes a handshake or so many segments of data.
const TELLING_SEGMENTS: i64 = 8;
/// The timestamps option with its padding.
const STAMP_BYTES: u32 = 12;

/// A flow, as the extraction and the search for transfers know it.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub flow_id: i64,
    pub mss: Option<u32>,
    /// The shift of the windows in its own packets.
    pub window_scale: Option<u8>,
    pub has_copies: bool,
    /// The time of its capture's last packet.
    pub capture_end: Nanos,
}

impl Known {
    pub fn connection_id(&self) -> i64 {
        self.flow_id & !1
    }

    pub fn side(&self) -> usize {
        (self.flow_id & 1) as usize
    }
}

/// Two views that may be of one connection.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    /// For each direction, its flow at the point that it passes first, and at the other.
    pub flows: [[Known; 2]; 2],
    /// For each direction, about its downstream time less its upstream time.
    pub lags: [Nanos; 2],
    /// What the path adds to the first direction's sequence and acknowledgement numbers.
    pub shifts: [u32; 2],
    /// Whether their addresses differ, and their ports.
    pub is_translated: [bool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// They are two transfers that look alike.
    Unrelated,
    /// One capture is a copy of the other, or of a part of it.
    Copy,
    Leg,
}

/// One direction between the two points.
pub struct Direction<'a> {
    pub known: [Known; 2],
    pub flows: [&'a Flow; 2],
    pub mss: u32,
    /// The IP and TCP headers of one of its segments.
    pub header_bytes: u32,
    pub tally: Tally,
    pub fates: Fates,
    pub likeness: Likeness,
}

pub struct Compared<'a> {
    pub pair: &'a Pair,
    /// None for a direction that one of the captures lacks.
    pub directions: [Option<Direction<'a>>; 2],
    /// Its times and its offset count from the `start` and the `guess` of this direction.
    clock: Clock,
    origin: (Nanos, Nanos),
}

impl<'a> Compared<'a> {
    /// `views` are the first direction's. So many segments of each are `kept` for the elements.
    pub fn of(pair: &'a Pair, views: [&'a Recorded; 2], kept: usize) -> io::Result<Self> {
        let [seq, ack] = pair.shifts;
        let back = [ack.wrapping_neg(), seq.wrapping_neg()];
        let directions = [
            direction(pair.flows[0], views, pair.lags[0], pair.shifts, kept)?,
            direction(pair.flows[1], [views[1], views[0]], pair.lags[1], back, kept)?,
        ];
        let start = views[0].flows.iter().filter_map(|flow| flow.span).map(|span| span.0).min();
        let origin = (start.unwrap_or(0), pair.lags[0]);
        let clock = Clock { drift: None, offset_s: None, round_trip_s: None };
        let mut compared = Self { pair, directions, clock, origin };
        let [out, back] = [0, 1].map(|way| {
            let steps = compared.directions[way].iter().flat_map(|own| &own.tally.steps);
            let mut points: Vec<Point> =
                steps.filter_map(|step| step.least()).map(|p| compared.as_offset(way, p)).collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            points
        });
        compared.clock = Clock::of(&out, &back);
        Ok(compared)
    }

    /// A direction's time and lag, as a time on the first clock and how far the second seems ahead.
    fn as_offset(&self, way: usize, (time, lag): Point) -> Point {
        let Some(Direction { tally, .. }) = &self.directions[way] else { return (time, lag) };
        let (start, ahead) = self.origin;
        match way {
            0 => (time + seconds(tally.start - start), lag),
            _ => (
                time + lag + seconds(tally.start + tally.guess - start),
                -lag - seconds(tally.guess + ahead),
            ),
        }
    }

    /// The one-way delay of a packet with this time and lag, if the clocks' offset is known.
    pub fn delay_s(&self, way: usize, point: Point) -> Option<f64> {
        let (time, ahead) = self.as_offset(way, point);
        let beyond = ahead - self.clock.offset_s? - self.clock.drift.unwrap_or(0.0) * time;
        Some((if way == 0 { beyond } else { -beyond }).max(0.0))
    }

    pub fn least_delay_s(&self) -> Option<f64> {
        self.clock.round_trip_s.map(|both_s| both_s.max(0.0) / 2.0)
    }

    /// How far a direction's downstream clock is ahead at one of its upstream times.
    pub fn offset_s(&self, way: usize, time: Nanos) -> Option<f64> {
        let (start, ahead) = self.origin;
        let since = seconds(time - start - if way == 0 { 0 } else { ahead });
        let offset_s =
            seconds(ahead) + self.clock.offset_s? + self.clock.drift.unwrap_or(0.0) * since;
        Some(if way == 0 { offset_s } else { -offset_s })
    }

    /// How much faster that clock runs.
    pub fn drift(&self, way: usize) -> Option<f64> {
        self.clock.drift.map(|drift| if way == 0 { drift } else { -drift / (1.0 + drift) })
    }

    /// Whether neither clock is known to have been set.
    pub fn is_steady(&self) -> bool {
        self.clock.offset_s.is_some() || self.clock.round_trip_s.is_none()
    }

    pub fn relation(&self) -> Relation {
        let present = || self.directions.iter().flatten();
        let sum = |count: fn(&Direction) -> i64| present().map(count).sum::<i64>();
        let found = Agreement { same: sum(|d| d.tally.matched), other: sum(|d| d.tally.strangers) };
        let stamps = Agreement {
            same: sum(|d| d.likeness.stamps.same),
            other: sum(|d| d.likeness.stamps.other),
        };
        let is_shifted = self.pair.shifts != [0; 2];
        let are_ids_kept = || {
            let shares = || present().filter_map(|own| own.likeness.ip_ids.share());
            shares().next().is_some() && shares().all(|share| share >= NEARLY_ALL)
        };
        // Keep-alives and duplicate ACKs repeat their numbers, so they match those of a later file.
        let is_telling = || {
            present().any(|own| own.flows.iter().all(|flow| flow.syn.is_some()))
                || sum(|own| own.tally.arrived[1]) >= TELLING_SEGMENTS
        };
        let is_same = match stamps.share() {
            Some(share) => share >= MOSTLY,
            None if is_shifted => are_ids_kept() && self.is_steady(),
            None => are_ids_kept() || self.is_steady() && is_telling(),
        };
        let is_possible = self.clock.round_trip_s.is_none_or(|both_s| both_s > -JITTER_S);
        if !(is_same && is_possible && found.share() >= Some(MOSTLY)) {
            return Relation::Unrelated;
        }
        let is_level = |own: &Direction| {
            let lags = || own.tally.steps.iter().flat_map(|s| [s.least(), s.most]).flatten();
            let first = lags().next().map_or(0.0, |point| point.1);
            lags().all(|point| (point.1 - first).abs() <= ROUNDING_S)
                && own.flows[0].ttl == own.flows[1].ttl
        };
        let is_at_once = self.clock.round_trip_s.is_none_or(|both_s| both_s.abs() <= ROUNDING_S);
        let is_whole = sum(|own| own.fates.lost_segments) == 0;
        match is_at_once && is_whole && present().all(is_level) {
            // No device takes no time, so a program made both from one pattern.
            true if is_shifted || self.pair.is_translated[1] => Relation::Unrelated,
            true => Relation::Copy,
            false => Relation::Leg,
        }
    }
}

fn direction<'a>(
    known: [Known; 2],
    views: [&'a Recorded; 2],
    lag: Nanos,
    shifts: [u32; 2],
    kept: usize,
) -> io::Result<Option<Direction<'a>>> {
    let flows = [0, 1].map(|at| &views[at].flows[known[at].side()]);
    let (Some(sent), Some(seen)) = (flows[0].span, flows[1].span) else { return Ok(None) };
    let mss = known[0].mss.or(known[1].mss).unwrap_or(ETHERNET_SEGMENT).max(1);
    let reply = &views[0].flows[1 - known[0].side()];
    let agreed_mss = flows[0].syn.zip(reply.syn).map_or(0, |(own, other)| {
        let has_stamps = own.has_stamps && other.has_stamps;
        u32::from(own.mss.min(other.mss)).saturating_sub(STAMP_BYTES * u32::from(has_stamps))
    });
    let setting = Setting { lag, shifts, mss, agreed_mss, has_copies: known[0].has_copies };
    let span = (sent.0.max(seen.0 - lag - SECOND), sent.1.min(seen.1 - lag + SECOND));
    let mut tally = Tally::new(span, lag, flows[0].packets.min(flows[1].packets), mss, kept);
    let runs = [0, 1].map(|at| views[at].runs(known[at].side()));
    let unmatched = matching::run(runs, setting, seen.0 - lag - HORIZON, &mut tally)?;
    let (likeness, Some((first, _))) = (unmatched.likeness, tally.span) else { return Ok(None) };
    // A capture that has a direction's SYN has all of its start.
    let from = if flows[1].syn.is_some() { Nanos::MIN } else { first };
    let lag_of = |point: Option<Point>| lag + from_seconds(point.map_or(0.0, |point| point.1));
    // What was still on its way at the end may have waited even longer than any packet before.
    let lags = || tally.steps.iter().flat_map(|step| [step.least(), step.most]).flatten();
    let by_lag = |a: &Point, b: &Point| a.1.total_cmp(&b.1);
    let (least, most) = (lag_of(lags().min_by(by_lag)), lag_of(lags().max_by(by_lag)));
    let fates = fates::decide(
        unmatched,
        from..=known[1].capture_end - most - (most - least),
        reply,
        &mut tally,
    );
    let has_stamps = likeness.stamps.share().is_some();
    let header_bytes = if views[0].is_v6 { 60 } else { 40 } + STAMP_BYTES * u32::from(has_stamps);
    Ok(Some(Direction { known, flows, mss, header_bytes, tally, fates, likeness }))
}
