//! IPv4 (RFC 791), IPv6 (RFC 8200) and the headers that stand between them and their payload.

use super::fragments::Piece;
use super::view::{View, be16, be32};
use super::{Headers, Layer, Next, Skip, tunnel, udp};
use crate::segment::{CE, NO_LENGTH};

pub const TCP: u8 = 6;
/// Offload joins at least two segments, each of which a path must carry (RFC 9293 section 3.7.1).
const SMALLEST_OFFLOADED: usize = 2 * 536;

#[inline(always)]
pub fn header(view: &mut View, headers: &mut Headers) -> Next {
    match view.peek::<1>()?[0] >> 4 {
        4 => version4(view, headers),
        6 => version6(view, headers),
        _ => Err(Skip::Malformed),
    }
}

#[inline(always)]
fn version4(view: &mut View, headers: &mut Headers) -> Next {
    let header = view.peek::<20>()?;
    let header_len = usize::from(header[0] & 0x0f) * 4;
    if header_len < 20 {
        return Err(Skip::Malformed);
    }
    // Segmentation offload leaves the length at zero for the network card to fill in.
    match be16(header, 2) {
        0 => note_missing_length(view, headers),
        // Some routers count the padding up to Ethernet's minimum, and then strip the padding.
        46 if view.len < 46 => {}
        total => view.set_len(total.into()),
    }
    let (protocol, id) = (header[9], be16(header, 4));
    note(
        headers,
        (be32(header, 12).into(), be32(header, 16).into(), false),
        protocol,
        header[8],
        header[1],
    );
    headers.segment.ip_id = id;
    view.skip(header_len)?;
    Ok(match be16(header, 6) & 0x3fff {
        0 => Layer::Protocol(protocol),
        field => Layer::Fragment(Piece {
            id: id.into(),
            protocol,
            offset: (field & 0x1fff) * 8,
            more: field & 0x2000 != 0,
        }),
    })
}

fn version6(view: &mut View, headers: &mut Headers) -> Next {
    let header = view.take::<40>()?;
    // Zero stands for offload or a jumbogram (RFC 2675); the frame's length holds for both.
    match be16(header, 4) {
        0 => note_missing_length(view, headers),
        payload => view.set_len(payload.into()),
    }
    let [src, dst] = [8, 24].map(|at| u128::from_be_bytes(std::array::from_fn(|i| header[at + i])));
    note(headers, (src, dst, true), header[6], header[7], header[1] >> 4);
    headers.segment.ip_id = 0;
    Ok(Layer::Protocol(header[6]))
}

/// Windows's traces give a packet that they cut the length to which they cut it.
#[inline(always)]
fn note_missing_length(view: &View, headers: &mut Headers) {
    if view.len == view.bytes.len() && view.len < SMALLEST_OFFLOADED {
        headers.segment.marks |= NO_LENGTH;
    }
}

#[inline(always)]
fn note(headers: &mut Headers, addresses: (u128, u128, bool), protocol: u8, ttl: u8, class: u8) {
    (headers.protocol, headers.datagram) = (Some(protocol), None);
    let ends = &mut headers.endpoints;
    (ends.src_bits, ends.dst_bits, ends.is_v6) = addresses;
    headers.segment.ttl = ttl;
    // A mark on an outer header reaches the inner one at the tunnel's end (RFC 6040 section 4.2).
    if headers.segment.ecn != CE {
        headers.segment.ecn = class & 3;
    }
}

/// Anything but TCP that follows an IP header. ICMP ends here, with the TCP that it may quote.
pub fn payload(protocol: u8, view: &mut View, headers: &mut Headers) -> Next {
    headers.protocol = Some(protocol);
    match protocol {
        // Hop-by-hop options, routing, destination options, mobility, HIP and Shim6.
        0 | 43 | 60 | 135 | 139 | 140 => {
            let &[next, length] = view.peek()?;
            view.skip((usize::from(length) + 1) * 8).and(Ok(Layer::Protocol(next)))
        }
        // The authentication header (RFC 4302).
        51 => {
            let &[next, length] = view.peek()?;
            view.skip((usize::from(length) + 2) * 4).and(Ok(Layer::Protocol(next)))
        }
        44 => {
            let header = view.take::<8>()?;
            let (protocol, field, id) = (header[0], be16(header, 2), be32(header, 4));
            Ok(Layer::Fragment(Piece { id, protocol, offset: field & !7, more: field & 1 != 0 }))
        }
        4 | 41 => Ok(Layer::Ip),
        17 => {
            udp::note(view, headers);
            tunnel::udp(view)
        }
        47 => tunnel::gre(view),
        // EtherIP (RFC 3378).
        97 => view.skip(2).and(Ok(Layer::Ethernet)),
        115 => tunnel::l2tp3_session(view),
        137 => Ok(Layer::Mpls),
        143 => Ok(Layer::Ethernet),
        _ => Err(Skip::NotTcp),
    }
}
