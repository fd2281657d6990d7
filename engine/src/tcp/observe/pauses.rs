//! Finds the half of the path on the sender's side from the pauses in its data.
//!
//! A sender that waits for ACKs repeats each pause of theirs, one such half later. This is for
//! captures without timestamps.

use super::host::MAX_WINDOW_SCALE;
use crate::segment::{ACK, RST, Segment};
use crate::time::{MILLISECOND, Nanos};

/// The longest pauses are examined, and each against the latest pauses of the ACKs before it.
const MOST_PAUSES: usize = u64::BITS as usize;
const MOST_CAUSES: usize = 16;
const FEWEST_PAUSES: usize = 4;
/// A pause lasts as long as this many segments take within a burst, and bursts have as many.
/// Pacing and delayed ACKs leave gaps after every second segment.
const BURST_SEGMENTS: i64 = 4;
/// Wi-Fi, mobile and cable links pass packets in batches, at up to a radio frame of LTE apart.
const LONGEST_BATCH: Nanos = 10 * MILLISECOND;

/// How well the data before a pause shows that the sender was waiting for an ACK. Best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Sign {
    /// With some window scale, it ends exactly at the window's right edge.
    AtEdge,
    /// It ends in a full segment, and with some window scale no other would fit.
    NearEdge,
    /// It ends in a full segment, so the application probably had more.
    FullSegment,
}

/// Two packets of one direction that follow each other.
type Gap<'a> = [&'a Segment; 2];

struct Pause {
    length: Nanos,
    /// For each pause of the ACKs that may have caused it, the time from its end to this one's.
    lags: Vec<(Nanos, Sign)>,
}

/// The delay from an ACK to the data of `side` that it releases, if the pauses show one.
pub fn lag(segments: &[Segment], side: usize, mss: i64) -> Option<Nanos> {
    let data = data_pauses(segments, side, mss);
    if data.len() < FEWEST_PAUSES {
        return None;
    }
    let acks = gaps(segments, |segment| is_ack(segment, side));
    let longest = data.iter().rev().take(MOST_PAUSES);
    let pauses: Vec<Pause> = longest.map(|&gap| explain(gap, &acks, mss)).collect();
    let by = |sign: Sign| {
        common_lag(&pauses, sign).filter(|&lag| sign == Sign::AtEdge || lag > LONGEST_BATCH)
    };
    let by_window = [Sign::AtEdge, Sign::NearEdge].into_iter().filter_map(by).min();
    by_window.or_else(|| by(Sign::FullSegment))
}

/// The same from a connection's first two flights, if they are slow start's: both end in a full
/// segment, the second is larger by half or more (RFC 5681), and both give nearly the same delay.
pub fn slow_start_lag(segments: &[Segment], side: usize, mss: i64) -> Option<Nanos> {
    let mut pauses = data_pauses(segments, side, mss);
    pauses.sort_by_key(|[_, next]| next.time);
    let &[first_pause, second_pause, ..] = &pauses[..] else { return None };
    let flight = |start: &Segment, [last, next]: Gap| {
        let ack = segments.iter().find(|s| is_ack(s, side) && s.time > start.time)?;
        let is_full = i64::from(last.len) % mss == 0;
        is_full.then_some((last.end_seq() - start.data_seq(), next.time - ack.time))
    };
    let start = segments.iter().find(|segment| segment.side() == side && segment.len > 0)?;
    let (first_bytes, first_lag) = flight(start, first_pause)?;
    let (second_bytes, second_lag) = flight(first_pause[1], second_pause)?;
    let lag = first_lag.min(second_lag);
    let agree = (first_lag - second_lag).abs() <= jitter(lag, length(&first_pause));
    (agree && 2 * second_bytes >= 3 * first_bytes && lag > LONGEST_BATCH).then_some(lag)
}

fn is_ack(segment: &Segment, data_side: usize) -> bool {
    segment.side() != data_side && segment.flags & (ACK | RST) == ACK
}

fn gaps(segments: &[Segment], is_wanted: impl Fn(&Segment) -> bool) -> Vec<Gap<'_>> {
    let wanted = || segments.iter().filter(|segment| is_wanted(segment));
    wanted().zip(wanted().skip(1)).map(Into::into).collect()
}

fn length([before, after]: &Gap) -> Nanos {
    after.time - before.time
}

/// The gaps between bursts of data, shortest first.
fn data_pauses(segments: &[Segment], side: usize, mss: i64) -> Vec<Gap<'_>> {
    let mut gaps = gaps(segments, |segment| segment.side() == side && segment.len > 0);
    gaps.sort_by_key(length);
    // The usual time between segments, of which those in one offloaded packet come together.
    let count = |gap: &Gap| (i64::from(gap[1].len) / mss).max(1);
    let all: i64 = gaps.iter().map(count).sum();
    let mut shorter = all - gaps.len() as i64;
    let is_usual = |_: &&Gap| {
        shorter += 1;
        shorter * BURST_SEGMENTS > all * (BURST_SEGMENTS - 1)
    };
    let usual = gaps.iter().find(is_usual).map_or(0, length);
    let is_offloaded = gaps.len() as i64 * BURST_SEGMENTS <= all;
    gaps.retain(|gap| is_offloaded || length(gap) > usual.saturating_mul(BURST_SEGMENTS));
    gaps
}

fn explain(gap: Gap, acks: &[Gap], mss: i64) -> Pause {
    let ([last, next], pause) = (gap, length(&gap));
    let earlier = &acks[..acks.partition_point(|[_, ack]| ack.time <= next.time)];
    // A bottleneck spreads a burst, and so shortens the pause after it, but does not lengthen it.
    let causes = earlier.iter().rev().filter(|acks| length(acks) >= pause - pause / 4);
    let lag = |[before, after]: &Gap| Some((next.time - after.time, sign(last, before, mss)?));
    Pause { length: pause, lags: causes.take(MOST_CAUSES).filter_map(lag).collect() }
}

/// The sign that the sender stopped after `data` because it had nothing later than `ack`.
fn sign(data: &Segment, ack: &Segment, mss: i64) -> Option<Sign> {
    let flight = data.end_seq() - ack.ack;
    let room = |shift: u8| (i64::from(ack.window) << shift) - flight;
    match (0..=MAX_WINDOW_SCALE).map(room).find(|&room| room >= 0) {
        Some(0) => Some(Sign::AtEdge),
        _ if i64::from(data.len) % mss != 0 => None,
        Some(room) if room < mss => Some(Sign::NearEdge),
        _ => Some(Sign::FullSegment),
    }
}

/// The shortest lag that explains two pauses in three, since it fits with any number of RTTs added.
fn common_lag(pauses: &[Pause], sign: Sign) -> Option<Nanos> {
    let mut lags = Vec::new();
    for (index, pause) in pauses.iter().enumerate() {
        lags.extend(pause.lags.iter().filter(|lag| lag.1 <= sign).map(|lag| (lag.0, index)));
    }
    lags.sort_unstable();
    let is_common = |&from: &usize| {
        let lag = lags[from].0;
        let near = lags[from..].iter().take_while(|other| other.0 - lag <= jitter(lag, Nanos::MAX));
        let fitting = near.filter(|&&(other, at)| other - lag <= jitter(lag, pauses[at].length));
        let explained = fitting.fold(0u64, |set, (_, at)| set | 1 << at).count_ones() as usize;
        explained >= FEWEST_PAUSES && explained * 3 >= pauses.len() * 2
    };
    let common = lags[(0..lags.len()).find(is_common)?].0;
    // Those pauses that met the least queue lie a little below.
    let least = |pause: &Pause| {
        let fitting = pause.lags.iter().filter(|lag| lag.1 <= sign).map(|lag| lag.0);
        let nearest = fitting.min_by_key(|lag| (lag - common).abs())?;
        (common - nearest <= jitter(common, pause.length)).then_some(nearest)
    };
    pauses.iter().filter_map(least).min()
}

/// What queues may add to a lag. It is less than would let any lag explain a pause of this length.
fn jitter(lag: Nanos, length: Nanos) -> Nanos {
    (lag / 4).min(length / 3)
}
