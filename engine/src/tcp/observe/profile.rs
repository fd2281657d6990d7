//! What a connection's first segments tell, so that the analysis knows it from the start.

use super::ack_clock;
use super::duplicates;
use super::ecn;
use super::host::HostProfile;
use super::path::{Path, Vantage};
use super::pauses;
use crate::segment::{ACK, FIN, RST, SYN, Segment};
use crate::time::{MILLISECOND, Nanos};

/// The timestamps option with its padding.
const TIMESTAMP_BYTES: u32 = 12;
/// Fewer data packets than this fit in an initial window (RFC 6928), and wait for no ACK.
const FEWEST_TELLING_PACKETS: usize = 10;

#[derive(Clone, Default)]
pub struct ConnectionProfile {
    pub(super) hosts: [HostProfile; 2],
    pub path: Path,
}

impl ConnectionProfile {
    pub fn of(segments: &[Segment]) -> Self {
        let mut profile = Self::default();
        for segment in segments {
            profile.hosts[segment.side()].observe(segment);
        }
        let syns = [0, 1].map(|side| chosen_syn(segments, side));
        let offered = syns.iter().flatten().map(|syn| u32::from(syn.mss)).filter(|&mss| mss > 64);
        let has_syn_ack = syns.iter().flatten().any(|syn| syn.has(ACK));
        for (side, end) in profile.hosts.iter_mut().enumerate() {
            let options = if end.sends_timestamps { TIMESTAMP_BYTES } else { 0 };
            end.syn = syns[side];
            end.mss.ceiling = offered.clone().min().map(|mss| mss - options);
            end.mss.learn(segments, side);
            end.ids.rewind();
            end.is_mirrored = duplicates::is_mirrored(segments, side);
            end.counts_marks = !has_syn_ack && ecn::counts_marks(segments, side);
            if let Some(syn) = &syns[side] {
                time_handshake(&mut profile.path, segments, syn);
            }
        }
        if !profile.has_timestamps() {
            (0..2).for_each(|side| profile.shorten_half(segments, side));
        }
        profile
    }

    /// Shorten a half that a slow handshake gave, if `side` answered later ACKs sooner.
    fn shorten_half(&mut self, segments: &[Segment], side: usize) {
        let data = segments.iter().filter(|segment| segment.side() == side && segment.len > 0);
        let is_far = self.path.half(side).is_some() && self.path.vantage(side) != Vantage::Sender;
        if !is_far || data.count() < FEWEST_TELLING_PACKETS {
            return;
        }
        let shift = self.hosts[1 - side].window_scale_with(&self.hosts[side]);
        let bound = shift.and_then(|shift| ack_clock::longest_possible_lag(segments, side, shift));
        let by_slow_start =
            pauses::slow_start_lag(segments, side, self.hosts[side].mss.effective());
        for lag in [bound, by_slow_start, self.lag_by_pauses(segments, side)].into_iter().flatten()
        {
            if Some(lag) < self.path.half(side) {
                self.path.sample(side, lag, None);
            }
        }
    }

    /// Pauses can mislead, so they may shorten another estimate by a third at most.
    fn lag_by_pauses(&self, segments: &[Segment], side: usize) -> Option<Nanos> {
        let lag = pauses::lag(segments, side, self.hosts[side].mss.effective())?;
        self.path
            .half(side)
            .is_none_or(|half| (half - half / 3..half).contains(&lag))
            .then_some(lag)
    }

    /// Whether the handshake states the window scale of both sides.
    pub fn states_window_scales(&self) -> bool {
        let [first, second] = &self.hosts;
        first.window_scale_with(second).and(second.window_scale_with(first)).is_some()
    }

    /// Take note of the shift that each side probably applies to its window.
    pub fn expect_window_scales(&mut self, scales: [Option<u8>; 2]) {
        for (host, scale) in self.hosts.iter_mut().zip(scales) {
            host.expected_window_scale = scale;
        }
    }

    /// Whether side 0, and so the connection, uses the timestamps option.
    pub fn has_timestamps(&self) -> bool {
        self.hosts[0].sends_timestamps
    }

    /// Whether both halves of the path were timed, so that neither has to be estimated.
    pub fn is_path_measured(&self) -> bool {
        (0..2).all(|side| self.path.is_measured(side))
    }

    /// Place the capture point by indirect evidence, where nothing was there to be timed.
    pub fn estimate_missing_half(&mut self, segments: &[Segment]) {
        for side in (0..2).filter(|&side| !self.path.is_measured(side)).collect::<Vec<_>>() {
            let Some(other_half) = self.path.half(1 - side) else { continue };
            let by_ttl = is_first_hop(segments, side) && !is_first_hop(segments, 1 - side);
            let mss = self.hosts[side].mss.effective();
            let at_sender = ack_clock::immediate_lag(segments, side, other_half);
            let by_pauses = || self.lag_by_pauses(segments, side);
            let shift = self.hosts[1 - side].expected_window_scale;
            let by_window = || ack_clock::reopening_lag(segments, side, shift, mss);
            let at_sender = at_sender.or(by_ttl.then_some(0));
            if let Some(half) = at_sender.or_else(by_window).or_else(by_pauses) {
                self.path.sample(side, half, None);
            }
        }
    }
}

/// Whether this side's packets still have one of the TTLs that hosts start from.
fn is_first_hop(segments: &[Segment], side: usize) -> bool {
    let first = segments.iter().find(|segment| segment.side() == side);
    first.is_some_and(|segment| matches!(segment.ttl, 64 | 128 | 255))
}

/// Of the SYNs of a side, which may differ in their numbers, the one that the data follows.
fn chosen_syn(segments: &[Segment], side: usize) -> Option<Segment> {
    let mut syns = segments.iter().filter(|segment| segment.side() == side && segment.has(SYN));
    let later = segments.iter().find(|segment| segment.has(ACK) && !segment.has(SYN | RST));
    let Some(later) = later else { return syns.next().copied() };
    let number = if later.side() == side { later.seq } else { later.ack };
    let distance = |syn: &&Segment| u32::try_from(number - syn.data_seq()).unwrap_or(u32::MAX);
    syns.min_by_key(distance).filter(|syn| distance(syn) < 1 << 26).copied()
}

/// A SYN proxy answers with a window of zero, or from fewer hops away than the host's data comes.
fn may_be_proxy(answer: &Segment, later: &[Segment]) -> bool {
    let data = later.iter().find(|s| s.side == answer.side && s.len > 0 && !s.has(SYN));
    answer.has(SYN) && answer.window == 0 || data.is_some_and(|data| data.ttl != answer.ttl)
}

/// Time a SYN or SYN-ACK to its answer, which measures the half on the answering side.
fn time_handshake(path: &mut Path, segments: &[Segment], syn: &Segment) {
    let side = syn.side();
    let answers = |s: &Segment| {
        let fits = (0..=i64::from(syn.len)).contains(&(s.ack - syn.data_seq()));
        s.side() != side && s.has(ACK) && fits && (s.has(SYN | RST) || syn.has(ACK))
    };
    let one_way = segments.iter().all(|segment| segment.side() == side) && !syn.has(ACK);
    let goes_on = |s: &Segment| one_way && s.flags & (ACK | FIN | RST) == ACK;
    let Some(at) = segments.iter().position(|s| answers(s) || goes_on(s)) else { return };
    let (earlier, answer) = (&segments[..at], &segments[at]);
    let echo = answer.timestamps.filter(|_| !one_way).map(|stamps| stamps.echo);
    let copies = || earlier.iter().filter(|s| s.side() == side && s.has(SYN) && s.seq == syn.seq);
    let (Some(first), Some(last)) = (copies().next(), copies().next_back()) else { return };
    // After a retransmitted SYN, only the echoed timestamp says which was answered (Karn's rule).
    let answered = match last.time - first.time < 100 * MILLISECOND {
        true => Some(first),
        false => copies().find(|copy| echo.is_some() && copy.timestamps.map(|t| t.value) == echo),
    };
    match answered.map(|copy| answer.time - copy.time) {
        Some(delay) if one_way => path.whole_sample(delay),
        Some(delay) => {
            path.handshake_sample(1 - side, delay, may_be_proxy(answer, &segments[at..]))
        }
        None => {}
    }
}
