//! The sending half of an endpoint: which data leaves, and when.

mod congestion;
mod delivery;
mod outbox;
mod recovery;
mod rto;
mod segments;
mod send_buffer;
mod state;
pub(crate) mod stats;
mod transmitter;
mod validation;

use fastrand::Rng;

use self::recovery::{Ack, Recovery};
pub use self::rto::Rto;
use self::state::State;
use self::stats::SenderStats;
use self::transmitter::Transmitter;
use self::validation::Validation;
use super::segment::{Packet, Purpose};
use crate::application::Application;
use crate::path::Kind;
use crate::scenario::{Dupthresh, Flow, Role};
use crate::tables::{TransferRow, WindowRow};
use crate::time::{NEVER, Nanos, SECOND, seconds};

/// With `mtu_probing`, Linux suspects a black hole after three timeouts' time (tcp_retries1), falls
/// back to tcp_base_mss, and halves that at each further timeout.
const BLACK_HOLE_TIME: Nanos = 3 * SECOND;
const BASE_MSS: u32 = 1024;
const LEAST_MSS: u32 = 48;

/// A data segment that is to leave.
pub struct Outgoing {
    pub offset: i64,
    pub payload: u32,
    pub is_retransmission: bool,
    pub is_pushed: bool,
    /// The next segment belongs to the same offloaded packet.
    pub is_joined: bool,
    pub has_cwr: bool,
}

pub struct Sender<'a> {
    state: State<'a>,
    recovery: Recovery,
    transmitter: Option<Box<Transmitter>>,
    validation: Option<Box<Validation>>,
    /// When a sender with jitter may next send.
    gate: Nanos,
    rng: Rng,
    /// When a closed window is next probed, and how often it has been (RFC 9293 section 3.8.6.1).
    persist: (Nanos, u32),
    /// The first of the timeouts in a row.
    first_timeout: Nanos,
    suspects_black_hole: bool,
}

impl<'a> Sender<'a> {
    pub fn new(settings: &'a Flow, role: Role, rng: Rng) -> Self {
        Self {
            state: State::new(settings, role, rng.clone().fork()),
            recovery: Recovery::new(settings),
            transmitter: Transmitter::of(settings),
            validation: Validation::of(settings),
            gate: NEVER,
            rng,
            persist: (NEVER, 0),
            first_timeout: NEVER,
            suspects_black_hole: false,
        }
    }

    /// The handshake and the FIN use the same timer as the data.
    pub fn rto(&mut self) -> &mut Rto {
        &mut self.state.rto
    }

    pub fn rto_deadline(&self) -> Nanos {
        self.state.rto.deadline
    }

    #[inline(always)]
    pub fn deadline(&self) -> Nanos {
        let paced = self.transmitter.as_ref().map_or(NEVER, |transmitter| transmitter.deadline);
        let waits = self.state.outbox.deadline.min(self.gate).min(self.persist.0).min(paced);
        self.state.rto.deadline.min(self.recovery.deadline()).min(waits)
    }

    /// The bytes that have been sent, and those that have been acknowledged.
    #[inline]
    pub fn progress(&self) -> (i64, i64) {
        (self.state.segments.end, self.state.acked_bytes)
    }

    /// Whether all that the application will ever write has been acknowledged.
    #[inline]
    pub fn is_drained(&self, source: &Application) -> bool {
        self.state.outbox.is_drained(self.state.acked_bytes, source)
    }

    /// The handshake is complete. RFC 6928 section 2 leaves one segment after repeated SYNs.
    pub fn start(&mut self, now: Nanos, window: u32, begins_small: bool) {
        let state = &mut self.state;
        if begins_small {
            state.window.cwnd = 1.0;
        }
        state.offer(window);
        state.stats = SenderStats::new(now, 0, state.window.cwnd);
        state.sample_rtt(now, |_| true);
        (state.rto.deadline, state.rto.backoffs) = (NEVER, 0);
    }

    #[inline]
    pub fn on_ack(&mut self, now: Nanos, packet: &Packet) {
        let (state, header, body) = (&mut self.state, &packet.header, &packet.body);
        let is_new = body.ack > state.acked_bytes;
        if body.ack >= state.acked_bytes && header.window != state.offered_bytes {
            state.offer(header.window);
        }
        if !is_new && header.kind != Kind::Ack {
            return;
        }
        state.acked_bytes = state.acked_bytes.max(body.ack);
        // A timestamp makes a sample of any ACK, which ends the back-off (RFC 7323).
        if is_new && state.settings.timestamps {
            state.rto.backoffs = 0;
        }
        // Blocks that a firewall has left in other numbers name nothing that was sent.
        let sack = body.sack.as_deref().filter(|_| header.sack_error == 0);
        let duplicate = sack.and_then(|sack| sack.duplicate.as_ref());
        let holding = |offset| state.segments.holding(offset);
        let ack = Ack {
            number: holding(body.ack),
            echo: body.echo,
            is_bare: header.kind == Kind::Ack && body.purpose == Purpose::Answer,
            has_ece: body.has_ece,
            duplicates: duplicate.map_or(0..0, |bytes| holding(bytes.start)..holding(bytes.end)),
            sack,
            pacing_wait: self.transmitter.as_ref().map_or(0, |each| (each.next_send - now).max(0)),
        };
        self.recovery.on_ack(now, &ack, state);
        state.stats.on_cwnd(now, state.window.cwnd);
        if is_new {
            self.first_timeout = NEVER;
        }
    }

    /// An ICMP message says that segments may be only so large (RFC 1191).
    pub fn on_too_big(&mut self, now: Nanos, mss: u32) {
        if mss < self.state.mss {
            self.shrink_segments(now, mss);
            let cwnd = self.state.window.cwnd;
            self.state.window.decay_to(cwnd);
        }
    }

    fn shrink_segments(&mut self, now: Nanos, mss: u32) {
        let state = &mut self.state;
        (state.mss, state.high) = (mss, state.segments.recut(state.una, mss));
        (state.recover, state.undo, state.rto.timed) = (state.high, None, None);
        state.offer(state.offered_bytes);
        self.recovery.on_recut(now, state);
    }

    /// Returns whether the receiver's window is to be probed.
    pub fn on_timer(&mut self, now: Nanos) -> bool {
        let state = &mut self.state;
        if state.outbox.deadline <= now {
            state.outbox.deadline = NEVER;
        }
        if let Some(transmitter) = self.transmitter.as_mut().filter(|each| each.deadline <= now) {
            transmitter.deadline = NEVER;
        }
        if self.recovery.deadline() <= now {
            self.recovery.on_timer(now, state);
        }
        if state.rto.deadline <= now {
            self.on_timeout(now);
        }
        self.state.stats.on_cwnd(now, self.state.window.cwnd);
        if self.persist.0 > now {
            return false;
        }
        self.persist = (self.state.rto.expiry(now, self.persist.1 + 1), self.persist.1 + 1);
        // A window that is too small for a segment is probed with as much as it takes.
        self.state.fills_window = self.state.window_room() > 0;
        !self.state.fills_window
    }

    fn on_timeout(&mut self, now: Nanos) {
        self.recovery.on_timeout(&mut self.state);
        self.first_timeout = self.first_timeout.min(now);
        if self.state.settings.mtu_probing && now - self.first_timeout >= BLACK_HOLE_TIME {
            let halves = std::mem::replace(&mut self.suspects_black_hole, true);
            let mss = (self.state.mss / (1 + u32::from(halves))).clamp(LEAST_MSS, BASE_MSS);
            self.shrink_segments(now, mss);
        }
        let rto = &mut self.state.rto;
        (rto.timed, rto.backoffs) = (None, rto.backoffs + 1);
        rto.restart(now);
    }

    /// The next segment that may leave now. Call until there is none.
    #[inline(always)]
    pub fn poll(&mut self, now: Nanos, source: &mut Application) -> Option<Outgoing> {
        if self.state.settings.send_jitter > 0 {
            if self.gate == NEVER {
                self.gate = now + self.rng.i64(0..=self.state.settings.send_jitter);
            }
            if now < self.gate {
                return None;
            }
        }
        let is_shaped = self.transmitter.is_some() || self.validation.is_some();
        if (!is_shaped || self.prepare(now, source))
            && let Some(number) = self.recovery.next_segment(now, &mut self.state, source)
        {
            return Some(self.send(now, number, source));
        }
        self.gate = NEVER;
        let state = &mut self.state;
        if state.outbox.buffer.is_some() {
            state.outbox.top_up(now, state.progress(), source);
        }
        if state.una == state.high && state.next_payload > state.window_room().max(0) {
            self.persist.0 = self.persist.0.min(state.rto.expiry(now, self.persist.1));
        }
        None
    }

    /// Get ready for the next segment, and say whether it may go yet.
    fn prepare(&mut self, now: Nanos, source: &mut Application) -> bool {
        let state = &mut self.state;
        if let Some(transmitter) = &mut self.transmitter {
            if transmitter.is_in_burst() {
                return true;
            } else if !transmitter.is_open(now) {
                return false;
            }
        }
        if let Some(validation) = &mut self.validation
            && state.una == state.high
            && state.has_new_data(now, source)
        {
            validation.on_restart(now, state);
            state.stats.on_cwnd(now, state.window.cwnd);
        }
        let Some(transmitter) = &mut self.transmitter else { return true };
        self.recovery.room(state).is_none_or(|room| transmitter.plan(now, room, state, source))
    }

    #[inline(always)]
    fn send(&mut self, now: Nanos, number: i64, source: &Application) -> Outgoing {
        let state = &mut self.state;
        let is_retransmission = number < state.high;
        let (offset, end);
        state.stats.sent += 1;
        if is_retransmission {
            (offset, end) = (state.segments.offset(number), state.segments.offset(number + 1));
            state.stats.retransmitted += 1;
            state.retransmitted_to = state.retransmitted_to.max(number + 1);
            // Karn's rule.
            state.rto.timed = None;
            state.undo.iter_mut().for_each(|undo| undo.on_retransmission(now));
        } else {
            (offset, end) = (state.segments.end, state.segments.end + state.next_payload);
            state.segments.push(number, std::mem::take(&mut state.next_payload), state.una);
            state.high += 1;
            state.rto.timed.get_or_insert((number, now));
            if end - offset < state.mss.into() {
                (state.outbox.short_end, state.fills_window) = (end, false);
            }
            self.persist = (NEVER, 0);
        }
        if state.rto.deadline == NEVER {
            state.rto.restart(now);
        }
        self.recovery.on_sent(now, number, state);
        self.validation.iter_mut().for_each(|validation| validation.on_sent(now, state));
        let burst = match &mut self.transmitter {
            Some(transmitter) => transmitter.on_sent(now, end - offset, state),
            None => Some(end - offset),
        };
        if let (Some(buffer), Some(_), false) = (&mut state.outbox.buffer, burst, is_retransmission)
        {
            buffer.on_packet_sent(end);
        }
        // Linux sets PSH at the end of each write and of each burst.
        let ends_a_write = state.outbox.ends_a_message(end, source)
            || (end == state.outbox.written && state.settings.is_like_the_kernel());
        Outgoing {
            offset,
            payload: (end - offset) as u32,
            is_retransmission,
            is_pushed: ends_a_write || burst.is_some_and(|bytes| bytes > end - offset),
            is_joined: burst.is_none() && state.settings.tso,
            has_cwr: !is_retransmission && std::mem::take(&mut state.owes_cwr),
        }
    }

    pub fn end_warmup(&mut self, now: Nanos) {
        let state = &mut self.state;
        state.stats = SenderStats::new(now, state.acked_bytes, state.window.cwnd);
    }

    pub fn summary(&self, end: Nanos) -> TransferRow {
        self.state.stats.summary(end, self.state.acked_bytes)
    }

    pub fn snapshot(&self, now: Nanos) -> WindowRow {
        let State { una, high, window, rto, threshold, settings, .. } = &self.state;
        WindowRow {
            run_id: 0,
            flow: 0,
            time_ns: now,
            cwnd_segments: window.cwnd,
            ssthresh_segments: window.ssthresh.is_finite().then_some(window.ssthresh),
            outstanding_segments: high - una,
            acked_bytes: self.state.acked_bytes,
            srtt_s: rto.srtt.map(seconds),
            dupthresh: (settings.dupthresh != Dupthresh::Rack).then_some(threshold.value),
            phase: match (self.recovery.is_recovering(), window.is_in_slow_start()) {
                (true, _) => "recovery",
                (_, true) => "slow_start",
                _ => "avoidance",
            },
        }
    }
}
