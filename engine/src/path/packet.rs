//! What a path element may know of a packet, and what it may do with it.

use crate::scenario::Options;
use crate::seq::Seq;
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Syn,
    Data,
    /// A segment with no payload and no SYN or FIN.
    Ack,
    Fin,
    /// Not TCP.
    Cross,
    /// An ICMP message that a packet was too big. The header is that packet's, but for `bytes`,
    /// and for `window`, which is the MTU.
    TooBig,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["syn", "data", "ack", "fin", "cross", "icmp"][self as usize]
    }
}

/// The two bits of RFC 3168 section 5.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecn {
    NotCapable = 0,
    Capable = 2,
    Marked = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub flow: u32,
    pub kind: Kind,
    /// The size of the IP packet.
    pub bytes: u32,
    pub payload: u32,
    pub seq: Seq,
    pub ack: Seq,
    /// The offered window in bytes.
    pub window: u32,
    pub ecn: Ecn,
    /// The PSH flag.
    pub is_pushed: bool,
    /// The flow's next packet is part of the same offloaded one: as its host sent them before the
    /// path, and as its host receives them after it.
    pub is_joined: bool,
    /// The options that a firewall has blanked in a SYN.
    pub stripped: Options,
    /// How far the SACK blocks are numbered ahead of `ack`, where a firewall has shifted only that.
    pub sack_error: u32,
}

impl Header {
    /// With no payload, and nothing done to it.
    #[inline]
    pub fn new(flow: u32, kind: Kind, bytes: u32, seq: Seq, ack: Seq, window: u32) -> Self {
        Self {
            flow,
            kind,
            bytes,
            payload: 0,
            seq,
            ack,
            window,
            ecn: Ecn::NotCapable,
            is_pushed: false,
            is_joined: false,
            stripped: Options::NONE,
            sack_error: 0,
        }
    }
}

/// Boxed, because it moves many times, and to copy it each time costs more than to allocate it.
pub type Packet<B> = Box<Contents<B>>;

/// The body is the driver's own, and cannot be copied: no element can make up a packet.
#[derive(Debug)]
pub struct Contents<B> {
    pub header: Header,
    pub body: B,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    QueueFull,
    Red,
    Policed,
    Loss,
    Codel,
    Thinned,
    Outage,
    TooBig,
}

impl Cause {
    pub fn name(self) -> &'static str {
        ["queue_full", "red", "policed", "loss", "codel", "thinned", "outage", "too_big"]
            [self as usize]
    }
}

/// When a packet leaves an element, or why it never does.
pub type Verdict = Result<Nanos, Cause>;
