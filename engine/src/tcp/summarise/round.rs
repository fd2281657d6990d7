//! One round trip of a flow, which is what the third stage reports.

use crate::tcp::replay::Cause;
use crate::time::Nanos;

/// Why the flight may be less than the window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LowerBound {
    ReceiverWindow,
    Application,
    HeldBack,
    Unobserved,
}

impl LowerBound {
    pub fn name(self) -> &'static str {
        match self {
            LowerBound::ReceiverWindow => "receiver_window",
            LowerBound::Application => "application",
            LowerBound::HeldBack => "held_back",
            LowerBound::Unobserved => "unobserved",
        }
    }
}

/// Windows are in segments.
#[derive(Clone, Copy)]
pub struct Round {
    pub start: Nanos,
    pub end: Nanos,
    pub episode: Option<Cause>,
    /// It is part of an episode, and ended before any of its data was acknowledged.
    pub is_unanswered: bool,
    pub sent_segments: i64,
    pub flight: f64,
    pub cwnd: f64,
    /// What `cwnd` was for the longest part of the round, on its way up.
    pub typical: f64,
    /// The pipe after its last packet.
    pub last_level: f64,
    pub lower_bound: Option<LowerBound>,
    /// It holds the first data after a SYN.
    pub opens_connection: bool,
    pub has_short_segment: bool,
    /// Most of its bursts did not follow an ACK.
    pub is_unclocked: bool,
    /// If its packets came with no pause of half its length, and no timestamps show a queue: how
    /// many came.
    pub even_packets: Option<i64>,
    /// It was not measured, but drawn by a model of the window.
    pub is_interpolated: bool,
    pub rtt: Option<Nanos>,
    /// The RTT without the time for which the sender may have had nothing to send.
    pub least_rtt: Option<Nanos>,
    pub delivered_bytes: i64,
}
