//! RACK (RFC 8985): a segment is lost once a later one has arrived and some more time has passed.

use std::collections::VecDeque;

use super::scoreboard::{Scoreboard, Slot, Status};
use crate::sim::sender::state::State;
use crate::time::{NEVER, Nanos};

/// The recoveries after which a widened reordering window shrinks again (section 6.2, step 4).
const PERSISTENCE: u32 = 16;

pub struct Rack {
    /// Transmissions by their time and number. Those that no longer matter are skipped.
    sent: VecDeque<(Nanos, i64)>,
    /// The latest of them that has arrived, and its round trip.
    latest: (Nanos, i64),
    rtt: Nanos,
    highest_delivered: i64,
    saw_reordering: bool,
    multiplier: i64,
    recoveries: u32,
    /// The window widens at most once until this segment is acknowledged.
    widened_until: i64,
    pub deadline: Nanos,
}

impl Rack {
    pub fn new() -> Self {
        Self {
            sent: VecDeque::new(),
            latest: (-1, -1),
            rtt: 0,
            highest_delivered: -1,
            saw_reordering: false,
            multiplier: 1,
            recoveries: 0,
            widened_until: 0,
            deadline: NEVER,
        }
    }

    pub fn on_sent(&mut self, now: Nanos, number: i64) {
        self.sent.push_back((now, number));
    }

    /// Watch again some segments that had been given up.
    pub fn on_forgiven(&mut self, segments: impl Iterator<Item = (Nanos, i64)>) {
        self.sent.extend(segments);
        self.sent.make_contiguous().sort_unstable();
        self.saw_reordering = true;
    }

    #[inline]
    pub fn on_delivered(&mut self, now: Nanos, number: i64, slot: Slot, min_rtt: Nanos) {
        self.saw_reordering |= number < self.highest_delivered && !slot.was_retransmitted;
        self.highest_delivered = self.highest_delivered.max(number);
        let is_ambiguous = slot.was_retransmitted && now - slot.sent < min_rtt;
        if !is_ambiguous && (slot.sent, number) > self.latest {
            (self.latest, self.rtt) = ((slot.sent, number), now - slot.sent);
        }
    }

    pub fn on_duplicate(&mut self, state: &State) {
        if state.una >= self.widened_until {
            (self.widened_until, self.recoveries) = (state.high, 0);
            self.multiplier = (self.multiplier + 1).min(255);
        }
    }

    pub fn on_recovered(&mut self) {
        self.recoveries += 1;
        if self.recoveries >= PERSISTENCE {
            self.multiplier = 1;
        }
    }

    #[inline]
    pub fn detect(&mut self, now: Nanos, board: &mut Scoreboard, state: &State) {
        self.deadline = NEVER;
        while let Some(&(sent, number)) = self.sent.front() {
            let is_current = |slot: &Slot| slot.status == Status::InFlight && slot.sent == sent;
            if board.get(number).is_some_and(is_current) {
                if (sent, number) >= self.latest {
                    return;
                }
                let due = sent + self.rtt + self.reordering_window(board, state);
                if due > now {
                    self.deadline = state.rto.wheel.expiry(now, due - now);
                    return;
                }
                board.set(number, Status::Lost);
            }
            self.sent.pop_front();
        }
    }

    fn reordering_window(&self, board: &Scoreboard, state: &State) -> Nanos {
        let is_sure = state.una < state.recover || board.sacked.bytes() >= state.threshold.value;
        match state.rto.srtt {
            Some(srtt) if self.saw_reordering || !is_sure => {
                (state.rto.min_rtt / 4 * self.multiplier).min(srtt)
            }
            _ => 0,
        }
    }
}
