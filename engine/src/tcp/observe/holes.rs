//! The bytes of a stream that have not passed the capture point, although later ones have.

use std::collections::VecDeque;
use std::ops::Range;

use super::host::SendStamp;
use super::observation::FrameTime;
use crate::ranges::MAX_GAPS;
use crate::seq::Offset;

/// The packet that first showed a hole, by passing beyond it.
#[derive(Clone, Copy)]
pub struct HoleOpener {
    pub at: FrameTime,
    pub stamp: SendStamp,
    /// How many first transmissions had arrived before it.
    pub arrival: i64,
}

#[derive(Clone)]
pub struct Hole {
    pub bytes: Range<Offset>,
    pub opener: HoleOpener,
    /// It stands for what was sent before the capture began.
    pub predates_capture: bool,
}

#[derive(Default)]
pub struct Holes {
    holes: VecDeque<Hole>,
}

impl Holes {
    pub fn open(&mut self, hole: Hole) {
        self.holes.push_back(hole);
    }

    pub fn is_crowded(&self) -> bool {
        self.holes.len() > MAX_GAPS
    }

    /// Where the lowest hole starts.
    #[inline(always)]
    pub fn lowest(&self) -> Option<Offset> {
        self.holes.front().map(|hole| hole.bytes.start)
    }

    /// Take `bytes` out of the holes. Returns the hole in which they start, if they do.
    pub fn fill(&mut self, bytes: &Range<Offset>) -> Option<Hole> {
        let mut index = self.holes.partition_point(|hole| hole.bytes.end <= bytes.start);
        let first = self.holes.get(index).filter(|hole| hole.bytes.contains(&bytes.start)).cloned();
        while let Some(hole) = self.holes.get_mut(index).filter(|h| h.bytes.start < bytes.end) {
            let (below, above) = (hole.bytes.start..bytes.start, bytes.end..hole.bytes.end);
            match (below.is_empty(), above.is_empty()) {
                (true, true) => _ = self.holes.remove(index),
                (true, false) => hole.bytes = above,
                (false, true) => (hole.bytes, index) = (below, index + 1),
                (false, false) => {
                    hole.bytes = below;
                    let rest = Hole { bytes: above, ..hole.clone() };
                    self.holes.insert(index + 1, rest);
                    break;
                }
            }
        }
        first
    }

    /// Remove the lowest hole if `is_done` says so, or if there are too many.
    #[inline(always)]
    pub fn pop_if(&mut self, is_done: impl Fn(&Hole) -> bool) -> Option<Hole> {
        let due = is_done(self.holes.front()?) || self.is_crowded();
        if due { self.holes.pop_front() } else { None }
    }
}
