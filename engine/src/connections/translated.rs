//! Recognises a connection that a capture has seen already, on the other side of a NAT.
//!
//! Its addresses differ there, and a firewall may have shifted its numbers too. But its first
//! packet passes both sides within moments, and keeps the rest of its header.

use std::collections::VecDeque;

use crate::segment::{ACK, Endpoints, RST, SYN, Segment};
use crate::seq::Seq;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// So many connections may open between a packet's two records.
const REMEMBERED: usize = 64;
/// A packet may wait this long in the device's queue.
const LONGEST_HOLD: Nanos = SECOND;
/// An IP id has only 16 bits, so it counts only for packets that are this close.
const SHORT_HOLD: Nanos = 5 * MILLISECOND;
/// With no handshake, the first packets on the two sides may be this many bytes apart.
const NEARBY: u32 = 1 << 20;
/// Simulators start every stream at 0, so that smaller numbers agree by no chance.
const LEAST_TELLING: u32 = 1 << 24;

struct Opening {
    endpoints: Endpoints,
    segment: Segment,
    transfer_id: i64,
}

/// The first packets of the latest connections.
#[derive(Default)]
pub struct Openings {
    latest: VecDeque<Opening>,
    /// The numbers and the IP id of each, which are quick to search.
    keys: VecDeque<(Seq, Seq, u16)>,
}

impl Openings {
    /// The `transfer_id` of the flow that opens with `segment`: an earlier flow's, or `flow_id`.
    pub fn transfer_id(&mut self, endpoints: &Endpoints, segment: &Segment, flow_id: i64) -> i64 {
        let may_match = |&(seq, ack, ip_id): &(Seq, Seq, u16)| {
            is_nearby(seq, segment.seq)
                | is_nearby(ack, segment.seq)
                | is_nearby(seq, segment.ack)
                | (ip_id == segment.ip_id)
        };
        let candidates = self.keys.iter().zip(&self.latest).rev().filter(|(key, _)| may_match(key));
        let earlier =
            candidates.filter_map(|(_, first)| first.shared_id(endpoints, segment)).next();
        if earlier.is_none() && !segment.has(RST) {
            if self.latest.len() == REMEMBERED {
                (_, _) = (self.latest.pop_front(), self.keys.pop_front());
            }
            let (endpoints, segment) = (*endpoints, *segment);
            self.latest.push_back(Opening { endpoints, segment, transfer_id: flow_id });
            self.keys.push_back((segment.seq, segment.ack, segment.ip_id));
        }
        earlier.unwrap_or(flow_id)
    }
}

impl Opening {
    fn shared_id(&self, endpoints: &Endpoints, later: &Segment) -> Option<i64> {
        let first = &self.segment;
        let hold = (later.time - first.time).abs();
        if hold > LONGEST_HOLD || first.hop_digest == later.hop_digest {
            return None;
        }
        let tsval = |segment: &Segment| segment.timestamps.map(|stamps| stamps.value);
        let (same_id, same_tsval) = (first.ip_id == later.ip_id, tsval(first) == tsval(later));
        let is_alike =
            (first.flags, first.len, first.window) == (later.flags, later.len, later.window);
        let by_header = is_alike
            && same_id
            && same_tsval
            && (first.ip_id != 0 || first.seq != later.seq && tsval(first).is_some())
            && hold < SHORT_HOLD
            && first.ttl.abs_diff(later.ttl) <= 1
            && share_an_end(&self.endpoints, endpoints);
        if first.has(SYN) || later.has(SYN) {
            let is_kept = same_id || same_tsval && tsval(first).is_some();
            let by_number = is_alike && first.seq == later.seq && first.seq != Seq(0) && is_kept;
            // The two sides' clocks may differ, so that one seems to start with the answer.
            let answers = |syn: &Segment, next: &Segment| {
                syn.has(SYN) && syn.seq != Seq(0) && next.has(ACK) && next.ack == syn.data_seq()
            };
            return match () {
                _ if by_number || by_header => Some(self.transfer_id),
                _ if answers(first, later) || answers(later, first) => Some(self.transfer_id ^ 1),
                _ => None,
            };
        }
        let tells =
            first.has(ACK) && later.has(ACK) && first.seq.0.max(first.ack.0) >= LEAST_TELLING;
        let agree = |seq, ack| tells && is_nearby(first.seq, seq) && is_nearby(first.ack, ack);
        match () {
            _ if by_header || agree(later.seq, later.ack) => Some(self.transfer_id),
            _ if agree(later.ack, later.seq) => Some(self.transfer_id ^ 1),
            _ => None,
        }
    }
}

#[inline(always)]
fn is_nearby(one: Seq, other: Seq) -> bool {
    (one + NEARBY).0.wrapping_sub(other.0) <= 2 * NEARBY
}

fn share_an_end(one: &Endpoints, other: &Endpoints) -> bool {
    (one.src_bits, one.src_port) == (other.src_bits, other.src_port)
        || (one.dst_bits, one.dst_port) == (other.dst_bits, other.dst_port)
}
