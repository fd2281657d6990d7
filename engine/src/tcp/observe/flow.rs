//! Follows one direction of a connection: its data, and the ACKs that answer it.

use std::ops::Range;

use super::classify::{self, Verdict};
use super::context::Context;
use super::ecn::EcnFeedback;
use super::holes::{Hole, HoleOpener, Holes};
use super::host::{HostProfile, SendStamp};
use super::idle::Idle;
use super::observation::{Ack, FrameTime, Listener, Observation, Retransmission};
use super::path::{TimestampEchoes, Vantage};
use super::receive_window::ReceiveWindow;
use super::retransmissions::{Found, Retransmissions};
use super::scoreboard::{self, AckUpdate, Scoreboard};
use super::sent::SentSegments;
use super::shifted_sacks::ShiftedSacks;
use super::stream::{LARGEST_WINDOW, Stream, StreamTotals};
use super::tail_loss::TailLossDetector;
use crate::segment::{ACK, ECE, RST, SYN, Segment};
use crate::seq::Offset;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// At the sender no queue lies upstream, so that half is timed only until this many ACKs.
const ACKS_TIMED_AT_SENDER: i64 = 64;
/// A path reorders if more than one packet in this many comes late.
const PACKETS_PER_REORDERING: i64 = 100;
/// Holes and retransmissions are looked over this often.
const SETTLE_INTERVAL: Nanos = 50 * MILLISECOND;
/// They wait long enough for a DSACK or a late original: so many RTTs, and at least so long.
const SETTLE_RTTS: i64 = 4;
const SETTLE_TIME: Nanos = 250 * MILLISECOND;
/// With no ACKs, they wait out any back-off (RFC 6298 section 2.5).
const SETTLE_TIME_WITHOUT_ACKS: Nanos = 60 * SECOND;
/// With no ACKs to tell, a hole was no loss if the stream went on beyond it for this long.
const LONGEST_RECOVERY: Nanos = 3 * SECOND;
/// With no ACKs to free them, packets are forgotten this far below the end of the stream.
const KEPT_BYTES_WITHOUT_ACKS: i64 = 1 << 20;

#[derive(Default)]
pub struct FlowObserver {
    stream: Stream,
    sent: SentSegments,
    holes: Holes,
    retransmissions: Retransmissions,
    tail_loss: TailLossDetector,
    scoreboard: Scoreboard,
    shifted_sacks: ShiftedSacks,
    window: ReceiveWindow,
    ecn: EcnFeedback,
    echoes: TimestampEchoes,
    idle: Idle,
    /// The first transmissions that have passed, and those of them that were reordered.
    arrivals: i64,
    reordered: i64,
    in_order_acks: i64,
    /// The frame that opened the hole whose retransmission was last timed.
    timed_hole: Option<i64>,
    /// The last ACK before the stream's numbers were known.
    early_ack: Option<Segment>,
    /// The last data that seemed too far outside the stream.
    stray: Option<Range<Offset>>,
    is_too_large: bool,
    next_settling: Nanos,
    now: Nanos,
}

impl FlowObserver {
    pub fn new(sender: &HostProfile, receiver: &HostProfile) -> Self {
        let stream = Stream::new(sender.syn.map(|syn| syn.data_seq()));
        Self { stream, ecn: EcnFeedback::new(sender, receiver), ..Self::default() }
    }

    pub fn idle(&self) -> &Idle {
        &self.idle
    }

    /// Take in any segment from the sender.
    #[inline(always)]
    pub fn on_segment(
        &mut self,
        segment: &Segment,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        self.now = segment.time;
        if segment.has(RST) {
            return;
        }
        let echo = self.time_echo(segment, context);
        if segment.len > 0 && !self.stream.has_base() {
            self.join_midstream(segment, context, listener);
        }
        let Some(start) = self.stream.offset(segment.data_seq()) else { return };
        let (bytes, una) = (start..start + i64::from(segment.len), self.scoreboard.una());
        if segment.len <= 1
            && let Some((kind, evidence)) =
                self.window.classify_probe(segment, &bytes, &self.stream, una, context)
        {
            let (at, bytes) = (segment.into(), &bytes);
            listener.on(Observation::Probe { kind, at, bytes, evidence }, context);
        } else if segment.len == 0 {
            if start >= self.stream.high() && self.stream.admits(start, una) {
                self.on_bare_segment(segment, start);
            }
        } else if start == self.stream.high() || self.stream.admits(start, una) {
            self.on_data(segment, bytes, echo, context, listener);
        } else {
            self.stray = Some(bytes);
            let (at, evidence) = (segment.into(), "far outside the stream");
            listener.on(Observation::Unknown { at, bytes: None, evidence }, context);
        }
        self.tail_loss.on_segment(segment);
    }

    /// The delay since the timestamp that `segment` echoes, if that measures the upstream half.
    #[inline(always)]
    fn time_echo(&mut self, segment: &Segment, context: &mut Context) -> Option<Nanos> {
        let delay = self.echoes.echoed(segment.timestamps?.echo, segment.time)?;
        // A sender that was busy answers at once. Any other may have waited, so its echo can
        // shorten a half that is known, but is the first measure of it only if it is slight.
        let was_busy = || {
            self.stream.last_data() > segment.time - delay || self.tail_loss.was_full(context.mss)
        };
        let is_slight = || context.downstream() > Some(delay.saturating_mul(4));
        let is_credible =
            context.path.is_measured(context.side) || segment.len > 1 && was_busy() || is_slight();
        let spacing = (segment.len > 1).then(|| segment.time - self.stream.last_data());
        if is_credible { context.path.sample(context.side, delay, spacing) } else { None }
    }

    /// With no SYN, the first data defines offset 0, and earlier bytes may still turn up.
    #[cold]
    fn join_midstream(
        &mut self,
        segment: &Segment,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        let base = segment.data_seq();
        self.stream = Stream::new(Some(base));
        let opener = self.opener(segment);
        self.holes.open(Hole { bytes: -LARGEST_WINDOW..0, opener, predates_capture: true });
        if let Some(early) = self.early_ack.take()
            && (early.ack - base).abs() < LARGEST_WINDOW
        {
            self.on_reply(&Segment { time: segment.time, ..early }, context, listener);
        }
    }

    /// A segment with no data, at or beyond the end of the data that was seen.
    fn on_bare_segment(&mut self, segment: &Segment, offset: Offset) {
        self.stream.check_fin(segment, offset);
        // One beyond the end is where the ACKs after a FIN lie.
        if offset > self.stream.high() + 1 {
            self.tail_loss.announce(self.stream.fin().unwrap_or(offset), segment);
        }
    }

    #[inline(always)]
    fn on_data(
        &mut self,
        segment: &Segment,
        bytes: Range<Offset>,
        echo: Option<Nanos>,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        self.idle.on_data();
        self.stream.check_fin(segment, bytes.end);
        listener.on(Observation::Data(segment), context);
        if bytes.start >= self.stream.high() {
            if let Some(delay) = echo {
                listener.on(Observation::Echo { segment, delay }, context);
            }
            if segment.timestamps.is_none()
                && let Some(delay) = self.ecn.response_delay(segment)
            {
                context.path.response_sample(context.side, delay);
            }
            self.on_new_data(segment, bytes, context, listener);
        } else {
            self.on_old_data(segment, bytes, context, listener);
        }
        self.stream.on_data(segment.time);
        if self.scoreboard.una().is_none() {
            self.sent.forget_below(self.stream.high() - KEPT_BYTES_WITHOUT_ACKS);
            self.settle_if_due(context, listener);
        }
    }

    /// Data beyond all that has been seen.
    #[inline(always)]
    fn on_new_data(
        &mut self,
        segment: &Segment,
        bytes: Range<Offset>,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        let (skipped, una) = (self.stream.high()..bytes.start, self.scoreboard.una());
        let was_silent = una == Some(skipped.start)
            && (segment.time - self.stream.last_data()) / 3 > context.current_rtt() / 2
            && self.arrivals > 0;
        let tail_loss = self.tail_loss.detect(segment, &skipped, was_silent, context);
        if una >= Some(bytes.end) {
            listener.on(Observation::AckedBeforeSeen, context);
        }
        if !skipped.is_empty() {
            listener.on(Observation::StreamGrew(skipped.end - skipped.start), context);
            self.open_hole(segment, skipped, context);
        }
        self.advance(segment, &bytes, context, listener);
        if let Some(tail_loss) = tail_loss {
            let found = Found::BeyondStream(tail_loss);
            return self.on_retransmission(segment, bytes, found, context, listener);
        }
        self.arrivals += 1;
        let (offset, lowest_hole) = (bytes.start, self.holes.lowest());
        listener.on(Observation::InOrder { offset, lowest_hole }, context);
        if let Some(lateness) = self.retransmissions.overtook(segment, context) {
            self.reordered += 1;
            let (at, bytes) = (segment.into(), &bytes);
            let evidence = "was sent before a retransmission that came first";
            let reordered = Observation::Reordered { at, bytes, extent: None, lateness, evidence };
            listener.on(reordered, context);
        }
        listener
            .on(Observation::Sent { segment, bytes: &bytes, is_retransmission: false }, context);
    }

    fn open_hole(&mut self, segment: &Segment, bytes: Range<Offset>, context: &Context) {
        // A capture that starts during a recovery opens with retransmissions of what it never saw.
        let age = segment.time - self.stream.first_data().unwrap_or(segment.time);
        let is_new = self.arrivals < 4 || age < 2 * context.current_rtt();
        let predates_capture = context.sender.syn.is_none() && is_new;
        self.holes.open(Hole {
            bytes: bytes.clone(),
            opener: self.opener(segment),
            predates_capture,
        });
        // If the stream has really jumped, that packet was not missed.
        if let Some(seen) = self.stray.take().filter(|seen| bytes.contains(&seen.start)) {
            self.holes.fill(&seen);
        }
    }

    fn opener(&self, segment: &Segment) -> HoleOpener {
        HoleOpener { at: segment.into(), stamp: SendStamp::of(segment), arrival: self.arrivals }
    }

    #[inline(always)]
    fn advance(
        &mut self,
        segment: &Segment,
        bytes: &Range<Offset>,
        context: &Context,
        listener: &mut impl Listener,
    ) {
        self.sent.push(segment, bytes);
        self.stream.extend_to(bytes.end);
        listener.on(Observation::StreamGrew(bytes.end - bytes.start), context);
    }

    /// Data that starts below the end of what has been seen.
    #[inline(never)]
    fn on_old_data(
        &mut self,
        segment: &Segment,
        bytes: Range<Offset>,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        let hole = self.holes.fill(&bytes);
        let verdict = match &hole {
            Some(hole) => classify::hole_filler(segment, &bytes, hole, &self.scoreboard, context),
            None => classify::repeat(segment, self.retransmissions.hole_filled_by(&bytes), context),
        };
        if hole.as_ref().is_some_and(|hole| hole.predates_capture) {
            self.stream.extend_back_to(bytes.start);
        }
        if bytes.end > self.stream.high() {
            self.advance(segment, &(self.stream.high()..bytes.end), context, listener);
        }
        let at = segment.into();
        match verdict {
            Verdict::Retransmission(evidence) => {
                let found = match hole {
                    Some(hole) => Found::InHole(hole.opener, evidence),
                    None => Found::SeenBefore(evidence),
                };
                self.on_retransmission(segment, bytes, found, context, listener);
            }
            Verdict::Original(opener, evidence) => {
                if hole.is_none() {
                    self.retransmissions.on_original(&bytes);
                }
                let extent = Some(self.arrivals - opener.arrival);
                (self.arrivals, self.reordered) = (self.arrivals + 1, self.reordered + 1);
                let lateness = segment.time - opener.at.time;
                let reordered =
                    Observation::Reordered { at, bytes: &bytes, extent, lateness, evidence };
                listener.on(reordered, context);
            }
            Verdict::Unknown(evidence) => {
                listener.on(Observation::Unknown { at, bytes: Some(&bytes), evidence }, context);
            }
        }
    }

    #[inline(never)]
    fn on_retransmission(
        &mut self,
        segment: &Segment,
        bytes: Range<Offset>,
        found: Found,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        let closed_gap = self.scoreboard.closed_gap(bytes.start).map(|gap| gap.dupacks);
        let first_report = self.scoreboard.first_report(bytes.start);
        if segment.timestamps.is_none()
            // With its SACK blocks cut off, a report can be older than it seems.
            && context.receiver.options_seen
            && !segment.options_cut
            && let Some(since) = self.time_of_report(bytes.start, &found, context)
        {
            context.path.response_sample(context.side, segment.time - since);
        }
        let retransmission = Retransmission {
            id: self.retransmissions.count(),
            segment,
            bytes: bytes.clone(),
            high: self.stream.high(),
            silence: segment.time - self.stream.last_data(),
            is_repeated: self.retransmissions.overlap(&bytes),
            was_reported: closed_gap.is_some(),
            was_lowest_missing: first_report.is_some(),
            path_reorders: self.reordered * PACKETS_PER_REORDERING > self.arrivals,
            tail_loss: found.tail_loss(),
        };
        listener.on(Observation::Retransmission(&retransmission), context);
        let original = self.sent.carrying(bytes.start);
        let scoreboard = &self.scoreboard;
        self.retransmissions.add(&retransmission, found, original, closed_gap, scoreboard, context);
        self.sent.mark_retransmitted(&bytes);
        if self.retransmissions.is_crowded() || self.holes.is_crowded() {
            self.settle(context, listener);
        }
        listener.on(Observation::Sent { segment, bytes: &bytes, is_retransmission: true }, context);
    }

    /// When the ACK passed that told the sender to retransmit the bytes at `offset`, if that shows.
    fn time_of_report(
        &mut self,
        offset: Offset,
        found: &Found,
        context: &Context,
    ) -> Option<Nanos> {
        if let Found::InHole(opener, _) = found
            && self.scoreboard.sacked().top() > Some(offset)
            // Under heavy loss RACK can act sooner than this, so it must not correct a measure.
            && !context.path.is_measured(context.side)
        {
            // The packet after a hole is SACKed at once. The rest of the hole waits for its turn.
            let is_first = self.timed_hole.replace(opener.at.frame) != Some(opener.at.frame);
            return Some(opener.at.time + context.downstream()?).filter(|_| is_first);
        }
        let closed_gap = self.scoreboard.closed_gap(offset);
        let duplicates = closed_gap.map_or(self.scoreboard.duplicates(), |gap| gap.dupacks);
        self.scoreboard.first_report(offset).filter(|_| duplicates > 0)
    }

    /// Take in any segment from the receiver.
    #[inline(always)]
    pub fn on_reply(
        &mut self,
        segment: &Segment,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        self.now = segment.time;
        self.idle.on_reply();
        self.tail_loss.on_reply(segment);
        let is_timed =
            context.vantage() != Vantage::Sender || self.in_order_acks < ACKS_TIMED_AT_SENDER;
        if let Some(stamps) = segment.timestamps.filter(|_| is_timed) {
            match segment.has(SYN) {
                // Its echo is the handshake's sample, which a proxy may have given.
                true => self.echoes.ignore(stamps.value),
                false => self.echoes.passed(stamps.value, segment.time),
            }
        }
        if segment.flags & (ACK | RST) != ACK {
            return;
        }
        let Some(ack) = self.stream.offset(segment.ack) else {
            self.window.on_reply(segment, context, listener);
            self.early_ack = Some(*segment);
            return self.idle.on_repeated_reply(segment, true);
        };
        let (una, high) = (self.scoreboard.una(), self.stream.high());
        if una == Some(ack)
            && segment.sack_count == 0
            && segment.len > 0
            && self.scoreboard.window() == Some(segment.window)
            && !segment.has(ECE)
        {
            return self.idle.on_repeated_reply(segment, ack >= high);
        }
        let is_within = ack <= high && una.is_some_and(|una| una <= ack);
        if !is_within && !self.stream.admits(ack, una) {
            return;
        }
        // A DSACK may report the SYN, or with none captured, bytes from before the capture.
        let low = (ack - LARGEST_WINDOW).max(context.sender.syn.map_or(Offset::MIN, |_| -1));
        let had_blocks = self.shifted_sacks.check(segment, ack, low, high);
        let stripped = if had_blocks { &Segment { sack_count: 0, ..*segment } } else { segment };
        self.on_ack(stripped, had_blocks, ack, context, listener);
    }

    #[inline(always)]
    fn on_ack(
        &mut self,
        segment: &Segment,
        had_blocks: bool,
        ack: Offset,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        if self.scoreboard.una().is_some_and(|una| ack < una) {
            // Overtaken by a later ACK, but what it says of duplicates still holds.
            if let Some(bytes) = scoreboard::dsack(segment, ack) {
                self.retransmissions.on_dsack(&bytes);
            }
            return;
        }
        self.window.on_reply(segment, context, listener);
        if self.window.accepted_probe(ack) == Some(self.stream.high()) {
            self.stream.extend_to(self.stream.high() + 1);
        }
        let una = self.stream.data_acked(ack, self.scoreboard.una());
        let update =
            self.scoreboard.update(segment, had_blocks, una, self.stream.high(), context.mss);
        self.is_too_large |= segment.sack_count > 0 && self.scoreboard.sacked().is_full();
        if !self.scoreboard.delivered().is_empty() {
            self.on_delivery(segment, &update, una, context, listener);
        }
        if self.retransmissions.reach_above(update.old_una) || update.dsack.is_some() {
            self.retransmissions.on_ack(segment, &update, &self.scoreboard, context, listener);
        }
        self.settle_if_due(context, listener);
        let ack = Ack {
            time: segment.time,
            tsval: SendStamp::of(segment).tsval,
            una,
            top: self.scoreboard.sacked().top().unwrap_or(una),
            sacked_bytes: self.scoreboard.sacked().bytes(),
            acked_retransmitted_bytes: self.retransmissions.acked_bytes(),
            window: segment.window,
            is_duplicate: update.is_duplicate,
            reports_mark: self.ecn.reports_mark(segment, self.stream.last_progress().is_some()),
        };
        listener.on(Observation::Ack { segment, ack: &ack, old_una: update.old_una }, context);
    }

    /// Time the ACK against the newest packet that it covers.
    #[inline(always)]
    fn on_delivery(
        &mut self,
        segment: &Segment,
        update: &AckUpdate,
        una: Offset,
        context: &mut Context,
        listener: &mut impl Listener,
    ) {
        let spacing = self.stream.last_progress().map(|last| segment.time - last.time);
        if una > update.old_una {
            self.stream.on_progress(segment.into());
        }
        let delivered = self.scoreboard.delivered();
        listener.on(Observation::Delivered { time: segment.time, bytes: delivered }, context);
        // Karn's rule, and no sample where the ACK may have waited for a hole to be filled.
        if let [bytes] = delivered
            && !update.after_blind_duplicates
            && let Some(sent) = self.sent.carrying(bytes.end - 1)
            && !sent.is_retransmitted
            && !self.retransmissions.overlap(bytes)
        {
            let delay = segment.time - sent.time;
            if let Some(sample) = context.path.sample(1 - context.side, delay, spacing) {
                listener.on(Observation::DownstreamSample(sample), context);
            }
            if bytes.end == una {
                self.in_order_acks += 1;
                listener.on(Observation::InOrderAck(una - update.old_una), context);
            }
        }
        self.sent.forget_below(una);
    }

    #[inline(always)]
    fn settle_if_due(&mut self, context: &Context, listener: &mut impl Listener) {
        if self.now >= self.next_settling {
            self.settle(context, listener);
        }
    }

    /// Report the holes and retransmissions on which no more evidence is to be expected.
    #[inline(never)]
    fn settle(&mut self, context: &Context, listener: &mut impl Listener) {
        self.next_settling = self.now + SETTLE_INTERVAL;
        self.check_bounds();
        let (una, wait) = match self.scoreboard.una() {
            Some(una) => (una, (SETTLE_RTTS * context.current_rtt()).max(SETTLE_TIME)),
            None => (Offset::MAX, SETTLE_TIME_WITHOUT_ACKS),
        };
        let before = self.now - wait;
        let is_settled = |end: Offset, time: Nanos| end <= una && time < before;
        while let Some(hole) = self.holes.pop_if(|h| is_settled(h.bytes.end, h.opener.at.time)) {
            if hole.bytes.end <= una && !hole.predates_capture {
                self.report_capture_drop(hole.bytes, hole.opener.at, context, listener);
            }
        }
        self.retransmissions.settle(is_settled, context, listener);
    }

    fn check_bounds(&mut self) {
        self.is_too_large |=
            self.holes.is_crowded() || self.retransmissions.is_crowded() || self.sent.is_full();
    }

    pub fn finish(&mut self, context: &Context, listener: &mut impl Listener) -> StreamTotals {
        self.check_bounds();
        self.window.end_zero_window(self.now, context, listener);
        self.retransmissions.settle(|_, _| true, context, listener);
        let una = self.scoreboard.una();
        while let Some(hole) = self.holes.pop_if(|_| true) {
            let went_on =
                una.is_none() && self.stream.last_data() - hole.opener.at.time > LONGEST_RECOVERY;
            if (self.scoreboard.has(&hole.bytes) || went_on) && !hole.predates_capture {
                self.report_capture_drop(hole.bytes, hole.opener.at, context, listener);
            }
        }
        if let Some(bytes) = self.stream.unseen_end(una) {
            self.stream.extend_to(bytes.end);
            listener.on(Observation::StreamGrew(bytes.end - bytes.start), context);
            if una >= Some(bytes.end) {
                let at = self.stream.last_progress().unwrap_or_default();
                self.report_capture_drop(bytes, at, context, listener);
            }
        }
        let (invalid_sacks, is_too_large) = (self.shifted_sacks.count(), self.is_too_large);
        StreamTotals { invalid_sacks, is_too_large, ..self.stream.totals(una) }
    }

    fn report_capture_drop(
        &self,
        bytes: Range<Offset>,
        at: FrameTime,
        context: &Context,
        listener: &mut impl Listener,
    ) {
        let evidence = match self.scoreboard.una() {
            Some(_) => "bytes that were acknowledged but never seen",
            None => "bytes that were never seen or resent, while the stream went on",
        };
        listener.on(Observation::CaptureDrop { at, bytes: &bytes, evidence }, context);
    }
}
