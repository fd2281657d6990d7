//! Recognises second records of one packet, made by a mirror port or a forwarding host.

use super::host::{HostProfile, MIN_RTO};
use crate::segment::Segment;
use crate::seq::Seq;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// How many packets back a copy is looked for: a forwarding host may hold one in a long queue.
const MEMORY: usize = 1024;
const HORIZON: Nanos = 2 * SECOND;
/// The same while a connection has shown neither a copy nor a second hop digest.
const SHORT_MEMORY: usize = 16;
const SHORT_HORIZON: Nanos = 20 * MILLISECOND;

#[derive(Clone, Copy)]
struct Seen {
    digest: u64,
    time: Nanos,
    hop_digest: u16,
    copied: bool,
}

/// The recent packets of one direction.
#[derive(Default)]
struct Recent {
    /// Once it is full, `next` is the oldest.
    ring: Vec<Seen>,
    next: usize,
    hop_digest: u16,
    /// The largest sum of sequence and acknowledgement number. A packet beyond it is no copy.
    furthest: Option<Seq>,
    /// Nor is an ACK that carries the next IP id after the newest.
    newest_id: u16,
}

/// Segments come in runs. Most are plainly new and are never looked for again, so they are
/// remembered only once a later one in their run needs a search, or the run ends.
#[derive(Default)]
pub struct Duplicates {
    sides: [Recent; 2],
    /// How much of the current run has been dealt with.
    done: usize,
    /// There has been a copy, or a second hop digest.
    suspicious: bool,
}

impl Duplicates {
    /// The evidence that `run[index]` is a copy, if it is.
    #[inline(always)]
    pub fn check<const SIDE: usize>(
        &mut self,
        run: &[Segment],
        index: usize,
        host: &HostProfile,
        rtt: Option<Nanos>,
    ) -> Option<&'static str> {
        let (segment, recent) = (&run[index], &mut self.sides[SIDE]);
        let position = segment.seq + segment.ack.0 + segment.len;
        if recent.furthest.is_none_or(|furthest| position.is_after(furthest)) {
            (recent.furthest, recent.newest_id) = (Some(position), segment.ip_id);
            recent.hop_digest = segment.hop_digest;
            return None;
        }
        let is_next = segment.ip_id == recent.newest_id.wrapping_add(1);
        if is_next && segment.len == 0 && host.ids.are_consecutive() {
            recent.newest_id = segment.ip_id;
            return None;
        }
        self.suspicious |= recent.hop_digest != segment.hop_digest;
        let is_alike = |other: &Segment| other.seq == segment.seq && other.ip_id == segment.ip_id;
        let near = index.checked_sub(SHORT_MEMORY).map(|from| &run[from..index]);
        if !self.suspicious && near.is_some_and(|near| !near.iter().any(is_alike)) {
            return None;
        }
        self.remember(&run[..index]);
        let evidence = self.search(segment, host, rtt)?;
        (self.suspicious, self.done) = (true, index + 1);
        Some(evidence)
    }

    pub fn end_run(&mut self, run: &[Segment]) {
        self.remember(run);
        self.done = 0;
    }

    #[inline(never)]
    fn remember(&mut self, passed: &[Segment]) {
        let memory = if self.suspicious { MEMORY } else { SHORT_MEMORY };
        for segment in &passed[self.done.max(passed.len().saturating_sub(memory))..] {
            self.sides[segment.side()].remember(segment, memory);
        }
        self.done = passed.len();
    }

    #[inline(never)]
    fn search(
        &mut self,
        segment: &Segment,
        host: &HostProfile,
        rtt: Option<Nanos>,
    ) -> Option<&'static str> {
        let recent = &mut self.sides[segment.side()];
        let digest = digest(segment);
        let since = segment.time - if self.suspicious { HORIZON } else { SHORT_HORIZON };
        let (newer, older) = recent.ring.split_at_mut(recent.next);
        let mut newest_first = newer.iter_mut().rev().chain(older.iter_mut().rev());
        let twin = newest_first
            .find(|seen| seen.digest == digest || seen.time < since)
            .filter(|seen| seen.time >= since)?;

        // A host may also really send the same headers twice.
        let gap = segment.time - twin.time;
        let too_soon = gap < rtt.map_or(MILLISECOND, |rtt| rtt / 2).min(100 * MILLISECOND);
        let needs_ack = segment.end_seq() != segment.seq;
        // Some small stacks retransmit the very same packet, IP id and all.
        let may_be_retransmitted =
            needs_ack && gap >= MIN_RTO && segment.hop_digest == twin.hop_digest;
        let evidence = if may_be_retransmitted {
            return None;
        } else if segment.ip_id != 0 && host.ids.vary() {
            "the same IP id and TCP header as an earlier record"
        } else if segment.hop_digest != twin.hop_digest && (too_soon || !twin.copied) {
            "the same TCP header as an earlier record, with another TTL, MAC or interface"
        } else if !too_soon {
            return None;
        } else if needs_ack && segment.timestamps.is_some() {
            "the same TCP header and timestamp as an earlier record, too soon to be a resend"
        } else if host.is_mirrored && (needs_ack || !twin.copied || gap < MICROSECOND) {
            "the same TCP header as an earlier record, in a stream that is recorded twice"
        } else {
            return None;
        };
        twin.copied = true;
        Some(evidence)
    }
}

impl Recent {
    fn remember(&mut self, segment: &Segment, memory: usize) {
        let Segment { time, hop_digest, .. } = *segment;
        let seen = Seen { digest: digest(segment), time, hop_digest, copied: false };
        if self.next == self.ring.len() && self.next >= memory {
            self.next = 0;
        }
        match self.ring.get_mut(self.next) {
            Some(place) => *place = seen,
            None => self.ring.push(seen),
        }
        self.next += 1;
    }
}

/// Whether most of a side's distinct headers occur more than once.
pub fn is_mirrored(segments: &[Segment], side: usize) -> bool {
    let mut digests: Vec<u64> = segments.iter().filter(|s| s.side() == side).map(digest).collect();
    digests.sort_unstable();
    let runs = || digests.chunk_by(|a, b| a == b);
    runs().filter(|run| run.len() > 1).count() * 3 > runs().count() * 2
}

/// Of the fields that no router changes.
#[inline]
fn digest(segment: &Segment) -> u64 {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let small = u32::from(segment.ip_id) << 16 | u32::from(segment.window);
    let tsval = segment.timestamps.map_or(0, |stamps| stamps.value.0);
    let (left, right) = segment.sack[0];
    let fields = pair(small, segment.len ^ u32::from(segment.flags) << 23) ^ pair(left.0, 0);
    pair(segment.seq.0, segment.ack.0)
        .wrapping_add(fields.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
        .wrapping_add(pair(tsval, right.0).wrapping_mul(0xc2b2_ae3d_27d4_eb4f).rotate_left(17))
}
