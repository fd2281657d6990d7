//! One pair of ports, with any segments. Eight zero bytes stand for the next packet of a faultless
//! transfer, and each other value for some way to depart from it.
#![no_main]

use flowfit_engine::connections::Connections;
use flowfit_engine::segment::{ACK, Endpoints, SYN, Segment, Timestamps};
use flowfit_engine::seq::Seq;
use flowfit_engine::tables::Rows;
use flowfit_engine::tcp::Analyzer;
use flowfit_engine::time::{LATEST, MILLISECOND, Nanos};

const MSS: u32 = 1000;

/// A few units either way, or for the outermost values a power of two up to `1 << most`.
fn step(byte: u8, unit: u32, most: u32) -> i64 {
    let signed = i64::from(byte as i8);
    match signed.abs() - 96 {
        ..0 => signed * i64::from(unit),
        beyond => signed.signum() << (beyond as u32 * most / 32),
    }
}

#[derive(Default)]
struct Transfer {
    time: Nanos,
    count: i64,
    next: [u32; 2],
    acked: [u32; 2],
}

impl Transfer {
    fn segment(&mut self, dialect: u8, code: [u8; 8]) -> (usize, Segment) {
        let [marks, delay, flags, seq, ack, len, block, other] = code;
        let moved = |from: u32, by: u8| from.wrapping_add(step(by, MSS, 31) as u32);
        let side = usize::from(marks & 1);
        let len = match (len, side) {
            (0, 0) => MSS,
            (0, _) => 0,
            _ => step(len - 1, 37, 32).unsigned_abs().min(u32::MAX.into()) as u32,
        };
        self.count += 1;
        self.time = (self.time + 100_000 + step(delay, 2_000_000, 62)).clamp(0, LATEST);
        let start = moved(self.next[side], seq);
        if seq == 0 || marks & 2 != 0 {
            self.next[side] = start.wrapping_add(len);
        }
        if marks & 4 == 0 && (self.next[1 - side].wrapping_sub(self.acked[side]) as i32) > 0 {
            self.acked[side] = self.acked[side].wrapping_add(MSS);
        }
        let (ack, tick) = (moved(self.acked[side], ack), (self.time / MILLISECOND) as u32);
        let sack = [1, 2, 3, 4].map(|n| {
            let left = moved(ack, block.wrapping_mul(n));
            (Seq(left), Seq(moved(left.wrapping_add(MSS), other)))
        });
        let is_syn = u16::from(flags) & SYN != 0;
        let value = Seq(tick.wrapping_add(step(other, 1, 31) as u32));
        let echo = Seq(tick.wrapping_sub(20 + u32::from(block)));
        let segment = Segment {
            time: self.time,
            frame: self.count,
            seq: Seq(start.wrapping_sub(is_syn.into())),
            ack: Seq(ack),
            len,
            timestamps: (dialect & 1 != 0).then_some(Timestamps { value, echo }),
            sack,
            sack_count: if block == 0 { 0 } else { 1 + (marks >> 3 & 3) },
            flags: ACK ^ u16::from(flags),
            window: if marks & 32 == 0 { 60_000 } else { u16::from(other) << 8 },
            ip_id: if dialect & 2 == 0 { 0 } else { (self.count + step(other, 1, 15)) as u16 },
            hop_digest: (marks >> 7).into(),
            mss: if is_syn { u16::from(other) * 8 } else { 0 },
            window_scale: (is_syn && dialect & 4 != 0).then_some(block % 15),
            sack_permitted: is_syn && dialect & 8 != 0,
            options_cut: dialect & 16 != 0,
            ttl: 60,
            ecn: (marks >> 6 & 1) * 3,
            marks: if dialect & 32 == 0 { 0 } else { other & 15 },
            side: 0,
        };
        (side, segment)
    }
}

fn check(rows: &Rows, packets: usize) {
    assert_eq!(rows.flows.iter().map(|flow| flow.packets).sum::<i64>(), packets as i64);
    for flow in &rows.flows {
        let events = rows.events.iter().filter(|event| event.flow_id == flow.flow_id);
        let retransmitted = events.filter(|event| event.kind.ends_with("retransmission"));
        assert_eq!(flow.retransmitted_segments, Some(retransmitted.count() as i64));
        let shares = [flow.loss_rate, flow.loss_episode_rate, flow.reorder_ratio];
        assert!(shares.iter().flatten().all(|share| (0.0..=1.0).contains(share)), "{flow:?}");
        let sizes = [flow.rtt_min_s, flow.rtt_median_s, flow.goodput_bps, flow.zero_window_s];
        assert!(sizes.iter().flatten().all(|size| size.is_finite() && *size >= 0.0), "{flow:?}");
        assert!(flow.unique_bytes >= 0, "{flow:?}");
    }
    for round in &rows.rounds {
        assert!(round.start_time_ns <= round.end_time_ns, "{round:?}");
        assert!(round.delivered_bytes >= 0 && round.cwnd_segments >= 1.0, "{round:?}");
    }
    // No packet stands for a great many rows.
    assert!(rows.rounds.len() + rows.events.len() + rows.losses.len() <= 100 * packets);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&dialect, codes)) = bytes.split_first() else { return };
    let ends = Endpoints { src_bits: 1, dst_bits: 2, ..Endpoints::default() };
    let mut transfer = Transfer { time: 1 << 50, ..Transfer::default() };
    let mut connections = Connections::new("fuzz");
    let (codes, _) = codes.as_chunks();
    for &code in codes {
        let (side, segment) = transfer.segment(dialect, code);
        connections.add(&[ends, ends.reversed()][side], &segment);
    }
    let (mut analyzer, mut rows, mut is_open) =
        (Analyzer::new("fuzz", true), Rows::default(), true);
    while is_open {
        is_open = connections.end_some();
        for group in std::mem::take(&mut connections.ready) {
            group.batches.iter().for_each(|batch| analyzer.add(batch, &mut rows));
        }
    }
    check(&rows, codes.len());
});
