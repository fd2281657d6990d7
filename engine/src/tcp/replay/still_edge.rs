//! Reads the window's shift from the ACKs of a receiver whose buffer is filling.
//!
//! The right edge, which is the ACK plus the window, does not move left (RFC 9293 section 3.8.6).
//! While the application reads nothing it stands still, so the window falls by exactly the bytes
//! that are acknowledged, in units of two to the power of the shift.

use crate::seq::Offset;
use crate::tcp::observe::MAX_WINDOW_SCALE;

/// Rounding makes each ACK's edge uncertain by a unit (RFC 7323 section 2.4). A window that falls
/// by this many units beyond that doubt is unlikely to match a wrong shift.
const TELLING_UNITS: i64 = 24;
/// One ACK alone can match by chance, however far its window falls.
const TELLING_ACKS: u32 = 2;

pub struct StillEdge {
    last: Option<(Offset, u16)>,
    greatest_shift: u8,
    /// The latest falls of the window, at all of which one shift makes the edge stand still.
    run: Run,
    shift: Option<u8>,
}

#[derive(Default)]
struct Run {
    shift: u8,
    acks: u32,
    units: i64,
}

impl Default for StillEdge {
    fn default() -> Self {
        Self { last: None, greatest_shift: MAX_WINDOW_SCALE, run: Run::default(), shift: None }
    }
}

impl StillEdge {
    pub fn shift(&self) -> Option<u8> {
        self.shift
    }

    /// With a greater one the edge would have moved left.
    pub fn greatest_shift(&self) -> u8 {
        self.greatest_shift
    }

    #[inline(always)]
    pub fn on_ack(&mut self, una: Offset, window: u16, mss: i64) {
        let Some((old_una, old_window)) = self.last.replace((una, window)) else { return };
        // A host that is out of memory does take back its window, and offers zero.
        if una > old_una && (1..old_window).contains(&window) {
            self.on_fall(una - old_una, i64::from(old_window - window), mss);
        }
    }

    /// The window fell by `units` while `bytes` were acknowledged.
    #[inline(never)]
    fn on_fall(&mut self, bytes: i64, units: i64, mss: i64) {
        let sure_units = units - 1;
        if sure_units == 0 {
            return;
        }
        let greatest = ((bytes - 1) / sure_units).max(1).ilog2().min(MAX_WINDOW_SCALE.into()) as u8;
        self.greatest_shift = self.greatest_shift.min(greatest);
        let shift = self.greatest_shift;
        // An unscaled window moves by whole segments, so a reader that takes half mimics a shift.
        let may_be_unscaled = shift > 0 && units % mss == 0;
        let stood_still = (bytes - (units << shift)).abs() < 1 << shift && !may_be_unscaled;
        if !stood_still || shift != self.run.shift {
            self.run = Run { shift, ..Run::default() };
        }
        if stood_still {
            self.run.acks = self.run.acks.saturating_add(1);
            self.run.units += sure_units;
        }
        if self.run.acks >= TELLING_ACKS && self.run.units >= TELLING_UNITS {
            self.shift = Some(shift);
        }
    }
}
