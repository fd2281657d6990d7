//! Turns a scenario into the stages that a packet passes, in order.

use std::ops::Range;

use super::access::Access;
use super::bucket::Bucket;
use super::gateway::Gateway;
use super::link::Link;
use super::loss::Loss;
use super::mix::{StopAndGo, Timed};
use crate::random;
use crate::scenario::{self, Direction, Element, Mix, Scenario};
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
    Timed(Box<Timed<B>>),
    Gateway {
        gateway: Box<Gateway<B>>,
        /// The stage after its `Returning`.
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
    pub fn summary(&mut self, end: Nanos) -> Option<ElementRow> {
        let place = self.place?;
        let (queue, acks, all) = match &mut self.behaviour {
            Behaviour::Link(link) if link.has_queue() => {
                (Some(link.backlog.finish(end)), None, None)
            }
            Behaviour::Bucket(bucket) if bucket.has_queue() => {
                (Some(bucket.backlog.finish(end)), None, None)
            }
            Behaviour::Timed(mix) => (Some(mix.occupancy.finish(end)), None, None),
            Behaviour::Gateway { gateway, .. } => {
                let buffer = &mut gateway.buffer;
                [&mut buffer.data, &mut buffer.acks, &mut buffer.all]
                    .map(|occupancy| Some(occupancy.finish(end)))
                    .into()
            }
            _ => (None, None, None),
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
    fn keeps_order(&self) -> bool {
        match self {
            Self::Access(access) => access.keeps_order,
            Self::Link(link) => link.keeps_order(),
            Self::StopAndGo(_) => false,
            _ => true,
        }
    }

    /// Most stages can take a packet ahead of the clock and say at once when it leaves, as long as
    /// packets come in the order of their times. That saves an event for each.
    fn needs_clock(&self, input_is_ordered: bool) -> bool {
        match self {
            Self::Delay(_) | Self::StopAndGo(_) => false,
            Self::Access(access) => access.has_queue && !input_is_ordered,
            Self::Link(_) | Self::Bucket(_) | Self::Loss(_) => !input_is_ordered,
            _ => true,
        }
    }
}

/// The forward stages and then the reverse ones, each ending in an `Exit`.
pub fn build<B>(scenario: &Scenario, seed: u64) -> Vec<Stage<B>> {
    let builder = Builder::new(scenario, seed);
    let flows = &builder.access;
    let near = || Access::new(flows.iter().map(|flow| (flow.rate_bps, flow.delay)));
    let far = || Access::new(flows.iter().map(|flow| (None, flow.receiver_delay)));
    let (mut stages, mut returning) = (Vec::new(), Vec::new());
    for (direction, own, opposite, first, last) in [
        (Direction::Forward, &scenario.forward, &scenario.reverse, near(), far()),
        (Direction::Reverse, &scenario.reverse, &scenario.forward, far(), near()),
    ] {
        let stage = |behaviour, place| Stage {
            behaviour,
            direction,
            place,
            lane: None,
            arrived: 0,
            dropped: 0,
        };
        stages.extend(first.map(|access| stage(Behaviour::Access(access), None)));
        for (index, element) in own.iter().enumerate() {
            let (kind, behaviour) = builder.behaviour(element, direction, index);
            stages.push(stage(behaviour, Some(Place { direction, index, kind })));
        }
        // A gateway stands at the edge, so the opposite direction passes it last.
        for (index, element) in opposite.iter().enumerate().rev() {
            if let Element::Gateway(_) = element {
                returning.push((stages.len(), direction, index));
                stages.push(stage(Behaviour::Returning(0), None));
            }
        }
        stages.extend(last.map(|access| stage(Behaviour::Access(access), None)));
        stages.push(stage(Behaviour::Exit, None));
    }
    for (half, direction, index) in returning {
        let is_own = |place: Place| place.direction != direction && place.index == index;
        let own = stages.iter().position(|stage| stage.place.is_some_and(is_own)).expect("listed");
        stages[half].behaviour = Behaviour::Returning(own);
        if let Behaviour::Gateway { returns_to, .. } = &mut stages[own].behaviour {
            *returns_to = half + 1;
        }
    }
    let (mut lanes, mut is_ordered) = (0.., true);
    for stage in &mut stages {
        if stage.behaviour.needs_clock(is_ordered) {
            (stage.lane, is_ordered) = (lanes.next(), true);
        }
        is_ordered &= stage.behaviour.keeps_order();
    }
    stages
}

struct Builder<'a> {
    seed: u64,
    period: Range<Nanos>,
    /// These three have an entry for each flow, cross traffic included.
    access: Vec<scenario::Access>,
    classes: Vec<Option<&'a str>>,
    base_rtts: Vec<Nanos>,
}

impl<'a> Builder<'a> {
    fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let flows = scenario.each_flow().map(|(flow, _)| (flow.access, &flow.source));
        let cross = scenario.each_cross().map(|(cross, _)| (Default::default(), &cross.source));
        let (access, classes): (Vec<scenario::Access>, _) = flows
            .chain(cross)
            .map(|(access, source)| (access, source.gateway_class.as_deref()))
            .unzip();
        let delay = |element: &Element| match element {
            Element::Link(link) => link.delay,
            Element::Mix(Mix::SimpleProxy { delay }) => *delay,
            _ => 0,
        };
        let shared: Nanos = scenario.forward.iter().chain(&scenario.reverse).map(delay).sum();
        let base_rtts = access.iter().map(|a| shared + 2 * (a.delay + a.receiver_delay)).collect();
        Self { seed, period: scenario.warmup..scenario.duration, access, classes, base_rtts }
    }

    fn behaviour<B>(
        &self,
        element: &Element,
        direction: Direction,
        index: usize,
    ) -> (&'static str, Behaviour<B>) {
        let (rng, period) =
            (random::stream(self.seed, direction.name(), index), self.period.clone());
        match element {
            Element::Link(link) => ("link", Behaviour::Link(Link::new(link, rng, period).into())),
            Element::Shaper(bucket) => {
                ("shaper", Behaviour::Bucket(Bucket::new(bucket, period).into()))
            }
            Element::Policer(bucket) => {
                ("policer", Behaviour::Bucket(Bucket::new(bucket, period).into()))
            }
            Element::Loss(loss) => {
                ("loss", Behaviour::Loss(Loss::new(loss, rng, &self.base_rtts).into()))
            }
            &Element::Mix(Mix::SimpleProxy { delay }) => ("mix", Behaviour::Delay(delay)),
            &Element::Mix(Mix::StopAndGo { mean_delay }) => {
                ("mix", Behaviour::StopAndGo(StopAndGo { mean_delay, rng }))
            }
            &Element::Mix(Mix::Timed { interval, keep_flow_order }) => {
                ("mix", Behaviour::Timed(Timed::new(interval, keep_flow_order, rng, period).into()))
            }
            Element::Gateway(settings) => {
                let gateway = Gateway::new(settings, &self.classes, period).into();
                ("gateway", Behaviour::Gateway { gateway, returns_to: 0 })
            }
            Element::Capture {} => ("capture", Behaviour::Capture),
        }
    }
}
