//! Loss recovery: which segments are lost, and what may be sent meanwhile.

mod dupacks;
mod newreno;
mod pipe;
mod probe;
mod prr;
mod rack;
mod scoreboard;
mod threshold;
mod undo;

use std::ops::Range;

use self::dupacks::Dupacks;
use self::pipe::Pipe;
pub use self::threshold::Threshold;
pub use self::undo::Undo;
use super::congestion::is_model_based;
use super::state::State;
use crate::application::Application;
use crate::scenario::{self, Flow};
use crate::sim::segment::Sack;
use crate::time::{NEVER, Nanos};

/// An ACK, with its numbers in segments.
pub struct Ack<'a> {
    /// The first that is missing.
    pub number: i64,
    pub echo: Nanos,
    /// It carries no data and is no window update, so it counts if it repeats the last.
    pub is_bare: bool,
    pub has_ece: bool,
    /// Those that a DSACK reports.
    pub duplicates: Range<i64>,
    /// Still in bytes, since most blocks have been seen before.
    pub sack: Option<&'a Sack>,
    /// How long pacing still holds back the next segment.
    pub pacing_wait: Nanos,
}

/// What cwnd has room for, when new data is next in turn.
#[derive(Clone, Copy)]
pub struct Room {
    pub segments: i64,
    /// When the first outstanding segment left, outside a recovery.
    pub oldest: Option<Nanos>,
}

pub enum Recovery {
    Dupacks(Dupacks),
    Pipe(Box<Pipe>),
}

/// Whether a flow counts the segments in the network, as Linux does even without SACK.
pub fn counts_pipe(settings: &Flow) -> bool {
    match settings.recovery {
        scenario::Recovery::Sack => true,
        scenario::Recovery::Newreno if settings.is_like_the_kernel() || settings.tso => true,
        _ => is_model_based(settings),
    }
}

impl Recovery {
    pub fn new(settings: &Flow) -> Self {
        match counts_pipe(settings) {
            true => Self::Pipe(Box::new(Pipe::new(settings))),
            false => Self::Dupacks(Dupacks::default()),
        }
    }

    pub fn is_recovering(&self) -> bool {
        match self {
            Self::Dupacks(dupacks) => dupacks.is_recovering,
            Self::Pipe(pipe) => pipe.is_recovering(),
        }
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        if let Self::Pipe(pipe) = self { pipe.deadline() } else { NEVER }
    }

    #[inline]
    pub fn on_ack(&mut self, now: Nanos, ack: &Ack, state: &mut State) {
        match self {
            Self::Dupacks(dupacks) => dupacks.on_ack(now, ack, state),
            Self::Pipe(pipe) => pipe.on_ack(now, ack, state),
        }
    }

    pub fn on_timer(&mut self, now: Nanos, state: &mut State) {
        if let Self::Pipe(pipe) = self {
            pipe.on_timer(now, state);
        }
    }

    pub fn on_timeout(&mut self, state: &mut State) {
        state.stats.timeouts += 1;
        state.threshold.on_timeout();
        match self {
            Self::Dupacks(dupacks) => dupacks.on_timeout(state),
            Self::Pipe(pipe) => pipe.on_timeout(state),
        }
    }

    /// The outstanding segments have been cut anew, and must all be sent again.
    pub fn on_recut(&mut self, now: Nanos, state: &mut State) {
        match self {
            Self::Dupacks(dupacks) => dupacks.go_back(state),
            Self::Pipe(pipe) => pipe.on_recut(now, state),
        }
    }

    pub fn room(&self, state: &State) -> Option<Room> {
        if let Self::Pipe(pipe) = self { pipe.room(state) } else { None }
    }

    #[inline]
    pub fn next_segment(
        &mut self,
        now: Nanos,
        state: &mut State,
        source: &mut Application,
    ) -> Option<i64> {
        match self {
            Self::Dupacks(dupacks) => dupacks.next_segment(now, state, source),
            Self::Pipe(pipe) => pipe.next_segment(now, state, source),
        }
    }

    #[inline]
    pub fn on_sent(&mut self, now: Nanos, number: i64, state: &mut State) {
        if let Self::Pipe(pipe) = self {
            pipe.on_sent(now, number, state);
        }
    }
}
