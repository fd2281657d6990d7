//! One connection: its segments are put in order and profiled, and then go through the stages.

use super::observe::{ConnectionProfile, Timeline};
use super::pipeline::Pipeline;
use crate::connections::{Batch, Identity};
use crate::tables::{CaptureRow, Rows};
use crate::time::{Nanos, seconds};

/// How many segments make the profile. It takes more if those do not place the capture point.
const PROFILE_SEGMENTS: usize = 256;
const LONG_PROFILE_SEGMENTS: usize = 4096;

pub struct Connection {
    identity: Identity,
    /// Each side's earliest and latest timestamp, as recorded.
    spans: [Option<(Nanos, Nanos)>; 2],
    timeline: Timeline,
    profile_at: usize,
    /// The window scale that each side has offered in other connections.
    usual_scales: [Option<u8>; 2],
    pipeline: Option<Pipeline>,
}

impl Connection {
    pub fn new(identity: Identity) -> Self {
        let (spans, timeline, usual_scales) = Default::default();
        Self {
            identity,
            spans,
            timeline,
            profile_at: PROFILE_SEGMENTS,
            usual_scales,
            pipeline: None,
        }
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
        if let Some(pipeline) = &mut self.pipeline {
            let before = pipeline.observer().payload_bytes();
            self.timeline.pass(segments, batch.is_sorted, |run| pipeline.take(run, rows));
            let after = pipeline.observer().payload_bytes();
            for side in (0..2).filter(|&side| after[side] > before[side]) {
                pipeline.observer().learn_mss(segments, side);
            }
            return;
        }
        self.usual_scales = batch.usual_scales;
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

    pub fn finish(&mut self, rows: &mut Rows, capture: &mut CaptureRow) {
        let pipeline = match &mut self.pipeline {
            Some(pipeline) => pipeline,
            None => {
                let (profile, is_path_measured) = self.profile();
                self.pipeline.insert(self.start(profile, is_path_measured))
            }
        };
        self.timeline.release(0, |run| pipeline.take(run, rows));
        pipeline.finish(self.spans, rows, capture);
        capture.direction_skew_s = capture.direction_skew_s.max(seconds(self.timeline.skew));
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
        if has_data && (profile.path.rtt().is_none() || is_long) {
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
        Pipeline::new(self.identity, profile)
    }

    /// Run the whole analysis on the waiting segments, for what it learns and not for its rows.
    fn trial(&self, profile: &ConnectionProfile) -> Pipeline {
        let mut trial = Pipeline::new(self.identity, profile.clone());
        trial.take(self.timeline.waiting(), &mut Rows::default());
        trial
    }
}
