//! Where the capture point lies on the path.
//!
//! It cuts the round trip into two halves, each from the capture point to one end and back.
//! Their sum is the whole path's RTT, and their ratio is the vantage.

use std::collections::VecDeque;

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
    /// The shortest half seen on each side.
    halves: [Option<Nanos>; 2],
    /// The same from direct samples alone, without the evidence of retransmissions.
    measured: [Option<Nanos>; 2],
    /// In order.
    retransmission_delays: [Vec<Nanos>; 2],
    /// These two follow from the halves, and are asked for with every packet.
    rtt: Option<Nanos>,
    vantages: [Vantage; 2],
}

impl Path {
    const MOST_RETRANSMISSION_DELAYS: usize = 256;

    /// Returns the sample if it is credible.
    #[inline(always)]
    pub(super) fn sample(&mut self, side: usize, half: Nanos) -> Option<Nanos> {
        if !(0..=LONGEST_RTT).contains(&half) {
            return None;
        }
        if self.measured[side].is_none() || Some(half) < self.halves[side] {
            self.measured[side] = Some(half);
            self.set(side, half);
        }
        Some(half)
    }

    /// The delay from a report of loss to the retransmission, which is the half and some waiting.
    ///
    /// Now and then one is matched with too late a report, so outliers are passed over.
    pub(super) fn retransmission_sample(&mut self, side: usize, delay: Nanos) {
        let delays = &mut self.retransmission_delays[side];
        if delays.len() < Self::MOST_RETRANSMISSION_DELAYS && (0..=LONGEST_RTT).contains(&delay) {
            delays.insert(delays.partition_point(|&other| other < delay), delay);
            let quartile = delays[delays.len() / 4];
            let half = delays[delays.partition_point(|&delay| delay < quartile - quartile / 3)];
            // It may correct a direct sample for jitter, but by no more than a third.
            let corrects =
                |measured: Nanos| half >= measured - measured / 3 && Some(half) < self.halves[side];
            if self.measured[side].is_none_or(corrects) {
                self.set(side, half);
            }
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

    pub fn is_measured(&self, side: usize) -> bool {
        self.measured[side & 1].is_some()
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
    fn set(&mut self, side: usize, half: Nanos) {
        self.halves[side] = Some(half);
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
    const MOST: usize = 4096;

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
