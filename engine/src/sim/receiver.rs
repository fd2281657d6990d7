//! The receiving end of a connection. Its application reads at once, so its window is constant.

use super::segment::{Body, Packet, Sack, Stream};
use crate::path::{Contents, Kind};
use crate::ranges::AllRanges;
use crate::scenario::Flow;
use crate::time::{NEVER, Nanos};

#[derive(Default)]
pub struct Arrivals {
    pub retransmissions: i64,
    pub duplicates: i64,
    pub reordered: i64,
}

pub struct Receiver {
    stream: Stream,
    window: u32,
    ack_delay: Option<Nanos>,
    most_blocks: usize,
    dsack: bool,
    /// The first segment that is missing, and those beyond it that are not.
    next: i64,
    beyond: AllRanges,
    /// A segment of each block that was last reported, the latest first.
    reported: [i64; 4],
    last_ack: i64,
    echo: Nanos,
    highest_serial: u32,
    serial: u32,
    /// When the ACK that is being held back is due.
    pub deadline: Nanos,
    pub arrivals: Arrivals,
}

impl Receiver {
    pub fn new(stream: Stream, settings: &Flow) -> Self {
        Self {
            stream,
            window: settings.receive_window_bytes,
            ack_delay: settings.delayed_acks.then_some(settings.ack_delay),
            most_blocks: if settings.sack { 4 - usize::from(settings.timestamps) } else { 0 },
            dsack: settings.dsack,
            next: 0,
            beyond: AllRanges::default(),
            reported: [-1; 4],
            last_ack: 0,
            echo: 0,
            highest_serial: 0,
            serial: 0,
            deadline: NEVER,
            arrivals: Arrivals::default(),
        }
    }

    /// The answer to a packet, if one is due at once.
    #[inline]
    pub fn on_packet(&mut self, now: Nanos, packet: &Packet) -> Option<Packet> {
        let Body { number, sent, .. } = packet.body;
        // RFC 7323 section 4.3.
        if number <= self.last_ack {
            self.echo = self.echo.max(sent);
        }
        match packet.header.kind {
            Kind::Data => self.on_data(now, &packet.body),
            Kind::Syn | Kind::Fin => Some(self.answer(now, packet.header.kind)),
            Kind::Ack | Kind::Cross => None,
        }
    }

    #[inline]
    fn on_data(&mut self, now: Nanos, body: &Body) -> Option<Packet> {
        self.arrivals.retransmissions += i64::from(body.is_retransmission);
        if (body.serial.wrapping_sub(self.highest_serial) as i32) < 0 {
            self.arrivals.reordered += i64::from(!body.is_retransmission);
        } else {
            self.highest_serial = body.serial;
        }
        if body.number != self.next || self.beyond.bytes() > 0 {
            return Some(self.on_disorder(now, body.number));
        }
        self.next += 1;
        match self.ack_delay {
            Some(delay) if self.deadline == NEVER => {
                self.deadline = now + delay;
                None
            }
            _ => Some(self.answer(now, Kind::Ack)),
        }
    }

    /// RFC 5681 section 4.2: such a segment is acknowledged at once.
    fn on_disorder(&mut self, now: Nanos, number: i64) -> Packet {
        let is_duplicate = number < self.next || self.beyond.around(number).is_some();
        if is_duplicate {
            self.arrivals.duplicates += 1;
        } else if number == self.next {
            self.next = self.beyond.around(number + 1).map_or(number + 1, |block| block.end);
            self.beyond.remove_below(self.next);
        } else {
            self.beyond.insert(number..number + 1);
        }
        let mut ack = self.answer(now, Kind::Ack);
        if self.most_blocks > 0 {
            let sack = self.report(number, is_duplicate && self.dsack);
            let blocks = sack.blocks().count() as u32 + u32::from(sack.duplicate.is_some());
            if blocks > 0 {
                ack.header.bytes += 4 + 8 * blocks;
                ack.body.sack = Some(Box::new(sack));
            }
        }
        ack
    }

    /// RFC 2018 section 4: the block of the segment that has just come, then the latest others.
    fn report(&mut self, number: i64, as_duplicate: bool) -> Sack {
        let mut sack = Sack { duplicate: as_duplicate.then_some(number), ..Sack::default() };
        let earlier = std::mem::replace(&mut self.reported, [-1; 4]);
        let mut count = 0;
        for member in [number].into_iter().chain(earlier) {
            let block = self.beyond.around(member).filter(|block| !sack.blocks.contains(block));
            if let Some(block) = block.filter(|_| count < self.reported.len()) {
                (self.reported[count], sack.blocks[count]) = (member, block);
                count += 1;
            }
        }
        sack.blocks[self.most_blocks - usize::from(as_duplicate)..].fill(0..0);
        sack
    }

    #[inline]
    pub fn answer(&mut self, now: Nanos, kind: Kind) -> Packet {
        let stream = &self.stream;
        let (seq, ack) = match kind {
            Kind::Syn => (stream.first[1], stream.seq(0)),
            _ => (stream.first[1] + 1, stream.seq(self.next) + u32::from(kind == Kind::Fin)),
        };
        let body = Body { echo: self.echo, ..Body::new(self.next, now, self.serial) };
        self.serial = self.serial.wrapping_add(1);
        if kind != Kind::Syn {
            (self.deadline, self.last_ack) = (NEVER, self.next);
        }
        Box::new(Contents { header: stream.header(kind, seq, ack, self.window), body })
    }
}
