//! CACE's Per-Packet Information header (LINKTYPE_PPI), which AirPcap and Kismet write.

use super::place::Place;
use super::view::{View, le16, le32};
use super::{Layer, Next, Skip};

/// Each field starts on a multiple of four bytes.
const ALIGNED: u8 = 0x01;
const WIFI_COMMON: u16 = 2;
const BAD_CHECKSUM: u8 = 0x04;
/// Holds the interface, where several were captured together.
const AGGREGATION: u16 = 8;

pub fn header(view: &mut View, place: &mut Place) -> Next {
    let fixed @ &[0, flags, ..] = view.take::<8>()? else { return Err(Skip::Malformed) };
    let length = usize::from(le16(fixed, 2)).checked_sub(8).ok_or(Skip::Malformed)?;
    let mut fields = view.take_slice(length)?;
    while let Some((field, rest)) = fields.split_first_chunk::<4>()
        && let Some(value) = rest.get(..le16(field, 2).into())
    {
        match le16(field, 0) {
            // The flags follow an eight-byte timer.
            WIFI_COMMON if value.get(8).is_some_and(|flags| flags & BAD_CHECKSUM != 0) => {
                return Err(Skip::Malformed);
            }
            AGGREGATION => place.add(value),
            _ => {}
        }
        let step = value.len().next_multiple_of(if flags & ALIGNED != 0 { 4 } else { 1 });
        fields = rest.get(step..).unwrap_or_default();
    }
    le32(fixed, 4).try_into().map(Layer::Link).or(Err(Skip::Malformed))
}
