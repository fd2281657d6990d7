//! Weighs the evidence on a data packet that is out of sequence.

use std::cmp::Ordering;
use std::ops::Range;

use super::context::Context;
use super::holes::{Hole, HoleOpener};
use super::host::{OrderedBy, SendStamp};
use super::scoreboard::Scoreboard;
use crate::segment::Segment;
use crate::seq::Offset;
use crate::time::Nanos;

/// The duplicate ACKs, or the segments SACKed, that set off a fast retransmission (RFC 5681).
const DUPTHRESH: i64 = 3;

pub enum Verdict {
    Retransmission(&'static str),
    /// A first transmission, which this packet overtook.
    Original(HoleOpener, &'static str),
    Unknown(&'static str),
}

/// A packet whose bytes have not been seen, although later ones have.
pub fn hole_filler(
    segment: &Segment,
    bytes: &Range<Offset>,
    hole: &Hole,
    scoreboard: &Scoreboard,
    context: &Context,
) -> Verdict {
    use Verdict::{Original, Retransmission, Unknown};
    // What was acknowledged before the capture began cannot be on its first way.
    if hole.predates_capture && scoreboard.has(bytes) {
        return Retransmission("its bytes had been acknowledged");
    }
    let opener = hole.opener;
    match context.sender.send_order(SendStamp::of(segment), opener.stamp) {
        Some((Ordering::Less, field)) => return Original(opener, sent_earlier(field)),
        Some((_, OrderedBy::Timestamp)) => {
            return Retransmission("fills a hole, with a later timestamp than the data beyond it");
        }
        Some((_, OrderedBy::IpId)) => {
            return Retransmission("fills a hole, with a later IP id than the data beyond it");
        }
        None => {}
    }
    let reported = scoreboard.duplicates() >= DUPTHRESH
        || scoreboard.sacked().bytes_above(bytes.end) >= DUPTHRESH * context.mss;
    let rtt = context.path.rtt();
    // An RTT that rests on earlier retransmissions may include a queue that has since drained.
    let is_rough = reported && !context.path.is_measured(context.side);
    let at_least = rtt.map(|rtt| if is_rough { rtt / 3 } else { rtt });
    let at_least = at_least.max(context.downstream());
    if at_least.is_some_and(|rtt| within_round_trip(segment.time - opener.at.time, rtt)) {
        Original(opener, "fills a hole before the sender could have learnt of it")
    } else if rtt.is_some() {
        Retransmission("fills a hole a round trip or more after it opened")
    } else if reported {
        Retransmission("fills a hole after three duplicate ACKs")
    } else {
        Unknown("fills a hole, with no timestamp, counting IP id or RTT to judge by")
    }
}

/// A packet whose bytes have been seen. If a retransmission brought them into a hole, `filled` has
/// its time and the hole's opener, and this may be the original.
pub fn repeat(
    segment: &Segment,
    filled: Option<(Nanos, HoleOpener)>,
    context: &Context,
) -> Verdict {
    if let Some((time, opener)) = filled {
        let gap = segment.time - time;
        match context.sender.send_order(SendStamp::of(segment), opener.stamp) {
            Some((Ordering::Less, field)) => return Verdict::Original(opener, sent_earlier(field)),
            None if context.path.rtt().is_some_and(|rtt| within_round_trip(gap, rtt)) => {
                return Verdict::Original(opener, "one of two copies within a round trip");
            }
            _ => {}
        }
    }
    Verdict::Retransmission("these bytes were already seen")
}

fn sent_earlier(field: OrderedBy) -> &'static str {
    match field {
        OrderedBy::Timestamp => "has an earlier timestamp than a packet that came before it",
        OrderedBy::IpId => "has an earlier IP id than a packet that came before it",
    }
}

/// With a margin, since the shortest RTT so far may not be the shortest there is.
fn within_round_trip(delay: Nanos, rtt: Nanos) -> bool {
    delay < rtt - rtt / 8
}
