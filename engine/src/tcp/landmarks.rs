//! Chooses the packets by which a connection is recognised in other captures.
//!
//! The choice goes by a hash of what the path leaves alone, so that every capture point chooses the
//! same packets, wherever its capture starts. One hash is of the sequence numbers, which pass a
//! NAT. The other is of the timestamps and the IP id, which pass a firewall that shifts the
//! numbers.

use crate::connections::Identity;
use crate::segment::{ACK, RST, SYN, Segment};
use crate::tables::LandmarkRow;

/// Each hash chooses one packet in so many.
const ONE_IN: u64 = 64;
/// Among a connection's first segments it chooses more, since there may be no others.
const EARLY_SEGMENTS: i64 = 64;
const ONE_IN_EARLY: u64 = 16;
/// So many of each side's first segments are always chosen.
const OPENING: u8 = 2;

#[derive(Default)]
pub struct Landmarks {
    segments: i64,
    opened: [u8; 2],
}

impl Landmarks {
    pub fn choose(&mut self, identity: &Identity, batch: &[Segment], rows: &mut Vec<LandmarkRow>) {
        let early = (EARLY_SEGMENTS - self.segments).clamp(0, batch.len() as i64) as usize;
        self.segments += batch.len() as i64;
        for (place, segment) in batch.iter().enumerate() {
            let below = u64::MAX / if place < early { ONE_IN_EARLY } else { ONE_IN };
            let (numbers, header) = (numbers(segment), header(segment));
            let opened = &mut self.opened[segment.side()];
            let is_telling = segment.ip_id != 0 || segment.timestamps.is_some();
            let is_chosen = scattered(numbers) < below || is_telling && scattered(header) < below;
            // A SYN that is sent again is nothing new.
            let is_opening = *opened < if segment.has(SYN) { 1 } else { OPENING };
            if (is_chosen || is_opening) && !segment.has(RST) {
                *opened += u8::from(is_opening);
                rows.push(LandmarkRow {
                    flow_id: identity.flow_id(segment.side()),
                    time_ns: segment.time,
                    seq: segment.seq.0.into(),
                    ack: segment.has(ACK).then_some(segment.ack.0.into()),
                    header: is_telling.then_some(header as i64),
                    ttl: segment.ttl.into(),
                    hop: segment.hop_digest.into(),
                });
            }
        }
    }
}

#[inline(always)]
fn numbers(segment: &Segment) -> u64 {
    u64::from(segment.seq.0) << 32 | u64::from(segment.ack.0)
}

/// With no timestamps, the window stands in for them.
#[inline(always)]
fn header(segment: &Segment) -> u64 {
    let stamps = segment.timestamps.map_or(u64::from(segment.window), |stamps| {
        u64::from(stamps.value.0) << 32 | u64::from(stamps.echo.0)
    });
    stamps ^ u64::from(segment.ip_id).rotate_left(48)
}

/// The first steps of MurmurHash3's finaliser. The constant keeps zero from always being chosen.
#[inline(always)]
fn scattered(value: u64) -> u64 {
    (value ^ value >> 33 ^ 0x5bd1_e995).wrapping_mul(0xff51_afd7_ed55_8ccd)
}
