//! The mixes of Fu et al., "TCP Performance in Flow-Based Mix Networks: Modeling and Analysis",
//! Table 1. A simple proxy is only a delay, and a timed mix a [`super::batch::Batch`].

use std::collections::VecDeque;

use fastrand::Rng;
use foldhash::HashMap;

use super::packet::Packet;
use crate::random::exponential;
use crate::time::Nanos;

/// Holds each packet for its own exponential time.
pub struct StopAndGo {
    pub mean_delay: Nanos,
    pub rng: Rng,
}

impl StopAndGo {
    pub fn delay(&mut self) -> Nanos {
        exponential(&mut self.rng, self.mean_delay as f64) as Nanos
    }
}

/// Section 4.2: the flows' turns are shuffled, and each flow fills its own in order.
pub fn shuffle_flows<B>(batch: &mut Vec<Packet<B>>, rng: &mut Rng) {
    let mut turns: Vec<u32> = batch.iter().map(|packet| packet.header.flow).collect();
    rng.shuffle(&mut turns);
    let mut flows = HashMap::<u32, VecDeque<Packet<B>>>::default();
    for packet in batch.drain(..) {
        flows.entry(packet.header.flow).or_default().push_back(packet);
    }
    let next = |flow| flows.get_mut(&flow).and_then(VecDeque::pop_front).expect("one turn each");
    batch.extend(turns.into_iter().map(next));
}
