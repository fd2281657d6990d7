//! Where a packet was seen, as far as the headers around it say.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A digest of interfaces and directions. It must be the same for all of a flow's packets at one
/// place, so counters and padding stay out of it.
#[derive(Clone, Copy, Default)]
pub struct Place(u64);

impl Place {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }

    /// A C string. What follows its end in a fixed field may be left over from another packet.
    pub fn add_name(&mut self, field: &[u8]) {
        self.add(field.split(|&byte| byte == 0).next().unwrap_or_default());
    }

    /// Zero if nothing was added.
    pub fn digest(self) -> u16 {
        self.0 as u16
    }
}
