//! The size of a full segment. The MSS option is only a ceiling, and offload hides the size.

use crate::segment::{PSH, Segment};

/// Smaller payloads are taken for messages and not for full segments.
const SMALLEST: u32 = 200;
pub const ETHERNET_SEGMENT: u32 = 1460;
/// The default of RFC 9293 section 3.7.1.
const DEFAULT: u32 = 536;

#[derive(Clone)]
pub struct Mss {
    /// The smaller MSS option, less the options on every segment.
    pub ceiling: Option<u32>,
    measured: Option<u32>,
    largest: u32,
    effective: u32,
}

impl Default for Mss {
    fn default() -> Self {
        Self { ceiling: None, measured: None, largest: 0, effective: DEFAULT }
    }
}

impl Mss {
    pub fn known(&self) -> Option<u32> {
        self.measured.or(self.ceiling)
    }

    /// The size to count in, even if the true one is unknown.
    #[inline]
    pub fn effective(&self) -> i64 {
        self.effective.into()
    }

    /// Learn from one side's segments, until some have shown the size.
    pub(super) fn learn(&mut self, segments: &[Segment], side: usize) {
        if self.measured.is_none() {
            self.measure(segments, side);
            self.effective = self.known().unwrap_or(self.largest.clamp(DEFAULT, ETHERNET_SEGMENT));
        }
    }

    fn measure(&mut self, segments: &[Segment], side: usize) {
        let big = || segments.iter().filter(|s| s.side() == side && s.len >= SMALLEST);
        let (count, largest) = big().fold((0, 0), |(count, len), s| (count + 1, s.len.max(len)));
        if count == 0 {
            return;
        }
        self.largest = self.largest.max(largest);
        let multiples = |size: u32| big().filter(|segment| segment.len % size == 0).count();
        if self.ceiling.is_some_and(|ceiling| multiples(ceiling) * 4 > count) {
            self.measured = self.ceiling;
            return;
        }
        // PSH marks the end of a write, so the segments without it are the ones that are full.
        let unpushed = commonest(big().filter(|s| !s.has(PSH)).map(|s| s.len));
        // Offloaded packets nearly all have it.
        let is_all_pushed = || big().all(|s| s.has(PSH)) || largest > ETHERNET_SEGMENT;
        let of_all = || commonest(big().map(|segment| segment.len).filter(|&len| len > 1200));
        let fallback = || (self.ceiling.is_none() && is_all_pushed()).then(of_all).flatten();
        let Some(common) = unpushed.or_else(fallback) else { return };
        self.measured = if common <= self.ceiling.unwrap_or(ETHERNET_SEGMENT) {
            Some(common)
        } else {
            // Offloaded. Of the sizes that explain equally many packets, the likeliest is last.
            let likely = [1428, 1440, 1448, 1460, 8960, 8948];
            let fits = |size: &u32| common % size == 0 && *size <= self.ceiling.unwrap_or(common);
            let sizes = (1200..=ETHERNET_SEGMENT).chain(likely).filter(fits);
            // The commonest packet may be one that a window or a write cut short.
            let is_shared = |&size: &u32| multiples(size) * 4 > count;
            let of_others = || likely.into_iter().filter(is_shared).max_by_key(|&s| multiples(s));
            let of_common = sizes.max_by_key(|&size| multiples(size));
            of_common.or(self.ceiling).or_else(of_others).or(Some(common))
        };
    }
}

/// The length that comes most often, if that is three times or more.
fn commonest(lengths: impl Iterator<Item = u32>) -> Option<u32> {
    let mut lengths: Vec<u32> = lengths.collect();
    lengths.sort_unstable();
    let runs = lengths.chunk_by(|a, b| a == b).filter(|run| run.len() >= 3);
    runs.max_by_key(|run| run.len()).map(|run| run[0])
}

/// How many segments of `mss` bytes it takes to carry `bytes`.
#[inline(always)]
pub fn segments(bytes: i64, mss: i64) -> i64 {
    if bytes == mss {
        1
    } else if bytes < mss {
        i64::from(bytes > 0)
    } else {
        (bytes + mss - 1) / mss
    }
}
