//! Keeps each retransmission until the ACKs have shown whether it was spurious.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;

use super::context::Context;
use super::holes::HoleOpener;
use super::host::SendStamp;
use super::observation::{Listener, Observation, Outcome, Retransmission, Spurious, TailLoss};
use super::path::Vantage;
use super::scoreboard::{AckUpdate, Scoreboard};
use super::sent::SentSegment;
use crate::ranges::MAX_GAPS;
use crate::segment::Segment;
use crate::seq::{Offset, Seq};
use crate::time::{MILLISECOND, Nanos};

/// How many retransmissions below a range may still reach into it, or be copies of it.
const NEIGHBOURS: usize = 16;

/// Where a retransmission's bytes lie, with the evidence that it is one.
#[derive(Clone, Copy)]
pub enum Found {
    SeenBefore(&'static str),
    InHole(HoleOpener, &'static str),
    BeyondStream(TailLoss),
}

impl Found {
    pub fn tail_loss(self) -> Option<TailLoss> {
        if let Self::BeyondStream(tail_loss) = self { Some(tail_loss) } else { None }
    }
}

struct Waiting {
    outcome: Outcome,
    tsval: Option<Seq>,
    /// The timestamp of the first transmission, if that was seen.
    original_tsval: Option<Seq>,
    /// Set if it filled a hole whose original may yet arrive.
    filled: Option<HoleOpener>,
    acked_at: Option<Nanos>,
    is_dsacked: bool,
}

#[derive(Default)]
pub struct Retransmissions {
    /// By first byte, then by time.
    waiting: VecDeque<Waiting>,
    count: i64,
    reach: Option<Offset>,
    acked_bytes: i64,
    /// The latest to be sent and when it passed, while an original may yet follow it.
    latest: Option<(SendStamp, Nanos)>,
}

impl Retransmissions {
    pub fn count(&self) -> i64 {
        self.count
    }

    /// Bytes of retransmissions that have been acknowledged, ever.
    pub fn acked_bytes(&self) -> i64 {
        self.acked_bytes
    }

    /// Whether any bytes above `offset` have ever been retransmitted.
    #[inline]
    pub fn reach_above(&self, offset: Offset) -> bool {
        self.reach.is_some_and(|reach| reach > offset)
    }

    /// The lowest is then settled on the evidence so far.
    pub fn is_crowded(&self) -> bool {
        self.waiting.len() > MAX_GAPS
    }

    /// Whether any that is not yet settled carried some of `bytes`.
    #[inline]
    pub fn overlap(&self, bytes: &Range<Offset>) -> bool {
        self.first_overlapping(bytes).is_some()
    }

    /// If a retransmission brought `bytes` into a hole: when, and what had opened the hole.
    pub fn hole_filled_by(&self, bytes: &Range<Offset>) -> Option<(Nanos, HoleOpener)> {
        let first = self.first_overlapping(bytes)?;
        Some((first.outcome.at.time, first.filled?))
    }

    /// Keep a retransmission, with the signs so far that it is spurious. `dupacks` is set if its
    /// bytes were a gap that has closed.
    pub fn add(
        &mut self,
        retransmission: &Retransmission,
        found: Found,
        original: Option<&SentSegment>,
        dupacks: Option<i64>,
        scoreboard: &Scoreboard,
        context: &Context,
    ) {
        let &Retransmission { id, segment, ref bytes, high, .. } = retransmission;
        let (filled, evidence) = match found {
            Found::SeenBefore(evidence) => (None, evidence),
            Found::InHole(opener, evidence) => (Some(opener), evidence),
            Found::BeyondStream(tail_loss) => (None, tail_loss.evidence),
        };
        let is_acked = scoreboard.has(bytes);
        let (spurious, is_premature) = if retransmission.tail_loss.is_some() {
            (None, false)
        } else if is_acked && (filled.is_none() || dupacks.is_none()) {
            (Some(Spurious::AlreadyAcked), false)
        } else if filled.is_none() && context.is_on_receiving_host() {
            (Some(Spurious::DiscardedByHost), false)
        } else {
            // Without SACK, what lies beyond a hole is never reported.
            let is_unreported =
                context.has_sack() != Some(true) && scoreboard.una() < Some(bytes.start);
            let was_seen = filled.is_none() && context.vantage() == Vantage::Receiver;
            let downstream = context.downstream().unwrap_or(0);
            (
                (was_seen && is_unreported).then_some(Spurious::ReachedReceiver),
                original.is_some_and(|sent| segment.time - sent.time < downstream / 2),
            )
        };
        let (at, stamp) = (segment.into(), SendStamp::of(segment));
        let outcome = Outcome {
            id,
            at,
            bytes: bytes.clone(),
            high,
            evidence,
            spurious,
            is_premature,
            dupacks,
        };
        let waiting = Waiting {
            outcome,
            tsval: stamp.tsval,
            original_tsval: original.and_then(|sent| sent.tsval),
            filled,
            acked_at: is_acked.then_some(segment.time),
            is_dsacked: false,
        };
        let place = self.waiting.partition_point(|other| other.outcome.bytes.start <= bytes.start);
        self.waiting.insert(place, waiting);
        self.count += 1;
        self.reach = self.reach.max(Some(bytes.end));
        if self.latest.is_none_or(|(latest, _)| !was_sent_before(stamp, latest, context)) {
            self.latest = Some((stamp, segment.time));
        }
    }

    /// If a retransmission overtook this new data, by how long.
    #[inline(always)]
    pub fn overtook(&mut self, segment: &Segment, context: &Context) -> Option<Nanos> {
        let (stamp, time) = self.latest?;
        let (lateness, rtt) = (segment.time - time, context.current_rtt());
        if lateness > rtt {
            self.latest = None;
        }
        (lateness < rtt && was_sent_before(SendStamp::of(segment), stamp, context))
            .then_some(lateness)
    }

    /// The original of `bytes` has arrived after all.
    pub fn on_original(&mut self, bytes: &Range<Offset>) {
        for waiting in self.overlapping(bytes) {
            waiting.outcome.spurious.get_or_insert(Spurious::OriginalArrived);
            waiting.filled = None;
        }
    }

    #[inline(always)]
    pub fn on_ack(
        &mut self,
        ack: &Segment,
        update: &AckUpdate,
        scoreboard: &Scoreboard,
        context: &Context,
        listener: &mut impl Listener,
    ) {
        for bytes in scoreboard.delivered() {
            if self.reach_above(bytes.start) {
                self.on_delivery(bytes, ack, update.old_una, scoreboard, context, listener);
            }
        }
        if let Some(bytes) = &update.dsack {
            self.on_dsack(bytes);
            listener.on(Observation::Dsack, context);
        }
    }

    /// `ack` is the first to report `bytes`.
    #[inline(never)]
    fn on_delivery(
        &mut self,
        bytes: &Range<Offset>,
        ack: &Segment,
        old_una: Offset,
        scoreboard: &Scoreboard,
        context: &Context,
        listener: &mut impl Listener,
    ) {
        let downstream = context.downstream().unwrap_or(0);
        // The shortest delay so far need not be the shortest there is, least of all on a LAN.
        let too_soon = downstream - (downstream / 5).max(MILLISECOND);
        let echo = ack.timestamps.map(|stamps| stamps.echo);
        let mut acked_bytes = 0;
        let is_newly_acked = |waiting: &&mut Waiting| {
            waiting.acked_at.is_none() && scoreboard.has(&waiting.outcome.bytes)
        };
        for waiting in self.overlapping(bytes).filter(is_newly_acked) {
            waiting.acked_at = Some(ack.time);
            let outcome = &mut waiting.outcome;
            outcome.dupacks = scoreboard.closed_gap(outcome.bytes.start).map(|gap| gap.dupacks);
            acked_bytes += outcome.bytes.end - outcome.bytes.start;
            // The echo is that of the segment that moved the left edge (RFC 3522).
            let moved_edge = outcome.bytes.start == old_una && scoreboard.una() > Some(old_una);
            let echoes_original = echo == waiting.original_tsval && echo != waiting.tsval;
            if moved_edge && echo.is_some() && echoes_original {
                outcome.spurious.get_or_insert(Spurious::Eifel);
            } else if ack.time - outcome.at.time < too_soon {
                outcome.spurious.get_or_insert(Spurious::AckedTooSoon);
            }
            listener.on(Observation::RetransmissionAcked(outcome), context);
        }
        self.acked_bytes += acked_bytes;
    }

    /// One DSACK accounts for one copy of each byte: the latest that has none yet.
    pub fn on_dsack(&mut self, bytes: &Range<Offset>) {
        let mut below = Offset::MAX;
        for waiting in self.overlapping(bytes).rev().filter(|waiting| !waiting.is_dsacked) {
            // A retransmission of which only a part was there already was still needed.
            let Range { start, end } = waiting.outcome.bytes;
            if end <= below && 2 * (bytes.end - bytes.start) > end - start {
                below = start;
                waiting.is_dsacked = true;
                waiting.outcome.spurious.get_or_insert(Spurious::Dsack);
            }
        }
    }

    /// Report, lowest first, those whose end and latest evidence satisfy `is_settled`.
    pub fn settle(
        &mut self,
        is_settled: impl Fn(Offset, Nanos) -> bool,
        context: &Context,
        listener: &mut impl Listener,
    ) {
        while let Some(Waiting { outcome, acked_at, .. }) = self.waiting.front()
            && (is_settled(outcome.bytes.end, acked_at.unwrap_or(outcome.at.time))
                || self.is_crowded())
        {
            listener.on(Observation::RetransmissionSettled(outcome), context);
            self.waiting.pop_front();
        }
    }

    #[inline]
    fn first_overlapping(&self, bytes: &Range<Offset>) -> Option<&Waiting> {
        let search =
            || self.waiting.range(self.near(bytes)).find(|waiting| waiting.overlaps(bytes));
        self.reach_above(bytes.start).then(search)?
    }

    fn overlapping(
        &mut self,
        bytes: &Range<Offset>,
    ) -> impl DoubleEndedIterator<Item = &mut Waiting> {
        let near = self.near(bytes);
        self.waiting.range_mut(near).filter(|waiting| waiting.overlaps(bytes))
    }

    fn near(&self, bytes: &Range<Offset>) -> Range<usize> {
        let from = self.waiting.partition_point(|other| other.outcome.bytes.start < bytes.start);
        let to = self.waiting.partition_point(|other| other.outcome.bytes.start < bytes.end);
        from.saturating_sub(NEIGHBOURS)..to.max(from)
    }
}

impl Waiting {
    fn overlaps(&self, bytes: &Range<Offset>) -> bool {
        self.outcome.bytes.start < bytes.end && bytes.start < self.outcome.bytes.end
    }
}

fn was_sent_before(one: SendStamp, other: SendStamp, context: &Context) -> bool {
    matches!(context.sender.send_order(one, other), Some((Ordering::Less, _)))
}
