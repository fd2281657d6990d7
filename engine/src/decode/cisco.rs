//! The headers that Cisco's switches put into Ethernet frames.

use super::view::{View, be16};
use super::{Layer, Next};

pub const FABRICPATH: u16 = 0x8903;
/// Cisco MetaData, which carries TrustSec's security group tag.
pub const METADATA: u16 = 0x8909;
pub const VN_TAG: u16 = 0x8926;

/// A forwarding tag and a TTL, and then the whole frame.
pub fn fabricpath(view: &mut View) -> Next {
    view.skip(2).and(Ok(Layer::Ethernet))
}

/// A version, a length, options and an EtherType. Snort's decoder, which is Cisco's own, counts
/// the length in units of eight bytes.
pub fn metadata(view: &mut View) -> Next {
    let length = usize::from(view.peek::<2>()?[1].max(1)) * 8;
    Ok(Layer::EtherType(be16(view.take_slice(length)?, length - 2)))
}

/// In GRE the EtherType comes first.
pub fn metadata_in_gre(view: &mut View) -> Next {
    Ok(Layer::EtherType(be16(view.take::<8>()?, 0)))
}

pub fn vn_tag(view: &mut View) -> Next {
    Ok(Layer::EtherType(be16(view.take::<6>()?, 4)))
}
