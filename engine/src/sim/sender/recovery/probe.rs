//! The tail loss probe (RFC 8985 section 7).

use crate::sim::sender::state::State;
use crate::time::{MILLISECOND, NEVER, Nanos};

/// WCDelAckT of section 7.2.
const LONGEST_ACK_DELAY: Nanos = 200 * MILLISECOND;
/// What Linux adds to two round trips.
const MARGIN: Nanos = 2 * MILLISECOND;

#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    At(Nanos),
    Due,
    /// It is out until this segment is acknowledged.
    Sent {
        until: i64,
        was_retransmission: bool,
    },
}

impl Probe {
    pub const NONE: Self = Self::At(NEVER);

    /// `is_open` says that nothing is being repaired, and nothing has been SACKed.
    #[inline]
    pub fn schedule(now: Nanos, is_open: bool, state: &State) -> Self {
        let margin = match state.high - state.una {
            1 => LONGEST_ACK_DELAY,
            2.. if state.settings.is_like_the_kernel() => MARGIN,
            2.. => 2 * state.settings.timer.granularity,
            _ => return Self::NONE,
        };
        let expiry = |srtt| state.rto.wheel.expiry(now, 2 * srtt + margin).min(state.rto.deadline);
        Self::At(state.rto.srtt.filter(|_| is_open).map_or(NEVER, expiry))
    }

    /// Section 7.4: a retransmitted probe that draws no DSACK has made up for a loss. Returns
    /// whether another probe may be scheduled.
    #[inline]
    pub fn settle(self, had_duplicate: bool, state: &mut State) -> bool {
        let Self::Sent { until, was_retransmission } = self else { return true };
        let is_doubtful = was_retransmission && !had_duplicate;
        if state.una < until + i64::from(is_doubtful) {
            return false;
        }
        if is_doubtful {
            state.undo = None;
            state.stats.fast_retransmits += 1;
            state.reduce();
        }
        true
    }
}
