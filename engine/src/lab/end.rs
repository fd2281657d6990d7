//! One end of a connection: it takes its application's writes and reads to a real socket.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::Shutdown;

use socket2::Socket;

use super::system::{self, ZEROS};
use crate::application::Application;
use crate::scenario::{Flow, Role};
use crate::time::{NEVER, Nanos};

pub struct End {
    role: Role,
    /// A server has none until it has accepted.
    pub socket: Option<Socket>,
    pub is_started: bool,
    closes: bool,
    /// It has a small send buffer, so the size of each write counts, and it may have to wait.
    is_tight: bool,
    reads_slowly: bool,
    pub written: i64,
    /// What is left of a write that the socket has not taken yet.
    pending: i64,
    pub is_blocked: bool,
    is_shut: bool,
    /// Something may have come since the reader last found the socket empty.
    pub has_unread: bool,
    /// The peer's FIN has come, or has even been read.
    pub expects_end: bool,
    has_read_all: bool,
}

impl End {
    pub fn new(settings: &Flow, role: Role, socket: Option<Socket>) -> Self {
        Self {
            role,
            socket,
            is_started: false,
            closes: role == Application::closer(settings),
            is_tight: settings.send_buffer_bytes.is_some(),
            reads_slowly: role == Role::Receiver && settings.read_rate_bps.is_some(),
            written: 0,
            pending: 0,
            is_blocked: false,
            is_shut: false,
            has_unread: false,
            expects_end: false,
            has_read_all: false,
        }
    }

    pub fn has_written_all(&self, application: &Application) -> bool {
        self.is_started && self.pending == 0 && application.has_written_all(self.role)
    }

    /// When it next has something to do that no packet will prompt.
    pub fn deadline(&self, now: Nanos, application: &Application) -> Nanos {
        let is_writing = self.is_started && !self.is_shut;
        let write = is_writing.then(|| application.next_write(self.role));
        let stop = (is_writing && self.role == Role::Sender).then_some(application.stop);
        let writes = [write, stop].into_iter().flatten().filter(|&time| time > now);
        let read = (self.has_unread && self.reads_slowly && self.is_started)
            .then(|| application.next_read(self.role));
        writes.chain(read.map(|time| time.max(now))).min().unwrap_or(NEVER)
    }

    /// Write what is due, up to the offset `limit`.
    pub fn write(
        &mut self,
        now: Nanos,
        limit: i64,
        application: &mut Application,
    ) -> io::Result<()> {
        let Some(socket) = self.socket.as_ref().filter(|_| self.is_started && !self.is_shut) else {
            return Ok(());
        };
        if self.has_read_all || (self.role == Role::Sender && now >= application.stop) {
            application.abandon(self.role);
            self.pending = 0;
        }
        self.is_blocked = self.is_blocked && !system::is_writable(socket);
        while self.written < limit && !self.is_blocked {
            let room = (limit - self.written).min(ZEROS.len() as i64);
            if self.pending == 0 && application.next_write(self.role) <= now {
                self.pending = application.write(self.role, now);
                while !self.is_tight
                    && self.pending < room
                    && application.next_write(self.role) < now
                {
                    self.pending += application.write(self.role, now);
                }
            }
            let bytes = self.pending.min(room);
            if bytes == 0 {
                break;
            }
            let taken = match socket.send_with_flags(&ZEROS[..bytes as usize], libc::MSG_NOSIGNAL) {
                Ok(taken) => taken as i64,
                Err(error) => unless_part_of_the_experiment(error).map(|()| 0)?,
            };
            (self.written, self.pending) = (self.written + taken, self.pending - taken);
            self.is_blocked = taken < bytes;
        }
        if self.has_read_all || (self.closes && self.has_written_all(application)) {
            self.is_shut = true;
            socket.shutdown(Shutdown::Write).or_else(unless_part_of_the_experiment)?;
        }
        Ok(())
    }

    /// Discard what has come. `sink` only gives the size: nothing is copied.
    pub fn read(
        &mut self,
        now: Nanos,
        sink: &mut [MaybeUninit<u8>],
        application: &mut Application,
    ) -> io::Result<()> {
        let Some(socket) = &self.socket else { return Ok(()) };
        let size = application.read_size(self.role).min(sink.len() as i64) as usize;
        while self.has_unread && application.next_read(self.role) <= now {
            self.has_unread = false;
            match socket.recv_with_flags(&mut sink[..size], libc::MSG_TRUNC | libc::MSG_DONTWAIT) {
                Ok(0) => self.has_read_all = true,
                Ok(bytes) => {
                    application.on_read(self.role, now, bytes as i64);
                    self.has_unread = bytes == size || self.expects_end;
                }
                Err(error) => unless_part_of_the_experiment(error)?,
            }
        }
        Ok(())
    }
}

/// A socket may have to wait, and a path may be so bad that TCP gives up.
pub fn unless_part_of_the_experiment(error: io::Error) -> io::Result<()> {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, TimedOut, WouldBlock};
    match error.kind() {
        WouldBlock | TimedOut | ConnectionReset | BrokenPipe | NotConnected => Ok(()),
        _ if matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EMSGSIZE)) => Ok(()),
        _ => Err(error),
    }
}
