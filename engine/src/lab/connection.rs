//! One flow: its two ends, their applications, and their account of it.

use std::io;
use std::mem::MaybeUninit;

use fastrand::Rng;
use socket2::Socket;

use super::end::{End, unless_part_of_the_experiment};
use super::frame::Packet;
use super::observer::WindowObserver;
use super::packet_tracker::{Counts, PacketTracker};
use super::tcp_info::Info;
use super::{Pair, system};
use crate::application::Application;
use crate::path::Kind;
use crate::scenario::Flow;
use crate::scenario::Role::{self, Receiver, Sender};
use crate::segment::FIN;
use crate::tables::{InfoRow, TransferRow};
use crate::time::{NEVER, Nanos, seconds};

/// A writer that may be stopped keeps a window of data waiting in the socket, within these limits.
/// With less a burst would run dry, and with more a slow flow would go on long after its stop.
const RESERVE_SEGMENTS: (i64, i64) = (8, 256);
const MOST_RESERVE_BYTES: i64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Waiting,
    Running,
    Closed,
}

pub struct Connection<'a> {
    pub settings: &'a Flow,
    pub pair: &'a Pair,
    /// By role.
    ends: [End; 2],
    application: Application<'a>,
    phase: Phase,
    /// The times of the first SYN, of the end of the sender's handshake, and of its last ACK.
    start: Nanos,
    began: Nanos,
    finished: Nanos,
    /// When an application next has something to do that no packet will prompt.
    pub deadline: Nanos,
    /// Data packets that the kernel has sent.
    sent: i64,
    /// Bytes that have arrived since the readers last looked.
    pub unread: u32,
    /// The size of the segment after which the receiver's window was last limited.
    clamped_at: u32,
    pub tracker: PacketTracker,
    pub window: Option<WindowObserver<'a>>,
}

impl<'a> Connection<'a> {
    pub fn new(settings: &'a Flow, pair: &'a Pair, client: Socket, start: Nanos, rng: Rng) -> Self {
        let mut client = Some(client);
        let end = |role| End::new(settings, role, client.take_if(|_| role == settings.opened_by));
        Self {
            settings,
            pair,
            ends: Role::BOTH.map(end),
            application: Application::new(settings, rng),
            phase: Phase::Waiting,
            start,
            began: NEVER,
            finished: NEVER,
            deadline: start,
            sent: 0,
            unread: 0,
            clamped_at: 0,
            tracker: PacketTracker::default(),
            window: None,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub fn is_finished(&self) -> bool {
        self.finished != NEVER
    }

    pub fn is_started(&self, role: Role) -> bool {
        self.ends[role as usize].is_started
    }

    fn client(&self) -> &Socket {
        self.ends[self.settings.opened_by as usize].socket.as_ref().expect("a client has one")
    }

    /// Start the client if its handshake is complete.
    pub fn start_client(&mut self, now: Nanos) {
        if self.client().peer_addr().is_ok() {
            self.start_end(self.settings.opened_by, now);
        }
    }

    pub fn start_server(&mut self, now: Nanos, socket: Socket) -> io::Result<()> {
        let role = self.settings.opened_by.peer();
        socket.set_nonblocking(true)?;
        self.ends[role as usize].socket = Some(socket);
        self.start_end(role, now);
        Ok(())
    }

    fn start_end(&mut self, role: Role, now: Nanos) {
        self.ends[role as usize].is_started = true;
        self.application.start(role, now);
    }

    /// Read the sender's TCP_INFO, and say whether it describes a transfer.
    pub fn sample(&mut self, now: Nanos) -> io::Result<bool> {
        if self.phase != Phase::Running {
            return Ok(false);
        }
        let sender = &self.ends[Sender as usize];
        let info = Info::read(sender.socket.as_ref().unwrap_or_else(|| self.client()))?;
        if info.is_closed() {
            self.phase = Phase::Closed;
        }
        if !sender.is_started || self.is_finished() {
            return Ok(false);
        }
        self.sent = info.sent;
        let syn = i64::from(self.settings.opened_by == Sender);
        let acked_bytes = (info.row.acked_bytes - syn).clamp(0, sender.written);
        let row = InfoRow { time_ns: now, acked_bytes, ..info.row };
        match &mut self.window {
            Some(window) => window.on_sample(now, row),
            None => {
                (self.window, self.began) =
                    (Some(WindowObserver::new(self.settings, now, row)), now)
            }
        }
        if acked_bytes == sender.written && sender.has_written_all(&self.application) {
            self.finished = now;
        }
        Ok(true)
    }

    /// Let the writers do what is due.
    pub fn write(&mut self, now: Nanos) -> io::Result<()> {
        if self.phase == Phase::Waiting {
            (self.phase, self.start) = (Phase::Running, now);
            self.client()
                .connect(&self.pair.address.into())
                .or_else(unless_part_of_the_experiment)?;
        }
        for (limit, end) in [self.write_limit(), i64::MAX].into_iter().zip(&mut self.ends) {
            end.write(now, limit, &mut self.application)?;
        }
        let deadlines = self.ends.each_ref().map(|end| end.deadline(now, &self.application));
        self.deadline = deadlines[0].min(deadlines[1]);
        Ok(())
    }

    /// How far the sender's application may be ahead of the wire. It writes whole segments.
    fn write_limit(&self) -> i64 {
        let (mss, high) = (i64::from(self.settings.mss), self.tracker.high());
        let cwnd = self.window.as_ref().map_or(0, |window| window.latest.cwnd_segments);
        let wanted = if self.application.stop == NEVER { i64::MAX } else { cwnd };
        let segments = wanted.clamp(RESERVE_SEGMENTS.0, RESERVE_SEGMENTS.1);
        let reserve = segments.min(MOST_RESERVE_BYTES / mss) * mss;
        match self.ends[Sender as usize].written {
            _ if self.settings.send_buffer_bytes.is_some() => i64::MAX,
            written if written - high < reserve => (high + 2 * reserve) / mss * mss,
            written => written,
        }
    }

    /// A packet has been given to an end's host. Says whether the writers should have a turn.
    pub fn on_arrival(&mut self, now: Nanos, role: Role, packet: &Packet) -> io::Result<bool> {
        let (header, end) = (&packet.header, &mut self.ends[role as usize]);
        if header.kind == Kind::TooBig {
            return Ok(false);
        }
        end.expects_end |= header.kind == Kind::Fin || packet.body.has_flag(FIN);
        end.has_unread |= matches!(header.kind, Kind::Data | Kind::Fin);
        self.unread += header.payload;
        if role == Sender && header.kind != Kind::Syn {
            let (acked, rtt) = self.tracker.on_ack(now, header);
            self.application.on_acknowledged(now, acked);
            if let Some((window, rtt)) = self.window.as_mut().zip(rtt) {
                window.stats.on_rtt(rtt);
            }
        }
        // The kernel lifts a window's limit when it revises its estimate of a packet's overhead,
        // which a new size of segment makes it do.
        if let (Receiver, Some(socket), Some(window)) =
            (role, &end.socket, self.pair.fixed_window_bytes)
            && header.kind == Kind::Data
            && std::mem::replace(&mut self.clamped_at, header.payload) != header.payload
        {
            system::set_option(socket, libc::IPPROTO_TCP, libc::TCP_WINDOW_CLAMP, window)?;
        }
        Ok(end.is_blocked || (role == Sender && self.settings.pauses.is_some()))
    }

    pub fn read(&mut self, now: Nanos, sink: &mut [MaybeUninit<u8>]) -> io::Result<()> {
        self.unread = 0;
        self.ends.iter_mut().try_for_each(|end| end.read(now, sink, &mut self.application))
    }

    pub fn end_warmup(&mut self, now: Nanos) {
        self.tracker.counts = Counts::default();
        if let Some(window) = &mut self.window {
            window.end_warmup(now);
        }
    }

    /// Data packets that the kernel had sent at the last sample, and that never came.
    pub fn missed(&self) -> u64 {
        (self.sent - self.tracker.seen).max(0) as u64
    }

    pub fn summary(&self, end: Nanos) -> TransferRow {
        let counts = &self.tracker.counts;
        let account = self.window.as_ref().map(|window| window.summary(end.min(self.finished)));
        let has_sent_all = self.is_finished() && self.ends[Sender as usize].written > 0;
        let since = |time: Nanos| has_sent_all.then(|| seconds(self.finished - time));
        TransferRow {
            kind: "tcp",
            start_s: self.window.is_some().then(|| seconds(self.began)),
            transfer_time_s: since(self.began),
            completion_time_s: since(self.start),
            sent_packets: counts.sent,
            retransmitted_segments: Some(counts.retransmitted),
            delivered_retransmissions: Some(counts.delivered_retransmissions),
            duplicate_segments: Some(counts.duplicates),
            reordered_segments: Some(counts.reordered),
            ..account.unwrap_or_default()
        }
    }
}
