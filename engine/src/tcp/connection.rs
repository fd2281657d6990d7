//! One connection: its segments are put in order and profiled, and then go through the stages.

use super::interfaces::Interfaces;
use super::landmarks::Landmarks;
use super::observe::{ConnectionProfile, LARGEST_WINDOW, Mending, Timeline};
use super::pipeline::Pipeline;
use crate::connections::{Batch, Identity};
use crate::segment::{ACK, RST, Segment};
use crate::seq::Seq;
use crate::tables::{CaptureRow, FlowRow, Rows};
use crate::time::{Nanos, seconds};

/// How many segments make the profile. It takes more if those do not place the capture point.
const PROFILE_SEGMENTS: usize = 256;
const LONG_PROFILE_SEGMENTS: usize = 4096;
/// Times mean nothing if one segment in so many has none.
const SEGMENTS_PER_UNTIMED: i64 = 20;

pub struct Connection {
    identity: Identity,
    keeps_evidence: bool,
    /// Each side's earliest and latest timestamp, as recorded.
    spans: [Option<(Nanos, Nanos)>; 2],
    segments: i64,
    /// While only one side has been seen: its highest ACK, and how far its ACKs have advanced.
    lone_acks: Option<(Seq, i64)>,
    is_disordered: bool,
    landmarks: Landmarks,
    interfaces: Interfaces,
    mending: Option<Box<Mending>>,
    timeline: Timeline,
    profile_at: usize,
    /// The window scale that each side has offered in other connections.
    usual_scales: [Option<u8>; 2],
    pipeline: Option<Pipeline>,
}

impl Connection {
    pub fn new(identity: Identity, keeps_evidence: bool) -> Self {
        let (spans, timeline, usual_scales) = Default::default();
        Self {
            identity,
            keeps_evidence,
            spans,
            segments: 0,
            lone_acks: None,
            is_disordered: false,
            landmarks: Landmarks::default(),
            interfaces: Interfaces::default(),
            mending: None,
            timeline,
            profile_at: PROFILE_SEGMENTS,
            usual_scales,
            pipeline: None,
        }
    }

    pub fn add(&mut self, batch: &Batch, rows: &mut Rows) {
        self.segments += batch.segments.len() as i64;
        (self.usual_scales, self.is_disordered) = (batch.usual_scales, batch.is_disordered);
        if batch.needs_mending {
            let mended = self.mending.get_or_insert_default().pass(&batch.segments, batch.is_last);
            self.take(&mended, false, rows);
        } else {
            self.take(&batch.segments, batch.is_sorted, rows);
        }
    }

    fn take(&mut self, segments: &[Segment], is_sorted: bool, rows: &mut Rows) {
        for (side, span) in self.spans.iter_mut().enumerate() {
            let mut times = segments.iter().filter(|s| s.side() == side).map(|s| s.time);
            let mut widen = |time: Nanos| {
                *span = Some(
                    span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
                );
            };
            if is_sorted {
                [times.next(), times.next_back()].into_iter().flatten().for_each(widen);
            } else {
                times.for_each(&mut widen);
            }
        }
        self.follow_lone_acks(segments);
        self.analyze(segments, is_sorted, rows);
        // The analysis fetches each segment ahead of its use, so these find them in the cache.
        if self.keeps_evidence {
            self.landmarks.choose(&self.identity, segments, &mut rows.evidence.landmarks);
        }
        self.interfaces.add(segments);
    }

    fn analyze(&mut self, segments: &[Segment], is_sorted: bool, rows: &mut Rows) {
        if let Some(pipeline) = &mut self.pipeline {
            let before = pipeline.observer().payload_bytes();
            self.timeline.pass(segments, is_sorted, |run| pipeline.take(run, rows));
            let after = pipeline.observer().payload_bytes();
            for side in (0..2).filter(|&side| after[side] > before[side]) {
                pipeline.observer().learn_mss(segments, side);
            }
            return;
        }
        self.timeline.extend(segments);
        if self.timeline.waiting().len() >= self.profile_at {
            let (profile, is_path_measured) = self.profile();
            let is_one_way = self.spans.contains(&None);
            if is_path_measured || is_one_way || self.profile_at == LONG_PROFILE_SEGMENTS {
                let pipeline = self.pipeline.insert(self.start(profile, is_path_measured));
                self.timeline.release_settled(|run| pipeline.take(run, rows));
            }
            self.profile_at = LONG_PROFILE_SEGMENTS;
        }
    }

    /// Returns its vote on analysing each interface by itself.
    pub fn finish(&mut self, rows: &mut Rows, capture: &mut CaptureRow) -> i64 {
        let pipeline = match &mut self.pipeline {
            Some(pipeline) => pipeline,
            None => {
                let (profile, is_path_measured) = self.profile();
                self.pipeline.insert(self.start(profile, is_path_measured))
            }
        };
        self.timeline.release(0, |run| pipeline.take(run, rows));
        let flows = pipeline.finish(self.spans, rows, capture);
        let unique_bytes = flows.iter().flatten().map(|flow| flow.unique_bytes).sum();
        for (side, flow) in flows.into_iter().enumerate() {
            rows.flows.extend(flow.map(|flow| self.with_faults(flow, side)));
        }
        capture.unseen_bytes += self.lone_acks.map_or(0, |(_, bytes)| bytes);
        capture.direction_skew_s = capture.direction_skew_s.max(seconds(self.timeline.skew));
        self.interfaces.vote(unique_bytes)
    }

    fn follow_lone_acks(&mut self, segments: &[Segment]) {
        if !self.spans.contains(&None) {
            return self.lone_acks = None;
        }
        for segment in segments.iter().filter(|s| s.flags & (ACK | RST) == ACK) {
            let (highest, bytes) = self.lone_acks.get_or_insert((segment.ack, 0));
            // A step of one may be a FIN.
            if let step @ 2..=LARGEST_WINDOW = segment.ack - *highest {
                (*highest, *bytes) = (segment.ack, *bytes + step);
            }
        }
    }

    /// Add what was wrong with the records, and take out the figures that this spoils.
    fn with_faults(&self, mut flow: FlowRow, side: usize) -> FlowRow {
        flow.interface = self.interfaces.only().map(i64::from);
        let mending = self.mending.as_deref();
        flow.inferred_length_packets = mending.map_or(0, |mending| mending.inferred(side));
        let untimed = mending.map_or(0, |mending| mending.untimed);
        let obstacle = match () {
            _ if untimed * SEGMENTS_PER_UNTIMED > self.segments => "no_timestamps",
            _ if self.is_disordered && self.timeline.has_moved => "out_of_order",
            _ => return flow,
        };
        (flow.transfer_time_s, flow.goodput_bps, flow.packet_train_bps) = (None, None, None);
        (flow.rtt_min_s, flow.rtt_median_s, flow.late_hole_mean_s) = (None, None, None);
        (flow.fast_retransmit_episodes, flow.timeout_episodes) = (None, None);
        FlowRow { obstacle: Some(obstacle), vantage: "unknown", ..flow }
    }

    /// Profile the waiting segments, and say whether they timed both halves of the path.
    fn profile(&mut self) -> (ConnectionProfile, bool) {
        self.timeline.remove_skew();
        let segments = self.timeline.waiting();
        let mut profile = ConnectionProfile::of(segments);
        profile.expect_window_scales(self.usual_scales);
        let has_data = segments.iter().any(|segment| segment.len > 0);
        // A handshake is one sample, which is enough only if timestamps will soon give more.
        let is_long = segments.len() >= PROFILE_SEGMENTS && !profile.has_timestamps();
        if has_data && (profile.path.rtt().is_none() || is_long || profile.path.may_be_proxied()) {
            let trial = self.trial(&profile);
            profile.expect_window_scales(trial.window_scales());
            profile.path = trial.into_path();
        }
        let is_path_measured = profile.is_path_measured();
        if has_data && !is_path_measured {
            profile.estimate_missing_half(segments);
        }
        (profile, is_path_measured)
    }

    /// Start the analysis. A full window shows its scale only on a path that is known, so one
    /// that was estimated after the first trial needs a second.
    fn start(&self, mut profile: ConnectionProfile, was_path_measured: bool) -> Pipeline {
        let is_estimated = !was_path_measured && profile.is_path_measured();
        let is_long = self.timeline.waiting().len() >= PROFILE_SEGMENTS;
        if is_estimated && is_long && !profile.states_window_scales() {
            profile.expect_window_scales(self.trial(&profile).window_scales());
        }
        Pipeline::new(self.identity, profile, self.keeps_evidence)
    }

    /// Run the whole analysis on the waiting segments, for what it learns and not for its rows.
    fn trial(&self, profile: &ConnectionProfile) -> Pipeline {
        let mut trial = Pipeline::new(self.identity, profile.clone(), false);
        trial.take(self.timeline.waiting(), &mut Rows::default());
        trial
    }
}
