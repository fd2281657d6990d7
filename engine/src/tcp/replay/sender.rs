//! Replays one direction of a connection as its sender lived it.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::acks_in_flight::AcksInFlight;
use super::event::{Cause, Reduction, SenderEvent, SenderListener, Settled, Transmission};
use super::recovery::Recovery;
use super::state::SenderState;
use super::stops::{Flight, Offer};
use super::upstream::UpstreamDelay;
use crate::segment::{CWR, SYN, Segment};
use crate::seq::Offset;
use crate::tcp::observe::{
    Ack, Context, Observation, Outcome, Retransmission, Spurious, Vantage, segments,
};
use crate::time::Nanos;

/// Segments beyond the window that go out on the first duplicate ACKs (RFC 3042).
const LIMITED_TRANSMIT: i64 = 2;
/// With offload, Linux waits for room for a whole burst, unless a third of the window is free
/// (`tcp_tso_should_defer`). That near the edge cwnd may be the limit too, so less is allowed for.
const DEFERRAL_DIVISOR: i64 = 8;
/// The way to the sender and back may be shorter than its shortest sample by this part of it.
const JITTER_DIVISOR: i64 = 16;

/// The sender's reaction to a loss or a mark, which may begin an episode.
struct Response {
    cause: Cause,
    evidence: &'static str,
    /// The data sent since this offset is the window, and so many segments more.
    window_from: Option<(Offset, i64)>,
}

#[derive(Default)]
pub struct Sender {
    state: SenderState,
    acks: AcksInFlight,
    upstream: UpstreamDelay,
    recovery: Recovery,
    /// The cause of each retransmission that is not yet settled, by its id.
    causes: HashMap<i64, Cause, FixedState>,
    /// What the packet in hand responds to, between its classification and its sending.
    response: Option<Response>,
    has_accurate_ecn: bool,
    /// `una` before the report of a mark to which the sender has not yet responded.
    pending_mark: Option<Offset>,
}

impl Sender {
    pub fn new(context: &Context) -> Self {
        Self {
            state: SenderState::new(context),
            has_accurate_ecn: context.receiver.accurate_ecn_with(context.sender),
            ..Self::default()
        }
    }

    pub fn state(&self) -> &SenderState {
        &self.state
    }

    #[inline(always)]
    pub fn on(
        &mut self,
        observation: Observation,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        match observation {
            Observation::Ack { segment, ack, .. } => self.on_ack(segment, *ack, context, listener),
            Observation::Echo { segment, delay } => self.on_echo(segment, delay, context, listener),
            Observation::Retransmission(retransmission) => {
                self.on_retransmission(retransmission, context, listener);
            }
            Observation::Sent { segment, bytes, is_retransmission } => {
                let response = match is_retransmission {
                    true => self.response.take(),
                    false => self.on_new_data(segment, context, listener),
                };
                if let Some(response) = response {
                    self.respond(segment, bytes.start, response, context, listener);
                }
                self.send(segment, bytes, is_retransmission, context, listener);
            }
            Observation::RetransmissionAcked(outcome) if self.spurious(outcome).is_some() => {
                listener.on(SenderEvent::SpuriousReported, &self.state, context);
            }
            Observation::Dsack => listener.on(SenderEvent::SpuriousReported, &self.state, context),
            Observation::RetransmissionSettled(outcome) => {
                let spurious = self.spurious(outcome);
                let cause = self.causes.remove(&outcome.id).unwrap_or(Cause::Unknown);
                let settled = Settled { outcome, cause, spurious };
                listener.on(SenderEvent::RetransmissionSettled(&settled), &self.state, context);
            }
            _ => {}
        }
    }

    /// Let the ACKs arrive that no data has followed.
    pub fn finish(&mut self, context: &Context, listener: &mut impl SenderListener) {
        while let Some(ack) = self.acks.pop() {
            self.receive(ack, context, listener);
        }
    }

    /// An ACK passes the capture point.
    #[inline(always)]
    fn on_ack(
        &mut self,
        segment: &Segment,
        mut ack: Ack,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        // The window in a SYN is never scaled.
        if segment.has(SYN) {
            ack.window >>= self.state.window_scale().unwrap_or(0);
        } else {
            self.state.scale.on_ack(&ack, context.mss);
        }
        if context.vantage() == Vantage::Sender && self.acks.is_empty() {
            self.receive(ack, context, listener);
        } else {
            self.acks.push(ack);
        }
    }

    /// An ACK reaches the sender.
    #[inline(always)]
    fn receive(&mut self, ack: Ack, context: &Context, listener: &mut impl SenderListener) {
        let old_una = self.state.una();
        let before = self.pending_mark.unwrap_or(old_una);
        self.state.on_ack(ack, self.recovery.episode() == Some(Cause::Fast), context);
        self.pending_mark =
            (ack.reports_mark && self.recovery.episode().is_none()).then_some(before);
        self.recovery.on_ack(&ack, old_una, &self.state, context);
        let episode = self.recovery.episode();
        if episode.is_none() {
            self.state.on_ack_outside_recovery();
        }
        listener.on(SenderEvent::Ack { episode }, &self.state, context);
    }

    #[inline(always)]
    fn on_echo(
        &mut self,
        segment: &Segment,
        delay: Nanos,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        if let Some(shortest) = context.upstream()
            && self.upstream.on_echo(delay, segment.time, shortest)
        {
            let queueing = self.upstream.queueing(segment);
            let without_wait = queueing.map_or(delay, |queueing| delay.min(shortest + queueing));
            listener.on(SenderEvent::UpstreamSample { delay, without_wait }, &self.state, context);
        }
    }

    /// Returns the response to a mark, if this packet is the first to show one.
    #[inline(always)]
    fn on_new_data(
        &mut self,
        segment: &Segment,
        context: &Context,
        listener: &mut impl SenderListener,
    ) -> Option<Response> {
        self.catch_up(segment, segment.has(CWR), context, listener);
        let marked = self.pending_mark.take_if(|_| segment.has(CWR) || self.has_accurate_ecn)?;
        let evidence = "the sender answered an ECN echo";
        let window_from =
            segment.has(CWR).then_some((marked, 0)).filter(|_| !self.has_accurate_ecn);
        Some(Response { cause: Cause::Ecn, evidence, window_from })
    }

    fn on_retransmission(
        &mut self,
        retransmission: &Retransmission,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        let &Retransmission { id, segment, ref bytes, silence, tail_loss, .. } = retransmission;
        let of_tail = tail_loss.map(|tail_loss| {
            self.state.on_unseen_data(bytes.end);
            (self.recovery.tail_loss_cause(tail_loss, silence), tail_loss.evidence)
        });
        self.catch_up(segment, true, context, listener);
        let (cause, evidence) =
            of_tail.unwrap_or_else(|| self.recovery.cause(retransmission, &self.state, context));
        self.causes.insert(id, cause);
        // On a path that reorders, the sender waits for an unknown number of duplicate ACKs.
        let shows_window = cause == Cause::Fast
            && retransmission.was_lowest_missing
            && !retransmission.path_reorders;
        let window_from = shows_window.then_some((bytes.start, LIMITED_TRANSMIT));
        self.response = Some(Response { cause, evidence, window_from });
    }

    /// Bring the state to the moment at which the sender sent `segment`.
    #[inline(always)]
    fn catch_up(
        &mut self,
        segment: &Segment,
        is_response: bool,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        let shortest = context.upstream().unwrap_or(0);
        if context.vantage() == Vantage::Sender && self.acks.is_empty() {
            return self.state.advance_to(segment.time - (shortest - (shortest >> 1)));
        }
        let lag = self.upstream.lag(segment, context);
        // A response to loss or to a mark is proof of the report, so all that could be known is.
        let least_lag = if is_response { lag.min(shortest) } else { lag };
        while let Some(ack) = self.acks.pop_arrived(segment, least_lag) {
            self.receive(ack, context, listener);
        }
        self.state.advance_to(segment.time - lag.max(shortest) + shortest / 2);
    }

    /// `segment`, which starts at `offset`, is a response.
    fn respond(
        &mut self,
        segment: &Segment,
        offset: Offset,
        Response { cause, evidence, window_from }: Response,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        if self.recovery.respond(cause, offset, &self.state, context) {
            let sent_since = |from: Offset| segments(self.state.high() - from, context.mss);
            let window = window_from.map(|(from, extra)| (sent_since(from) - extra) as f64);
            let (at, time) = (segment.into(), self.state.now());
            let reduction = Reduction { at, time, cause, evidence, window };
            listener.on(SenderEvent::Reduction(&reduction), &self.state, context);
        }
    }

    /// The sender puts `bytes` on the wire.
    #[inline(always)]
    fn send(
        &mut self,
        segment: &Segment,
        bytes: &Range<Offset>,
        is_retransmission: bool,
        context: &Context,
        listener: &mut impl SenderListener,
    ) {
        let old_high = self.state.high();
        self.state.on_send(bytes, is_retransmission);
        if !self.state.scale.is_stated() && self.state.high() > old_high {
            self.learn_window_scale(segment, context);
        }
        let length = bytes.end - bytes.start;
        let transmission = Transmission {
            bytes: length,
            pipe: self.recovery.pipe(bytes, is_retransmission, &self.state, context.mss),
            old_high,
            fills_receiver_window: self.is_window_full(length, context),
            episode: self.recovery.episode(),
        };
        listener.on(SenderEvent::Sent(&transmission), &self.state, context);
    }

    /// The sender has just sent new data in `segment`.
    #[inline(never)]
    fn learn_window_scale(&mut self, segment: &Segment, context: &Context) {
        // Unless the way to the sender is timed, the flight may be off by many segments.
        let is_timed = context.path.is_measured(context.side);
        let Some(window) = self.state.window().filter(|_| is_timed) else { return };
        let (una, high, next) = (self.state.una(), self.state.high(), self.acks.next());
        let may_have_arrived = |ack: &Ack| {
            let lag = context.upstream().unwrap_or(0);
            let is_unechoed =
                ack.tsval.zip(segment.timestamps).is_some_and(|(v, t)| v.is_after(t.echo));
            !is_unechoed && ack.time + lag - lag / JITTER_DIVISOR <= segment.time
        };
        self.state.scale.on_new_data(&Flight {
            bytes: segment.len.into(),
            mss: context.mss,
            high,
            offer: Offer { una, window },
            next_offer: next.map(|ack| Offer { una: ack.una, window: ack.window }),
            may_have_next: next.is_some_and(may_have_arrived),
            peer_data: segment.ack,
        });
    }

    /// Whether the receiver's window has no room for another packet of this length.
    #[inline(always)]
    fn is_window_full(&self, length: i64, context: &Context) -> bool {
        let Some(window) = self.state.window_bytes() else { return false };
        let free = window - (self.state.high() - self.state.una());
        // A short packet does not wait for room for a segment, which on loopback is a whole window.
        let least = if length < context.mss { 1 } else { context.mss };
        let burst = length.min(window / DEFERRAL_DIVISOR).max(least);
        // A flight well beyond the window shows only that an estimated RTT is too long.
        let is_credible = || {
            free > -burst.max(context.mss) || window == 0 || context.path.is_measured(context.side)
        };
        free < burst && is_credible()
    }

    /// A fast retransmission rests on a report, so one that came before any report was spurious.
    fn spurious(&self, outcome: &Outcome) -> Option<Spurious> {
        match outcome.is_premature && self.causes.get(&outcome.id) == Some(&Cause::Fast) {
            true => Some(Spurious::Premature),
            false => outcome.spurious,
        }
    }
}
