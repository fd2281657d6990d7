//! Tells which of several transmissions of the same bytes a downstream packet is.
//!
//! The timestamp and the IP id decide that, unless the path rewrites them. So each counts only for
//! as long as it mostly agrees.

use super::lane::Sent;
use super::packet::Packet;
use crate::seq::Offset;

/// A field is trusted once it has agreed so many times for each time that it has not.
const TRUSTED: i64 = 8;
/// Offload gives each segment of a packet the next IP id, and none is shorter than this.
const SMALLEST_SEGMENT: i64 = 500;

/// How often a field was the same at both points.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    pub same: i64,
    pub other: i64,
}

impl Agreement {
    fn note(&mut self, is_same: Option<bool>) {
        self.same += i64::from(is_same == Some(true));
        self.other += i64::from(is_same == Some(false));
    }

    fn is_trusted(self) -> bool {
        self.same >= TRUSTED * (1 + self.other)
    }

    /// None if the packets do not have the field.
    pub fn share(self) -> Option<f64> {
        let all = self.same + self.other;
        (all > 0).then(|| self.same as f64 / all as f64)
    }
}

/// Whether each field agrees. None if it says nothing.
#[derive(Clone, Copy)]
pub struct Comparison {
    stamp: Option<bool>,
    ip_id: Option<bool>,
    sacks: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Likeness {
    pub stamps: Agreement,
    pub ip_ids: Agreement,
    /// What a firewall adds to the timestamps.
    pub stamp_shift: u32,
}

impl Likeness {
    /// `arrival` starts at `start`.
    #[inline(always)]
    pub fn compare(&self, sent: &Sent, arrival: &Packet, start: Offset) -> Comparison {
        let (own, ahead) = (&sent.packet, start - sent.start);
        let stamps = own.stamp().zip(arrival.stamp());
        let step = i64::from(arrival.ip_id.wrapping_sub(own.ip_id) as i16)
            * if ahead < 0 { -1 } else { 1 };
        let has_ids = own.ip_id != 0 || arrival.ip_id != 0;
        Comparison {
            stamp: stamps.map(|(own, other)| other.wrapping_sub(own) == self.stamp_shift),
            ip_id: has_ids.then(|| (0..=ahead.abs() / SMALLEST_SEGMENT).contains(&step)),
            sacks: (own.payload() == 0).then(|| own.sack_digest() == arrival.sack_digest()),
        }
    }

    /// How much speaks against a match. A field that is always rewritten does not.
    #[inline(always)]
    pub fn misfit(&self, Comparison { stamp, ip_id, sacks }: Comparison) -> u8 {
        let weight = |field: Agreement, is_same| {
            2 * u8::from(is_same == Some(false) && field.other <= TRUSTED + field.same)
        };
        weight(self.stamps, stamp) + weight(self.ip_ids, ip_id) + u8::from(sacks == Some(false))
    }

    /// Whether a field shows that it is this very transmission, whatever others there are.
    #[inline(always)]
    pub fn proves(&self, comparison: Comparison) -> bool {
        self.ip_ids.is_trusted() && comparison.ip_id == Some(true)
            || self.stamps.is_trusted() && comparison.stamp == Some(true)
    }

    /// Whether one shows that it is another.
    pub fn rules_out(&self, comparison: Comparison) -> bool {
        self.ip_ids.is_trusted() && comparison.ip_id == Some(false)
            || self.stamps.is_trusted() && comparison.stamp == Some(false)
    }

    /// Learn from the best match of a packet's first bytes.
    #[inline(always)]
    pub fn note(&mut self, comparison: Comparison, sent: &Packet, arrival: &Packet) {
        if comparison.stamp == Some(false) && !self.stamps.is_trusted() {
            self.stamp_shift = arrival.stamp().unwrap_or(0).wrapping_sub(sent.stamp().unwrap_or(0));
        }
        self.stamps.note(comparison.stamp);
        self.ip_ids.note(comparison.ip_id);
    }
}
