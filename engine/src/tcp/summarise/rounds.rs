//! Divides a flow into round trips as its sender lived them, and measures each.

use std::collections::VecDeque;
use std::ops::Range;

use super::levels::Levels;
use super::round::{LowerBound, Round};
use crate::seq::Offset;
use crate::tcp::observe::{Context, Vantage, segments};
use crate::tcp::replay::{Cause, SenderState, Transmission};
use crate::time::{MICROSECOND, Nanos};

/// How many rounds back a loss can still be placed in its round.
const REMEMBERED_ROUNDS: usize = 128;
/// Offload and jitter move a flight by up to this part of it, and a segment.
const RISE_DIVISOR: i64 = 10;
/// A host answers an ACK sooner than this. Data that comes later was released by a timer.
const RESPONSE_TIME: Nanos = 200 * MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Samples {
    sum: Nanos,
    count: i64,
}

impl Samples {
    #[inline(always)]
    fn add(&mut self, sample: Nanos) {
        (self.sum, self.count) = (self.sum + sample, self.count + 1);
    }

    fn mean(&self) -> Option<Nanos> {
        self.sum.checked_div(self.count)
    }
}

#[derive(Default)]
struct OpenRound {
    start: Nanos,
    /// The round is over once data above this is acknowledged.
    mark: Offset,
    acked_retransmitted_before: i64,
    episode: Option<Cause>,
    is_due: bool,
    is_unanswered: bool,
    sent_segments: i64,
    /// The segments that passed the capture point in order, and the longest wait for one.
    packets: i64,
    longest_gap: Nanos,
    flight: i64,
    /// When the pipe last rose above all before it, in this round and the one before.
    flight_since: Nanos,
    /// The pipe after the latest packet, and since when.
    level: (i64, Nanos),
    fills_receiver_window: bool,
    has_short_segment: bool,
    ends_short: bool,
    /// Bursts that followed an ACK at once, less those that did not.
    clocked: i64,
    upstream: Samples,
    upstream_without_wait: Samples,
    downstream: Samples,
}

#[derive(Default)]
pub struct Rounds {
    open: Option<OpenRound>,
    /// The levels of the pipe in the open round, and those of its peak so far.
    levels: Levels,
    peaks: Levels,
    /// Where the new data of each recent round starts, and where the latest ends.
    starts: VecDeque<Offset>,
    high: Offset,
    delivered: Option<i64>,
    /// When the last ACK came that acknowledged something.
    last_progress: (Nanos, i64),
    latest_rtt: Option<Nanos>,
    last_window: Option<i64>,
}

impl Rounds {
    /// The RTT of the latest round that had one.
    pub fn latest_rtt(&self) -> Option<Nanos> {
        self.latest_rtt
    }

    #[inline(always)]
    pub fn upstream_sample(&mut self, sample: Nanos, without_wait: Nanos) {
        if let Some(round) = &mut self.open {
            round.upstream.add(sample);
            round.upstream_without_wait.add(without_wait);
        }
    }

    #[inline(always)]
    pub fn downstream_sample(&mut self, sample: Nanos) {
        self.open.iter_mut().for_each(|round| round.downstream.add(sample));
    }

    /// The new data of the round in which the byte at `offset` was first sent.
    pub fn new_data_around(&self, offset: Offset) -> Option<Range<Offset>> {
        let next = self.starts.partition_point(|&start| start <= offset);
        let range = self.starts[next.checked_sub(1)?]..*self.starts.get(next).unwrap_or(&self.high);
        range.contains(&offset).then_some(range)
    }

    #[inline(always)]
    pub fn on_ack(&mut self, state: &SenderState, episode: Option<Cause>, context: &Context) {
        if self.open.is_none() || state.delivered() > self.last_progress.1 {
            self.last_progress = (state.now(), state.delivered());
        }
        let Some(round) = self.open.as_mut().filter(|round| !round.is_due) else { return };
        round.is_due = state.top() > round.mark || state.una() >= state.high();
        if round.episode.is_some() {
            let age = state.now() - round.start;
            let is_acked = state.acked_retransmitted_bytes() > round.acked_retransmitted_before;
            let rtt = self.latest_rtt.or(context.path.rtt()).unwrap_or(0);
            round.is_unanswered = !round.is_due && !is_acked;
            round.is_due |= episode.is_none() || age > if is_acked { rtt / 2 } else { rtt };
        }
    }

    /// `on_round` is given the round before this packet, if that is over.
    #[inline(always)]
    pub fn on_send(
        &mut self,
        sent: &Transmission,
        state: &SenderState,
        context: &Context,
        on_round: impl FnOnce(Round),
    ) {
        // With no ACKs to end it, a round lasts one RTT.
        let timed_out = |round: &OpenRound| {
            !state.has_ack()
                && context.path.rtt().is_some_and(|rtt| state.now() - round.start >= rtt)
        };
        if self.open.as_ref().is_some_and(|round| round.is_due || timed_out(round)) {
            let drained = state.una() >= sent.old_high || !state.has_ack();
            if let Some(round) = self.close(state, drained, context) {
                on_round(round);
            }
        }
        if self.open.is_none() && context.upstream().or(context.path.rtt()).is_some() {
            self.begin(sent, state);
        }
        let Some(round) = &mut self.open else { return };
        let (level, since) = round.level;
        if state.now() - since > RESPONSE_TIME {
            let allowed = RESPONSE_TIME + context.upstream().unwrap_or(0);
            round.clocked += if state.now() - state.ack_time() <= allowed { 1 } else { -1 };
        }
        round.level = (sent.pipe, state.now());
        if sent.pipe > round.flight {
            // Until the flight passes the last round's window, that one still holds.
            if let Some(last) = self.last_window.filter(|&last| sent.pipe > last) {
                self.peaks.hold(round.flight.max(last), state.now() - round.flight_since);
                round.flight_since = state.now();
            }
            round.flight = sent.pipe;
        }
        // With what it skipped, which was sent before it but is late or lost.
        round.sent_segments += segments(sent.bytes.max(state.high() - sent.old_high), context.mss);
        round.packets += segments(sent.bytes, context.mss);
        let is_blurred = round.sent_segments > round.packets;
        round.longest_gap = round.longest_gap.max(state.now() - since);
        round.fills_receiver_window |= sent.fills_receiver_window;
        if state.high() > sent.old_high {
            round.ends_short = sent.bytes != context.mss && sent.bytes % context.mss != 0;
            round.has_short_segment |= round.ends_short;
        }
        if state.now() > since && (round.episode.is_some() || is_blurred) {
            self.levels.hold(level, state.now() - since);
        }
        self.high = state.high();
    }

    fn begin(&mut self, sent: &Transmission, state: &SenderState) {
        if self.starts.len() == REMEMBERED_ROUNDS {
            self.starts.pop_front();
        }
        self.starts.push_back(sent.old_high);
        self.delivered.get_or_insert(state.delivered());
        self.open = Some(OpenRound {
            start: state.now(),
            mark: sent.old_high,
            acked_retransmitted_before: state.acked_retransmitted_bytes(),
            episode: sent.episode,
            flight_since: state.now(),
            level: (sent.pipe, state.now()),
            ..OpenRound::default()
        });
    }

    /// End the open round. If the flight `drained`, the sender may have paused since.
    pub fn close(
        &mut self,
        state: &SenderState,
        drained: bool,
        context: &Context,
    ) -> Option<Round> {
        let round = self.open.take()?;
        let rtt = context.rtt_given(self.latest_rtt);
        let last_sign = match state.has_ack() {
            true => self.last_progress.0.max(round.level.1),
            false => round.level.1.max(round.start + rtt).min(state.now()),
        };
        let paused = drained && state.now() - last_sign > rtt;
        let end = if paused { last_sign } else { state.now() };

        let (mut flight, mut window) = (round.flight, round.flight);
        // The peak overstates a window that is falling, or that jitter blurs.
        let is_blurred =
            context.vantage() != Vantage::Sender && round.sent_segments > round.packets;
        if is_blurred || matches!(round.episode, Some(Cause::Fast | Cause::Ecn)) {
            self.levels.hold(round.level.0, end - round.level.1);
            window = if is_blurred { self.levels.median() } else { self.levels.mode(context.mss) };
        }
        // Without SACK blocks the pipe can drift. All that was sent stayed in it for an RTT.
        if let (Some(Cause::Fast), Some(least_rtt @ 1..)) = (round.episode, context.path.rtt()) {
            let round_trips = ((end - round.start) as f64 / least_rtt as f64).max(2.0);
            window = window.max((round.packets as f64 / round_trips) as i64 * context.mss);
            flight = flight.max(window);
        }
        self.levels.clear();
        // The peak also overstates a window that was still rising for most of the round.
        // A recovery hands on the level that it fell to.
        let ended_at = if round.episode == Some(Cause::Fast) { round.level.0 } else { window };
        let last_window = self.last_window.replace(ended_at).unwrap_or(window);
        let has_risen = window > last_window + last_window / RISE_DIVISOR + context.mss;
        let typical = (has_risen && round.episode.is_none() && state.has_ack()).then(|| {
            self.peaks.hold(round.flight, end - round.flight_since);
            self.peaks.mode(context.mss).clamp(last_window, window)
        });
        self.peaks.clear();
        let delivered = if state.has_ack() { state.delivered() } else { state.high() };
        let before = self.delivered.unwrap_or(delivered);
        self.delivered = Some(before.max(delivered));
        let lower_bound = if !state.has_ack() {
            flight = round.sent_segments * context.mss;
            window = flight;
            Some(LowerBound::Unobserved)
        } else if round.fills_receiver_window {
            Some(LowerBound::ReceiverWindow)
        } else {
            (round.ends_short || paused).then_some(LowerBound::Application)
        };

        // Echoes that come through a queue are the only measure of it. At the sender there is none.
        let at_sender = context.vantage() == Vantage::Sender;
        let upstream = if at_sender { Samples::default() } else { round.upstream };
        let downstream = match context.vantage() {
            Vantage::Receiver => round.downstream.mean().or(context.downstream()),
            _ => round.downstream.mean(),
        };
        let whole = |up: Option<Nanos>| {
            context.path.rtt().and(Some(up.or(context.upstream())? + downstream?))
        };
        let (length, gap) = (end - round.start, round.longest_gap.max(end - round.level.1));
        let is_even = gap < length / 2;
        let in_segments = |bytes: i64| segments(bytes, context.mss) as f64;
        let measured = Round {
            start: round.start,
            end,
            episode: round.episode,
            is_unanswered: round.is_unanswered,
            sent_segments: round.sent_segments,
            flight: in_segments(flight),
            cwnd: in_segments(window),
            typical: in_segments(typical.unwrap_or(window)),
            opens_connection: round.mark == 0 && context.sender.syn.is_some(),
            last_level: in_segments(round.level.0),
            lower_bound,
            has_short_segment: round.has_short_segment,
            is_unclocked: at_sender && round.clocked < 0,
            even_packets: (!at_sender && upstream.count == 0 && is_even).then_some(round.packets),
            is_interpolated: false,
            rtt: whole(upstream.mean()),
            least_rtt: whole(round.upstream_without_wait.mean().filter(|_| !at_sender)),
            delivered_bytes: (delivered - before).max(0),
        };
        self.latest_rtt = measured.rtt.or(self.latest_rtt);
        Some(measured)
    }
}
