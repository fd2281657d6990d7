//! A queue for each flow, served by deficit round robin, and on top of it the PostACK of section
//! 6, which has no timer of its own. Every step takes constant time, amortised.

use std::collections::VecDeque;

use super::Buffer;
use crate::path::holder::Held;
use crate::path::packet::{Kind, Packet};
use crate::time::{NEVER, Nanos, Pace};

struct Flow<B> {
    data: VecDeque<Packet<B>>,
    acks: VecDeque<Packet<B>>,
    deficit: u32,
    is_in_ring: bool,
}

pub struct FlowQueues<B> {
    flows: Vec<Flow<B>>,
    /// The flows that hold data or ACKs, in the order of their turns.
    ring: VecDeque<usize>,
    pub packets: usize,
    /// The flow whose queue was the longest when last compared, which saves a search.
    longest: usize,
    /// The largest packet so far, so that each turn sends something.
    quantum: u32,
    holds_acks: bool,
    pace: Pace,
    next_idle_turn: Nanos,
}

impl<B> FlowQueues<B> {
    pub fn new(flows: usize, pace: Pace, holds_acks: bool) -> Self {
        let flow = |_| Flow {
            data: VecDeque::new(),
            acks: VecDeque::new(),
            deficit: 0,
            is_in_ring: false,
        };
        Self {
            flows: (0..flows).map(flow).collect(),
            ring: VecDeque::new(),
            packets: 0,
            longest: 0,
            quantum: 0,
            holds_acks,
            pace,
            next_idle_turn: 0,
        }
    }

    /// A full buffer drops from the tail of the longest queue, so no flow can crowd out another.
    pub fn enqueue(&mut self, index: usize, packet: Packet<B>, most: usize) -> Option<Packet<B>> {
        self.quantum = self.quantum.max(packet.header.bytes);
        let flow = &mut self.flows[index];
        flow.data.push_back(packet);
        if !std::mem::replace(&mut flow.is_in_ring, true) {
            flow.deficit = self.quantum;
            self.ring.push_back(index);
        }
        if self.flows[index].data.len() >= self.flows[self.longest].data.len() {
            self.longest = index;
        }
        if self.packets == most {
            return self.flows[self.longest].data.pop_back();
        }
        self.packets += 1;
        None
    }

    pub fn dequeue(&mut self, now: Nanos, buffer: &mut Buffer<B>) -> Packet<B> {
        loop {
            let flow = &mut self.flows[self.ring[0]];
            match flow.data.front().map(|next| next.header.bytes) {
                Some(bytes) if bytes <= flow.deficit => {
                    let packet = flow.data.pop_front().expect("it was just looked at");
                    flow.deficit -= bytes;
                    self.packets -= 1;
                    self.next_idle_turn = now + self.pace.time_for(bytes);
                    // Figure 14: while the flow has a backlog, its ACKs wait.
                    if flow.data.is_empty() {
                        self.release_and_move_on(now, buffer);
                    }
                    return packet;
                }
                Some(_) => {
                    flow.deficit += self.quantum;
                    self.ring.rotate_left(1);
                }
                None => self.release_and_move_on(now, buffer),
            }
        }
    }

    pub fn on_ack(&mut self, now: Nanos, index: usize, ack: Packet<B>, buffer: &mut Buffer<B>) {
        let flow = &mut self.flows[index];
        if self.holds_acks && flow.is_in_ring && ack.header.kind != Kind::Syn {
            flow.acks.push_back(ack);
        } else {
            buffer.release_ack(now, ack);
        }
    }

    /// With no data left, nothing would clock the ACKs, and to release them all would bring their
    /// data back as one burst. So the class's scheduler gives turns as if it had packets to send.
    pub fn take_idle_turn(&mut self, now: Nanos, buffer: &mut Buffer<B>) -> Nanos {
        if self.packets > 0 || self.ring.is_empty() {
            return NEVER;
        }
        if now >= self.next_idle_turn {
            self.release_and_move_on(now, buffer);
            self.next_idle_turn = now + self.pace.time_for(self.quantum).max(1);
        }
        self.next_idle_turn
    }

    /// End the turn of a flow that has no data.
    fn release_and_move_on(&mut self, now: Nanos, buffer: &mut Buffer<B>) {
        let index = self.ring.pop_front().expect("it is some flow's turn");
        let flow = &mut self.flows[index];
        flow.deficit = self.quantum;
        match flow.acks.pop_front() {
            Some(ack) => {
                buffer.release_ack(now, ack);
                self.ring.push_back(index);
            }
            None => flow.is_in_ring = false,
        }
    }

    pub fn empty_into(self, held: &mut Held<B>) {
        for flow in self.flows {
            held.0.extend(flow.data);
            held.1.extend(flow.acks);
        }
    }
}
