//! What the second stage reports.

use super::state::SenderState;
use crate::seq::Offset;
use crate::tcp::observe::{Context, FrameTime, Outcome, Spurious};
use crate::time::Nanos;

/// Takes a sender's events, each with the sender's state just after it.
pub trait SenderListener {
    fn on(&mut self, event: SenderEvent, state: &SenderState, context: &Context);
}

/// Like an observation, it is passed by value.
#[derive(Clone, Copy)]
pub enum SenderEvent<'a> {
    /// An ACK reached the sender. `episode` is the recovery that is still under way.
    Ack {
        episode: Option<Cause>,
    },
    Sent(&'a Transmission),
    /// The sender began an episode. The packet that shows it is sent next.
    Reduction(&'a Reduction),
    /// The half of the path on the sender's side, with its queues. `without_wait` leaves out the
    /// time for which the sender may have had nothing to send.
    UpstreamSample {
        delay: Nanos,
        without_wait: Nanos,
    },
    /// An ACK shows that a retransmission was spurious, so the sender may undo its reduction.
    SpuriousReported,
    RetransmissionSettled(&'a Settled<'a>),
}

/// What set off a retransmission or a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Fast,
    Timeout,
    /// RFC 8985 section 7.
    TailLossProbe,
    Ecn,
    Unknown,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Cause::Fast => "fast",
            Cause::Timeout => "timeout",
            Cause::TailLossProbe => "tail_loss_probe",
            Cause::Ecn => "ecn",
            Cause::Unknown => "unknown",
        }
    }
}

/// One packet, as the sender sent it.
pub struct Transmission {
    pub bytes: i64,
    /// Bytes in the network just after it.
    pub pipe: i64,
    /// The end of the data that had been sent before it.
    pub old_high: Offset,
    /// The receiver's window has no room for another such packet. False if its size is unknown.
    pub fills_receiver_window: bool,
    pub episode: Option<Cause>,
}

pub struct Reduction {
    /// The packet that shows it.
    pub at: FrameTime,
    /// When the sender began it.
    pub time: Nanos,
    pub cause: Cause,
    pub evidence: &'static str,
    /// The window in segments as the response shows it: the data sent since the lost or marked one.
    pub window: Option<f64>,
}

/// The last word on a retransmission.
pub struct Settled<'a> {
    pub outcome: &'a Outcome,
    pub cause: Cause,
    /// Unlike the outcome's, this takes the cause into account.
    pub spurious: Option<Spurious>,
}
