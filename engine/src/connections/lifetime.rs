//! One connection as the reading thread knows it: enough to tell where it begins and ends.

use std::mem::replace;

use super::batch::{Batch, Identity, LARGE_BATCH, SHARDS};
use super::host_scales::HostScales;
use crate::segment::{ACK, Endpoints, FIN, RST, SYN, Segment};
use crate::seq::Seq;
use crate::time::{Nanos, SECOND};

/// Longer than TCP's keep-alive interval (RFC 5382 section 5).
const IDLE: Nanos = 124 * 60 * SECOND;
/// How many frames an answer to a SYN or a probe is awaited.
const ANSWER_FRAMES: i64 = 100_000;
/// How far a connection may have advanced for a SYN that comes late to be its own.
const LATE_SYN_BYTES: i64 = 1 << 17;

/// What one end has shown of its sequence numbers, by sending them or having them acknowledged.
#[derive(Clone, Copy, Default)]
struct End {
    first: Option<Seq>,
    /// `first` is the number after a SYN.
    from_syn: bool,
    finished: bool,
}

/// What every packet touches comes first, and fits one cache line.
#[repr(C, align(64))]
pub struct Connection {
    pub segments: Vec<Segment>,
    pub last_time: Nanos,
    ends: [End; 2],
    closed: bool,
    is_sorted: bool,
    /// Some of its segments have been handed on.
    is_long: bool,
    pub identity: Identity,
}

impl Connection {
    pub fn new(identity: Identity, time: Nanos) -> Self {
        Self {
            identity,
            ends: Default::default(),
            closed: false,
            is_sorted: true,
            is_long: false,
            last_time: time,
            // An unanswered SYN needs no more.
            segments: Vec::with_capacity(1),
        }
    }

    /// Give up its segments, and take the `next` buffer unless it has ended.
    pub fn hand_on(
        &mut self,
        slot: usize,
        next: Option<Vec<Segment>>,
        hosts: &HostScales,
    ) -> Batch {
        self.is_long = true;
        let Endpoints { src_bits, dst_bits, .. } = self.identity.endpoints;
        let has_handshake = self.ends.iter().all(|end| end.from_syn);
        Batch {
            usual_scales: if has_handshake {
                [None; 2]
            } else {
                hosts.between([src_bits, dst_bits])
            },
            slot: slot / SHARDS,
            identity: self.identity,
            is_sorted: replace(&mut self.is_sorted, true),
            is_last: next.is_none(),
            segments: replace(&mut self.segments, next.unwrap_or_default()),
        }
    }

    /// Whether a segment with SYN set opens another connection on the same ports.
    pub fn is_reused_by(&self, syn: &Segment, side: usize) -> bool {
        // A server may answer one SYN with several initial sequence numbers, so a SYN-ACK is
        // judged by the number that it acknowledges. That may include Fast Open data.
        let (end, number, slack) = match syn.has(ACK) {
            true => (self.ends[1 - side], syn.ack, i64::from(u16::MAX)),
            false => (self.ends[side], syn.data_seq(), 0),
        };
        if self.ends.iter().all(|end| end.finished) && syn.time - self.last_time > SECOND {
            return true;
        }
        match end.first {
            Some(first) if end.from_syn => !(0..=slack).contains(&(number - first)),
            Some(first) => self.closed || !(0..=LATE_SYN_BYTES).contains(&(first - number)),
            None => self.closed,
        }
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
        now.time - self.last_time > IDLE || is_old && !self.is_long && is_stub()
    }

    /// Whether `push` is all that a segment needs, in batches of this size.
    #[inline(always)]
    pub fn is_routine(&self, segment: &Segment, batch: usize) -> bool {
        !segment.has(SYN | FIN | RST)
            && self.segments.len() < self.segments.capacity().min(batch - 1)
            && self.ends.iter().all(|end| end.first.is_some())
    }

    /// Fourfold steps reach each size of batch, with few copies on the way.
    pub fn make_room(&mut self) {
        if self.segments.len() == self.segments.capacity() {
            self.segments.reserve_exact(3 * self.segments.len());
        }
    }

    #[inline(always)]
    pub fn push(&mut self, segment: &Segment, side: usize) {
        self.is_sorted &= segment.time >= self.last_time;
        self.last_time = segment.time;
        let filed = self.segments.len();
        self.segments.push(*segment);
        self.segments[filed].side = side as u8;
    }

    /// Learn from a segment, and return whether it closed the connection.
    pub fn note(&mut self, segment: &Segment, side: usize) -> bool {
        if self.ends[side].first.is_none() && !segment.has(RST) {
            self.ends[side].first = Some(segment.data_seq());
            self.ends[side].from_syn = segment.has(SYN);
        }
        if self.ends[1 - side].first.is_none() && segment.has(ACK) {
            self.ends[1 - side].first = Some(segment.ack);
        }
        if !segment.has(FIN | RST) || self.closed {
            return false;
        }
        self.ends[side].finished |= segment.has(FIN);
        self.closed = segment.has(RST) || self.ends.iter().all(|end| end.finished);
        self.closed
    }
}
