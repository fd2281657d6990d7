//! The receiving half of an endpoint: what has arrived, and what its ACKs say of that.

mod acks;
mod buffer;

use std::ops::Range;

use self::acks::AckTimer;
use self::buffer::Buffer;
use super::segment::{Packet, Purpose, Sack};
use crate::application::Application;
use crate::path::Ecn;
use crate::ranges::AllRanges;
use crate::scenario::{Flow, Role};
use crate::time::{NEVER, Nanos};

#[derive(Default)]
pub struct Arrivals {
    pub retransmissions: i64,
    pub duplicates: i64,
    pub reordered: i64,
}

pub struct Receiver {
    role: Role,
    most_blocks: usize,
    dsack: bool,
    /// The first byte that is missing, and those beyond it that are not.
    pub next: i64,
    beyond: AllRanges,
    /// A byte of each block that was last reported, the latest first.
    reported: [i64; 4],
    /// What the next ACK is to report.
    pub sack: Option<Box<Sack>>,
    /// A segment was out of order or marked, and is acknowledged at once (RFC 5681 section 4.2).
    is_urgent: bool,
    /// ACKs echo a congestion mark until the sender says that it has reduced its window.
    pub echoes_mark: bool,
    pub last_ack: i64,
    highest_serial: u32,
    acks: AckTimer,
    buffer: Buffer,
    /// When an application that has left something unread next reads.
    next_read: Nanos,
    pub arrivals: Arrivals,
}

impl Receiver {
    pub fn new(settings: &Flow, role: Role) -> Self {
        Self {
            role,
            most_blocks: if settings.sack { 4 - usize::from(settings.timestamps) } else { 0 },
            dsack: settings.dsack,
            next: 0,
            beyond: AllRanges::default(),
            reported: [-1; 4],
            sack: None,
            is_urgent: false,
            echoes_mark: false,
            last_ack: 0,
            highest_serial: 0,
            acks: AckTimer::new(settings),
            buffer: Buffer::new(settings),
            next_read: NEVER,
            arrivals: Arrivals::default(),
        }
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        self.acks.deadline.min(self.next_read)
    }

    /// Take a data segment, and say whether an ACK is due at once.
    #[inline]
    pub fn on_data(&mut self, now: Nanos, packet: &Packet, application: &mut Application) -> bool {
        let (header, body) = (&packet.header, &packet.body);
        self.arrivals.retransmissions += i64::from(body.is_retransmission);
        if (body.serial.wrapping_sub(self.highest_serial) as i32) < 0 {
            self.arrivals.reordered += i64::from(!body.is_retransmission);
        } else {
            self.highest_serial = body.serial;
        }
        if header.ecn == Ecn::Marked || body.has_cwr {
            (self.echoes_mark, self.is_urgent) = (header.ecn == Ecn::Marked, true);
        }
        let end = body.offset + i64::from(header.payload);
        if body.offset == self.next && self.beyond.bytes() == 0 {
            self.next = end;
            self.acks.on_segment(now, header.payload, header.is_pushed);
            self.buffer.on_segment(now, header.payload, end, body.echo);
        } else {
            self.on_disorder(now, body.offset..end, body.echo);
        }
        if header.is_joined {
            return false;
        }
        let read_before = self.buffer.read;
        self.read(now, application);
        let keeps_up =
            self.buffer.read > read_before || self.buffer.keeps_up(self.next, self.last_ack);
        std::mem::take(&mut self.is_urgent)
            || self.acks.is_due(now, keeps_up, self.next_read == NEVER)
    }

    fn on_disorder(&mut self, now: Nanos, bytes: Range<i64>, echo: Nanos) {
        let payload = (bytes.end - bytes.start) as u32;
        let is_duplicate = bytes.end <= self.next || self.beyond.contains(&bytes);
        if is_duplicate {
            self.arrivals.duplicates += 1;
            self.acks.on_duplicate();
        } else if bytes.start <= self.next {
            self.next = self.beyond.around(bytes.end).map_or(bytes.end, |block| block.end);
            self.beyond.remove_below(self.next);
            self.buffer.on_segment(now, payload, self.next, echo);
        } else {
            self.beyond.insert(bytes.clone());
            self.buffer.on_disorder(payload, bytes.end - self.next, self.most_blocks > 0);
        }
        self.is_urgent = true;
        if self.most_blocks > 0 {
            let sack = self.report(bytes, is_duplicate && self.dsack);
            let is_empty = sack.all_blocks().next().is_none();
            self.sack = (!is_empty).then(|| Box::new(sack));
        }
    }

    /// RFC 2018 section 4: the block of the segment that has just come, then the latest others.
    fn report(&mut self, bytes: Range<i64>, as_duplicate: bool) -> Sack {
        let latest = bytes.start;
        let mut sack = Sack { duplicate: as_duplicate.then_some(bytes), ..Sack::default() };
        // Segments that were merged on arrival get one ACK, and one block for their duplicates.
        if let Some(earlier) = self.sack.take().and_then(|unsent| unsent.duplicate) {
            sack.duplicate = Some(earlier.start..sack.duplicate.map_or(earlier.end, |new| new.end));
        }
        let earlier = std::mem::replace(&mut self.reported, [-1; 4]);
        let mut count = 0;
        for member in [latest].into_iter().chain(earlier) {
            let block = self.beyond.around(member).filter(|block| !sack.blocks.contains(block));
            if let Some(block) = block.filter(|_| count < self.reported.len()) {
                (self.reported[count], sack.blocks[count]) = (member, block);
                count += 1;
            }
        }
        sack.blocks[self.most_blocks - usize::from(sack.duplicate.is_some())..].fill(0..0);
        sack
    }

    #[inline(always)]
    fn read(&mut self, now: Nanos, application: &mut Application) {
        self.next_read = NEVER;
        while self.buffer.read < self.next {
            if application.next_read(self.role) > now {
                self.next_read = application.next_read(self.role);
                return;
            }
            let bytes = (self.next - self.buffer.read).min(application.read_size(self.role));
            application.on_read(self.role, now, bytes);
            self.buffer.on_read(now, bytes, self.next);
        }
    }

    /// Returns why an ACK is to go now, if one is.
    pub fn on_timer(&mut self, now: Nanos, application: &mut Application) -> Option<Purpose> {
        let reads = self.next_read <= now;
        if reads {
            self.read(now, application);
        }
        if self.acks.deadline <= now {
            self.acks.on_expiry();
            return Some(Purpose::Answer);
        }
        if reads && self.acks.is_due(now, true, self.next_read == NEVER) {
            return Some(Purpose::Answer);
        }
        (reads && self.buffer.has_reopened(self.next)).then_some(Purpose::WindowUpdate)
    }

    /// The handshake is complete, and has given this end a retransmission timeout.
    pub fn start(&mut self, timeout: Nanos) {
        self.acks.set_timeout(timeout);
    }

    /// The window for a SYN.
    pub fn first_window(&mut self) -> u32 {
        // It is not scaled (RFC 7323 section 2.2).
        self.buffer.offer(self.next).min(u16::MAX.into())
    }

    /// A segment leaves, and acknowledges all that has come. Returns its window.
    #[inline(always)]
    pub fn acknowledge(&mut self, now: Nanos, has_data: bool) -> u32 {
        self.acks.on_sent(now, has_data);
        self.last_ack = self.next;
        self.buffer.offer(self.next)
    }
}
