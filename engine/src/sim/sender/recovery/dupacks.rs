//! Loss recovery from duplicate ACKs alone: Tahoe, Reno (RFC 5681) and NewReno (RFC 6582).

use super::Ack;
use crate::application::Application;
use crate::scenario::Recovery;
use crate::sim::sender::state::State;
use crate::time::Nanos;

#[derive(Default)]
pub struct Dupacks {
    /// The next segment in order, which a timeout sets back.
    next: i64,
    count: i64,
    /// What the window is inflated by during a fast recovery.
    inflation: i64,
    pub is_recovering: bool,
    had_partial_ack: bool,
    must_retransmit: bool,
    retransmitted_at: Nanos,
    /// A duplicate ACK below the threshold lets one segment out (RFC 3042).
    may_send_one: bool,
}

impl Dupacks {
    #[inline]
    pub fn on_ack(&mut self, now: Nanos, ack: &Ack, state: &mut State) {
        if ack.number > state.una {
            self.on_new_ack(now, ack, state);
        } else if ack.number == state.una && state.una < state.high && ack.is_bare {
            self.on_duplicate(now, state);
        }
        if ack.has_ece {
            state.on_mark();
        }
    }

    #[inline]
    fn on_new_ack(&mut self, now: Nanos, ack: &Ack, state: &mut State) {
        let before = std::mem::replace(&mut state.una, ack.number);
        let acked = state.una - before;
        self.next = self.next.max(state.una);
        state.sample_rtt(now, |timed| timed < ack.number);
        if state.needs_rtts && before >= state.retransmitted_to {
            state.on_rtt(now, now - ack.echo);
        }
        // An ACK that comes sooner than a round trip after the retransmission is the original's.
        let is_original = !self.is_recovering || now - self.retransmitted_at < state.rto.min_rtt;
        if self.count > 0 && is_original && (self.is_recovering || before > state.recover) {
            state.threshold.on_reordering(self.count, self.is_recovering);
        }
        (self.count, self.must_retransmit, self.may_send_one) = (0, false, false);
        if state.undoes(Some(ack.echo), 0..0) {
            (self.is_recovering, self.next) = (false, state.high);
        }
        if !self.is_recovering || state.settings.recovery != Recovery::Newreno {
            (self.is_recovering, self.inflation) = (false, 0);
            state.grow(now, before, acked);
        } else if state.una < state.recover {
            self.inflation += 1 - acked;
            self.must_retransmit = true;
            // The "impatient" variant: with many losses, a timeout is the quicker way.
            if std::mem::replace(&mut self.had_partial_ack, true) {
                return;
            }
        } else {
            (self.is_recovering, self.inflation) = (false, 0);
            let flight = (state.high - state.una).max(1);
            state.window.cwnd = state.window.cwnd.min((flight + 1) as f64);
        }
        state.restart_timer(now);
    }

    fn on_duplicate(&mut self, now: Nanos, state: &mut State) {
        self.count += 1;
        if self.is_recovering {
            self.inflation += 1;
        } else if self.count < state.threshold.value {
            self.may_send_one = state.settings.limited_transmit;
        } else if self.count == state.threshold.value
            && (state.una > state.recover || !state.settings.bugfix)
        {
            state.fast_retransmit(now);
            if state.settings.recovery == Recovery::Tahoe {
                (state.window.cwnd, self.next) = (1.0, state.una);
            } else {
                (self.is_recovering, self.had_partial_ack, self.must_retransmit) =
                    (true, false, true);
                (self.inflation, self.retransmitted_at) = (self.count, now);
            }
        }
    }

    /// As in 4.4BSD and ns-2, a repeated timeout lowers ssthresh again.
    pub fn on_timeout(&mut self, state: &mut State) {
        state.begin_episode();
        state.collapse();
        self.go_back(state);
    }

    pub fn go_back(&mut self, state: &State) {
        *self = Self { next: state.una, ..Self::default() };
    }

    #[inline(always)]
    pub fn next_segment(
        &mut self,
        now: Nanos,
        state: &mut State,
        source: &mut Application,
    ) -> Option<i64> {
        if std::mem::take(&mut self.must_retransmit) {
            return Some(state.una);
        }
        let extra =
            if std::mem::take(&mut self.may_send_one) { self.count } else { self.inflation };
        if self.next - state.una >= state.window.segments() + extra {
            state.full_at = self.next;
            return None;
        }
        let is_retransmission = self.next < state.high.min(state.una + state.offered);
        if !is_retransmission && !state.has_new_data(now, source) {
            return None;
        }
        self.next += 1;
        Some(self.next - 1)
    }
}
