//! Replays what the sender did, in the order in which it happened there.

use std::ops::Range;

use super::{Context, Flow};
use crate::segment::Segment;
use crate::seq::Offset;
use crate::tcp::epoch::Reduction;
use crate::tcp::events::{self, Kind};
use crate::tcp::mss::segments;
use crate::tcp::path::Vantage;
use crate::tcp::recovery::Cause;
use crate::tcp::rounds::Sending;
use crate::tcp::sender::Feedback;

impl Flow {
    /// The ACK reaches the sender.
    #[inline(always)]
    pub(super) fn tell_sender(&mut self, feedback: Feedback, context: &Context) {
        self.view.on_ack(feedback, self.recovery.active == Some(Cause::Fast), context);
        self.mark_pending = feedback.reports_mark && self.recovery.active.is_none();
        self.recovery.on_ack(&self.view);
        if self.recovery.active.is_none() && !feedback.is_duplicate && self.view.duplicates == 0 {
            self.view.departed = 0;
        }
        self.rounds.on_ack(&self.view, self.recovery.active, context);
    }

    /// Bring the sender's view to the moment at which it sent `segment`.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, segment: &Segment, is_response: bool, context: &Context) {
        let shortest = context.upstream().unwrap_or(0);
        if context.vantage() == Vantage::Sender && self.transit.is_empty() {
            self.view.now = self.view.now.max(segment.time - (shortest - (shortest >> 1)));
            return;
        }
        let lag = self.transit.lag(segment, context);
        // A response to loss or to a mark is proof of the report, so all that could be known is.
        let least_lag = if is_response { lag.min(shortest) } else { lag };
        while let Some(feedback) = self.transit.next_known(segment, least_lag) {
            self.tell_sender(feedback, context);
        }
        self.view.now = self.view.now.max(segment.time - lag.max(shortest) + shortest / 2);
    }

    /// The sender reacts to a loss or a mark at `offset`, which may begin an episode.
    pub(super) fn respond(
        &mut self,
        segment: &Segment,
        cause: Cause,
        offset: Offset,
        evidence: &'static str,
        context: &mut Context,
    ) {
        if !self.recovery.respond(cause, offset, &self.view) {
            return;
        }
        let kind = match cause {
            Cause::Fast => Kind::FastRecovery,
            Cause::Timeout => Kind::TimeoutRecovery,
            _ => Kind::EcnReduction,
        };
        self.tally.fast_episodes += i64::from(kind == Kind::FastRecovery);
        self.tally.timeout_episodes += i64::from(kind == Kind::TimeoutRecovery);
        events::emit(context, segment, kind, evidence);
        let reported = self.board.first_report(offset).filter(|_| cause == Cause::Fast);
        // Two segments beyond the window go out on the first duplicate ACKs (RFC 3042). On a
        // path that reorders, the sender waits for an unknown number more.
        let is_orderly = self.tally.reordered * 100 <= self.arrivals.count();
        let window = (segments(self.view.high - offset, context.unit) - 2) as f64;
        let window = reported.filter(|_| is_orderly).and(Some(window));
        let reduction = Reduction { frame: segment.frame, time: self.view.now, cause, window };
        self.rounds.on_reduction(reduction, &self.view, context);
    }

    /// The sender puts `bytes` on the wire.
    #[inline(always)]
    pub(super) fn send(&mut self, bytes: &Range<Offset>, is_resend: bool, context: &mut Context) {
        let view = &mut self.view;
        let old_high = view.high;
        if old_high <= view.una || is_resend && bytes.start <= view.una {
            view.timer_start = view.now;
        }
        view.high = old_high.max(bytes.end);
        let outstanding = view.high - view.una;
        let mut fills_receiver_window = false;
        if let Some(ack) = &view.ack {
            let (window, (shift, is_known)) = (i64::from(ack.window), &mut self.scale);
            while !*is_known && *shift < 14 && window > 0 && window << *shift < outstanding {
                *shift += 1;
            }
            fills_receiver_window = (window << *shift) - outstanding < context.unit;
        }
        let sending = Sending {
            bytes: bytes.end - bytes.start,
            pipe: self.recovery.pipe(bytes, is_resend, view, context.unit),
            old_high,
            fills_receiver_window,
            episode: self.recovery.active,
        };
        self.rounds.on_send(&sending, view, context);
    }
}
