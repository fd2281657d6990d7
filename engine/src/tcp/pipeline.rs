//! Joins the stages for one connection. No other file passes anything between them.

use super::model::WindowModel;
use super::observe::{
    ConnectionProfile, Context, Estimates, Listener, Observation, Observer, Path,
};
use super::replay::{Sender, SenderEvent, SenderListener, SenderState};
use super::summarise::Summary;
use crate::connections::Identity;
use crate::prefetch::prefetch;
use crate::segment::Segment;
use crate::tables::{CaptureRow, FlowRow, Rows};
use crate::time::{Nanos, seconds};

/// How many segments ahead of the one in hand are fetched into the cache.
const PREFETCH_AHEAD: usize = 12;

/// Arrays are by the side that sends the data.
pub struct Pipeline {
    observer: Observer,
    senders: [Sender; 2],
    summary: Summary,
    models: [WindowModel; 2],
}

impl Pipeline {
    pub fn new(identity: Identity, profile: ConnectionProfile, keeps_evidence: bool) -> Self {
        let mut observer = Observer::new(profile);
        let senders = [Sender::new(&observer.context(0)), Sender::new(&observer.context(1))];
        let models = [WindowModel::new(identity.flow_id(0)), WindowModel::new(identity.flow_id(1))];
        Self { observer, senders, summary: Summary::new(identity, keeps_evidence), models }
    }

    /// Analyse a run of segments that are in order.
    pub fn take(&mut self, run: &[Segment], rows: &mut Rows) {
        for (index, segment) in run.iter().enumerate() {
            prefetch::<false, _>(run.as_ptr().wrapping_add(index + PREFETCH_AHEAD));
            // With the side as a constant, each has a copy of the code with no indexing in it.
            if segment.side == 0 {
                self.take_from::<0, 1>(run, index, rows)
            } else {
                self.take_from::<1, 0>(run, index, rows)
            }
        }
        self.observer.end_run(run);
    }

    pub fn observer(&mut self) -> &mut Observer {
        &mut self.observer
    }

    /// The shift of each side's own window, as the segments so far have shown it.
    pub fn window_scales(&self) -> [Option<u8>; 2] {
        [1, 0].map(|peer| self.senders[peer].state().window_scale())
    }

    /// The path as the segments so far have shown it.
    pub fn into_path(self) -> Path {
        self.observer.into_path()
    }

    /// Write the remaining rows, but for those of the flows. `spans` has each side's first and last
    /// time, if it sent a packet.
    pub fn finish(
        &mut self,
        spans: [Option<(Nanos, Nanos)>; 2],
        rows: &mut Rows,
        capture: &mut CaptureRow,
    ) -> [Option<FlowRow>; 2] {
        self.summary.finish(self.observer.context(0).path, spans.contains(&None), rows, capture);
        [0, 1].map(|side| {
            let (first_time_ns, last_time_ns) = spans[side]?;
            let (observer, mut later) = self.stages(side, rows);
            let stream = observer.finish(side, &mut later);
            let (AfterObserve { sender, mut next }, context) = (later, observer.context(side));
            sender.finish(&context, &mut next);
            let AfterReplay { summary, model, rows } = next;
            if let Some(round) = summary.finish_flow(sender.state(), &context, rows) {
                model.on_round(round, rows);
            }
            let rtt_median_s = model.finish(rows).map(seconds);
            let row = summary.flow_row(&stream, sender.state().window_scale(), &context, capture);
            Some(FlowRow { first_time_ns, last_time_ns, rtt_median_s, ..row })
        })
    }

    #[inline(always)]
    fn take_from<const SIDE: usize, const OTHER: usize>(
        &mut self,
        run: &[Segment],
        index: usize,
        rows: &mut Rows,
    ) {
        let (observer, mut later) = self.stages(SIDE, rows);
        if !observer.on_record::<SIDE>(run, index, &mut later) {
            return;
        }
        // Piggybacked data may answer the ACK that it carries, so the ACK goes first.
        let segment = &run[index];
        if self.observer.needs_reply(OTHER, segment) {
            self.on_reply::<OTHER>(segment, rows);
        }
        if self.observer.needs_segment(SIDE, segment) {
            self.on_segment::<SIDE>(segment, rows);
        }
    }

    #[inline(never)]
    fn on_reply<const SIDE: usize>(&mut self, segment: &Segment, rows: &mut Rows) {
        let estimates = self.estimates(SIDE);
        let (observer, mut later) = self.stages(SIDE, rows);
        observer.on_reply(SIDE, segment, estimates, &mut later);
    }

    #[inline(never)]
    fn on_segment<const SIDE: usize>(&mut self, segment: &Segment, rows: &mut Rows) {
        let estimates = self.estimates(SIDE);
        let (observer, mut later) = self.stages(SIDE, rows);
        observer.on_segment(SIDE, segment, estimates, &mut later);
    }

    /// All that goes from a later stage to an earlier one.
    #[inline(always)]
    fn estimates(&self, side: usize) -> Estimates {
        Estimates {
            round_rtt: self.summary.round_rtt(side),
            sender_sees_zero_window: self.senders[side].state().window() == Some(0),
        }
    }

    #[inline(always)]
    fn stages<'a>(
        &'a mut self,
        side: usize,
        rows: &'a mut Rows,
    ) -> (&'a mut Observer, AfterObserve<'a>) {
        let next = AfterReplay { summary: &mut self.summary, model: &mut self.models[side], rows };
        (&mut self.observer, AfterObserve { sender: &mut self.senders[side], next })
    }
}

/// The stages that hear one direction's observations.
struct AfterObserve<'a> {
    sender: &'a mut Sender,
    next: AfterReplay<'a>,
}

impl Listener for AfterObserve<'_> {
    // Inlined, each event goes straight to the code for its kind and is never built in memory.
    #[inline(always)]
    fn on(&mut self, observation: Observation, context: &Context) {
        self.next.summary.on_observation(observation, context, self.next.rows);
        self.sender.on(observation, context, &mut self.next);
    }
}

/// The stages that hear one sender's events.
struct AfterReplay<'a> {
    summary: &'a mut Summary,
    model: &'a mut WindowModel,
    rows: &'a mut Rows,
}

impl SenderListener for AfterReplay<'_> {
    #[inline(always)]
    fn on(&mut self, event: SenderEvent, state: &SenderState, context: &Context) {
        let Self { summary, model, rows } = self;
        summary.on_sender_event(event, state, context, rows, |round, rows| {
            model.on_round(round, rows)
        });
        model.on_sender_event(event, rows);
    }
}
