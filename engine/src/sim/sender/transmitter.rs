//! When segments leave, and how many together: pacing, and the bursts of segmentation offload.
//!
//! It follows net/ipv4/tcp_output.c.

use super::congestion::is_model_based;
use super::recovery::Room;
use super::state::State;
use crate::application::Application;
use crate::scenario::Flow;
use crate::time::{MICROSECOND, MILLISECOND, NEVER, Nanos, from_seconds, seconds};

/// The payload that fits in one offloaded packet, with room for any headers.
const MOST_BURST_BYTES: i64 = 65_215;
/// A burst holds the data of about a millisecond.
const BURSTS_A_SECOND: f64 = 1024.0;
/// Under this rate, in bytes a second, BBR sends single segments.
const SLOW_RATE: f64 = 150_000.0;
/// Bursts are longer on a short path: each doubling of this time halves the addition.
const NEAR: Nanos = 512 * MICROSECOND;
/// The pacing rate over cwnd / RTT, in the first half of slow start and otherwise.
const PACING_RATIOS: [f64; 2] = [2.0, 1.2];
/// The initial window is not paced.
const UNPACED_SEGMENTS: i64 = 10;
/// A burst waits for room only if it is likely to come within this time.
const LONGEST_DEFERRAL: Nanos = MILLISECOND;

/// The segments in a burst of BBR's, at a rate in segments a second.
pub fn paced_burst(rate: f64, mss: u32) -> i64 {
    let least = if rate * f64::from(mss) < SLOW_RATE { 1 } else { 2 };
    ((rate / BURSTS_A_SECOND) as i64).min(MOST_BURST_BYTES / i64::from(mss)).max(least)
}

pub struct Transmitter {
    is_paced: bool,
    makes_bursts: bool,
    /// In bytes a second.
    most_rate: f64,
    /// When pacing lets the next burst go.
    pub next_send: Nanos,
    /// That time, while something may be waiting for it.
    pub deadline: Nanos,
    /// The segments that are left of the current burst, and the bytes that it has had.
    left: i64,
    burst_bytes: i64,
    sent: i64,
}

impl Transmitter {
    /// None for a sender that sends each segment as soon as its windows allow.
    pub fn of(settings: &Flow) -> Option<Box<Self>> {
        let most_bps = settings.max_pacing_rate_bps;
        let is_paced = settings.pacing || most_bps.is_some() || is_model_based(settings);
        // Linux makes bursts even for a card that cannot, and splits them before they leave.
        // BBR's windows count on them.
        let makes_bursts =
            settings.tso || settings.is_like_the_kernel() || is_model_based(settings);
        (is_paced || makes_bursts).then(|| {
            Box::new(Self {
                is_paced,
                makes_bursts,
                most_rate: most_bps.map_or(f64::INFINITY, |bps| bps / 8.0),
                next_send: 0,
                deadline: NEVER,
                left: 0,
                burst_bytes: 0,
                sent: 0,
            })
        })
    }

    /// In bytes a second (tcp_update_pacing_rate).
    fn rate(&self, state: &State) -> f64 {
        let segments = state.controller.pacing_rate().unwrap_or_else(|| {
            let ratio =
                PACING_RATIOS[usize::from(state.window.cwnd >= state.window.ssthresh / 2.0)];
            let window = state.window.cwnd.max((state.high - state.una) as f64);
            ratio * window / seconds(state.rto.srtt.unwrap_or(MILLISECOND))
        });
        (segments * f64::from(state.mss)).min(self.most_rate)
    }

    /// The segments that a burst should have (tcp_tso_autosize).
    fn goal(&self, state: &State) -> i64 {
        let (rate, mss) = (self.rate(state), i64::from(state.mss));
        let near = MOST_BURST_BYTES >> (state.rto.min_rtt / NEAR).min(31);
        let bytes = ((rate / BURSTS_A_SECOND) as i64 + near).min(MOST_BURST_BYTES);
        let is_slow = is_model_based(state.settings) && rate < SLOW_RATE;
        (bytes / mss).max(if is_slow { 1 } else { 2 }).min(MOST_BURST_BYTES / mss)
    }

    pub fn is_in_burst(&self) -> bool {
        self.left > 0
    }

    /// Whether pacing lets a burst begin.
    pub fn is_open(&mut self, now: Nanos) -> bool {
        self.deadline = if now < self.next_send { self.next_send } else { NEVER };
        now >= self.next_send
    }

    /// Decide on the next burst of new data. False if it should wait to be a longer one.
    pub fn plan(
        &mut self,
        now: Nanos,
        room: Room,
        state: &mut State,
        source: &mut Application,
    ) -> bool {
        let (mss, cwnd) = (i64::from(state.mss), state.window.segments());
        let limit = room.segments.min(state.window_room() / mss);
        if !self.makes_bursts || limit <= 0 {
            return true;
        }
        let goal = self.goal(state);
        let ready = (state.ready(now, goal * mss, source) + mss - 1) / mss;
        // tcp_tso_should_defer.
        let is_ack_near = room
            .oldest
            .zip(state.rto.srtt)
            .is_some_and(|(sent, srtt)| sent + srtt - now <= LONGEST_DEFERRAL.min(srtt / 2));
        let is_small = limit < ready && limit < cwnd.min(state.offered) / 3;
        if is_small && is_ack_near && now - self.next_send <= LONGEST_DEFERRAL {
            if limit == room.segments {
                state.full_at = state.high;
            }
            return false;
        }
        let wanted = ready.min(room.segments).min((cwnd / 2).max(1));
        // A burst that the receiver's window ends takes up all of that (tcp_mss_split_point).
        state.fills_window =
            limit < wanted && state.window_room() % mss > 0 && !state.settings.nagle;
        self.left = wanted.min(limit + i64::from(state.fills_window));
        true
    }

    /// A segment leaves. Returns the bytes of its burst, if it is the last of one.
    pub fn on_sent(&mut self, now: Nanos, payload: i64, state: &State) -> Option<i64> {
        (self.left, self.sent) = ((self.left - 1).max(0), self.sent + 1);
        self.burst_bytes += payload;
        if self.left > 0 {
            return None;
        }
        let (bytes, late) = (std::mem::take(&mut self.burst_bytes), now - self.next_send);
        self.next_send = now;
        if self.is_paced && self.sent >= UNPACED_SEGMENTS {
            let gap = from_seconds(bytes as f64 / self.rate(state));
            self.next_send += gap - late.min(gap / 2);
        }
        Some(bytes)
    }
}
