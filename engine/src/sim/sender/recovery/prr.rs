//! Proportional rate reduction (RFC 6937): the flight falls to its goal over one round trip.

#[derive(Default)]
pub struct Prr {
    flight: i64,
    delivered: i64,
    pub sent: i64,
    pub allowed_pipe: i64,
}

impl Prr {
    pub fn new(flight: i64) -> Self {
        Self { flight, ..Self::default() }
    }

    /// Below the goal, it `may_grow` as in slow start, or only replace what has been delivered.
    pub fn on_ack(&mut self, delivered: i64, pipe: i64, goal: i64, may_grow: bool) {
        self.delivered += delivered;
        let room = if pipe > goal {
            (self.delivered * goal + self.flight - 1) / self.flight - self.sent
        } else {
            (goal - pipe).min((self.delivered - self.sent).max(delivered) + i64::from(may_grow))
        };
        self.allowed_pipe = pipe + room;
    }
}
