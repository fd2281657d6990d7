//! The TCP flows and the cross traffic of a scenario.

use serde::Deserialize;

use super::{Options, seconds};
use crate::time::{NEVER, Nanos, from_seconds};

/// What TCP flows and cross traffic have in common.
#[derive(Clone, Debug, Deserialize)]
pub struct Source {
    pub count: usize,
    #[serde(rename = "start_s", deserialize_with = "seconds")]
    pub start: Nanos,
    #[serde(rename = "start_gap_s", deserialize_with = "seconds")]
    pub start_gap: Nanos,
    #[serde(rename = "start_spread_s", deserialize_with = "seconds")]
    pub start_spread: Nanos,
    pub stop_s: Option<f64>,
    pub gateway_class: Option<String>,
    pub captured: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Flow {
    #[serde(flatten)]
    pub source: Source,
    #[serde(flatten)]
    pub access: Access,
    pub profile: Profile,
    pub ipv6: bool,
    pub direction: Direction,
    pub parallel: bool,
    pub opened_by: Role,
    pub size_bytes: Option<i64>,
    pub rate_bps: Option<f64>,
    pub requests: Option<Requests>,
    pub pauses: Option<Pauses>,
    pub application_window_bytes: Option<i64>,
    pub send_buffer_bytes: Option<i64>,
    pub write_bytes: Option<i64>,
    pub read_rate_bps: Option<f64>,
    pub nagle: bool,
    pub tcp: Algorithm,
    pub hystart: bool,
    pub slow_start_after_idle: bool,
    pub ecn: bool,
    pub pacing: bool,
    pub max_pacing_rate_bps: Option<f64>,
    pub tso: bool,
    pub gro: bool,
    pub mtu_probing: bool,
    pub alpha: f64,
    pub beta: f64,
    pub timeout_beta: f64,
    pub recovery: Recovery,
    pub dupthresh: Dupthresh,
    pub mss: u32,
    pub initial_window_segments: u32,
    pub initial_ssthresh_segments: Option<u32>,
    pub limited_transmit: bool,
    pub byte_counting: bool,
    pub bugfix: bool,
    pub prr: bool,
    pub undo: bool,
    #[serde(flatten)]
    pub timer: Timer,
    #[serde(rename = "send_jitter_s", deserialize_with = "seconds")]
    pub send_jitter: Nanos,
    pub sack: bool,
    pub dsack: bool,
    pub timestamps: bool,
    pub delayed_acks: bool,
    #[serde(rename = "ack_delay_s", deserialize_with = "seconds")]
    pub ack_delay: Nanos,
    pub receive_window_bytes: u32,
    pub window_autotuning: bool,
    /// What its SYN offers and the path removes. Only [`super::Scenario::negotiated`] sets it.
    #[serde(skip)]
    pub stripped: Options,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Linux,
    Kernel,
    Classic,
}

/// An end of a flow. A receiver may send too, such as requests.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Sender,
    Receiver,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Sender, Self::Receiver];

    pub fn peer(self) -> Self {
        [Self::Receiver, Self::Sender][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Requests {
    pub count: i64,
    pub request_bytes: i64,
    pub response_bytes: i64,
    pub client_time_s: f64,
    pub server_time_s: f64,
    pub request_writes: i64,
    pub response_writes: i64,
    pub in_flight: i64,
    pub distribution: Distribution,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    Fixed,
    Exponential,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Pauses {
    pub every_bytes: i64,
    #[serde(rename = "length_s", deserialize_with = "seconds")]
    pub length: Nanos,
}

/// The part of the path that a flow has to itself.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub struct Access {
    #[serde(rename = "access_rate_bps")]
    pub rate_bps: Option<f64>,
    #[serde(rename = "access_delay_s", deserialize_with = "seconds")]
    pub delay: Nanos,
    #[serde(rename = "receiver_delay_s", deserialize_with = "seconds")]
    pub receiver_delay: Nanos,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Timer {
    #[serde(rename = "initial_rto_s", deserialize_with = "seconds")]
    pub initial: Nanos,
    #[serde(rename = "min_rto_s", deserialize_with = "seconds")]
    pub min: Nanos,
    #[serde(rename = "max_rto_s", deserialize_with = "seconds")]
    pub max: Nanos,
    #[serde(rename = "timer_granularity_s", deserialize_with = "seconds")]
    pub granularity: Nanos,
    pub rttvar_factor: f64,
    #[serde(rename = "rto_margin_s", deserialize_with = "seconds")]
    pub margin: Nanos,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    Reno,
    Aimd,
    Cubic,
    Bbr,
    Vegas,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    Tahoe,
    Reno,
    Newreno,
    Sack,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Dupthresh {
    Adaptive,
    Rack,
    #[serde(untagged)]
    Fixed(u32),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Cross {
    #[serde(flatten)]
    pub source: Source,
    pub kind: Pattern,
    pub direction: Direction,
    pub rate_bps: f64,
    pub packet_bytes: u32,
    pub mean_on_s: f64,
    pub mean_off_s: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Constant,
    Poisson,
    OnOff,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Forward,
    Reverse,
}

impl Direction {
    pub fn name(self) -> &'static str {
        ["forward", "reverse"][self as usize]
    }

    pub fn opposite(self) -> Self {
        [Self::Reverse, Self::Forward][self as usize]
    }
}

impl Source {
    pub fn stop(&self) -> Nanos {
        self.stop_s.map_or(NEVER, from_seconds)
    }
}

impl Flow {
    pub fn ip_header_bytes(&self) -> u32 {
        if self.ipv6 { 40 } else { 20 }
    }

    /// The IP and TCP headers of a segment with no SACK blocks.
    pub fn header_bytes(&self) -> u32 {
        self.ip_header_bytes() + 20 + 12 * u32::from(self.timestamps)
    }

    /// The direction in which one end's packets travel.
    pub fn direction_of(&self, role: Role) -> Direction {
        if role == Role::Sender { self.direction } else { self.direction.opposite() }
    }

    /// The end whose packets travel in a direction.
    pub fn role_of(&self, direction: Direction) -> Role {
        if direction == self.direction { Role::Sender } else { Role::Receiver }
    }

    pub fn is_like_the_kernel(&self) -> bool {
        self.profile == Profile::Kernel
    }

    /// The options that the two ends use.
    pub fn options(&self) -> Options {
        let scales = !self.stripped.has(Options::WINDOW_SCALE);
        Options::WINDOW_SCALE.only_if(scales)
            | Options::SACK.only_if(self.sack)
            | Options::TIMESTAMPS.only_if(self.timestamps)
    }

    /// The shift that the client's SYN offers for the window's field.
    pub fn offered_window_scale(&self) -> u32 {
        (self.receive_window_bytes >> 16).checked_ilog2().map_or(0, |bits| bits + 1)
    }

    /// The shift that is used.
    pub fn window_scale(&self) -> u32 {
        if self.options().has(Options::WINDOW_SCALE) { self.offered_window_scale() } else { 0 }
    }

    pub fn largest_window(&self) -> u32 {
        match self.options().has(Options::WINDOW_SCALE) {
            true => self.receive_window_bytes,
            false => self.receive_window_bytes.min(u16::MAX.into()),
        }
    }

    /// Do without the options that the path strips from the SYNs.
    pub(super) fn lose(&mut self, options: Options) {
        self.stripped = self.options() & options;
        if self.stripped.has(Options::TIMESTAMPS) {
            (self.timestamps, self.mss) = (false, self.receive_window_bytes.min(self.mss + 12));
        }
        if self.stripped.has(Options::SACK) {
            (self.sack, self.dsack) = (false, false);
            if self.recovery == Recovery::Sack {
                self.recovery = Recovery::Newreno;
            }
            if self.dupthresh == Dupthresh::Rack {
                self.dupthresh = Dupthresh::Adaptive;
            }
        }
    }
}
