//! How a connection began and how it ended.

use super::books::Summary;
use crate::connections::Identity;
use crate::segment::{ACK, FIN, RST, SYN, Segment};
use crate::tables::ConnectionRow;
use crate::tcp::observe::FrameTime;
use crate::time::{Nanos, seconds};

#[derive(Default)]
pub struct Lifecycle {
    client: usize,
    first: Option<FrameTime>,
    last: FrameTime,
    syns: [i64; 2],
    /// Whether the client's own SYN was captured.
    has_opening: bool,
    /// A SYN proxy has answered with a window of zero, which it opens once the server has answered.
    awaits_server: bool,
    /// When the first packet passed that was no part of the handshake.
    established: Option<Nanos>,
    /// The first FIN or reset, and its side.
    closing: Option<(FrameTime, usize)>,
    fins: [bool; 2],
    /// A reset that came before both ends had closed.
    reset: Option<FrameTime>,
}

impl Lifecycle {
    pub fn new(identity: &Identity) -> Self {
        // Clients choose their ports from high ranges (RFC 6335 section 6).
        let ends = identity.endpoints;
        Self { client: usize::from(ends.src_port < ends.dst_port), ..Self::default() }
    }

    pub fn client(&self) -> usize {
        self.client & 1
    }

    pub fn syns(&self) -> [i64; 2] {
        self.syns
    }

    pub fn is_established(&self) -> bool {
        self.established.is_some()
    }

    pub fn is_reset(&self) -> bool {
        self.reset.is_some()
    }

    pub fn closed(&self) -> Option<Nanos> {
        self.closing.map(|(at, _)| at.time)
    }

    pub fn closed_by(&self) -> Option<usize> {
        self.closing.map(|(_, side)| side)
    }

    /// Its reset, or else its last packet.
    pub fn end(&self) -> FrameTime {
        self.reset.unwrap_or(self.last)
    }

    /// Returns whether the packet ends the handshake.
    #[inline(always)]
    pub fn on_packet(&mut self, segment: &Segment) -> bool {
        self.last = segment.into();
        (self.established.is_none() || segment.has(SYN | FIN | RST)) && self.on_control(segment)
    }

    /// Whether the account begins with the first data: that is in a SYN (RFC 7413), or the
    /// capture has no handshake.
    pub fn begins_with_data(&self) -> bool {
        self.established.is_none() || self.syns == [0, 0]
    }

    #[cold]
    fn on_control(&mut self, segment: &Segment) -> bool {
        let side = segment.side();
        self.first.get_or_insert(self.last);
        if segment.has(SYN) && !segment.has(RST) {
            if self.syns == [0, 0] && self.established.is_none() {
                self.has_opening = !segment.has(ACK);
                self.client = if self.has_opening { side } else { 1 - side };
            }
            self.syns[side] += 1;
            self.awaits_server = segment.has(ACK) && segment.window == 0;
            return false;
        }
        if segment.has(FIN | RST) {
            self.closing.get_or_insert((self.last, side));
        }
        self.fins[side] |= segment.has(FIN);
        if segment.has(RST) && self.fins != [true; 2] {
            self.reset.get_or_insert(self.last);
        }
        let is_held =
            self.awaits_server && side == self.client() && segment.len == 0 && !segment.has(FIN);
        let ends_handshake =
            self.established.is_none() && segment.flags & (ACK | RST) == ACK && !is_held;
        if ends_handshake {
            self.established = Some(segment.time);
        }
        ends_handshake
    }

    pub fn row(
        &self,
        identity: &Identity,
        capture: &str,
        books: &Summary,
        stalled: Nanos,
    ) -> ConnectionRow {
        let (client, first) = (self.client(), self.first.unwrap_or_default());
        let ends = if client == 0 { identity.endpoints } else { identity.endpoints.reversed() };
        let has_syn = self.syns != [0, 0];
        let outcome = match (self.reset, self.established) {
            (Some(_), None)
                if self.closed_by() != Some(client) && self.syns[1 - client] == 0 && has_syn =>
            {
                "refused"
            }
            (Some(_), _) => "reset",
            (None, None) if has_syn => "unanswered",
            _ if stalled > 0 => "stalled",
            _ if self.closing.is_some() => "closed",
            _ => "open",
        };
        // With no handshake, the account begins with the first data.
        let start = books.span.filter(|_| !has_syn).map_or(first.time, |span| span.0);
        let end = books.span.map(|span| span.1).or(self.established).unwrap_or(self.end().time);
        let since_syn = |time: Option<Nanos>| {
            time.filter(|_| self.has_opening).map(|time| seconds((time - first.time).max(0)))
        };
        ConnectionRow {
            connection_id: identity.connection_id,
            capture: capture.to_owned(),
            client_ip: ends.src_ip().to_string(),
            client_port: ends.src_port.into(),
            server_ip: ends.dst_ip().to_string(),
            server_port: ends.dst_port.into(),
            client_flow_id: identity.flow_id(client),
            server_flow_id: identity.flow_id(1 - client),
            first_frame: first.frame,
            start_time_ns: first.time,
            handshake_s: since_syn(self.established),
            handshake_retries: has_syn
                .then(|| self.syns.iter().map(|syns| (syns - 1).max(0)).sum()),
            first_byte_s: since_syn(books.first_response),
            duration_s: seconds((end - start).max(0)),
            stalled_s: seconds(stalled),
            exchanges: books.exchanges,
            outcome,
        }
    }
}
