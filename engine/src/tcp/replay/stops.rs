//! Reads the window's shift from a sender that keeps stopping at the window's right edge.
//!
//! Some shift always makes the flight more than half of the window, so a fit alone shows nothing.
//! A sender that the window holds back comes within a segment of the edge in every round trip,
//! never passes it, and is released by plain ACKs.

use crate::seq::{Offset, Seq};
use crate::tcp::observe::MAX_WINDOW_SCALE;

/// A congestion window that grows by a segment in every other round trip (RFC 5681 with delayed
/// ACKs) passes any level within this many windows of data.
const TELLING_WINDOWS: i64 = 2;
/// A small flight meets the edge by chance more easily, so it has to stay there for longer.
const TELLING_SEGMENTS: i64 = 128;
const MOST_TELLING_WINDOWS: i64 = 16;
/// CUBIC stays within a segment of its old peak 2.2 times as long as it takes to climb the three
/// segments below it (RFC 9438 section 4.2). A flight that crept up to the edge must outlast that.
const APPROACH_SEGMENTS: i64 = 4;
const APPROACH_WEIGHT: i64 = 3;
/// A host scales its window only if its buffer exceeds 64 KiB, and then offers at least half of
/// that unless its reader lags.
const SMALLEST_SCALED_WINDOW: i64 = 1 << 15;
/// An ACK that the capture missed or the replay holds too long lets the flight seem to pass the
/// edge. Passing it by more than this part of the window, or a delayed ACK's worth, is real.
const OVERSHOOT_DIVISOR: i64 = 4;
const OVERSHOOT_SEGMENTS: i64 = 2;
/// Each byte that seems to pass the edge cancels this many that were sent up to it.
const OVERSHOOT_WEIGHT: i64 = 4;

/// What an ACK offers. The window is not scaled.
#[derive(Clone, Copy)]
pub struct Offer {
    pub una: Offset,
    pub window: u16,
}

/// The sender's position just after a packet of new data.
pub struct Flight {
    pub bytes: i64,
    pub mss: i64,
    pub high: Offset,
    /// By the latest ACK that the sender had, and by the next to reach it.
    pub offer: Offer,
    pub next_offer: Option<Offer>,
    /// Jitter may have brought it the next one already.
    pub may_have_next: bool,
    /// What the packet acknowledges of the peer's own data.
    pub peer_data: Seq,
}

#[derive(Default)]
pub struct Stops {
    least_shift: u8,
    /// The end of the data when the flight was last near the edge.
    near: Option<Offset>,
    /// The data sent near the edge before the first stop at it.
    approach_bytes: i64,
    /// The end of the data, and the peer's data, when the sender last stopped at the edge.
    last: Option<(Offset, Seq)>,
    /// The data sent from stop to stop, less the weight of what passed the edge.
    held_bytes: i64,
    is_confirmed: bool,
}

impl Stops {
    pub fn shift(&self) -> Option<u8> {
        self.is_confirmed.then_some(self.least_shift)
    }

    /// With a smaller one the sender would have sent well beyond the window.
    pub fn least_shift(&self) -> u8 {
        self.least_shift
    }

    #[inline(always)]
    pub fn on_new_data(&mut self, flight: &Flight) {
        let window = |offer: Offer| i64::from(offer.window) << self.least_shift;
        let free = |offer: Offer| offer.una + window(offer) - flight.high;
        let offer = match flight.next_offer {
            Some(next) if flight.may_have_next && free(flight.offer) < 0 => next,
            _ => flight.offer,
        };
        let (window, free) = (window(offer), free(offer));
        if free < 0 && window > 0 {
            self.on_overshoot(flight);
        } else if (0..APPROACH_SEGMENTS * flight.mss).contains(&free) {
            self.on_near(flight, window, free);
        }
    }

    #[inline(never)]
    fn on_overshoot(&mut self, flight: &Flight) {
        self.held_bytes = (self.held_bytes - OVERSHOOT_WEIGHT * flight.bytes).max(0);
        self.last = None;
        if self.is_confirmed && self.held_bytes > 0 {
            return;
        }
        self.is_confirmed = false;
        let next_window = flight.next_offer.map_or(0, |next| next.window);
        let fits = |shift: u8| {
            let window = i64::from(flight.offer.window.max(next_window)) << shift;
            let overshoot =
                (OVERSHOOT_SEGMENTS * flight.mss).clamp(window / OVERSHOOT_DIVISOR, window / 2);
            flight.high - flight.offer.una <= window + overshoot
        };
        while self.least_shift < MAX_WINDOW_SCALE && !fits(self.least_shift) {
            *self = Self { least_shift: self.least_shift + 1, ..Self::default() };
        }
    }

    #[inline(never)]
    fn on_near(&mut self, flight: &Flight, window: i64, free: i64) {
        let since_near = self.near.replace(flight.high).map(|high| flight.high - high);
        match since_near.filter(|&bytes| bytes <= TELLING_WINDOWS * window) {
            Some(bytes) if self.held_bytes == 0 && self.last.is_none() => {
                self.approach_bytes += bytes
            }
            Some(_) => {}
            None if self.is_confirmed => {}
            None => {
                *self = Self { least_shift: self.least_shift, near: self.near, ..Self::default() }
            }
        }
        if free < flight.mss {
            self.on_stop(flight, window, free == 0);
        }
    }

    fn on_stop(&mut self, flight: &Flight, window: i64, is_exact: bool) {
        // A short segment that leaves room was the end of a message.
        if !is_exact && flight.bytes % flight.mss != 0 {
            self.last = None;
            return;
        }
        let must_be_large = self.least_shift > 0 && !is_exact;
        if window < if must_be_large { SMALLEST_SCALED_WINDOW } else { flight.mss } {
            return;
        }
        let Some((high, peer_data)) = self.last.replace((flight.high, flight.peer_data)) else {
            return;
        };
        // After the peer's own data, a request or a grant may have been what released the sender.
        if flight.high - high > TELLING_WINDOWS * window || peer_data != flight.peer_data {
            return;
        }
        let telling = (TELLING_SEGMENTS * flight.mss)
            .clamp(TELLING_WINDOWS * window, MOST_TELLING_WINDOWS * window);
        self.held_bytes += flight.high - high;
        self.is_confirmed |= self.held_bytes > telling + APPROACH_WEIGHT * self.approach_bytes;
        if self.is_confirmed {
            self.held_bytes = self.held_bytes.min(telling);
        }
    }
}
