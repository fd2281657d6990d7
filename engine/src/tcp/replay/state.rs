//! What the sender knew at some moment.

use std::ops::Range;

use super::window_scale::WindowScale;
use crate::seq::Offset;
use crate::tcp::observe::{Ack, Context, segments};
use crate::time::Nanos;

/// Times are the sender's, on the capture's clock.
#[derive(Default)]
pub struct SenderState {
    now: Nanos,
    ack_time: Nanos,
    timer_start: Nanos,
    duplicates: i64,
    reno_sacks: i64,
    una: Offset,
    high: Offset,
    /// The rest is as the latest ACK reported it.
    top: Offset,
    sacked_bytes: i64,
    acked_retransmitted_bytes: i64,
    window: Option<u16>,
    pub(super) scale: WindowScale,
}

impl SenderState {
    pub(super) fn new(context: &Context) -> Self {
        Self { scale: WindowScale::new(context), ..Self::default() }
    }

    pub fn now(&self) -> Nanos {
        self.now
    }

    /// Whether any ACK has arrived.
    pub fn has_ack(&self) -> bool {
        self.window.is_some()
    }

    /// When the latest ACK arrived.
    pub fn ack_time(&self) -> Nanos {
        self.ack_time
    }

    /// The start of the oldest unacknowledged data.
    pub fn una(&self) -> Offset {
        self.una
    }

    /// The end of the newest data.
    pub fn high(&self) -> Offset {
        self.high
    }

    /// The end of the highest SACK block, or `una`.
    pub fn top(&self) -> Offset {
        self.top
    }

    /// Stream bytes known to have arrived.
    pub fn delivered(&self) -> i64 {
        self.una + self.sacked_bytes
    }

    pub fn acked_retransmitted_bytes(&self) -> i64 {
        self.acked_retransmitted_bytes
    }

    /// The receiver's window, not scaled.
    pub fn window(&self) -> Option<u16> {
        self.window
    }

    /// The shift of that window, if the handshake states it or the packets so far have shown it.
    #[inline(always)]
    pub fn window_scale(&self) -> Option<u8> {
        self.scale.shift()
    }

    /// The receiver's window in bytes, if its shift is known or it is zero.
    #[inline(always)]
    pub fn window_bytes(&self) -> Option<i64> {
        match self.window? {
            0 => Some(0),
            window => Some(i64::from(window) << self.window_scale()?),
        }
    }

    /// When the retransmission timer last started (RFC 6298 section 5).
    pub(super) fn timer_start(&self) -> Nanos {
        self.timer_start
    }

    /// The duplicate ACKs since `una` last moved.
    pub(super) fn duplicates(&self) -> i64 {
        self.duplicates
    }

    /// Without SACK, the segments that duplicate ACKs have shown to have left the network.
    pub(super) fn reno_sacks(&self) -> i64 {
        self.reno_sacks
    }

    #[inline(always)]
    pub(super) fn advance_to(&mut self, time: Nanos) {
        self.now = self.now.max(time);
    }

    #[inline(always)]
    pub(super) fn on_ack(&mut self, ack: Ack, in_fast_recovery: bool, context: &Context) {
        // The two directions between the capture point and the sender are taken as equally long.
        self.advance_to(ack.time + context.upstream().unwrap_or(0) / 2);
        self.ack_time = self.now;
        if ack.una > self.una {
            // As in Linux's tcp_remove_reno_sacks: one of the segments was the hole itself.
            let passed = || segments(ack.una - self.una, context.mss) - 1;
            self.reno_sacks =
                if in_fast_recovery { (self.reno_sacks - passed()).max(0) } else { 0 };
            (self.timer_start, self.duplicates) = (self.now, 0);
        }
        self.duplicates += i64::from(ack.is_duplicate);
        self.reno_sacks += i64::from(ack.is_duplicate && ack.sacked_bytes == 0);
        (self.una, self.top, self.window) = (ack.una, ack.top, Some(ack.window));
        self.sacked_bytes = ack.sacked_bytes;
        self.acked_retransmitted_bytes = ack.acked_retransmitted_bytes;
        self.high = self.high.max(ack.top);
    }

    /// The latest ACK ended a recovery, or came outside one.
    #[inline(always)]
    pub(super) fn on_ack_outside_recovery(&mut self) {
        if self.duplicates == 0 {
            self.reno_sacks = 0;
        }
    }

    /// Data up to `high` turns out to have been sent, and lost before the capture point.
    pub(super) fn on_unseen_data(&mut self, high: Offset) {
        self.high = self.high.max(high);
    }

    #[inline(always)]
    pub(super) fn on_send(&mut self, bytes: &Range<Offset>, is_retransmission: bool) {
        if self.high <= self.una || is_retransmission && bytes.start <= self.una {
            self.timer_start = self.now;
        }
        self.high = self.high.max(bytes.end);
    }
}
