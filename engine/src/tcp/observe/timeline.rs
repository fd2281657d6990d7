//! Puts a connection's segments in the order in which they passed the capture point.

use super::skew;
use crate::segment::{ACK, Segment};
use crate::seq::Seq;
use crate::time::{LATEST, MICROSECOND, MILLISECOND, Nanos};

/// Segments held back in case an earlier one is recorded later: few, until that has happened.
const HELD_IN_ORDER: usize = 8;
const HELD_IN_DISORDER: usize = 1024;
/// A longer step back is the clock being set. A shorter one is jitter between processors.
const CLOCK_STEP: Nanos = MILLISECOND;
/// A single record that lies this far from both of its neighbours has a wrong timestamp.
const OUTLIER: Nanos = 500 * MILLISECOND;
/// Less is jitter between processors.
const FAR: Nanos = 10 * MILLISECOND;

#[derive(Default)]
pub struct Timeline {
    waiting: Vec<Segment>,
    /// Added to each side's timestamps.
    shift: [Nanos; 2],
    /// Each side's latest segment among those that have been released or are waiting.
    latest: [Progress; 2],
    last_time: Nanos,
    released_until: Nanos,
    /// The last record's time had leapt back, and was taken for an outlier.
    is_behind: bool,
    unsorted: bool,
    ever_unsorted: bool,
    pub skew: Nanos,
    /// Some segment was given a time that is far from its own, to keep it in its place.
    pub has_moved: bool,
}

impl Timeline {
    pub fn extend(&mut self, segments: &[Segment]) {
        self.waiting.reserve(segments.len());
        for segment in segments {
            let mut progress = Progress::of(segment);
            progress.time = (progress.time + self.shift[segment.side()]).clamp(0, LATEST);
            let was_behind = std::mem::take(&mut self.is_behind);
            if progress.time < self.last_time - OUTLIER && !was_behind {
                self.mend_outlier(&mut progress);
            }
            let before = &mut self.latest[segment.side()];
            if progress.time >= before.time {
                *before = progress;
            } else if progress.was_sent_after(before) {
                // The order of the records is right, and the timestamp is wrong.
                let step = before.time - progress.time;
                self.has_moved |= step > FAR;
                if step > CLOCK_STEP {
                    self.shift = self.shift.map(|shift| (shift + step).min(LATEST));
                }
                progress.time = before.time;
                *before = progress;
            }
            self.unsorted |= progress.time < self.last_time;
            self.last_time = progress.time;
            self.waiting.push(Segment { time: progress.time, ..*segment });
        }
        self.sort();
    }

    /// Time has leapt back. Unless it stays there, one record's timestamp is simply wrong.
    #[cold]
    fn mend_outlier(&mut self, progress: &mut Progress) {
        self.has_moved = true;
        match &mut self.waiting[..] {
            [.., earlier, outlier] if earlier.time <= progress.time => {
                (outlier.time, self.last_time) = (earlier.time, earlier.time);
                self.latest[outlier.side()].time = earlier.time;
            }
            _ => (progress.time, self.is_behind) = (self.last_time, true),
        }
    }

    pub fn waiting(&self) -> &[Segment] {
        &self.waiting
    }

    /// If one direction is stamped so late that it follows the answers to it, move it earlier.
    pub fn remove_skew(&mut self) {
        let lag_of = |side| Some((side, skew::lag(&self.waiting, side)?));
        let Some((side, lag)) = (0..2).find_map(lag_of) else { return };
        self.skew = lag;
        // A little further, since some answers will come sooner than those that were timed.
        let shift = lag + lag.clamp(MICROSECOND, 100 * MICROSECOND);
        self.shift[side] -= shift;
        self.latest[side].time = (self.latest[side].time - shift).max(0);
        for segment in self.waiting.iter_mut().filter(|segment| segment.side() == side) {
            segment.time = (segment.time - shift).max(0);
        }
        self.unsorted = true;
        self.sort();
    }

    /// Add segments, and pass on those whose place is settled.
    #[inline]
    pub fn pass(
        &mut self,
        segments: &[Segment],
        is_sorted: bool,
        mut take: impl FnMut(&[Segment]),
    ) {
        let in_order = || is_sorted && segments[0].time >= self.last_time;
        let untouched = self.shift == [0, 0] && !self.ever_unsorted;
        if untouched && segments.len() > HELD_IN_ORDER && in_order() {
            // Nothing has to change, so most need not be copied.
            let (settled, held) = segments.split_at(segments.len() - HELD_IN_ORDER);
            self.release(0, &mut take);
            take(settled);
            self.released_until = settled[settled.len() - 1].time;
            return self.extend(held);
        }
        self.extend(segments);
        self.release_settled(take);
    }

    pub fn release_settled(&mut self, take: impl FnMut(&[Segment])) {
        self.release(if self.ever_unsorted { HELD_IN_DISORDER } else { HELD_IN_ORDER }, take);
    }

    /// Pass on all but `held` of the waiting segments. Their time never runs backwards.
    pub fn release(&mut self, held: usize, mut take: impl FnMut(&[Segment])) {
        let count = self.waiting.len().saturating_sub(held);
        for segment in &mut self.waiting[..count] {
            self.released_until = self.released_until.max(segment.time);
            self.has_moved |= self.released_until - segment.time > FAR;
            segment.time = self.released_until;
        }
        take(&self.waiting[..count]);
        self.waiting.drain(..count);
        self.waiting.shrink_to(2 * held.max(HELD_IN_ORDER));
    }

    fn sort(&mut self) {
        if std::mem::take(&mut self.unsorted) {
            self.ever_unsorted = true;
            self.waiting.sort_by_key(|segment| segment.time);
            self.last_time = self.waiting.last().map_or(0, |last| last.time);
        }
    }
}

/// When a segment passed, and how far its numbers had come.
#[derive(Clone, Copy, Default)]
struct Progress {
    time: Nanos,
    seq: Seq,
    ack: Option<Seq>,
}

impl Progress {
    fn of(segment: &Segment) -> Self {
        Self { time: segment.time, seq: segment.seq, ack: segment.has(ACK).then_some(segment.ack) }
    }

    fn was_sent_after(&self, other: &Progress) -> bool {
        let order = [self.seq - other.seq, self.ack.zip(other.ack).map_or(0, |(a, b)| a - b)];
        order.iter().all(|&step| step >= 0) && order.iter().any(|&step| step > 0)
    }
}
