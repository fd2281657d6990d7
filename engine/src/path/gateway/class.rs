//! One class of a gateway: its queue, and the scheme that controls its flows' ACKs.

use std::collections::VecDeque;

use super::Buffer;
use super::flow_queues::FlowQueues;
use super::pacer::Pacer;
use crate::path::holder::Held;
use crate::path::packet::Packet;
use crate::scenario::{self, Scheme};
use crate::time::{NEVER, Nanos, Pace};

pub struct Class<B> {
    queue_packets: usize,
    queue: Queue<B>,
}

enum Queue<B> {
    /// Plain CBQ, or with a pacer TCR or the on-off PostACK.
    Shared(VecDeque<(usize, Packet<B>)>, Option<Pacer<B>>),
    /// PFQ, or the scalable PostACK.
    PerFlow(FlowQueues<B>),
}

impl<B> Class<B> {
    pub fn new(settings: &scenario::Class, flows: usize) -> Self {
        let pace = Pace::of(settings.rate_bps);
        let shared = |pacer| Queue::Shared(VecDeque::new(), pacer);
        let queue = match settings.scheme {
            Scheme::Cbq => shared(None),
            Scheme::Tcr => shared(Some(Pacer::new(flows, pace, true))),
            Scheme::Postack => shared(Some(Pacer::new(flows, pace, false))),
            Scheme::Pfq => Queue::PerFlow(FlowQueues::new(flows, pace, false)),
            Scheme::PostackDrr => Queue::PerFlow(FlowQueues::new(flows, pace, true)),
        };
        Self { queue_packets: settings.queue_packets, queue }
    }

    pub fn is_empty(&self) -> bool {
        match &self.queue {
            Queue::Shared(queue, _) => queue.is_empty(),
            Queue::PerFlow(queues) => queues.packets == 0,
        }
    }

    /// Returns the packet that has to go, if the buffer is full.
    pub fn enqueue(&mut self, now: Nanos, flow: usize, packet: Packet<B>) -> Option<Packet<B>> {
        match &mut self.queue {
            Queue::Shared(queue, pacer) => {
                let fits = queue.len() < self.queue_packets;
                if let Some(pacer) = pacer {
                    pacer.on_packet(now, flow, &packet.header, fits);
                }
                if !fits {
                    return Some(packet);
                }
                queue.push_back((flow, packet));
                None
            }
            Queue::PerFlow(queues) => queues.enqueue(flow, packet, self.queue_packets),
        }
    }

    /// The class must not be empty.
    pub fn dequeue(&mut self, now: Nanos, buffer: &mut Buffer<B>) -> Packet<B> {
        match &mut self.queue {
            Queue::Shared(queue, pacer) => {
                let (flow, packet) = queue.pop_front().expect("the class is not empty");
                if let Some(pacer) = pacer {
                    pacer.on_departure(now, flow, &packet.header);
                }
                packet
            }
            Queue::PerFlow(queues) => queues.dequeue(now, buffer),
        }
    }

    pub fn on_ack(&mut self, now: Nanos, flow: usize, ack: Packet<B>, buffer: &mut Buffer<B>) {
        match &mut self.queue {
            Queue::Shared(_, None) => buffer.release_ack(now, ack),
            Queue::Shared(_, Some(pacer)) => pacer.on_ack(now, flow, ack, buffer),
            Queue::PerFlow(queues) => queues.on_ack(now, flow, ack, buffer),
        }
    }

    /// Release the ACKs whose turn has come, and say when to call again.
    pub fn release_acks(&mut self, now: Nanos, buffer: &mut Buffer<B>) -> Nanos {
        match &mut self.queue {
            Queue::Shared(_, None) => NEVER,
            Queue::Shared(_, Some(pacer)) => pacer.tick(now, buffer),
            Queue::PerFlow(queues) => queues.take_idle_turn(now, buffer),
        }
    }

    pub fn empty_into(self, held: &mut Held<B>) {
        match self.queue {
            Queue::Shared(queue, pacer) => {
                held.0.extend(queue.into_iter().map(|(_, packet)| packet));
                held.1.extend(pacer.into_iter().flat_map(Pacer::into_acks));
            }
            Queue::PerFlow(queues) => queues.empty_into(held),
        }
    }
}
