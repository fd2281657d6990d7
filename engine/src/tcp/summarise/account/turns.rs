//! Decides which direction each stretch of a connection's time belongs to.
//!
//! One end leads at a time. The other takes over with data that acknowledges all of the leader's,
//! provided that the leader then waits for it. Data that crosses the leader's, such as HTTP/2's
//! window updates, takes no time of its own.

use std::ops::Range;

use super::sender::{LARGEST_OPTIONS, WaitingSender, is_timer};
use super::wait::{Entry, Gap, Wait};
use crate::segment::{PSH, Segment};
use crate::seq::{Offset, Seq};
use crate::tcp::observe::{Context, FrameTime};
use crate::time::Nanos;

/// A turn of more than this is no stray message, whatever the peer does meanwhile.
const MESSAGE_BYTES: i64 = 4096;
const MESSAGE_PACKETS: usize = 32;

/// A turn that the previous leader's next packet may yet show to have been none.
struct Tentative {
    /// Where the account stood before it.
    cursor: FrameTime,
    first_end: Seq,
    bytes: i64,
}

#[derive(Default)]
pub struct Turns {
    pub senders: [WaitingSender; 2],
    leader: Option<usize>,
    /// The account is complete up to this packet.
    cursor: FrameTime,
    tentative: Option<Tentative>,
    held: Vec<Entry>,
    /// When the leader took over, and by how much the other end has sent over twice its data since.
    lead_since: Nanos,
    crossing_bytes: i64,
}

impl Turns {
    pub fn cursor(&self) -> FrameTime {
        self.cursor
    }

    pub fn leader(&self) -> Option<usize> {
        self.leader
    }

    /// Start the account, unless data has.
    pub fn begin(&mut self, at: FrameTime) {
        if self.leader.is_none() {
            self.cursor = at;
        }
    }

    /// `book` is given the entries that are final, in order. `is_opening` is true of data from the
    /// end that sent the handshake's last packet, or that the capture begins with.
    #[inline(always)]
    pub fn on_data(
        &mut self,
        segment: &Segment,
        bytes: &Range<Offset>,
        is_retransmission: bool,
        is_opener: bool,
        context: &Context,
        mut book: impl FnMut(&Entry),
    ) {
        let side = context.side & 1;
        let sender = &self.senders[side];
        let new_bytes = (bytes.end - bytes.start.max(sender.high())).max(0);
        let mut entry = Entry {
            side,
            from: self.cursor,
            to: FrameTime { frame: segment.frame, time: segment.time.max(self.cursor.time) },
            len: bytes.end - bytes.start,
            new_bytes,
            outstanding: sender.outstanding(),
            progress: sender.progress(),
            is_below_offer: !segment.has(PSH)
                && context
                    .sender
                    .mss
                    .ceiling
                    .is_some_and(|most| segment.len.saturating_add(LARGEST_OPTIONS) < most),
            is_retransmission,
            has_shrunk: is_retransmission && sender.has_shrunk(segment),
            ..Entry::default()
        };
        if self.leader == Some(side) {
            self.go_on(&mut entry, segment, context);
        } else {
            self.interrupt(&mut entry, segment, is_opener, context, &mut book);
        }
        if !entry.overlaps {
            self.cursor = entry.to;
        }
        self.senders[side].on_sent(segment, bytes.end, context);
        if new_bytes > 0 {
            self.senders[1 - side].on_message(segment);
        }
        match &mut self.tentative {
            None => book(&entry),
            Some(turn) => {
                turn.bytes += new_bytes;
                self.held.push(entry);
                if turn.bytes > MESSAGE_BYTES || self.held.len() > MESSAGE_PACKETS {
                    self.confirm(book);
                }
            }
        }
    }

    pub fn confirm(&mut self, book: impl FnMut(&Entry)) {
        self.tentative = None;
        self.held.iter().for_each(book);
        self.held.clear();
    }

    #[inline(always)]
    fn go_on(&mut self, entry: &mut Entry, segment: &Segment, context: &Context) {
        let (sender, since) = (&mut self.senders[entry.side], self.cursor.time);
        entry.from = self.cursor;
        entry.gap = sender.gap(segment, entry.is_retransmission, since, context);
        self.crossing_bytes = (self.crossing_bytes - 2 * entry.new_bytes).max(0);
    }

    /// A packet from the end that does not lead.
    fn interrupt(
        &mut self,
        entry: &mut Entry,
        segment: &Segment,
        is_opener: bool,
        context: &Context,
        book: &mut impl FnMut(&Entry),
    ) {
        let (side, since, now) = (entry.side, self.cursor.time, entry.to.time);
        if entry.new_bytes == 0 {
            // It holds the connection up only if nothing else has passed for as long.
            return match is_timer(now - since, context) {
                true => entry.gap = Gap::of(Wait::Timer, now - since),
                false => self.cross(entry, segment, context),
            };
        }
        if let Some(turn) = self.tentative.take_if(|turn| turn.first_end.is_after(segment.ack)) {
            // This end had not heard of the turn, and so had not waited for it.
            for crossed in self.held.drain(..) {
                book(&Entry { gap: Gap::default(), is_turn: false, overlaps: true, ..crossed });
            }
            (self.leader, self.cursor) = (Some(side), turn.cursor);
            return self.go_on(entry, segment, context);
        }
        let was_awaited = self.tentative.is_some();
        self.confirm(book);
        let (sender, peer) = (&self.senders[side], &self.senders[1 - side]);
        if self.leader.is_none() && is_opener {
            entry.gap = Gap::of(Wait::Think, now - since);
        } else if was_awaited || peer.is_answered_by(segment) {
            entry.gap = sender.gap_at_turn(peer, since, now, context);
            if entry.is_retransmission {
                entry.gap.last.0 = Wait::Timer;
            }
        } else if self.crossing_bytes + entry.new_bytes > MESSAGE_BYTES {
            entry.gap = self.senders[side].gap(segment, entry.is_retransmission, since, context);
        } else {
            self.crossing_bytes += entry.new_bytes;
            return self.cross(entry, segment, context);
        }
        if self.leader.is_some() {
            let first_end = segment.data_seq() + segment.len;
            self.tentative = Some(Tentative { cursor: self.cursor, first_end, bytes: 0 });
        }
        (entry.is_turn, self.leader) = (true, Some(side));
        (self.lead_since, self.crossing_bytes) = (now, 0);
    }

    /// The gap before a full segment counts for its own flow, though not for the connection.
    fn cross(&mut self, entry: &mut Entry, segment: &Segment, context: &Context) {
        let sender = &mut self.senders[entry.side];
        entry.from.time = entry.to.time;
        if entry.len >= context.mss {
            entry.from.time = sender.last_time().max(self.lead_since).min(entry.to.time);
            entry.gap = sender.gap(segment, entry.is_retransmission, entry.from.time, context);
        }
        entry.overlaps = true;
    }
}
