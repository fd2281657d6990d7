//! A record of Endace's Extensible Record Format (LINKTYPE_ERF; Endace's "ERF Types" guide).

use super::place::Place;
use super::view::{View, be16};
use super::{Layer, Next, Skip, link};
use crate::capture::erf::{EXTENDED, HEADER_BYTES, Payload};

/// In the flags.
const PORT: u8 = 0x43;
const RECEIVE_ERROR: u8 = 0x10;
/// Extension headers that name the card, and the card and its host.
const FLOW_ID: u8 = 16;
const HOST_ID: u8 = 17;

pub fn record(view: &mut View, place: &mut Place) -> Next {
    let header = view.take::<HEADER_BYTES>()?;
    let (kind, flags) = (header[8], header[9]);
    place.add(&[flags & PORT]);
    let mut previous = kind;
    while previous & EXTENDED != 0 {
        let extension = view.take::<8>()?;
        match extension[0] & !EXTENDED {
            FLOW_ID => place.add(&extension[1..2]),
            HOST_ID => place.add(&extension[1..]),
            _ => {}
        }
        previous = extension[0];
    }
    let (payload, subheader_bytes) = Payload::of(kind);
    let layer = match payload {
        Payload::Ethernet => Layer::Link(link::ETHERNET),
        Payload::Hdlc => Layer::Link(link::CISCO_HDLC),
        Payload::Aal5 => Layer::Llc,
        Payload::Ip => Layer::Ip,
        Payload::NoPacket => return Err(Skip::NotTcp),
        Payload::Other => return Err(Skip::UnknownLink),
    };
    if flags & RECEIVE_ERROR != 0 {
        return Err(Skip::Malformed);
    }
    view.skip(subheader_bytes)?;
    // A record is padded or cut, and the file's wire length may be that of the record.
    if let wire_len @ 1.. = be16(header, 14) {
        view.set_len(wire_len.into());
    }
    Ok(layer)
}
