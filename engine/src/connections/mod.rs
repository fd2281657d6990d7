//! Sorts segments into connections, and hands each connection's segments on in batches.
//!
//! Batches keep a connection's state in the cache while it is analysed, let the analysis look
//! ahead, and spare short connections any state beyond their few segments.

mod batch;
mod host_scales;
mod index;
mod lifetime;
mod numbers;
mod overflow;
mod translated;

use std::collections::VecDeque;
use std::io;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::decode::Headers;
use crate::prefetch::prefetch;
use crate::segment::{Endpoints, SYN, Segment};
use crate::time::{Nanos, SECOND};
pub use batch::{Batch, BatchGroup, Identity, SHARDS};
use batch::{LARGE_BATCH, SMALL_BATCH};
use host_scales::HostScales;
use index::Index;
use lifetime::Connection;
use overflow::Overflow;
use translated::Openings;

/// Past this many open connections, batches are small.
const CROWD: usize = 4096;
/// Past this many, whose batches and analysis may take 400 MB, new ones wait in the overflow.
const THRONG: usize = 16_384;
/// Segments are looked up this many at a time and then filed, so that the cache misses overlap.
pub const STAGED: usize = 256;
const PREFETCH_AHEAD: usize = 16;
/// An entry of the index that names no slot.
const ABSENT: u32 = u32::MAX;
/// How long a closed connection waits in silence for stragglers: Linux's TIME-WAIT.
const LINGER: Nanos = 60 * SECOND;
/// The memory that closed connections may hold, counted in segments. Past it the oldest ends.
const MAX_LINGERING: usize = 2_000_000;
/// Past this many open connections, those that seem abandoned are ended to make room.
const MANY_OPEN: usize = 250_000;

pub struct Connections {
    name: String,
    index: Index,
    slots: Vec<Option<Connection>>,
    free: Vec<usize>,
    /// When to look at a closed connection again, its slot, its id and its weight.
    lingering: VecDeque<(Nanos, usize, i64, usize)>,
    lingering_weight: usize,
    /// The slot at which the search for abandoned connections goes on.
    swept: usize,
    host_scales: HostScales,
    openings: Openings,
    /// The leaps back in time that disorder explains, less those that a clock's step does.
    disorder: i64,
    batch: usize,
    spare: Vec<Vec<Segment>>,
    overflow: Overflow,
    /// Batches for the caller to take.
    pub ready: [BatchGroup; SHARDS],
}

impl Connections {
    /// Ids are a hash of `name` and a connection's first frame, so they survive reruns.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            index: Index::default(),
            slots: Vec::new(),
            free: Vec::new(),
            lingering: VecDeque::new(),
            lingering_weight: 0,
            swept: 0,
            host_scales: HostScales::default(),
            openings: Openings::default(),
            disorder: 0,
            batch: LARGE_BATCH,
            spare: Vec::new(),
            overflow: Overflow::default(),
            ready: Default::default(),
        }
    }

    /// File up to [`STAGED`] segments, as `add` would.
    pub fn add_all(&mut self, staged: &[Headers]) {
        let (mut entries, changes) = ([ABSENT; STAGED + PREFETCH_AHEAD], self.index.changes);
        for (entry, headers) in entries.iter_mut().zip(staged) {
            *entry = self.index.get(&headers.endpoints).unwrap_or(ABSENT);
        }
        let mut plain_until = self.next_expiry();
        let soon = &entries[PREFETCH_AHEAD..];
        for ((headers, &entry), &soon) in staged.iter().zip(&entries).zip(soon) {
            if let Some(Some(connection)) = self.slots.get(soon as usize / 2) {
                prefetch::<true, _>(connection.segments.as_ptr_range().end);
            }
            let Headers { endpoints, segment, .. } = headers;
            let side = entry as usize % 2;
            match self.slots.get_mut(entry as usize / 2) {
                Some(Some(connection))
                    if segment.time < plain_until
                        && connection.is_routine(segment, side, self.batch) =>
                {
                    connection.push_routine(segment, side)
                }
                _ => {
                    self.add(endpoints, segment);
                    let entries_hold = self.index.changes == changes;
                    plain_until = if entries_hold { self.next_expiry() } else { Nanos::MIN };
                }
            }
        }
    }

    /// File a segment under its connection, and return its flow's id.
    #[inline(never)]
    pub fn add(&mut self, endpoints: &Endpoints, segment: &Segment) -> i64 {
        if segment.time >= self.next_expiry() {
            self.expire(segment.time);
        }
        let (slot, side) = self.place(endpoints, segment);
        let is_throng = self.open_count() > THRONG;
        let connection = self.slots[slot].as_mut().expect("the index names only open slots");
        if is_throng {
            connection.spill(&mut self.overflow);
        }
        let identity = &connection.identity;
        let (connection_id, flow_id) = (identity.connection_id, identity.flow_id(side));
        if connection.push(segment, side) {
            let weight = connection.weight();
            self.lingering_weight += weight;
            self.lingering.push_back((segment.time + LINGER, slot, connection_id, weight));
        }
        if connection.segments.len() >= self.batch {
            let empty = self.spare.pop().filter(|spare| spare.capacity() == self.batch);
            let empty = empty.unwrap_or_else(|| Vec::with_capacity(self.batch));
            self.ready[slot % SHARDS].push(connection.hand_on(
                slot,
                Some(empty),
                &self.host_scales,
                &mut self.overflow,
            ));
        }
        flow_id
    }

    /// Take back the buffers of a group that has been analysed.
    pub fn recycle(&mut self, group: BatchGroup) {
        for Batch { mut segments, .. } in group.batches.into_iter().filter(|batch| !batch.is_last) {
            segments.clear();
            self.spare.push(segments);
        }
    }

    /// Whether the records are so far out of time order that they must be sorted first.
    pub fn needs_sorting(&self) -> bool {
        self.disorder > 0
    }

    /// After the last batch. Fails if segments were lost with the overflow.
    pub fn finish(self) -> io::Result<()> {
        self.overflow.finish()
    }

    fn open_count(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    fn at(&mut self, slot: usize) -> &mut Connection {
        self.slots[slot].as_mut().expect("the index and twins name only open slots")
    }

    /// The slot and side of a segment, in a new connection if it starts one.
    fn place(&mut self, endpoints: &Endpoints, segment: &Segment) -> (usize, usize) {
        if segment.has(SYN) {
            self.host_scales.on_syn(endpoints.src_bits, segment);
        }
        let Some(entry) = self.index.get(endpoints) else {
            return (self.open(endpoints, segment), 0);
        };
        let (mut slot, side) = (entry as usize / 2, entry as usize % 2);
        if let Some(twin) = self.at(slot).twin()
            && self.at(twin).misfit(segment, side) < self.at(slot).misfit(segment, side)
        {
            slot = twin;
        }
        self.disorder += i64::from(self.at(slot).note_leap(segment, side));
        let connection = self.at(slot);
        if connection.needs_twin_for(segment, side) {
            (self.open_twin(slot, segment), side)
        } else if connection.is_reused_by(segment, side) {
            connection.twin().into_iter().chain([slot]).for_each(|old| self.remove(old));
            (self.open(endpoints, segment), 0)
        } else {
            (slot, side)
        }
    }

    #[cold]
    fn open(&mut self, endpoints: &Endpoints, segment: &Segment) -> usize {
        let connection_id = self.id_at(segment);
        let transfer_id = self.openings.transfer_id(endpoints, segment, connection_id);
        let identity = Identity { connection_id, transfer_id, endpoints: *endpoints };
        if self.open_count() > MANY_OPEN {
            self.sweep(segment);
        }
        let slot = self.insert(Connection::new(identity, segment.time));
        self.index.set(endpoints, Some(slot));
        slot
    }

    /// The index goes on naming the first of the two.
    #[cold]
    fn open_twin(&mut self, first: usize, segment: &Segment) -> usize {
        let identity = Identity { connection_id: self.id_at(segment), ..self.at(first).identity };
        let slot = self.insert(Connection::new(identity, segment.time));
        self.at(first).set_twin(Some(slot));
        self.at(slot).set_twin(Some(first));
        slot
    }

    fn insert(&mut self, connection: Connection) -> usize {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(connection);
        self.batch = if self.open_count() > CROWD { SMALL_BATCH } else { LARGE_BATCH };
        slot
    }

    /// The id of a connection that opens with `segment`.
    fn id_at(&self, segment: &Segment) -> i64 {
        let (name, frame) = (self.name.as_bytes(), segment.frame as u64);
        // XXH3 only XORs its seed into so short an input, which would give two captures one id.
        let seed = if name.len() < 4 { xxh3_64_with_seed(name, 0) ^ frame << 32 } else { frame };
        // Positive and even, which leaves the next number for the other direction.
        (xxh3_64_with_seed(name, seed) >> 2 << 1) as i64
    }

    /// At the end of a capture, end connections until a group is full. Says whether any are left.
    pub fn end_some(&mut self) -> bool {
        while !self.slots.is_empty() && !self.ready.iter().any(BatchGroup::is_full) {
            self.end(self.slots.len() - 1);
            self.slots.pop();
        }
        !self.slots.is_empty()
    }

    fn end(&mut self, slot: usize) {
        if let Some(mut connection) = self.slots[slot].take() {
            self.ready[slot % SHARDS].push(connection.hand_on(
                slot,
                None,
                &self.host_scales,
                &mut self.overflow,
            ));
        }
    }

    /// When a closed connection is next due to be looked at.
    fn next_expiry(&self) -> Nanos {
        match self.lingering.front() {
            _ if self.lingering_weight > MAX_LINGERING => Nanos::MIN,
            Some(&(due, ..)) => due,
            None => Nanos::MAX,
        }
    }

    #[cold]
    fn expire(&mut self, now: Nanos) {
        while let Some(&(due, slot, id, weight)) = self.lingering.front() {
            let crowded = self.lingering_weight > MAX_LINGERING;
            if !crowded && (due > now || self.ready.iter().any(BatchGroup::is_full)) {
                return;
            }
            self.lingering.pop_front();
            self.lingering_weight -= weight;
            let found = self.slots[slot].as_ref();
            let Some(connection) = found.filter(|found| found.identity.connection_id == id) else {
                continue;
            };
            if connection.last_time + LINGER > now && !crowded {
                self.lingering_weight += weight;
                self.lingering.push_back((now + LINGER, slot, id, weight));
                continue;
            }
            self.remove(slot);
        }
    }

    /// Look at more slots than a new connection takes.
    fn sweep(&mut self, now: &Segment) {
        for _ in 0..2 {
            self.swept = (self.swept + 1) % self.slots.len();
            if self.slots[self.swept].as_ref().is_some_and(|open| open.is_abandoned(now)) {
                self.remove(self.swept);
            }
        }
    }

    fn remove(&mut self, slot: usize) {
        if let Some(connection) = &self.slots[slot] {
            let twin = connection.twin();
            self.index.set(&connection.identity.endpoints, twin);
            twin.into_iter().for_each(|twin| self.at(twin).set_twin(None));
            self.free.push(slot);
            self.end(slot);
        }
    }
}
