//! Loss recovery by counting the segments in the network (RFC 6675). Losses are found by RACK, by
//! counting SACKed segments, or without SACK from duplicate ACKs.

mod deliveries;

use std::collections::VecDeque;

use super::newreno::NewReno;
use super::probe::Probe;
use super::prr::Prr;
use super::rack::Rack;
use super::scoreboard::Scoreboard;
use super::{Ack, Room};
use crate::application::Application;
use crate::scenario::{Dupthresh, Flow};
use crate::sim::sender::congestion::{is_model_based, needs_rtts};
use crate::sim::sender::state::State;
use crate::time::{NEVER, Nanos};

/// F-RTO (RFC 5682) judges a timeout by the two ACKs that follow it.
const FRTO_ACKS: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Also after a timeout.
    Open,
    /// The window is being reduced for a mark, and nothing is lost.
    Marked,
    Recovery,
}

pub struct Pipe {
    board: Scoreboard,
    rack: Option<Rack>,
    newreno: Option<NewReno>,
    /// Nothing needs to know of each delivery, so most ACKs can take a short way.
    only_counts: bool,
    phase: Phase,
    /// The first retransmission of a recovery does not wait for room.
    owes_retransmission: bool,
    /// None where the flight falls to the new window at once.
    prr: Option<Prr>,
    probe: Probe,
    frto_acks: u32,
    /// Retransmissions that have arrived, and by how many each was overtaken if a DSACK follows.
    doubts: VecDeque<(i64, i64)>,
}

impl Pipe {
    pub fn new(settings: &Flow) -> Self {
        Self {
            board: Scoreboard::default(),
            rack: (settings.dupthresh == Dupthresh::Rack).then(Rack::new),
            newreno: (!settings.sack).then(NewReno::default),
            only_counts: settings.sack
                && settings.dupthresh != Dupthresh::Rack
                && !(needs_rtts(settings) || is_model_based(settings)),
            phase: Phase::Open,
            owes_retransmission: false,
            prr: None,
            probe: Probe::NONE,
            frto_acks: 0,
            doubts: VecDeque::new(),
        }
    }

    pub fn is_recovering(&self) -> bool {
        self.phase == Phase::Recovery
    }

    #[inline]
    fn flight(&self) -> i64 {
        self.board.pipe - self.newreno.as_ref().map_or(0, |reno| reno.arrived.min(self.board.pipe))
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        let probe = if let Probe::At(time) = self.probe { time } else { NEVER };
        self.rack.as_ref().map_or(NEVER, |rack| rack.deadline.min(probe))
    }

    #[inline]
    pub fn on_ack(&mut self, now: Nanos, ack: &Ack, state: &mut State) {
        let is_routine = ack.number > state.una && ack.sack.is_none() && !ack.has_ece;
        let is_calm = self.phase == Phase::Open && self.board.is_clean() && state.undo.is_none();
        if !(is_routine && is_calm && self.only_counts) {
            return self.on_any_ack(now, ack, state);
        }
        let before = std::mem::replace(&mut state.una, ack.number);
        self.board.acknowledge(ack.number, |_, _| {});
        state.sample_rtt(now, |timed| timed < ack.number);
        state.grow(now, before, ack.number - before);
        state.restart_timer(now);
    }

    #[inline(never)]
    fn on_any_ack(&mut self, now: Nanos, ack: &Ack, state: &mut State) {
        let before = state.una;
        state.una = before.max(ack.number);
        let (is_new, has_duplicate) = (state.una > before, !ack.duplicates.is_empty());
        let reported = self.note_deliveries(now, ack, state);
        let delivered = reported.count;
        if state.needs_rtts {
            deliveries::time(now, &reported, is_new.then_some(ack.echo), state);
        }
        if has_duplicate {
            self.on_duplicate(ack.duplicates.start, state);
        }
        let was_spurious =
            self.frto_acks > 0 && reported.sent.is_some() && state.una <= state.recover;
        self.frto_acks = self.frto_acks.saturating_sub(is_new.into());
        if state.undoes(is_new.then_some(ack.echo), ack.duplicates.clone())
            || (was_spurious && state.revert())
        {
            self.forgive();
        }
        // The CWR flag is on the segment `recover`, so only its ACK is free of the old mark.
        if self.phase != Phase::Open
            && state.una >= state.recover + i64::from(self.phase == Phase::Marked)
        {
            (self.phase, self.prr) = (Phase::Open, None);
            self.rack.iter_mut().for_each(Rack::on_recovered);
        } else if is_new && self.phase == Phase::Open {
            state.grow(now, before, delivered.max(1));
        }
        if is_new {
            state.restart_timer(now);
        }
        if ack.has_ece && self.phase == Phase::Open {
            let cwnd = state.window.segments();
            if state.on_mark() {
                self.begin_reduction(Phase::Marked, cwnd, state);
            }
        }
        self.find_losses(now, delivered, is_new, state);
        if (is_new || has_duplicate)
            && self.rack.is_some()
            && self.probe.settle(has_duplicate, state)
        {
            self.schedule_probe(now, state);
        }
        self.tell_the_model(now, ack, &reported, state);
    }

    /// A reduction has been taken back, and so is what was taken for lost.
    fn forgive(&mut self) {
        (self.phase, self.prr, self.frto_acks) = (Phase::Open, None, 0);
        self.newreno.iter_mut().for_each(|reno| reno.arrived = 0);
        let forgiven = self.board.forgive().into_iter();
        if let Some(rack) = &mut self.rack {
            rack.on_forgiven(forgiven.filter_map(|n| Some((self.board.get(n)?.sent, n))));
        }
    }

    fn begin_reduction(&mut self, phase: Phase, cwnd: i64, state: &State) {
        let is_gradual = state.settings.prr && !state.has_model();
        (self.phase, self.prr) = (phase, is_gradual.then(|| Prr::new(cwnd)));
    }

    #[inline]
    fn find_losses(&mut self, now: Nanos, delivered: i64, is_new: bool, state: &mut State) {
        let losses = self.board.losses;
        let is_open = state.una >= state.recover || self.phase == Phase::Marked;
        match (&mut self.rack, &self.newreno) {
            (Some(rack), _) => rack.detect(now, &mut self.board, state),
            (_, Some(reno)) => reno.detect(
                is_new && self.phase == Phase::Recovery,
                is_open,
                &mut self.board,
                state,
            ),
            _ => self.board.mark_overtaken(state.threshold.value),
        }
        // For Linux, a loss that the last recovery has repaired but not seen arrive begins another.
        let counts_repairs = state.settings.is_like_the_kernel() || state.has_model();
        if is_open
            && (self.board.first_lost().is_some() || (counts_repairs && self.board.missing > 0))
        {
            if self.phase == Phase::Marked {
                (self.phase, state.recover) = (Phase::Recovery, state.high);
            } else {
                self.begin_reduction(Phase::Recovery, state.window.segments(), state);
                state.fast_retransmit(now);
            }
            (self.owes_retransmission, self.probe) =
                (self.board.first_lost().is_some(), Probe::NONE);
        }
        if self.prr.is_some() {
            // Linux grows again only while the repairs get through (RFC 9937).
            let is_safe = is_new && self.board.losses == losses;
            let (flight, may_grow) =
                (self.flight(), is_safe || !state.settings.is_like_the_kernel());
            let goal = state.window.segments();
            self.prr.iter_mut().for_each(|prr| prr.on_ack(delivered, flight, goal, may_grow));
        }
    }

    #[inline]
    fn schedule_probe(&mut self, now: Nanos, state: &State) {
        let is_open = state.una >= state.recover || self.phase == Phase::Marked;
        self.probe = Probe::schedule(now, is_open && self.board.sacked.bytes() == 0, state);
    }

    pub fn on_timer(&mut self, now: Nanos, state: &mut State) {
        if self.rack.as_ref().is_some_and(|rack| rack.deadline <= now) {
            self.find_losses(now, 0, false, state);
        }
        if matches!(self.probe, Probe::At(time) if time <= now) {
            self.probe = Probe::NONE;
            if self.board.sacked.bytes() == 0 {
                self.probe = Probe::Due;
                state.rto.restart(now);
            }
        }
    }

    pub fn on_timeout(&mut self, state: &mut State) {
        let (is_kernel, was_reducing) =
            (state.settings.is_like_the_kernel(), self.phase != Phase::Open);
        let (is_first, ssthresh) = (state.rto.backoffs == 0, state.window.ssthresh);
        state.begin_episode();
        // RFC 5681 section 3.1: a repeated timeout leaves ssthresh alone.
        if is_first || state.window.cwnd >= 2.0 {
            state.collapse();
        }
        // So does Linux's within a recovery, which has lowered it already.
        if is_kernel && was_reducing {
            state.window.ssthresh = ssthresh;
        }
        let judges = is_kernel && !was_reducing && state.settings.sack;
        self.frto_acks = if judges { FRTO_ACKS } else { 0 };
        self.board.mark_all_lost();
        self.reopen();
    }

    pub fn on_recut(&mut self, now: Nanos, state: &mut State) {
        let losses = self.board.losses;
        self.board = Scoreboard::all_lost(now, state.una..state.high);
        self.board.losses = losses;
        self.rack.iter_mut().for_each(|rack| *rack = Rack::new());
        if let Some(sampler) = &mut state.sampler {
            sampler.forget();
            (state.una..state.high).for_each(|number| sampler.on_sent(now, number));
        }
        self.frto_acks = 0;
        self.reopen();
    }

    fn reopen(&mut self) {
        (self.phase, self.prr, self.owes_retransmission) = (Phase::Open, None, false);
        self.probe = Probe::NONE;
        self.newreno.iter_mut().for_each(|reno| reno.arrived = 0);
    }

    /// The segments that cwnd lets out.
    #[inline]
    fn quota(&self, state: &State) -> i64 {
        match &self.prr {
            Some(prr) => prr.allowed_pipe - self.flight(),
            None if state.settings.limited_transmit || state.una < state.recover => {
                state.window.segments() - self.flight()
            }
            None => state.window.segments() - (state.high - state.una),
        }
    }

    pub fn room(&self, state: &State) -> Option<Room> {
        let is_repairing = self.probe == Probe::Due || self.board.first_lost().is_some();
        let oldest = self.board.get(state.una).filter(|_| state.una >= state.recover);
        (!is_repairing)
            .then(|| Room { segments: self.quota(state), oldest: oldest.map(|slot| slot.sent) })
    }

    #[inline(always)]
    pub fn next_segment(
        &mut self,
        now: Nanos,
        state: &mut State,
        source: &mut Application,
    ) -> Option<i64> {
        if self.probe == Probe::Due {
            let number = state.high - i64::from(!state.has_new_data(now, source));
            self.probe = Probe::Sent { until: number + 1, was_retransmission: number < state.high };
            return (number >= state.una).then_some(number);
        }
        if !std::mem::take(&mut self.owes_retransmission) && self.quota(state) <= 0 {
            state.full_at = state.high;
            return None;
        }
        let next = self
            .board
            .first_lost()
            .or_else(|| state.has_new_data(now, source).then_some(state.high));
        if next.is_none()
            && state.window_room() >= state.mss.into()
            && let Some(sampler) = &mut state.sampler
        {
            sampler.on_application_limit(self.flight());
        }
        next
    }

    #[inline(always)]
    pub fn on_sent(&mut self, now: Nanos, number: i64, state: &mut State) {
        self.board.on_sent(now, number);
        self.prr.iter_mut().for_each(|prr| prr.sent += 1);
        state.sampler.iter_mut().for_each(|sampler| sampler.on_sent(now, number));
        if let Some(rack) = &mut self.rack {
            rack.on_sent(now, number);
            if let Probe::At(_) = self.probe {
                self.schedule_probe(now, state);
            }
        }
    }
}
