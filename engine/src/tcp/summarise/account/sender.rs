//! Says what one end waited for before a data packet, from what ended the wait.
//!
//! Times are those at the capture point. What passes it on the way to the sender can be answered
//! one upstream half later, which is its "due" time.

use std::collections::VecDeque;

use super::wait::{Gap, Wait};
use crate::segment::{PSH, SYN, Segment};
use crate::seq::{Offset, Seq};
use crate::tcp::observe::{Ack, Context, ETHERNET_SEGMENT, MAX_FLIGHT, MIN_RTO, Vantage};
use crate::tcp::replay::Transmission;
use crate::tcp::summarise::timers::longest_wait;
use crate::time::{MICROSECOND, MILLISECOND, Nanos};

/// A host answers a packet within about this time, so a shorter gap shows nothing.
const RESPONSE_TIME: Nanos = 200 * MICROSECOND;
/// A host that has to wake up, or a wireless link, may take this long.
const LONGEST_JITTER: Nanos = 3 * MILLISECOND;
/// No common stack delays an ACK for longer: Linux's TCP_DELACK_MAX, and Windows's timer.
const LONGEST_ACK_DELAY: Nanos = 205 * MILLISECOND;
/// A gap is a wait for something if it lasts this part of the RTT.
const GAPS_PER_RTT: i64 = 8;
/// An arrival ended a gap if it was due in this last part of it.
const PROMPT_PART: i64 = 8;
/// Options take up to this much of a segment (RFC 9293 section 3.1).
pub const LARGEST_OPTIONS: u32 = 40;

#[derive(Clone, Copy, Default)]
struct LastSent {
    time: Nanos,
    ip_id: u16,
    is_short: bool,
    is_pushed: bool,
    fills_window: bool,
}

/// What is kept of an [`Ack`]. Copying a whole one that has just been written stalls the processor.
#[derive(Clone, Copy)]
struct LastAck {
    una: Offset,
    sacked_bytes: i64,
    window: u16,
    is_duplicate: bool,
}

#[derive(Default)]
pub struct WaitingSender {
    last: LastSent,
    /// The end of its data, as an offset and as a sequence number.
    high: Offset,
    high_seq: Option<Seq>,
    /// The end of its latest short segment, and `una` when it last sent.
    short_end: Option<Offset>,
    una_at_last: Offset,
    /// The ACKs that changed something, and the peer's data, by the time that each passed.
    acks: VecDeque<(Nanos, Offset)>,
    messages: VecDeque<(Nanos, Seq)>,
    /// The latest of those ACKs to have reached it.
    arrived: (Nanos, Offset),
    /// The rest is as the ACKs showed it when they passed.
    ack: Option<LastAck>,
    largest_window: u16,
    /// Until when the window was zero.
    closed_until: Option<Nanos>,
    /// When an ACK last reported new data, and the same without any delay of the ACK.
    progress: Nanos,
    prompt_progress: Nanos,
    /// When it last sent with nothing outstanding.
    busy_since: Nanos,
    /// Its retransmissions since it last sent new data or had any acknowledged.
    retransmissions: i64,
    /// Whether it has ever marked the end of a write.
    pushes: bool,
    /// The payload of its last new packet that did not end a write: whole segments.
    whole: u32,
}

impl WaitingSender {
    pub fn high(&self) -> Offset {
        self.high
    }

    pub fn last_time(&self) -> Nanos {
        self.last.time
    }

    pub fn progress(&self) -> Nanos {
        self.progress
    }

    /// Since when the data that is outstanding has waited with no progress.
    pub fn waiting_since(&self) -> Nanos {
        self.progress.max(self.busy_since)
    }

    /// What has passed and is not acknowledged, if any ACK has been captured.
    pub fn outstanding(&self) -> i64 {
        self.ack.map_or(0, |ack| (self.high - ack.una).max(0))
    }

    /// Whether data is outstanding. With no ACKs in the capture, a timer that backs off shows it.
    pub fn is_waiting(&self) -> bool {
        self.outstanding() > 0 || self.ack.is_none() && self.retransmissions >= 2
    }

    #[inline(always)]
    fn is_short(&self, segment: &Segment, context: &Context) -> bool {
        let (len, mss) = (i64::from(segment.len), full_size(context));
        // An unmarked packet from a sender that marks its writes is short for another reason.
        len != mss && (segment.has(PSH) || !self.pushes && len < mss / 4) && len % mss != 0
    }

    /// Whether a retransmission shows a smaller segment size than the data before it had.
    pub fn has_shrunk(&self, segment: &Segment) -> bool {
        let is_smaller =
            segment.len.saturating_add(LARGEST_OPTIONS) < self.whole.min(ETHERNET_SEGMENT);
        is_smaller && !segment.has(PSH) && !self.whole.is_multiple_of(segment.len)
    }

    pub fn is_window_closed(&self) -> bool {
        self.high_seq.is_some() && self.ack.is_some_and(|ack| ack.window == 0)
    }

    /// Whether its last packet left a write unfinished.
    pub fn is_within_write(&self) -> bool {
        self.high_seq.is_some() && !self.last.is_short && !self.last.is_pushed
    }

    /// Whether the peer had all of this end's data when it sent `segment`.
    #[inline(always)]
    pub fn is_answered_by(&self, segment: &Segment) -> bool {
        self.high_seq.is_none_or(|high| !high.is_after(segment.ack))
    }

    #[inline(always)]
    pub fn on_ack(&mut self, segment: &Segment, ack: &Ack, context: &Context) {
        let &Ack { una, sacked_bytes, window, is_duplicate, .. } = ack;
        let old = self.ack.replace(LastAck { una, sacked_bytes, window, is_duplicate });
        let gained = una + sacked_bytes - old.map_or(0, |old| old.una + old.sacked_bytes);
        // An ACK of data that the capture missed says nothing of the data that it saw.
        if gained > 0 && old.map_or(0, |old| old.una) < self.high {
            let is_steady =
                ack.time - self.progress.max(self.last.time) <= longest_wait(context.current_rtt());
            (self.progress, self.retransmissions) = (ack.time, 0);
            let may_be_delayed = gained <= context.mss && ack.una >= self.high;
            let delay = if may_be_delayed { LONGEST_ACK_DELAY } else { 0 };
            if segment.len == 0 && is_steady {
                self.prompt_progress = self.prompt_progress.max(ack.time - delay);
            }
        }
        if ack.window == 0 || old.is_some_and(|old| old.window == 0) {
            self.closed_until = Some(ack.time);
        }
        if !segment.has(SYN) {
            self.largest_window = self.largest_window.max(ack.window);
        }
        if gained > 0 || old.is_some_and(|old| old.window != ack.window) {
            if self.acks.len() == MAX_FLIGHT {
                self.acks.pop_front();
            }
            self.acks.push_back((ack.time, ack.una));
        }
    }

    /// New data from the peer passes.
    #[inline(always)]
    pub fn on_message(&mut self, segment: &Segment) {
        // Of a stream of data, the start is enough.
        if self.messages.len() < 64 {
            self.messages.push_back((segment.time, segment.end_seq()));
        }
    }

    /// With loopback's MSS, even a whole window has no room for a second segment.
    #[inline(always)]
    pub fn on_transmission(&mut self, sent: &Transmission, context: &Context) {
        let has_shrunk = || self.ack.is_some_and(|ack| ack.window < self.largest_window / 2);
        self.last.fills_window =
            sent.fills_receiver_window && (sent.pipe >= context.mss / 2 || has_shrunk());
    }

    /// Note a data packet, once its gap is known.
    #[inline(always)]
    pub fn on_sent(&mut self, segment: &Segment, end: Offset, context: &Context) {
        self.catch_up(segment.time, context);
        while self.messages.front().is_some_and(|&(_, end)| !end.is_after(segment.ack)) {
            self.messages.pop_front();
        }
        if self.outstanding() == 0 && (end > self.high || self.high_seq.is_none()) {
            self.busy_since = segment.time;
        }
        let mut last = LastSent { time: segment.time, ip_id: segment.ip_id, ..self.last };
        if end > self.high || self.high_seq.is_none() {
            (self.high, self.high_seq) = (end, Some(segment.data_seq() + segment.len));
            (last.is_short, last.is_pushed) = (self.is_short(segment, context), segment.has(PSH));
            (self.pushes, self.retransmissions) = (self.pushes || last.is_pushed, 0);
            self.whole = if last.is_pushed { self.whole } else { segment.len };
            self.short_end = if last.is_short { Some(end) } else { self.short_end };
        } else {
            self.retransmissions += 1;
        }
        (self.last, self.una_at_last) = (last, self.arrived.1);
    }

    /// How much of a gap from `since` its earlier data still took to be delivered.
    pub fn drain(&self, since: Nanos, half: Option<Nanos>) -> Nanos {
        (self.prompt_progress - half.unwrap_or(0) - since).max(0)
    }

    /// The gap before the packet with which this end answers `peer`.
    pub fn gap_at_turn(&self, peer: &Self, since: Nanos, now: Nanos, context: &Context) -> Gap {
        let drain = peer.drain(since, context.upstream()).min(now - since);
        // With no other measure of it, the peer's data and its ACK show the way there and back.
        let way = context.upstream().unwrap_or((peer.progress - since).max(0));
        let turn = way.min(now - since - drain);
        let rest = now - since - drain - turn;
        let was_unacked = peer.progress == now && peer.high_seq.is_some();
        let wait =
            if was_unacked && rest > LONGEST_ACK_DELAY { Wait::Unacked } else { Wait::Think };
        Gap { drain, first: (Wait::Turn, turn), last: (wait, rest) }
    }

    /// The gap before a packet that follows this end's own data.
    #[inline(always)]
    pub fn gap(
        &mut self,
        segment: &Segment,
        is_retransmission: bool,
        since: Nanos,
        context: &Context,
    ) -> Gap {
        match segment.time - since {
            ..=0 => Gap::default(),
            gap @ ..=RESPONSE_TIME if !self.last.is_short => Gap::of(Wait::Stream, gap),
            _ => self.longer_gap(segment, is_retransmission, since, context),
        }
    }

    #[inline(always)]
    fn longer_gap(
        &mut self,
        segment: &Segment,
        is_retransmission: bool,
        since: Nanos,
        context: &Context,
    ) -> Gap {
        let (now, rtt) = (segment.time, context.current_rtt());
        let (gap, half) = (now - since, context.upstream().unwrap_or(0));
        self.catch_up(now, context);
        let drain = self.drain(since, context.downstream()).min(gap);
        let rest = |wait: Wait| Gap { drain, ..Gap::of(wait, gap - drain) };
        let is_repairing = self.ack.is_some_and(|ack| ack.is_duplicate || ack.sacked_bytes > 0);
        if self.closed_until.is_some_and(|until| until + half > since) {
            return self.window_gap(Wait::ZeroWindow, since, now, context);
        } else if is_retransmission {
            return match is_timer(gap - drain, context) {
                true => rest(Wait::Timer),
                false => Gap::of(Wait::Repair, gap),
            };
        } else if is_repairing && !self.last.is_short && gap - drain < longest_wait(rtt) {
            return Gap::of(Wait::Repair, gap);
        } else if self.last.fills_window {
            return self.window_gap(Wait::Window, since, now, context);
        }
        let is_prompt = |passed: Nanos| {
            let due = passed + half;
            due > since && now - due <= (gap / PROMPT_PART).min(rtt / 4).max(RESPONSE_TIME / 2)
        };
        let is_long = gap - drain > longest_wait(rtt);
        let is_drained = self.ack.is_some() && self.arrived.1 >= self.high;
        // A write may also end on a full segment, and even unmarked if nothing can have been lost
        // on the way to the capture point.
        let ids = &context.sender.ids;
        let missed_nothing = context.vantage() == Vantage::Sender
            || ids.are_consecutive() && ids.steps(self.last.ip_id, segment.ip_id) == Some(1);
        if !(self.last.is_short || is_long && is_drained && (self.last.is_pushed || missed_nothing))
        {
            let wait = match () {
                _ if is_long => return rest(Wait::Silence),
                _ if gap < rtt / GAPS_PER_RTT => Wait::Stream,
                _ if is_prompt(self.arrived.0) => Wait::Ack,
                _ => Wait::Pace,
            };
            return Gap::of(wait, gap);
        }
        let answered = self.messages.iter().take_while(|(_, end)| !end.is_after(segment.ack));
        if let Some(&(passed, _)) = answered.last().filter(|(passed, _)| passed + half > since) {
            let think =
                if is_prompt(passed) { 0 } else { (now - passed - half).clamp(0, gap - drain) };
            let first = (Wait::Message, gap - drain - think);
            return Gap { drain, first, last: (Wait::Think, think) };
        }
        // RFC 1122 section 4.2.3.4, with Minshall's change: only short segments hold others back.
        let freed = self.una_at_last + 1..=self.arrived.1;
        let was_held = gap > RESPONSE_TIME
            && i64::from(segment.len) < full_size(context)
            && self.short_end.is_some_and(|end| freed.contains(&end))
            && self.arrived.1 >= self.high;
        // On a short path, the jitter of hosts and links is more than any part of the RTT.
        let due = self.arrived.0 + half;
        let is_soon = due > since && now - due <= (gap / (2 * PROMPT_PART)).min(LONGEST_JITTER);
        match () {
            _ if was_held && (is_soon || is_prompt(self.arrived.0)) => rest(Wait::Nagle),
            _ if !is_prompt(self.arrived.0) => rest(Wait::Pause),
            _ if gap < rtt / GAPS_PER_RTT => Gap::of(Wait::Stream, gap),
            _ => rest(Wait::Refill),
        }
    }

    /// A sender that stays silent once the window is open again had nothing to send.
    fn window_gap(&self, wait: Wait, since: Nanos, now: Nanos, context: &Context) -> Gap {
        let is_open = self.ack.is_some_and(|ack| ack.window > self.largest_window / 4);
        let due = self.arrived.0 + context.upstream().unwrap_or(0);
        let idle = (now - due).min(now - since);
        if is_open && self.arrived.1 >= self.high && idle > longest_wait(context.current_rtt()) {
            Gap { drain: 0, first: (wait, now - since - idle), last: (Wait::Pause, idle) }
        } else {
            Gap::of(wait, now - since)
        }
    }

    /// Let the ACKs arrive that are due. The half is the least that was seen, give or take jitter.
    #[inline(always)]
    fn catch_up(&mut self, now: Nanos, context: &Context) {
        let half = context.upstream().unwrap_or(0);
        let soonest = (half - half / 16 - RESPONSE_TIME).max(0);
        while let Some(&ack) = self.acks.front().filter(|ack| ack.0 + soonest <= now) {
            self.arrived = ack;
            self.acks.pop_front();
        }
    }
}

/// A dialogue of short messages does not show the MSS, and its largest message is not one.
#[inline(always)]
fn full_size(context: &Context) -> i64 {
    context.sender.mss.known().unwrap_or(ETHERNET_SEGMENT).into()
}

/// Whether a retransmission came later than any report would have set it off. The first timer is
/// that of a tail loss probe, at two RTTs (RFC 8985 section 7.2).
pub fn is_timer(gap: Nanos, context: &Context) -> bool {
    let rtt = context.current_rtt();
    gap > if context.path.rtt().is_some() {
        (rtt + rtt / 2).max(MILLISECOND)
    } else {
        MIN_RTO.max(rtt)
    }
}
