//! The hosts and the path, as seen from one direction of a connection.

use super::host::HostProfile;
use super::path::{Path, Vantage};
use crate::time::{MICROSECOND, Nanos};

/// No link can lie between the capture point and a host that answers sooner than this.
const SAME_HOST: Nanos = 100 * MICROSECOND;

/// The two things that the classification needs and only a later stage can know. They are copies,
/// taken before the packet in hand.
#[derive(Clone, Copy, Default)]
pub struct Estimates {
    /// The RTT of the latest round that had one.
    pub round_rtt: Option<Nanos>,
    /// The latest ACK to reach the sender offered a window of zero.
    pub sender_sees_zero_window: bool,
}

/// Accompanies each event. Only this stage can change the path.
pub struct Context<'a> {
    /// The side that sends the data.
    pub side: usize,
    /// The segment size to count in, even if the true one is unknown.
    pub mss: i64,
    pub sender: &'a HostProfile,
    pub receiver: &'a HostProfile,
    pub path: &'a mut Path,
    pub(super) estimates: Estimates,
}

impl Context<'_> {
    /// The shortest time from the capture point to the sender and back.
    #[inline]
    pub fn upstream(&self) -> Option<Nanos> {
        self.path.half(self.side)
    }

    /// The shortest time from the capture point to the receiver and back.
    #[inline]
    pub fn downstream(&self) -> Option<Nanos> {
        self.path.half(1 - self.side)
    }

    /// The RTT with its present queues, or the best that is known instead.
    #[inline]
    pub fn current_rtt(&self) -> Nanos {
        self.rtt_given(self.estimates.round_rtt)
    }

    /// The same for a stage that knows the latest round's RTT itself.
    #[inline]
    pub fn rtt_given(&self, round_rtt: Option<Nanos>) -> Nanos {
        round_rtt.unwrap_or(0).max(self.path.rtt().or_else(|| self.downstream()).unwrap_or(0))
    }

    #[inline]
    pub fn vantage(&self) -> Vantage {
        self.path.vantage(self.side)
    }

    /// Whether the two hosts agreed to SACK, if the capture tells.
    pub fn has_sack(&self) -> Option<bool> {
        self.receiver.sack_with(self.sender)
    }

    pub(super) fn is_on_receiving_host(&self) -> bool {
        self.downstream().is_some_and(|half| half < SAME_HOST)
            && self.vantage() == Vantage::Receiver
    }
}
