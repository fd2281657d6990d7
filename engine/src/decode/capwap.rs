//! CAPWAP's data channel, between an access point and its controller (RFC 5415 section 4.3).

use super::fragments::Piece;
use super::view::{View, be16};
use super::{Layer, Next, Skip, wifi};

/// Version 0, and no DTLS.
const PLAIN_PREAMBLE: u8 = 0;
const FIXED_BYTES: usize = 8;
/// In the second pair of bytes.
const NATIVE: u16 = 0x100;
const FRAGMENT: u16 = 0x080;
const LAST: u16 = 0x040;
const KEEP_ALIVE: u16 = 0x008;
/// Keeps its fragments apart from IP's: a protocol number for experiments (RFC 3692).
const NOT_IP: u8 = 253;

/// What follows the header, and which piece of that it is if it has been split.
pub fn header(view: &mut View) -> Result<(Layer, Option<Piece>), Skip> {
    let Ok(header @ [PLAIN_PREAMBLE, ..]) = view.peek::<FIXED_BYTES>() else {
        return Err(Skip::NotTcp);
    };
    let (length, flags) = (usize::from(header[1] >> 3) * 4, be16(header, 2));
    let layer = match (flags & NATIVE, flags >> 9 & 0x1f) {
        (0, _) => Layer::Ethernet,
        // The binding for 802.11 is 1. Cisco has also sent 0.
        (_, 0 | 1) => Layer::CapwapWifi,
        _ => return Err(Skip::NotTcp),
    };
    if flags & KEEP_ALIVE != 0 || !(FIXED_BYTES..view.len).contains(&length) {
        return Err(Skip::NotTcp);
    }
    view.skip(length)?;
    let piece = (flags & FRAGMENT != 0).then(|| Piece {
        id: be16(header, 4).into(),
        protocol: NOT_IP,
        offset: be16(header, 6) & !7,
        more: flags & LAST == 0,
    });
    Ok((layer, piece))
}

/// Cisco swaps the two bytes of the frame control field, and nothing in the header says so.
pub fn native_frame(view: &mut View) -> Next {
    let &[first, second] = view.peek()?;
    let control = if wifi::is_data(first) { [first, second] } else { [second, first] };
    wifi::frame_with(control, view)
}
