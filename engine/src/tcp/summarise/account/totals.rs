//! One flow's waits by kind, and its stalls.

use super::wait::{Entry, Wait};
use crate::tables::{Rows, StallRow, WaitRow};
use crate::time::{Nanos, seconds};

#[derive(Default)]
pub struct Totals {
    flow_id: i64,
    /// Only the kinds that have occurred.
    kinds: Vec<(Wait, WaitRow)>,
    stall: Option<StallRow>,
}

impl Totals {
    pub fn new(flow_id: i64) -> Self {
        Self { flow_id, ..Self::default() }
    }

    pub fn is_stalled(&self) -> bool {
        self.stall.is_some()
    }

    pub fn enter(&mut self, entry: &Entry, rows: &mut Rows) {
        for (wait, time) in [entry.gap.first, entry.gap.last] {
            if time > 0 && wait != Wait::Stream {
                self.count(wait, time, entry);
            }
        }
        let (wait, time) = entry.gap.last;
        let has_ended = |stall: &mut StallRow| {
            entry.progress > stall.start_time_ns || entry.new_bytes > 0 && entry.outstanding == 0
        };
        rows.evidence.stalls.extend(self.stall.take_if(has_ended));
        if matches!(wait, Wait::Timer | Wait::Silence) {
            let stall = self.stall.get_or_insert(StallRow {
                flow_id: self.flow_id,
                start_time_ns: entry.progress.clamp(entry.from.time, entry.to.time),
                from_frame: entry.from.frame,
                outstanding_bytes: entry.outstanding,
                first_bytes: entry.len,
                ..StallRow::default()
            });
            stall.duration_s += seconds(time);
            stall.retransmissions += i64::from(entry.is_retransmission);
            stall.has_shrunk = entry.has_shrunk;
            (stall.to_frame, stall.last_bytes) = (entry.to.frame, entry.len);
        }
    }

    pub fn finish(&mut self, rows: &mut Rows) {
        rows.evidence.stalls.extend(self.stall.take());
        rows.evidence.waits.extend(self.kinds.drain(..).map(|(_, row)| row));
    }

    fn count(&mut self, wait: Wait, time: Nanos, entry: &Entry) {
        let index = self.kinds.iter().position(|(kind, _)| *kind == wait).unwrap_or_else(|| {
            let (flow_id, kind) = (self.flow_id, Wait::NAMES[wait as usize]);
            self.kinds.push((wait, WaitRow { flow_id, kind, ..WaitRow::default() }));
            self.kinds.len() - 1
        });
        let row = &mut self.kinds[index].1;
        row.count += 1;
        if seconds(time) > row.longest_s {
            (row.longest_s, row.from_frame, row.to_frame) =
                (seconds(time), entry.from.frame, entry.to.frame);
            row.to_segment_bytes = entry.is_below_offer.then_some(entry.len);
        }
    }
}
