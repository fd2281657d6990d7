//! What is kept of a segment for matching it, in 32 bytes.

use bytemuck::{Pod, Zeroable};

use crate::segment::{ACK, FIN, RST, SYN, Segment};
use crate::seq::Seq;
use crate::time::Nanos;

/// These flags are the same in every record of a packet, however it was split or merged.
const KEPT_FLAGS: u16 = FIN | SYN | RST | ACK;
/// The layout of [`Packet::bits`], from the lowest: a size, the flags, ECN, and two marks.
const SIZE_BITS: u32 = 23;
const SIZE: u32 = (1 << SIZE_BITS) - 1;
const ECN_SHIFT: u32 = SIZE_BITS + 5;
const HAS_DATA: u32 = 1 << 30;
const HAS_STAMP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Packet {
    pub time: Nanos,
    /// Wireshark, too, counts frames in 32 bits.
    pub frame: u32,
    seq: u32,
    ack: u32,
    stamp: u32,
    /// The size is the payload's. With none, it is a digest of the SACK blocks' lengths.
    bits: u32,
    pub ip_id: u16,
    pub window: u16,
}

impl Packet {
    #[inline(always)]
    pub fn of(segment: &Segment) -> Self {
        let lengths = segment.sack_blocks().iter().map(|&(left, right)| (right - left) as u32);
        let size = match segment.len {
            0 => lengths.fold(0u32, |digest, len| digest.wrapping_mul(31).wrapping_add(len)) & SIZE,
            len => len.min(SIZE) | HAS_DATA,
        };
        Self {
            time: segment.time,
            frame: segment.frame as u32,
            seq: segment.seq.0,
            ack: if segment.has(ACK) { segment.ack.0 } else { 0 },
            stamp: segment.timestamps.map_or(0, |stamps| stamps.value.0),
            bits: size
                | u32::from(segment.flags & KEPT_FLAGS) << SIZE_BITS
                | u32::from(segment.ecn & 3) << ECN_SHIFT
                | if segment.timestamps.is_some() { HAS_STAMP } else { 0 },
            ip_id: segment.ip_id,
            window: segment.window,
        }
    }

    /// With its numbers as they were before a device added `shifts` to them.
    pub fn unshifted(mut self, shifts: [u32; 2]) -> Self {
        self.seq = self.seq.wrapping_sub(shifts[0]);
        self.ack = self.ack.wrapping_sub(if self.has(ACK) { shifts[1] } else { 0 });
        self
    }

    /// The number of its first byte of payload.
    pub fn seq(&self) -> Seq {
        Seq(self.seq) + u32::from(self.has(SYN))
    }

    pub fn ack(&self) -> Option<Seq> {
        self.has(ACK).then_some(Seq(self.ack))
    }

    /// The value of its timestamps option.
    pub fn stamp(&self) -> Option<u32> {
        (self.bits & HAS_STAMP != 0).then_some(self.stamp)
    }

    pub fn payload(&self) -> u32 {
        if self.bits & HAS_DATA != 0 { self.bits & SIZE } else { 0 }
    }

    /// For a packet with no payload.
    pub fn sack_digest(&self) -> u32 {
        self.bits & SIZE
    }

    pub fn flags(&self) -> u16 {
        (self.bits >> SIZE_BITS) as u16 & KEPT_FLAGS
    }

    pub fn has(&self, flags: u16) -> bool {
        self.flags() & flags != 0
    }

    pub fn ecn(&self) -> u8 {
        (self.bits >> ECN_SHIFT) as u8 & 3
    }
}
