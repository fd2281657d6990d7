//! The round-based Reno of Mitzenmacher and Rajaraman, "Towards More Complete Models of TCP
//! Latency and Throughput", as a Markov chain.
//!
//! [`Chain::round`] is the chain's step. [`Chain::sample`] walks it at random, and [`exact`]
//! carries the probability of every state along it. `flowfit.models.transfer_time` checks the
//! arguments and documents the rules.

pub mod exact;
#[cfg(feature = "python")]
pub mod python;

use fastrand::Rng;

const DUPTHRESH: u32 = 3;
/// A timeout doubles at most this many times.
const MOST_BACKOFFS: u32 = 6;

/// The settings of a transfer. Windows are in packets.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Chain {
    pub delayed_acks: bool,
    #[cfg_attr(feature = "python", pyo3(attribute("initial_window_segments")))]
    pub initial_window: u32,
    #[cfg_attr(feature = "python", pyo3(attribute("initial_ssthresh_segments")))]
    pub initial_ssthresh: u32,
    #[cfg_attr(feature = "python", pyo3(attribute("max_window_segments")))]
    pub max_window: u32,
    pub timeout_rounds: u32,
}

/// The chances of loss.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Loss {
    /// For a packet that is the first of its round, or follows one that arrived.
    pub p: f64,
    /// For a packet that follows a lost one in its round.
    pub q: f64,
    pub ack_loss: f64,
    pub pseudo_ack_loss: f64,
}

/// What becomes of an ACK.
#[derive(Clone, Copy, PartialEq)]
enum Ack {
    Arrives,
    /// It arrives, but does not open the window.
    PseudoLost,
    Lost,
}

/// Both ends between two rounds. Packets are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    /// The first packet that is not acknowledged, the next to send, and the first never sent.
    unacked: u32,
    next: u32,
    unsent: u32,
    /// The bits of an `f64`, so that equal states can be merged.
    cwnd: u64,
    ssthresh: u32,
    dupacks: u32,
    must_retransmit: bool,
    /// Rounds since the retransmission timer was set.
    waited: u32,
    backoffs: u32,
    /// An ACK beyond this times a packet that was sent once, and ends the back-off (Karn).
    karn: u32,
    /// The packet that the receiver waits for, and those that it holds beyond it, highest first.
    expected: u32,
    held: Vec<u32>,
    owes_ack: bool,
}

/// The counts of a transfer, or of a part of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub rounds: u64,
    pub timeouts: u64,
    pub sent: u64,
    pub lost: u64,
}

impl Chain {
    /// One transfer of `packets`, or `None` if it is not over after `most_rounds`.
    pub fn sample(
        &self,
        packets: u32,
        loss: &Loss,
        most_rounds: u64,
        rng: &mut Rng,
    ) -> Option<Counts> {
        let (mut state, mut counts) = (self.start(), Counts::default());
        let mut ack_rng = rng.fork();
        let spoiled = loss.ack_loss + loss.pseudo_ack_loss;
        let mut ack_fate = || match if spoiled > 0.0 { ack_rng.f64() } else { 1.0 } {
            draw if draw < loss.ack_loss => Ack::Lost,
            draw if draw < spoiled => Ack::PseudoLost,
            _ => Ack::Arrives,
        };
        while state.unacked < packets {
            let mut was_lost = false;
            let is_lost = || {
                was_lost = rng.f64() < if was_lost { loss.q } else { loss.p };
                was_lost
            };
            self.round(&mut state, packets, is_lost, &mut ack_fate, &mut counts);
            if counts.rounds > most_rounds {
                return None;
            }
        }
        Some(counts)
    }

    fn start(&self) -> State {
        let mut state = State { ssthresh: self.initial_ssthresh, ..State::default() };
        state.set_cwnd(self.initial_window.min(self.max_window));
        state
    }

    fn window(&self, state: &State) -> u32 {
        (state.cwnd() as u32).min(self.max_window)
    }

    /// The sender sends what it may, and the ACKs come back. If that leaves both ends with nothing
    /// to do, the wait for the timeout is a part of the same step.
    fn round(
        &self,
        state: &mut State,
        packets: u32,
        mut is_lost: impl FnMut() -> bool,
        mut ack_fate: impl FnMut() -> Ack,
        counts: &mut Counts,
    ) {
        let again = std::mem::take(&mut state.must_retransmit).then_some(state.unacked);
        let fresh = state.next..(state.unacked + self.window(state)).min(packets);
        state.next = state.next.max(fresh.end);
        state.unsent = state.unsent.max(state.next);
        state.waited += 1;
        counts.rounds += 1;

        if std::mem::take(&mut state.owes_ack) {
            self.take_ack(state, ack_fate());
        }
        for packet in again.into_iter().chain(fresh) {
            counts.sent += 1;
            if is_lost() {
                counts.lost += 1;
                continue;
            }
            let is_plain = state.receive(packet);
            state.owes_ack = is_plain && self.delayed_acks && !state.owes_ack;
            if !state.owes_ack {
                self.take_ack(state, ack_fate());
            }
        }

        let timeout = self.timeout_rounds << state.backoffs;
        let may_send = state.next < (state.unacked + self.window(state)).min(packets);
        let is_idle = !(may_send || state.must_retransmit || state.owes_ack);
        if state.unacked < packets && (is_idle || state.waited >= timeout) {
            counts.rounds += u64::from(timeout.saturating_sub(state.waited));
            counts.timeouts += 1;
            self.time_out(state);
        }
    }

    /// The sender meets an ACK for all that the receiver has in order (RFC 2581).
    fn take_ack(&self, state: &mut State, fate: Ack) {
        if fate == Ack::Lost || state.unacked == state.unsent {
            return;
        }
        let growth = if state.expected > state.unacked {
            if state.dupacks >= DUPTHRESH {
                // As in BSD, the ACK that ends fast recovery then opens the window too.
                state.set_cwnd(state.ssthresh);
            }
            state.unacked = state.expected;
            state.next = state.next.max(state.unacked);
            (state.dupacks, state.waited, state.must_retransmit) = (0, 0, false);
            if state.unacked > state.karn {
                state.backoffs = 0;
            }
            if state.cwnd() < f64::from(state.ssthresh) { 1.0 } else { 1.0 / state.cwnd() }
        } else if state.dupacks < DUPTHRESH {
            state.dupacks += 1;
            if state.dupacks == DUPTHRESH {
                state.ssthresh = (self.window(state) / 2).max(2);
                state.set_cwnd(state.ssthresh + DUPTHRESH);
                (state.waited, state.must_retransmit, state.karn) = (0, true, state.unsent);
            }
            0.0
        } else {
            1.0
        };
        if fate == Ack::Arrives {
            state.set_cwnd((state.cwnd() + growth).min(f64::from(self.max_window)));
        }
    }

    fn time_out(&self, state: &mut State) {
        // In fast recovery this is half of the inflated window, as in the paper.
        state.ssthresh = (self.window(state) / 2).max(2);
        state.set_cwnd(1);
        (state.next, state.karn) = (state.unacked, state.unsent);
        (state.dupacks, state.waited, state.must_retransmit) = (0, 0, false);
        state.backoffs = (state.backoffs + 1).min(MOST_BACKOFFS);
    }
}

impl State {
    fn cwnd(&self) -> f64 {
        f64::from_bits(self.cwnd)
    }

    fn set_cwnd(&mut self, cwnd: impl Into<f64>) {
        self.cwnd = cwnd.into().to_bits();
    }

    /// Says whether the packet came in order and filled no gap, so that its ACK may be delayed.
    fn receive(&mut self, packet: u32) -> bool {
        if packet == self.expected {
            let is_plain = self.held.is_empty();
            self.expected += 1;
            while self.held.pop_if(|lowest| *lowest == self.expected).is_some() {
                self.expected += 1;
            }
            return is_plain;
        }
        if packet > self.expected
            && let Err(place) = self.held.binary_search_by(|held| packet.cmp(held))
        {
            self.held.insert(place, packet);
        }
        false
    }
}
