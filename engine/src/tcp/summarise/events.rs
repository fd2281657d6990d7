//! The kinds of row in the `events` table.

use std::ops::Range;

use crate::seq::Offset;
use crate::tables::{EventRow, Rows};
use crate::tcp::observe::FrameTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Retransmission,
    SpuriousRetransmission,
    Reordered,
    CaptureDuplicate,
    CaptureDrop,
    KeepAlive,
    WindowProbe,
    Unknown,
    FastRecovery,
    TimeoutRecovery,
    EcnReduction,
    ZeroWindow,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Retransmission => "retransmission",
            Kind::SpuriousRetransmission => "spurious_retransmission",
            Kind::Reordered => "reordered",
            Kind::CaptureDuplicate => "capture_duplicate",
            Kind::CaptureDrop => "capture_drop",
            Kind::KeepAlive => "keep_alive",
            Kind::WindowProbe => "window_probe",
            Kind::Unknown => "unknown",
            Kind::FastRecovery => "fast_recovery",
            Kind::TimeoutRecovery => "timeout_recovery",
            Kind::EcnReduction => "ecn_reduction",
            Kind::ZeroWindow => "zero_window",
        }
    }
}

/// Add an event, and return it for the caller to fill in further.
pub fn add<'a>(
    rows: &'a mut Rows,
    flow_id: i64,
    FrameTime { frame, time: time_ns }: FrameTime,
    kind: Kind,
    evidence: &'static str,
) -> &'a mut EventRow {
    let (kind, index) = (kind.name(), rows.events.len());
    rows.events.push(EventRow { flow_id, frame, time_ns, kind, evidence, ..EventRow::default() });
    &mut rows.events[index]
}

impl EventRow {
    pub(super) fn about(&mut self, bytes: &Range<Offset>) -> &mut Self {
        (self.offset_bytes, self.length_bytes) = (Some(bytes.start), Some(bytes.end - bytes.start));
        self
    }
}
