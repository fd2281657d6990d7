//! What one end of a connection is like: its options, and how it stamps its packets.

use std::cmp::Ordering;

use super::mss::Mss;
use crate::segment::{ACK, AE, CWR, ECE, MAPPING, MULTIPATH, SYN, Segment};
use crate::seq::Seq;
use crate::time::{MILLISECOND, Nanos};

/// Just under the smallest minimum RTO in common use, Linux's 200 ms.
pub const MIN_RTO: Nanos = 190 * MILLISECOND;
/// RFC 7323 section 2.3.
pub const MAX_WINDOW_SCALE: u8 = 14;

#[derive(Clone, Default)]
pub struct HostProfile {
    /// The SYN or SYN-ACK that the connection went on from.
    pub syn: Option<Segment>,
    /// The capture holds a packet from it.
    pub is_seen: bool,
    pub sends_sack: bool,
    pub sends_timestamps: bool,
    /// Some packet of this end has been seen with all of its options.
    pub options_seen: bool,
    /// The capture holds most of its packets more than once.
    pub is_mirrored: bool,
    /// Its ECN flags hold Accurate ECN's counter. It is looked into only with no SYN-ACK.
    pub counts_marks: bool,
    pub subflow: Subflow,
    /// The shift of its window by evidence other than the handshake, which is less sure.
    pub expected_window_scale: Option<u8>,
    pub mss: Mss,
    pub ids: IpIds,
}

impl HostProfile {
    #[inline(always)]
    pub(super) fn observe(&mut self, segment: &Segment) {
        self.sends_sack |= segment.sack_count > 0;
        if segment.marks & MULTIPATH != 0 {
            self.subflow.observe(segment);
        }
        if self.ids.pairs < IpIds::ENOUGH_PAIRS && !segment.has(SYN) {
            self.sends_timestamps |= segment.timestamps.is_some();
            self.is_seen = true;
            self.options_seen |= !segment.options_cut;
            self.ids.observe(segment);
        }
    }

    /// Whether both ends agreed to SACK, as far as the SYNs or this receiver's ACKs tell.
    pub fn sack_with(&self, sender: &HostProfile) -> Option<bool> {
        let offer = |end: &HostProfile| {
            end.syn.filter(|syn| syn.sack_permitted || !syn.options_cut).map(|s| s.sack_permitted)
        };
        match (offer(self), offer(sender)) {
            _ if self.sends_sack => Some(true),
            (Some(true), Some(true)) => Some(true),
            (Some(false), _) | (_, Some(false)) => Some(false),
            _ => None,
        }
    }

    /// The shift of this end's window. It applies only if both ends offer one (RFC 7323).
    pub fn window_scale_with(&self, other: &HostProfile) -> Option<u8> {
        let declined = |end: &HostProfile| {
            end.syn.is_some_and(|syn| syn.window_scale.is_none() && !syn.options_cut)
        };
        if declined(self) || declined(other) { Some(0) } else { self.syn?.window_scale }
    }

    /// Whether the SYN-ACK accepted Accurate ECN (RFC 9768), or with none, the packets show it.
    pub fn accurate_ecn_with(&self, other: &HostProfile) -> bool {
        match self.syn.iter().chain(&other.syn).find(|syn| syn.has(ACK)) {
            Some(answer) => answer.has(AE) || answer.flags & (CWR | ECE) == CWR,
            None => self.counts_marks || other.counts_marks,
        }
    }

    /// Which of two packets of this end was sent first, and which field shows it.
    #[inline]
    pub(super) fn send_order(
        &self,
        one: SendStamp,
        other: SendStamp,
    ) -> Option<(Ordering, OrderedBy)> {
        match (one.tsval, other.tsval) {
            (Some(a), Some(b)) if a != b => Some(((a - b).cmp(&0), OrderedBy::Timestamp)),
            _ => {
                let step = self.ids.steps(other.ip_id, one.ip_id)?;
                (step != 0).then_some((step.cmp(&0), OrderedBy::IpId))
            }
        }
    }
}

/// What an end has shown of Multipath TCP (RFC 8684).
#[derive(Clone, Default)]
pub struct Subflow {
    /// On its data, and not only offered in a handshake.
    is_in_use: bool,
    /// The latest that it showed, or 0.
    mapping: u8,
    has_siblings: bool,
}

impl Subflow {
    #[cold]
    fn observe(&mut self, segment: &Segment) {
        self.is_in_use |= segment.len > 0;
        if let mapping @ 1.. = segment.marks & MAPPING {
            self.has_siblings |= mapping == MAPPING || ![0, mapping].contains(&self.mapping);
            self.mapping = mapping;
        }
        // With its mapping cut off, there is no telling.
        self.has_siblings |= segment.len > 0 && segment.options_cut && self.mapping == 0;
    }

    /// The value of `flows.multipath`, given the other end's.
    pub fn name(&self, other: &Self) -> Option<&'static str> {
        let name = if self.has_siblings || other.has_siblings { "shared" } else { "alone" };
        (self.is_in_use || other.is_in_use).then_some(name)
    }
}

/// The fields of a packet that tell when it was sent.
#[derive(Clone, Copy, Default)]
pub struct SendStamp {
    pub tsval: Option<Seq>,
    pub ip_id: u16,
}

impl SendStamp {
    pub fn of(segment: &Segment) -> Self {
        Self { tsval: segment.timestamps.map(|stamps| stamps.value), ip_id: segment.ip_id }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OrderedBy {
    Timestamp,
    IpId,
}

/// Learns whether IP ids count up. Hosts also make them zero, constant or random (RFC 6864).
#[derive(Clone, Default)]
pub struct IpIds {
    last: Option<(u16, Seq)>,
    pairs: u32,
    changed: u32,
    by_one: u32,
    /// Pairs that rose a little, in network byte order and in the other (old Windows).
    rose: [u32; 2],
}

impl IpIds {
    /// A host-wide counter also advances for other connections.
    const SMALL_STEP: u16 = 200;
    const ENOUGH_PAIRS: u32 = 128;

    /// Only segments that advance the stream are sure to be in the order of sending.
    #[inline]
    fn observe(&mut self, segment: &Segment) {
        let position = segment.end_seq() + segment.ack.0;
        if let Some((id, last)) = self.last {
            if !position.is_after(last) {
                return;
            }
            let step = segment.ip_id.wrapping_sub(id);
            let swapped = segment.ip_id.swap_bytes().wrapping_sub(id.swap_bytes());
            self.pairs += 1;
            self.changed += u32::from(step != 0);
            self.by_one += u32::from(step == 1);
            self.rose[0] += u32::from((1..=Self::SMALL_STEP).contains(&step));
            self.rose[1] += u32::from((1..=Self::SMALL_STEP).contains(&swapped));
        }
        self.last = Some((segment.ip_id, position));
    }

    /// Keep what was learnt, to go through the same segments again.
    pub fn rewind(&mut self) {
        self.last = None;
    }

    pub fn vary(&self) -> bool {
        self.changed > self.pairs / 2
    }

    /// Whether the counter belongs to this connection alone, so that a gap is a missing packet.
    pub fn are_consecutive(&self) -> bool {
        self.pairs >= 16 && self.by_one > self.pairs - self.pairs / 8
    }

    /// How far the counter moved between two ids, if it is a counter and cannot have wrapped.
    #[inline]
    pub fn steps(&self, from: u16, to: u16) -> Option<i64> {
        let counts = |rose: u32| rose >= 2 && rose >= self.pairs - self.pairs / 4;
        let step = if counts(self.rose[0]) {
            to.wrapping_sub(from)
        } else if counts(self.rose[1]) {
            to.swap_bytes().wrapping_sub(from.swap_bytes())
        } else {
            return None;
        };
        Some(i64::from(step as i16)).filter(|step| step.abs() < 1 << 14)
    }
}
