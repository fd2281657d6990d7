//! Where a sender's segments lie in its stream. They are numbered from 0, in the order of their
//! first transmission.

use std::collections::VecDeque;

/// Runs that have been acknowledged are kept for a while, since DSACKs may still name them.
const OLD_RUNS: usize = 64;

/// Segments of one size, from the one with this number and offset on.
#[derive(Clone, Copy, Default)]
struct Run {
    number: i64,
    offset: i64,
    size: i64,
}

pub struct Segments {
    earlier: VecDeque<Run>,
    /// A bulk transfer has only this one.
    last: Run,
    /// The end of the last segment.
    pub end: i64,
}

impl Segments {
    pub fn new(mss: u32) -> Self {
        Self { earlier: VecDeque::new(), last: Run { size: mss.into(), ..Run::default() }, end: 0 }
    }

    /// The last run for which `has_begun` holds, or failing that the first.
    #[inline]
    fn run(&self, has_begun: impl Fn(&Run) -> bool) -> &Run {
        if has_begun(&self.last) {
            return &self.last;
        }
        let place = self.earlier.partition_point(has_begun).saturating_sub(1);
        self.earlier.get(place).unwrap_or(&self.last)
    }

    /// The bytes before a segment.
    #[inline]
    pub fn offset(&self, number: i64) -> i64 {
        let run = self.run(|run| run.number <= number);
        run.offset + (number - run.number) * run.size
    }

    /// The segment that holds a byte.
    #[inline]
    pub fn holding(&self, offset: i64) -> i64 {
        let run = self.run(|run| run.offset <= offset);
        run.number + (offset - run.offset).div_euclid(run.size)
    }

    /// Add the segment `number`, which is the next. All below `una` are acknowledged.
    #[inline]
    pub fn push(&mut self, number: i64, size: i64, una: i64) {
        if size != self.last.size {
            let run = Run { number, offset: self.end, size };
            self.earlier.push_back(std::mem::replace(&mut self.last, run));
            while self.earlier.get(OLD_RUNS).is_some_and(|run| run.number <= una) {
                self.earlier.pop_front();
            }
        }
        self.end += size;
    }

    /// Cut all from the segment `una` on into segments of `mss`, and return the next number.
    pub fn recut(&mut self, una: i64, mss: u32) -> i64 {
        let (offset, size) = (self.offset(una), i64::from(mss));
        let (whole, rest) = ((self.end - offset) / size, (self.end - offset) % size);
        self.earlier.push_back(self.last);
        self.earlier.retain(|run| run.number < una);
        (self.last, self.end) = (Run { number: una, offset, size }, self.end - rest);
        if rest > 0 {
            self.push(una + whole, rest, una);
        }
        una + whole + i64::from(rest > 0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::Segments;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_list_of_every_segment_s_end(
            steps in prop::collection::vec((select(vec![1, 3, 7, 7, 7]), 0..3usize, prop::bool::weighted(0.05)), 1..300),
        ) {
            let (mut segments, mut edges, mut una) = (Segments::new(7), vec![0], 0);
            for (size, acked, recuts) in steps {
                let end = edges[edges.len() - 1];
                if recuts {
                    let from = edges[una];
                    edges.splice(una.., (from..end).step_by(size as usize).chain([end]));
                    prop_assert_eq!(segments.recut(una as i64, size as u32), edges.len() as i64 - 1);
                } else {
                    segments.push(edges.len() as i64 - 1, size, una as i64);
                    edges.push(end + size);
                }
                una = (una + acked).min(edges.len() - 1);
                for (number, &edge) in edges.iter().enumerate().skip(una) {
                    prop_assert_eq!(segments.offset(number as i64), edge);
                    prop_assert_eq!(segments.holding(edge), number as i64);
                    prop_assert!(number == una || segments.holding(edge - 1) == number as i64 - 1);
                }
            }
        }
    }
}
