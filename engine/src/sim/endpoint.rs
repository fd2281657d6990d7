//! One end of a connection: its handshake, its close, and the packets of its two halves.

use fastrand::Rng;

use super::receiver::Receiver;
use super::segment::{Body, Packet, Purpose, Spare};
use super::sender::{Outgoing, Sender};
use crate::application::Application;
use crate::path::{Ecn, Header, Kind};
use crate::scenario::{Flow, Options, Role};
use crate::seq::Seq;
use crate::time::{NEVER, Nanos};

/// Linux repeats so many SYNs before it backs off (tcp_syn_linear_timeouts).
const LINEAR_SYNS: u32 = 4;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Listening,
    Accepting,
    Opening,
    Open,
    Closing,
    Closed,
}

pub struct Endpoint<'a> {
    settings: &'a Flow,
    flow: u32,
    role: Role,
    phase: Phase,
    /// It has an application that writes. Most receivers have none, and so skip their sender.
    writes: bool,
    header_bytes: u32,
    /// The numbers of its own SYN, and of the peer's as it arrived.
    first: Seq,
    peer_first: Seq,
    /// The packet without data that is to go next.
    owes: Option<(Kind, Purpose)>,
    syns: u32,
    /// The peer has closed, and this end follows once its own data is acknowledged.
    owes_fin: bool,
    echo: Nanos,
    serial: u32,
    /// When the handshake was complete here, and when all its data had been acknowledged.
    pub began: Nanos,
    pub finished: Nanos,
    pub sender: Sender<'a>,
    pub receiver: Receiver,
}

impl<'a> Endpoint<'a> {
    /// `first` has the number of each role's SYN.
    pub fn new(
        settings: &'a Flow,
        flow: u32,
        role: Role,
        first: [Seq; 2],
        start: Nanos,
        rng: Rng,
    ) -> Self {
        let (mut sender, opens) = (Sender::new(settings, role, rng), role == settings.opened_by);
        if opens {
            sender.rto().deadline = start;
        }
        Self {
            settings,
            flow,
            role,
            phase: if opens { Phase::Opening } else { Phase::Listening },
            writes: Application::writes(settings, role),
            header_bytes: settings.header_bytes(),
            first: first[role as usize],
            peer_first: first[role.peer() as usize],
            owes: None,
            syns: 0,
            owes_fin: false,
            echo: 0,
            serial: 0,
            began: NEVER,
            finished: NEVER,
            sender,
            receiver: Receiver::new(settings, role),
        }
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    #[inline(always)]
    pub fn deadline(&self) -> Nanos {
        self.receiver.deadline().min(match self.phase {
            Phase::Open if self.writes => self.sender.deadline(),
            Phase::Open => NEVER,
            _ => self.sender.rto_deadline(),
        })
    }

    fn owe(&mut self, kind: Kind) {
        self.owes = Some((kind, Purpose::Answer));
    }

    #[inline]
    pub fn on_packet(&mut self, now: Nanos, packet: &Packet, application: &mut Application) {
        let (kind, body) = (packet.header.kind, &packet.body);
        if kind == Kind::TooBig {
            return self.on_too_big(now, packet);
        }
        // RFC 7323 section 4.3.
        if body.offset <= self.receiver.last_ack {
            self.echo = self.echo.max(body.sent);
        }
        if kind == Kind::Syn {
            return self.on_syn(now, packet, application);
        }
        if self.phase == Phase::Accepting {
            self.establish(now, packet, application);
        }
        if self.writes && self.phase == Phase::Open {
            self.sender.on_ack(now, packet);
            if self.role == Role::Sender {
                application.on_acknowledged(now, body.ack);
            }
        }
        match kind {
            Kind::Data if self.receiver.on_data(now, packet, application) => self.owe(Kind::Ack),
            Kind::Ack if body.purpose == Purpose::WindowProbe => {
                self.owes = Some((Kind::Ack, Purpose::WindowUpdate));
            }
            Kind::Fin if self.phase == Phase::Closing => {
                (self.phase, self.sender.rto().deadline) = (Phase::Closed, NEVER);
                self.owe(Kind::Ack);
            }
            Kind::Fin => self.owes_fin = true,
            _ => {}
        }
    }

    #[cold]
    fn on_syn(&mut self, now: Nanos, packet: &Packet, application: &mut Application) {
        self.peer_first = packet.header.seq;
        if self.role != self.settings.opened_by {
            if self.phase == Phase::Listening {
                self.phase = Phase::Accepting;
            }
            self.send_syn(now);
        } else if self.phase == Phase::Opening {
            self.establish(now, packet, application);
            self.owe(Kind::Ack);
        } else if self.role == Role::Receiver {
            // The sender has not had the handshake's last ACK, and cannot begin without it.
            self.owes = Some((Kind::Ack, Purpose::WindowUpdate));
        }
    }

    fn send_syn(&mut self, now: Nanos) {
        self.owe(Kind::Syn);
        self.syns += 1;
        // A peer that has data to send repeats its own SYN, or that data, often enough for both.
        if self.phase == Phase::Opening
            || (self.phase == Phase::Accepting && self.role == Role::Sender)
        {
            let is_linear = self.phase == Phase::Opening && self.settings.is_like_the_kernel();
            let rto = self.sender.rto();
            rto.timed = (self.syns == 1).then_some((0, now));
            rto.backoffs = self.syns.saturating_sub(1 + if is_linear { LINEAR_SYNS } else { 0 });
            rto.restart(now);
        }
    }

    fn establish(&mut self, now: Nanos, packet: &Packet, application: &mut Application) {
        let (is_kernel, has_stamps) =
            (self.settings.is_like_the_kernel(), self.settings.timestamps);
        if is_kernel && has_stamps {
            self.sender.rto().timed = Some((0, packet.body.echo));
        }
        (self.phase, self.began) = (Phase::Open, now);
        self.sender.start(now, packet.header.window, is_kernel && self.syns > 2);
        self.receiver.start(self.sender.rto().timeout);
        application.start(self.role, now);
    }

    /// A message that quotes a number which this end has not sent is ignored (RFC 5927).
    #[cold]
    fn on_too_big(&mut self, now: Nanos, packet: &Packet) {
        if self.is_open() && packet.header.seq == self.first + (1 + packet.body.offset) as u32 {
            self.sender.on_too_big(now, packet.header.window - self.header_bytes);
        }
    }

    pub fn on_timer(&mut self, now: Nanos, application: &mut Application) {
        if let Some(purpose) = self.receiver.on_timer(now, application) {
            self.owes = Some((Kind::Ack, purpose));
        }
        if self.is_open() {
            if self.writes && self.sender.deadline() <= now && self.sender.on_timer(now) {
                self.owes = Some((Kind::Ack, Purpose::WindowProbe));
            }
        } else if self.sender.rto_deadline() <= now && self.phase == Phase::Closing {
            self.owe(Kind::Fin);
            self.sender.rto().backoffs += 1;
            self.sender.rto().restart(now);
        } else if self.sender.rto_deadline() <= now {
            self.send_syn(now);
        }
    }

    /// The next packet that may leave now. Call until there is none.
    #[inline(always)]
    pub fn poll(
        &mut self,
        now: Nanos,
        application: &mut Application,
        spare: &mut Spare,
    ) -> Option<Packet> {
        if let Some((kind, purpose)) = self.owes.take() {
            return Some(self.control(now, kind, purpose, spare));
        }
        if self.writes && self.is_open() {
            if let Some(segment) = self.sender.poll(now, application) {
                return Some(self.data(now, segment, spare));
            }
            if self.finished == NEVER && self.sender.is_drained(application) {
                self.finished = now;
                if self.role == Application::closer(self.settings) {
                    return Some(self.close(now, spare));
                }
            }
        }
        if self.owes_fin { self.follow_close(now, spare) } else { None }
    }

    #[cold]
    fn close(&mut self, now: Nanos, spare: &mut Spare) -> Packet {
        self.phase = Phase::Closing;
        self.sender.rto().backoffs = 0;
        self.sender.rto().restart(now);
        self.control(now, Kind::Fin, Purpose::Answer, spare)
    }

    /// The peer repeats its FIN until this one has come, so this one needs no timer.
    #[cold]
    fn follow_close(&mut self, now: Nanos, spare: &mut Spare) -> Option<Packet> {
        let (sent, acked) = self.sender.progress();
        (sent == acked).then(|| {
            (self.owes_fin, self.writes) = (false, false);
            self.control(now, Kind::Fin, Purpose::Answer, spare)
        })
    }

    #[inline(always)]
    fn data(&mut self, now: Nanos, segment: Outgoing, spare: &mut Spare) -> Packet {
        let Outgoing { offset, payload, is_retransmission, is_pushed, is_joined, has_cwr } =
            segment;
        let window = self.receiver.acknowledge(now, true);
        let (header, body) = self.parts(now, Kind::Data, offset, window);
        // A retransmission is not ECN-capable (RFC 3168 section 6.1.5).
        let ecn = if self.settings.ecn && !is_retransmission { Ecn::Capable } else { header.ecn };
        let bytes = header.bytes + payload;
        spare.packet(
            Header { bytes, payload, ecn, is_pushed, is_joined, ..header },
            Body { is_retransmission, has_cwr, ..body },
        )
    }

    #[inline(always)]
    fn control(&mut self, now: Nanos, kind: Kind, purpose: Purpose, spare: &mut Spare) -> Packet {
        if kind == Kind::Syn {
            return self.syn(now, spare);
        }
        let window = self.receiver.acknowledge(now, false);
        let (mut header, mut body) = self.parts(now, kind, self.sender.progress().0, window);
        (body.purpose, body.sack) = (purpose, self.receiver.sack.take());
        if let Some(sack) = &body.sack {
            header.bytes += 4 + 8 * sack.all_blocks().count() as u32;
        }
        if self.is_closed() {
            (header.seq, header.ack) = (header.seq + 1, header.ack + 1);
        } else if kind == Kind::Fin && self.phase != Phase::Closing {
            header.ack = header.ack + 1;
        } else if purpose == Purpose::WindowProbe {
            // Linux's probe is an old sequence number, which the peer must answer.
            header.seq = header.seq + u32::MAX;
        }
        spare.packet(header, body)
    }

    #[cold]
    fn syn(&mut self, now: Nanos, spare: &mut Spare) -> Packet {
        let options = syn_options(self.settings, self.role);
        // MSS, window scale, and SACK-permitted unless it fits in the timestamps' padding.
        let words = 1
            + u32::from(options.has(Options::WINDOW_SCALE))
            + if options.has(Options::TIMESTAMPS) { 3 } else { options.has(Options::SACK).into() };
        let (bytes, window) =
            (self.settings.ip_header_bytes() + 20 + 4 * words, self.receiver.first_window());
        let (header, body) = self.parts(now, Kind::Syn, 0, window);
        spare.packet(
            Header { bytes, seq: self.first, ack: self.peer_first + 1, ..header },
            Body { ack: 0, ..body },
        )
    }

    #[inline(always)]
    fn parts(&mut self, now: Nanos, kind: Kind, offset: i64, window: u32) -> (Header, Body) {
        let ack = self.receiver.next;
        let numbers = (self.first + (1 + offset) as u32, self.peer_first + (1 + ack) as u32);
        let header = Header::new(self.flow, kind, self.header_bytes, numbers.0, numbers.1, window);
        let (echo, has_ece) = (self.echo, self.receiver.echoes_mark);
        let body = Body { offset, ack, echo, has_ece, ..Body::new(now, self.serial) };
        self.serial = self.serial.wrapping_add(1);
        (header, body)
    }
}

/// The client offers all that it has, and the server those of them that have reached it.
pub fn syn_options(settings: &Flow, role: Role) -> Options {
    settings.options() | settings.stripped.only_if(role == settings.opened_by)
}
