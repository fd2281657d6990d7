//! Linux's netfilter log (LINKTYPE_NFLOG; `linux/netfilter/nfnetlink_log.h`).

use super::place::Place;
use super::view::{View, be16, le16};
use super::{Layer, Next, Skip};

const PACKET_HEADER: u16 = 1;
/// The interfaces by which the packet came and goes, and the bridge ports below them.
const INTERFACES: std::ops::RangeInclusive<u16> = 4..=7;
const PAYLOAD: u16 = 9;
/// The text that the rule was given.
const PREFIX: u16 = 10;
/// Netlink's two flags in an attribute's type (`NLA_F_NESTED`, `NLA_F_NET_BYTEORDER`).
const FLAGS: u16 = 0xc000;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;

pub fn header(view: &mut View, place: &mut Place) -> Next {
    let &[family, 0, group @ ..] = view.take::<4>()? else { return Err(Skip::Malformed) };
    place.add(&group);
    let mut ether_type = 0;
    while view.len > 0 {
        let (length, kind) = attribute(view.take()?);
        let length = usize::from(length).checked_sub(4).ok_or(Skip::Malformed)?;
        if kind == PAYLOAD {
            // Padding and more attributes may follow.
            view.set_len(length);
            return Ok(match family {
                AF_INET | AF_INET6 => Layer::Ip,
                _ => Layer::EtherType(ether_type),
            });
        }
        let value = view.take_slice(length)?;
        view.skip((length.next_multiple_of(4) - length).min(view.len))?;
        match (kind, value) {
            (PACKET_HEADER, &[_, _, hook, ..]) => {
                ether_type = be16(value, 0);
                place.add(&[hook]);
            }
            (PREFIX, _) => place.add_name(value),
            _ if INTERFACES.contains(&kind) => place.add(value),
            _ => {}
        }
    }
    Err(Skip::NotTcp)
}

/// The length and type, in the byte order of the host that captured. That is not the file's once
/// a tool has rewritten it, but every type is under 256, which shows the order.
fn attribute(header: &[u8; 4]) -> (u16, u16) {
    match le16(header, 2) & !FLAGS {
        kind @ 1..256 => (le16(header, 0), kind),
        _ => (be16(header, 0), be16(header, 2) & !FLAGS),
    }
}
