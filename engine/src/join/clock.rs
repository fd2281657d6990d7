//! Relates the clocks of two capture points.
//!
//! The quickest packets of a direction took the same time, so their lags lie on a line whose slope
//! is the clocks' drift (Moon, Skelly and Towsley, "Estimation and Removal of Clock Skew from
//! Network Delay Measurements"). The two directions' lines lie a round trip apart, and the offset
//! is taken to be halfway between them (Paxson, "On Calibrating Measurements of Packet Transit
//! Times").

use super::statistics::quantile;

/// NTP slews a clock by up to 500 ppm (RFC 5905), and a crystal is better. A steeper line is a
/// queue.
const MOST_DRIFT: f64 = 1e-3;
/// A drift is known if it is this certain, from so many points.
const DRIFT_ERROR: f64 = 3e-5;
const FEWEST_POINTS: usize = 4;
/// In less time than this, no drift matters.
const SHORTEST_S: f64 = 1.0;
/// Timestamps are no better than this.
const RESOLUTION_S: f64 = 1e-6;
/// Rounding to microseconds lets the times of a capture and its copy differ by this much.
pub const ROUNDING_S: f64 = 2e-6;
/// Busy hosts stamp packets this much too late.
pub const JITTER_S: f64 = 1e-3;

/// A time on the first point's clock, and what the second clock seemed to be ahead then.
pub type Point = (f64, f64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    /// How much faster the second clock runs.
    pub drift: Option<f64>,
    /// How far it is ahead at the time 0. None if only one direction is known, or if it was set.
    pub offset_s: Option<f64>,
    /// The least time to the second point and back.
    pub round_trip_s: Option<f64>,
}

impl Clock {
    /// `out` has the quickest packets from the first point to the second, which seem too far ahead
    /// by their delay, and `back` those of the other direction. Both are in time order.
    pub fn of(out: &[Point], back: &[Point]) -> Self {
        let mirrored: Vec<Point> = back.iter().map(|&(time, ahead)| (time, -ahead)).collect();
        let slopes = [slope(out), slope(&mirrored).map(|(error, slope)| (error, -slope))];
        let best = slopes.into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0));
        let drift = best.map(|(_, slope)| slope);
        let least = |points: &[Point], slope: f64| {
            points.iter().map(|(time, lag)| lag - slope * time).min_by(f64::total_cmp)
        };
        let rate = drift.unwrap_or(0.0);
        let Some((there, again)) = least(out, rate).zip(least(&mirrored, -rate)) else {
            return Self { drift, offset_s: None, round_trip_s: None };
        };
        // Packets that crossed at about the same time show the round trip whatever the clocks do.
        let (whole_s, local_s) = (there + again, local_round_trip(out, &mirrored));
        match whole_s < local_s.min(local_s / 2.0) - JITTER_S && has_step(out, &mirrored, local_s) {
            true => Self { drift: None, offset_s: None, round_trip_s: Some(local_s) },
            false => {
                Self { drift, offset_s: Some((there - again) / 2.0), round_trip_s: Some(whole_s) }
            }
        }
    }
}

/// The error and the slope of the line that lies under all points and closest to them.
fn slope(points: &[Point]) -> Option<(f64, f64)> {
    if points.len() < FEWEST_POINTS || points[points.len() - 1].0 - points[0].0 < SHORTEST_S {
        return None;
    }
    let mut hull: Vec<Point> = Vec::new();
    for &point in points {
        while let [.., a, b] = hull[..]
            && (b.0 - a.0) * (point.1 - a.1) <= (b.1 - a.1) * (point.0 - a.0)
        {
            hull.pop();
        }
        hull.push(point);
    }
    let middle = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
    let edge = hull.windows(2).find(|edge| edge[1].0 >= middle && edge[1].0 > edge[0].0)?;
    let ((from, low), (to, high)) = (edge[0], edge[1]);
    let slope = (high - low) / (to - from);
    // The line rests on two points. Others must lie near it, before the middle and after.
    let height = |half: &[Point]| {
        let mut heights: Vec<f64> = half.iter().map(|p| p.1 - low - slope * (p.0 - from)).collect();
        let share = 0.25f64.max(1.0 / (half.len() - 1) as f64);
        quantile(&mut heights, share).unwrap_or(f64::INFINITY)
    };
    let (early, late) = points.split_at(points.len() / 2);
    let span = points[points.len() - 1].0 - points[0].0;
    let error = (height(early).max(height(late)) + RESOLUTION_S) / span;
    (slope.abs() <= MOST_DRIFT && error <= DRIFT_ERROR.max(slope.abs() / 4.0))
        .then_some((error, slope))
}

/// For each point of one direction, its sum with the nearest of the other.
fn local_sums<'a>(out: &'a [Point], back: &'a [Point]) -> impl Iterator<Item = f64> + 'a {
    out.iter().map(|&(time, lag)| {
        let after = back.partition_point(|point| point.0 < time);
        let near = back[after.saturating_sub(1)..back.len().min(after + 1)].iter();
        // The larger, since a step of the clock may lie between it and one of them.
        lag + near.map(|point| point.1).fold(f64::NEG_INFINITY, f64::max)
    })
}

fn local_round_trip(out: &[Point], back: &[Point]) -> f64 {
    let mut sums: Vec<f64> = local_sums(out, back).collect();
    quantile(&mut sums, 0.05).unwrap_or(0.0)
}

/// A queue raises the lags of one direction. Only a clock lowers those of the other by as much.
fn has_step(out: &[Point], back: &[Point], round_trip_s: f64) -> bool {
    let halves = |points: &[Point], at: f64| {
        let (before, after) = points.split_at(points.partition_point(|point| point.0 < at));
        let least = |part: &[Point]| part.iter().map(|point| point.1).min_by(f64::total_cmp);
        least(after).zip(least(before)).map_or(0.0, |(after, before)| after - before)
    };
    let least_s = round_trip_s.max(0.0) / 4.0 + JITTER_S;
    round_trip_s < 0.0
        || out.iter().any(|&(at, _)| {
            let (there, again) = (halves(out, at), halves(back, at));
            there * again < 0.0 && there.abs().min(again.abs()) > least_s
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A queue stands in one direction from the second point on.
    fn points(offset_s: f64, drift: f64, delay_s: f64, queue_s: f64) -> [Vec<Point>; 2] {
        let times = || (0..50).map(|step| f64::from(step) / 5.0);
        let wait = |time: f64| if time > 0.0 { queue_s * (1.0 + time % 3.0) } else { 0.0 };
        [
            times().map(|time| (time, offset_s + drift * time + delay_s + wait(time))).collect(),
            times().map(|time| (time, offset_s + drift * time - delay_s)).collect(),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn finds_the_offset_and_drift_beside_a_standing_queue(
            offset_s in -30.0..30.0, drift in -5e-4..5e-4, delay_s in 1e-4..0.3, queue_s in 0.0..1.0,
        ) {
            let [out, back] = points(offset_s, drift, delay_s, queue_s);
            let clock = Clock::of(&out, &back);
            prop_assert!((clock.drift.unwrap() - drift).abs() < 1e-9);
            prop_assert!((clock.offset_s.unwrap() - offset_s).abs() < 1e-8);
            prop_assert!((clock.round_trip_s.unwrap() - 2.0 * delay_s).abs() < 1e-8);
        }

        #[test]
        fn a_clock_that_is_set_gives_no_offset(step_s in 0.05..5.0f64, is_back: bool, at in 1.0..9.0) {
            let step_s = if is_back { -step_s } else { step_s };
            let stepped = |(time, ahead): Point| (time, ahead + if time > at { step_s } else { 0.0 });
            let [out, back] = points(1.0, 0.0, 0.02, 0.0).map(|all| all.into_iter().map(stepped).collect::<Vec<_>>());
            let clock = Clock::of(&out, &back);
            prop_assert_eq!(clock.offset_s, None);
            prop_assert!((clock.round_trip_s.unwrap() - 0.04).abs() < 1e-9);
        }
    }
}
