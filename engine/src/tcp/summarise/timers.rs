//! How long a sender can be silent while it has data to send.

use crate::tcp::observe::MIN_RTO;
use crate::time::Nanos;

/// A sender that has data hears an ACK or times out within this (RFC 6298 section 2.2).
pub fn longest_wait(rtt: Nanos) -> Nanos {
    MIN_RTO.max(rtt.saturating_mul(3))
}
