//! The pipe in a fast recovery whose SACK blocks the capture has cut off.
//!
//! Duplicate ACKs count the segments that arrived, but not those that were lost. The ACK of a
//! retransmission accounts for both: all that was sent before it has left the network, as in RACK
//! (RFC 8985 section 6.2).

use std::collections::BTreeMap;

use super::state::SenderState;
use crate::seq::Offset;
use crate::tcp::observe::Context;
use crate::time::Nanos;

/// Amounts are counts of the bytes sent, retransmissions included.
#[derive(Default)]
pub struct CutSacks {
    /// When each unacknowledged retransmission was sent, and the count just after it.
    retransmissions: BTreeMap<Offset, (Nanos, i64)>,
    /// The sender retransmitted beyond the lowest hole, which takes SACK.
    is_selective: bool,
    /// The count that has left the network, once a retransmission has been acknowledged.
    left: Option<i64>,
}

impl CutSacks {
    pub fn on_retransmission(&mut self, offset: Offset, sent: i64, state: &SenderState) {
        self.is_selective |= offset > state.una();
        self.retransmissions.insert(offset, (state.now(), sent));
    }

    /// An ACK has moved the left edge from `old_una`, or is a duplicate.
    pub fn on_ack(&mut self, old_una: Offset, state: &SenderState, context: &Context) {
        let filled = self.retransmissions.get(&old_una).filter(|_| state.una() > old_una);
        // An ACK that comes sooner is the original's.
        let own = filled.filter(|(time, _)| state.now() - time > context.current_rtt() / 2);
        self.left = own.map(|&(_, sent)| sent).or(self.left.map(|left| left + context.mss));
        while let Some(acked) = self.retransmissions.first_entry()
            && *acked.key() < state.una()
        {
            acked.remove();
        }
    }

    /// How much of `sent` is in the network, if that is known.
    pub fn pipe(&self, sent: i64) -> Option<i64> {
        self.left.filter(|_| self.is_selective).map(|left| sent - left)
    }
}
