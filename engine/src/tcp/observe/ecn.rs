//! Tells which ACKs report an ECN mark.

use super::host::HostProfile;
use crate::segment::{AE, CWR, ECE, SYN, Segment};
use crate::time::Nanos;

/// Where Accurate ECN's counter starts (RFC 9768).
const FIRST_COUNT: u16 = 5;

#[derive(Default)]
pub struct EcnFeedback {
    /// With Accurate ECN, the count of marks that the receiver last reported.
    counter: Option<u16>,
    /// Without it, when the receiver began to set ECE, which it does until it sees CWR.
    echoing_since: Option<Nanos>,
    is_echoing: bool,
}

impl EcnFeedback {
    pub fn new(sender: &HostProfile, receiver: &HostProfile) -> Self {
        let counter = receiver.accurate_ecn_with(sender).then_some(FIRST_COUNT);
        Self { counter, ..Self::default() }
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
            None => {
                let was_echoing = std::mem::replace(&mut self.is_echoing, ack.has(ECE));
                if self.is_echoing && !was_echoing {
                    self.echoing_since = Some(ack.time);
                }
                self.is_echoing
            }
        }
    }

    /// If `data` is the sender's answer to ECE (RFC 3168 section 6.1.2), the time that it took.
    #[inline(always)]
    pub fn response_delay(&mut self, data: &Segment) -> Option<Nanos> {
        let is_answer = data.flags & (AE | CWR | ECE) == CWR && self.is_echoing;
        Some(data.time - self.echoing_since.take_if(|_| is_answer)?)
    }
}
