//! Apple's PKTAP, from macOS and iOS (LINKTYPE_PKTAP; `bsd/net/pktap.h` in XNU).

use super::place::Place;
use super::view::{View, le16, le32};
use super::{Layer, Next, Skip};

/// The size of `pktap_v2_hdr`. It ends with the flags, which version 1 has at the same offset.
const COMMON_BYTES: usize = 40;
const DIRECTION: u32 = 0x3;
const VERSION_2: u32 = 0x8_0000;
/// `pktap_header` has grown over the years from this size.
const VERSION_1_BYTES: std::ops::Range<usize> = 108..1024;
const PACKET_FOLLOWS: u32 = 1;

pub fn header(view: &mut View, place: &mut Place) -> Next {
    let common = view.peek::<COMMON_BYTES>()?;
    let flags = le32(common, 36);
    let (lengths, length, link_type, name_at) = match flags & VERSION_2 {
        0 => (VERSION_1_BYTES, le32(common, 0) as usize, le32(common, 8), 12),
        _ => (COMMON_BYTES..256, common[0].into(), le16(common, 6).into(), common[3].into()),
    };
    // Link type 149 is also free for private use, so it may hold anything.
    let link_type = u16::try_from(link_type).ok().filter(|_| lengths.contains(&length));
    let link_type = link_type.ok_or(Skip::UnknownLink)?;
    if flags & VERSION_2 == 0 && le32(common, 4) != PACKET_FOLLOWS {
        return Err(Skip::NotTcp);
    }
    let header = view.take_slice(length)?;
    if name_at > 0 {
        place.add_name(header.get(name_at..).unwrap_or_default());
    }
    place.add(&(flags & DIRECTION).to_le_bytes());
    Ok(Layer::Link(link_type))
}
