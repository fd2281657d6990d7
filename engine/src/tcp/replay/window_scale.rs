//! The shift of the receiver's window (RFC 7323 section 2), where no handshake states it.
//!
//! A flight shows only how large the window must at least be. The shift is known once the window's
//! right edge has stood still (`still_edge`), or the sender has kept stopping at it (`stops`).

use super::still_edge::StillEdge;
use super::stops::{Flight, Stops};
use crate::tcp::observe::{Ack, Context};

#[derive(Default)]
pub struct WindowScale {
    /// From the handshake.
    stated: Option<u8>,
    /// From the host's other connections, or from a trial run. It holds until contradicted.
    expected: Option<u8>,
    edge: StillEdge,
    stops: Stops,
}

impl WindowScale {
    pub fn new(context: &Context) -> Self {
        let stated = context.receiver.window_scale_with(context.sender);
        Self { stated, expected: context.receiver.expected_window_scale, ..Self::default() }
    }

    #[inline(always)]
    pub fn shift(&self) -> Option<u8> {
        self.stated.or_else(|| self.inferred())
    }

    #[inline(always)]
    pub fn is_stated(&self) -> bool {
        self.stated.is_some()
    }

    /// An ACK passes the capture point.
    #[inline(always)]
    pub fn on_ack(&mut self, ack: &Ack, mss: i64) {
        if self.stated.is_none() {
            self.edge.on_ack(ack.una, ack.window, mss);
        }
    }

    /// The sender has sent new data.
    #[inline(always)]
    pub fn on_new_data(&mut self, flight: &Flight) {
        self.stops.on_new_data(flight);
    }

    #[inline(always)]
    fn inferred(&self) -> Option<u8> {
        let possible = self.stops.least_shift()..=self.edge.greatest_shift();
        let is_possible = |shift: &u8| possible.contains(shift);
        let by_edge = self.edge.shift().filter(is_possible);
        by_edge.or(self.stops.shift()).or(self.expected.filter(is_possible))
    }
}
