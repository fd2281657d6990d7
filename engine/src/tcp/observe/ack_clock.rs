//! Finds the delay from an ACK to the data that it releases, from their rhythm alone.
//!
//! This is the last resort, for captures with neither a handshake nor timestamps.

use crate::segment::{ACK, Segment};
use crate::time::Nanos;

pub struct AckClock<'a> {
    data: Vec<&'a Segment>,
    acks: Vec<Nanos>,
    /// The usual time between two ACKs.
    spacing: Nanos,
}

impl<'a> AckClock<'a> {
    /// Of the data that `side` sends, if there is enough of it.
    pub fn of(segments: &'a [Segment], side: usize) -> Option<Self> {
        let data: Vec<_> = segments.iter().filter(|s| s.side() == side && s.len > 0).collect();
        let is_ack = |s: &&Segment| s.side() != side && s.has(ACK);
        let acks: Vec<Nanos> = segments.iter().filter(is_ack).map(|ack| ack.time).collect();
        let spacing = median(acks.windows(2).map(|pair| pair[1] - pair[0]))?;
        (data.len() >= 16 && acks.len() >= 8).then_some(Self { data, acks, spacing })
    }

    /// At the sender, data that ends a pause follows an ACK with almost no delay.
    pub fn immediate_lag(&self, other_half: Nanos) -> Option<Nanos> {
        let brief = other_half / 50;
        let since_ack = |pair: &[&Segment]| {
            let (pause, time) = (pair[1].time - pair[0].time, pair[1].time);
            let ack = self.acks[..self.acks.partition_point(|&ack| ack <= time)].last()?;
            (*ack > pair[0].time).then_some((time - ack, pause))
        };
        let lags: Vec<_> = self.data.windows(2).filter_map(since_ack).collect();
        let prompt = || lags.iter().filter(|&&(lag, pause)| lag < brief && lag * 8 < pause);
        let is_rule = lags.len() >= 4 && prompt().count() * 3 >= lags.len() * 2;
        median(prompt().map(|&(lag, _)| lag)).filter(|_| is_rule)
    }

    /// A sender that waits on its window starts each burst one lag after a burst of ACKs starts.
    pub fn burst_lag(&self, mss: i64, within: std::ops::Range<Nanos>) -> Option<Nanos> {
        const BURSTS: usize = 64;
        const CANDIDATES: usize = 16;

        let (data, acks, spacing) = (&self.data, &self.acks, self.spacing);
        let pause = spacing.saturating_mul(4);
        let ack_starts: Vec<Nanos> =
            acks.windows(2).filter(|pair| pair[1] - pair[0] > pause).map(|pair| pair[1]).collect();
        // After a short segment it was the application that the sender waited for.
        let waited = |pair: &&[&Segment]| {
            pair[1].time - pair[0].time > pause && i64::from(pair[0].len) % mss == 0
        };
        let starts = data.windows(2).filter(waited).map(|pair| pair[1].time);
        let starts: Vec<Nanos> = starts.skip(2).take(BURSTS).collect();
        if starts.len() < 4 {
            return None;
        }
        let before = |time: Nanos| &ack_starts[..ack_starts.partition_point(|&ack| ack <= time)];
        let mut lags: Vec<Nanos> = starts
            .iter()
            .flat_map(|&start| {
                before(start).iter().rev().take(CANDIDATES).map(move |ack| start - ack)
            })
            .collect();
        lags.retain(|lag| within.contains(lag));
        lags.sort_unstable();
        // The bursts that a lag explains, if queueing and jitter may add a little to it.
        let support = |lag: Nanos| {
            let slack = spacing + lag / 8;
            let explained = |&&start: &&Nanos| {
                before(start - lag).last().is_some_and(|ack| start - ack - lag <= slack)
            };
            starts.iter().filter(explained).count()
        };
        // The rhythm repeats each round, so the lag plus any number of RTTs fits too.
        let shortest = lags.iter().copied().find(|&lag| support(lag) * 3 >= starts.len() * 2)?;
        let near =
            lags.iter().copied().filter(|&lag| lag >= shortest && lag <= shortest + shortest / 8);
        near.rev().max_by_key(|&lag| support(lag))
    }
}

fn median(values: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let mut values: Vec<Nanos> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}
