//! Decides which of the packets that the downstream capture lacks were lost.
//!
//! One was not if it could only have arrived while that capture was not running. Nor was it if its
//! bytes were acknowledged although the capture has no copy of them: then the capture missed it.

use std::ops::RangeInclusive;

use super::lane::Sent;
use super::matching::Unmatched;
use super::store::Flow;
use super::tally::Tally;
use crate::segment::SYN;
use crate::tables::LegLossRow;
use crate::time::{MILLISECOND, Nanos};

/// Half of the shortest retransmission timeout of Linux.
const SILENCE: Nanos = 100 * MILLISECOND;

#[derive(Default)]
pub struct Fates {
    /// In the order in which they were sent, the data first. They lack their flows' ids.
    pub losses: Vec<LegLossRow>,
    pub lost_segments: i64,
    pub missed_segments: i64,
    pub lost_acks: i64,
    pub lost_syns: i64,
}

/// `covered` is the upstream time whose packets the downstream capture would show. `reply` is the
/// flow of the other direction, at the upstream point.
pub fn decide(
    unmatched: Unmatched,
    covered: RangeInclusive<Nanos>,
    reply: &Flow,
    tally: &mut Tally,
) -> Fates {
    let Unmatched { data, acks, mut arrived, base, .. } = unmatched;
    let top = arrived.top().unwrap_or(0);
    // With no ACKs to tell, a sender that went on for long has had them.
    let told = reply
        .acked
        .zip(base)
        .map(|((first, reach), base)| (first + reach as u32).offset(base, top));
    let acked = told.unwrap_or(top);
    // A file does not say when its capture stopped. If the ACKs end where it does, and the sender
    // tries again later, it was the path that stopped.
    let silent_from = reply.span.map_or(Nanos::MIN, |span| span.1).max(*covered.end());
    let is_retry = |sent: &Sent| sent.packet.time - silent_from > SILENCE && !sent.is_first;
    let has_hung = told.is_some_and(|acked| acked <= top) && data.iter().any(is_retry);
    let is_covered = |sent: &Sent| has_hung || covered.contains(&sent.packet.time);
    let mut fates = Fates::default();
    // Of several copies that are all missing, the last is the one that arrived.
    for sent in data.iter().rev().filter(|sent| sent.packet.time >= *covered.start()) {
        for segment in (0..u64::BITS).rev().filter(|segment| sent.awaited >> segment & 1 == 1) {
            let start = sent.start + i64::from(segment * sent.mss);
            let has_copy = arrived.around(start).is_some();
            let was_resent = has_copy && sent.is_first;
            if !(is_covered(sent) || was_resent) {
                continue;
            }
            if start < acked && !has_copy {
                arrived.insert(start..sent.end().min(start + i64::from(sent.mss)));
                fates.missed_segments += 1;
            } else {
                fates.lose_segment(sent, sent.order + i64::from(segment), tally);
            }
        }
    }
    fates.losses.reverse();
    for sent in acks.iter().filter(|sent| is_covered(sent)) {
        let is_syn = sent.packet.has(SYN);
        *(if is_syn { &mut fates.lost_syns } else { &mut fates.lost_acks }) += 1;
        fates.losses.push(row(sent, if is_syn { "syn" } else { "ack" }));
    }
    fates
}

fn row(sent: &Sent, kind: &'static str) -> LegLossRow {
    let (frame, time_ns) = (sent.packet.frame.into(), sent.packet.time);
    LegLossRow { frame, time_ns, kind, ..LegLossRow::default() }
}

impl Fates {
    /// They come from the last to the first.
    fn lose_segment(&mut self, sent: &Sent, order: i64, tally: &mut Tally) {
        self.lost_segments += 1;
        let step = tally.step(sent.packet.time);
        step.lost += 1;
        step.first_time = step.first_time.into_iter().chain([sent.packet.time]).min();
        if let Some(crossing) = tally.crossings[1].get_mut(order as usize) {
            crossing.lose();
        }
        let frame = i64::from(sent.packet.frame);
        let goes_on =
            |run: &mut LegLossRow| (run.frame, run.segments_before) == (frame, Some(order + 1));
        let after = self.losses.pop_if(goes_on).and_then(|run| run.segments).unwrap_or(0);
        let (segments_before, segments) = (Some(order), Some(after + 1));
        self.losses.push(LegLossRow { segments_before, segments, ..row(sent, "data") });
    }
}
