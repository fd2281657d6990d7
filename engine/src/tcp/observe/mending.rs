//! Fills in what a segment's record lacks: its length, or its time.

use super::mss::{ETHERNET_SEGMENT, segments};
use crate::segment::{ACK, FIN, NO_LENGTH, NO_TIME, RST, Segment};
use crate::seq::Seq;
use crate::time::Nanos;

/// So many segments later, a length is given up on: they hold the ACKs of several large packets.
const LOOKAHEAD: usize = 1024;
/// BIG TCP's largest packet.
const LARGEST_PACKET: i64 = 1 << 19;
/// Offload gives each segment of a packet the next IP id, and 64 KiB are no more than this many.
const MOST_PIECES: u16 = 64;
/// A host's other connections may use up ids too.
const CONVINCING_COUNTS: i64 = 8;

#[derive(Default)]
pub struct Mending {
    /// From the first segment whose length later ones have yet to show.
    held: Vec<Segment>,
    senders: [Sender; 2],
    /// The connection's first time that is real, or 0 if its first segments had none.
    start: Option<Nanos>,
    pub untimed: i64,
}

#[derive(Default)]
struct Sender {
    high: Option<Seq>,
    /// The payload of its largest packet that had a length.
    largest: u32,
    /// The payload that was captured of the last packet that proved to be longer.
    cut_to: Option<u32>,
    /// For so many packets in a row, its IP ids have counted the segments.
    ids_count: i64,
    inferred: i64,
}

impl Mending {
    /// The packets of a side whose lengths were inferred.
    pub fn inferred(&self, side: usize) -> i64 {
        self.senders[side].inferred
    }

    /// Add segments, and return those that are whole. With `is_last`, that is all.
    #[cold]
    pub fn pass(&mut self, segments: &[Segment], is_last: bool) -> Vec<Segment> {
        let from = self.held.len();
        self.held.extend_from_slice(segments);
        self.mend_times(from);
        let mut done = 0;
        while let [segment, later @ ..] = &mut self.held[done..] {
            let is_complete = is_last || later.len() >= LOOKAHEAD;
            let later = &later[..later.len().min(LOOKAHEAD)];
            if self.senders[segment.side()].mend(segment, later, is_complete).is_none() {
                break;
            }
            done += 1;
        }
        self.held.drain(..done).collect()
    }

    /// Records before a file's first timestamp have the time 0, which is decades too early.
    fn mend_times(&mut self, from: usize) {
        let added = &mut self.held[from..];
        let first_time = || added.iter().map(|segment| segment.time).find(|&time| time > 0);
        let start = *self.start.get_or_insert_with(|| first_time().unwrap_or(0));
        for segment in added {
            self.untimed += i64::from(segment.marks & NO_TIME != 0 || start == 0);
            if segment.time == 0 || start == 0 {
                segment.time = start;
            }
        }
    }
}

impl Sender {
    /// Returns `None` to wait for more segments, which it may unless `later` `is_complete`.
    fn mend(&mut self, segment: &mut Segment, later: &[Segment], is_complete: bool) -> Option<()> {
        if segment.marks & NO_LENGTH == 0 {
            self.largest = self.largest.max(segment.len);
        } else {
            let len = match self.high.filter(|high| high.is_after(segment.seq)) {
                Some(high) => self.resent_length(segment, later).min(high - segment.seq),
                None => new_length(segment, self.shortest(segment, later), later, is_complete)?,
            };
            if (i64::from(segment.len) + 1..=LARGEST_PACKET).contains(&len) {
                (self.cut_to, segment.len) = (Some(segment.len), len as u32);
                self.inferred += 1;
                let fits = pieces(segment, later) == Some(segments(len, self.mss()));
                self.ids_count = if fits { self.ids_count + 1 } else { 0 };
            }
        }
        let end = segment.data_seq() + segment.len;
        if segment.len > 0 && self.high.is_none_or(|high| end.is_after(high)) {
            self.high = Some(end);
        }
        Some(())
    }

    fn mss(&self) -> i64 {
        let is_full = self.cut_to.is_some_and(|cut_to| self.largest > cut_to);
        if is_full { self.largest } else { ETHERNET_SEGMENT }.into()
    }

    /// Offload takes two segments at least, and this sender's IP ids may show how many.
    fn shortest(&self, segment: &Segment, later: &[Segment]) -> i64 {
        if self.cut_to != Some(segment.len) {
            return segment.len.into();
        }
        let counted = pieces(segment, later).filter(|_| self.ids_count >= CONVINCING_COUNTS);
        let full = self.largest.min(ETHERNET_SEGMENT).max(segment.len);
        (counted.unwrap_or(2) - 1) * i64::from(full) + 1
    }

    /// Only the IP ids show how many segments a retransmission had.
    fn resent_length(&self, segment: &Segment, later: &[Segment]) -> i64 {
        let is_cut = self.cut_to == Some(segment.len);
        if is_cut { self.mss() * pieces(segment, later).unwrap_or(2) } else { 0 }
    }
}

/// The IP ids that a packet has used up, if they can be those of its segments.
fn pieces(segment: &Segment, later: &[Segment]) -> Option<i64> {
    let next = later.iter().find(|next| next.side == segment.side)?;
    let step = next.ip_id.wrapping_sub(segment.ip_id);
    (2..=MOST_PIECES).contains(&step).then_some(step.into())
}

/// New data ends where the sender's next new segment starts, or else where the ACKs end.
fn new_length(
    segment: &Segment,
    shortest: i64,
    later: &[Segment],
    is_complete: bool,
) -> Option<i64> {
    let length_to = |end: Seq| end - segment.data_seq() - i64::from(segment.has(FIN));
    let mut acked = 0;
    for next in later.iter().filter(|next| next.flags & (ACK | RST) == ACK) {
        if next.side != segment.side {
            let ends = next.sack_blocks().iter().map(|block| block.1).chain([next.ack]);
            acked = ends.map(length_to).filter(|&len| len <= LARGEST_PACKET).fold(acked, i64::max);
        } else if length_to(next.seq) >= acked.max(shortest) {
            return Some(length_to(next.seq));
        }
    }
    is_complete.then_some(acked)
}
