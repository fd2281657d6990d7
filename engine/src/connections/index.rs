//! Finds a connection by its addresses and ports.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use crate::segment::Endpoints;

/// Packed, so that four entries of the index fill a cache line.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
struct ShortKey(u64, u32);

impl Hash for ShortKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(u128::from(self.0) << 64 | u128::from(self.1));
    }
}

/// Both directions of each open connection, with twice its slot plus the direction's side.
#[derive(Default)]
pub struct Index {
    /// Plain IPv4 is kept apart, because short keys are quick to hash and compare.
    short: HashMap<ShortKey, u32>,
    long: HashMap<Endpoints, u32>,
    /// How often it has been set. While this stands, what `get` has said still holds.
    pub changes: u64,
}

impl Index {
    fn is_short(ends: &Endpoints) -> bool {
        !ends.is_v6 && ends.point == 0
    }

    fn short_key(ends: &Endpoints) -> ShortKey {
        let ports = u32::from(ends.src_port) << 16 | u32::from(ends.dst_port);
        ShortKey((ends.src_bits as u64) << 32 | ends.dst_bits as u64, ports)
    }

    #[inline(always)]
    pub fn get(&self, ends: &Endpoints) -> Option<u32> {
        match Self::is_short(ends) {
            true => self.short.get(&Self::short_key(ends)),
            false => self.long.get(ends),
        }
        .copied()
    }

    /// Enter a connection with `ends` as its side 0, or with no slot remove it.
    pub fn set(&mut self, ends: &Endpoints, slot: Option<usize>) {
        self.changes += 1;
        // Side 0 goes last, for a socket that is connected to itself.
        for (side, ends) in [(1, ends.reversed()), (0, *ends)] {
            match (slot.map(|slot| 2 * slot as u32 + side), !Self::is_short(&ends)) {
                (Some(entry), false) => self.short.insert(Self::short_key(&ends), entry),
                (Some(entry), true) => self.long.insert(ends, entry),
                (None, false) => self.short.remove(&Self::short_key(&ends)),
                (None, true) => self.long.remove(&ends),
            };
        }
    }
}
