//! Interprets the rounds between two reductions of the window together, with hindsight.
//!
//! Whether a flight was the whole window shows only in how it grew, so rounds wait here until
//! their epoch ends.

use super::hidden_queue::{HiddenQueue, Sighting};
use super::median::Median;
use super::phases::{self, Phases};
use super::reductions::Reductions;
use crate::tables::{PhaseRow, RoundRow, Rows};
use crate::tcp::replay::{Cause, Reduction, SenderEvent};
use crate::tcp::summarise::{LowerBound, Round};
use crate::time::{Nanos, SECOND, seconds};

/// Bounds the memory. Past it the waiting rounds are written before their epoch ends.
const MAX_WAITING: usize = 1024;
/// Before any reduction, a window that is in use grows within this many rounds.
const ROUNDS_TO_GROW: usize = 4;
/// After one, CUBIC can stay within a segment of its old peak for almost three seconds.
const PLATEAU: (usize, Nanos) = (8, 4 * SECOND);

#[derive(Default)]
pub struct WindowModel {
    flow_id: i64,
    /// The rounds of this epoch that are not yet written.
    rounds: Vec<Round>,
    /// The cause of the reduction that began this epoch, and the window before it.
    began_with: Option<(Cause, f64)>,
    /// That window was well above the flight, so a queue was hidden.
    was_hidden: bool,
    /// The largest flight since, and the latest round to be written.
    peak: f64,
    last: Option<Round>,
    phases: Phases,
    /// Whether the last round that was written was in slow start.
    was_slow_start: Option<bool>,
    hidden_queue: HiddenQueue,
    reductions: Reductions,
    rtts: Median,
}

impl WindowModel {
    pub fn new(flow_id: i64) -> Self {
        Self { flow_id, ..Self::default() }
    }

    /// A reduction comes after the round that it ends.
    #[inline(always)]
    pub fn on_sender_event(&mut self, event: SenderEvent, rows: &mut Rows) {
        match event {
            SenderEvent::Reduction(reduction) => self.end_epoch(Some(reduction), rows),
            SenderEvent::SpuriousReported => self.reductions.on_spurious(),
            _ => {}
        }
    }

    /// Write the last epoch, and return the median RTT of the measured rounds.
    pub fn finish(&mut self, rows: &mut Rows) -> Option<Nanos> {
        self.end_epoch(None, rows);
        self.rtts.value()
    }

    pub fn on_round(&mut self, round: Round, rows: &mut Rows) {
        // The last few ACKs of a recovery are no round of their own.
        if let Some(last) = self.rounds.last_mut()
            && (last.episode, round.episode) == (Some(Cause::Fast), Some(Cause::Fast))
            && round.end - round.start < (last.end - last.start) / 4
        {
            (last.end, last.last_level) = (round.end, round.last_level);
            last.sent_segments += round.sent_segments;
            last.delivered_bytes += round.delivered_bytes;
            return;
        }
        if self.rounds.len() == MAX_WAITING {
            self.write_rounds(rows);
        }
        self.rounds.push(round);
    }

    /// End the epoch with a reduction, or with the flow.
    fn end_epoch(&mut self, reduction: Option<&Reduction>, rows: &mut Rows) {
        let old_peak = self.old_peak();
        let sighting = reduction.and_then(|r| Some(Sighting { time: r.time, window: r.window? }));
        let shown = sighting.and_then(|sighting| sighting.beyond(&self.rounds));
        if let Some(sighting) = sighting {
            self.hidden_queue.interpolate(&mut self.rounds, old_peak, sighting);
        } else if reduction.is_none() {
            self.hidden_queue.extrapolate(&mut self.rounds, old_peak);
        }
        // The last round is cut short, and the window may not have been filled in it.
        let recent = self.rounds.iter().rev().take(2).filter(|round| round.episode.is_none());
        let peak = recent.map(|round| round.cwnd).reduce(f64::max);
        let is_brief = self.rounds.iter().filter(|round| round.episode.is_none()).count() < 2;
        let had_rounds = !self.rounds.is_empty();
        let falling_rounds = self.rounds.first().map_or(0, |r| 1 + usize::from(r.is_unanswered));
        let is_long = self.rounds.len() > falling_rounds;
        self.write_rounds(rows);
        let last = self.last.filter(|_| had_rounds);
        // The window falls until a recovery's first data is acknowledged. After that the pipe only
        // dips below it.
        let level =
            last.map(|last| if is_long { last.cwnd.max(last.last_level) } else { last.last_level });
        self.reductions.complete(level.filter(|_| !self.was_hidden), rows);
        let Some(reduction) = reduction else { return };
        // Behind a hidden queue the replay ends a recovery early, and its rest seems to be another.
        let goes_on = self.was_hidden && is_brief && shown.is_none();
        let before = shown.or(peak).or(level);
        let is_lower_bound = goes_on || last.is_none_or(|last| last.lower_bound.is_some());
        self.reductions.begin(self.flow_id, reduction, before, is_lower_bound);
        let peak = old_peak.filter(|_| goes_on).or(before);
        self.began_with = Some((reduction.cause, peak.unwrap_or(0.0)));
        self.was_hidden = shown.is_some() || goes_on;
        self.peak = 0.0;
        self.phases.on_reduction(reduction.cause);
    }

    /// The window before the reduction that began this epoch, unless that was a timeout.
    fn old_peak(&self) -> Option<f64> {
        self.began_with.filter(|&(cause, _)| cause != Cause::Timeout).map(|(_, peak)| peak)
    }

    fn write_rounds(&mut self, rows: &mut Rows) {
        let goes_on = |round: &Round| !matches!(round.episode, Some(Cause::Fast | Cause::Ecn));
        if let Some(first) = self.rounds.iter().position(goes_on) {
            let resumed = (self.old_peak())
                .and_then(|before| phases::first_in_avoidance(&self.rounds[first..], before))
                .unwrap_or(&self.rounds[first]);
            let is_unseen = match resumed.is_interpolated {
                true => !self.hidden_queue.is_proven(),
                false => resumed.even_packets.is_some() && self.was_hidden,
            };
            let is_hidden = self.hidden_queue.may_hide(resumed) || is_unseen;
            self.reductions.complete(Some(resumed.cwnd).filter(|_| !is_hidden), rows);
        }
        self.find_lower_bounds();
        for index in 0..self.rounds.len() {
            let round = self.rounds[index];
            let phase = self.phases.next(self.last.as_ref(), &round, &self.rounds[index + 1..]);
            let rtt = match round.lower_bound {
                None | Some(LowerBound::ReceiverWindow) => round.rtt,
                Some(LowerBound::Unobserved) => None,
                Some(_) => round.least_rtt,
            };
            // An interpolated round's RTT follows from the curve, and is no measurement.
            self.rtts.add(rtt.filter(|_| !round.is_interpolated));
            let length = seconds(round.end - round.start);
            // A round of no length, cut short at its very start, holds nothing to show.
            if length > 0.0 || round.delivered_bytes > 0 || self.last.is_none() {
                let (flow_id, is_slow_start) = (self.flow_id, phase == Some("slow_start"));
                if self.was_slow_start.replace(is_slow_start) != Some(is_slow_start) {
                    rows.evidence.phases.push(PhaseRow {
                        flow_id,
                        start_time_ns: round.start,
                        is_slow_start,
                    });
                }
                rows.rounds.push(RoundRow {
                    flow_id,
                    start_time_ns: round.start,
                    end_time_ns: round.end,
                    phase,
                    sent_segments: round.sent_segments,
                    flight_segments: round.flight,
                    cwnd_segments: round.typical,
                    cwnd_is_lower_bound: round.lower_bound.is_some(),
                    lower_bound_reason: round.lower_bound.map(LowerBound::name),
                    cwnd_is_interpolated: round.is_interpolated,
                    rtt_s: rtt.map(seconds),
                    delivered_bytes: round.delivered_bytes,
                    goodput_bps: (length > 0.0)
                        .then(|| 8.0 * round.delivered_bytes as f64 / length),
                });
            }
            self.last = Some(round);
        }
        self.rounds.clear();
    }

    /// A window that is in use grows. Mark the rounds in which the flight shrank or stood still.
    fn find_lower_bounds(&mut self) {
        let count = self.rounds.len();
        let mut flat_from = 0;
        for index in 0..=count {
            let grew = |round: &Round| round.episode.is_some() || round.flight > self.peak;
            if self.rounds.get(index).is_none_or(grew) {
                self.mark_if_stalled(flat_from..index);
                flat_from = index + 1;
            }
            let previous = self.before(index).map_or(0.0, |round| round.flight);
            let Some(round) = self.rounds.get_mut(index) else { return };
            if self.hidden_queue.may_hide(round) {
                round.lower_bound.get_or_insert(LowerBound::Unobserved);
            } else if self.reductions.ignores_losses() && !round.has_short_segment {
                // Such a sender, BBR for one, is ruled by its pacing and not by its window.
                round.lower_bound.get_or_insert(LowerBound::HeldBack);
            }
            if round.episode.is_some() {
                continue;
            }
            let is_cut_short = index + 1 == count;
            // A sender that backs off after a loss is ruled by its window, even if it paces.
            let is_paced = round.is_unclocked && !self.reductions.answers_losses();
            let shrank = round.flight < 0.8 * self.peak - 1.0 && !is_cut_short;
            if round.has_short_segment && round.flight <= self.peak {
                round.lower_bound.get_or_insert(LowerBound::Application);
            } else if shrank || is_paced && round.flight <= previous {
                round.lower_bound.get_or_insert(LowerBound::HeldBack);
            }
            self.peak = self.peak.max(round.flight);
        }
    }

    fn mark_if_stalled(&mut self, flat: std::ops::Range<usize>) {
        let Some(flat @ [_, ..]) = self.rounds.get_mut(flat) else { return };
        let time = flat[flat.len() - 1].end - flat[0].start;
        let (least_rounds, least_time) =
            if self.began_with.is_some() { PLATEAU } else { (ROUNDS_TO_GROW, 0) };
        if flat.len() >= least_rounds && time >= least_time {
            for round in flat.iter_mut().filter(|round| !round.has_short_segment) {
                let reason = if round.even_packets.is_some() {
                    LowerBound::Unobserved
                } else {
                    LowerBound::HeldBack
                };
                round.lower_bound.get_or_insert(reason);
            }
        }
    }

    fn before(&self, index: usize) -> Option<&Round> {
        index.checked_sub(1).map_or(self.last.as_ref(), |index| self.rounds.get(index))
    }
}
