//! The window scale that each host offers in its SYNs, for its connections that have none.

use xxhash_rust::xxh3::xxh3_64;

use crate::segment::{ACK, Segment};

/// Bounds the memory. A host takes the place of an earlier one with the same hash.
const HOSTS: usize = 1 << 14;

#[derive(Clone, Copy, Default, PartialEq)]
enum Offer {
    #[default]
    Unknown,
    Declines,
    Shift(u8),
    /// Its sockets have different buffers, or several hosts share the address.
    Varies,
}

/// Each entry has the hash of an address.
#[derive(Default)]
pub struct HostScales(Vec<(u64, Offer)>);

impl HostScales {
    pub fn on_syn(&mut self, address: u128, syn: &Segment) {
        let offer = match syn.window_scale {
            Some(shift) => Offer::Shift(shift),
            // A SYN-ACK may not offer one unless the SYN did (RFC 7323 section 2.2).
            None if syn.options_cut || syn.has(ACK) => return,
            None => Offer::Declines,
        };
        self.0.resize(HOSTS, Default::default());
        let hash = hash(address);
        let entry = &mut self.0[hash as usize % HOSTS];
        *entry = (hash, if entry.0 == hash && entry.1 != offer { Offer::Varies } else { offer });
    }

    /// The shift that each of two hosts would apply in a connection between them.
    pub fn between(&self, addresses: [u128; 2]) -> [Option<u8>; 2] {
        let offers = addresses.map(hash).map(|hash| match self.0.get(hash as usize % HOSTS) {
            Some(&(known, offer)) if known == hash => offer,
            _ => Offer::Unknown,
        });
        offers.map(|offer| match offer {
            _ if offers.contains(&Offer::Declines) => Some(0),
            Offer::Shift(shift) => Some(shift),
            _ => None,
        })
    }
}

fn hash(address: u128) -> u64 {
    xxh3_64(&address.to_le_bytes())
}
