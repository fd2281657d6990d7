//! The sending end of a connection: it opens it, sends its data and closes it.

mod application;
mod cubic;
mod dupacks;
mod rack;
mod rto;
mod sack;
mod scoreboard;
mod state;
pub(crate) mod stats;
mod threshold;
mod undo;
mod window;

use fastrand::Rng;

use self::dupacks::Dupacks;
use self::sack::Sack;
use self::state::State;
use self::stats::SenderStats;
use super::segment::{Body, Packet, Stream};
use crate::path::{Contents, Kind};
use crate::scenario::{Dupthresh, Flow, Recovery};
use crate::tables::{TransferRow, WindowRow};
use crate::time::{NEVER, Nanos, seconds};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Opening,
    Open,
    Closing,
    Closed,
}

enum LossRecovery {
    Dupacks(Dupacks),
    Sack(Box<Sack>),
}

pub struct Sender<'a> {
    stream: Stream,
    state: State<'a>,
    recovery: LossRecovery,
    phase: Phase,
    /// The packet without data that is to go next.
    owes: Option<Kind>,
    /// When a sender with jitter may next send.
    gate: Nanos,
    rng: Rng,
    echo: Nanos,
    serial: u32,
    finished: Nanos,
}

impl<'a> Sender<'a> {
    pub fn new(stream: Stream, settings: &'a Flow, start: Nanos, rng: Rng) -> Self {
        let mut state = State::new(settings);
        state.rto.deadline = start;
        let recovery = match settings.recovery {
            Recovery::Sack => LossRecovery::Sack(Box::new(Sack::new(settings))),
            _ => LossRecovery::Dupacks(Dupacks::default()),
        };
        let (phase, gate, finished) = (Phase::Opening, NEVER, NEVER);
        Self { stream, state, recovery, phase, owes: None, gate, rng, echo: 0, serial: 0, finished }
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        let own = self.state.rto.deadline.min(self.state.application.deadline).min(self.gate);
        match &self.recovery {
            LossRecovery::Sack(sack) if self.phase == Phase::Open => own.min(sack.deadline()),
            _ => own,
        }
    }

    #[inline]
    pub fn on_packet(&mut self, now: Nanos, packet: &Packet) {
        let (state, body) = (&mut self.state, &packet.body);
        self.echo = self.echo.max(body.sent);
        if body.number >= state.una
            && (packet.header.kind == Kind::Ack || self.phase == Phase::Opening)
        {
            state.offered = (packet.header.window / self.stream.mss).max(1).into();
        }
        match (self.phase, packet.header.kind) {
            (Phase::Open, Kind::Ack) => {
                // A timestamp makes a sample of any ACK, which ends the back-off (RFC 7323).
                if state.settings.timestamps && body.number > state.una {
                    state.rto.backoffs = 0;
                }
                match &mut self.recovery {
                    LossRecovery::Dupacks(recovery) => recovery.on_ack(now, body, state),
                    LossRecovery::Sack(recovery) => recovery.on_ack(now, body, state),
                }
                state.stats.on_cwnd(now, state.window.cwnd);
            }
            (Phase::Opening, Kind::Syn) => {
                state.stats = SenderStats::new(now, 0, state.window.cwnd);
                state.sample_rtt(now, |_| true);
                state.application.began = now;
                self.enter(Phase::Open, Kind::Ack);
            }
            (Phase::Closing, Kind::Fin) => self.enter(Phase::Closed, Kind::Ack),
            _ => {}
        }
    }

    fn enter(&mut self, phase: Phase, owes: Kind) {
        (self.phase, self.owes, self.gate) = (phase, Some(owes), NEVER);
        let state = &mut self.state;
        (state.rto.deadline, state.rto.backoffs, state.application.deadline) = (NEVER, 0, NEVER);
    }

    pub fn on_timer(&mut self, now: Nanos) {
        let state = &mut self.state;
        if state.application.deadline <= now {
            state.application.deadline = NEVER;
        }
        if let (LossRecovery::Sack(sack), Phase::Open) = (&mut self.recovery, self.phase)
            && sack.deadline() <= now
        {
            sack.on_timer(now, state);
        }
        if state.rto.deadline <= now {
            if self.phase == Phase::Open {
                state.begin_episode();
                state.stats.timeouts += 1;
                state.threshold.on_timeout();
                match &mut self.recovery {
                    LossRecovery::Dupacks(recovery) => recovery.on_timeout(state),
                    LossRecovery::Sack(recovery) => recovery.on_timeout(state),
                }
            } else {
                self.owes = Some(if self.phase == Phase::Opening { Kind::Syn } else { Kind::Fin });
            }
            // The first expiry of all is the start.
            state.rto.timed = (self.serial == 0).then_some((0, now));
            state.rto.backoffs += u32::from(self.serial > 0);
            state.rto.restart(now);
        }
        if self.phase == Phase::Open {
            state.stats.on_cwnd(now, state.window.cwnd);
        }
    }

    /// The next packet that may leave now. Call until there is none.
    #[inline]
    pub fn poll(&mut self, now: Nanos) -> Option<Packet> {
        if self.owes.is_some() || self.phase != Phase::Open {
            return self.owes.take().map(|kind| self.packet(now, kind, self.state.high));
        }
        let state = &mut self.state;
        if state.settings.send_jitter > 0 {
            if self.gate == NEVER {
                self.gate = now + self.rng.i64(0..=state.settings.send_jitter);
            }
            if now < self.gate && state.una < state.application.total {
                return None;
            }
        }
        let number = match &mut self.recovery {
            LossRecovery::Dupacks(recovery) => recovery.next_segment(now, state),
            LossRecovery::Sack(recovery) => recovery.next_segment(now, state),
        };
        match number {
            Some(number) => Some(self.data(now, number)),
            None if state.una < state.application.total => {
                self.gate = NEVER;
                None
            }
            None => Some(self.close(now)),
        }
    }

    #[cold]
    fn close(&mut self, now: Nanos) -> Packet {
        self.enter(Phase::Closing, Kind::Fin);
        (self.finished, self.owes) = (now, None);
        self.state.rto.restart(now);
        self.packet(now, Kind::Fin, self.state.high)
    }

    #[inline]
    fn data(&mut self, now: Nanos, number: i64) -> Packet {
        let state = &mut self.state;
        let is_retransmission = number < state.high;
        state.stats.sent += 1;
        if is_retransmission {
            state.stats.retransmitted += 1;
            state.retransmitted_to = state.retransmitted_to.max(number + 1);
            // Karn's rule.
            state.rto.timed = None;
            state.undo.iter_mut().for_each(|undo| undo.on_retransmission(now));
        } else {
            state.high += 1;
            state.rto.timed.get_or_insert((number, now));
        }
        if state.rto.deadline == NEVER {
            state.rto.restart(now);
        }
        if let LossRecovery::Sack(sack) = &mut self.recovery {
            sack.on_sent(now, number, state);
        }
        let mut packet = self.packet(now, Kind::Data, number);
        packet.header.payload =
            (self.stream.offset(number + 1) - self.stream.offset(number)) as u32;
        packet.header.bytes += packet.header.payload;
        packet.body.is_retransmission = is_retransmission;
        packet
    }

    #[inline]
    fn packet(&mut self, now: Nanos, kind: Kind, number: i64) -> Packet {
        let (stream, fins) = (&self.stream, u32::from(self.is_closed()));
        let seq = if kind == Kind::Syn { stream.first[0] } else { stream.seq(number) + fins };
        let window = self.state.settings.receive_window_bytes;
        let header = stream.header(kind, seq, stream.first[1] + (1 + fins), window);
        let body = Body { echo: self.echo, ..Body::new(number, now, self.serial) };
        self.serial = self.serial.wrapping_add(1);
        Box::new(Contents { header, body })
    }

    pub fn end_warmup(&mut self, now: Nanos) {
        if self.phase >= Phase::Open {
            let state = &mut self.state;
            state.stats = SenderStats::new(now, self.stream.offset(state.una), state.window.cwnd);
        }
    }

    pub fn summary(&self, end: Nanos) -> TransferRow {
        let began = Some(self.state.application.began).filter(|&time| time != NEVER);
        TransferRow {
            start_s: began.map(seconds),
            transfer_time_s: began
                .filter(|_| self.finished != NEVER)
                .map(|t| seconds(self.finished - t)),
            ..self.state.stats.summary(end.min(self.finished), self.stream.offset(self.state.una))
        }
    }

    pub fn snapshot(&self, now: Nanos) -> Option<WindowRow> {
        let State { una, high, window, rto, threshold, settings, .. } = &self.state;
        let is_recovering = match &self.recovery {
            LossRecovery::Dupacks(recovery) => recovery.is_recovering,
            LossRecovery::Sack(recovery) => recovery.is_recovering,
        };
        (self.phase == Phase::Open || self.finished == now).then(|| WindowRow {
            run_id: 0,
            flow: self.stream.flow.into(),
            time_ns: now,
            cwnd_segments: window.cwnd,
            ssthresh_segments: window.ssthresh.is_finite().then_some(window.ssthresh),
            outstanding_segments: high - una,
            acked_bytes: self.stream.offset(*una),
            srtt_s: rto.srtt.map(seconds),
            dupthresh: (settings.dupthresh != Dupthresh::Rack).then_some(threshold.value),
            phase: match (is_recovering, window.cwnd < window.ssthresh) {
                _ if self.finished == now => "finished",
                (true, _) => "recovery",
                (_, true) => "slow_start",
                _ => "avoidance",
            },
        })
    }
}
