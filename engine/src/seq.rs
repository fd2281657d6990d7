//! 32-bit counters that wrap: sequence numbers and timestamp values.

use std::ops::{Add, Sub};

use borsh::{BorshDeserialize, BorshSerialize};

/// A position in a byte stream, which does not wrap. The first byte seen is 0.
pub type Offset = i64;

/// A number modulo 2^32 (RFC 9293 section 3.4). It has no `Ord`, as the order is not transitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Seq(pub u32);

impl Seq {
    pub fn is_after(self, other: Seq) -> bool {
        self - other > 0
    }

    /// The offset from `base` that this number stands for, of all such the closest to `near`.
    pub fn offset(self, base: Seq, near: Offset) -> Offset {
        near + (self - (base + near as u32))
    }
}

impl Add<u32> for Seq {
    type Output = Seq;

    fn add(self, bytes: u32) -> Seq {
        Seq(self.0.wrapping_add(bytes))
    }
}

/// The signed distance, the short way round.
impl Sub for Seq {
    type Output = i64;

    fn sub(self, other: Seq) -> i64 {
        i64::from(self.0.wrapping_sub(other.0) as i32)
    }
}
