//! What the first stage reports. Each `evidence` is the wording for the `events` table.

use std::ops::Range;

use super::context::Context;
use crate::segment::Segment;
use crate::seq::{Offset, Seq};
use crate::time::Nanos;

/// Takes the observations of both directions, in the order of the packets.
pub trait Listener {
    fn on(&mut self, observation: Observation, context: &Context);
}

/// One fact about the direction that its [`Context`] names. A packet usually gives several.
///
/// It is passed by value and holds its larger parts by reference. Were its own address passed to any
/// function, the compiler would have to test its kind again in each stage, and would copy the code
/// for every kind to every place that makes one.
#[derive(Clone, Copy)]
pub enum Observation<'a> {
    /// The first record of any packet from the sender.
    Packet(&'a Segment),
    /// A later record of one, which gives no other observation.
    CaptureDuplicate {
        segment: &'a Segment,
        evidence: &'static str,
    },
    /// A keep-alive or a window probe, which is no part of the stream.
    Probe {
        kind: Probe,
        at: FrameTime,
        bytes: &'a Range<Offset>,
        evidence: &'static str,
    },
    /// A packet with data of the stream, before it is classified.
    Data(&'a Segment),
    /// New data echoes a timestamp that passed `delay` earlier.
    Echo {
        segment: &'a Segment,
        delay: Nanos,
    },
    /// The stream has grown by so many bytes, whether or not the capture saw them.
    StreamGrew(i64),
    /// New data had been acknowledged before it passed.
    AckedBeforeSeen,
    /// A first transmission above all earlier ones. `lowest_hole` is the least that may yet come.
    InOrder {
        offset: Offset,
        lowest_hole: Option<Offset>,
    },
    /// A first transmission that was overtaken. It has no `extent` if only a retransmission did so.
    Reordered {
        at: FrameTime,
        bytes: &'a Range<Offset>,
        extent: Option<i64>,
        lateness: Nanos,
        evidence: &'static str,
    },
    /// A packet is a retransmission. Its `Sent` follows, and later its `RetransmissionSettled`.
    Retransmission(&'a Retransmission<'a>),
    /// Data that the evidence does not explain.
    Unknown {
        at: FrameTime,
        bytes: Option<&'a Range<Offset>>,
        evidence: &'static str,
    },
    /// The sender put these bytes in flight. A late original or unknown data gives none.
    Sent {
        segment: &'a Segment,
        bytes: &'a Range<Offset>,
        is_retransmission: bool,
    },
    /// Bytes that were sent and not lost, but are not in the capture.
    CaptureDrop {
        at: FrameTime,
        bytes: &'a Range<Offset>,
        evidence: &'static str,
    },

    /// The receiver offers this window, which is not scaled.
    Window(u16),
    ZeroWindow(FrameTime),
    /// A window of zero has ended after so long, or the capture has.
    ZeroWindowEnded(Nanos),
    /// An ACK is the first to report these bytes.
    Delivered {
        time: Nanos,
        bytes: &'a [Range<Offset>],
    },
    /// The time from a packet to its ACK, which is the half of the path on the receiver's side.
    DownstreamSample(Nanos),
    /// An ACK advanced by so many bytes, with no hole or retransmission among them.
    InOrderAck(i64),
    /// An ACK is the first to cover a retransmission.
    RetransmissionAcked(&'a Outcome),
    /// An ACK reports bytes that the receiver got twice (RFC 2883).
    Dsack,
    /// No more evidence is to be expected on a retransmission.
    RetransmissionSettled(&'a Outcome),
    /// An ACK that no later one has overtaken. `old_una` is the cumulative ACK before it.
    Ack {
        segment: &'a Segment,
        ack: &'a Ack,
        old_una: Offset,
    },
}

/// A frame's number, and when it passed.
#[derive(Clone, Copy, Default)]
pub struct FrameTime {
    pub frame: i64,
    pub time: Nanos,
}

impl From<&Segment> for FrameTime {
    fn from(segment: &Segment) -> Self {
        Self { frame: segment.frame, time: segment.time }
    }
}

#[derive(Clone, Copy)]
pub enum Probe {
    /// RFC 9293 section 3.8.4.
    KeepAlive,
    /// RFC 9293 section 3.8.6.1.
    Window,
}

/// The receiver's state as one ACK reported it.
#[derive(Clone, Copy)]
pub struct Ack {
    /// When it passed the capture point.
    pub time: Nanos,
    pub tsval: Option<Seq>,
    pub una: Offset,
    /// The end of the highest SACK block, or `una`.
    pub top: Offset,
    pub sacked_bytes: i64,
    /// Bytes of retransmissions that have been acknowledged, ever.
    pub acked_retransmitted_bytes: i64,
    /// Not scaled.
    pub window: u16,
    pub is_duplicate: bool,
    pub reports_mark: bool,
}

/// What the capture point knows of a retransmission when it passes.
pub struct Retransmission<'a> {
    /// Counts the flow's retransmissions.
    pub id: i64,
    pub segment: &'a Segment,
    pub bytes: Range<Offset>,
    /// The end of the data that has been sent.
    pub high: Offset,
    /// The time since the sender's previous data.
    pub silence: Nanos,
    /// Some of these bytes have been retransmitted before.
    pub is_repeated: bool,
    /// The receiver reported these bytes missing, and has had them since.
    pub was_reported: bool,
    /// An ACK has shown them as the lowest that were missing.
    pub was_lowest_missing: bool,
    /// The path has reordered more than the odd packet.
    pub path_reorders: bool,
    pub tail_loss: Option<TailLoss>,
}

/// A retransmission that lies beyond all that the capture has seen.
#[derive(Clone, Copy)]
pub struct TailLoss {
    pub evidence: &'static str,
    /// Bytes just below it have not been seen either.
    pub leaves_hole: bool,
    /// All that was seen had been acknowledged for well over a round trip.
    pub was_silent: bool,
}

/// What has become of a retransmission so far.
pub struct Outcome {
    /// As in its [`Retransmission`].
    pub id: i64,
    pub at: FrameTime,
    pub bytes: Range<Offset>,
    /// The end of the data that had been sent by then.
    pub high: Offset,
    /// Why it is taken for a retransmission.
    pub evidence: &'static str,
    pub spurious: Option<Spurious>,
    /// It followed the original before any report on that could have come back.
    pub is_premature: bool,
    /// The duplicate ACKs, or the segments SACKed above it, by the time that its bytes arrived.
    pub dupacks: Option<i64>,
}

/// How a retransmission is known to be spurious.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spurious {
    AlreadyAcked,
    DiscardedByHost,
    /// Only a fast retransmission rests on a report, so this needs the cause as well.
    Premature,
    ReachedReceiver,
    OriginalArrived,
    /// RFC 3522.
    Eifel,
    AckedTooSoon,
    /// RFC 2883.
    Dsack,
}

impl Spurious {
    pub fn evidence(self) -> &'static str {
        match self {
            Self::AlreadyAcked => "its bytes had been acknowledged",
            Self::DiscardedByHost => {
                "its bytes had reached the receiving host, which did not take them"
            }
            Self::Premature => "resent before an ACK for the original could arrive",
            Self::ReachedReceiver => "its bytes had reached the receiver",
            Self::OriginalArrived => "the original arrived as well",
            Self::Eifel => "its ACK echoes the original's timestamp",
            Self::AckedTooSoon => "acknowledged before it could have arrived",
            Self::Dsack => "the receiver reported a duplicate (DSACK)",
        }
    }
}
