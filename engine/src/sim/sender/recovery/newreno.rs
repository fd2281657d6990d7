//! NewReno as Linux does it: each duplicate ACK stands for a segment that has left the network,
//! though it does not say which (tcp_add_reno_sack and tcp_newreno_mark_lost).

use super::Ack;
use super::scoreboard::{Scoreboard, Status};
use crate::sim::sender::state::State;

#[derive(Default)]
pub struct NewReno {
    /// The segments above the first hole that are thought to have arrived.
    pub arrived: i64,
}

impl NewReno {
    /// Returns how many segments the ACK shows to be delivered. It has covered `acked` new ones.
    pub fn on_ack(&mut self, ack: &Ack, acked: i64, is_recovering: bool, state: &mut State) -> i64 {
        let most = (state.high - state.una - 1).max(0);
        if acked > 0 {
            let (delivered, is_partial) =
                (acked - self.arrived, is_recovering && state.una < state.recover);
            if self.arrived > 0 && !is_recovering && state.una - acked > state.recover {
                state.threshold.on_reordering(self.arrived, false);
            }
            self.arrived = if is_partial { (self.arrived - (acked - 1)).clamp(0, most) } else { 0 };
            return delivered.max(1);
        }
        // Spurious retransmissions draw duplicate ACKs too, so those at the end of a recovery do
        // not count (RFC 6582 section 4), nor those after a timeout before any new data has left.
        let is_doubtful =
            state.una == state.recover || (!is_recovering && state.high == state.recover);
        let counts = ack.is_bare && ack.number == state.una && !is_doubtful && self.arrived < most;
        self.arrived += i64::from(counts);
        counts.into()
    }

    pub fn detect(
        &self,
        is_partial_ack: bool,
        is_open: bool,
        board: &mut Scoreboard,
        state: &State,
    ) {
        let is_lost = is_partial_ack || (is_open && self.arrived >= state.threshold.value);
        if is_lost && board.get(state.una).is_some_and(|slot| slot.status == Status::InFlight) {
            board.set(state.una, Status::Lost);
        }
    }
}
