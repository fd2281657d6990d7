//! What the order of ACKs and data tells of the half of the path on the sender's side.

use super::host::MAX_WINDOW_SCALE;
use crate::segment::{ACK, RST, SYN, Segment};
use crate::seq::Seq;
use crate::time::Nanos;

/// An ACK that the capture missed makes the next seem to be answered too soon, so this many of the
/// shortest delays are passed over.
const DOUBTED_DELAYS: usize = 2;

/// At the sender, data of `side` that ends a pause follows an ACK with almost no delay.
pub fn immediate_lag(segments: &[Segment], side: usize, other_half: Nanos) -> Option<Nanos> {
    let data: Vec<_> = segments.iter().filter(|s| s.side() == side && s.len > 0).collect();
    let is_ack = |s: &&Segment| s.side() != side && s.has(ACK);
    let acks: Vec<Nanos> = segments.iter().filter(is_ack).map(|ack| ack.time).collect();
    let brief = other_half / 50;
    let since_ack = |pair: &[&Segment]| {
        let (pause, time) = (pair[1].time - pair[0].time, pair[1].time);
        let ack = acks[..acks.partition_point(|&ack| ack <= time)].last()?;
        (*ack > pair[0].time).then_some((time - ack, pause))
    };
    let lags: Vec<_> = data.windows(2).filter_map(since_ack).collect();
    let is_prompt = |&&(lag, pause): &&(Nanos, Nanos)| lag < brief && lag * 8 < pause;
    let mut prompt: Vec<Nanos> = lags.iter().filter(is_prompt).map(|&(lag, _)| lag).collect();
    prompt.sort_unstable();
    let is_enough = data.len() >= 16 && acks.len() >= 8 && lags.len() >= 4;
    (is_enough && prompt.len() * 3 >= lags.len() * 2).then(|| prompt[prompt.len() / 2])
}

/// The usual delay from an ACK that opens a used-up window to the next data. `shift` is the
/// receiver's window scale. Without it, only a window of zero is known to be used up.
pub fn reopening_lag(
    segments: &[Segment],
    side: usize,
    shift: Option<u8>,
    mss: i64,
) -> Option<Nanos> {
    let (mut high, mut edge, mut opened) = (None::<Seq>, None::<Seq>, None);
    let mut delays = Vec::new();
    for segment in segments.iter().filter(|s| s.flags & (ACK | SYN | RST) == ACK) {
        let is_used_up = |edge: Option<Seq>| edge.zip(high).is_some_and(|(e, h)| e - h < mss);
        if segment.side() != side {
            let window = u32::from(segment.window) << shift.unwrap_or(MAX_WINDOW_SCALE);
            let old_edge = edge.replace(segment.ack + window);
            if is_used_up(old_edge) && !is_used_up(edge) {
                opened = Some(segment.time);
            }
        } else if segment.len > 1 && high.is_none_or(|high| segment.end_seq().is_after(high)) {
            high = Some(segment.end_seq());
            // Less than a segment may have fitted before.
            let admitted = opened.take_if(|_| i64::from(segment.len) >= mss);
            delays.extend(admitted.map(|time| segment.time - time));
        }
    }
    delays.sort_unstable();
    delays.get(delays.len() / 4).copied()
}

/// Data cannot be sent before the ACK whose window admits it, so the half is no longer than the
/// delay between the two. `shift` is the receiver's window scale.
pub fn longest_possible_lag(segments: &[Segment], side: usize, shift: u8) -> Option<Nanos> {
    // Each right edge that was beyond all before it, and when it passed.
    let mut edges = Vec::new();
    let (mut passed, mut delays) = (0, Vec::new());
    for segment in segments.iter().filter(|s| s.flags & (ACK | SYN | RST) == ACK) {
        if segment.side() != side {
            let edge = segment.ack + (u32::from(segment.window) << shift);
            if edges.last().is_none_or(|&(last, _)| edge.is_after(last)) {
                edges.push((edge, segment.time));
            }
        } else if segment.len > 1 {
            let end = segment.data_seq() + segment.len;
            let beyond = edges[passed..].iter().take_while(|(edge, _)| end.is_after(*edge)).count();
            passed += beyond;
            let admitting = edges.get(passed).filter(|_| beyond > 0);
            delays.extend(admitting.map(|(_, time)| segment.time - time));
        }
    }
    delays.sort_unstable();
    delays.get(DOUBTED_DELAYS).copied()
}
