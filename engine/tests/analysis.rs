//! Properties of the TCP analysis that hold for any packets at all.

mod common;

use common::rough::{MSS, rough_transfer, step};
use common::{Packet, capture_of, run, seeded};
use flowfit_engine::seq::Seq;
use flowfit_engine::tables::Rows;
use proptest::collection::vec;
use proptest::prelude::*;

fn count(rows: &Rows, flow_id: i64, kinds: &[&str]) -> i64 {
    rows.events.iter().filter(|e| e.flow_id == flow_id && kinds.contains(&e.kind)).count() as i64
}

/// First transmissions with counting IP ids, arriving in the given order, and no ACKs.
fn arrivals(order: &[u32]) -> Vec<Packet> {
    let all = (0..20).chain(order.iter().map(|place| place + 20)).zip(0..);
    let packet = |(n, time_us): (u32, u64)| Packet {
        time_us,
        flags: 0x10,
        seq: n * MSS,
        len: 1000,
        window: 1,
        ip_id: 1 + n as u16,
        ..Packet::default()
    };
    all.map(packet).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn distance_undoes_addition_across_the_wrap(start: u32, step in 0..1u32 << 31) {
        prop_assert_eq!((Seq(start) + step) - Seq(start), i64::from(step));
        prop_assert_eq!((Seq(start) + step).is_after(Seq(start)), step > 0);
        prop_assert!(!Seq(start).is_after(Seq(start) + step));
    }

    #[test]
    fn an_offset_is_recovered_from_any_near_one(base: u32, offset in -1i64 << 40..1 << 40, error: i32) {
        let on_wire = Seq((i64::from(base) + offset) as u32);
        prop_assert_eq!(on_wire.offset(Seq(base), offset - i64::from(error)), offset);
    }

    #[test]
    fn every_count_can_be_traced_to_events(steps in vec(step(), 1..700), marks: u8) {
        let rows = run(&capture_of(&rough_transfer(&steps, marks, [0, 0])));
        for flow in &rows.flows {
            let events = |kinds| count(&rows, flow.flow_id, kinds);
            prop_assert_eq!(flow.retransmitted_segments, Some(events(&["retransmission", "spurious_retransmission"])));
            prop_assert_eq!(flow.spurious_retransmissions.unwrap_or(0), events(&["spurious_retransmission"]));
            prop_assert_eq!(flow.reordered_segments, Some(events(&["reordered"])));
            prop_assert_eq!(flow.fast_retransmit_episodes.unwrap_or(0), events(&["fast_recovery"]));
            prop_assert_eq!(flow.timeout_episodes, Some(events(&["timeout_recovery"])));
            prop_assert_eq!(flow.duplicate_packets, events(&["capture_duplicate"]));
            prop_assert_eq!(flow.unknown_segments, events(&["unknown"]));
        }
        prop_assert!(rows.events.iter().all(|event| !event.evidence.is_empty() && event.frame > 0));
        prop_assert!(rows.events.iter().all(|e| rows.flows.iter().any(|f| f.flow_id == e.flow_id)));
    }

    #[test]
    fn no_statistic_leaves_its_range(steps in vec(step(), 1..700), marks: u8) {
        let rows = run(&capture_of(&rough_transfer(&steps, marks, [0, 0])));
        for flow in &rows.flows {
            let shares = [flow.loss_rate, flow.loss_episode_rate, flow.reorder_ratio];
            prop_assert!(shares.iter().flatten().all(|share| (0.0..=1.0).contains(share)), "{flow:?}");
            let sizes = [flow.rtt_min_s, flow.rtt_median_s, flow.goodput_bps, flow.zero_window_s];
            prop_assert!(sizes.iter().flatten().all(|size| size.is_finite() && *size >= 0.0), "{flow:?}");
            prop_assert!(flow.unique_bytes >= 0);
            let rounds: Vec<_> = rows.rounds.iter().filter(|round| round.flow_id == flow.flow_id).collect();
            prop_assert!(rounds.windows(2).all(|pair| pair[0].end_time_ns <= pair[1].start_time_ns));
            for round in rounds {
                prop_assert!(round.start_time_ns <= round.end_time_ns && round.delivered_bytes >= 0, "{round:?}");
                prop_assert!(round.cwnd_segments >= 1.0 && round.rtt_s.is_none_or(|rtt| rtt >= 0.0), "{round:?}");
            }
        }
    }

    #[test]
    fn the_initial_sequence_numbers_change_nothing(steps in vec(step(), 1..300), marks: u8, before_wrap in 0..200_000u32, other: u32) {
        let [low, wrapping] = [[1 << 20, 1 << 24], [before_wrap.wrapping_neg(), other]]
            .map(|origins| run(&capture_of(&rough_transfer(&steps, marks, origins))))
            // The landmarks are those numbers themselves.
            .map(|mut rows| { rows.evidence.landmarks.clear(); rows });
        prop_assert_eq!(low, wrapping);
    }

    #[test]
    fn reordering_metrics_follow_their_definitions(order in Just((0..24).collect::<Vec<u32>>()).prop_shuffle()) {
        let rows = run(&capture_of(&arrivals(&order)));
        // RFC 4737 sections 3.3, 4.2.3 and 5.3.
        let expected: Vec<_> = (0..order.len()).filter_map(|i| {
            let first_higher = order[..i].iter().position(|&other| other > order[i])?;
            let n = order[..i].iter().rev().take_while(|&&other| other > order[i]).count();
            Some((21 + i as i64, Some((i - first_higher) as i64), Some(n as i64)))
        }).collect();
        let found: Vec<_> = rows.events.iter().map(|e| (e.frame, e.extent, e.n_reordering)).collect();
        prop_assert_eq!(rows.flows[0].reorder_ratio, Some(expected.len() as f64 / 44.0));
        prop_assert_eq!(found, expected);
        // RFC 5236 section 3: the receive index less the sequence number.
        for row in &rows.densities {
            let displaced = order.iter().zip(0..).filter(|&(&sent, index)| index - i64::from(sent) == row.displacement);
            prop_assert_eq!(row.packets, displaced.count() as i64 + if row.displacement == 0 { 20 } else { 0 });
        }
        prop_assert_eq!(rows.densities.iter().map(|row| row.packets).sum::<i64>(), 44);
    }
}

#[test]
fn a_wait_of_decades_for_an_ack_is_accounted_for() {
    let late_us = 2_000_000_000_000_000;
    let plain = Packet { flags: 0x18, window: 60_000, ..Packet::default() };
    let packets = [
        Packet { len: 100, ..plain.clone() },
        Packet { time_us: late_us, from_server: true, flags: 0x10, ack: 100, ..plain.clone() },
        Packet { time_us: late_us + 10, seq: 100, len: 1460, ..plain },
    ];
    let spent_s: f64 = run(&capture_of(&packets)).connections.iter().map(|c| c.duration_s).sum();
    assert!((spent_s - 2e9).abs() < 1.0, "{spent_s}");
}
