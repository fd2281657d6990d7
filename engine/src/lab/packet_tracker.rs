//! What one connection's packets show, to one who sees them leave and arrive.

use super::frame::{self, Body, ETHERNET_BYTES, Packet};
use crate::path::{Contents, Header, Kind};
use crate::ranges::AllRanges;
use crate::scenario::Direction::{self, Forward};
use crate::segment::Segment;
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// Of data packets, since the warm-up.
#[derive(Default)]
pub struct Counts {
    pub sent: i64,
    pub retransmitted: i64,
    pub delivered_retransmissions: i64,
    pub duplicates: i64,
    pub reordered: i64,
}

#[derive(Default)]
pub struct PacketTracker {
    /// The number of the first byte of data.
    base: Seq,
    shifts: [u8; 2],
    serials: [u32; 2],
    /// The end of the data sent so far.
    pub high: Offset,
    /// Data packets since the start.
    pub seen: i64,
    /// The end of the segment that is being timed, and when it was sent.
    timed: Option<(Offset, Nanos)>,
    sent: AllRanges,
    arrived: AllRanges,
    highest_serial: u32,
    pub counts: Counts,
}

impl PacketTracker {
    /// A frame has left a host.
    pub fn admit(
        &mut self,
        now: Nanos,
        flow: u32,
        direction: Direction,
        segment: &Segment,
        frame: Vec<u8>,
    ) -> Packet {
        let (side, kind) = (direction as usize, frame::kind(segment));
        if kind == Kind::Syn {
            self.shifts[side] = segment.window_scale.unwrap_or(0);
            if direction == Forward {
                self.base = segment.data_seq();
            }
        }
        // A SYN's window is not scaled (RFC 7323 section 2.2).
        let shift = if kind == Kind::Syn { 0 } else { self.shifts[side] };
        let window = u32::from(segment.window) << shift;
        let bytes = (frame.len() - ETHERNET_BYTES) as u32;
        let Segment { seq, ack, len: payload, .. } = *segment;
        let offset = if direction == Forward { seq } else { ack }.offset(self.base, self.high);
        // Not by `high`: when a timer on another core sends too, frames can come out of order.
        let is_retransmission = kind == Kind::Data && self.sent.around(offset).is_some();
        if kind == Kind::Data {
            let end = offset + i64::from(payload);
            self.high = self.high.max(end);
            self.sent.insert(offset..end);
            self.seen += 1;
            self.counts.sent += 1;
            self.counts.retransmitted += i64::from(is_retransmission);
            // Karn's rule.
            self.timed = self.timed.or(Some((end, now))).filter(|_| !is_retransmission);
        }
        let body = Body {
            // The FIN has a number too, but is no byte of the stream.
            offset: offset.min(self.high),
            is_retransmission,
            window: (window, shift),
            ..Body::new(frame, self.serials[side], now)
        };
        self.serials[side] = self.serials[side].wrapping_add(1);
        Box::new(Contents { header: Header { flow, kind, bytes, payload, seq, ack, window }, body })
    }

    /// A data packet has reached the receiver.
    pub fn on_arrival(&mut self, packet: &Packet) {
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

    /// An ACK has reached the sender. Once a round trip, it gives an RTT.
    pub fn on_ack(&mut self, now: Nanos, ack: &Packet) -> Option<Nanos> {
        self.timed.take_if(|(end, _)| *end <= ack.body.offset).map(|(_, sent)| now - sent)
    }
}
