//! Transfers with faults of every kind.

use proptest::prelude::*;
use proptest::sample::select;

use super::Packet;

pub const MSS: u32 = 1000;

/// One packet: its delay, side, flags, two small steps, length, window and marks.
pub type Step = (i64, bool, u8, i32, i32, u16, u16, u8);

pub fn step() -> impl Strategy<Value = Step> {
    let delay = prop_oneof![20 => 0..3000i64, 2 => 0..400_000i64, 1 => -5000..0i64];
    let flags = prop_oneof![200 => Just(0x10u8), 8 => Just(0x18), 3 => any::<u8>(), 1 => select(vec![2, 0x12, 0x11])];
    let jump = || prop_oneof![60 => Just(0), 12 => -8..4i32, 1 => any::<i32>()];
    let len = select(vec![1000u16, 1000, 1000, 1000, 1000, 1000, 0, 1, 300, 8000]);
    let window = select(vec![0u16, 2000, 60000, 60000, 60000, 60000, 60000, 60000]);
    (delay, any::<bool>(), flags, jump(), jump(), len, window, any::<u8>())
}

/// A transfer that is roughly right, with faults of every kind in it.
pub fn rough_transfer(steps: &[Step], marks: u8, origins: [u32; 2]) -> Vec<Packet> {
    let (mut time, mut sent, mut acked) = (10_000_000i64, 0u32, 0u32);
    let handshake = [(0, false, 2, 0, 0, 0, 1, 0), (20_000, true, 0x12, 0, 0, 0, 1, 0)];
    let steps = handshake.iter().take(usize::from(marks & 2)).chain(steps);
    let packet =
        |(number, &(delay, from_server, flags, jump, other, len, window, luck)): (usize, &Step)| {
            time += delay;
            let moved = |from: u32, by: i32| from.wrapping_add((by as u32).wrapping_mul(MSS));
            let (mut seq, ack, len) = if from_server {
                acked = if sent > acked + 3 * MSS && luck > 40 { acked + 2 * MSS } else { acked };
                (0, moved(acked, jump), if luck == 0 { len } else { 0 })
            } else {
                sent += if jump == 0 { u32::from(len) } else { 0 };
                (moved(sent.wrapping_sub(len.into()), jump), 0, len)
            };
            seq = seq.wrapping_sub(u32::from(flags & 2 != 0));
            let (own, peer) =
                (origins[usize::from(from_server)], origins[usize::from(!from_server)]);
            let left = moved(ack, other).wrapping_add(peer);
            let tick = (time / 1000) as u32;
            Packet {
                time_us: time as u64,
                from_server,
                flags,
                seq: seq.wrapping_add(own),
                ack: ack.wrapping_add(peer),
                len,
                window,
                ip_id: if marks & 4 != 0 { (number as u16).wrapping_add(other as u16) } else { 0 },
                timestamps: (marks & 1 != 0).then_some((moved(tick, other), tick.wrapping_sub(20))),
                sack: if other != 0 && marks & 8 != 0 {
                    vec![(left, left.wrapping_add(MSS))]
                } else {
                    vec![]
                },
            }
        };
    steps.enumerate().map(packet).collect()
}
