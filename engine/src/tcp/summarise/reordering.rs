//! The reordering metrics of RFC 4737 and RFC 5236, over first transmissions.

use std::collections::{BTreeMap, VecDeque};

use crate::seq::Offset;
use crate::tcp::observe::MAX_FLIGHT;

/// RFC 5236's displacement threshold: a packet later than this counts as lost.
const THRESHOLD: usize = 256;
const MAX_RISING: usize = MAX_FLIGHT;

#[derive(Default)]
pub struct Reordering {
    count: i64,
    /// Arrivals with no lower offset after them, and their numbers. Both rise.
    rising: VecDeque<(Offset, i64)>,
    /// How many arrivals came before those in `rising`, and are below all that can still come.
    floor: i64,
    /// Offsets in order, with their displacement so far. Each late packet that belongs before
    /// one of them makes it a place earlier.
    unsettled: VecDeque<(Offset, i64)>,
    /// The settled displacements other than zero.
    displaced: BTreeMap<i64, i64>,
    beyond_threshold: i64,
}

impl Reordering {
    pub fn count(&self) -> i64 {
        self.count
    }

    /// A packet above all earlier ones. `lowest_hole` is the least offset that may still come.
    #[inline(always)]
    pub fn in_order(&mut self, offset: Offset, lowest_hole: Option<Offset>) {
        if lowest_hole.is_none() && self.unsettled.is_empty() {
            // Nothing can come late, so only the latest number matters.
            self.count += 1;
            self.rising.clear();
            self.floor = self.count;
            return;
        }
        let floor = lowest_hole.unwrap_or(Offset::MAX);
        self.rising.push_back((offset, self.count));
        while self.rising.get(1).is_some_and(|next| next.0 < floor)
            || self.rising.len() > MAX_RISING
        {
            self.rising.pop_front();
        }
        self.count += 1;
        if lowest_hole.is_some() {
            self.unsettled.push_back((offset, 0));
        }
        while self.unsettled.front().is_some_and(|first| first.0 < floor) {
            self.settle_first();
        }
        if self.unsettled.len() > THRESHOLD + 1 {
            self.settle_first();
        }
    }

    /// A packet below an earlier one. Returns its n: how many in a row before it were higher.
    pub fn late(&mut self, offset: Offset) -> i64 {
        while self.rising.back().is_some_and(|last| last.0 > offset) {
            self.rising.pop_back();
        }
        let n = self.count - self.rising.back().map_or(self.floor, |last| last.1 + 1);
        self.rising.push_back((offset, self.count));
        self.count += 1;

        let place = self.unsettled.partition_point(|entry| entry.0 < offset);
        let places_late = self.unsettled.len() - place;
        if places_late > THRESHOLD {
            self.beyond_threshold += 1;
        } else {
            self.unsettled.range_mut(place..).for_each(|entry| entry.1 -= 1);
            self.unsettled.insert(place, (offset, places_late as i64));
        }
        n
    }

    /// Each displacement with its packets and its density; nothing if all came in order.
    pub fn density(&mut self) -> Vec<(i64, i64, f64)> {
        while !self.unsettled.is_empty() {
            self.settle_first();
        }
        let (total, displaced) =
            (self.count - self.beyond_threshold, self.displaced.values().sum());
        if (1..total).contains(&displaced) {
            self.displaced.insert(0, total - displaced);
        }
        let row = |(&places, &packets)| (places, packets, packets as f64 / total as f64);
        self.displaced.iter().map(row).collect()
    }

    #[inline(always)]
    fn settle_first(&mut self) {
        if let Some((_, places)) = self.unsettled.pop_front().filter(|entry| entry.1 != 0) {
            self.count_displaced(places);
        }
    }

    #[inline(never)]
    fn count_displaced(&mut self, places: i64) {
        *self.displaced.entry(places).or_default() += 1;
    }
}
