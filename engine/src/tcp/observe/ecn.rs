//! Tells which ACKs report an ECN mark.

use super::host::HostProfile;
use crate::segment::{ACCURATE_ECN, AE, CWR, ECE, RST, SYN, Segment};
use crate::time::Nanos;

/// Where Accurate ECN's counter starts (RFC 9768).
const FIRST_COUNT: u16 = 5;
/// Classic ECN sets CWR once in a round trip, which may be on most of fewer packets than this.
const FEWEST_WITH_CWR: usize = 8;

#[derive(Default)]
pub struct EcnFeedback {
    is_accurate: bool,
    /// With Accurate ECN, the count of marks that the receiver last reported.
    counter: Option<u16>,
    /// Without it, when the receiver began to set ECE, which it does until it sees CWR.
    echoing_since: Option<Nanos>,
    is_echoing: bool,
}

impl EcnFeedback {
    pub fn new(sender: &HostProfile, receiver: &HostProfile) -> Self {
        let counter = sender.syn.or(receiver.syn).map(|_| FIRST_COUNT);
        Self { is_accurate: receiver.accurate_ecn_with(sender), counter, ..Self::default() }
    }

    #[inline(always)]
    pub fn reports_mark(&mut self, ack: &Segment, is_data_acked: bool) -> bool {
        match self.is_accurate {
            _ if ack.has(SYN) => false,
            // Until data is acknowledged, the field describes the handshake.
            true if !is_data_acked => false,
            true => {
                let field = (ack.flags & (AE | CWR | ECE)) >> 6;
                self.counter.replace(field).is_some_and(|count| count != field)
            }
            false => {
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

/// Whether a side's packets show Accurate ECN: by its option, by the AE flag, which classic ECN never
/// sets, or by CWR on bare ACKs, where classic ECN does not set it (RFC 3168 section 6.1.2).
pub fn counts_marks(segments: &[Segment], side: usize) -> bool {
    let own = || segments.iter().filter(|s| s.side() == side && !s.has(SYN | RST));
    let is_count =
        |s: &&Segment| s.has(AE) || s.has(CWR) && s.len == 0 || s.marks & ACCURATE_ECN != 0;
    let (signs, with_cwr) = (own().filter(is_count).count(), own().filter(|s| s.has(CWR)).count());
    // One alone may be damage.
    signs > 0 && signs >= own().count().min(2)
        || with_cwr >= FEWEST_WITH_CWR && with_cwr == own().count()
}
