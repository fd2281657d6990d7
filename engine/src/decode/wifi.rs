//! IEEE 802.11 data frames, and the headers that describe the radio before them.

use super::view::{View, be16, be32};
use super::{Layer, Next, Skip, link};

/// In the frame control field's first byte.
const QOS: u8 = 0x80;
/// In its second.
const FOUR_ADDRESSES: u8 = 0x03;
const PROTECTED: u8 = 0x40;
const HT_CONTROL: u8 = 0x80;
/// In the QoS field.
const AGGREGATED: u8 = 0x80;
const SUBFRAME_HEADER_BYTES: usize = 14;
/// Padding, a cipher's integrity code and the checksum.
const MAX_TRAILER_BYTES: usize = 3 + 16 + 4;
/// What a driver may leave of the cipher's header: nothing, that of CCMP, GCMP or TKIP, or WEP's.
const CIPHER_HEADER_BYTES: [usize; 3] = [0, 8, 4];
/// How a body in the clear starts (RFC 1042).
const SNAP: [u8; 6] = [0xaa, 0xaa, 0x03, 0, 0, 0];

/// The header is described at radiotap.org. Only its flags field matters here.
pub fn radiotap(view: &mut View) -> Next {
    const BAD_CHECKSUM: u8 = 0x40;

    let fixed = view.peek::<8>()?;
    let header = view.bytes;
    view.skip(u16::from_le_bytes([fixed[2], fixed[3]]).into())?;
    let (has_timer, has_flags) = (fixed[4] & 1 != 0, fixed[4] & 2 != 0);
    let mut at = 8;
    while header.get(at - 1).is_some_and(|last| last & 0x80 != 0) {
        at += 4; // Another word of "present" bits.
    }
    if has_timer {
        at = at.next_multiple_of(8) + 8;
    }
    let flags = header.get(at).filter(|_| has_flags).copied().unwrap_or(0);
    if flags & BAD_CHECKSUM != 0 {
        return Err(Skip::Malformed);
    }
    frame(view)
}

/// Drivers write either header under either link type. Only AVS's has a magic number.
pub fn prism_or_avs(view: &mut View) -> Next {
    const PRISM_BYTES: usize = 144;

    match view.peek::<8>()? {
        avs @ [0x80, 0x21, 0x10, ..] => view.skip(be32(avs, 4) as usize)?,
        _ => view.skip(PRISM_BYTES)?,
    }
    frame(view)
}

/// Whether a frame control field that starts so is that of a data frame with a body.
pub fn is_data(kind: u8) -> bool {
    kind & 0x4f == 0x08
}

/// Windows' pktmon writes 802.11 frames under the link type of Ethernet. One is known by the SNAP
/// header after its own, unless it also reads as IP in Ethernet.
#[inline(always)]
pub fn is_labelled_ethernet(bytes: &[u8]) -> bool {
    let &[kind, flags, ..] = bytes else { return false };
    is_data(kind) && !is_ip_in_ethernet(bytes) && Body::of([kind, flags], bytes).is_clear
}

fn is_ip_in_ethernet(mut bytes: &[u8]) -> bool {
    while let Some([0x81, 0x00] | [0x88, 0xa8]) = bytes.get(12..14) {
        bytes = &bytes[4..];
    }
    link::is_ethernet(bytes)
}

pub fn frame(view: &mut View) -> Next {
    frame_with(*view.peek()?, view)
}

/// IEEE 802.11-2020 section 9.3.2, with `control` in place of the frame's first two bytes.
pub fn frame_with(control @ [kind, flags]: [u8; 2], view: &mut View) -> Next {
    if !is_data(kind) {
        return Err(Skip::NotTcp);
    }
    let body = Body::of(control, view.bytes);
    if flags & PROTECTED != 0 && !body.is_clear {
        return Err(Skip::Opaque);
    }
    view.skip(body.start)?;
    if body.is_aggregated {
        let subframe = usize::from(be16(view.take::<SUBFRAME_HEADER_BYTES>()?, 12));
        // Anything longer is a second packet, and a frame yields only one.
        if view.len > subframe + MAX_TRAILER_BYTES {
            return Err(Skip::Opaque);
        }
    }
    Ok(Layer::Llc)
}

struct Body {
    start: usize,
    is_aggregated: bool,
    /// A SNAP header was found.
    is_clear: bool,
}

impl Body {
    /// Drivers pad the header to four bytes, and decrypt or split a frame but leave its flags as
    /// they were. Few captures say so, so the body is found by its SNAP header.
    #[inline(never)]
    fn of([kind, flags]: [u8; 2], frame: &[u8]) -> Self {
        let mut header = if flags & FOUR_ADDRESSES == FOUR_ADDRESSES { 30 } else { 24 };
        let mut is_aggregated = false;
        if kind & QOS != 0 {
            is_aggregated = frame.get(header).is_some_and(|qos| qos & AGGREGATED != 0);
            header += if flags & HT_CONTROL != 0 { 6 } else { 2 };
        }
        let ciphers = &CIPHER_HEADER_BYTES[..if flags & PROTECTED != 0 { 3 } else { 1 }];
        let has_snap = |at: usize| frame.get(at..).is_some_and(|rest| rest.starts_with(&SNAP));
        let starts = ciphers.iter().flat_map(|n| [header + n, header.next_multiple_of(4) + n]);
        for start in starts {
            let has_subframe = is_aggregated && has_snap(start + SUBFRAME_HEADER_BYTES);
            if has_subframe || has_snap(start) {
                return Self { start, is_aggregated: has_subframe, is_clear: true };
            }
        }
        Self { start: header, is_aggregated, is_clear: false }
    }
}
