//! One of the stages that a packet passes: an element of the scenario, or a part of a host.

use fastrand::Rng;

use super::access::Access;
use super::bucket::Bucket;
use super::firewall::Firewall;
use super::holder::{Holder, Usage};
use super::link::Link;
use super::loss::Loss;
use super::mix::StopAndGo;
use super::outage::Outage;
use crate::scenario::{self, Direction};
use crate::tables::ElementRow;
use crate::time::Nanos;

/// Where an element stands in the scenario.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub direction: Direction,
    pub index: usize,
    pub kind: &'static str,
}

impl Place {
    pub fn name(&self) -> String {
        format!("{}[{}]", self.direction.name(), self.index)
    }
}

pub enum Behaviour<B> {
    Access(Access),
    Link(Box<Link>),
    Bucket(Box<Bucket>),
    Loss(Box<Loss>),
    Delay(Nanos),
    StopAndGo(StopAndGo),
    Detour(scenario::Detour, Rng),
    Outage(Outage),
    Mtu {
        settings: scenario::Mtu,
        /// The time that its ICMP messages take to reach the packet's host, beside the access link.
        way_back: Nanos,
    },
    Firewall(Box<Firewall>),
    Holder {
        holder: Box<dyn Holder<B>>,
        /// The stage after its `Returning`, if it has one.
        returns_to: usize,
    },
    /// Where the opposite direction passes the gateway at this stage.
    Returning(usize),
    Capture,
    Exit,
}

pub struct Stage<B> {
    pub behaviour: Behaviour<B>,
    pub direction: Direction,
    /// None for the stages that the scenario does not list.
    pub place: Option<Place>,
    /// Its lane in the calendar, if a packet must wait there for the clock.
    pub lane: Option<usize>,
    pub arrived: i64,
    pub dropped: i64,
}

impl<B> Stage<B> {
    pub fn new(behaviour: Behaviour<B>, direction: Direction, place: Option<Place>) -> Self {
        Self { behaviour, direction, place, lane: None, arrived: 0, dropped: 0 }
    }

    pub fn summary(&mut self, end: Nanos) -> Option<ElementRow> {
        let place = self.place?;
        let Usage { queue, acks, all } = match &mut self.behaviour {
            Behaviour::Link(link) if link.has_queue() => Usage::of_queue(link.backlog.finish(end)),
            Behaviour::Bucket(bucket) if bucket.has_queue() => {
                Usage::of_queue(bucket.backlog.finish(end))
            }
            Behaviour::Holder { holder, .. } => holder.usage(end),
            _ => Usage::default(),
        };
        let all = all.or(queue);
        Some(ElementRow {
            run_id: 0,
            element: place.name(),
            kind: place.kind,
            packets: self.arrived,
            dropped_packets: self.dropped,
            peak_queue_packets: queue.map(|used| used.peak_packets),
            mean_queue_packets: queue.map(|used| used.mean_packets),
            peak_held_acks: acks.map(|used| used.peak_packets),
            mean_held_acks: acks.map(|used| used.mean_packets),
            peak_buffer_bytes: all.map(|used| used.peak_bytes),
            mean_buffer_bytes: all.map(|used| used.mean_bytes),
        })
    }
}

impl<B> Behaviour<B> {
    pub fn holding(holder: impl Holder<B> + 'static) -> Self {
        Self::Holder { holder: Box::new(holder), returns_to: 0 }
    }

    /// Most stages can take a packet ahead of the clock and say at once when it leaves, as long as
    /// packets come in the order of their times. That saves an event for each.
    pub fn needs_clock(&self, input_is_ordered: bool) -> bool {
        match self {
            Self::Delay(_) | Self::StopAndGo(_) | Self::Detour(..) => false,
            Self::Outage(_) | Self::Mtu { .. } | Self::Firewall(_) => false,
            Self::Access(access) => access.has_queue && !input_is_ordered,
            Self::Link(_) | Self::Bucket(_) | Self::Loss(_) => !input_is_ordered,
            Self::Holder { .. } | Self::Returning(_) | Self::Capture | Self::Exit => true,
        }
    }
}
