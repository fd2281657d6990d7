//! A device that strips options from SYNs, or shifts each connection's sequence numbers.

use fastrand::Rng;

use super::packet::{Header, Kind};
use crate::scenario;

#[derive(Clone)]
pub struct Firewall {
    settings: scenario::Firewall,
    /// One for each TCP flow.
    shifts: Vec<u32>,
    /// This is the half that the opposite direction passes.
    is_returning: bool,
}

impl Firewall {
    pub fn new(settings: scenario::Firewall, flows: usize, mut rng: Rng) -> Self {
        let shift = |_| if settings.shift_sequence { rng.u32(..) } else { 0 };
        Self { settings, shifts: (0..flows).map(shift).collect(), is_returning: false }
    }

    pub fn returning(self) -> Self {
        Self { is_returning: true, ..self }
    }

    pub fn rewrite(&self, header: &mut Header) {
        let Some(&shift) = self.shifts.get(header.flow as usize) else { return };
        if header.kind == Kind::Syn {
            header.stripped = header.stripped | self.settings.strip;
        }
        if !self.is_returning {
            header.seq = header.seq + shift;
            return;
        }
        header.ack = header.ack + shift.wrapping_neg();
        if !self.settings.shift_sack {
            header.sack_error = header.sack_error.wrapping_add(shift);
        }
    }
}
