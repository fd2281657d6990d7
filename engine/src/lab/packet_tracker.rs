//! What one connection's packets show, to one who sees them leave and arrive.

use super::frame::{Body, Packet};
use crate::path::{Contents, Header, Kind};
use crate::ranges::AllRanges;
use crate::scenario::Role::{self, Sender};
use crate::segment::{ACK, SYN, Segment};
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// Of the sender's data packets, since the warm-up.
#[derive(Default)]
pub struct Counts {
    pub sent: i64,
    pub retransmitted: i64,
    pub delivered_retransmissions: i64,
    pub duplicates: i64,
    pub reordered: i64,
}

/// What one end has sent.
#[derive(Default)]
struct Stream {
    /// The number of its first byte of data.
    base: Seq,
    scale: u8,
    serial: u32,
    high: Offset,
    sent: AllRanges,
}

#[derive(Default)]
pub struct PacketTracker {
    /// By role.
    streams: [Stream; 2],
    /// The number of the sender's first byte as the receiver has it, which a firewall may shift.
    far_base: Seq,
    /// The sender's data packets since the start.
    pub seen: i64,
    /// The end of the segment that is being timed, and when it was sent.
    timed: Option<(Offset, Nanos)>,
    arrived: AllRanges,
    highest_serial: u32,
    pub counts: Counts,
}

impl PacketTracker {
    /// The end of the data that the sender has sent so far.
    pub fn high(&self) -> Offset {
        self.streams[0].high
    }

    /// The shift of a segment's window field (RFC 7323 section 2.2).
    pub fn scale(&mut self, from: Role, segment: &Segment) -> u8 {
        if !segment.has(SYN) {
            return self.streams[from as usize].scale;
        }
        self.streams[from as usize].scale = segment.window_scale.unwrap_or(0);
        if segment.has(ACK) && segment.window_scale.is_none() {
            self.streams[from.peer() as usize].scale = 0;
        }
        0
    }

    /// A packet enters the path, and gets its numbers.
    pub fn admit(&mut self, from: Role, packet: &mut Packet) {
        let Contents { header: Header { kind, seq, ack, payload, .. }, body } = &mut **packet;
        let (high, stream) = (self.high(), &mut self.streams[from as usize]);
        if *kind == Kind::Syn {
            stream.base = *seq + 1;
        }
        (body.serial, stream.serial) = (stream.serial, stream.serial.wrapping_add(1));
        let offset = seq.offset(stream.base, stream.high);
        if *kind != Kind::Data {
            // The FIN has a number too, but is no byte of the stream.
            body.offset =
                high.min(if from == Sender { offset } else { ack.offset(self.far_base, high) });
            return;
        }
        // Not by `high`: when a timer on another core sends too, frames can come out of order.
        let (end, is_retransmission) =
            (offset + i64::from(*payload), stream.sent.around(offset).is_some());
        (body.offset, body.is_retransmission) = (offset, is_retransmission);
        stream.high = stream.high.max(end);
        stream.sent.insert(offset..end);
        if from == Sender {
            self.seen += 1;
            self.counts.sent += 1;
            self.counts.retransmitted += i64::from(is_retransmission);
            // Karn's rule.
            self.timed = self.timed.or(Some((end, body.sent))).filter(|_| !is_retransmission);
        }
    }

    /// A packet of the sender's has reached the receiver.
    pub fn on_arrival(&mut self, packet: &Packet) {
        match packet.header.kind {
            Kind::Syn => self.far_base = packet.header.seq + 1,
            Kind::Data => self.on_data(packet),
            _ => {}
        }
    }

    fn on_data(&mut self, packet: &Packet) {
        let Body { offset, is_retransmission, serial, .. } = packet.body;
        let bytes = offset..offset + i64::from(packet.header.payload);
        self.counts.delivered_retransmissions += i64::from(is_retransmission);
        self.counts.duplicates += i64::from(self.arrived.contains(&bytes));
        self.arrived.insert(bytes);
        if Seq(self.highest_serial).is_after(Seq(serial)) {
            self.counts.reordered += i64::from(!is_retransmission);
        } else {
            self.highest_serial = serial;
        }
    }

    /// An ACK has reached the sender. Returns the bytes that it covers, and once a round trip an RTT.
    pub fn on_ack(&mut self, now: Nanos, ack: &Header) -> (Offset, Option<Nanos>) {
        let covered = ack.ack.offset(self.streams[0].base, self.high()).min(self.high());
        (covered, self.timed.take_if(|(end, _)| *end <= covered).map(|(_, sent)| now - sent))
    }
}
