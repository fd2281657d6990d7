//! What a simulated packet carries beside its header. Data is counted in segments from 0.

use std::ops::Range;

use crate::path::{self, Header, Kind};
use crate::scenario::Flow;
use crate::seq::Seq;
use crate::time::{NEVER, Nanos};

pub type Packet = path::Packet<Body>;

#[derive(Debug)]
pub struct Body {
    /// A data segment's own number, or in an ACK the first that is missing.
    pub number: i64,
    pub sent: Nanos,
    /// When the segment was sent whose timestamp this one echoes.
    pub echo: Nanos,
    /// When it passed the capture point between the ends.
    pub middle: Nanos,
    pub serial: u32,
    pub is_retransmission: bool,
    pub sack: Option<Box<Sack>>,
}

#[derive(Debug, Default)]
pub struct Sack {
    /// The segment that arrived twice (RFC 2883). It takes the first block.
    pub duplicate: Option<i64>,
    /// Those that are not in use are empty.
    pub blocks: [Range<i64>; 4],
}

impl Sack {
    pub fn blocks(&self) -> impl Iterator<Item = Range<i64>> {
        self.blocks.iter().take_while(|block| !block.is_empty()).cloned()
    }
}

impl Body {
    pub fn new(number: i64, sent: Nanos, serial: u32) -> Self {
        Self { number, sent, echo: 0, middle: NEVER, serial, is_retransmission: false, sack: None }
    }
}

/// How a connection's segments map to bytes and sequence numbers.
#[derive(Clone, Copy)]
pub struct Stream {
    pub flow: u32,
    pub mss: u32,
    pub size_bytes: i64,
    header_bytes: u32,
    syn_bytes: u32,
    /// The numbers of the sender's SYN and of the receiver's.
    pub first: [Seq; 2],
}

impl Stream {
    pub fn new(flow: usize, settings: &Flow, first: [Seq; 2]) -> Self {
        // MSS and window scale, and SACK-permitted unless it fits in the timestamps' padding.
        let options = 8 + 4 * u32::from(settings.sack && !settings.timestamps);
        Self {
            flow: flow as u32,
            mss: settings.mss,
            size_bytes: settings.size_bytes.unwrap_or(i64::MAX),
            header_bytes: settings.header_bytes(),
            syn_bytes: settings.header_bytes() + options,
            first,
        }
    }

    /// The bytes before a segment.
    pub fn offset(&self, number: i64) -> i64 {
        (number * i64::from(self.mss)).min(self.size_bytes)
    }

    pub fn seq(&self, number: i64) -> Seq {
        self.first[0] + (1 + self.offset(number)) as u32
    }

    pub fn header(&self, kind: Kind, seq: Seq, ack: Seq, window: u32) -> Header {
        let (bytes, window) = match kind {
            // A SYN's window is not scaled (RFC 7323 section 2.2).
            Kind::Syn => (self.syn_bytes, window.min(u16::MAX.into())),
            _ => (self.header_bytes, window),
        };
        Header { flow: self.flow, kind, bytes, payload: 0, seq, ack, window }
    }
}
