//! What a sender can be waiting for between two data packets.

use crate::tcp::observe::FrameTime;
use crate::time::Nanos;

/// A sender has "run dry" if its last segment was short: it had sent all that was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// The peer's data was on its way to this end, and the answer on its way back.
    Turn,
    /// It had the peer's data, and did not yet answer.
    Think,
    /// The same, but it did not acknowledge that data for longer than any ACK is delayed.
    Unacked,
    /// It had run dry, and went on by itself.
    Pause,
    /// It had run dry, and went on when data from the peer arrived.
    Message,
    /// It had run dry, and went on when an ACK arrived.
    Refill,
    /// It sent a short segment as soon as its previous short one was acknowledged.
    Nagle,
    /// It had filled the receiver's window.
    Window,
    /// The receiver had closed its window.
    ZeroWindow,
    /// It retransmitted after much more than a round trip.
    Timer,
    /// It was silent for as long in the middle of its data, and no retransmission was seen.
    Silence,
    /// It was repairing a loss that ACKs had reported.
    Repair,
    /// It had more to send, and went on when an ACK arrived.
    Ack,
    /// It had more to send, and went on by itself.
    Pace,
    /// Packets followed each other closely, or the last ones were still being delivered.
    #[default]
    Stream,
}

impl Wait {
    pub const NAMES: [&str; Self::Stream as usize + 1] = [
        "turn",
        "think",
        "unacked",
        "pause",
        "message",
        "refill",
        "nagle",
        "window",
        "zero_window",
        "timer",
        "silence",
        "repair",
        "ack",
        "pace",
        "stream",
    ];

    /// Whether the program had nothing to send.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Think | Self::Pause)
    }
}

/// The time before a packet, in the order in which it passed.
#[derive(Clone, Copy, Default)]
pub struct Gap {
    /// Earlier data was still being delivered. At a turn, that is the peer's.
    pub drain: Nanos,
    /// What the sender waited for first, if it waited for two things.
    pub first: (Wait, Nanos),
    pub last: (Wait, Nanos),
}

impl Gap {
    pub fn of(wait: Wait, time: Nanos) -> Self {
        Self { last: (wait, time), ..Self::default() }
    }
}

/// A data packet and the time before it, ready for the books.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub side: usize,
    /// The packet at which the gap began.
    pub from: FrameTime,
    pub to: FrameTime,
    pub gap: Gap,
    pub len: i64,
    pub new_bytes: i64,
    /// What had passed before it and was not acknowledged.
    pub outstanding: i64,
    /// When an ACK last reported new data of its flow.
    pub progress: Nanos,
    /// It does not end a write, and yet is smaller than the handshake allowed.
    pub is_below_offer: bool,
    pub is_retransmission: bool,
    /// It is a retransmission with a smaller segment size than its data had.
    pub has_shrunk: bool,
    /// The direction of the connection turns with it.
    pub is_turn: bool,
    /// It passed during the other direction's time.
    pub overlaps: bool,
}
