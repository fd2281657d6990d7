//! Adds up what the matching of one direction finds, in bounded memory.

use super::elements::Crossing;
use super::lane::Sent;
use super::matching::{Listener, Passage};
use super::packet::Packet;
use crate::segment::{CE, SYN};
use crate::time::{Nanos, seconds};

/// A leg's time is divided into up to so many steps, of about so many packets or more.
const MOST_STEPS: usize = 200;
pub const STEP_PACKETS: usize = 16;
/// The delays' quantiles are of an even sample of about so many.
const MOST_SAMPLES: usize = 1 << 16;

/// Lags are the downstream time less the upstream time, and so include the clocks' offset. They are
/// in seconds beyond the first guess, as times are since the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub first_time: Option<Nanos>,
    /// Each counts segments.
    pub arrived: i64,
    pub lost: i64,
    pub reordered: i64,
    pub duplicated: i64,
    pub marked: i64,
    /// The time and the lag of the quickest in each lane, and of the slowest.
    pub least_in: [Option<(f64, f64)>; 2],
    pub most: Option<(f64, f64)>,
    pub lag_sum: f64,
    pub time_sum: f64,
}

impl Step {
    pub fn least(&self) -> Option<(f64, f64)> {
        self.least_in.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// Something that happened in each lane: without a payload and with one.
pub type ByLane = [i64; 2];

#[derive(Default)]
pub struct Tally {
    /// The upstream time from which times count, and the guess from which lags do.
    pub start: Nanos,
    pub guess: Nanos,
    mss: u32,
    steps_a_second: f64,
    pub steps: Vec<Step>,
    stride: usize,
    until_sample: usize,
    pub samples: Vec<(f64, f64)>,
    /// The segments that arrived.
    pub arrived: ByLane,
    /// The upstream times of the first and the last packet that arrived.
    pub span: Option<(Nanos, Nanos)>,
    /// Downstream packets that were matched, and those between them that were not.
    pub matched: i64,
    pub strangers: i64,
    pub stranger_segments: ByLane,
    /// Those since the last match, which count only if another follows.
    pending: (i64, ByLane),
    latest_order: i64,
    pub bleached: i64,
    pub changed_windows: i64,
    pub lowered_windows: i64,
    /// A sample of those, not scaled.
    pub lowered_to: Vec<u16>,
    /// The first segments of each lane, for measuring what they went through.
    pub crossings: [Vec<Crossing>; 2],
    most_crossings: i64,
}

impl Tally {
    /// `span` is the upstream time in which both captures may have run.
    pub fn new(span: (Nanos, Nanos), guess: Nanos, packets: usize, mss: u32, kept: usize) -> Self {
        let steps = (packets / STEP_PACKETS).clamp(1, MOST_STEPS);
        Self {
            start: span.0,
            guess,
            mss,
            steps_a_second: steps as f64 / seconds((span.1 - span.0).max(1)),
            steps: vec![Step::default(); steps],
            stride: 1 + packets / MOST_SAMPLES,
            most_crossings: kept as i64,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn step(&mut self, time: Nanos) -> &mut Step {
        let at = (seconds(time - self.start) * self.steps_a_second) as usize;
        let last = self.steps.len() - 1;
        &mut self.steps[at.min(last)]
    }

    /// Whether `crossings` has all of a lane.
    pub fn is_whole(&self, lane: usize) -> bool {
        (self.crossings[lane].len() as i64) < self.most_crossings
    }

    #[inline(always)]
    fn compare_headers(&mut self, sent: &Packet, arrival: &Packet) {
        self.bleached += i64::from(sent.ecn() != 0 && arrival.ecn() == 0);
        // A merged packet has the window of any of its parts.
        if sent.window != arrival.window && sent.payload() == arrival.payload() {
            self.changed_windows += 1;
            if arrival.window < sent.window && !sent.has(SYN) {
                self.lowered_windows += 1;
                if self.lowered_to.len() < MOST_SAMPLES {
                    self.lowered_to.push(arrival.window);
                }
            }
        }
    }
}

impl Listener for Tally {
    #[inline(always)]
    fn on_sent(&mut self, sent: &Sent) {
        if sent.order >= self.most_crossings {
            return;
        }
        let lane = usize::from(sent.packet.payload() > 0);
        let (time, mut left) = (seconds(sent.packet.time - self.start), sent.len);
        while left > 0 {
            let bytes = if lane == 1 { left.min(sent.mss) } else { sent.acked };
            self.crossings[lane].push(Crossing::unknown(time, bytes));
            left = left.saturating_sub(sent.mss);
        }
    }

    #[inline(always)]
    fn on_passage(&mut self, &Passage { sent, arrival, new, again, is_head, is_sure }: &Passage) {
        let (own, lane) = (&sent.packet, usize::from(arrival.payload() > 0));
        let (time, count) = (seconds(own.time - self.start), i64::from(new.count_ones()));
        let lag = seconds(arrival.time - own.time - self.guess);
        let (strangers, segments) = std::mem::take(&mut self.pending);
        if self.matched > 0 {
            self.strangers += strangers;
            self.stranger_segments = [0, 1].map(|at| self.stranger_segments[at] + segments[at]);
        }
        self.matched += i64::from(is_head);
        if lane == 1 && again != 0 {
            self.step(own.time).duplicated += i64::from(again.count_ones());
        }
        if new == 0 {
            return;
        }
        self.arrived[lane] += count;
        let (first, last) = self.span.unwrap_or((own.time, own.time));
        self.span = Some((first.min(own.time), last.max(own.time)));
        let (lowest, highest) = (i64::from(new.trailing_zeros()), i64::from(new.ilog2()));
        let is_late = sent.is_first && sent.order + lowest < self.latest_order;
        if lane == 1 {
            self.latest_order = self.latest_order.max(sent.order + highest);
        }
        let step = self.step(own.time);
        step.first_time = Some(step.first_time.map_or(own.time, |first| first.min(own.time)));
        step.arrived += count;
        step.reordered += count * i64::from(is_late);
        step.marked += count * i64::from(lane == 1 && arrival.ecn() == CE && own.ecn() != CE);
        step.lag_sum += count as f64 * lag;
        step.time_sum += count as f64 * time;
        if step.most.is_none_or(|(_, most)| lag > most) {
            step.most = Some((time, lag));
        }
        if is_head {
            if is_sure && step.least_in[lane].is_none_or(|(_, least)| lag < least) {
                step.least_in[lane] = Some((time, lag));
            }
            self.compare_headers(own, arrival);
        }
        for segment in (lowest..=highest).filter(|segment| new >> segment & 1 == 1) {
            if let Some(crossing) = self.crossings[lane].get_mut((sent.order + segment) as usize) {
                crossing.arrive(lag, is_head && segment == lowest);
            }
        }
        if self.until_sample == 0 {
            self.samples.push((time, lag));
            self.until_sample = self.stride;
        }
        self.until_sample -= 1;
    }

    fn on_stranger(&mut self, _: &Packet, bytes: i64, is_head: bool) {
        self.pending.0 += i64::from(is_head);
        self.pending.1[usize::from(bytes > 0)] += (bytes as u32).div_ceil(self.mss).max(1) as i64;
    }
}
