//! The mixes of Fu et al., "TCP Performance in Flow-Based Mix Networks: Modeling and Analysis",
//! Table 1. A simple proxy is only a delay.

use std::collections::VecDeque;
use std::ops::Range;

use fastrand::Rng;
use foldhash::HashMap;

use super::occupancy::Occupancy;
use super::packet::Packet;
use crate::random::exponential;
use crate::time::{NEVER, Nanos};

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

/// Collects packets, and at each tick sends them all in a random order.
pub struct Timed<B> {
    interval: Nanos,
    /// The clock does not start with the flows.
    phase: Nanos,
    keeps_flow_order: bool,
    rng: Rng,
    batch: Vec<Packet<B>>,
    pub deadline: Nanos,
    pub occupancy: Occupancy,
}

impl<B> Timed<B> {
    pub fn new(
        interval: Nanos,
        keeps_flow_order: bool,
        mut rng: Rng,
        period: Range<Nanos>,
    ) -> Self {
        let (phase, occupancy) = (rng.i64(0..interval), Occupancy::new(period));
        Self {
            interval,
            phase,
            keeps_flow_order,
            rng,
            batch: Vec::new(),
            deadline: NEVER,
            occupancy,
        }
    }

    pub fn admit(&mut self, now: Nanos, packet: Packet<B>) {
        if self.batch.is_empty() {
            self.deadline = now + self.interval - (now - self.phase).rem_euclid(self.interval);
        }
        self.occupancy.add(now, packet.header.bytes);
        self.batch.push(packet);
    }

    pub fn flush(&mut self, mut emit: impl FnMut(Packet<B>)) {
        let now = std::mem::replace(&mut self.deadline, NEVER);
        for packet in &self.batch {
            self.occupancy.remove(now, packet.header.bytes);
        }
        if !self.keeps_flow_order {
            self.rng.shuffle(&mut self.batch);
            return self.batch.drain(..).for_each(emit);
        }
        // Section 4.2: the flows' turns are shuffled, and each flow fills its own in order.
        let mut turns: Vec<u32> = self.batch.iter().map(|packet| packet.header.flow).collect();
        self.rng.shuffle(&mut turns);
        let mut flows = HashMap::<u32, VecDeque<Packet<B>>>::default();
        for packet in self.batch.drain(..) {
            flows.entry(packet.header.flow).or_default().push_back(packet);
        }
        for flow in turns {
            emit(flows.get_mut(&flow).and_then(VecDeque::pop_front).expect("one turn a packet"));
        }
    }
}
