//! The sender's loss recovery: what set off each retransmission, and how much is in flight.

use std::ops::Range;

use super::cut_sacks::CutSacks;
use super::event::Cause;
use super::state::SenderState;
use crate::seq::Offset;
use crate::tcp::observe::{Ack, Context, MIN_RTO, Retransmission, TailLoss};
use crate::time::{MILLISECOND, Nanos};

/// A reduction of the window, which lasts until all that was sent before it is acknowledged.
#[derive(Clone, Copy)]
struct Episode {
    cause: Cause,
    /// RFC 6582's `recover`.
    end: Offset,
    retransmitted_bytes: i64,
    acked_retransmitted_before: i64,
}

#[derive(Default)]
pub struct Recovery {
    latest: Option<Episode>,
    active: Option<Cause>,
    /// Set in a fast recovery that may use SACK, until an ACK shows a block.
    cut_sacks: Option<CutSacks>,
}

impl Recovery {
    /// The cause of the episode that is under way.
    pub fn episode(&self) -> Option<Cause> {
        self.active
    }

    #[inline(always)]
    pub fn on_ack(&mut self, ack: &Ack, old_una: Offset, state: &SenderState, context: &Context) {
        if self.active.is_some() && self.latest.is_some_and(|episode| state.una() >= episode.end) {
            (self.active, self.cut_sacks) = (None, None);
        }
        let Some(cut_sacks) = &mut self.cut_sacks else { return };
        if ack.top > ack.una {
            self.cut_sacks = None;
        } else if ack.una > old_una || ack.is_duplicate {
            cut_sacks.on_ack(old_una, state, context);
        }
    }

    /// What set off the retransmission of a flight's last packets, `silence` after other data.
    pub fn tail_loss_cause(&self, tail_loss: TailLoss, silence: Nanos) -> Cause {
        match self.active {
            _ if !tail_loss.leaves_hole && silence >= MIN_RTO => Cause::Timeout,
            None if tail_loss.was_silent => Cause::TailLossProbe,
            None | Some(Cause::Ecn) => Cause::Unknown,
            Some(cause) => cause,
        }
    }

    /// What set off any other retransmission, and why that is thought.
    pub fn cause(
        &self,
        retransmission: &Retransmission,
        state: &SenderState,
        context: &Context,
    ) -> (Cause, &'static str) {
        let &Retransmission { ref bytes, silence, is_repeated, was_reported, .. } = retransmission;
        let (rtt, may_use_sack) = (context.current_rtt(), context.has_sack() != Some(false));
        let least_rto = MIN_RTO.max(rtt + rtt / 2);
        if !state.has_ack() {
            return match silence >= least_rto {
                true => (Cause::Timeout, "a resend after a silence; no ACKs were captured"),
                false => (Cause::Unknown, ""),
            };
        }
        let within = self.latest.filter(|episode| bytes.start < episode.end).map(|e| e.cause);
        let is_oldest = bytes.start <= state.una();
        let stalled = state.now() - state.timer_start();
        let quiet = state.now() - state.ack_time() > (rtt / 2).max(5 * MILLISECOND);
        // Without SACK, only the timer recovers a lost retransmission, seen here or not.
        let by_timer = quiet || !may_use_sack && (is_repeated || stalled > 3 * rtt);
        let reported = state.top() > bytes.start || state.duplicates() > 0 || was_reported;
        let is_newest = bytes.end >= state.high();
        if within == Some(Cause::Timeout) {
            (Cause::Timeout, "")
        } else if !reported && within != Some(Cause::Fast) {
            if is_newest && may_use_sack && (!is_oldest || stalled < MIN_RTO) {
                (Cause::TailLossProbe, "")
            } else if is_oldest && stalled >= rtt {
                (Cause::Timeout, "the oldest segment was resent with no duplicate ACK")
            } else {
                (Cause::Unknown, "")
            }
        } else if is_oldest && by_timer && stalled >= least_rto {
            (Cause::Timeout, "the oldest segment was resent long after the last progress")
        } else if may_use_sack && state.top() > bytes.start {
            (Cause::Fast, "a resend of bytes below a SACK block")
        } else {
            (Cause::Fast, "a resend after duplicate ACKs")
        }
    }

    /// Note a response to loss or to a mark at `offset`. Returns whether it begins an episode.
    pub fn respond(
        &mut self,
        cause: Cause,
        offset: Offset,
        state: &SenderState,
        context: &Context,
    ) -> bool {
        let within = self.latest.filter(|episode| offset < episode.end).map(|e| e.cause);
        let begins = match cause {
            Cause::Fast => matches!(within, None | Some(Cause::Ecn)),
            Cause::Timeout => within != Some(Cause::Timeout),
            Cause::Ecn => self.active.is_none(),
            Cause::TailLossProbe | Cause::Unknown => false,
        };
        if begins {
            let (end, acked_retransmitted_before) =
                (state.high(), state.acked_retransmitted_bytes());
            self.latest =
                Some(Episode { cause, end, retransmitted_bytes: 0, acked_retransmitted_before });
            self.active = Some(cause);
            let may_be_cut = context.has_sack() != Some(false) && state.top() <= state.una();
            self.cut_sacks = (cause == Cause::Fast && may_be_cut).then(CutSacks::default);
        }
        begins
    }

    /// The bytes in the network just after `bytes` were sent: RFC 6675's `pipe`.
    #[inline(always)]
    pub fn pipe(
        &mut self,
        bytes: &Range<Offset>,
        is_retransmission: bool,
        state: &SenderState,
        mss: i64,
    ) -> i64 {
        let unacknowledged = state.high() - state.delivered();
        let pipe = match (&mut self.latest, self.active) {
            (Some(episode), Some(cause @ (Cause::Fast | Cause::Timeout))) => {
                episode.retransmitted_bytes +=
                    if is_retransmission { bytes.end - bytes.start } else { 0 };
                let acked = state.acked_retransmitted_bytes() - episode.acked_retransmitted_before;
                let retrans_out = (episode.retransmitted_bytes - acked).max(0);
                if cause == Cause::Timeout {
                    // Everything from before the timeout is taken as lost.
                    (retrans_out + state.high() - episode.end.max(state.top()))
                        .min(bytes.end - state.una())
                } else if state.top() > state.una() && is_retransmission {
                    // Holes that wait for their turn are lost, and no longer in the network.
                    unacknowledged.min(state.high() - state.top() + retrans_out)
                } else {
                    let sent = state.high() + episode.retransmitted_bytes;
                    let counted = self.cut_sacks.as_mut().and_then(|cut_sacks| {
                        if is_retransmission {
                            cut_sacks.on_retransmission(bytes.start, sent, state);
                        }
                        cut_sacks.pipe(sent)
                    });
                    counted.unwrap_or(unacknowledged - state.reno_sacks() * mss)
                }
            }
            _ => unacknowledged - state.reno_sacks() * mss,
        };
        pipe.max(bytes.end - bytes.start)
    }
}
