//! One transfer: the application that writes, the one that reads, and their account of it.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::Shutdown;

use socket2::Socket;

use super::frame::Packet;
use super::observer::WindowObserver;
use super::packet_tracker::{Counts, PacketTracker};
use super::tcp_info::Info;
use super::{Pair, system};
use crate::path::Kind;
use crate::scenario::Flow;
use crate::tables::{InfoRow, TransferRow};
use crate::time::{NEVER, Nanos, from_seconds, seconds};

/// The writer keeps a window of data waiting in the socket, within these limits. With less a burst
/// would run dry, and with more a slow flow would go on long after it has stopped writing.
const RESERVE_SEGMENTS: (i64, i64) = (8, 256);
const MOST_RESERVE_BYTES: i64 = 1 << 20;
static ZEROS: [u8; 2 * MOST_RESERVE_BYTES as usize] = [0; 2 * MOST_RESERVE_BYTES as usize];

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Waiting,
    Connecting,
    Writing,
    Draining,
    Closed,
}

pub struct Connection<'a> {
    settings: &'a Flow,
    pub pair: &'a Pair,
    sender: Socket,
    pub receiver: Option<Socket>,
    phase: Phase,
    written: i64,
    began: Nanos,
    finished: Nanos,
    /// When the writer next has something to do that no packet will prompt.
    pub deadline: Nanos,
    /// Data packets that the kernel has sent.
    sent: i64,
    /// Bytes that have arrived since the reader last looked.
    pub unread: u32,
    /// The size of the segment after which the receiver's window was last limited.
    clamped_at: u32,
    pub tracker: PacketTracker,
    pub window: Option<WindowObserver<'a>>,
}

impl<'a> Connection<'a> {
    pub fn new(settings: &'a Flow, pair: &'a Pair, sender: Socket, start: Nanos) -> Self {
        Self {
            settings,
            pair,
            sender,
            receiver: None,
            phase: Phase::Waiting,
            written: 0,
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

    /// Read the sender's TCP_INFO, and say whether it describes a transfer.
    pub fn sample(&mut self, now: Nanos) -> io::Result<bool> {
        if matches!(self.phase, Phase::Waiting | Phase::Closed) {
            return Ok(false);
        }
        let info = Info::read(&self.sender)?;
        self.sent = info.sent;
        if info.is_closed() {
            (self.phase, self.deadline) = (Phase::Closed, NEVER);
        }
        let has_failed = info.is_closed() && self.window.is_none();
        if info.is_connecting() || has_failed || self.is_finished() {
            return Ok(false);
        }
        let acked_bytes = (info.row.acked_bytes - 1).clamp(0, self.written);
        let row = InfoRow { time_ns: now, acked_bytes, ..info.row };
        match &mut self.window {
            Some(window) => window.on_sample(now, row),
            None => {
                self.window = Some(WindowObserver::new(self.settings, now, row));
                (self.phase, self.began) = (Phase::Writing, now);
            }
        }
        if self.phase != Phase::Writing && acked_bytes == self.written {
            self.finished = now;
        }
        Ok(true)
    }

    /// Let the writer do what is due.
    pub fn write(&mut self, now: Nanos) -> io::Result<()> {
        let outcome = match self.phase {
            Phase::Waiting => {
                (self.phase, self.deadline) = (Phase::Connecting, NEVER);
                self.sender.connect(&self.pair.address.into())
            }
            Phase::Writing => self.top_up(now),
            _ => Ok(()),
        };
        outcome.or_else(unless_part_of_the_experiment)
    }

    fn top_up(&mut self, now: Nanos) -> io::Result<()> {
        let (mss, size) = (i64::from(self.settings.mss), self.settings.size_bytes);
        let stop = self.settings.source.stop_s.map_or(NEVER, from_seconds);
        let cwnd = self.window.as_ref().map_or(0, |window| window.latest.cwnd_segments);
        let segments = cwnd.clamp(RESERVE_SEGMENTS.0, RESERVE_SEGMENTS.1);
        let reserve = segments.min(MOST_RESERVE_BYTES / mss) * mss;
        self.deadline = stop;
        if now < stop && self.written - self.tracker.high < reserve {
            let mut end = (self.tracker.high + 2 * reserve) / mss * mss;
            if let Some(rate_bps) = self.settings.rate_bps {
                let gap = 8.0 * mss as f64 / rate_bps;
                let ready = (seconds(now - self.began) / gap) as i64 + 1;
                if ready * mss <= end {
                    end = ready * mss;
                    self.deadline = stop.min(self.began + from_seconds(gap * ready as f64) + 1);
                }
            }
            let bytes = end.min(size.unwrap_or(end)) - self.written;
            if bytes > 0 {
                let data = &ZEROS[..bytes as usize];
                self.written += self.sender.send_with_flags(data, libc::MSG_NOSIGNAL)? as i64;
            }
        }
        if now >= stop || size == Some(self.written) {
            (self.phase, self.deadline) = (Phase::Draining, NEVER);
            self.sender.shutdown(Shutdown::Write)?;
        }
        Ok(())
    }

    /// A packet has been given to the receiver's host.
    pub fn on_arrival(&mut self, packet: &Packet) -> io::Result<()> {
        if packet.header.kind != Kind::Data {
            return Ok(());
        }
        self.tracker.on_arrival(packet);
        self.unread += packet.header.payload;
        // The kernel lifts a window's limit when it revises its estimate of a packet's overhead,
        // which a new size of segment makes it do.
        match self.receiver.as_ref().zip(self.pair.fixed_window_bytes) {
            Some((receiver, window)) if self.clamped_at != packet.header.payload => {
                self.clamped_at = packet.header.payload;
                system::set_option(receiver, libc::IPPROTO_TCP, libc::TCP_WINDOW_CLAMP, window)
            }
            _ => Ok(()),
        }
    }

    /// Let the reader discard what has come. `sink` only gives the size: nothing is copied.
    pub fn read(&mut self, sink: &mut [MaybeUninit<u8>]) -> io::Result<()> {
        self.unread = 0;
        let Some(receiver) = &self.receiver else { return Ok(()) };
        loop {
            match receiver.recv_with_flags(sink, libc::MSG_TRUNC | libc::MSG_DONTWAIT) {
                Ok(0) => break,
                // The end of the stream may be behind the data.
                Ok(bytes) if bytes == sink.len() || self.phase != Phase::Writing => {}
                Ok(_) => return Ok(()),
                Err(error) => return unless_part_of_the_experiment(error),
            }
        }
        self.receiver = None;
        Ok(())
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
        TransferRow {
            kind: "tcp",
            start_s: self.window.is_some().then(|| seconds(self.began)),
            transfer_time_s: (self.is_finished() && self.written > 0)
                .then(|| seconds(self.finished - self.began)),
            sent_packets: counts.sent,
            retransmitted_segments: Some(counts.retransmitted),
            delivered_retransmissions: Some(counts.delivered_retransmissions),
            duplicate_segments: Some(counts.duplicates),
            reordered_segments: Some(counts.reordered),
            ..account.unwrap_or_default()
        }
    }
}

/// A socket may have to wait, and a path may be so bad that TCP gives up.
fn unless_part_of_the_experiment(error: io::Error) -> io::Result<()> {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, TimedOut, WouldBlock};
    match error.kind() {
        WouldBlock | TimedOut | ConnectionReset | BrokenPipe | NotConnected => Ok(()),
        _ if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(()),
        _ => Err(error),
    }
}
