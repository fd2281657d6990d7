//! Linux's cooked headers, from `tcpdump -i any` (LINKTYPE_LINUX_SLL and LINKTYPE_LINUX_SLL2).

use super::place::Place;
use super::view::{View, be16};
use super::{Layer, Next, ipoib, link};

/// Hardware types (`linux/if_arp.h`).
const INFINIBAND: u16 = 32;
const RADIOTAP: u16 = 803;
/// `ETH_P_ALL`, one of the few protocols that are no EtherType.
const WHOLE_FRAME: u16 = 3;

#[inline(always)]
pub fn version1(view: &mut View, place: &mut Place) -> Next {
    let header = view.take::<16>()?;
    // It has no interface, so the sender's address is all that tells two of them apart.
    place.add(&header[6..][..usize::from(header[5]).min(8)]);
    payload(be16(header, 2), be16(header, 14), view)
}

#[inline(always)]
pub fn version2(view: &mut View) -> Next {
    let header = view.take::<20>()?;
    payload(be16(header, 8), be16(header, 0), view)
}

#[inline(always)]
fn payload(hardware: u16, protocol: u16, view: &mut View) -> Next {
    match (hardware, protocol) {
        (RADIOTAP, _) => Ok(Layer::Link(link::RADIOTAP)),
        (INFINIBAND, _) if ipoib::starts(view.bytes) => ipoib::header(view),
        (_, WHOLE_FRAME) => Ok(Layer::Ethernet),
        _ => Ok(Layer::EtherType(protocol)),
    }
}
