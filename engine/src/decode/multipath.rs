//! Multipath TCP's option (RFC 8684), for what it says of a connection's other subflows.

use super::view::be32;
use crate::segment::{MAPPING, MULTIPATH};

const JOIN: u8 = 1;
const DATA_SEQUENCE_SIGNAL: u8 = 2;

/// The bits of [`crate::segment::Segment::marks`] for an option that may be cut short.
#[cold]
pub fn marks(option: &[u8]) -> u8 {
    match *option {
        [_, _, subtype, ..] if subtype >> 4 == JOIN => MULTIPATH | MAPPING,
        [_, _, subtype, flags, ref fields @ ..] if subtype >> 4 == DATA_SEQUENCE_SIGNAL => {
            // 1 to 14, since 0 stands for none and 15 for a join.
            let digest = |shift: u32| 1 + (shift.wrapping_mul(0x9e37_79b9) >> 16) % 14;
            MULTIPATH | shift(flags, fields).map_or(0, |shift| (digest(shift) as u8) << 4)
        }
        _ => MULTIPATH,
    }
}

/// The connection's data sequence number less the subflow's (section 3.3). It grows by what the
/// other subflows carry.
fn shift(flags: u8, fields: &[u8]) -> Option<u32> {
    // Of each pair of flags, one says that the number is there and the other that it has 64 bits.
    let size = |pair: u8| [0usize, 4, 0, 8][usize::from(pair & 3)];
    let (ack, number) = (size(flags), size(flags >> 2));
    let mapping = fields.get((ack + number).checked_sub(4).filter(|_| number > 0)?..)?.get(..8)?;
    // A subflow number of 0 comes with a DATA_FIN that maps no data.
    let subflow = Some(be32(mapping, 4)).filter(|&number| number > 0)?;
    Some(be32(mapping, 0).wrapping_sub(subflow))
}
