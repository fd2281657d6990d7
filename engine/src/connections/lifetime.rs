//! One connection as the reading thread knows it: enough to tell which segments are its own, and
//! where it begins and ends.

use std::mem::{replace, take};

use super::batch::{Batch, Identity, LARGE_BATCH, SHARDS};
use super::host_scales::HostScales;
use super::numbers::Numbers;
use super::overflow::{BLOCK_SEGMENTS, Overflow};
use crate::segment::{ACK, Endpoints, FIN, NO_LENGTH, NO_TIME, RST, SYN, Segment};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// Longer than TCP's keep-alive interval (RFC 5382 section 5).
const IDLE: Nanos = 124 * 60 * SECOND;
/// How many frames an answer to a SYN or a probe is awaited.
const ANSWER_FRAMES: i64 = 100_000;
/// A packet's records on the two sides of a firewall are no further apart than this.
const FIREWALL_HOLD: Nanos = 2 * SECOND;
/// No host gives up an unanswered SYN and sends another this soon.
const SYN_HOLD: Nanos = 5 * MILLISECOND;
/// So many segments back, the first record of a packet is looked for by its IP id.
const RECENT: usize = 64;
/// Numbers that are further from a connection's than this decide against it, whatever the hop.
const DECISIVE_BYTES: i64 = 1 << 24;
/// More than any window that is in use.
const BEYOND_ANY_WINDOW: i64 = 1 << 28;
/// Smaller steps back in time are jitter between processors, which the analysis sorts out.
const LEAP: Nanos = 10 * MILLISECOND;
/// A connection with so many blocks in the overflow is busy enough to be analysed as it goes.
const MOST_BLOCKS: usize = 256;

/// Votes on why time leaps back between two records. Either the timestamps are right and the
/// records are not in their order, or the records are in order and the clock was set.
const DISORDER: i32 = 1;
const CLOCK_STEP: i32 = -1;

/// What every packet touches comes first, and fits one cache line.
#[repr(C, align(64))]
pub struct Connection {
    pub segments: Vec<Segment>,
    pub last_time: Nanos,
    /// Whether a side's usual segments can go straight in.
    is_settled: [bool; 2],
    is_sorted: bool,
    needs_mending: bool,
    numbers: Numbers,
    /// The hop digest of each side's first segment, or of its last that was handed on.
    hops: [Option<u16>; 2],
    /// The sum of its votes.
    disorder: i32,
    closed: bool,
    /// Some of its segments have been handed on.
    is_long: bool,
    /// The slot of the same connection, as seen beyond a firewall that shifts its numbers.
    twin: Option<u32>,
    /// Its blocks in the overflow, which come before `segments`.
    blocks: Vec<u32>,
    pub identity: Identity,
}

impl Connection {
    pub fn new(identity: Identity, time: Nanos) -> Self {
        Self {
            identity,
            numbers: Numbers::default(),
            hops: [None; 2],
            twin: None,
            blocks: Vec::new(),
            disorder: 0,
            closed: false,
            is_settled: [false; 2],
            is_sorted: true,
            needs_mending: false,
            is_long: false,
            last_time: time,
            // An unanswered SYN needs no more.
            segments: Vec::with_capacity(1),
        }
    }

    /// Make room for a segment by moving the others to the overflow, if its analysis can wait.
    pub fn spill(&mut self, overflow: &mut Overflow) {
        if self.segments.len() == BLOCK_SEGMENTS && !self.is_long && self.blocks.len() < MOST_BLOCKS
        {
            self.blocks.push(overflow.store(&self.segments));
            self.segments.clear();
        }
    }

    /// Give up its segments, and take the `next` buffer unless it has ended.
    pub fn hand_on(
        &mut self,
        slot: usize,
        next: Option<Vec<Segment>>,
        hosts: &HostScales,
        overflow: &mut Overflow,
    ) -> Batch {
        if !self.blocks.is_empty() {
            let mut all =
                Vec::with_capacity(self.blocks.len() * BLOCK_SEGMENTS + self.segments.len());
            take(&mut self.blocks).into_iter().for_each(|block| overflow.take(block, &mut all));
            all.append(&mut self.segments);
            self.segments = all;
        }
        self.is_long = true;
        for (side, hop) in self.hops.iter_mut().enumerate() {
            let last = self.segments.iter().rev().take(RECENT).find(|last| last.side() == side);
            *hop = last.map(|last| last.hop_digest).or(*hop);
        }
        let Endpoints { src_bits, dst_bits, .. } = self.identity.endpoints;
        Batch {
            usual_scales: if self.numbers.has_handshake() {
                [None; 2]
            } else {
                hosts.between([src_bits, dst_bits])
            },
            slot: slot / SHARDS,
            identity: self.identity,
            is_sorted: replace(&mut self.is_sorted, true),
            needs_mending: self.needs_mending,
            is_disordered: self.disorder > 0,
            is_last: next.is_none(),
            segments: replace(&mut self.segments, next.unwrap_or_default()),
        }
    }

    pub fn twin(&self) -> Option<usize> {
        self.twin.map(|slot| slot as usize)
    }

    pub fn set_twin(&mut self, slot: Option<usize>) {
        (self.twin, self.is_settled) = (slot.map(|slot| slot as u32), [false; 2]);
    }

    /// Of a connection and its twin, a segment belongs to the one for which this is less.
    pub fn misfit(&self, segment: &Segment, side: usize) -> impl Ord + use<> {
        let distance = self.numbers.distance(segment, side);
        (distance > DECISIVE_BYTES, self.is_other_hop(segment, side), distance)
    }

    /// Whether a segment is this connection's too, but seen beyond a device that shifts its
    /// numbers. Foreign numbers alone may also be damage, or the end of a gap in the capture.
    pub fn needs_twin_for(&self, segment: &Segment, side: usize) -> bool {
        let is_recent = (segment.time - self.last_time).abs() <= FIREWALL_HOLD;
        if self.twin.is_some() || self.closed || segment.has(RST) || !is_recent {
            return false;
        }
        let is_other_hop = self.is_other_hop(segment, side);
        let recent = || self.segments.iter().rev().take(RECENT);
        let own = || recent().filter(|earlier| earlier.side() == side);
        if !self.numbers.are_foreign(segment, side) && !self.is_reused_by(segment, side) {
            // A SYN proxy opens its own connection once the client has completed the handshake.
            let is_complete = || own().any(|earlier| !earlier.has(SYN));
            let is_syn = segment.flags & (SYN | ACK) == SYN;
            return is_syn && is_other_hop && self.numbers.has_handshake() && is_complete();
        }
        let has_same_id = || {
            let mut same = own().filter(|earlier| earlier.ip_id == segment.ip_id);
            let is_alike =
                |first: &Segment| (first.len, first.flags) == (segment.len, segment.flags);
            segment.ip_id != 0 && same.next().is_some_and(is_alike) && same.next().is_none()
        };
        let is_soon = (segment.time - self.last_time).abs() < SYN_HOLD;
        if self.hops[side].is_none() {
            // Its side has no hop to compare with.
            return is_soon && self.numbers.distance(segment, side) > BEYOND_ANY_WINDOW;
        }
        match segment.flags & (SYN | ACK) {
            SYN => {
                let is_unanswered =
                    !self.is_long && recent().all(|s| s.has(SYN) && s.side() == side);
                is_unanswered && (is_other_hop || is_soon) || has_same_id()
            }
            // Two servers behind one address may both answer. A firewall shows the SYN twice too.
            _ if segment.has(SYN) => {
                let is_copy = |syn: &&Segment| syn.has(SYN) && self.is_other_hop(syn, syn.side());
                is_other_hop && recent().filter(is_copy).any(|syn| syn.side() != side)
            }
            // A stream that goes on after a gap in the capture keeps to the hops that it had.
            _ => {
                let is_new_hop = is_other_hop && own().all(|s| s.hop_digest != segment.hop_digest);
                self.numbers.distance(segment, side) > DECISIVE_BYTES
                    && (is_new_hop || has_same_id())
            }
        }
    }

    fn is_other_hop(&self, segment: &Segment, side: usize) -> bool {
        self.hops[side].is_some_and(|hop| hop != segment.hop_digest)
    }

    /// Whether a segment is a SYN that opens another connection on the same ports.
    pub fn is_reused_by(&self, segment: &Segment, side: usize) -> bool {
        let is_over = self.numbers.are_finished() && segment.time - self.last_time > SECOND;
        segment.has(SYN) && (is_over || self.numbers.exclude_syn(segment, side, self.closed))
    }

    /// If a segment lies well before the last, vote on why. Returns the vote, or 0.
    pub fn note_leap(&mut self, segment: &Segment, side: usize) -> i32 {
        if segment.time >= self.last_time - LEAP || segment.marks & NO_TIME != 0 {
            return 0;
        }
        let before = self.segments.iter().rfind(|earlier| earlier.side() == side);
        let position = |segment: &Segment| segment.seq + segment.ack.0;
        let vote = match before {
            // Its own side's last segment was in the batch before.
            None if self.hops[side].is_some() && self.segments.len() < RECENT => 0,
            Some(before) if before.time > segment.time && !before.has(SYN) && !segment.has(SYN) => {
                let went_back = position(before).is_after(position(segment));
                if went_back { DISORDER } else { CLOCK_STEP }
            }
            Some(before) if before.time > segment.time && before.has(SYN) => CLOCK_STEP,
            _ => DISORDER,
        };
        self.disorder = self.disorder.saturating_add(vote);
        vote
    }

    /// About how much memory it holds, here and in the analysis, counted in segments.
    pub fn weight(&self) -> usize {
        4 + self.segments.capacity() + if self.is_long { 2 * LARGE_BATCH } else { 0 }
    }

    /// Long silent, or never more than a handshake's first steps or a scanner's probes.
    pub fn is_abandoned(&self, now: &Segment) -> bool {
        let is_old = self.segments.last().is_some_and(|s| now.frame - s.frame > ANSWER_FRAMES);
        let all = |is: fn(&Segment) -> bool| self.segments.iter().all(is);
        let is_stub = || all(|s| s.has(SYN)) || all(|s| s.side == 0 && s.len == 0);
        now.time - self.last_time > IDLE
            || is_old && !self.is_long && self.blocks.is_empty() && is_stub()
    }

    /// Whether `push_routine` is all that a segment needs, in batches of this size.
    #[inline(always)]
    pub fn is_routine(&self, segment: &Segment, side: usize, batch: usize) -> bool {
        segment.flags & (SYN | FIN | RST | ACK) == ACK
            && segment.marks & (NO_LENGTH | NO_TIME) == 0
            && self.segments.len() < self.segments.capacity().min(batch - 1)
            && self.is_settled[side & 1]
            && segment.time >= self.last_time
            && self.numbers.are_near(segment, side)
    }

    #[inline(always)]
    pub fn push_routine(&mut self, segment: &Segment, side: usize) {
        self.numbers.advance(segment, side);
        self.keep(segment, side);
    }

    /// Take in any segment, and return whether it closed the connection.
    pub fn push(&mut self, segment: &Segment, side: usize) -> bool {
        self.numbers.note(segment, side);
        self.hops[side].get_or_insert(segment.hop_digest);
        self.is_settled[side] = self.numbers.are_known() && self.twin.is_none();
        self.is_sorted &= segment.time >= self.last_time;
        self.needs_mending |= segment.marks & (NO_LENGTH | NO_TIME) != 0;
        // Fourfold steps reach each size of batch, with few copies on the way.
        if self.segments.len() == self.segments.capacity() {
            self.segments.reserve_exact(3 * self.segments.len());
        }
        self.keep(segment, side);
        let closes = !self.closed && (segment.has(RST) || self.numbers.are_finished());
        self.closed |= closes;
        closes
    }

    #[inline(always)]
    fn keep(&mut self, segment: &Segment, side: usize) {
        self.last_time = segment.time;
        let filed = self.segments.len();
        self.segments.push(*segment);
        self.segments[filed].side = side as u8;
    }
}
