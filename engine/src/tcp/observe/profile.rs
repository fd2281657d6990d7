//! What a connection's first segments tell, so that the analysis knows it from the start.

use super::ack_clock::AckClock;
use super::duplicates;
use super::host::HostProfile;
use super::path::Path;
use crate::segment::{ACK, FIN, RST, SYN, Segment};
use crate::time::{MILLISECOND, Nanos};

/// The timestamps option with its padding.
const TIMESTAMP_BYTES: u32 = 12;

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
        for (side, end) in profile.hosts.iter_mut().enumerate() {
            let options = if end.sends_timestamps { TIMESTAMP_BYTES } else { 0 };
            end.syn = syns[side];
            end.mss.ceiling = offered.clone().min().map(|mss| mss - options);
            end.mss.learn(segments, side);
            end.ids.rewind();
            end.is_mirrored = duplicates::is_mirrored(segments, side);
            if let Some(syn) = &syns[side] {
                time_handshake(&mut profile.path, segments, syn);
            }
        }
        profile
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
            let clock = AckClock::of(segments, side);
            let at_sender = clock.as_ref().and_then(|clock| clock.immediate_lag(other_half));
            // The delay from a loss report to its retransmission, if any, is a little too long.
            let range = self.path.half(side).map_or(0..Nanos::MAX, |most| most * 2 / 3..most);
            let by_bursts = || clock?.burst_lag(mss, range);
            if let Some(half) = at_sender.or(by_ttl.then_some(0)).or_else(by_bursts) {
                self.path.sample(side, half);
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
        Some(delay) => _ = path.sample(1 - side, delay),
        None => {}
    }
}
