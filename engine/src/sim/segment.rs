//! What a simulated packet carries beside its header. Offsets count a stream's bytes from 0.

use std::ops::Range;

use crate::path::{self, Contents, Header};
use crate::time::{NEVER, Nanos};

pub type Packet = path::Packet<Body>;

/// Packets that have been delivered. To use one again is quicker than to allocate another.
#[derive(Default)]
pub struct Spare(Vec<Packet>);

impl Spare {
    /// More would only hold on to the memory of a queue that has drained.
    const MOST: usize = 256;

    #[inline(always)]
    pub fn push(&mut self, packet: Packet) {
        if self.0.len() < Self::MOST {
            self.0.push(packet);
        }
    }

    #[inline(always)]
    pub fn packet(&mut self, header: Header, body: Body) -> Packet {
        let Some(mut packet) = self.0.pop() else { return Box::new(Contents { header, body }) };
        *packet = Contents { header, body };
        packet
    }
}

#[derive(Clone, Debug)]
pub struct Body {
    /// Its place in its own stream, and the bytes of the opposite one that it acknowledges.
    pub offset: i64,
    pub ack: i64,
    pub sent: Nanos,
    /// When the segment was sent whose timestamp this one echoes.
    pub echo: Nanos,
    /// When it passed the capture point between the ends.
    pub middle: Nanos,
    pub serial: u32,
    pub is_retransmission: bool,
    pub purpose: Purpose,
    /// The flags of RFC 3168 section 6.1.
    pub has_ece: bool,
    pub has_cwr: bool,
    pub sack: Option<Box<Sack>>,
}

/// Why a segment with no data was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Answer,
    WindowUpdate,
    WindowProbe,
}

#[derive(Clone, Debug, Default)]
pub struct Sack {
    /// What arrived twice (RFC 2883). It takes the first block.
    pub duplicate: Option<Range<i64>>,
    /// Those that are not in use are empty.
    pub blocks: [Range<i64>; 4],
}

impl Sack {
    pub fn blocks(&self) -> impl Iterator<Item = Range<i64>> {
        self.blocks.iter().take_while(|block| !block.is_empty()).cloned()
    }

    /// As the option lists them.
    pub fn all_blocks(&self) -> impl Iterator<Item = Range<i64>> {
        self.duplicate.clone().into_iter().chain(self.blocks())
    }
}

impl Body {
    #[inline]
    pub fn new(sent: Nanos, serial: u32) -> Self {
        Self {
            offset: 0,
            ack: 0,
            sent,
            echo: 0,
            middle: NEVER,
            serial,
            is_retransmission: false,
            purpose: Purpose::Answer,
            has_ece: false,
            has_cwr: false,
            sack: None,
        }
    }
}
