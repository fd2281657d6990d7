//! A simulated flow: its two endpoints and their applications.

use super::endpoint::Endpoint;
use super::receiver::Arrivals;
use crate::application::Application;
use crate::random;
use crate::scenario::{Direction, Flow};
use crate::seq::Seq;
use crate::tables::{TransferRow, WindowRow};
use crate::time::{NEVER, Nanos, seconds};

pub struct Connection<'a> {
    /// That of its data.
    pub direction: Direction,
    /// By the direction in which each sends.
    pub ends: [Endpoint<'a>; 2],
    pub application: Application<'a>,
    /// When its first SYN leaves.
    pub start: Nanos,
    /// Its earliest entry among the timers. A deadline that moves later costs nothing until then.
    pub armed: Nanos,
}

/// The number of each role's SYN.
pub fn first_numbers(seed: u64, flow: usize) -> [Seq; 2] {
    let mut rng = random::stream(seed, "sequence", flow);
    [Seq(rng.u32(..)), Seq(rng.u32(..))]
}

impl<'a> Connection<'a> {
    pub fn new(settings: &'a Flow, copy: usize, flow: usize, seed: u64) -> Self {
        let mut rng = random::stream(seed, "flow", flow);
        let (start, first) =
            (random::start_time(&mut rng, &settings.source, copy), first_numbers(seed, flow));
        let ends = [Direction::Forward, Direction::Reverse].map(|direction| {
            Endpoint::new(
                settings,
                flow as u32,
                settings.role_of(direction),
                first,
                start,
                rng.clone(),
            )
        });
        let application = Application::new(settings, random::stream(seed, "application", flow));
        Self { direction: settings.direction, ends, application, start, armed: start }
    }

    pub fn end_warmup(&mut self, now: Nanos) {
        let sending = &mut self.ends[self.direction as usize];
        if sending.began != NEVER {
            sending.sender.end_warmup(now);
        }
        self.ends[self.direction.opposite() as usize].receiver.arrivals = Arrivals::default();
    }

    /// The sender's state, while it has one.
    pub fn snapshot(&self, now: Nanos, flow: usize) -> Option<WindowRow> {
        let end = &self.ends[self.direction as usize];
        let row = || WindowRow { flow: flow as i64, ..end.sender.snapshot(now) };
        match end.finished {
            NEVER => end.is_open().then(row),
            finished => (finished == now).then(|| WindowRow { phase: "finished", ..row() }),
        }
    }

    pub fn summary(&self, end: Nanos) -> TransferRow {
        let Endpoint { began, finished, sender, .. } = &self.ends[self.direction as usize];
        let since = |time: Nanos| (*finished != NEVER).then(|| seconds(finished - time));
        let arrivals = &self.ends[self.direction.opposite() as usize].receiver.arrivals;
        TransferRow {
            start_s: (*began != NEVER).then(|| seconds(*began)),
            transfer_time_s: since(*began),
            completion_time_s: since(self.start).filter(|_| sender.progress().1 > 0),
            delivered_retransmissions: Some(arrivals.retransmissions),
            duplicate_segments: Some(arrivals.duplicates),
            reordered_segments: Some(arrivals.reordered),
            ..sender.summary(end.min(*finished))
        }
    }
}
