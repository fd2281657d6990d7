//! Recognises the retransmission of a flight's last packets that were lost upstream.
//!
//! No later data leaves a hole behind them, so it looks like new data. Two things can give it
//! away: a bare ACK or FIN whose number had shown the bytes to be sent, and the IP ids that the
//! lost packets used up.

use std::cmp::Ordering;
use std::ops::Range;

use super::context::Context;
use super::host::SendStamp;
use super::observation::TailLoss;
use super::path::Vantage;
use crate::segment::Segment;
use crate::seq::Offset;
use crate::time::Nanos;

#[derive(Default)]
pub struct TailLossDetector {
    /// A packet with no data showed that the stream had reached this offset.
    announced: Option<(Offset, SendStamp, Nanos)>,
    /// The IP id of the sender's latest packet, unless it may have sent bare ACKs since.
    last_id: Option<u16>,
    last_len: u32,
    /// The ids have run on through a silence, so no other connection draws on them.
    ids_are_private: bool,
}

impl TailLossDetector {
    /// Any packet from the sender has been dealt with.
    #[inline(always)]
    pub fn on_segment(&mut self, segment: &Segment) {
        self.last_id = Some(segment.ip_id);
    }

    #[inline(always)]
    pub fn on_reply(&mut self, segment: &Segment) {
        if segment.len > 0 {
            self.last_id = None;
        }
    }

    /// Whether the latest new data filled its segments, so that the sender had more.
    pub fn was_full(&self, mss: i64) -> bool {
        self.last_len > 0 && i64::from(self.last_len) % mss == 0
    }

    pub fn announce(&mut self, offset: Offset, segment: &Segment) {
        if self.announced.is_none_or(|(known, ..)| offset > known) {
            self.announced = Some((offset, SendStamp::of(segment), segment.time));
        }
    }

    /// Whether a packet beyond all others is a retransmission. `skipped` lies just before it,
    /// and `was_silent` says that all else had been acknowledged for well over a round trip.
    #[inline(always)]
    pub fn detect(
        &mut self,
        segment: &Segment,
        skipped: &Range<Offset>,
        was_silent: bool,
        context: &Context,
    ) -> Option<TailLoss> {
        let last_len = std::mem::replace(&mut self.last_len, segment.len);
        let evidence = if self.announced.is_some()
            && self.follows_announcement(segment, skipped.end, context)
        {
            "was sent after a bare ACK or FIN that lay beyond it"
        } else if was_silent && self.ids_are_missing(segment, skipped, last_len, context) {
            "follows a silence, with a gap in the IP ids that no hole explains"
        } else {
            return None;
        };
        Some(TailLoss { evidence, leaves_hole: !skipped.is_empty(), was_silent })
    }

    #[cold]
    fn follows_announcement(
        &mut self,
        segment: &Segment,
        start: Offset,
        context: &Context,
    ) -> bool {
        self.announced = self.announced.filter(|&(end, ..)| start < end);
        self.announced.is_some_and(|(_, stamp, time)| {
            match context.sender.send_order(SendStamp::of(segment), stamp) {
                Some((order, _)) => order == Ordering::Greater,
                None => context.path.rtt().is_some_and(|rtt| segment.time - time >= rtt),
            }
        })
    }

    #[cold]
    fn ids_are_missing(
        &mut self,
        segment: &Segment,
        skipped: &Range<Offset>,
        last_len: u32,
        context: &Context,
    ) -> bool {
        let ids = &context.sender.ids;
        let step = self.last_id.and_then(|last| ids.steps(last, segment.ip_id));
        self.ids_are_private |= step == Some(1);
        // After a short segment, the silence may be the application's and the ids another's.
        (self.ids_are_private || i64::from(last_len) == context.mss)
            && i64::from(last_len) <= context.mss
            && ids.are_consecutive()
            && matches!(context.vantage(), Vantage::Receiver | Vantage::Middle)
            && match skipped.end - skipped.start {
                0 => step > Some(1),
                // A probe, after the hole and its own original. Any more is a gap in the capture.
                bytes => bytes % context.mss == 0 && step == Some(bytes / context.mss + 2),
            }
    }
}
