//! Passes each entry to the tables that sum it up.

use super::exchanges::Exchanges;
use super::intervals::Intervals;
use super::totals::Totals;
use super::wait::{Entry, Wait};
use crate::connections::Identity;
use crate::tables::Rows;
use crate::time::{Nanos, SECOND};

/// A program that closes an idle connection may say so first, as with TLS's close_notify and
/// HTTP/2's GOAWAY. That takes a few small packets, and is no exchange that anyone waited for.
const FAREWELL_BYTES: i64 = 128;
const FAREWELL_PACKETS: usize = 4;
const FAREWELL_IDLE: Nanos = SECOND;

pub struct Summary {
    /// From the start of the first entry to the end of the last.
    pub span: Option<(Nanos, Nanos)>,
    pub first_response: Option<Nanos>,
    pub exchanges: i64,
}

pub struct Books {
    /// If not, `intervals` and `totals` stay empty.
    pub keeps_evidence: bool,
    pub intervals: [Intervals; 2],
    /// When the first FIN or reset passed.
    pub closed: Option<Nanos>,
    totals: [Totals; 2],
    exchanges: Exchanges,
    span: Option<(Nanos, Nanos)>,
    /// The entries that may turn out to be a farewell.
    held: Vec<Entry>,
}

impl Books {
    pub fn new(identity: &Identity, keeps_evidence: bool) -> Self {
        let ids = [identity.flow_id(0), identity.flow_id(1)];
        let exchanges = Exchanges::new(identity.connection_id);
        Self {
            keeps_evidence,
            intervals: ids.map(Intervals::new),
            totals: ids.map(Totals::new),
            exchanges,
            span: None,
            closed: None,
            held: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, entry: &Entry, client: usize, rtt: Nanos, rows: &mut Rows) {
        if !self.held.is_empty()
            && entry.len <= FAREWELL_BYTES
            && self.is_farewell(self.closed, rtt)
        {
            return;
        }
        if (1..=FAREWELL_BYTES).contains(&entry.new_bytes) && self.may_be_farewell(entry, client) {
            return self.held.push(*entry);
        }
        if !self.held.is_empty() {
            self.end_farewell(None, client, rtt, rows);
        }
        self.post(entry, client, rtt, rows);
    }

    /// Drop the held entries if the connection `closed` with them, and return whether it did.
    pub fn end_farewell(
        &mut self,
        closed: Option<Nanos>,
        client: usize,
        rtt: Nanos,
        rows: &mut Rows,
    ) -> bool {
        let (is_farewell, held) = (self.is_farewell(closed, rtt), std::mem::take(&mut self.held));
        for entry in held.iter().filter(|_| !is_farewell) {
            self.post(entry, client, rtt, rows);
        }
        is_farewell
    }

    pub fn finish(&mut self, rows: &mut Rows) -> Summary {
        self.intervals.iter_mut().for_each(|intervals| intervals.finish(rows));
        self.totals.iter_mut().for_each(|totals| totals.finish(rows));
        let exchanges = self.exchanges.finish(rows);
        Summary { span: self.span, first_response: self.exchanges.first_response(), exchanges }
    }

    fn is_farewell(&self, closed: Option<Nanos>, rtt: Nanos) -> bool {
        let after = self.held.first().zip(closed).map(|(first, closed)| closed - first.to.time);
        after.is_some_and(|after| after < FAREWELL_IDLE / 2 + rtt)
    }

    fn may_be_farewell(&self, entry: &Entry, client: usize) -> bool {
        let (wait, time) = entry.gap.last;
        let is_answer = entry.is_turn && entry.side != client;
        match self.held.len() {
            0 => {
                wait.is_idle()
                    && time >= FAREWELL_IDLE
                    && !is_answer
                    && self.exchanges.is_answered()
            }
            count => count < FAREWELL_PACKETS && time < FAREWELL_IDLE,
        }
    }

    #[inline(always)]
    fn post(&mut self, entry: &Entry, client: usize, rtt: Nanos, rows: &mut Rows) {
        let side = entry.side & 1;
        if self.keeps_evidence {
            if entry.gap.drain > 0 {
                self.intervals[side ^ usize::from(entry.is_turn)].drain(entry);
            }
            self.intervals[side].enter(entry, rtt, rows);
            if entry.gap.last.0 != Wait::Stream || self.totals[side].is_stalled() {
                self.totals[side].enter(entry, rows);
            }
        }
        self.exchanges.enter(entry, side == client, rows);
        if !entry.overlaps {
            self.span.get_or_insert((entry.from.time, 0)).1 = entry.to.time;
        }
    }
}
