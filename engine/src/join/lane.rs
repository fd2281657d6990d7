//! The packets that have passed the upstream point, found again by their place in the stream.

use std::collections::{BTreeMap, VecDeque};

use super::packet::Packet;
use crate::seq::Offset;
use crate::time::Nanos;

/// So many packets behind the latest to arrive are still quick to find.
const RECENT: usize = 1024;
/// No more than so many are looked at for one place. Duplicate ACKs all have the same.
const MOST_ALIKE: usize = 4096;

/// An upstream packet, or up to 64 segments of an offloaded one.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub packet: Packet,
    /// Where its payload starts. A packet with none lies at the number that it acknowledges, and
    /// has a length of 1.
    pub start: Offset,
    pub len: u32,
    /// The size of its segments.
    pub mss: u32,
    /// The segments that were sent before it in its lane.
    pub order: i64,
    /// A bit for each of its segments that has yet to arrive.
    pub awaited: u64,
    /// Its bytes had not passed before.
    pub is_first: bool,
    /// It was taken to have arrived, although that may have been another transmission of its bytes.
    pub is_guessed: bool,
    /// For a packet with no payload, the bytes that it acknowledges for the first time.
    pub acked: u32,
}

impl Sent {
    pub fn end(&self) -> Offset {
        self.start + i64::from(self.len)
    }

    pub fn covers(&self, offset: Offset) -> bool {
        (self.start..self.end()).contains(&offset)
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    InOrder(usize),
    Stray(Offset, i64),
}

/// The packets with a payload, or those without.
#[derive(Default)]
pub struct Lane {
    /// Those that came in the order of the stream, so that they can be searched.
    in_order: VecDeque<Sent>,
    /// The one that is due next.
    next: usize,
    /// The others, and those that are overdue, by their start and order.
    strays: BTreeMap<(Offset, i64), Sent>,
    /// No stray is longer, and none ends later.
    longest: u32,
    strays_end: Option<Offset>,
    /// The strays are gone through when there are so many.
    sweep_at: usize,
    /// The start of the last in order.
    pub latest: Offset,
    pub segments: i64,
    /// Those that were given up on.
    pub missing: Vec<Sent>,
}

impl Lane {
    #[inline(always)]
    pub fn push(&mut self, sent: Sent) {
        let is_data = sent.packet.payload() > 0;
        let floor = |last: &Sent| if is_data { last.end() } else { last.start };
        if self.in_order.back().is_none_or(|last| sent.start >= floor(last)) {
            self.latest = sent.start;
            self.in_order.push_back(sent);
        } else {
            self.add_stray(sent);
        }
        self.segments += i64::from(sent.awaited.count_ones());
    }

    fn add_stray(&mut self, sent: Sent) {
        self.longest = self.longest.max(sent.len);
        self.strays_end = self.strays_end.max(Some(sent.end()));
        self.strays.insert((sent.start, sent.order), sent);
    }

    /// The packets that have been taken in and are not yet due.
    pub fn ahead(&self) -> usize {
        self.in_order.len() - self.next
    }

    /// The packet that is due, and whether a stray may have the same bytes.
    #[inline(always)]
    pub fn due(&self) -> Option<(Place, &Sent, bool)> {
        let sent = self.in_order.get(self.next)?;
        Some((Place::InOrder(self.next), sent, self.strays_end > Some(sent.start)))
    }

    /// All that cover an offset, in the order in which they were sent apart from the strays.
    pub fn covering(&self, offset: Offset) -> impl Iterator<Item = (Place, &Sent)> {
        let first = self.in_order.partition_point(|sent| sent.end() <= offset);
        let is_long_tie = self.in_order.get(self.next).is_some_and(|due| due.start <= offset);
        let first = if is_long_tie { first.max(self.next.saturating_sub(RECENT)) } else { first };
        let in_order = (first..).zip(self.in_order.range(first..));
        let in_order = in_order.take_while(move |(_, sent)| sent.start <= offset);
        let strays = self.strays.range((offset - i64::from(self.longest), 0)..(offset + 1, 0));
        let strays = strays.rev().take(MOST_ALIKE).filter(move |(_, sent)| sent.covers(offset));
        (in_order.take(MOST_ALIKE).map(|(at, sent)| (Place::InOrder(at), sent)))
            .chain(strays.map(|(&(start, order), sent)| (Place::Stray(start, order), sent)))
    }

    /// Where the next packet starts that is beyond `offset`.
    pub fn next_start(&self, offset: Offset) -> Option<Offset> {
        let in_order = self.in_order.get(self.in_order.partition_point(|s| s.start <= offset));
        let stray = self.strays.range((offset + 1, 0)..).next().map(|(_, sent)| sent);
        in_order.into_iter().chain(stray).map(|sent| sent.start).min()
    }

    /// Note the arrival of some of a packet's segments, and return it as it was before.
    #[inline(always)]
    pub fn arrive(
        &mut self,
        place: Place,
        is_guess: bool,
        segments: impl Fn(&Sent) -> (u64, bool),
    ) -> Sent {
        let sent = match place {
            Place::InOrder(at) => &mut self.in_order[at],
            Place::Stray(start, order) => {
                self.strays.get_mut(&(start, order)).expect("the place was just found")
            }
        };
        let (before, (bits, reaches_end)) = (*sent, segments(sent));
        sent.awaited &= !bits;
        sent.is_guessed |= is_guess;
        if let Place::InOrder(at) = place {
            self.next = self.next.max(at + usize::from(reaches_end));
        }
        before
    }

    /// Give up on what was sent before `time`, and forget what is no longer needed.
    #[inline(always)]
    pub fn expire(&mut self, time: Nanos) {
        while let Some(&oldest) = self.in_order.front() {
            if self.next <= RECENT && (oldest.packet.time >= time || self.in_order.len() == 1) {
                break;
            }
            self.in_order.pop_front();
            self.next = self.next.saturating_sub(1);
            if oldest.awaited != 0 {
                self.add_stray(oldest);
            }
        }
        if self.strays.len() > self.sweep_at {
            self.sweep(time);
        }
    }

    #[cold]
    fn sweep(&mut self, time: Nanos) {
        self.strays.retain(|_, sent| {
            self.missing.extend((sent.packet.time < time && sent.awaited != 0).then_some(*sent));
            sent.packet.time >= time
        });
        self.sweep_at = RECENT + 2 * self.strays.len();
    }

    /// All that never arrived, in the order in which they were sent.
    pub fn into_missing(mut self) -> Vec<Sent> {
        let left = self.in_order.into_iter().chain(self.strays.into_values());
        self.missing.extend(left.filter(|sent| sent.awaited != 0));
        self.missing.sort_unstable_by_key(|sent| sent.order);
        self.missing
    }
}
