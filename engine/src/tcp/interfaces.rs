//! Tells whether a connection was recorded at two places on its path, as on both sides of a shaper.
//!
//! Several interfaces may also show one place: a tap has one for each direction, a bond shares the
//! packets out, and a bridge repeats them within microseconds.

use crate::segment::Segment;
use crate::time::{MILLISECOND, Nanos};

/// Interfaces between which no packet is missing are one place, unless packets take this long from
/// one to the other on average.
const NOTABLE_HOLD: Nanos = MILLISECOND;

/// What one interface has shown.
#[derive(Default)]
struct Shown {
    interface: u8,
    has_side: [bool; 2],
    bytes: i64,
    /// The sum of each byte's time since the connection's first segment.
    byte_nanos: i128,
}

#[derive(Default)]
pub struct Interfaces {
    start: Option<Nanos>,
    shown: Vec<Shown>,
}

impl Interfaces {
    pub fn add(&mut self, segments: &[Segment]) {
        for run in segments.chunk_by(|one, next| one.interface() == next.interface()) {
            let (start, interface) = (*self.start.get_or_insert(run[0].time), run[0].interface());
            let known = self.shown.iter().position(|shown| shown.interface == interface);
            let at = known.unwrap_or_else(|| {
                self.shown.reserve_exact(1);
                self.shown.push(Shown { interface, ..Shown::default() });
                self.shown.len() - 1
            });
            let shown = &mut self.shown[at];
            for segment in run {
                shown.has_side[segment.side()] = true;
                shown.bytes += i64::from(segment.len);
                shown.byte_nanos += i128::from(segment.len) * i128::from(segment.time - start);
            }
        }
    }

    /// The one that all of its packets were on.
    pub fn only(&self) -> Option<u8> {
        if let [shown] = &self.shown[..] { Some(shown.interface) } else { None }
    }

    /// The bytes that speak for analysing each interface by itself, or if negative against it.
    /// `unique_bytes` is the length of its two streams.
    pub fn vote(&mut self, unique_bytes: i64) -> i64 {
        let all_bytes: i64 = self.shown.iter().map(|shown| shown.bytes).sum();
        self.shown.sort_by_key(|shown| (shown.has_side != [true; 2], -shown.bytes));
        let [first, second, ..] = &self.shown[..] else { return 0 };
        // A bond shows no packet twice, and nor does a change of route.
        let are_repeated = 2 * (all_bytes - unique_bytes) > second.bytes;
        if first.has_side != [true; 2] || !are_repeated {
            return -all_bytes;
        }
        let differs = |other: &Shown| {
            let hold = (other.byte_nanos - first.byte_nanos) / i128::from(first.bytes.max(1));
            other.bytes != first.bytes || hold.abs() >= NOTABLE_HOLD.into()
        };
        let mut others = self.shown[1..].iter().filter(|other| other.has_side == [true; 2]);
        if others.any(differs) { all_bytes } else { 0 }
    }
}
