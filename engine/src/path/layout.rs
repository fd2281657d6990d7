//! Turns a scenario into the stages that a packet passes, in order.

use super::access::Access;
use super::batch::{Batch, Treatment};
use super::bucket::Bucket;
use super::codel_link::CodelLink;
use super::firewall::Firewall;
use super::gateway::Gateway;
use super::gro::Gro;
use super::link::Link;
use super::loss::Loss;
use super::mix::StopAndGo;
use super::outage::Outage;
use super::stage::{Behaviour, Place, Stage};
use crate::random;
use crate::scenario::Direction::{self, Forward, Reverse};
use crate::scenario::{self, Element, Mix, Scenario};
use crate::time::Nanos;

pub struct Layout<'a> {
    scenario: &'a Scenario,
    seed: u64,
    /// These have an entry for each flow, cross traffic included.
    access: Vec<(Direction, scenario::Access)>,
    hosts: Vec<usize>,
    base_rtts: Vec<Nanos>,
}

impl<'a> Layout<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let flows = scenario.each_flow().map(|(flow, _)| (flow.direction, flow.access));
        let cross = scenario.each_cross().map(|_| (Forward, scenario::Access::default()));
        let access: Vec<_> = flows.chain(cross).collect();
        let mut hosts: Vec<_> = scenario.hosts().collect();
        hosts.extend(hosts.len()..access.len());
        let shared: Nanos =
            scenario.forward.iter().chain(&scenario.reverse).map(Element::base_delay).sum();
        let base_rtts = access.iter().map(|(_, a)| shared + 2 * (a.delay + a.receiver_delay));
        Self { scenario, seed, base_rtts: base_rtts.collect(), access, hosts }
    }

    /// Each flow's rate and delay at the end where a direction begins.
    pub fn lines(&self, direction: Direction) -> impl Iterator<Item = (Option<f64>, Nanos)> {
        self.access.iter().map(move |&(own, access)| match own == direction {
            true => (access.rate_bps, access.delay),
            false => (None, access.receiver_delay),
        })
    }

    /// The forward stages and then the reverse ones, each ending in an `Exit`.
    pub fn stages<B: 'static>(&self) -> Vec<Stage<B>> {
        let mut stages = Vec::new();
        let gateways: Vec<_> =
            [Forward, Reverse].map(|direction| self.append(direction, &mut stages)).concat();
        for (half, place) in gateways {
            let own = stages.iter().position(|stage| stage.place == Some(place)).expect("listed");
            stages[half].behaviour = Behaviour::Returning(own);
            if let Behaviour::Holder { returns_to, .. } = &mut stages[own].behaviour {
                *returns_to = half + 1;
            }
        }
        let (mut lanes, mut is_ordered) = (0.., true);
        for stage in &mut stages {
            if stage.behaviour.needs_clock(is_ordered) {
                (stage.lane, is_ordered) = (lanes.next(), true);
            }
            is_ordered &= match (&stage.behaviour, stage.place) {
                (Behaviour::Access(access), _) => access.keeps_order,
                (_, Some(place)) => keeps_order(&self.elements(place.direction)[place.index]),
                _ => true,
            };
        }
        stages
    }

    fn elements(&self, direction: Direction) -> &'a [Element] {
        if direction == Forward { &self.scenario.forward } else { &self.scenario.reverse }
    }

    /// Returns the stages at which it passes the opposite direction's gateways, and their places.
    fn append<B: 'static>(
        &self,
        direction: Direction,
        stages: &mut Vec<Stage<B>>,
    ) -> Vec<(usize, Place)> {
        let (back, opposite) = (direction.opposite(), self.elements(direction.opposite()));
        let unlisted = |behaviour| Stage::new(behaviour, direction, None);
        let access = |end| Access::new(self.lines(end), &self.hosts).map(Behaviour::Access);
        // Both halves of a firewall are on the same side of the capture point.
        let capture = opposite.iter().position(|each| matches!(each, Element::Capture {}));
        let firewalls = |is_beyond: bool| {
            opposite.iter().enumerate().filter_map(move |(index, element)| match *element {
                Element::Firewall(settings) if capture.is_some_and(|c| index > c) == is_beyond => {
                    let half = self.firewall(settings, back, index).returning();
                    Some(Behaviour::Firewall(half.into()))
                }
                _ => None,
            })
        };
        stages.extend(access(direction).into_iter().chain(firewalls(true)).map(unlisted));
        for (index, element) in self.elements(direction).iter().enumerate() {
            let (kind, behaviour) = self.behaviour(element, direction, index);
            stages.push(Stage::new(behaviour, direction, Some(Place { direction, index, kind })));
        }
        stages.extend(firewalls(false).map(unlisted));
        // A gateway stands at the edge, so the opposite direction passes it last.
        let mut gateways = Vec::new();
        for (index, element) in opposite.iter().enumerate().rev() {
            if let Element::Gateway(_) = element {
                gateways.push((stages.len(), Place { direction: back, index, kind: "gateway" }));
                stages.push(unlisted(Behaviour::Returning(0)));
            }
        }
        let merges = |(flow, _): (&scenario::Flow, _)| {
            flow.gro && (flow.direction == direction || flow.requests.is_some())
        };
        let gro = Gro::new(self.scenario.each_flow().map(merges)).map(Behaviour::holding);
        stages.extend(access(back).into_iter().chain(gro).chain([Behaviour::Exit]).map(unlisted));
        gateways
    }

    fn firewall(
        &self,
        settings: scenario::Firewall,
        direction: Direction,
        index: usize,
    ) -> Firewall {
        let rng = random::stream(self.seed, direction.name(), index);
        Firewall::new(settings, self.scenario.each_flow().count(), rng)
    }

    fn behaviour<B: 'static>(
        &self,
        element: &Element,
        direction: Direction,
        index: usize,
    ) -> (&'static str, Behaviour<B>) {
        let rng = random::stream(self.seed, direction.name(), index);
        let period = self.scenario.warmup..self.scenario.duration;
        match element {
            Element::Link(link) => {
                match CodelLink::of(link, self.hosts.len(), &rng, period.clone()) {
                    Some(link) => ("link", Behaviour::holding(link)),
                    None => ("link", Behaviour::Link(Link::new(link, rng, period).into())),
                }
            }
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
                let how =
                    if keep_flow_order { Treatment::ShuffleFlows } else { Treatment::Shuffle };
                ("mix", Behaviour::holding(Batch::new(interval, how, rng, period)))
            }
            &Element::Batch(scenario::Batch { interval, thin_acks }) => {
                let how = if thin_acks { Treatment::ThinAcks } else { Treatment::None };
                ("batch", Behaviour::holding(Batch::new(interval, how, rng, period)))
            }
            Element::Gateway(settings) => {
                let sources = self.scenario.each_source();
                let classes: Vec<_> = sources.map(|each| each.gateway_class.as_deref()).collect();
                ("gateway", Behaviour::holding(Gateway::new(settings, &classes, period)))
            }
            &Element::Detour(settings) => ("detour", Behaviour::Detour(settings, rng)),
            Element::Outage(settings) => ("outage", Behaviour::Outage(Outage::new(settings))),
            &Element::Mtu(settings) => {
                let before = &self.elements(direction)[..index];
                let way_back = before.iter().map(Element::base_delay).sum();
                ("mtu", Behaviour::Mtu { settings, way_back })
            }
            &Element::Firewall(settings) => {
                ("firewall", Behaviour::Firewall(self.firewall(settings, direction, index).into()))
            }
            Element::Capture {} => ("capture", Behaviour::Capture),
        }
    }
}

fn keeps_order(element: &Element) -> bool {
    match element {
        Element::Link(link) => link.jitter == 0 || !link.jitter_reorders,
        Element::Mix(Mix::StopAndGo { .. }) | Element::Detour(_) => false,
        _ => true,
    }
}
