//! Accounts for every instant of a connection, from its first SYN to its last byte.
//!
//! The time is cut at each data packet. `turns` says which direction a gap belongs to, and `sender`
//! what that end was waiting for. The entries go into each flow's `intervals` and `totals` and the
//! connection's `exchanges`. `lifecycle` has the handshake and the outcome. Why a sender had to
//! wait, say for loss or a full link, is left to the diagnosis.

mod books;
mod exchanges;
mod intervals;
mod lifecycle;
mod sender;
mod totals;
mod turns;
mod wait;

use books::Books;
use lifecycle::Lifecycle;
use turns::Turns;
use wait::{Entry, Gap, Wait};

use crate::connections::Identity;
use crate::tables::Rows;
use crate::tcp::observe::{Context, FrameTime, Observation, Path};
use crate::tcp::replay::SenderEvent;
use crate::tcp::summarise::timers::longest_wait;
use crate::time::Nanos;

pub struct Account {
    identity: Identity,
    lifecycle: Lifecycle,
    turns: Turns,
    books: Books,
}

impl Account {
    pub fn new(identity: Identity, keeps_evidence: bool) -> Self {
        let lifecycle = Lifecycle::new(&identity);
        Self {
            identity,
            lifecycle,
            turns: Turns::default(),
            books: Books::new(&identity, keeps_evidence),
        }
    }

    /// Each side's SYNs, and whether the connection went on from them.
    pub fn handshake(&self) -> ([i64; 2], bool) {
        (self.lifecycle.syns(), self.lifecycle.is_established())
    }

    #[inline(always)]
    pub fn on_observation(&mut self, observation: Observation, context: &Context, rows: &mut Rows) {
        let side = context.side & 1;
        match observation {
            Observation::Packet(segment) => {
                let ends_handshake = self.lifecycle.on_packet(segment);
                if ends_handshake {
                    self.turns.begin(segment.into());
                }
            }
            Observation::Sent { segment, bytes, is_retransmission } => {
                let client = self.lifecycle.client();
                self.books.closed = self.lifecycle.closed();
                if self.turns.leader().is_none() && self.lifecycle.begins_with_data() {
                    self.turns.begin(segment.into());
                }
                let (books, rtt) = (&mut self.books, context.current_rtt());
                self.turns.on_data(
                    segment,
                    bytes,
                    is_retransmission,
                    side == client,
                    context,
                    #[inline(always)]
                    |entry: &Entry| books.enter(entry, client, rtt, rows),
                );
            }
            Observation::Ack { segment, ack, .. } => {
                self.turns.senders[side].on_ack(segment, ack, context);
            }
            _ => {}
        }
        if self.books.keeps_evidence {
            self.books.intervals[side].on_observation(observation, context, rows);
        }
    }

    #[inline(always)]
    pub fn on_sender_event(&mut self, event: SenderEvent, context: &Context) {
        let side = context.side & 1;
        if let SenderEvent::Sent(sent) = event {
            self.turns.senders[side].on_transmission(sent, context);
        }
        self.books.intervals[side].on_sender_event(event);
    }

    pub fn finish(&mut self, path: &Path, capture: &str, rows: &mut Rows) {
        let (client, rtt) = (self.lifecycle.client(), path.rtt().unwrap_or(0));
        let books = &mut self.books;
        self.turns.confirm(|entry| books.enter(entry, client, rtt, rows));
        let has_dropped = self.books.end_farewell(self.lifecycle.closed(), client, rtt, rows);
        let stall = self.stall(rtt).filter(|_| !has_dropped);
        let last = match stall {
            Some((side, wait, _)) => Some(self.until_the_end(side, wait)),
            None if has_dropped => None,
            None => self.last_delivery(path).or_else(|| self.no_answer(rtt)),
        };
        if let Some(entry) = last {
            self.books.enter(&entry, client, rtt, rows);
        }
        let summary = self.books.finish(rows);
        let stalled = stall.map_or(0, |(.., time)| time);
        rows.connections.push(self.lifecycle.row(&self.identity, capture, &summary, stalled));
    }

    /// The side that could not go on when the connection or the capture ended, what it was waiting
    /// for, and since how long.
    fn stall(&self, rtt: Nanos) -> Option<(usize, Wait, Nanos)> {
        let end = self.lifecycle.end().time;
        let leader = self.turns.leader()?;
        [leader, 1 - leader].into_iter().find_map(|side| {
            let sender = &self.turns.senders[side];
            let (wait, since) = match () {
                _ if sender.is_window_closed() => (Wait::ZeroWindow, sender.progress()),
                _ if sender.is_waiting() => (Wait::Timer, sender.waiting_since()),
                _ if sender.is_within_write() && self.lifecycle.is_reset() => {
                    (Wait::Silence, sender.last_time())
                }
                _ => return None,
            };
            (end - since > longest_wait(rtt)).then_some((side, wait, end - since))
        })
    }

    fn until_the_end(&self, side: usize, wait: Wait) -> Entry {
        let (from, end) = (self.turns.cursor(), self.lifecycle.end());
        let to = FrameTime { time: end.time.max(from.time), ..end };
        let (gap, outstanding) =
            (Gap::of(wait, to.time - from.time), self.turns.senders[side].outstanding());
        Entry { side, from, to, gap, outstanding, ..Entry::default() }
    }

    /// The time that the last data took to arrive, without any delay of its ACK.
    fn last_delivery(&self, path: &Path) -> Option<Entry> {
        let (side, from) = (self.turns.leader()?, self.turns.cursor());
        let (sender, half) = (&self.turns.senders[side], path.half(1 - side));
        let drain = sender.drain(from.time, half);
        let turn = half.unwrap_or(0).min(sender.progress() - from.time - drain).max(0);
        let to = FrameTime { time: from.time + drain + turn, ..from };
        let gap = Gap { drain, ..Gap::of(Wait::Turn, turn) };
        let entry = Entry { side, from, to, gap, ..Entry::default() };
        self.no_answer(path.rtt().unwrap_or(0)).is_none().then_some(entry)
    }

    /// A client that sent one short request and gave up had been waiting for the server.
    fn no_answer(&self, rtt: Nanos) -> Option<Entry> {
        /// An initial window (RFC 6928).
        const SHORT_REQUEST_BYTES: i64 = 14_600;
        let client = self.lifecycle.client();
        let [asked, answered] = [client, 1 - client].map(|side| self.turns.senders[side].high());
        let entry = self.until_the_end(1 - client, Wait::Think);
        let is_request = (1..=SHORT_REQUEST_BYTES).contains(&asked) && answered == 0;
        let gave_up =
            self.lifecycle.closed_by() == Some(client) && self.turns.senders[client].progress() > 0;
        (is_request && gave_up && entry.gap.last.1 > longest_wait(rtt)).then_some(entry)
    }
}
