//! The part of the path that each flow has to itself, at either end.

use super::packet::Header;
use crate::time::{Nanos, Pace};

struct Line {
    pace: Pace,
    delay: Nanos,
    busy_until: Nanos,
}

/// One line for each host. Its queue has no limit, since the flows' windows bound it.
pub struct Access {
    lines: Vec<Line>,
    /// The line of each flow, if some flows share one.
    shared: Option<Vec<usize>>,
    pub keeps_order: bool,
    pub has_queue: bool,
}

impl Access {
    /// From each flow's rate and delay, and the first flow of its host. None if they would do
    /// nothing.
    pub fn new(flows: impl Iterator<Item = (Option<f64>, Nanos)>, hosts: &[usize]) -> Option<Self> {
        let flows: Vec<_> = flows.collect();
        let has_queue = flows.iter().any(|(rate, _)| rate.is_some());
        let are_alike = flows.iter().all(|flow| flow.1 == flows[0].1);
        let lines = flows.iter().map(|&(rate, delay)| Line {
            pace: rate.map(Pace::of).unwrap_or_default(),
            delay,
            busy_until: 0,
        });
        let keeps_order = flows.len() == 1 || (are_alike && !has_queue);
        let matters = has_queue || flows.iter().any(|flow| flow.1 > 0);
        let shared = hosts.iter().copied().ne(0..hosts.len()).then(|| hosts.to_vec());
        matters.then(|| Self { lines: lines.collect(), shared, keeps_order, has_queue })
    }

    #[inline]
    pub fn admit(&mut self, now: Nanos, header: &Header) -> Nanos {
        let flow = header.flow as usize;
        let line = &mut self.lines[self.shared.as_ref().map_or(flow, |lines| lines[flow])];
        if !self.has_queue {
            return now + line.delay;
        }
        line.busy_until = line.busy_until.max(now) + line.pace.time_for(header.bytes);
        line.busy_until + line.delay
    }
}
