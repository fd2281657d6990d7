//! Link layers. Link types are those of draft-ietf-opsawg-pcaplinktype.

use super::place::Place;
use super::view::{View, be16};
use super::{Layer, Next, Skip};
use super::{bsd, cisco, erf, ipoib, juniper, nflog, pktap, ppi, sll, tunnel, tzsp, wifi};
use crate::capture::erf::LINK_TYPE as ERF;

pub const ETHERNET: u16 = 1;
pub const PPP: u16 = 9;
pub const FDDI: u16 = 10;
pub const RAW_IP: u16 = 101;
pub const CISCO_HDLC: u16 = 104;
pub const WIFI: u16 = 105;
pub const FRAME_RELAY: u16 = 107;
pub const SLL: u16 = 113;
pub const PRISM: u16 = 119;
pub const RADIOTAP: u16 = 127;
pub const AVS: u16 = 163;
pub const SLL2: u16 = 276;

/// Consume the header that a link type puts first.
#[inline(always)]
pub fn enter(link_type: u16, view: &mut View, place: &mut Place) -> Next {
    match link_type {
        ETHERNET if wifi::is_labelled_ethernet(view.bytes) => wifi::frame(view),
        ETHERNET => ethernet(view),
        0 | 108 => bsd::loopback(view),
        // Raw IP. 12 and 14 are the values that the BSDs wrote.
        12 | 14 | RAW_IP | 228 | 229 => Ok(Layer::Ip),
        SLL => sll::version1(view, place),
        SLL2 => sll::version2(view),
        _ => enter_rare(link_type, view, place),
    }
}

#[inline(never)]
fn enter_rare(link_type: u16, view: &mut View, place: &mut Place) -> Next {
    match link_type {
        // PPP, bare or in HDLC framing, and Cisco HDLC, which the first two may also hold.
        PPP | 50 | CISCO_HDLC => match view.peek()? {
            [0x0f | 0x8f, 0] => Ok(Layer::EtherType(be16(view.take::<4>()?, 2))),
            _ => Ok(Layer::Ppp),
        },
        // Frame control and two addresses.
        FDDI => view.skip(13).and(Ok(Layer::Llc)),
        // 13 is the value that OpenBSD writes.
        13 | 109 => bsd::enc(view, place),
        51 => pppoe(view),
        WIFI => wifi::frame(view),
        FRAME_RELAY => frame_relay(view),
        117 => bsd::pflog(view, place),
        PRISM | AVS => wifi::prism_or_avs(view),
        RADIOTAP => wifi::radiotap(view),
        128 => tzsp::header(view),
        130..=137 | 164 | 167 | 168 | 178..=181 | 183 | 194 | 200 => {
            juniper::header(link_type, view, place)
        }
        // 149 is the value that Apple writes.
        149 | 258 => pktap::header(view, place),
        192 => ppi::header(view, place),
        ERF => erf::record(view, place),
        239 => nflog::header(view, place),
        242 => ipoib::header(view),
        _ => Err(Skip::UnknownLink),
    }
}

/// RFC 2427 section 3, or Cisco's form, which has an EtherType after the address.
fn frame_relay(view: &mut View) -> Next {
    while view.take::<1>()?[0] & 1 == 0 {}
    match *view.take()? {
        [0x03, 0xcc | 0x8e] => Ok(Layer::Ip),
        [0x03, 0x00] => match view.take::<6>()? {
            snap @ [0x80, 0, 0, 0, ..] => Ok(Layer::EtherType(be16(snap, 4))),
            _ => Err(Skip::NotTcp),
        },
        [0x03, _] => Err(Skip::NotTcp),
        kind => Ok(Layer::EtherType(u16::from_be_bytes(kind))),
    }
}

#[inline(always)]
pub fn ethernet(view: &mut View) -> Next {
    match be16(view.take::<14>()?, 12) {
        0x0800 | 0x86dd => Ok(Layer::Ip),
        kind => Ok(Layer::EtherType(kind)),
    }
}

pub fn ether_type(mut kind: u16, view: &mut View) -> Next {
    while matches!(kind, 0x8100 | 0x88a8 | 0x9100 | 0x9200) {
        kind = be16(view.take::<4>()?, 2);
    }
    match kind {
        0x0800 | 0x86dd => Ok(Layer::Ip),
        // An 802.3 length.
        0..=1500 => Ok(Layer::Llc),
        0x6558 => Ok(Layer::Ethernet),
        0x8847 | 0x8848 => Ok(Layer::Mpls),
        0x880b => Ok(Layer::Ppp),
        0x8864 => pppoe(view),
        // Provider backbone bridging (802.1ah).
        0x88e7 => view.skip(4).and(Ok(Layer::Ethernet)),
        cisco::FABRICPATH => cisco::fabricpath(view),
        cisco::METADATA => cisco::metadata(view),
        cisco::VN_TAG => cisco::vn_tag(view),
        0x88be | 0x22eb => tunnel::erspan(view),
        _ => Err(Skip::NotTcp),
    }
}

/// 802.2 LLC with SNAP (RFC 1042).
pub fn llc(view: &mut View) -> Next {
    if view.peek()? != &[0xaa, 0xaa, 0x03] {
        return Err(Skip::NotTcp);
    }
    match view.take::<8>()? {
        header @ [_, _, _, 0, 0, 0 | 0xf8, _, _] => Ok(Layer::EtherType(be16(header, 6))),
        _ => Err(Skip::NotTcp),
    }
}

/// A label stack does not name its payload, so the first nibble decides (RFC 4928 section 2).
pub fn mpls(view: &mut View) -> Next {
    while view.take::<4>()?[2] & 1 == 0 {}
    match view.peek::<1>()?[0] >> 4 {
        4 | 6 => Ok(Layer::Ip),
        // An Ethernet pseudowire has a control word (RFC 4448), unless an address starts with 0.
        0 if !is_ethernet(view.bytes) => view.skip(4).and(Ok(Layer::Ethernet)),
        1 => Err(Skip::NotTcp),
        _ => Ok(Layer::Ethernet),
    }
}

/// Whether bytes with no label to say so look like an Ethernet frame that carries IP.
pub fn is_ethernet(bytes: &[u8]) -> bool {
    matches!(
        bytes.get(12..),
        Some([0x08, 0x00, 0x45..=0x4f, ..] | [0x86, 0xdd, 0x60..=0x6f, ..] | [0x81, 0x00, ..])
    )
}

/// RFC 2516 section 4.
fn pppoe(view: &mut View) -> Next {
    match view.take::<6>()? {
        header @ [0x11, 0, ..] => {
            // What lies beyond its length is padding.
            if let length @ 1.. = usize::from(be16(header, 4)) {
                view.set_len(length.min(view.len));
            }
            Ok(Layer::Ppp)
        }
        _ => Err(Skip::NotTcp),
    }
}

/// RFC 1661 section 2. The address, control and first protocol bytes may each be left out.
pub fn ppp(view: &mut View) -> Next {
    if view.peek()? == &[0xff, 0x03] {
        view.skip(2)?;
    }
    let protocol = match view.peek()? {
        &[short] if short & 1 == 1 => view.skip(1).and(Ok(short.into()))?,
        _ => be16(view.take::<2>()?, 0),
    };
    match protocol {
        0x0021 | 0x0057 => Ok(Layer::Ip),
        0x0281 | 0x0283 => Ok(Layer::Mpls),
        _ => Err(Skip::NotTcp),
    }
}
