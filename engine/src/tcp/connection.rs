//! One connection: its segments pass the timeline and the survey, then reach its two flows.

use super::duplicates::Duplicates;
use super::events::{self, Kind};
use super::flow::{Context, Flow};
use super::summary::{self, Wire};
use super::survey::Survey;
use super::timeline::Timeline;
use crate::connections::{Batch, Identity};
use crate::prefetch::prefetch;
use crate::segment::{ACK, SYN, Segment};
use crate::tables::{CaptureRow, Rows};
use crate::time::{Nanos, seconds};

/// How many segments the survey sees. It gets more if those do not place the capture point.
const SURVEY_SEGMENTS: usize = 256;
const LONG_SURVEY_SEGMENTS: usize = 4096;

pub struct Connection {
    identity: Identity,
    /// Each side's earliest and latest timestamp, as recorded.
    spans: [Option<(Nanos, Nanos)>; 2],
    timeline: Timeline,
    survey_at: usize,
    tracker: Option<Tracker>,
}

impl Connection {
    pub fn new(identity: Identity) -> Self {
        let (spans, timeline) = Default::default();
        Self { identity, spans, timeline, survey_at: SURVEY_SEGMENTS, tracker: None }
    }

    pub fn add(&mut self, batch: &Batch, rows: &mut Rows) {
        let segments = &batch.segments[..];
        for (side, span) in self.spans.iter_mut().enumerate() {
            let mut times = segments.iter().filter(|s| s.side() == side).map(|s| s.time);
            let mut widen = |time: Nanos| {
                *span = Some(
                    span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
                );
            };
            if batch.is_sorted {
                [times.next(), times.next_back()].into_iter().flatten().for_each(widen);
            } else {
                times.for_each(&mut widen);
            }
        }
        if let Some(tracker) = &mut self.tracker {
            let data_before = tracker.wire.each_ref().map(|wire| wire.data_packets);
            self.timeline.pass(segments, batch.is_sorted, |segments| tracker.take(segments, rows));
            for side in (0..2).filter(|&side| tracker.wire[side].data_packets > data_before[side]) {
                tracker.survey.ends[side].size.study(segments, side);
            }
            return;
        }
        self.timeline.extend(segments);
        if self.timeline.waiting().len() >= self.survey_at {
            let survey = self.survey();
            if survey.is_direct || self.is_one_way() || self.survey_at == LONG_SURVEY_SEGMENTS {
                let tracker = self.tracker.insert(Tracker::new(self.identity, survey));
                self.timeline.release_settled(|segments| tracker.take(segments, rows));
            }
            self.survey_at = LONG_SURVEY_SEGMENTS;
        }
    }

    fn is_one_way(&self) -> bool {
        self.spans.contains(&None)
    }

    pub fn finish(mut self, rows: &mut Rows, health: &mut CaptureRow) {
        let tracker = self.tracker.take();
        let mut tracker = tracker.unwrap_or_else(|| Tracker::new(self.identity, self.survey()));
        self.timeline.release(0, |segments| tracker.take(segments, rows));

        health.connections += 1;
        health.no_handshake_connections += i64::from(tracker.syns == [0, 0]);
        health.repeated_syn_connections += i64::from(tracker.syns.iter().any(|&syns| syns > 1));
        health.one_direction_connections += i64::from(self.is_one_way() && tracker.established);
        health.direction_skew_s = health.direction_skew_s.max(seconds(self.timeline.skew));
        for (side, span) in self.spans.into_iter().enumerate() {
            let (Some(span), wire) = (span, tracker.wire[side]) else { continue };
            let (flow, mut context) = tracker.flow(side, rows);
            flow.finish(&mut context);
            let row = summary::flow_row(&self.identity, wire, span, flow, &context, health);
            rows.flows.push(row);
        }
    }

    fn survey(&mut self) -> Survey {
        self.timeline.remove_skew();
        let segments = self.timeline.waiting();
        let mut survey = Survey::of(segments);
        let has_data = segments.iter().any(|segment| segment.len > 0);
        // A handshake is one sample, which is enough only if timestamps will soon give more.
        let is_long = segments.len() >= SURVEY_SEGMENTS && !survey.ends[0].sends_timestamps;
        if has_data && (survey.path.rtt().is_none() || is_long) {
            // A rehearsal of the whole analysis measures the path.
            let (mut rehearsal, mut scrap) =
                (Tracker::new(self.identity, survey.clone()), Rows::default());
            rehearsal.take(segments, &mut scrap);
            survey.path = rehearsal.survey.path;
        }
        survey.is_direct = (0..2).all(|side| survey.path.is_measured(side));
        if has_data && !survey.is_direct {
            survey.estimate_missing_half(segments);
        }
        survey
    }
}

/// The analysis of segments that are in order.
struct Tracker {
    identity: Identity,
    survey: Survey,
    wire: [Wire; 2],
    duplicates: Duplicates,
    flows: [Flow; 2],
    syns: [u64; 2],
    established: bool,
}

impl Tracker {
    fn new(identity: Identity, survey: Survey) -> Self {
        let flows = [0, 1].map(|side| Flow::new(&survey.ends[side], &survey.ends[1 - side]));
        let (wire, duplicates) = Default::default();
        Self { identity, survey, wire, duplicates, flows, syns: [0; 2], established: false }
    }

    fn take(&mut self, segments: &[Segment], rows: &mut Rows) {
        for (index, segment) in segments.iter().enumerate() {
            // With the side as a constant, each has a copy of the code with no indexing in it.
            if segment.side == 0 {
                self.take_from::<0>(segments, index, rows)
            } else {
                self.take_from::<1>(segments, index, rows)
            }
        }
        self.duplicates.end_run(segments);
    }

    #[inline(always)]
    fn take_from<const SIDE: usize>(&mut self, run: &[Segment], index: usize, rows: &mut Rows) {
        let segment = &run[index];
        prefetch::<false, _>(run.as_ptr().wrapping_add(index + 12));
        self.wire[SIDE].count(segment);
        let (habits, rtt) = (&mut self.survey.ends[SIDE], self.survey.path.rtt());
        if let Some(evidence) = self.duplicates.check::<SIDE>(run, index, habits, rtt) {
            let (flow, mut context) = self.flow(SIDE, rows);
            flow.tally.duplicates += 1;
            events::emit(&mut context, segment, Kind::CaptureDuplicate, evidence);
            return;
        }
        habits.observe(segment);
        if segment.has(SYN) {
            self.syns[SIDE] += 1;
        } else {
            self.established |= segment.has(ACK);
        }
        // Piggybacked data may answer the ACK that it carries, so the ACK goes first.
        if !self.flows[1 - SIDE].sleeps_through_reply(segment) {
            let (acked, mut context) = self.flow(1 - SIDE, rows);
            acked.on_reply(segment, &mut context);
        }
        if !self.flows[SIDE].sleeps_through(segment) {
            let (own, mut context) = self.flow(SIDE, rows);
            own.on_segment(segment, &mut context);
        }
    }

    #[inline]
    fn flow<'a>(&'a mut self, side: usize, rows: &'a mut Rows) -> (&'a mut Flow, Context<'a>) {
        let Survey { ends, path, .. } = &mut self.survey;
        let (sender, receiver) = (&ends[side], &ends[1 - side]);
        let (flow_id, unit) = (self.identity.flow_id(side), sender.size.unit());
        (&mut self.flows[side], Context { flow_id, side, unit, sender, receiver, path, rows })
    }
}
