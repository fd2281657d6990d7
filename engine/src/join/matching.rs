//! Matches the packets of one direction between two capture points.
//!
//! Both points' packets are read in time order, the upstream ones a little ahead. Data is matched
//! by its bytes, since offload may split and merge packets on the way.

use std::io;

use super::lane::{Lane, Place, Sent};
use super::likeness::{Comparison, Likeness};
use super::packet::Packet;
use super::store::Runs;
use crate::ranges::{AllRanges, Ranges};
use crate::seq::{Offset, Seq};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// No packet takes longer from one point to the next, and the clocks are known as well as this.
pub const HORIZON: Nanos = 30 * SECOND;
/// Upstream packets are taken in this far beyond where the latest delay would put the arrival's.
const LOOKAHEAD: Nanos = 20 * MILLISECOND;
/// For an arrival that is not found there, up to so many more are.
const MOST_AHEAD: usize = 1 << 19;
/// With no IP id, a capture's second record of a packet is one that follows within this time.
const COPY_GAP: Nanos = MILLISECOND;
/// A delay below the least so far is as unlikely as a change in it of so many times as much.
const TOO_SOON: Nanos = 8;
const SEGMENTS_A_PART: u32 = u64::BITS;

/// Some or all of a downstream packet, and the upstream one that it came from.
pub struct Passage<'a> {
    pub sent: &'a Sent,
    pub arrival: &'a Packet,
    /// A bit for each segment of `sent` that arrives for the first time, and for each that does
    /// again.
    pub new: u64,
    pub again: u64,
    /// It has the arrival's first bytes. The time of a merged packet may be that of its first part.
    pub is_head: bool,
    /// It cannot have been another transmission of the same bytes, so its delay is certain.
    pub is_sure: bool,
}

#[derive(Clone, Copy)]
struct Origin {
    place: Place,
    is_sure: bool,
}

pub trait Listener {
    fn on_sent(&mut self, sent: &Sent);
    fn on_passage(&mut self, passage: &Passage);
    /// Part of a downstream packet came from no upstream one. `bytes` is 0 if it has no payload.
    fn on_stranger(&mut self, arrival: &Packet, bytes: i64, is_head: bool);
}

/// What is known of a direction before its packets are matched.
#[derive(Clone, Copy)]
pub struct Setting {
    /// About the downstream time of a packet less its upstream time.
    pub lag: Nanos,
    /// What the path adds to the sequence and the acknowledgement numbers.
    pub shifts: [u32; 2],
    /// The usual size of a segment, and the largest that the handshake allows.
    pub mss: u32,
    pub agreed_mss: u32,
    /// The upstream capture has some packets twice.
    pub has_copies: bool,
}

impl Setting {
    /// A sender that had to lower its MSS for the path's MTU began with larger segments.
    #[inline(always)]
    fn mss_in(&self, bytes: u32) -> u32 {
        let Self { mss, agreed_mss, .. } = *self;
        let is_larger = bytes > mss
            && agreed_mss > mss
            && !bytes.is_multiple_of(mss)
            && (bytes <= agreed_mss || bytes.is_multiple_of(agreed_mss));
        if is_larger { agreed_mss } else { mss }
    }
}

/// What is left when all packets have been read.
pub struct Unmatched {
    pub data: Vec<Sent>,
    pub acks: Vec<Sent>,
    /// The bytes that the downstream capture has, counted from `base`.
    pub arrived: AllRanges,
    pub base: Option<Seq>,
    pub likeness: Likeness,
}

struct Matcher<'a, L> {
    setting: Setting,
    upstream: Runs<'a>,
    listener: &'a mut L,
    /// Without a payload and with one, and the number from which each counts.
    lanes: [Lane; 2],
    bases: [Option<Seq>; 2],
    likeness: Likeness,
    passed: Ranges,
    arrived: AllRanges,
    highest_ack: Option<Offset>,
    least_lag: Option<Nanos>,
}

/// `earliest` is the upstream time before which no packet can be in the downstream capture.
pub fn run<'a>(
    [upstream, mut downstream]: [Runs<'a>; 2],
    setting: Setting,
    earliest: Nanos,
    listener: &'a mut impl Listener,
) -> io::Result<Unmatched> {
    let (lanes, bases, likeness, passed, arrived) = Default::default();
    let (highest_ack, least_lag) = (None, None);
    let mut matcher = Matcher {
        setting,
        upstream,
        listener,
        lanes,
        bases,
        likeness,
        passed,
        arrived,
        highest_ack,
        least_lag,
    };
    while matcher.upstream.next_until(earliest)?.is_some() {}
    let mut latest = earliest;
    while let Some(arrival) = downstream.next_until(Nanos::MAX)? {
        matcher.on_arrival(&arrival.unshifted(setting.shifts))?;
        latest = arrival.time - matcher.setting.lag;
    }
    // What follows the last arrival may have been lost too.
    matcher.take_in(latest.saturating_add(HORIZON), MOST_AHEAD)?;
    let Matcher { lanes: [acks, data], arrived, bases: [_, base], likeness, .. } = matcher;
    Ok(Unmatched { data: data.into_missing(), acks: acks.into_missing(), arrived, base, likeness })
}

/// The bits from `from` up to `to`.
#[inline(always)]
fn bits(from: u32, to: u32) -> u64 {
    let below = |count: u32| 1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1);
    below(to) & !below(from)
}

/// The segments in so many bytes. Most packets are one, and a division is slow.
#[inline(always)]
fn segments(bytes: u32, mss: u32) -> u32 {
    if bytes <= mss { u32::from(bytes > 0) } else { bytes.div_ceil(mss) }
}

impl<L: Listener> Matcher<'_, L> {
    /// Its lane, and its offset there. A SYN acknowledges nothing, and lies before all that do.
    #[inline(always)]
    fn locate(&mut self, packet: &Packet) -> (usize, Offset) {
        let lane = usize::from(packet.payload() > 0);
        let Some(number) = (if lane == 1 { Some(packet.seq()) } else { packet.ack() }) else {
            return (lane, -(1 << 32));
        };
        (lane, number.offset(*self.bases[lane].get_or_insert(number), self.lanes[lane].latest))
    }

    /// Take in upstream packets up to a time, while a lane has under `most` that are not yet due.
    #[inline(always)]
    fn take_in(&mut self, until: Nanos, most: usize) -> io::Result<bool> {
        let mut has_taken = false;
        while self.lanes.iter().all(|lane| lane.ahead() < most) {
            let Some(packet) = self.upstream.next_until(until)? else { break };
            has_taken = true;
            let (lane, start) = self.locate(&packet);
            if !(self.setting.has_copies && self.is_copy(&packet, lane, start)) {
                self.add(packet, lane, start);
            }
        }
        Ok(has_taken)
    }

    #[inline(always)]
    fn add(&mut self, packet: Packet, lane: usize, mut start: Offset) {
        let (mss, mut left, mut acked) =
            (self.setting.mss_in(packet.payload()), packet.payload().max(1), 0);
        let bytes = start..start + i64::from(left);
        let is_first = lane == 1 && self.passed.around(start).is_none();
        if lane == 1 {
            self.passed.insert(bytes);
        } else if packet.ack().is_some() {
            acked = self.highest_ack.map_or(0, |highest| (start - highest).max(0) as u32);
            self.highest_ack = self.highest_ack.max(Some(start));
        }
        let mut part = packet;
        while left > 0 {
            let (len, order) = (left.min(SEGMENTS_A_PART * mss), self.lanes[lane].segments);
            let awaited = bits(0, segments(len, mss));
            let sent = Sent {
                packet: part,
                start,
                len,
                mss,
                order,
                awaited,
                is_first,
                is_guessed: false,
                acked,
            };
            self.listener.on_sent(&sent);
            self.lanes[lane].push(sent);
            part.ip_id = part.ip_id.wrapping_add(SEGMENTS_A_PART as u16);
            (start, left) = (start + i64::from(len), left - len);
        }
    }

    /// Whether an upstream record shows a packet that is already known, whole or in part.
    #[cold]
    fn is_copy(&self, packet: &Packet, lane: usize, start: Offset) -> bool {
        let exact = Likeness::default();
        self.lanes[lane].covering(start).any(|(_, sent)| {
            let is_told = packet.ip_id != 0 || packet.time - sent.packet.time < COPY_GAP;
            is_told
                && could_be(sent, packet)
                && exact.misfit(exact.compare(sent, packet, start)) == 0
        })
    }

    #[inline(always)]
    fn on_arrival(&mut self, arrival: &Packet) -> io::Result<()> {
        let sent_at = arrival.time - self.setting.lag;
        self.take_in(sent_at + LOOKAHEAD, usize::MAX)?;
        // A queue may have drained since, and then a later retransmission may be this one.
        let queued = self.least_lag.map_or(0, |least| (self.setting.lag - least).min(HORIZON));
        if queued > LOOKAHEAD && arrival.payload() > 0 {
            self.take_in(sent_at + queued + LOOKAHEAD, MOST_AHEAD)?;
        }
        let (lane, start) = self.locate(arrival);
        let end = start + i64::from(arrival.payload().max(1));
        if lane == 1 {
            self.arrived.insert(start..end);
        }
        let mut at = start;
        while at < end {
            let is_head = at == start;
            let Some(Origin { place, is_sure }) = self.origin(arrival, lane, start, at)? else {
                let next = self.lanes[lane].next_start(at).map_or(end, |next| next.min(end));
                self.listener.on_stranger(arrival, (next - at) * lane as i64, is_head);
                at = next;
                continue;
            };
            // A segment has arrived when its first byte has.
            let covered = |sent: &Sent| {
                let count = |offset: Offset| segments((offset - sent.start) as u32, sent.mss);
                (bits(count(at), count(end.min(sent.end()))), end >= sent.end())
            };
            let sent = self.lanes[lane].arrive(place, !is_sure, covered);
            let all = covered(&sent).0;
            let (new, again) = (all & sent.awaited, all & !sent.awaited);
            self.listener.on_passage(&Passage {
                sent: &sent,
                arrival,
                new,
                again,
                is_head,
                is_sure,
            });
            if is_head && new != 0 {
                self.setting.lag = arrival.time - sent.packet.time;
                if is_sure {
                    let lag = self.setting.lag;
                    self.least_lag = Some(self.least_lag.map_or(lag, |least| least.min(lag)));
                }
            }
            at = sent.end();
        }
        self.lanes[lane].expire(sent_at - HORIZON);
        Ok(())
    }

    /// The upstream packet that brought the byte `at`, of an arrival that begins at `start`.
    #[inline(always)]
    fn origin(
        &mut self,
        arrival: &Packet,
        lane: usize,
        start: Offset,
        at: Offset,
    ) -> io::Result<Option<Origin>> {
        if let Some((place, due, has_rivals)) = self.lanes[lane].due()
            && due.covers(at)
            && could_be(due, arrival)
            && is_awaited(due, at)
        {
            let comparison = self.likeness.compare(due, arrival, start);
            // Repeated SYNs and duplicate ACKs follow each other in order, and are their own
            // rivals.
            let is_alone = !has_rivals
                && (lane == 1
                    || (arrival.time - due.packet.time - self.setting.lag).abs() <= LOOKAHEAD);
            if self.likeness.misfit(comparison) == 0
                && (is_alone || self.likeness.proves(comparison))
            {
                if at == start {
                    self.likeness.note(comparison, &due.packet, arrival);
                }
                return Ok(Some(Origin { place, is_sure: true }));
            }
        }
        self.search(arrival, lane, start, at)
    }

    #[inline(never)]
    fn search(
        &mut self,
        arrival: &Packet,
        lane: usize,
        start: Offset,
        at: Offset,
    ) -> io::Result<Option<Origin>> {
        let mut best = self.likeliest(arrival, lane, start, at);
        let is_plain = best.is_some_and(|(_, sent, comparison)| {
            self.likeness.misfit(comparison) == 0 && is_awaited(&sent, at)
        });
        if !is_plain && self.take_in(arrival.time - self.setting.lag + HORIZON, MOST_AHEAD)? {
            best = self.likeliest(arrival, lane, start, at);
        }
        let Some((origin, sent, comparison)) = best else { return Ok(None) };
        // If this very one was thought to have come already, that was another.
        if sent.is_guessed && !is_awaited(&sent, at) {
            let mut others = self.lanes[lane].covering(at);
            let other = others.find(|(_, other)| {
                could_be(other, arrival)
                    && is_awaited(other, at)
                    && other.packet.time <= arrival.time - self.least_lag.unwrap_or(0)
            });
            if let Some((place, _)) = other {
                return Ok(Some(Origin { place, is_sure: false }));
            }
        }
        // A merged packet has the header of only one of its parts.
        if at > start {
            return Ok(Some(origin));
        }
        let is_other = self.likeness.rules_out(comparison);
        self.likeness.note(comparison, &sent.packet, arrival);
        Ok((!is_other).then_some(origin))
    }

    /// Where the headers leave it open, it is the one that makes the delay change least, and that
    /// does not make it shorter than it has ever been.
    fn likeliest(
        &self,
        arrival: &Packet,
        lane: usize,
        start: Offset,
        at: Offset,
    ) -> Option<(Origin, Sent, Comparison)> {
        let (mut best, mut least, mut alike, mut all) =
            (None, (true, u8::MAX, true, Nanos::MAX), 0, 0);
        for (place, sent) in
            self.lanes[lane].covering(at).filter(|(_, sent)| could_be(sent, arrival))
        {
            let comparison = self.likeness.compare(sent, arrival, start);
            let (misfit, has_come) = (self.likeness.misfit(comparison), !is_awaited(sent, at));
            let lag = arrival.time - sent.packet.time;
            let too_soon = self.least_lag.map_or(0, |least| (least - lag).max(0));
            let change =
                (lag - self.setting.lag).abs().saturating_add(TOO_SOON.saturating_mul(too_soon));
            let cost = (has_come && at > start, misfit, has_come, change);
            alike = if misfit < least.1 { 1 } else { alike + usize::from(misfit == least.1) };
            all += 1;
            if cost < least {
                (best, least) = (Some((place, sent, comparison)), cost);
            }
        }
        best.map(|(place, sent, comparison)| {
            (Origin { place, is_sure: alike == 1 && (at == start || all == 1) }, *sent, comparison)
        })
    }
}

#[inline(always)]
fn is_awaited(sent: &Sent, at: Offset) -> bool {
    let segment = if at == sent.start { 0 } else { (at - sent.start) as u32 / sent.mss };
    sent.awaited >> segment & 1 == 1
}

/// A packet with no payload is neither split nor merged, so more of its header must agree.
#[inline(always)]
fn could_be(sent: &Sent, arrival: &Packet) -> bool {
    arrival.payload() > 0
        || (sent.packet.seq(), sent.packet.flags()) == (arrival.seq(), arrival.flags())
}
