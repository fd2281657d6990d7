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
/// Offload gives each segment of a packet the next IP id, and none is shorter than this.
const SMALLEST_SEGMENT: i64 = 500;
/// A hop is a later one once this many of its records were copies, and so many for each new one.
const LATER_HOP_COPIES: u32 = 16;
/// A packet passes no more of a host's interfaces than this: say a veth, a bridge, a VLAN and a port.
const MOST_HOPS: usize = 4;

#[derive(Clone, Copy)]
struct Seen {
    digest: u64,
    time: Nanos,
    seq: Seq,
    len: u32,
    /// See [`shared_by_pieces`].
    shared: u32,
    ip_id: u16,
    hop_digest: u16,
    copied: bool,
}

/// A place at which copies were recorded.
struct Hop {
    digest: u16,
    copies: u32,
    /// Records since the first copy that were the first of their packets.
    originals: u32,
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
    hops: Vec<Hop>,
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
        let evidence = match self.search(segment, host, rtt) {
            Some(evidence) => evidence,
            None if self.suspicious && segment.len > 0 => self.search_pieces(segment, rtt)?,
            None => return None,
        };
        self.sides[SIDE].on_copy(segment);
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
        let too_soon = is_too_soon(gap, rtt);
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

    /// A host that forwards a packet may split it, or join it with others, between its interfaces.
    #[inline(never)]
    fn search_pieces(&self, segment: &Segment, rtt: Option<Nanos>) -> Option<&'static str> {
        let recent = &self.sides[segment.side()];
        if recent.hop(segment).is_some_and(Hop::is_later) {
            return Some(
                "its bytes had passed, and its TTL, MAC or interface is that of the copies",
            );
        }
        let (newer, older) = recent.ring.split_at(recent.next);
        let newest_first = newer.iter().rev().chain(older.iter().rev());
        let first = newest_first
            .take_while(|seen| segment.time - seen.time <= HORIZON)
            .find(|seen| (0..i64::from(seen.len)).contains(&(segment.seq - seen.seq)))?;
        // A retransmission on another route has a later timestamp, or an id of its own.
        let places = (segment.seq - first.seq) / SMALLEST_SEGMENT;
        let is_own_id = i64::from(segment.ip_id.wrapping_sub(first.ip_id)) <= places;
        let is_told = segment.timestamps.is_some() || first.ip_id != 0;
        let is_copy = first.hop_digest != segment.hop_digest
            && first.len != segment.len
            && first.shared == shared_by_pieces(segment)
            && is_own_id
            && (is_told
                || recent.hop(segment).is_some()
                || is_too_soon(segment.time - first.time, rtt));
        is_copy.then_some(
            "its bytes had passed in a packet of another size, with another TTL, MAC or interface",
        )
    }
}

impl Hop {
    /// Whether packets have as good as always passed another place first.
    fn is_later(&self) -> bool {
        self.copies / LATER_HOP_COPIES > self.originals
    }
}

impl Recent {
    fn hop(&self, segment: &Segment) -> Option<&Hop> {
        self.hops.iter().find(|hop| hop.digest == segment.hop_digest)
    }

    fn on_copy(&mut self, segment: &Segment) {
        if self.hop(segment).is_none() && self.hops.len() < MOST_HOPS {
            self.hops.push(Hop { digest: segment.hop_digest, copies: 0, originals: 0 });
        }
        let hop = self.hops.iter_mut().find(|hop| hop.digest == segment.hop_digest);
        hop.into_iter().for_each(|hop| hop.copies = hop.copies.saturating_add(1));
    }

    fn remember(&mut self, segment: &Segment, memory: usize) {
        let Segment { time, hop_digest, seq, len, ip_id, .. } = *segment;
        let (digest, shared) = (digest(segment), shared_by_pieces(segment));
        let seen = Seen { digest, time, seq, len, shared, ip_id, hop_digest, copied: false };
        if let Some(hop) = self.hops.iter_mut().find(|hop| hop.digest == hop_digest) {
            hop.originals = hop.originals.saturating_add(1);
        }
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

/// Whether a gap is too short for a retransmission.
fn is_too_soon(gap: Nanos, rtt: Option<Nanos>) -> bool {
    gap < rtt.map_or(MILLISECOND, |rtt| rtt / 2).min(100 * MILLISECOND)
}

/// A digest of the fields that all pieces of an offloaded packet have in common.
#[inline]
fn shared_by_pieces(segment: &Segment) -> u32 {
    segment.ack.0 ^ segment.timestamps.map_or(0, |stamps| stamps.value.0).rotate_left(16)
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
