//! Collects packets, and sends them together at each tick of a clock: a timed mix, or a link that
//! takes turns, as Wi-Fi and cable do.

use std::collections::VecDeque;
use std::ops::Range;

use fastrand::Rng;
use foldhash::HashMap;

use super::holder::{Held, Holder, Output, Usage};
use super::mix;
use super::occupancy::Occupancy;
use super::packet::{Cause, Kind, Packet};
use crate::time::{NEVER, Nanos};

/// What is done to a batch before it leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    None,
    /// Of a flow's ACKs only the last is sent (RFC 3449 section 5.2.1).
    ThinAcks,
    Shuffle,
    ShuffleFlows,
}

pub struct Batch<B> {
    interval: Nanos,
    /// The clock does not start with the flows.
    phase: Nanos,
    treatment: Treatment,
    rng: Rng,
    held: Vec<Packet<B>>,
    deadline: Nanos,
    occupancy: Occupancy,
    outputs: VecDeque<Output<B>>,
}

impl<B> Batch<B> {
    pub fn new(interval: Nanos, treatment: Treatment, mut rng: Rng, period: Range<Nanos>) -> Self {
        Self {
            interval,
            phase: rng.i64(0..interval),
            treatment,
            rng,
            held: Vec::new(),
            deadline: NEVER,
            occupancy: Occupancy::new(period),
            outputs: VecDeque::new(),
        }
    }
}

impl<B> Holder<B> for Batch<B> {
    fn admit(&mut self, now: Nanos, packet: Packet<B>) {
        if self.held.is_empty() {
            self.deadline = now + self.interval - (now - self.phase).rem_euclid(self.interval);
        }
        self.occupancy.add(now, packet.header.bytes);
        self.held.push(packet);
    }

    fn deadline(&self) -> Nanos {
        self.deadline
    }

    fn wake(&mut self, now: Nanos) {
        self.deadline = NEVER;
        let mut last_acks = HashMap::default();
        match self.treatment {
            Treatment::None => {}
            Treatment::ThinAcks => {
                let acks = self.held.iter().zip(0..).filter(|(p, _)| p.header.kind == Kind::Ack);
                last_acks.extend(acks.map(|(packet, place)| (packet.header.flow, place)));
            }
            Treatment::Shuffle => self.rng.shuffle(&mut self.held),
            Treatment::ShuffleFlows => mix::shuffle_flows(&mut self.held, &mut self.rng),
        }
        for (packet, place) in self.held.drain(..).zip(0..) {
            self.occupancy.remove(now, packet.header.bytes);
            let is_thinned = packet.header.kind == Kind::Ack
                && last_acks.get(&packet.header.flow).is_some_and(|&last| place < last);
            self.outputs.push_back(match is_thinned {
                true => Output::Dropped(Cause::Thinned, packet),
                false => Output::Onward(now, packet),
            });
        }
    }

    fn output(&mut self) -> Option<Output<B>> {
        self.outputs.pop_front()
    }

    fn usage(&mut self, end: Nanos) -> Usage {
        Usage::of_queue(self.occupancy.finish(end))
    }

    fn into_held(mut self: Box<Self>) -> Held<B> {
        // In the order in which they would have left.
        self.wake(NEVER);
        let packets = self.outputs.into_iter().map(|output| match output {
            Output::Onward(_, packet) | Output::Returning(packet) | Output::Dropped(_, packet) => {
                packet
            }
        });
        (packets.collect(), Vec::new())
    }
}
