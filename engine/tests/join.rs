//! Properties of matching the packets of two capture points.

mod common;

use std::io::Write;

use common::rough::{MSS, rough_transfer, step};
use common::{Packet, capture_of, seeded};
use flowfit_engine::capture::location::Location;
use flowfit_engine::extract::{Control, Keep, Reading, analyze};
use flowfit_engine::join::{self, Capture, Known, Pair, Relation, Rows, Store};
use proptest::collection::vec;
use proptest::prelude::*;

const DELAY_US: u64 = 5000;
const GAP_US: u64 = 100;

/// The client's direction of the first connection in each, which is given to have a lag and shifts.
fn compare(points: [&[Packet]; 2], lag_us: i64, shifts: [u32; 2]) -> (Relation, Rows) {
    let mut stores = Vec::new();
    let known = [0, 1].map(|at| {
        let (content, mut file) = (capture_of(points[at]), tempfile::NamedTempFile::new().unwrap());
        file.write_all(&content).unwrap();
        let (name, mut rows) = (format!("point {at}"), Default::default());
        analyze(&name, &content[..], &mut rows, &mut Keep { packets: false }, &Control::default())
            .unwrap();
        let first = rows.flows.iter().min_by_key(|flow| (flow.src_port, flow.first_time_ns))?;
        let files = vec![Location::File(file.path().to_owned())];
        let connection_ids = vec![first.connection_id];
        let capture = Capture { name, files, reading: Reading::default(), connection_ids };
        let row = &rows.captures[0];
        stores.push(Store::read(&[capture], &tempfile::tempfile().unwrap().into()).unwrap());
        Some(Known {
            flow_id: first.flow_id,
            mss: Some(MSS),
            window_scale: Some(14),
            has_copies: first.duplicate_packets > 0,
            capture_end: row.last_time_ns?,
        })
    });
    let [Some(up), Some(down)] = known else { return (Relation::Unrelated, Rows::default()) };
    let back = |own: Known| Known { flow_id: own.flow_id ^ 1, ..own };
    let (flows, lags) = ([[up, down], [back(down), back(up)]], [1000 * lag_us, -1000 * lag_us]);
    let pair = Pair { flows, lags, shifts, is_translated: [false; 2] };
    let mut rows = Rows::default();
    (
        join::compare(&[pair], |id| stores.iter().find_map(|store| store.get(id)), &mut rows)
            .unwrap()[0],
        rows,
    )
}

/// What the path does to a segment: nothing, lose it, or hold it for so many others.
fn fate() -> impl Strategy<Value = Option<u64>> {
    prop_oneof![12 => Just(Some(0)), 1 => Just(None), 1 => (1..20u64).prop_map(Some)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn counts_what_the_path_did_however_it_was_offloaded(
        fates in vec(fate(), 40..400), burst in 1..40usize, origin: u32, shift: u32,
        ahead_us in 0..10_000_000_000u64,
    ) {
        let fates: Vec<_> = [Some(0)].into_iter().chain(fates).chain(vec![Some(0); 60]).collect();
        let sent_us = |number: usize| (number / burst * burst) as u64 * GAP_US;
        let data = |number: usize, count: usize, time_us, shift: u32| Packet {
            time_us,
            flags: 0x10,
            seq: origin.wrapping_add(number as u32 * MSS).wrapping_add(shift),
            ack: 1,
            len: count as u16 * MSS as u16,
            window: 1000,
            ip_id: 1 + number as u16,
            timestamps: Some((sent_us(number) as u32, 1)),
            ..Packet::default()
        };
        let firsts = (0..fates.len()).step_by(burst);
        let mut up: Vec<_> = firsts.map(|at| data(at, burst.min(fates.len() - at), sent_us(at), 0)).collect();
        let arrives_us = |number: usize| Some((number as u64 + fates[number]?) * GAP_US + fates[number]?);
        let arrival = |at| Some(data(at, 1, ahead_us + DELAY_US + arrives_us(at)?, shift));
        let mut down: Vec<_> = (0..fates.len()).filter_map(arrival).collect();
        down.sort_by_key(|packet| packet.time_us);
        // An ACK of the first segment only, so that none of the missing ones can have arrived.
        let ack = |time_us, shift: u32| Packet { time_us, from_server: true, flags: 0x10, seq: 1, ack: origin.wrapping_add(MSS).wrapping_add(shift), window: 1000, ip_id: 7, ..Packet::default() };
        let acked_us = 1000 * GAP_US;
        down.push(ack(ahead_us + acked_us, shift));
        up.push(ack(acked_us + DELAY_US, 0));

        let (relation, rows) = compare([&up, &down], ahead_us as i64, [shift, 0]);
        prop_assert_eq!(relation, Relation::Leg);
        let leg = &rows.legs[0];
        let is_late = |&at: &usize| arrives_us(at).is_some_and(|own| (at + 1..fates.len()).filter_map(arrives_us).any(|later| later < own));
        let lost: Vec<i64> = (0..fates.len()).filter(|&at| fates[at].is_none()).map(|at| at as i64).collect();
        prop_assert_eq!(leg.sent_segments, fates.len() as i64);
        prop_assert_eq!(leg.reordered_segments, (0..fates.len()).filter(is_late).count() as i64);
        let found = rows.losses.iter().flat_map(|run| (0..run.segments.unwrap()).map(|at| (run.frame, run.segments_before.unwrap() + at)));
        prop_assert_eq!(found.collect::<Vec<_>>(), lost.iter().map(|&at| (1 + at / burst as i64, at)).collect::<Vec<_>>());
        prop_assert!((leg.delay_min_s.unwrap() - DELAY_US as f64 / 1e6).abs() < 1e-6);
        prop_assert!((leg.clock_offset_s.unwrap() - ahead_us as f64 / 1e6).abs() < 1e-6);
    }

    #[test]
    fn no_count_leaves_its_range_for_any_packets(
        steps in vec((step(), 0..12u8), 1..700), marks: u8, lag_us in -3000..3000i64,
    ) {
        let up = rough_transfer(&steps.iter().map(|each| each.0).collect::<Vec<_>>(), marks, [5, 9]);
        let kept = up.iter().zip(&steps).filter(|(_, step)| step.1 > 0);
        let moved = |(packet, step): (&Packet, &(_, u8))| {
            let late_us = 300 * i64::from(step.1) * if packet.from_server { -1 } else { 1 };
            Packet { time_us: packet.time_us.saturating_add_signed(late_us), ..packet.clone() }
        };
        let mut down: Vec<_> = kept.map(moved).collect();
        down.sort_by_key(|packet| packet.time_us);
        down.extend(up.last().cloned());
        let (_, rows) = compare([&up, &down], lag_us, [0; 2]);
        for leg in &rows.legs {
            prop_assert!(leg.lost_segments + leg.reordered_segments <= leg.sent_segments, "{leg:?}");
            prop_assert!(leg.lost_acks <= Some(leg.sent_acks) && leg.start_time_ns <= leg.end_time_ns, "{leg:?}");
            let delays = [leg.delay_median_s, leg.delay_p90_s, leg.delay_p99_s, leg.delay_min_s, leg.delay_max_s];
            prop_assert!(delays[..3].is_sorted() && delays.iter().flatten().all(|delay| (0.0..1e3).contains(delay)), "{leg:?}");
        }
        for element in &rows.elements {
            let values = [element.rate_bps, element.delay_s, element.burst_bytes, element.buffer_segments, element.loss_share];
            prop_assert!(values.iter().flatten().all(|value| value.is_finite() && *value >= 0.0), "{element:?}");
        }
    }
}
