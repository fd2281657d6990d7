//! Observes both directions of a connection, and keeps what they share.

use super::context::{Context, Estimates};
use super::duplicates::Duplicates;
use super::flow::FlowObserver;
use super::observation::{Listener, Observation};
use super::path::Path;
use super::profile::ConnectionProfile;
use super::stream::StreamTotals;
use crate::segment::Segment;

/// Takes segments in time order, in runs. A `side` argument names the side that sends the data.
pub struct Observer {
    profile: ConnectionProfile,
    duplicates: Duplicates,
    flows: [FlowObserver; 2],
    payload_bytes: [u64; 2],
}

impl Observer {
    pub fn new(profile: ConnectionProfile) -> Self {
        let [first, second] = &profile.hosts;
        let flows = [FlowObserver::new(first, second), FlowObserver::new(second, first)];
        Self { profile, duplicates: Duplicates::default(), flows, payload_bytes: [0; 2] }
    }

    /// Take in `run[index]`, which `SIDE` sent. Returns whether it is a packet and not a copy.
    #[inline(always)]
    pub fn on_record<const SIDE: usize>(
        &mut self,
        run: &[Segment],
        index: usize,
        listener: &mut impl Listener,
    ) -> bool {
        let segment = &run[index];
        self.payload_bytes[SIDE] += u64::from(segment.len);
        let (host, rtt) = (&mut self.profile.hosts[SIDE], self.profile.path.rtt());
        if let Some(evidence) = self.duplicates.check::<SIDE>(run, index, host, rtt) {
            listener.on(Observation::CaptureDuplicate { segment, evidence }, &self.context(SIDE));
            return false;
        }
        host.observe(segment);
        listener.on(Observation::Packet(segment), &self.context(SIDE));
        true
    }

    pub fn end_run(&mut self, run: &[Segment]) {
        self.duplicates.end_run(run);
    }

    /// Whether a packet from the receiver may say something new, and so needs `on_reply`.
    #[inline(always)]
    pub fn needs_reply(&self, side: usize, segment: &Segment) -> bool {
        !self.flows[side].idle().ignores_reply(segment)
    }

    /// Whether a packet from the sender may say something new, and so needs `on_segment`.
    #[inline(always)]
    pub fn needs_segment(&self, side: usize, segment: &Segment) -> bool {
        !self.flows[side].idle().ignores_segment(segment)
    }

    /// Take in a packet from the receiver.
    #[inline(always)]
    pub fn on_reply(
        &mut self,
        side: usize,
        segment: &Segment,
        estimates: Estimates,
        listener: &mut impl Listener,
    ) {
        let mut context = context(&mut self.profile, side, estimates);
        self.flows[side].on_reply(segment, &mut context, listener);
    }

    /// Take in a packet from the sender.
    #[inline(always)]
    pub fn on_segment(
        &mut self,
        side: usize,
        segment: &Segment,
        estimates: Estimates,
        listener: &mut impl Listener,
    ) {
        let mut context = context(&mut self.profile, side, estimates);
        self.flows[side].on_segment(segment, &mut context, listener);
    }

    /// The payload of each side's records so far.
    pub fn payload_bytes(&self) -> [u64; 2] {
        self.payload_bytes
    }

    /// Look in `segments` for the MSS of `side`, unless it is known.
    pub fn learn_mss(&mut self, segments: &[Segment], side: usize) {
        self.profile.hosts[side].mss.learn(segments, side);
    }

    /// Settle all that is still open in one direction.
    pub fn finish(&mut self, side: usize, listener: &mut impl Listener) -> StreamTotals {
        self.flows[side].finish(&context(&mut self.profile, side, Estimates::default()), listener)
    }

    #[inline(always)]
    pub fn context(&mut self, side: usize) -> Context<'_> {
        context(&mut self.profile, side, Estimates::default())
    }

    pub fn into_path(self) -> Path {
        self.profile.path
    }
}

#[inline(always)]
fn context(profile: &mut ConnectionProfile, side: usize, estimates: Estimates) -> Context<'_> {
    let ConnectionProfile { hosts, path, .. } = profile;
    let (sender, receiver) = (&hosts[side], &hosts[1 - side]);
    Context { side, mss: sender.mss.effective(), sender, receiver, path, estimates }
}
