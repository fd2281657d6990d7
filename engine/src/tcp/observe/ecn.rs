//! Tells which ACKs report an ECN mark.

use super::host::HostProfile;
use crate::segment::{AE, CWR, ECE, SYN, Segment};

/// Where Accurate ECN's counter starts (RFC 9768).
const FIRST_COUNT: u16 = 5;

#[derive(Default)]
pub struct EcnFeedback {
    /// With Accurate ECN, the count of marks that the receiver last reported.
    counter: Option<u16>,
}

impl EcnFeedback {
    pub fn new(sender: &HostProfile, receiver: &HostProfile) -> Self {
        Self { counter: receiver.accurate_ecn_with(sender).then_some(FIRST_COUNT) }
    }

    #[inline(always)]
    pub fn reports_mark(&mut self, ack: &Segment, is_data_acked: bool) -> bool {
        match &mut self.counter {
            _ if ack.has(SYN) => false,
            // Until data is acknowledged, the field describes the handshake.
            Some(_) if !is_data_acked => false,
            Some(counter) => {
                let field = (ack.flags & (AE | CWR | ECE)) >> 6;
                std::mem::replace(counter, field) != field
            }
            None => ack.has(ECE),
        }
    }
}
