//! A scenario with every value filled in. `collectors/scenario/` has the defaults and the checks,
//! and docs/scenarios.md the meaning of each key.

mod elements;
mod traffic;

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};

pub use self::elements::*;
pub use self::traffic::*;
use crate::time::{Nanos, from_seconds};

fn seconds<'de, D: Deserializer<'de>>(source: D) -> Result<Nanos, D::Error> {
    f64::deserialize(source).map(from_seconds)
}

#[derive(Clone, Debug, Deserialize)]
pub struct Scenario {
    #[serde(rename = "duration_s", deserialize_with = "seconds")]
    pub duration: Nanos,
    #[serde(rename = "warmup_s", deserialize_with = "seconds")]
    pub warmup: Nanos,
    pub forward: Vec<Element>,
    pub reverse: Vec<Element>,
    pub flows: Vec<Flow>,
    pub cross_traffic: Vec<Cross>,
    #[serde(default)]
    pub captures: Captures,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Captures {
    #[serde(rename = "start_s", deserialize_with = "seconds")]
    pub start: Nanos,
    pub timestamps: Resolution,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    #[default]
    Microseconds,
    Nanoseconds,
}

impl Scenario {
    /// The scenario with the options that its flows are left with after their handshakes.
    pub fn negotiated(&self) -> Cow<'_, Self> {
        let mut scenario = Cow::Borrowed(self);
        let stripped = self.forward.iter().chain(&self.reverse).filter_map(|each| match each {
            Element::Firewall(firewall) => Some(firewall.strip),
            _ => None,
        });
        if let Some(options) = stripped.reduce(|all, more| all | more) {
            scenario.to_mut().flows.iter_mut().for_each(|flow| flow.lose(options));
        }
        scenario
    }

    /// For each flow, whether the run waits for it to close: it is TCP, and no hidden rival.
    pub fn awaited(&self) -> Vec<bool> {
        let are_all_hidden = self.flows.iter().all(|flow| !flow.source.captured);
        let flows = self.each_flow().map(|(flow, _)| flow.source.captured || are_all_hidden);
        flows.chain(self.each_cross().map(|_| false)).collect()
    }

    pub fn has_middle_capture(&self) -> bool {
        self.forward.iter().any(|element| matches!(element, Element::Capture {}))
    }

    /// What each flow shares with cross traffic, in the order of their numbers.
    pub fn each_source(&self) -> impl Iterator<Item = &Source> {
        let cross = self.each_cross().map(|(cross, _)| &cross.source);
        self.each_flow().map(|(flow, _)| &flow.source).chain(cross)
    }

    /// For each TCP flow, the number of the first flow between the same two hosts.
    pub fn hosts(&self) -> impl Iterator<Item = usize> {
        let flows = self.each_flow().enumerate();
        flows.map(|(number, (flow, copy))| if flow.parallel { number - copy } else { number })
    }

    /// Each TCP flow in the order of its number. Cross traffic is numbered after them.
    pub fn each_flow(&self) -> impl Iterator<Item = (&Flow, usize)> {
        self.flows.iter().flat_map(|flow| (0..flow.source.count).map(move |copy| (flow, copy)))
    }

    pub fn each_cross(&self) -> impl Iterator<Item = (&Cross, usize)> {
        self.cross_traffic
            .iter()
            .flat_map(|cross| (0..cross.source.count).map(move |copy| (cross, copy)))
    }
}
