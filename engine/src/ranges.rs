//! A set of byte ranges, for what a receiver has acknowledged selectively.

use std::collections::VecDeque;
use std::ops::Range;

use crate::seq::Offset;

/// The most holes, SACKed ranges or open retransmissions in a flow. That is every other packet of
/// a window of 750 MB. It bounds the memory and the cost of an insertion.
pub const MAX_GAPS: usize = 1 << 18;

/// Sorted ranges that neither overlap nor touch. Past `MAX_RANGES` of them the lowest is
/// forgotten, which bounds the cost of an insertion.
#[derive(Default)]
pub struct Ranges<const MAX_RANGES: usize = MAX_GAPS> {
    ranges: VecDeque<Range<Offset>>,
    bytes: i64,
}

/// Ranges of which none is ever forgotten.
pub type AllRanges = Ranges<{ usize::MAX }>;

impl<const MAX_RANGES: usize> Ranges<MAX_RANGES> {
    pub fn bytes(&self) -> i64 {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.ranges.len() >= MAX_RANGES
    }

    pub fn top(&self) -> Option<Offset> {
        self.ranges.back().map(|range| range.end)
    }

    pub fn contains(&self, wanted: &Range<Offset>) -> bool {
        let index = self.first_beyond(wanted.end - 1);
        self.ranges.get(index).is_some_and(|range| range.start <= wanted.start)
    }

    /// The range that `offset` lies in.
    pub fn around(&self, offset: Offset) -> Option<Range<Offset>> {
        let index = self.first_beyond(offset);
        self.ranges.get(index).filter(|range| range.start <= offset).cloned()
    }

    /// The bytes above `offset`. Past a few dozen ranges, the gaps between them count too.
    pub fn bytes_above(&self, offset: Offset) -> i64 {
        let first = self.first_beyond(offset);
        match self.ranges.len() - first {
            ..=32 => self.ranges.range(first..).map(|r| r.end - r.start.max(offset)).sum(),
            _ => self.bytes.min(self.top().unwrap_or(offset) - offset),
        }
    }

    /// Append to `gaps` the parts of `within` that are not in the set.
    #[inline]
    pub fn gaps(&self, within: Range<Offset>, gaps: &mut Vec<Range<Offset>>) {
        let first = self.first_beyond(within.start);
        let mut from = within.start;
        for range in self.ranges.range(first..).take_while(|range| range.start < within.end) {
            if from < range.start {
                gaps.push(from..range.start);
            }
            from = range.end;
        }
        if from < within.end {
            gaps.push(from..within.end);
        }
    }

    pub fn insert(&mut self, mut new: Range<Offset>) {
        let first = self.first_beyond(new.start - 1);
        let touched = self.ranges.range(first..).take_while(|range| range.start <= new.end);
        let last = first + touched.count();
        for old in self.ranges.range(first..last) {
            self.bytes -= old.end - old.start;
            new = new.start.min(old.start)..new.end.max(old.end);
        }
        self.bytes += new.end - new.start;
        if first == last {
            self.ranges.insert(first, new);
        } else {
            self.ranges[first] = new;
            self.ranges.drain(first + 1..last);
        }
        if self.ranges.len() > MAX_RANGES {
            self.remove_below(self.ranges[0].end);
        }
    }

    /// The place of the first range that ends after `offset`. It is mostly at one end.
    #[inline(always)]
    fn first_beyond(&self, offset: Offset) -> usize {
        match (self.ranges.front(), self.ranges.back()) {
            (_, Some(last)) if last.start <= offset => {
                self.ranges.len() - usize::from(last.end > offset)
            }
            (Some(first), _) if first.end <= offset => {
                self.ranges.partition_point(|range| range.end <= offset)
            }
            _ => 0,
        }
    }

    #[inline]
    pub fn remove_below(&mut self, offset: Offset) {
        while let Some(lowest) = self.ranges.front_mut().filter(|range| range.start < offset) {
            self.bytes -= lowest.end.min(offset) - lowest.start;
            lowest.start = offset;
            if lowest.is_empty() {
                self.ranges.pop_front();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Ranges;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_set_of_single_bytes(
            steps in prop::collection::vec((0..100i64, 1..12i64, prop::bool::weighted(0.1)), 1..40),
        ) {
            let (mut ranges, mut bytes) = (<Ranges>::default(), BTreeSet::new());
            for (start, length, remove) in steps {
                let range = start..start + length;
                let mut gaps = Vec::new();
                ranges.gaps(range.clone(), &mut gaps);
                let absent: Vec<i64> = range.clone().filter(|byte| !bytes.contains(byte)).collect();
                prop_assert_eq!(ranges.contains(&range), absent.is_empty());
                prop_assert_eq!(gaps.into_iter().flatten().collect::<Vec<_>>(), absent);
                prop_assert_eq!(ranges.bytes_above(start), bytes.range(start..).count() as i64);
                if remove {
                    ranges.remove_below(start);
                    bytes = bytes.split_off(&start);
                } else {
                    ranges.insert(range.clone());
                    bytes.extend(range);
                }
                prop_assert_eq!(ranges.bytes(), bytes.len() as i64);
                prop_assert_eq!(ranges.top(), bytes.last().map(|last| last + 1));
            }
        }
    }
}
