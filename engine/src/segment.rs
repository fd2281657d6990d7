//! What is kept of a packet: its addresses and header fields, never its payload.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::seq::Seq;
use crate::time::Nanos;

pub const FIN: u16 = 0x001;
pub const SYN: u16 = 0x002;
pub const RST: u16 = 0x004;
pub const PSH: u16 = 0x008;
pub const ACK: u16 = 0x010;
pub const ECE: u16 = 0x040;
pub const CWR: u16 = 0x080;
/// Accurate ECN's third flag (RFC 9768).
pub const AE: u16 = 0x100;

/// Bits of [`Segment::marks`]. It has a Multipath TCP option (RFC 8684).
pub const MULTIPATH: u8 = 1;
/// It has an Accurate ECN option (RFC 9768).
pub const ACCURATE_ECN: u8 = 2;
/// Neither its IP header nor its record gives its length, so `len` is only what was captured.
pub const NO_LENGTH: u8 = 4;
/// Its record has no timestamp, so `time` is that of the record before, or 0.
pub const NO_TIME: u8 = 8;
/// A digest of where Multipath TCP puts its data in the whole connection's, which stays the same
/// while no other subflow carries any. With all bits set, the subflow joins a connection.
pub const MAPPING: u8 = 0xf0;

/// The ECN codepoint "congestion experienced" (RFC 3168 section 5).
pub const CE: u8 = 3;

/// The bits of [`Segment::hop_digest`] below the interface.
pub const HOP_BITS: u32 = 11;

/// The innermost addresses and ports of a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Endpoints {
    pub src_bits: u128,
    pub dst_bits: u128,
    pub src_port: u16,
    pub dst_port: u16,
    pub is_v6: bool,
    /// 0, or in a capture whose interfaces are analysed apart, one more than the interface.
    pub point: u8,
}

impl Endpoints {
    pub fn reversed(self) -> Self {
        let Self { src_bits, dst_bits, src_port, dst_port, .. } = self;
        Self {
            src_bits: dst_bits,
            dst_bits: src_bits,
            src_port: dst_port,
            dst_port: src_port,
            ..self
        }
    }

    pub fn src_ip(&self) -> IpAddr {
        match self.is_v6 {
            true => Ipv6Addr::from_bits(self.src_bits).into(),
            false => Ipv4Addr::from_bits(self.src_bits as u32).into(),
        }
    }

    pub fn dst_ip(&self) -> IpAddr {
        self.reversed().src_ip()
    }
}

/// The timestamps option (RFC 7323 section 3). Packed, which makes a segment eight bytes smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshDeserialize)]
#[repr(C, packed)]
pub struct Timestamps {
    pub value: Seq,
    pub echo: Seq,
}

/// The derived one would take references to packed fields.
impl BorshSerialize for Timestamps {
    fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
        (self.value, self.echo).serialize(writer)
    }
}

/// One TCP segment as the capture saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Segment {
    pub time: Nanos,
    /// Wireshark's frame number.
    pub frame: i64,
    pub seq: Seq,
    pub ack: Seq,
    /// Payload bytes on the wire.
    pub len: u32,
    pub timestamps: Option<Timestamps>,
    pub sack: [(Seq, Seq); 4],
    pub sack_count: u8,
    pub flags: u16,
    /// Not scaled.
    pub window: u16,
    /// Zero for IPv6.
    pub ip_id: u16,
    /// A digest of the interface, link header and TTL: what differs between two sightings of one
    /// packet at different places. Its top bits are the [`Self::interface`].
    pub hop_digest: u16,
    /// The MSS option, or zero.
    pub mss: u16,
    pub window_scale: Option<u8>,
    pub sack_permitted: bool,
    /// The snap length hid some of the options.
    pub options_cut: bool,
    pub ttl: u8,
    pub ecn: u8,
    pub marks: u8,
    /// 0 if sent by the end that sent the connection's first packet, otherwise 1.
    pub side: u8,
}

impl Segment {
    /// Whether any of `flags` is set.
    pub fn has(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    pub fn side(&self) -> usize {
        usize::from(self.side & 1)
    }

    /// pcapng's number for it, or else Linux's index in a cooked header, modulo 32.
    pub fn interface(&self) -> u8 {
        (self.hop_digest >> HOP_BITS) as u8
    }

    pub fn sack_blocks(&self) -> &[(Seq, Seq)] {
        &self.sack[..usize::from(self.sack_count)]
    }

    /// The number of the first payload byte.
    pub fn data_seq(&self) -> Seq {
        self.seq + u32::from(self.has(SYN))
    }

    /// The number that acknowledges all of this segment.
    pub fn end_seq(&self) -> Seq {
        self.data_seq() + self.len + u32::from(self.has(FIN))
    }
}
