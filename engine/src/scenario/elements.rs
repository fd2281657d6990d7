//! The elements of a scenario's path.

use std::ops::{BitAnd, BitOr};

use serde::Deserialize;

use super::seconds;
use crate::time::Nanos;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Link(Link),
    Shaper(Bucket),
    Policer(Bucket),
    Loss(Loss),
    Mix(Mix),
    Gateway(Gateway),
    Batch(Batch),
    Detour(Detour),
    Outage(Outage),
    Mtu(Mtu),
    Firewall(Firewall),
    Capture {},
}

impl Element {
    /// The least time that it takes of any packet, whatever its size.
    pub fn base_delay(&self) -> Nanos {
        match self {
            Self::Link(link) => link.delay,
            Self::Mix(Mix::SimpleProxy { delay }) => *delay,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Link {
    pub rate_bps: Option<f64>,
    #[serde(rename = "delay_s", deserialize_with = "seconds")]
    pub delay: Nanos,
    #[serde(rename = "jitter_s", deserialize_with = "seconds")]
    pub jitter: Nanos,
    pub jitter_reorders: bool,
    pub queue_packets: usize,
    pub queue_bytes: Option<i64>,
    pub red: Option<Red>,
    pub codel: Option<Codel>,
    pub fq_codel: Option<Codel>,
    pub variation: Option<Variation>,
    /// The end of each step in seconds, and the rate in it.
    pub trace: Option<Vec<(f64, f64)>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Codel {
    #[serde(rename = "target_s", deserialize_with = "seconds")]
    pub target: Nanos,
    #[serde(rename = "interval_s", deserialize_with = "seconds")]
    pub interval: Nanos,
    pub ecn: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Variation {
    pub sigma: f64,
    #[serde(rename = "interval_s", deserialize_with = "seconds")]
    pub interval: Nanos,
    pub correlation: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Batch {
    #[serde(rename = "interval_s", deserialize_with = "seconds")]
    pub interval: Nanos,
    pub thin_acks: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Detour {
    pub p: f64,
    #[serde(rename = "delay_s", deserialize_with = "seconds")]
    pub delay: Nanos,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Outage {
    pub start_s: f64,
    pub length_s: Option<f64>,
    pub every_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Mtu {
    pub packet_bytes: u32,
    pub icmp: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Firewall {
    pub strip: Options,
    pub shift_sequence: bool,
    pub shift_sack: bool,
}

/// A set of the TCP options that a handshake agrees on.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(from = "Vec<OptionName>")]
pub struct Options(u8);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OptionName {
    WindowScale,
    Sack,
    Timestamps,
}

impl Options {
    pub const NONE: Self = Self(0);
    pub const WINDOW_SCALE: Self = Self(1 << OptionName::WindowScale as u8);
    pub const SACK: Self = Self(1 << OptionName::Sack as u8);
    pub const TIMESTAMPS: Self = Self(1 << OptionName::Timestamps as u8);

    pub fn has(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl From<Vec<OptionName>> for Options {
    fn from(names: Vec<OptionName>) -> Self {
        Self(names.into_iter().fold(0, |bits, name| bits | 1 << name as u8))
    }
}

impl BitOr for Options {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Options {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Red {
    pub min_packets: f64,
    pub max_packets: f64,
    pub max_p: f64,
    pub weight: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Bucket {
    pub rate_bps: f64,
    pub burst_bytes: u32,
    /// A policer has no queue.
    #[serde(default)]
    pub queue_packets: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Loss {
    #[serde(flatten)]
    pub model: LossModel,
    pub packets: Affected,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LossModel {
    Bernoulli { p: f64 },
    Correlated { p: f64, q: f64, round_s: Option<f64> },
    DropTail { p: f64, round_s: Option<f64> },
    GilbertElliott { to_bad: f64, to_good: f64, good_loss: f64, bad_loss: f64 },
    Periodic { every: u64 },
    First { count: u64 },
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Affected {
    Data,
    Acks,
    Syns,
    All,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mix {
    SimpleProxy {
        #[serde(rename = "delay_s", deserialize_with = "seconds")]
        delay: Nanos,
    },
    StopAndGo {
        #[serde(rename = "mean_delay_s", deserialize_with = "seconds")]
        mean_delay: Nanos,
    },
    Timed {
        #[serde(rename = "interval_s", deserialize_with = "seconds")]
        interval: Nanos,
        keep_flow_order: bool,
    },
}

#[derive(Clone, Debug, Deserialize)]
pub struct Gateway {
    pub rate_bps: f64,
    pub classes: Vec<Class>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Class {
    pub name: String,
    pub scheme: Scheme,
    pub rate_bps: f64,
    pub borrow: bool,
    pub queue_packets: usize,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    Cbq,
    Pfq,
    Tcr,
    Postack,
    PostackDrr,
}
