//! Loss processes. Those by round are from Mitzenmacher and Rajaraman, "Towards More Complete
//! Models of TCP Latency and Throughput", section 3.

use fastrand::Rng;

use super::packet::{Header, Kind};
use crate::scenario::{self, Affected, LossModel};
use crate::time::{Nanos, from_seconds};

pub struct Loss {
    settings: scenario::Loss,
    rng: Rng,
    /// One for each flow, if the model goes by rounds.
    rounds: Vec<Round>,
    is_bad: bool,
    count: u64,
    /// Each flow's packets so far, if the model takes the first ones.
    counts: Vec<u64>,
}

/// An element cannot see a sender's rounds. It takes one to begin with a flow's first packet
/// after the last has ended, and to last for the flow's round trip on an empty path.
#[derive(Clone, Copy)]
struct Round {
    length: Nanos,
    ends: Nanos,
    lost_previous: bool,
}

impl Loss {
    pub fn new(settings: &scenario::Loss, rng: Rng, base_rtts: &[Nanos]) -> Self {
        let rounds = match settings.model {
            LossModel::Correlated { round_s, .. } | LossModel::DropTail { round_s, .. } => {
                base_rtts
                    .iter()
                    .map(|&rtt| round_s.map_or(rtt, from_seconds))
                    .map(|length| Round { length, ends: 0, lost_previous: false })
                    .collect()
            }
            _ => Vec::new(),
        };
        let is_by_flow = matches!(settings.model, LossModel::First { .. });
        let counts = vec![0; if is_by_flow { base_rtts.len() } else { 0 }];
        Self { settings: settings.clone(), rng, rounds, is_bad: false, count: 0, counts }
    }

    pub fn drops(&mut self, now: Nanos, header: &Header) -> bool {
        let is_affected = match self.settings.packets {
            Affected::Data => matches!(header.kind, Kind::Data | Kind::Cross),
            Affected::Acks => header.kind == Kind::Ack,
            Affected::Syns => header.kind == Kind::Syn,
            Affected::All => true,
        };
        if !is_affected {
            return false;
        }
        match self.settings.model {
            LossModel::Bernoulli { p } => self.rng.f64() < p,
            LossModel::Correlated { p, q, .. } => self.by_round(now, header.flow, p, q),
            LossModel::DropTail { p, .. } => self.by_round(now, header.flow, p, 1.0),
            LossModel::GilbertElliott { to_bad, to_good, good_loss, bad_loss } => {
                self.is_bad ^= self.rng.f64() < if self.is_bad { to_good } else { to_bad };
                self.rng.f64() < if self.is_bad { bad_loss } else { good_loss }
            }
            LossModel::Periodic { every } => {
                self.count += 1;
                self.count.is_multiple_of(every)
            }
            LossModel::First { count } => {
                let seen = &mut self.counts[header.flow as usize];
                *seen += 1;
                *seen <= count
            }
        }
    }

    fn by_round(&mut self, now: Nanos, flow: u32, p: f64, q: f64) -> bool {
        let round = &mut self.rounds[flow as usize];
        if now >= round.ends {
            (round.ends, round.lost_previous) = (now + round.length, false);
        }
        round.lost_previous = self.rng.f64() < if round.lost_previous { q } else { p };
        round.lost_previous
    }
}
