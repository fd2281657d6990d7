//! The link types of Junos. They have no specification, so this follows what tcpdump and
//! Wireshark read.

use super::place::Place;
use super::view::{View, be16};
use super::{Layer, Next, Skip, link};

const MAGIC: &[u8; 3] = b"MGC";
const INCOMING: u8 = 0x01;
const NO_LAYER_2: u8 = 0x02;
const EXTENDED: u8 = 0x80;
/// The extensions that hold the device's index and name, and the logical interface's and its unit.
const INTERFACE_EXTENSIONS: [u8; 4] = [1, 2, 4, 5];

pub fn header(link_type: u16, view: &mut View, place: &mut Place) -> Next {
    // Old releases write no header.
    let flags = if view.peek()? == MAGIC { view.take::<4>()?[3] } else { 0 };
    place.add(&[flags & INCOMING]);
    if flags & EXTENDED != 0 {
        let length = be16(view.take::<2>()?, 0);
        let mut extensions = view.take_slice(length.into())?;
        while let [kind, length, rest @ ..] = extensions
            && let Some((value, after)) = rest.split_at_checked(usize::from(*length))
        {
            if INTERFACE_EXTENSIONS.contains(kind) {
                place.add(value);
            }
            extensions = after;
        }
    }
    if flags & NO_LAYER_2 != 0 {
        return by_protocol(view);
    }
    match link_type {
        // GGSN: a protocol and a VLAN.
        133 => view.skip(4).and_then(|()| bare_ip(view)),
        // The ATM2, services and ATM1 cards put a cookie first.
        135 => view.skip(8).and_then(|()| atm(view)),
        136 => view.skip(if flags & INCOMING != 0 { 16 } else { 12 }).and_then(|()| bare_ip(view)),
        137 => view.skip(4).and_then(|()| atm(view)),
        // PPPoE and Ethernet.
        167 | 178 => Ok(Layer::Link(link::ETHERNET)),
        179 => Ok(Layer::Ppp),
        180 => Ok(Layer::Link(link::FRAME_RELAY)),
        181 => Ok(Layer::Link(link::CISCO_HDLC)),
        _ => Err(Skip::UnknownLink),
    }
}

/// The forwarding engine has put a protocol number, in its own byte order, in place of layer 2.
fn by_protocol(view: &mut View) -> Next {
    match view.take()? {
        // IPv4 into MPLS, MPLS, and IPv6 into MPLS.
        [4 | 5 | 8, 0, 0, 0] | [0, 0, 0, 4 | 5 | 8] => Ok(Layer::Mpls),
        _ => bare_ip(view),
    }
}

/// RFC 2684: LLC, or a circuit that carries only IP or PPP.
fn atm(view: &mut View) -> Next {
    match view.peek()? {
        [0xaa, 0xaa] => Ok(Layer::Llc),
        [0x00, 0x21 | 0x57] => Ok(Layer::Ppp),
        _ => bare_ip(view),
    }
}

fn bare_ip(view: &View) -> Next {
    match view.peek::<1>()?[0] >> 4 {
        4 | 6 => Ok(Layer::Ip),
        _ => Err(Skip::NotTcp),
    }
}
