//! The sequence numbers that a connection has used, and whether a segment's are among them.

use crate::segment::{ACK, FIN, RST, SYN, Segment};
use crate::seq::Seq;

/// A segment this far below the end of a stream, or this far beyond, is taken for a part of it.
const USUAL_BELOW: u32 = 1 << 24;
const USUAL_BEYOND: u32 = 1 << 20;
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

/// What every packet touches comes first.
#[derive(Default)]
#[repr(C)]
pub struct Numbers {
    /// The highest of each side.
    reach: [Seq; 2],
    ends: [End; 2],
}

impl Numbers {
    pub fn has_handshake(&self) -> bool {
        self.ends.iter().all(|end| end.from_syn)
    }

    pub fn are_known(&self) -> bool {
        self.ends.iter().all(|end| end.first.is_some())
    }

    pub fn are_finished(&self) -> bool {
        self.ends.iter().all(|end| end.finished)
    }

    /// Whether both numbers of a segment lie near the ends of the streams, which must be known.
    #[inline(always)]
    pub fn are_near(&self, segment: &Segment, side: usize) -> bool {
        let is_near = |number: Seq, reach: Seq| {
            (number + USUAL_BELOW).0.wrapping_sub(reach.0) <= USUAL_BELOW + USUAL_BEYOND
        };
        is_near(segment.seq, self.reach[side & 1]) && is_near(segment.ack, self.reach[!side & 1])
    }

    /// For a segment that is near.
    #[inline(always)]
    pub fn advance(&mut self, segment: &Segment, side: usize) {
        for (side, number) in [(side & 1, segment.seq), (!side & 1, segment.ack)] {
            if number.is_after(self.reach[side]) {
                self.reach[side] = number;
            }
        }
    }

    /// For any segment.
    pub fn note(&mut self, segment: &Segment, side: usize) {
        self.ends[side].finished |= segment.has(FIN);
        for (owner, number) in shown(segment, side) {
            let end = &mut self.ends[owner];
            if end.first.is_none() {
                (end.first, end.from_syn) = (Some(number), owner == side && segment.has(SYN));
                self.reach[owner] = number;
            } else if number.is_after(self.reach[owner]) || self.is_foreign(owner, number) {
                self.reach[owner] = number;
            }
        }
    }

    /// How far the numbers of a segment are from the ends of the streams, where those are known.
    pub fn distance(&self, segment: &Segment, side: usize) -> i64 {
        let known = shown(segment, side).filter(|&(owner, _)| self.ends[owner].first.is_some());
        known.map(|(owner, number)| (number - self.reach[owner]).abs()).sum()
    }

    /// Whether a segment has a number that is neither used nor soon to be used.
    pub fn are_foreign(&self, segment: &Segment, side: usize) -> bool {
        shown(segment, side).any(|(owner, number)| self.is_foreign(owner, number))
    }

    fn is_foreign(&self, owner: usize, number: Seq) -> bool {
        let (end, reach) = (self.ends[owner], self.reach[owner]);
        let Some(first) = end.first else { return false };
        let before_first = if end.from_syn { 1 } else { USUAL_BELOW };
        let used = i64::from(reach.0.wrapping_sub(first.0)) + i64::from(before_first);
        !(-used..=USUAL_BEYOND.into()).contains(&(number - reach))
    }

    /// Whether a segment with SYN set has another initial number than the one that was seen or,
    /// with none seen, cannot be the connection's own.
    pub fn exclude_syn(&self, syn: &Segment, side: usize, is_closed: bool) -> bool {
        // A server may answer one SYN with several initial sequence numbers, so a SYN-ACK is
        // judged by the number that it acknowledges. That may include Fast Open data.
        let (end, number, slack) = match syn.has(ACK) {
            true => (self.ends[1 - side], syn.ack, i64::from(u16::MAX)),
            false => (self.ends[side], syn.data_seq(), 0),
        };
        match end.first {
            Some(first) if end.from_syn => !(0..=slack).contains(&(number - first)),
            Some(first) => is_closed || !(0..=LATE_SYN_BYTES).contains(&(first - number)),
            None => is_closed,
        }
    }
}

/// The numbers in a segment that mean something, each with the side whose stream it counts.
fn shown(segment: &Segment, side: usize) -> impl Iterator<Item = (usize, Seq)> + use<> {
    let own = (!segment.has(RST)).then_some((side, segment.data_seq()));
    own.into_iter().chain(segment.has(ACK).then_some((1 - side, segment.ack)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn own_numbers_are_never_foreign_and_shifted_ones_always(
            first: u32, peer: u32,
            steps in prop::collection::vec(0..USUAL_BEYOND, 1..200),
            resent: prop::sample::Index,
            shift in 1u32 << 28..15 << 28,
        ) {
            let data = |seq| Segment { seq, ack: Seq(peer), flags: ACK, ..Segment::default() };
            let (mut numbers, mut sent) = (Numbers::default(), vec![Seq(first)]);
            numbers.note(&data(Seq(first)), 0);
            for step in steps {
                let next = data(sent[sent.len() - 1] + step);
                prop_assert!(numbers.are_near(&next, 0) && !numbers.are_foreign(&next, 0));
                numbers.advance(&next, 0);
                sent.push(next.seq);
            }
            prop_assert!(!numbers.are_foreign(&data(*resent.get(&sent)), 0));
            prop_assert!(numbers.are_foreign(&data(sent[sent.len() - 1] + shift), 0));
        }
    }
}
