//! Finds each hole when the receiver first reports it, and its place in the burst that it was in.

use std::collections::VecDeque;
use std::ops::Range;

use crate::seq::Offset;
use crate::tables::HoleRow;
use crate::tcp::observe::{Ack, Context};
use crate::time::Nanos;

/// Bounds the rows of a flow.
const MOST_HOLES: usize = 4096;
/// A gap of this part of the RTT ends a burst.
const GAPS_PER_RTT: i64 = 32;
/// So these cover two round trips or more.
const BURSTS: usize = 2 * GAPS_PER_RTT as usize;

#[derive(Default)]
pub struct Holes {
    /// Where the recent bursts start, and when the latest data passed.
    bursts: VecDeque<Offset>,
    last_data: Nanos,
    /// The end of the highest data that has been reported.
    top: Offset,
    /// The hole that the ACK in hand is the first to report.
    new: Option<Offset>,
    /// The latest one.
    latest: Option<Offset>,
    count: usize,
}

impl Holes {
    #[inline(always)]
    pub fn on_new_data(&mut self, now: Nanos, offset: Offset, context: &Context) {
        if now - self.last_data > context.path.rtt().unwrap_or(0) / GAPS_PER_RTT {
            if self.bursts.len() == BURSTS {
                self.bursts.pop_front();
            }
            self.bursts.push_back(offset);
        }
        self.last_data = now;
    }

    #[inline(always)]
    pub fn on_delivery(&mut self, delivered: &[Range<Offset>]) {
        for bytes in delivered {
            if bytes.start > self.top {
                self.new.get_or_insert(self.top);
            }
            self.top = self.top.max(bytes.end);
        }
    }

    /// The hole's row, as far as it is known here.
    #[inline(always)]
    pub fn on_ack(&mut self, ack: &Ack) -> Option<HoleRow> {
        let without_sack = (ack.is_duplicate && ack.sacked_bytes == 0).then_some(ack.una);
        let offset =
            self.new.take().or(without_sack).filter(|&offset| Some(offset) > self.latest)?;
        (self.latest, self.count) = (Some(offset), self.count + 1);
        (self.count <= MOST_HOLES).then(|| self.row(offset, ack))
    }

    #[inline(never)]
    fn row(&mut self, offset: Offset, ack: &Ack) -> HoleRow {
        let (older, newer) = self.bursts.as_slices();
        let is_below = |&&start: &&Offset| start <= offset;
        let start = newer.iter().rfind(is_below).or_else(|| older.iter().rfind(is_below));
        let burst_bytes = start.map(|start| offset - start);
        let rank = |before: i64| {
            let starts = &*self.bursts.make_contiguous();
            let all = starts[starts.len() - 1] - starts[0];
            let sizes = starts.windows(2).map(|pair| (pair[1] - pair[0]).min(before));
            (all > 0).then(|| sizes.sum::<i64>() as f64 / all as f64)
        };
        HoleRow {
            time_ns: ack.time,
            offset_bytes: offset,
            delivered_bytes: ack.una + ack.sacked_bytes,
            burst_bytes,
            burst_rank: burst_bytes.and_then(rank),
            ..HoleRow::default()
        }
    }
}
