//! Properties of the readers and the decoder: any bytes are survived, and every frame is counted.

mod common;

use common::{Packet, capture_of, pcap, run, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

fn packets(count: u32) -> Vec<Packet> {
    let packet = |n| Packet {
        time_us: u64::from(n) * 100,
        flags: 0x10,
        seq: n * 10,
        len: 10,
        ..Packet::default()
    };
    (0..count).map(packet).collect()
}

/// The packets in a pcapng file whose clock has the given `if_tsresol`.
fn pcapng(resolution: u8, ticks: &[u64]) -> Vec<u8> {
    let block = |kind: u32, body: Vec<u8>| {
        let length = (body.len() as u32 + 12).to_le_bytes();
        [&kind.to_le_bytes()[..], &length, &body, &length].concat()
    };
    let mut file =
        block(0x0a0d_0d0a, [&[0x4d, 0x3c, 0x2b, 0x1a, 1, 0, 0, 0][..], &[0xff; 8]].concat());
    file.extend(block(1, vec![101, 0, 0, 0, 0, 0, 0, 0, 9, 0, 1, 0, resolution, 0, 0, 0]));
    for (&time, packet) in ticks.iter().zip(packets(ticks.len() as u32)) {
        let words = [0, (time >> 32) as u32, time as u32, 40, 50].map(u32::to_le_bytes);
        file.extend(block(6, [words.concat(), packet.headers()].concat()));
    }
    file
}

/// Pieces of the headers that the decoder knows, so that random frames get far into it.
fn header_piece() -> impl Strategy<Value = Vec<u8>> {
    let ip = |protocol: u8, fragment: u8| {
        vec![0x45, 0, 0, 0, 0, 1, fragment, 0, 9, protocol, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
    };
    let ipv6 = |next: u8| [&[0x60, 0, 0, 0, 0, 0, next, 9][..], &[1; 32]].concat();
    let udp = |port: u16| [ip(17, 0), vec![0, 1], port.to_be_bytes().to_vec(), vec![0; 4]].concat();
    let mut pieces =
        vec![Packet { flags: 0x10, ..Packet::default() }.headers(), ip(4, 0x20), ip(6, 0x20)];
    pieces.extend([4, 6, 41, 47, 51, 97, 115, 137].map(|protocol| ip(protocol, 0)));
    pieces.extend([0, 6, 43, 44, 60].map(ipv6));
    pieces.extend([1701, 2152, 4789, 5247, 6081, 6635, 37008].map(udp));
    let ether_types = [0x0800u16, 0x8100, 0x8847, 0x8864, 0x88be, 0x22eb, 0x0040, 0x8903, 0x8909];
    pieces.extend(ether_types.map(|kind| [&[2; 12][..], &kind.to_be_bytes()].concat()));
    pieces.extend([
        vec![0x34, 0xff, 0, 0, 0, 0, 0, 0],
        vec![0, 0, 12, 0, 3, 0, 0, 0],
        vec![0x88, 1],
        // CAPWAP, whole and as a fragment; TZSP; PPI; Juniper; and NFLOG up to its payload.
        vec![0, 0x10, 3, 0, 0, 0, 0, 0],
        vec![0, 0x10, 2, 0x80, 0, 0, 0, 0],
        vec![1, 0, 0, 7, 1],
        vec![0, 0, 8, 0, 101, 0, 0, 0],
        b"MGC\x82\0\0\x02\0\0\0".to_vec(),
        vec![2, 0, 0, 0, 44, 0, 9, 0],
    ]);
    prop_oneof![3 => select(pieces), 1 => vec(any::<u8>(), 0..12), 1 => vec(0..3u8, 0..12)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_frame_is_counted_once(
        link_type in select(vec![
            0u32, 1, 9, 10, 51, 101, 105, 107, 109, 113, 117, 127, 128, 178, 192, 197, 239, 242, 276,
        ]),
        frames in vec((vec(header_piece(), 0..6), 0..2000u32), 1..60),
    ) {
        let count = frames.len() as i64;
        let rows = run(&pcap(link_type, frames.into_iter().map(|(pieces, cut)| (0, pieces.concat(), cut))));
        let capture = &rows.captures[0];
        prop_assert_eq!(capture.frames, count);
        let in_flows: i64 = rows.flows.iter().map(|flow| flow.packets).sum();
        let elsewhere = capture.other_packets + capture.fragment_packets + capture.skipped_packets;
        prop_assert_eq!(in_flows + elsewhere, count);
    }

    #[test]
    fn a_cut_file_keeps_exactly_its_whole_records(is_pcapng: bool, cut: Index) {
        let (file, header, record) = match is_pcapng {
            true => (pcapng(6, &[1; 20]), 56, 72),
            false => (capture_of(&packets(20)), 24, 56),
        };
        let kept = header + record + cut.index(19 * record);
        let rows = run(&file[..kept]);
        prop_assert_eq!(rows.flows[0].packets as usize, (kept - header) / record);
        let is_clean = (kept - header) % record == 0;
        prop_assert_eq!(rows.inputs[0].status, if is_clean { "ok" } else { "partial" });
    }

    #[test]
    fn a_damaged_file_is_used_or_explained(is_pcapng: bool, damage in vec(any::<(Index, u8)>(), 1..8)) {
        let mut file = if is_pcapng { pcapng(6, &[1, 2, 3, 4]) } else { capture_of(&packets(4)) };
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        let rows = run(&file);
        let input = &rows.inputs[0];
        prop_assert_eq!(input.status == "ok", input.message.is_none());
        prop_assert_eq!(input.status == "rejected", rows.captures.is_empty());
        prop_assert!(input.status != "rejected" || rows.flows.is_empty());
    }

    #[test]
    fn a_pcapng_clock_may_count_in_any_power(is_binary: bool, power in 0..12u32, seconds in 0..1_000_000u64) {
        let (per_second, resolution) = match is_binary {
            true => (1 << (3 * power + 1), 0x80 | (3 * power as u8 + 1)),
            false => (2 * 5 * 10u64.pow(power), power as u8 + 1),
        };
        let rows = run(&pcapng(resolution, &[seconds * per_second + per_second / 2]));
        prop_assert_eq!(rows.flows[0].first_time_ns, seconds as i64 * 1_000_000_000 + 500_000_000);
    }
}
