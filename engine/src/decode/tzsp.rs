//! The TaZmen Sniffer Protocol, in which MikroTik's routers stream what they capture.

use super::view::{View, be16};
use super::{Layer, Next, Skip, link};

const VERSION: u8 = 1;
const RECEIVED: u8 = 0;
const TO_TRANSMIT: u8 = 1;

/// Tags. The first two have no length and no value.
const PADDING: u8 = 0;
const END: u8 = 1;
const BAD_CHECKSUM: u8 = 17;
const ORIGINAL_LENGTH: u8 = 41;

pub fn header(view: &mut View) -> Next {
    // Its port lies among those that Linux gives to clients, so other UDP must stay other UDP.
    let Ok(header @ [VERSION, RECEIVED | TO_TRANSMIT, ..]) = view.take::<4>() else {
        return Err(Skip::NotTcp);
    };
    let link_type = match be16(header, 2) {
        1 => link::ETHERNET,
        4 => link::PPP,
        5 => link::FDDI,
        7 => link::RAW_IP,
        18 => link::WIFI,
        119 => link::PRISM,
        126 => link::RADIOTAP,
        127 => link::AVS,
        _ => return Err(Skip::NotTcp),
    };
    let mut original_len = 0;
    loop {
        let tag = match view.take::<1>()?[0] {
            PADDING => continue,
            END => break,
            tag => tag,
        };
        let length = view.take::<1>()?[0];
        match (tag, view.take_slice(length.into())?) {
            (BAD_CHECKSUM, [1..=255]) => return Err(Skip::Malformed),
            (ORIGINAL_LENGTH, value @ [_, _]) => original_len = be16(value, 0).into(),
            _ => {}
        }
    }
    view.set_len(view.len.max(original_len));
    Ok(Layer::Link(link_type))
}
