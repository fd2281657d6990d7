//! Cuts one flow's time into intervals, each with its waits and the state of the path.

use super::wait::{Entry, Wait};
use crate::tables::{IntervalRow, Rows};
use crate::tcp::observe::{Context, Observation};
use crate::tcp::replay::SenderEvent;
use crate::tcp::summarise::signs::Signs;
use crate::time::{MILLISECOND, Nanos, seconds};

/// An interval lasts a round trip, so that a rate over it is not that of a burst. It also has this
/// many packets, this much time and this part of the flow's sending so far, so that the number of
/// intervals grows only with the logarithm of a long flow's time.
const FEWEST_PACKETS: i64 = 8;
const SHORTEST: Nanos = 2 * MILLISECOND;
const PARTS: i64 = 64;

#[derive(Default)]
pub struct Intervals {
    flow_id: i64,
    /// A direction that has sent no data needs no more memory.
    open: Option<Box<Open>>,
}

#[derive(Default)]
struct Open {
    row: IntervalRow,
    waits: [Nanos; Wait::NAMES.len()],
    overlap: Nanos,
    /// The time of the earlier intervals, without what was spent in long waits.
    sending: Nanos,
    signs: Signs,
}

impl Intervals {
    pub fn new(flow_id: i64) -> Self {
        Self { flow_id, open: None }
    }

    #[inline(always)]
    pub fn on_observation(&mut self, observation: Observation, context: &Context, rows: &mut Rows) {
        if let Observation::Data(_) = observation {
            self.open.get_or_insert_default();
        }
        if let Some(open) = &mut self.open {
            open.signs.on_observation(observation, self.flow_id, context, rows);
        }
    }

    #[inline(always)]
    pub fn on_sender_event(&mut self, event: SenderEvent) {
        if let Some(open) = &mut self.open {
            open.signs.on_sender_event(event);
        }
    }

    /// The flow's data was still being delivered at the start of an entry's gap.
    pub fn drain(&mut self, entry: &Entry) {
        let open = self.open.get_or_insert_default();
        open.waits[Wait::Stream as usize] += entry.gap.drain;
        open.overlap += if entry.overlaps { entry.gap.drain } else { 0 };
        open.row.end_time_ns = open.row.end_time_ns.max(entry.from.time + entry.gap.drain);
    }

    #[inline(always)]
    pub fn enter(&mut self, entry: &Entry, rtt: Nanos, rows: &mut Rows) {
        let open = self.open.get_or_insert_default();
        let (since, length) =
            (entry.from.time + entry.gap.drain, open.row.end_time_ns - open.row.start_time_ns);
        let least = rtt.max(SHORTEST).max(open.sending / PARTS);
        // A round trip's data may leave in one burst, which then belongs with the wait before it.
        let ends_burst =
            (entry.to.time - entry.from.time).saturating_mul(open.row.packets) >= length;
        if open.row.packets >= FEWEST_PACKETS
            && length >= least
            && (ends_burst || length / 2 >= least)
        {
            open.write(self.flow_id, rows);
        }
        let row = &mut open.row;
        if row.frame == 0 {
            (row.start_time_ns, row.frame) = (since, entry.to.frame);
        }
        row.end_time_ns = row.end_time_ns.max(entry.to.time);
        row.turns += i64::from(entry.is_turn);
        row.packets += i64::from(entry.len > 0);
        row.sent_bytes += entry.new_bytes;
        row.retransmitted_bytes += if entry.is_retransmission { entry.len } else { 0 };
        for (wait, time) in [entry.gap.first, entry.gap.last] {
            open.waits[wait as usize] += time;
            open.overlap += if entry.overlaps { time } else { 0 };
        }
    }

    pub fn finish(&mut self, rows: &mut Rows) {
        if let Some(mut open) = self.open.take().filter(|open| open.row.frame > 0) {
            open.write(self.flow_id, rows);
            open.signs.finish(self.flow_id, rows);
        }
    }
}

impl Open {
    #[inline(never)]
    fn write(&mut self, flow_id: i64, rows: &mut Rows) {
        let waits = std::mem::take(&mut self.waits);
        let whole: Nanos = waits.iter().sum();
        self.sending += whole.min(2 * (self.sending / PARTS) + 200 * MILLISECOND);
        let mut row = IntervalRow { flow_id, ..std::mem::take(&mut self.row) };
        [
            row.turn_s,
            row.think_s,
            row.unacked_s,
            row.pause_s,
            row.message_s,
            row.refill_s,
            row.nagle_s,
            row.window_s,
            row.zero_window_s,
            row.timer_s,
            row.silence_s,
            row.repair_s,
            row.ack_s,
            row.pace_s,
            row.stream_s,
        ] = waits.map(seconds);
        row.overlap_s = seconds(std::mem::take(&mut self.overlap));
        self.signs.end_interval(&mut row);
        rows.evidence.intervals.push(row);
    }
}
