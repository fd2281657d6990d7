//! Finds a direction whose timestamps lag, by answers that seem to precede what they answer.

use super::path::TimestampEchoes;
use crate::segment::{ACK, RST, SYN, Segment};
use crate::time::{MILLISECOND, Nanos};

/// By how much the timestamps of `side` lag, if they do as a rule.
pub fn lag(segments: &[Segment], side: usize) -> Option<Nanos> {
    let by_acks = ack_leads(segments, side);
    // A side that sends only ACKs has nothing but its SYN acknowledged, so that one must do.
    let is_silent = !segments.iter().any(|segment| segment.side() == side && segment.len > 0);
    let enough = if is_silent && !segments.iter().any(|s| s.timestamps.is_some()) { 1 } else { 2 };
    usual_lead(by_acks, enough)
        .or_else(|| usual_lead(echo_leads(segments, side), 2).filter(|_| is_silent))
}

/// The usual lead, if answers often come first.
fn usual_lead(mut leads: Vec<Nanos>, enough: usize) -> Option<Nanos> {
    leads.sort_unstable();
    let early = leads.iter().filter(|&&lead| lead > 0).count();
    // Not the largest lead, which may be a spurious retransmission of what the capture missed.
    (early >= enough && early * 4 >= leads.len()).then(|| leads[leads.len() - 1 - early / 20])
}

/// How long before each segment of `side` its first ACK passed; negative if it came after.
fn ack_leads(segments: &[Segment], side: usize) -> Vec<Nanos> {
    let needs_ack = |segment: &&Segment| segment.side() == side && segment.end_seq() != segment.seq;
    let Some(origin) = segments.iter().find(needs_ack).map(|first| first.seq) else {
        return vec![];
    };
    let mut sent: Vec<_> = segments
        .iter()
        .filter(needs_ack)
        .map(|s| (s.end_seq() - origin, s.time, s.has(SYN)))
        .collect();
    sent.sort_unstable();
    let (mut acked, mut leads) = (0, Vec::new());
    for ack in segments.iter().filter(|s| s.side() != side && s.has(ACK) && !s.has(RST)) {
        let number = ack.ack - origin;
        let first_copy = sent.get(sent.partition_point(|&(end, ..)| end < number));
        if let Some(&(_, time, is_syn)) =
            first_copy.filter(|copy| copy.0 == number && number > acked)
        {
            acked = number;
            // A SYN far behind its answer was retransmitted, and says nothing about the clocks.
            leads.extend(Some(time - ack.time).filter(|&lead| !is_syn || lead < 100 * MILLISECOND));
        }
    }
    leads
}

/// How long before each timestamp value of `side` its first echo passed.
fn echo_leads(segments: &[Segment], side: usize) -> Vec<Nanos> {
    let stamped = |wanted: usize| {
        let of_side = segments.iter().filter(move |segment| segment.side() == wanted);
        of_side.filter_map(|segment| Some((segment.timestamps?, segment)))
    };
    let mut echoes = TimestampEchoes::default();
    stamped(side).for_each(|(stamps, segment)| echoes.passed(stamps.value, segment.time));
    let answers = stamped(1 - side).filter(|(_, segment)| segment.has(ACK));
    answers
        .filter_map(|(stamps, segment)| Some(-echoes.echoed(stamps.echo, segment.time)?))
        .collect()
}
