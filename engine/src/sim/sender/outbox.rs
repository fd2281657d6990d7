//! A socket's send buffer: what the application has written, and how much of it may be sent.

use crate::application::Application;
use crate::scenario::{Flow, Role};
use crate::time::{NEVER, Nanos};

/// Linux takes a write into its buffer in pieces of this size, and charges this much more for each
/// packet that it has made of them.
const PIECE_BYTES: i64 = 65_536;
const PACKET_OVERHEAD_BYTES: i64 = 896;

/// How far the connection has got, in bytes.
#[derive(Clone, Copy)]
pub struct Progress {
    pub acked: i64,
    pub sent: i64,
    pub mss: i64,
    /// The packets in flight, as the host made them.
    pub packets: i64,
}

pub struct Outbox {
    role: Role,
    nagle: bool,
    capacity: Option<i64>,
    /// The end of what is in the buffer, and what is left of a write that has not gone in yet.
    pub written: i64,
    pending: i64,
    /// The application was stopped with more to send.
    is_cut: bool,
    /// The writer sleeps on a full buffer.
    pub is_blocked: bool,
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
            capacity: settings.send_buffer_bytes,
            written: 0,
            pending: 0,
            is_cut: false,
            is_blocked: false,
            short_end: 0,
            deadline: NEVER,
        }
    }

    /// The bytes that may be sent now. Writes are taken only as far as they are `wanted`, so a
    /// backlog costs nothing.
    #[inline]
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
        // A writer with a small buffer fills it at once, and must then wait until a third is free.
        let taken = if self.capacity.is_some() { i64::MAX } else { wanted };
        if self.written - at.sent >= taken {
            return wanted;
        }
        // Nagle's algorithm as Minshall amended it: one short segment at a time is outstanding.
        let is_held = self.nagle && self.short_end > at.acked;
        self.fill(now, taken, is_held, at, source);
        let unsent = (self.written - at.sent).min(wanted);
        if is_held { unsent / at.mss * at.mss } else { unsent }
    }

    fn fill(
        &mut self,
        now: Nanos,
        wanted: i64,
        is_held: bool,
        at: Progress,
        source: &mut Application,
    ) {
        self.deadline = NEVER;
        while self.written - at.sent < wanted {
            if self.pending == 0 {
                let due = source.next_write(self.role);
                if due > now {
                    let goes_on = self.role == Role::Sender && !source.has_written_all(self.role);
                    self.deadline = if goes_on { due.min(source.stop) } else { due };
                    return;
                }
                // TCP has its turn between two writes, unless they have been waiting.
                if due == now && self.written > at.sent && !is_held {
                    return;
                }
                self.pending = source.write(self.role, now);
            }
            let mut taken = self.pending;
            if let Some(capacity) = self.capacity {
                // As in sk_stream_is_writeable.
                let used = self.written - at.acked + PACKET_OVERHEAD_BYTES * at.packets;
                self.is_blocked = used >= if self.is_blocked { capacity * 2 / 3 } else { capacity };
                if self.is_blocked {
                    return;
                }
                taken = taken.min(PIECE_BYTES);
            }
            (self.written, self.pending) = (self.written + taken, self.pending - taken);
        }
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
