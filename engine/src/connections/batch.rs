//! What the reading thread hands to the analysis.

use crate::segment::{Endpoints, Segment};

/// Batches are large for speed, and small once a crowd of connections would fill the memory.
pub const SMALL_BATCH: usize = 64;
pub const LARGE_BATCH: usize = 256;
/// Connections are dealt into this many shards, which can be analysed side by side. Their number is
/// fixed, so that the results do not depend on that of the threads. One reader keeps no more busy.
pub const SHARDS: usize = 8;
const GROUP_SEGMENTS: usize = 4096;
/// The rows that a batch gives take about as much memory as this many segments.
const BATCH_WEIGHT: usize = 8;

/// What names a connection in the tables.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub connection_id: i64,
    /// That of side 0's flow in the first connection of the capture that shows the same transfer.
    pub transfer_id: i64,
    /// As in the first packet, which is side 0.
    pub endpoints: Endpoints,
}

impl Identity {
    pub fn flow_id(&self, side: usize) -> i64 {
        self.connection_id + side as i64
    }

    pub fn is_primary(&self) -> bool {
        self.transfer_id == self.connection_id
    }

    pub fn transfer_id(&self, side: usize) -> i64 {
        self.transfer_id ^ side as i64
    }
}

pub struct Batch {
    /// A small number that no other open connection of its shard has.
    pub slot: usize,
    pub identity: Identity,
    pub segments: Vec<Segment>,
    /// By time.
    pub is_sorted: bool,
    /// Some segment of the connection so far has lacked its length or its time.
    pub needs_mending: bool,
    /// Its records so far are out of order, by more than jitter.
    pub is_disordered: bool,
    pub is_last: bool,
    /// With no handshake, the window scale that each side has offered in other connections.
    pub usual_scales: [Option<u8>; 2],
}

/// Batches that cross to another thread together, so that it is woken seldom.
#[derive(Default)]
pub struct BatchGroup {
    pub batches: Vec<Batch>,
    segments: usize,
}

impl BatchGroup {
    pub fn is_full(&self) -> bool {
        self.segments + BATCH_WEIGHT * self.batches.len() >= GROUP_SEGMENTS
    }

    pub(super) fn push(&mut self, batch: Batch) {
        self.segments += batch.segments.len();
        self.batches.push(batch);
    }
}
