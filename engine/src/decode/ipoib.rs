//! IP over InfiniBand (RFC 4391 section 6): an EtherType and two reserved bytes.

use super::view::{View, be16};
use super::{Layer, Next};

/// Mellanox's tools put a global route header, or a stand-in for it, before the RFC's header.
const ROUTE_HEADER_BYTES: usize = 40;

pub fn header(view: &mut View) -> Next {
    if !starts(view.bytes) {
        view.skip(ROUTE_HEADER_BYTES)?;
    }
    Ok(Layer::EtherType(be16(view.take::<4>()?, 0)))
}

/// Whether the RFC's header comes first, for IPv4, ARP or IPv6.
pub fn starts(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 0x00 | 0x06, 0, 0, ..] | [0x86, 0xdd, 0, 0, ..])
}
