//! Where the capture point lies on the path.
//!
//! It cuts the round trip into two halves, each from the capture point to one end and back.
//! Their sum is the whole path's RTT, and their ratio is the vantage.

use std::collections::VecDeque;

use super::half::Half;
use crate::seq::Seq;
use crate::time::{Nanos, SECOND};

/// A longer delay is a pause of the host, not a property of the path.
const LONGEST_RTT: Nanos = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vantage {
    Sender,
    Receiver,
    Middle,
    #[default]
    Unknown,
}

impl Vantage {
    pub fn name(self) -> &'static str {
        match self {
            Vantage::Sender => "sender",
            Vantage::Receiver => "receiver",
            Vantage::Middle => "middle",
            Vantage::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Default)]
pub struct Path {
    evidence: [Half; 2],
    /// The rest follows from that, and is asked for with every packet.
    halves: [Option<Nanos>; 2],
    rtt: Option<Nanos>,
    vantages: [Vantage; 2],
}

impl Path {
    /// Returns the sample if it is credible. `spacing` is the time since the previous packet that
    /// `side` answered with, if that is of interest.
    #[inline(always)]
    pub(super) fn sample(
        &mut self,
        side: usize,
        half: Nanos,
        spacing: Option<Nanos>,
    ) -> Option<Nanos> {
        if !(0..=LONGEST_RTT).contains(&half) {
            return None;
        }
        if self.evidence[side & 1].on_sample(half, spacing) {
            self.update();
        }
        Some(half)
    }

    pub(super) fn handshake_sample(&mut self, side: usize, half: Nanos, may_be_proxied: bool) {
        if (0..=LONGEST_RTT).contains(&half) {
            self.evidence[side].on_handshake(half, may_be_proxied);
            self.update();
        }
    }

    /// The delay from a report of loss or of a mark to the response of `side`.
    pub(super) fn response_sample(&mut self, side: usize, delay: Nanos) {
        if (0..=LONGEST_RTT).contains(&delay) {
            let [first, second] = &mut self.evidence;
            let (own, other) = if side == 0 { (first, second) } else { (second, first) };
            own.on_response(delay, other);
            self.update();
        }
    }

    /// From a handshake of which only one direction was captured.
    pub(super) fn whole_sample(&mut self, rtt: Nanos) {
        self.rtt = Some(rtt).filter(|rtt| (1..=LONGEST_RTT).contains(rtt));
    }

    #[inline]
    pub fn half(&self, side: usize) -> Option<Nanos> {
        self.halves[side & 1]
    }

    /// Whether a handshake has signs of a proxy, so that later answers must be timed first.
    pub fn may_be_proxied(&self) -> bool {
        self.evidence.iter().any(Half::may_be_proxied)
    }

    pub fn is_measured(&self, side: usize) -> bool {
        self.evidence[side & 1].is_measured()
    }

    #[inline]
    pub fn rtt(&self) -> Option<Nanos> {
        self.rtt
    }

    /// The vantage on the data that `side` sends.
    #[inline]
    pub fn vantage(&self, side: usize) -> Vantage {
        self.vantages[side & 1]
    }

    #[cold]
    fn update(&mut self) {
        self.halves = [0, 1].map(|side| self.evidence[side].value(&self.evidence[1 - side]));
        let [Some(first), Some(second)] = self.halves else { return };
        // Within a tenth of the RTT from an end counts as at that end.
        let vantage = |(up, down): (Nanos, Nanos)| match () {
            _ if up + down == 0 => Vantage::Unknown,
            _ if up * 9 < down => Vantage::Sender,
            _ if down * 9 < up => Vantage::Receiver,
            _ => Vantage::Middle,
        };
        // An RTT of zero says only that the capture's clock is too coarse.
        self.rtt = Some(first + second).filter(|&rtt| rtt > 0);
        self.vantages = [(first, second), (second, first)].map(vantage);
    }
}

/// When each timestamp value of the receiver first passed, so that its echo can be timed.
#[derive(Default)]
pub struct TimestampEchoes {
    waiting: VecDeque<(Seq, Nanos)>,
    newest: Option<Seq>,
}

impl TimestampEchoes {
    /// A minute of values that tick each millisecond.
    const MOST: usize = 1 << 16;

    /// A value passed whose echo is not to be timed.
    pub fn ignore(&mut self, value: Seq) {
        self.newest = self.newest.filter(|newest| newest.is_after(value)).or(Some(value));
    }

    #[inline]
    pub fn passed(&mut self, value: Seq, now: Nanos) {
        if self.newest.is_none_or(|newest| value.is_after(newest)) {
            self.newest = Some(value);
            if self.waiting.len() == Self::MOST {
                self.waiting.pop_front();
            }
            self.waiting.push_back((value, now));
        }
    }

    /// The time since `echo` passed, if this is its first echo.
    #[inline]
    pub fn echoed(&mut self, echo: Seq, now: Nanos) -> Option<Nanos> {
        while let Some(&(value, time)) = self.waiting.front().filter(|(v, _)| !v.is_after(echo)) {
            self.waiting.pop_front();
            if value == echo {
                return Some(now - time);
            }
        }
        None
    }
}
