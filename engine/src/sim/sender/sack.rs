//! Loss recovery from SACK blocks (RFC 6675), with losses found by counting or by RACK.

use std::collections::VecDeque;

use super::rack::Rack;
use super::scoreboard::{Scoreboard, Slot};
use super::state::State;
use crate::scenario::{Dupthresh, Flow};
use crate::sim::segment::Body;
use crate::time::{NEVER, Nanos, SECOND};

/// WCDelAckT of RFC 8985 section 7.2.
const LONGEST_ACK_DELAY: Nanos = SECOND / 5;
const MOST_DOUBTS: usize = 256;

pub struct Sack {
    board: Scoreboard,
    rack: Option<Rack>,
    pub is_recovering: bool,
    /// The first retransmission of a recovery does not wait for room.
    owes_retransmission: bool,
    reduction: Reduction,
    probe: Probe,
    /// Retransmissions that have arrived, and by how many each was overtaken if a DSACK follows.
    doubts: VecDeque<(i64, i64)>,
}

/// Proportional rate reduction (RFC 6937).
#[derive(Default)]
struct Reduction {
    flight: i64,
    delivered: i64,
    sent: i64,
    allowed_pipe: i64,
}

/// The tail loss probe (RFC 8985 section 7).
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    At(Nanos),
    Due,
    /// It is out until this segment is acknowledged.
    Sent {
        until: i64,
        was_retransmission: bool,
    },
}

impl Sack {
    pub fn new(settings: &Flow) -> Self {
        Self {
            board: Scoreboard::default(),
            rack: (settings.dupthresh == Dupthresh::Rack).then(Rack::new),
            is_recovering: false,
            owes_retransmission: false,
            reduction: Reduction::default(),
            probe: Probe::At(NEVER),
            doubts: VecDeque::new(),
        }
    }

    pub fn deadline(&self) -> Nanos {
        let probe = if let Probe::At(time) = self.probe { time } else { NEVER };
        self.rack.as_ref().map_or(NEVER, |rack| rack.deadline.min(probe))
    }

    pub fn on_ack(&mut self, now: Nanos, ack: &Body, state: &mut State) {
        let before = state.una;
        state.una = before.max(ack.number);
        let delivered = self.note_deliveries(now, ack, state);
        let (is_new, duplicate) = (state.una > before, ack.sack.as_ref().and_then(|s| s.duplicate));
        if let Some(number) = duplicate {
            self.on_duplicate(number, state);
        }
        if state.undoes(is_new.then_some(ack.echo), duplicate) {
            self.is_recovering = false;
            let forgiven = self.board.forgive().into_iter();
            if let Some(rack) = &mut self.rack {
                rack.on_forgiven(forgiven.filter_map(|n| Some((self.board.get(n)?.sent, n))));
            }
        }
        if self.is_recovering && state.una >= state.recover {
            self.is_recovering = false;
            self.rack.iter_mut().for_each(Rack::on_recovered);
        } else if is_new && !self.is_recovering {
            state.grow(now, before, delivered.max(1));
        }
        if is_new {
            state.restart_timer(now);
        }
        self.find_losses(now, delivered, state);
        if is_new || duplicate.is_some() {
            self.settle_probe(now, duplicate.is_some(), state);
        }
    }

    /// Returns how many segments this ACK is the first to report.
    #[inline]
    fn note_deliveries(&mut self, now: Nanos, ack: &Body, state: &mut State) -> i64 {
        let (mut count, mut lowest) = (0, None);
        let (top, min_rtt) = (self.board.sacked.top().unwrap_or(0), state.rto.min_rtt);
        let rack = &mut self.rack;
        let mut delivered = |number, slot: Slot| {
            count += 1;
            lowest = lowest.or((number < top).then_some((number, slot.was_retransmitted)));
            if let Some(rack) = rack {
                rack.on_delivered(now, number, slot, min_rtt);
            }
        };
        self.board.acknowledge(state.una, &mut delivered);
        for block in ack.sack.iter().flat_map(|sack| sack.blocks()) {
            self.board.sack(block, &mut delivered);
        }
        let (una, sacked) = (state.una, &self.board.sacked);
        state.sample_rtt(now, |timed| timed < una || sacked.around(timed).is_some());
        match lowest.filter(|_| state.threshold.adapts()) {
            Some((number, false)) => state.threshold.on_reordering(top - number - 1, false),
            Some((number, true)) => {
                self.doubts.truncate(MOST_DOUBTS);
                self.doubts.push_front((number, top - number - 1));
            }
            None => {}
        }
        count
    }

    fn on_duplicate(&mut self, number: i64, state: &mut State) {
        if let Some(&(_, length)) = self.doubts.iter().find(|doubt| doubt.0 == number) {
            state.threshold.on_reordering(length, true);
        }
        if let Some(rack) = &mut self.rack {
            rack.on_duplicate(state);
        }
    }

    #[inline]
    fn find_losses(&mut self, now: Nanos, delivered: i64, state: &mut State) {
        match &mut self.rack {
            Some(rack) => rack.detect(now, &mut self.board, state),
            None => self.board.mark_overtaken(state.threshold.value),
        }
        if state.una >= state.recover && self.board.first_lost().is_some() {
            self.reduction = Reduction { flight: state.window.segments(), ..Reduction::default() };
            (self.is_recovering, self.owes_retransmission, self.probe) =
                (true, true, Probe::At(NEVER));
            state.fast_retransmit(now);
        }
        if self.is_recovering {
            let (reduction, pipe, goal) =
                (&mut self.reduction, self.board.pipe, state.window.segments());
            reduction.delivered += delivered;
            let room = if pipe > goal {
                (reduction.delivered * goal + reduction.flight - 1) / reduction.flight
                    - reduction.sent
            } else {
                (goal - pipe).min((reduction.delivered - reduction.sent).max(delivered) + 1)
            };
            reduction.allowed_pipe = if state.settings.prr { pipe + room } else { goal };
        }
    }

    /// Section 7.4: a retransmitted probe that draws no DSACK has made up for a loss.
    fn settle_probe(&mut self, now: Nanos, had_duplicate: bool, state: &mut State) {
        if let Probe::Sent { until, was_retransmission } = self.probe {
            let is_doubtful = was_retransmission && !had_duplicate;
            if state.una < until + i64::from(is_doubtful) {
                return;
            }
            if is_doubtful {
                state.undo = None;
                state.stats.fast_retransmits += 1;
                state.window.reduce(state.offered);
            }
        }
        self.schedule_probe(now, state);
    }

    fn schedule_probe(&mut self, now: Nanos, state: &State) {
        let is_open = state.una >= state.recover && self.board.sacked.bytes() == 0;
        self.probe = Probe::At(match (state.high - state.una, state.rto.srtt) {
            (1, Some(srtt)) if is_open => now + 2 * srtt + LONGEST_ACK_DELAY,
            // Linux adds two of its ticks.
            (2.., Some(srtt)) if is_open => now + 2 * (srtt + state.settings.timer.granularity),
            _ => NEVER,
        });
        if let Probe::At(time) = &mut self.probe
            && *time != NEVER
        {
            *time = state.rto.deadline.min(*time);
        }
    }

    pub fn on_timer(&mut self, now: Nanos, state: &mut State) {
        if self.rack.as_ref().is_some_and(|rack| rack.deadline <= now) {
            self.find_losses(now, 0, state);
        }
        if matches!(self.probe, Probe::At(time) if time <= now) {
            self.probe = Probe::At(NEVER);
            if self.board.sacked.bytes() == 0 {
                self.probe = Probe::Due;
                state.rto.restart(now);
            }
        }
    }

    /// RFC 5681 section 3.1: a repeated timeout leaves ssthresh alone.
    pub fn on_timeout(&mut self, state: &mut State) {
        if state.rto.backoffs == 0 || state.window.cwnd >= 2.0 {
            state.window.collapse(state.offered);
        }
        self.board.mark_all_lost();
        (self.is_recovering, self.owes_retransmission, self.probe) =
            (false, false, Probe::At(NEVER));
    }

    #[inline]
    pub fn next_segment(&mut self, now: Nanos, state: &mut State) -> Option<i64> {
        if self.probe == Probe::Due {
            let number = state.high - i64::from(!state.has_new_data(now));
            self.probe = Probe::Sent { until: number + 1, was_retransmission: number < state.high };
            return (number >= state.una).then_some(number);
        }
        let is_full = match self.is_recovering {
            true => self.board.pipe >= self.reduction.allowed_pipe,
            false if state.settings.limited_transmit || state.una < state.recover => {
                self.board.pipe >= state.window.segments()
            }
            false => state.high - state.una >= state.window.segments(),
        };
        if !std::mem::take(&mut self.owes_retransmission) && is_full {
            state.full_at = state.high;
            return None;
        }
        self.board.first_lost().or_else(|| state.has_new_data(now).then_some(state.high))
    }

    #[inline]
    pub fn on_sent(&mut self, now: Nanos, number: i64, state: &State) {
        self.board.on_sent(now, number);
        self.reduction.sent += 1;
        if let Some(rack) = &mut self.rack {
            rack.on_sent(now, number);
            if let Probe::At(_) = self.probe {
                self.schedule_probe(now, state);
            }
        }
    }
}
