//! Counts a capture's frames by protocol, and its UDP by conversation, so that what the analysis of
//! TCP leaves out can be named.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::capture::Frame;
use crate::decode::{Datagram, Headers, Quic, Skip, TCP};
use crate::segment::Endpoints;
use crate::tables::{ConversationRow, ProtocolRow, Rows};
use crate::time::{Nanos, seconds};

/// Past this many conversations, the smaller half is counted only in its protocol's total.
const MAX_CONVERSATIONS: usize = 1 << 16;
const LISTED_CONVERSATIONS: usize = 100;
/// HTTP/3, and DNS over QUIC (RFC 9250).
const QUIC_PORTS: [u16; 2] = [443, 853];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Protocol {
    Ip(u8),
    Quic,
    NotIp,
    Unreadable,
}

impl Protocol {
    const UDP: Self = Self::Ip(17);

    /// The numbers are IANA's.
    fn name(self) -> String {
        let name = match self {
            Self::Ip(1) => "icmp",
            Self::Ip(2) => "igmp",
            Self::Ip(TCP) => "tcp",
            Self::UDP => "udp",
            Self::Ip(33) => "dccp",
            Self::Ip(44) => "ipv6_fragment",
            Self::Ip(47) => "gre",
            Self::Ip(50) => "esp",
            Self::Ip(58) => "icmpv6",
            Self::Ip(89) => "ospf",
            Self::Ip(112) => "vrrp",
            Self::Ip(132) => "sctp",
            Self::Ip(number) => return format!("ip_{number}"),
            Self::Quic => "quic",
            Self::NotIp => "not_ip",
            Self::Unreadable => "unreadable",
        };
        name.to_owned()
    }
}

#[derive(Clone, Copy, Default)]
struct Total {
    frames: i64,
    wire_bytes: i64,
}

impl Total {
    fn of(frame: &Frame) -> Self {
        Self { frames: 1, wire_bytes: frame.wire_len.into() }
    }

    #[inline(always)]
    fn add(&mut self, other: Total) {
        self.frames += other.frames;
        self.wire_bytes += other.wire_bytes;
    }
}

struct Conversation {
    /// Its side 0 is the end with the lower address and port.
    ends: Endpoints,
    first_frame: i64,
    span: (Nanos, Nanos),
    total: Total,
    payload_bytes: [i64; 2],
    has_quic_version: bool,
    unlike_quic: i64,
}

impl Conversation {
    /// Only a handshake states QUIC's version. Later, a usual port and the first bit must do, which
    /// an end may also choose at random (RFC 9287).
    fn protocol(&self) -> Protocol {
        let has_port =
            [self.ends.src_port, self.ends.dst_port].iter().any(|p| QUIC_PORTS.contains(p));
        let looks_so = has_port && 4 * self.unlike_quic < 3 * self.total.frames;
        if self.has_quic_version || looks_so { Protocol::Quic } else { Protocol::UDP }
    }

    fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.payload_bytes[0] + self.payload_bytes[1]), self.first_frame)
    }

    fn row(&self, capture: &str) -> ConversationRow {
        let source = usize::from(self.payload_bytes[1] > self.payload_bytes[0]);
        let ends = if source == 0 { self.ends } else { self.ends.reversed() };
        let (sent_bytes, duration_s) =
            (self.payload_bytes[source], seconds(self.span.1 - self.span.0));
        ConversationRow {
            capture: capture.to_owned(),
            protocol: self.protocol().name(),
            src_ip: ends.src_ip().to_string(),
            src_port: ends.src_port.into(),
            dst_ip: ends.dst_ip().to_string(),
            dst_port: ends.dst_port.into(),
            first_frame: self.first_frame,
            start_time_ns: self.span.0,
            duration_s,
            datagrams: self.total.frames,
            sent_bytes,
            returned_bytes: self.payload_bytes[1 - source],
            rate_bps: (duration_s > 0.0).then(|| 8.0 * sent_bytes as f64 / duration_s),
        }
    }
}

#[derive(Default)]
pub struct Traffic {
    tcp: Total,
    /// Without the conversations that are still kept.
    others: BTreeMap<Protocol, Total>,
    conversations: HashMap<Endpoints, Conversation>,
}

impl Traffic {
    #[inline(always)]
    pub fn on_tcp(&mut self, frame: &Frame) {
        self.tcp.add(Total::of(frame));
    }

    #[inline(never)]
    pub fn on_other(&mut self, frame: &Frame, headers: &Headers, skip: Skip) {
        let protocol = match (skip, headers.protocol.map(Protocol::Ip), headers.datagram) {
            (Skip::NotTcp, Some(Protocol::UDP), Some(datagram)) => {
                return self.on_datagram(frame, headers, datagram);
            }
            (Skip::NotTcp | Skip::Fragment, protocol, _) => protocol.unwrap_or(Protocol::NotIp),
            _ => Protocol::Unreadable,
        };
        self.others.entry(protocol).or_default().add(Total::of(frame));
    }

    fn on_datagram(&mut self, frame: &Frame, headers: &Headers, datagram: Datagram) {
        let ends = headers.endpoints;
        let side = usize::from((ends.src_bits, ends.src_port) > (ends.dst_bits, ends.dst_port));
        let ends = if side == 0 { ends } else { ends.reversed() };
        if self.conversations.len() == MAX_CONVERSATIONS {
            let larger = self.largest(MAX_CONVERSATIONS / 2);
            self.conversations.extend(larger.into_iter().map(|kept| (kept.ends, kept)));
        }
        let conversation = self.conversations.entry(ends).or_insert_with(|| Conversation {
            ends,
            first_frame: headers.segment.frame,
            span: (frame.time, frame.time),
            total: Total::default(),
            payload_bytes: [0; 2],
            has_quic_version: false,
            unlike_quic: 0,
        });
        let (first, last) = conversation.span;
        // A record before a file's first timestamp has the time 0.
        let first = if first == 0 { frame.time } else { first };
        conversation.span = (first.min(frame.time), last.max(frame.time));
        conversation.total.add(Total::of(frame));
        conversation.payload_bytes[side] += i64::from(datagram.payload_bytes);
        conversation.has_quic_version |= datagram.quic == Quic::Certain;
        conversation.unlike_quic += i64::from(datagram.quic == Quic::Unlikely);
    }

    /// Take out all conversations. Return so many in order, and count the rest in `others`.
    fn largest(&mut self, count: usize) -> Vec<Conversation> {
        let mut all: Vec<Conversation> = self.conversations.drain().map(|(_, each)| each).collect();
        all.sort_by_cached_key(Conversation::rank);
        all.drain(count.min(all.len())..).for_each(|smaller| self.count(&smaller));
        all
    }

    fn count(&mut self, conversation: &Conversation) {
        self.others.entry(conversation.protocol()).or_default().add(conversation.total);
    }

    pub fn finish(mut self, capture: &str, rows: &mut Rows) {
        for conversation in self.largest(LISTED_CONVERSATIONS) {
            self.count(&conversation);
            rows.conversations.push(conversation.row(capture));
        }
        self.others.entry(Protocol::Ip(TCP)).or_default().add(self.tcp);
        let totals = self.others.into_iter().filter(|(_, total)| total.frames > 0);
        rows.protocols.extend(totals.map(|(protocol, Total { frames, wire_bytes })| ProtocolRow {
            capture: capture.to_owned(),
            protocol: protocol.name(),
            frames,
            wire_bytes,
        }));
    }
}
