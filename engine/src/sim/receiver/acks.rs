//! When a receiver acknowledges data that arrives in order.

use crate::scenario::Flow;
use crate::sim::timer_wheel::TimerWheel;
use crate::time::{NEVER, Nanos};

/// Linux's TCP_MAX_QUICKACKS, and its first guess at the peer's segment size.
const QUICK_ACKS: u32 = 16;
const FIRST_MSS: u32 = 536;

pub struct AckTimer {
    delay: Option<Nanos>,
    wheel: TimerWheel,
    /// When the ACK that is being held back is due.
    pub deadline: Nanos,
    /// The segments since the last ACK.
    segments: u32,
    kernel: Option<Box<Kernel>>,
}

/// Linux's additions to RFC 1122 (tcp_event_data_recv, __tcp_ack_snd_check and tcp_cleanup_rbuf).
struct Kernel {
    /// ACKs that are still sent at once, to speed up a slow start.
    quick: u32,
    /// This end answers promptly, so its ACKs wait to ride on the answer.
    is_interactive: bool,
    last_data: Nanos,
    /// A silence as long as this end's own timeout brings the quick ACKs back.
    idle: Nanos,
    peer_mss: u32,
    last_payload: u32,
    /// Since the last ACK: the bytes, and the segments shorter than `peer_mss`.
    bytes: i64,
    short_segments: u32,
    /// A segment has ended a write, so no other may follow to make up a pair.
    was_pushed: bool,
}

impl AckTimer {
    pub fn new(settings: &Flow) -> Self {
        let kernel = || Kernel {
            quick: QUICK_ACKS,
            is_interactive: false,
            last_data: NEVER,
            idle: settings.timer.min,
            peer_mss: FIRST_MSS.min(settings.mss),
            last_payload: 0,
            bytes: 0,
            short_segments: 0,
            was_pushed: false,
        };
        Self {
            delay: settings.delayed_acks.then_some(settings.ack_delay),
            wheel: TimerWheel::of(settings),
            deadline: NEVER,
            segments: 0,
            kernel: settings.is_like_the_kernel().then(|| Box::new(kernel())),
        }
    }

    pub fn set_timeout(&mut self, timeout: Nanos) {
        self.kernel.iter_mut().for_each(|kernel| kernel.idle = timeout);
    }

    #[inline]
    pub fn on_segment(&mut self, now: Nanos, payload: u32, is_pushed: bool) {
        self.segments += 1;
        if let Some(kernel) = &mut self.kernel {
            if now - kernel.last_data > kernel.idle {
                kernel.quick = QUICK_ACKS;
            }
            if payload >= kernel.peer_mss || (payload == kernel.last_payload && !is_pushed) {
                kernel.peer_mss = payload;
            }
            kernel.short_segments += u32::from(payload < kernel.peer_mss);
            kernel.was_pushed |= is_pushed || payload < kernel.peer_mss;
            kernel.bytes += i64::from(payload);
            (kernel.last_data, kernel.last_payload) = (now, payload);
        }
    }

    /// Whether an ACK must go now. If it need not, the timer runs. Unless the reader `keeps_up`,
    /// Linux waits for its next read.
    #[inline(always)]
    pub fn is_due(&mut self, now: Nanos, keeps_up: bool, has_read_all: bool) -> bool {
        let Some(delay) = self.delay.filter(|_| self.segments > 0) else {
            return self.segments > 0;
        };
        let is_due = match &self.kernel {
            None => self.segments >= 2,
            Some(kernel) => {
                let is_last =
                    kernel.short_segments >= 2 || (kernel.was_pushed && !kernel.is_interactive);
                (keeps_up && kernel.bytes > kernel.peer_mss.into())
                    || (kernel.quick > 0 && !kernel.is_interactive)
                    || (has_read_all && is_last)
            }
        };
        if !is_due && self.deadline == NEVER {
            self.deadline = self.wheel.expiry(now, delay);
        }
        is_due
    }

    /// No answer came for the ACK to ride on.
    pub fn on_expiry(&mut self) {
        if let Some(kernel) = &mut self.kernel {
            kernel.is_interactive = false;
        }
    }

    /// A duplicate shows that the sender has timed out, and is in slow start again.
    pub fn on_duplicate(&mut self) {
        if let Some(kernel) = &mut self.kernel {
            (kernel.quick, kernel.is_interactive) = (QUICK_ACKS, false);
        }
    }

    /// Every segment that leaves carries an ACK.
    #[inline]
    pub fn on_sent(&mut self, now: Nanos, has_data: bool) {
        if let Some(kernel) = &mut self.kernel {
            kernel.quick -= u32::from(kernel.quick > 0 && self.segments > 0);
            (kernel.bytes, kernel.short_segments, kernel.was_pushed) = (0, 0, false);
            let since = now - kernel.last_data;
            kernel.is_interactive |= has_data && (0..self.delay.unwrap_or(0)).contains(&since);
        }
        (self.deadline, self.segments) = (NEVER, 0);
    }
}
