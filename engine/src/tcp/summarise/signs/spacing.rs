//! The rates at which data crossed the path over short spans. Packets that queue at the slowest
//! link leave it evenly spaced, so its rate is where those of such trains gather.

use crate::tables::{Rows, SpacingRow};
use crate::tcp::summarise::timers::longest_wait;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, seconds};

/// Within a train, the time for each byte stays within this factor of the mean, give or take the
/// jitter of a host's timers and of GRO.
const EVEN: f32 = 3.0;
const JITTER: Nanos = 150 * MICROSECOND;
/// A train has so many gaps, and lasts longer than it takes a Wi-Fi or cable link to hand over a
/// batch. A longer one is cut into several.
const TRAIN_GAPS: std::ops::Range<i64> = 3..32;
const SHORTEST_TRAIN: Nanos = 500 * MICROSECOND;
/// On a short path, those two times are at most this part of the RTT.
const PARTS_OF_RTT: i64 = 16;
/// A long span evens out such batches, which come up to about this far apart.
const LONG: Nanos = 10 * MILLISECOND;
/// It ends with a batch, which a gap of this length shows.
const BETWEEN_BATCHES: Nanos = 400 * MICROSECOND;
/// Bounds the work for a long flow.
const MOST_SPANS: i64 = 2048;

#[derive(Clone, Copy, Default)]
struct Span {
    bytes: i64,
    time: Nanos,
    gaps: i64,
}

impl Span {
    #[inline(always)]
    fn add(&mut self, bytes: i64, time: Nanos, gaps: i64) {
        *self = Self { bytes: self.bytes + bytes, time: self.time + time, gaps: self.gaps + gaps };
    }
}

#[derive(Default)]
struct Histogram {
    open: Span,
    spans: i64,
    /// Each bin in order, 32 for each doubling of the rate, and its place in `sums`. It is small, so
    /// that a search misses the cache once or twice.
    bins: Vec<(u16, u16)>,
    /// The number and the sum of a bin's spans.
    sums: Vec<(i64, Span)>,
}

impl Histogram {
    fn count(&mut self, Span { bytes, time, gaps }: Span) {
        let bin = (bytes as f32 / time as f32).to_bits() >> (f32::MANTISSA_DIGITS - 6);
        let at =
            self.bins.binary_search_by_key(&(bin as u16), |&(bin, _)| bin).unwrap_or_else(|at| {
                self.bins.insert(at, (bin as u16, self.sums.len() as u16));
                self.sums.push(Default::default());
                at
            });
        let (count, sum) = &mut self.sums[usize::from(self.bins[at].1)];
        *count += 1;
        sum.add(bytes, time, gaps);
        self.spans += 1;
    }

    fn in_order(&self) -> impl Iterator<Item = &(i64, Span)> {
        self.bins.iter().map(|&(_, place)| &self.sums[usize::from(place)])
    }
}

#[derive(Default)]
pub struct Spacings {
    last: Option<Nanos>,
    first: Option<Span>,
    trains: Histogram,
    long: Histogram,
}

impl Spacings {
    /// So many bytes arrived, or were acknowledged.
    #[inline(always)]
    pub fn add(&mut self, now: Nanos, bytes: i64, rtt: Option<Nanos>) {
        let Some(last) = self.last.replace(now) else { return };
        let gap = (now - last).max(0);
        if self.trains.spans < MOST_SPANS {
            self.add_to_train(bytes, gap, rtt.map_or(Nanos::MAX, |rtt| rtt / PARTS_OF_RTT));
        }
        let span = self.long.open;
        if span.time >= LONG
            && (gap >= BETWEEN_BATCHES || span.time >= 2 * LONG)
            && self.long.spans < MOST_SPANS
        {
            self.long.count(span);
            self.long.open = Span::default();
        }
        // A stall or a pause is no gap in a flow of data.
        match gap > longest_wait(rtt.unwrap_or(0)) {
            true => self.long.open = Span::default(),
            false => self.long.open.add(bytes, gap, 1),
        }
    }

    pub fn write(&mut self, flow_id: i64, rows: &mut Rows) {
        self.end_train(SHORTEST_TRAIN);
        let first = self.first.map(|span| (1, span));
        let row = |scale| {
            move |&(spans, span): &(i64, Span)| SpacingRow {
                flow_id,
                scale,
                spans,
                gaps: span.gaps,
                bytes: span.bytes,
                time_s: seconds(span.time),
            }
        };
        rows.evidence.spacings.extend(first.iter().map(row("first")));
        rows.evidence.spacings.extend(self.trains.in_order().map(row("train")));
        rows.evidence.spacings.extend(self.long.in_order().map(row("long")));
    }

    #[inline(always)]
    fn add_to_train(&mut self, bytes: i64, gap: Nanos, short: Nanos) {
        let train = self.trains.open;
        if train.gaps > 0 {
            let expected = train.time as f32 * bytes as f32 / train.bytes as f32;
            let (found, jitter) = (gap as f32, JITTER.min(short) as f32);
            let is_late = found > EVEN * expected + jitter;
            let is_long =
                train.gaps >= TRAIN_GAPS.end && train.time >= 4 * SHORTEST_TRAIN.min(short);
            if is_late || is_long || expected > EVEN * found + jitter {
                self.end_train(SHORTEST_TRAIN.min(short));
                if is_late {
                    return;
                }
            }
        }
        self.trains.open.add(bytes, gap, 1);
    }

    fn end_train(&mut self, shortest: Nanos) {
        let train = std::mem::take(&mut self.trains.open);
        if train.gaps >= TRAIN_GAPS.start && train.time >= shortest.max(1) {
            self.first.get_or_insert(train);
            self.trains.count(train);
        }
    }
}
