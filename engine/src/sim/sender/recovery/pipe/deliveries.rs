//! What an ACK shows to have arrived, and the measurements that are taken from that.

use super::{Phase, Pipe};
use crate::sim::sender::delivery::{Delivery, Episode};
use crate::sim::sender::recovery::Ack;
use crate::sim::sender::recovery::scoreboard::Slot;
use crate::sim::sender::state::State;
use crate::time::Nanos;

const MOST_DOUBTS: usize = 256;

/// The segments that an ACK is the first to report.
pub struct Reported {
    pub count: i64,
    /// When the first and the last of those left that were sent only once.
    pub sent: Option<(Nanos, Nanos)>,
    /// The flight, and the losses so far, before the ACK.
    flight_before: i64,
    losses_before: i64,
}

impl Pipe {
    #[inline]
    pub(super) fn note_deliveries(&mut self, now: Nanos, ack: &Ack, state: &mut State) -> Reported {
        let (flight_before, losses_before) = (self.flight(), self.board.losses);
        let mut reported = Reported { count: 0, sent: None, flight_before, losses_before };
        let (mut lowest, mut has_repair) = (None, false);
        let (top, min_rtt) = (self.board.sacked.top().unwrap_or(0), state.least_true_rtt());
        let (rack, sampler) = (&mut self.rack, &mut state.sampler);
        let mut delivered = |number, slot: Slot| {
            reported.count += 1;
            if !slot.was_retransmitted {
                let (first, last) = reported.sent.unwrap_or((slot.sent, slot.sent));
                reported.sent = Some((first.min(slot.sent), last.max(slot.sent)));
            }
            has_repair |= slot.was_retransmitted;
            lowest = lowest.or((number < top).then_some((number, slot.was_retransmitted)));
            if let Some(rack) = rack {
                rack.on_delivered(now, number, slot, min_rtt);
            }
            if let Some(sampler) = sampler {
                sampler.on_delivered(number);
            }
        };
        self.board.acknowledge(state.una, &mut delivered);
        for block in ack.sack.iter().flat_map(|sack| sack.blocks()) {
            let segments = &state.segments;
            self.board.sack(
                segments.holding(block.start - 1) + 1..segments.holding(block.end),
                &mut delivered,
            );
        }
        let (una, sacked) = (state.una, &self.board.sacked);
        state.sample_rtt(now, |timed| timed < una || sacked.around(timed).is_some());
        match lowest.filter(|_| state.threshold.adapts()) {
            Some((number, false)) => state.threshold.on_reordering(top - number - 1, false),
            Some((number, true)) => {
                self.doubts.truncate(MOST_DOUBTS);
                self.doubts.push_front((number, top - number - 1));
            }
            None => {}
        }
        if let Some(reno) = &mut self.newreno {
            reported.count = reno.on_ack(ack, reported.count, self.phase == Phase::Recovery, state);
            // The segments behind a repaired hole arrived long before this ACK left.
            reported.sent.take_if(|_| has_repair);
        }
        reported
    }

    pub(super) fn on_duplicate(&mut self, number: i64, state: &mut State) {
        if let Some(&(_, length)) = self.doubts.iter().find(|doubt| doubt.0 == number) {
            state.threshold.on_reordering(length, true);
        }
        if let Some(rack) = &mut self.rack {
            rack.on_duplicate(state);
        }
    }

    /// Give a model-based controller all that the ACK has shown.
    pub(super) fn tell_the_model(
        &self,
        now: Nanos,
        ack: &Ack,
        reported: &Reported,
        state: &mut State,
    ) {
        let least = state.least_true_rtt();
        let Some(sampler) = &mut state.sampler else { return };
        let &Reported { count: acked, sent, flight_before, losses_before } = reported;
        let (lost, flight) = (self.board.losses - losses_before, self.flight());
        let rtt = sent.map(|(_, last)| now - last);
        let (srtt, min_rtt) = (state.rto.srtt, state.rto.min_rtt);
        let rate = sampler.sample(now, acked, state.una, least);
        sampler.totals.lost = self.board.losses;
        let episode = match self.phase {
            Phase::Recovery => Episode::Recovery,
            _ if state.una < state.recover => Episode::Timeout,
            _ => Episode::None,
        };
        let (totals, pacing_wait) = (sampler.totals, ack.pacing_wait);
        let delivery = Delivery {
            now,
            acked,
            lost,
            flight_before,
            flight,
            totals,
            rate,
            rtt,
            srtt,
            min_rtt,
            pacing_wait,
            episode,
        };
        state.controller.on_delivery(&delivery, &mut state.window);
        if state.controller.holds_back() {
            sampler.on_application_limit(flight);
        }
    }
}

/// Give an ACK's RTT to those that take one from each. A timestamp times a retransmission too.
pub fn time(now: Nanos, reported: &Reported, echo_if_new: Option<Nanos>, state: &mut State) {
    let echo = echo_if_new.filter(|_| state.settings.timestamps).map(|echo| (echo, echo));
    if let Some((first, last)) = reported.sent.or(echo) {
        state.rto.on_every_ack(now - first, now - last, state.una, state.high);
        state.on_rtt(now, now - last);
    }
}
