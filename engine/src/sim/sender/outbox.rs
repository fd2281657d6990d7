//! What the application has written to its socket, and how much of that may be sent.

use super::send_buffer::SendBuffer;
use crate::application::Application;
use crate::scenario::{Flow, Role};
use crate::time::{NEVER, Nanos};

/// How far the connection has got, in bytes.
#[derive(Clone, Copy)]
pub struct Progress {
    pub acked: i64,
    pub sent: i64,
    pub mss: i64,
}

pub struct Outbox {
    role: Role,
    nagle: bool,
    /// None if it is large enough never to matter.
    pub buffer: Option<Box<SendBuffer>>,
    /// The end of what is in the buffer, and what is left of a write that has not gone in yet.
    pub written: i64,
    pending: i64,
    /// The application was stopped with more to send.
    is_cut: bool,
    /// The end of the last segment that was less than full.
    pub short_end: i64,
    /// When the write is due that the sender waits for.
    pub deadline: Nanos,
}

impl Outbox {
    pub fn new(settings: &Flow, role: Role) -> Self {
        Self {
            role,
            nagle: settings.nagle,
            buffer: settings.send_buffer_bytes.map(|bytes| Box::new(SendBuffer::new(bytes))),
            written: 0,
            pending: 0,
            is_cut: false,
            short_end: 0,
            deadline: NEVER,
        }
    }

    /// The bytes that may be sent now. Writes are taken only as far as they are `wanted`, so a
    /// backlog costs nothing.
    #[inline(always)]
    pub fn ready(
        &mut self,
        now: Nanos,
        wanted: i64,
        at: Progress,
        source: &mut Application,
    ) -> i64 {
        if now >= source.stop && self.role == Role::Sender {
            self.is_cut |= !self.is_drained(at.sent, source);
            source.abandon(self.role);
            (self.written, self.pending, self.deadline) = (at.sent, 0, NEVER);
        }
        if self.written - at.sent >= wanted {
            return wanted;
        }
        self.fill(now, wanted, at, source)
    }

    #[inline(never)]
    fn fill(&mut self, now: Nanos, wanted: i64, at: Progress, source: &mut Application) -> i64 {
        // Nagle's algorithm as Minshall amended it: one short segment at a time is outstanding.
        let is_held = self.nagle && self.short_end > at.acked;
        while self.written - at.sent < wanted {
            // TCP has its turn between two writes, unless they have been waiting for it.
            let is_fresh = self.buffer.is_some() || source.next_write(self.role) == now;
            let is_tcps_turn = is_fresh && self.pending == 0 && self.written > at.sent && !is_held;
            if is_tcps_turn || !self.take(now, at, source) {
                break;
            }
        }
        let unsent = (self.written - at.sent).min(wanted);
        if is_held { unsent / at.mss * at.mss } else { unsent }
    }

    /// TCP can send no more for now, and the writer goes on until its small buffer is full.
    pub fn top_up(&mut self, now: Nanos, at: Progress, source: &mut Application) {
        while self.buffer.is_some() && now < source.stop && self.take(now, at, source) {}
    }

    /// Take in a write or a part of one, and say whether there was any.
    fn take(&mut self, now: Nanos, at: Progress, source: &mut Application) -> bool {
        self.deadline = NEVER;
        if self.pending == 0 {
            let due = source.next_write(self.role);
            if due > now {
                let goes_on = self.role == Role::Sender && !source.has_written_all(self.role);
                self.deadline = if goes_on { due.min(source.stop) } else { due };
                return false;
            }
            self.pending = source.write(self.role, now);
        }
        let room = self.buffer.as_mut().map(|buffer| buffer.room(at.acked, at.sent, self.written));
        let taken = self.pending.min(room.unwrap_or(i64::MAX));
        (self.written, self.pending) = (self.written + taken, self.pending - taken);
        taken > 0
    }

    /// Whether the application has more to send than has gone.
    pub fn has_backlog(&self, sent: i64) -> bool {
        self.written + self.pending > sent
    }

    /// Whether a request, a response or the whole transfer ends at an offset.
    #[inline]
    pub fn ends_a_message(&self, offset: i64, source: &Application) -> bool {
        offset == self.written && !self.is_cut && source.ends_a_message(self.role)
    }

    /// Whether `acked` is the end of all that there will ever be.
    #[inline]
    pub fn is_drained(&self, acked: i64, source: &Application) -> bool {
        self.written == acked && self.pending == 0 && source.has_written_all(self.role)
    }
}
