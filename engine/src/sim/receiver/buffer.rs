//! A receiver's buffer, and the window that it offers.

use crate::scenario::Flow;
use crate::time::{NEVER, Nanos};

/// The data that fits in Linux's first buffer of 128 KiB, beside the kernel's overhead.
const FIRST_CAPACITY: i64 = 88_000;

pub struct Buffer {
    capacity: i64,
    mss: i64,
    /// The window is a multiple of this: of its field's unit, or in Linux without one of the MSS.
    unit: i64,
    /// The bytes that the application has read.
    pub read: i64,
    /// The end of the window that was last offered, which never moves back.
    edge: i64,
    tuning: Option<Box<Tuning>>,
}

/// Linux's autotuning (tcp_grow_window, tcp_rcv_space_adjust and tcp_rcvbuf_grow).
struct Tuning {
    most: i64,
    /// The window opens gradually, whatever room there is: rcv_ssthresh.
    limit: i64,
    /// The most that has been read in a round trip.
    space: i64,
    /// The start of this round trip, and what had been read by then.
    round: (Nanos, i64),
    rtt: Option<Nanos>,
    /// Without timestamps, the time that a window takes stands for the RTT: its end and its start.
    timed_window: Option<(i64, Nanos)>,
}

impl Buffer {
    pub fn new(settings: &Flow) -> Self {
        let (mss, scale) = (i64::from(settings.mss), settings.window_scale());
        let unit = if scale == 0 && settings.is_like_the_kernel() { mss } else { 1 << scale };
        let most = i64::from(settings.largest_window());
        let most = if scale == 0 { most / unit * unit } else { most };
        let tuning = settings.window_autotuning.then(|| {
            let limit = (i64::from(u16::MAX) / mss).max(1) * mss;
            let timed_window = (!settings.timestamps).then_some((0, NEVER));
            Box::new(Tuning {
                most,
                limit,
                space: 10 * mss,
                round: (0, 0),
                rtt: None,
                timed_window,
            })
        });
        let capacity = if tuning.is_some() { most.min(FIRST_CAPACITY.max(4 * mss)) } else { most };
        Self { capacity, mss, unit, read: 0, edge: 0, tuning }
    }

    /// All before `next` has come, the last of it in a segment that echoes the time `echo`.
    #[inline]
    pub fn on_segment(&mut self, now: Nanos, payload: u32, next: i64, echo: Nanos) {
        let Some(tuning) = &mut self.tuning else { return };
        tuning.limit = (tuning.limit + 2 * i64::from(payload)).min(self.capacity);
        let since = match &mut tuning.timed_window {
            None => echo,
            Some((end, _)) if next < *end => return,
            Some(timed) => std::mem::replace(timed, (next + tuning.limit, now)).1,
        };
        // A sender's pause lengthens a sample, so only a shorter one counts in full.
        if since != NEVER {
            let rtt = now - since;
            tuning.rtt = Some(tuning.rtt.map_or(rtt, |old| rtt.min(old + (rtt - old) / 8)));
        }
    }

    /// A segment has come that ends `beyond` bytes past the first hole. Without SACK the window
    /// must stay as it is, or the ACK would not count as a duplicate.
    pub fn on_disorder(&mut self, payload: u32, beyond: i64, has_sack: bool) {
        let Some(tuning) = &mut self.tuning else { return };
        self.capacity = (2 * tuning.space + beyond).clamp(self.capacity, tuning.most);
        if has_sack {
            tuning.limit = (tuning.limit + 2 * i64::from(payload)).min(self.capacity);
        }
    }

    #[inline]
    pub fn on_read(&mut self, now: Nanos, bytes: i64, next: i64) {
        self.read += bytes;
        let Some(tuning) = &mut self.tuning else { return };
        if tuning.rtt.is_none_or(|rtt| now - tuning.round.0 < rtt) {
            return;
        }
        // A reader that falls behind gains nothing from a larger buffer.
        let copied = self.read - tuning.round.1 - (next - self.read);
        if copied > tuning.space {
            // Twice what was read, and room for a sender whose rate goes on rising as it has.
            let growth = (copied - tuning.space) as f64 / tuning.space as f64;
            let wanted = (2.0 * copied as f64 * (1.0 + 2.0 * growth)) as i64;
            (self.capacity, tuning.space) = (wanted.clamp(self.capacity, tuning.most), copied);
        }
        tuning.round = (now, self.read);
    }

    /// The window that there is room for, when all before `next` has arrived.
    #[inline]
    fn room(&self, next: i64) -> i64 {
        let free = self.capacity - (next - self.read);
        if free == self.capacity && self.tuning.is_none() {
            return free;
        }
        // Against the silly window syndrome, as in __tcp_select_window.
        if free < self.mss.max(self.capacity / 16) {
            return 0;
        }
        let free = self.tuning.as_ref().map_or(free, |tuning| free.min(tuning.limit));
        free / self.unit * self.unit
    }

    #[inline]
    pub fn offer(&mut self, next: i64) -> u32 {
        self.edge = self.edge.max(next + self.room(next));
        (self.edge - next) as u32
    }

    /// Whether an ACK could offer a window as large as the last one, which was sent at `last_ack`.
    #[inline]
    pub fn keeps_up(&self, next: i64, last_ack: i64) -> bool {
        self.read == next || self.room(next) >= self.edge - last_ack
    }

    /// Whether reading has doubled a window that was at most half open (tcp_cleanup_rbuf).
    pub fn has_reopened(&self, next: i64) -> bool {
        let offered = self.edge - next;
        2 * offered <= self.capacity && self.room(next) >= (2 * offered).max(1)
    }
}
