//! Pairs the views whose common landmarks are no coincidence, and tells which comes first.

use super::landmarks::{Mark, Shared};
use super::views::{Node, Views};
use crate::join::clock::ROUNDING_S;
use crate::time::{Nanos, from_seconds};

/// Shifted numbers take so many landmarks if they are of both directions, and the second if not.
const SHIFTED_VOTES: usize = 3;
const ONE_WAY_VOTES: usize = 8;

/// Two views that may be of one connection.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// One direction, at the point that it passes first and at the other.
    pub nodes: [Node; 2],
    /// As in `Pair`.
    pub lags: [Nanos; 2],
    pub shifts: [u32; 2],
    /// They seem to be at one place.
    pub is_tie: bool,
}

/// A landmark in two views.
struct Vote<'a>(&'a Mark, &'a Mark);

impl Vote<'_> {
    fn side(&self) -> usize {
        self.0.node as usize % 2
    }

    /// How far the second clock seems ahead.
    fn ahead(&self) -> Nanos {
        self.1.time - self.0.time
    }

    fn is_flipped(&self) -> bool {
        (self.0.node ^ self.1.node) % 2 == 1
    }

    /// What is added to the numbers of each of the first view's sides. A SYN shows only its own.
    fn shifts(&self) -> [Option<u32>; 2] {
        let seq = Some(self.1.seq.wrapping_sub(self.0.seq));
        let ack = self.0.ack().zip(self.1.ack()).map(|(own, other)| other.wrapping_sub(own));
        if self.side() == 0 { [seq, ack] } else { [ack, seq] }
    }
}

pub fn among(mut shared: Shared, views: &Views) -> Vec<Candidate> {
    // Each has the two views, and the places of their marks.
    let mut votes: Vec<([u32; 2], [u32; 2])> = Vec::new();
    shared.each_group(views, |marks, places| {
        for (at, &one) in places.iter().enumerate() {
            for &other in &places[..at] {
                let mut both = [one, other].map(|at| (marks[at as usize].node, at));
                both.sort_by_key(|&(node, _)| (views.view(node).point(), node));
                let (pair, runs) =
                    (both.map(|own| own.0 / 2), both.map(|own| views.source(own.0).run));
                // Runs with one seed have the same numbers.
                if pair[0] != pair[1] && runs[0].zip(runs[1]).is_none_or(|(a, b)| a == b) {
                    votes.push((pair, both.map(|own| own.1)));
                }
            }
        }
    });
    votes.sort_unstable();
    let judged = votes.chunk_by(|a, b| a.0 == b.0).filter_map(|own| {
        let mark = |at: u32| &shared.marks[at as usize];
        judge(own.iter().map(|&(_, [one, other])| Vote(mark(one), mark(other))).collect(), views)
    });
    judged.collect()
}

/// The median, which is also the value of any majority.
fn middle<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    let at = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable(at).1)
}

fn judge(mut votes: Vec<Vote>, views: &Views) -> Option<Candidate> {
    let (all, is_flipped) = (votes.len(), middle(votes.iter().map(Vote::is_flipped))?);
    let shifts =
        [0, 1].map(|side| middle(votes.iter().filter_map(|vote| vote.shifts()[side])).unwrap_or(0));
    let agrees =
        |vote: &Vote| (0..2).all(|side| vote.shifts()[side].is_none_or(|own| own == shifts[side]));
    votes.retain(|vote| vote.is_flipped() == is_flipped && agrees(vote));
    let of_side = |side: usize| votes.iter().filter(move |vote| vote.side() == side);
    let aheads = [0, 1].map(|side| middle(of_side(side).map(Vote::ahead)));
    let (first, second) = votes.first().map(|vote| (vote.0.node & !1, vote.1.node & !1))?;
    // One number may be chance, unless the addresses agree too. Connections of one host have the
    // same timestamps, but not with one shift in both directions.
    let needed = match (shifts == [0; 2], aheads.iter().all(Option::is_some)) {
        (true, _) => 1 + usize::from(views.view(first).ends() != views.view(second).ends()),
        (false, true) => SHIFTED_VOTES,
        (false, false) => ONE_WAY_VOTES,
    };
    if votes.len() < needed || 2 * votes.len() <= all {
        return None;
    }
    let hops =
        |side| middle(of_side(side).map(|vote| vote.0.ttl.cmp(&vote.1.ttl) as i8)).unwrap_or(0);
    let usual = middle(votes.iter().map(Vote::ahead))?;
    let level = votes
        .iter()
        .filter(|vote| (vote.ahead() - usual).abs() <= from_seconds(ROUNDING_S))
        .count();
    let (fall, is_level) = (
        hops(0) - hops(1),
        aheads.iter().flatten().all(|own| (own - usual).abs() <= from_seconds(ROUNDING_S)),
    );
    let is_tie = fall == 0 && is_level && 4 * level >= 3 * votes.len();
    // The side that passes the first view first has the lower TTL at the second. With no router
    // between them, it is the one in which the second clock seems further ahead.
    let lead = round_trip(&mut votes).or(aheads[0]).or(aheads[1].map(|ahead| -ahead))?;
    let side = usize::from(if fall == 0 { lead < 0 } else { fall < 0 });
    // A landmark that was lost and sent again seems late, so the quicker ones are taken.
    let [out, back] = [(side, 1), (1 - side, -1)].map(|(side, sign)| {
        let mut lags: Vec<Nanos> = votes
            .iter()
            .filter(|vote| vote.side() == side)
            .map(|vote| sign * vote.ahead())
            .collect();
        lags.sort_unstable();
        lags.get(lags.len() / 4).copied()
    });
    Some(Candidate {
        nodes: [first + side as Node, second + (side as Node ^ Node::from(is_flipped))],
        lags: [out.or(back.map(|lag| -lag))?, back.or(out.map(|lag| -lag))?],
        shifts: [shifts[side], shifts[1 - side]],
        is_tie,
    })
}

/// How much further ahead the second clock seems on side 0 than on side 1. Neighbours in time are
/// compared, since the clocks may drift.
fn round_trip(votes: &mut [Vote]) -> Option<Nanos> {
    votes.sort_by_key(|vote| vote.0.time);
    let turns = votes.windows(2).filter(|pair| pair[0].side() != pair[1].side());
    middle(
        turns.map(|pair| pair[pair[0].side()].ahead().saturating_sub(pair[pair[1].side()].ahead())),
    )
}
