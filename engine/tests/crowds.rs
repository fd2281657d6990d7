//! Very many connections, of which only those that are still in use may keep their memory.

use flowfit_engine::connections::Connections;
use flowfit_engine::decode::Headers;
use flowfit_engine::segment::{ACK, Endpoints, RST, SYN, Segment, Timestamps};
use flowfit_engine::seq::Seq;
use flowfit_engine::time::SECOND;

struct Link {
    connections: Connections,
    frame: i64,
    ended: i64,
}

impl Link {
    fn new() -> Self {
        Self { connections: Connections::new("test"), frame: 0, ended: 0 }
    }

    fn send(&mut self, time_s: i64, client: u32, flags: u16, len: u32) -> i64 {
        self.frame += 1;
        let ends = Endpoints { src_bits: client.into(), dst_port: 80, ..Endpoints::default() };
        let time = time_s * SECOND;
        let segment = Segment { time, frame: self.frame, flags, len, ..Segment::default() };
        let flow_id = self.connections.add(&ends, &segment);
        for group in std::mem::take(&mut self.connections.ready) {
            self.ended += group.batches.iter().filter(|batch| batch.is_last).count() as i64;
        }
        flow_id
    }
}

#[test]
fn a_flood_of_syns_ends_its_own_connections_and_no_transfer() {
    let mut link = Link::new();
    let transfer = link.send(0, 0, ACK, 100);
    (1..=600_000).for_each(|client| _ = link.send(1, client, SYN, 0));
    let open = 600_001 - link.ended;
    assert!((249_000..=251_000).contains(&open), "{open}");
    assert_eq!(link.send(2, 0, ACK, 100), transfer);
}

#[test]
fn in_a_crowd_only_hours_of_silence_end_a_transfer() {
    let mut link = Link::new();
    (0..300_000).for_each(|client| _ = link.send(0, client, ACK, 100));
    (300_000..400_000).for_each(|client| _ = link.send(7000, client, ACK, 100));
    assert_eq!(link.ended, 0);
    (400_000..800_000).for_each(|client| _ = link.send(8000, client, ACK, 100));
    assert_eq!(link.ended, 300_000);
}

#[test]
fn long_connections_that_have_closed_linger_in_smaller_numbers() {
    let mut link = Link::new();
    for client in 0..4000 {
        (0..300).for_each(|_| _ = link.send(0, client, ACK, 100));
        link.send(0, client, RST, 0);
    }
    assert!((1000..2000).contains(&link.ended), "{}", link.ended);
}

#[test]
fn segments_that_are_filed_together_find_a_connection_that_one_of_them_opened() {
    let headers = |(frame, (client, flags, seq)): (i64, (u32, u16, u32))| Headers {
        protocol: Some(6),
        datagram: None,
        endpoints: Endpoints { src_bits: client.into(), dst_port: 80, ..Endpoints::default() },
        segment: Segment { frame, flags, seq: Seq(seq), ..Segment::default() },
    };
    let packets =
        [(1, SYN, 0), (2, SYN, 0), (1, ACK, 1), (1, SYN, 1 << 30), (1, ACK, 1), (2, ACK, 1)];
    let mut connections = Connections::new("test");
    connections.add_all(&(1..).zip(packets).map(headers).collect::<Vec<_>>());
    connections.end_some();
    let batches = connections.ready.iter().flat_map(|group| &group.batches);
    let mut frames: Vec<Vec<i64>> =
        batches.map(|batch| batch.segments.iter().map(|s| s.frame).collect()).collect();
    frames.sort();
    assert_eq!(frames, [[1, 3], [2, 6], [4, 5]]);
}

#[test]
fn in_a_throng_segments_wait_on_the_disk_and_come_back_whole_and_in_order() {
    const CLIENTS: u32 = 17_000;
    let segment = |client: u32, turn: u32| {
        let (frame, seq) = (i64::from(turn * CLIENTS + client), Seq(turn));
        Segment {
            time: frame,
            frame,
            seq,
            flags: ACK,
            len: 1,
            ttl: turn as u8,
            timestamps: Some(Timestamps { value: seq, echo: Seq(client) }),
            window_scale: Some(7),
            ..Segment::default()
        }
    };
    // The first is busy, and is handed on before the end.
    let turns = |client: u32| if client == 0 { 5000 } else { 30 + client % 20 };
    let (mut connections, mut found) =
        (Connections::new("test"), vec![Vec::new(); CLIENTS as usize]);
    let mut take = |connections: &mut Connections| {
        let batches = std::mem::take(&mut connections.ready).into_iter().flat_map(|g| g.batches);
        let mut handed = 0;
        for batch in batches {
            handed += batch.segments.len();
            found[batch.identity.endpoints.src_bits as usize].extend(batch.segments);
        }
        handed
    };
    for turn in 0..turns(0) {
        for client in (0..if turn < 50 { CLIENTS } else { 1 }).filter(|&c| turn < turns(c)) {
            let ends = Endpoints { src_bits: client.into(), dst_port: 80, ..Endpoints::default() };
            connections.add(&ends, &segment(client, turn));
        }
    }
    assert!((4096..5000).contains(&take(&mut connections)));
    while connections.end_some() {
        take(&mut connections);
    }
    take(&mut connections);
    connections.finish().unwrap();
    for (client, segments) in (0..).zip(found) {
        assert!(segments.into_iter().eq((0..turns(client)).map(|turn| segment(client, turn))));
    }
}
