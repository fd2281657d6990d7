//! Counts the settled retransmissions, and groups those that were needed into losses.

use std::ops::Range;

use super::events::{self, Kind};
use super::rounds::Rounds;
use crate::seq::Offset;
use crate::tables::{LossRow, Rows};
use crate::tcp::observe::{Outcome, Spurious, segments};
use crate::tcp::replay::{Cause, Settled};

#[derive(Default)]
pub struct LossTotals {
    pub retransmitted: i64,
    pub spurious: i64,
    pub lost_segments: i64,
    pub loss_episodes: i64,
    pub dupthresh_needed: Option<i64>,
}

#[derive(Default)]
pub struct Losses {
    /// Losses below this belong to the latest loss episode.
    episode_end: Option<Offset>,
    /// The run of lost segments that may still grow, and its end.
    burst: Option<(LossRow, Offset)>,
    totals: LossTotals,
}

impl Losses {
    pub fn totals(&self) -> &LossTotals {
        &self.totals
    }

    /// Retransmissions are settled lowest first.
    pub fn on_settled(
        &mut self,
        &Settled { outcome, cause, spurious }: &Settled,
        rounds: &Rounds,
        flow_id: i64,
        mss: i64,
        rows: &mut Rows,
    ) {
        self.totals.retransmitted += 1;
        let (kind, evidence) = match spurious {
            Some(spurious) => (Kind::SpuriousRetransmission, spurious.evidence()),
            None => (Kind::Retransmission, outcome.evidence),
        };
        let event = events::add(rows, flow_id, outcome.at, kind, evidence).about(&outcome.bytes);
        event.cause = Some(cause.name());
        let Some(spurious) = spurious else {
            return self.count_loss(outcome, rounds, flow_id, mss, rows);
        };
        self.totals.spurious += 1;
        // No threshold would have helped if the original was lost or discarded.
        let was_lost = self
            .burst
            .as_ref()
            .is_some_and(|(row, end)| (row.offset_bytes..*end).contains(&outcome.bytes.start));
        if cause == Cause::Fast && !was_lost && spurious != Spurious::DiscardedByHost {
            event.dupthresh_needed = outcome.dupacks.map(|dupacks| dupacks + 1);
            self.totals.dupthresh_needed = self.totals.dupthresh_needed.max(event.dupthresh_needed);
        }
    }

    pub fn finish(&mut self, rows: &mut Rows) {
        rows.losses.extend(self.burst.take().map(|(row, _)| row));
    }

    fn count_loss(
        &mut self,
        outcome: &Outcome,
        rounds: &Rounds,
        flow_id: i64,
        mss: i64,
        rows: &mut Rows,
    ) {
        let (Range { start, end }, count) = (outcome.bytes.clone(), |bytes| segments(bytes, mss));
        self.totals.lost_segments += count(end - start);
        if self.episode_end.is_none_or(|episode_end| start >= episode_end) {
            self.totals.loss_episodes += 1;
            self.episode_end = Some(outcome.high);
        }
        match &mut self.burst {
            Some((row, burst_end)) if (row.offset_bytes..=*burst_end).contains(&start) => {
                row.burst_segments += count(end - *burst_end);
                *burst_end = end.max(*burst_end);
            }
            burst => {
                let round = rounds.new_data_around(start);
                let row = LossRow {
                    flow_id,
                    frame: outcome.at.frame,
                    time_ns: outcome.at.time,
                    offset_bytes: start,
                    burst_segments: count(end - start),
                    position_in_round: round.as_ref().map(|round| count(start - round.start) + 1),
                    round_segments: round.map(|round| count(round.end - round.start)),
                };
                rows.losses.extend(burst.replace((row, end)).map(|(row, _)| row));
            }
        }
    }
}
