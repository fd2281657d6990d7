//! From a frame to its innermost TCP header, through any link layers and tunnels.
//!
//! Each layer consumes its header and names the next, so nesting costs no stack.

mod bsd;
mod capwap;
mod cisco;
mod erf;
mod fragments;
mod ip;
mod ipoib;
mod juniper;
mod link;
mod multipath;
mod nflog;
mod pktap;
mod place;
mod plain;
mod ppi;
mod sll;
mod tcp;
mod tunnel;
mod tzsp;
mod udp;
mod unsupported;
mod view;
mod wifi;

use std::collections::BTreeSet;

use crate::capture::Frame;
use crate::segment::{Endpoints, HOP_BITS, Segment};
use fragments::Fragments;
pub use ip::TCP;
use place::Place;
pub use udp::{Datagram, Quic};
pub use unsupported::explain_link_type;
use view::View;

/// The most steps in one frame. An IP header takes two, and a run of VLAN tags or MPLS labels one.
const MAX_LAYERS: usize = 64;

/// Why a frame gave no TCP segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    NotTcp,
    /// An IP fragment that did not complete its datagram.
    Fragment,
    /// The snap length ends before the TCP header's window field does.
    Truncated,
    Malformed,
    /// Encrypted or aggregated 802.11, or too many layers.
    Opaque,
    UnknownLink,
}

impl Skip {
    pub const KINDS: usize = 6;

    pub fn name(self) -> &'static str {
        match self {
            Skip::NotTcp => "not_tcp",
            Skip::Fragment => "fragment",
            Skip::Truncated => "truncated",
            Skip::Malformed => "malformed",
            Skip::Opaque => "opaque",
            Skip::UnknownLink => "unknown_link",
        }
    }
}

/// The header that comes next.
#[derive(Clone, Copy, Debug)]
enum Layer {
    /// A frame of this link type, inside a wrapper.
    Link(u16),
    Ethernet,
    EtherType(u16),
    Llc,
    Mpls,
    Ppp,
    Capwap,
    /// An 802.11 frame as CAPWAP carries it.
    CapwapWifi,
    /// IPv4 or IPv6, told by the version field.
    Ip,
    /// An IP protocol number or IPv6 next header.
    Protocol(u8),
    Fragment(fragments::Piece),
}

type Next = Result<Layer, Skip>;

/// The innermost headers of a frame, as far as they could be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Headers {
    /// The IP protocol. While it is `None`, no IP header has been read.
    pub protocol: Option<u8>,
    pub endpoints: Endpoints,
    pub segment: Segment,
    /// It means something only while `protocol` is UDP.
    pub datagram: Option<Datagram>,
}

#[derive(Default)]
pub struct Decoder {
    fragments: Fragments,
    /// Of the frame that is being decoded.
    place: Place,
    unknown_links: BTreeSet<u16>,
}

impl Decoder {
    /// Fill `headers` from a frame. `Ok` means that they hold a TCP segment.
    #[inline(always)]
    pub fn decode(&mut self, frame: &Frame, headers: &mut Headers) -> Result<(), Skip> {
        match plain::decode(frame, headers) {
            Some(()) => Ok(()),
            // On a copy, so that the usual case can keep its frame in registers.
            None => self.by_layers(&{ *frame }, headers),
        }
    }

    #[inline(never)]
    fn by_layers(&mut self, frame: &Frame, headers: &mut Headers) -> Result<(), Skip> {
        (headers.protocol, headers.datagram) = (None, None);
        headers.segment = Segment { time: frame.time, ..Segment::default() };
        let mut view = View::new(frame.data, frame.wire_len as usize);
        self.place = Place::default();
        let mut layer = self.enter(frame.link_type.ok_or(Skip::NotTcp)?, &mut view)?;
        // The usual two layers are taken in a straight line, which is much faster than the loop.
        if let Layer::Ip = layer {
            layer = ip::header(&mut view, headers)?;
        }
        match layer {
            Layer::Protocol(ip::TCP) => tcp::header(view, headers)?,
            _ => self.descend(layer, view.bytes, view.len, headers, MAX_LAYERS - 2)?,
        }
        headers.segment.hop_digest =
            hop_digest(frame, headers.segment.ttl) ^ self.place.digest() >> (u16::BITS - HOP_BITS);
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, link_type: u16, view: &mut View) -> Next {
        let next = link::enter(link_type, view, &mut self.place);
        if let Err(Skip::UnknownLink) = next {
            self.unknown_links.insert(link_type);
        }
        next
    }

    /// The link types that could not be read since the last call, also from inside wrappers.
    pub fn take_unknown_links(&mut self) -> BTreeSet<u16> {
        std::mem::take(&mut self.unknown_links)
    }

    /// Datagrams of which some fragment has not come.
    pub fn incomplete_datagrams(&self) -> i64 {
        self.fragments.incomplete()
    }

    #[inline(never)]
    fn descend(
        &mut self,
        mut layer: Layer,
        bytes: &[u8],
        len: usize,
        headers: &mut Headers,
        budget: usize,
    ) -> Result<(), Skip> {
        let mut view = View { bytes, len };
        for left in (0..budget).rev() {
            layer = match layer {
                Layer::Link(link_type) => {
                    if link_type == link::ETHERNET {
                        self.place.add(view.bytes.get(6..12).unwrap_or_default());
                    }
                    self.enter(link_type, &mut view)?
                }
                Layer::Ethernet => link::ethernet(&mut view)?,
                Layer::EtherType(kind) => link::ether_type(kind, &mut view)?,
                Layer::Llc => link::llc(&mut view)?,
                Layer::Mpls => link::mpls(&mut view)?,
                Layer::Ppp => link::ppp(&mut view)?,
                Layer::Capwap => match capwap::header(&mut view)? {
                    (inner, None) => inner,
                    (inner, Some(piece)) => {
                        return self.reassemble(piece, inner, view, headers, left);
                    }
                },
                Layer::CapwapWifi => capwap::native_frame(&mut view)?,
                Layer::Ip => ip::header(&mut view, headers)?,
                Layer::Protocol(ip::TCP) => return tcp::header(view, headers),
                Layer::Protocol(protocol) => ip::payload(protocol, &mut view, headers)?,
                Layer::Fragment(piece) => {
                    let inner = Layer::Protocol(piece.protocol);
                    return self.reassemble(piece, inner, view, headers, left);
                }
            };
        }
        Err(Skip::Opaque)
    }

    #[cold]
    #[inline(never)]
    fn reassemble(
        &mut self,
        piece: fragments::Piece,
        inner: Layer,
        view: View,
        headers: &mut Headers,
        budget: usize,
    ) -> Result<(), Skip> {
        let whole = self.fragments.add(piece, view, headers).ok_or(Skip::Fragment)?;
        let View { bytes, len } = whole.view();
        self.descend(inner, bytes, len, headers, budget)
    }
}

/// See [`Segment::hop_digest`].
#[inline(always)]
fn hop_digest(frame: &Frame, ttl: u8) -> u16 {
    // For these link types, eight bytes that hold the source address or the interface.
    let at = match frame.link_type {
        Some(link::ETHERNET | link::SLL2) => Some(4),
        Some(link::SLL) => Some(0),
        _ => None,
    };
    let link = at.and_then(|at| frame.data.get(at..)?.first_chunk()).copied().unwrap_or_default();
    let mixed = u64::from_le_bytes(link) ^ u64::from(frame.interface) << 8 ^ u64::from(ttl);
    let index = if frame.link_type == Some(link::SLL2) { link[3] } else { 0 };
    let interface = frame.interface as u16 ^ u16::from(index);
    interface << HOP_BITS | (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HOP_BITS)) as u16
}
