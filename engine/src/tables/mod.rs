//! The tables that the engine writes. Their doc comments become the database's comments.

mod connections;
mod evidence;
mod files;
mod flows;
mod kernel;
mod legs;
pub mod parquet;
pub mod schema;
mod traffic;
mod truth;

pub use connections::{ConnectionRow, ExchangeRow};
pub use evidence::{
    HoleRow, IntervalRow, LandmarkRow, PhaseRow, SpacingRow, StallRow, ViewpointRow, WaitRow,
};
pub use files::{CaptureRow, InputRow, PacketRow};
pub use flows::{DensityRow, EventRow, FlowRow, LossRow, ReductionRow, RoundRow};
pub use kernel::InfoRow;
pub use legs::{LegDelayRow, LegElementRow, LegLossRow, LegRow};
use schema::{Row, Table};
pub use traffic::{ConversationRow, ProtocolRow};
pub use truth::{ElementRow, FateRow, TransferRow, WindowRow};

/// What a run of a scenario is known to have done.
pub const TRUTH: [Table; 5] =
    [TransferRow::TABLE, ElementRow::TABLE, WindowRow::TABLE, FateRow::TABLE, InfoRow::TABLE];

/// What two captures of one transfer show together.
pub const JOINED: [Table; 4] =
    [LegRow::TABLE, LegDelayRow::TABLE, LegLossRow::TABLE, LegElementRow::TABLE];

pub const ALL: [Table; 13] = [
    InputRow::TABLE,
    CaptureRow::TABLE,
    FlowRow::TABLE,
    RoundRow::TABLE,
    EventRow::TABLE,
    ReductionRow::TABLE,
    LossRow::TABLE,
    DensityRow::TABLE,
    PacketRow::TABLE,
    ConnectionRow::TABLE,
    ExchangeRow::TABLE,
    ProtocolRow::TABLE,
    ConversationRow::TABLE,
];

/// Rows that are not yet written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    pub inputs: Vec<InputRow>,
    pub captures: Vec<CaptureRow>,
    pub flows: Vec<FlowRow>,
    pub rounds: Vec<RoundRow>,
    pub events: Vec<EventRow>,
    pub reductions: Vec<ReductionRow>,
    pub losses: Vec<LossRow>,
    pub densities: Vec<DensityRow>,
    pub packets: Vec<PacketRow>,
    pub connections: Vec<ConnectionRow>,
    pub exchanges: Vec<ExchangeRow>,
    pub protocols: Vec<ProtocolRow>,
    pub conversations: Vec<ConversationRow>,
    pub evidence: EvidenceRows,
}

/// Rows of the internal tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EvidenceRows {
    pub intervals: Vec<IntervalRow>,
    pub waits: Vec<WaitRow>,
    pub stalls: Vec<StallRow>,
    pub phases: Vec<PhaseRow>,
    pub holes: Vec<HoleRow>,
    pub spacings: Vec<SpacingRow>,
    pub landmarks: Vec<LandmarkRow>,
}

impl Rows {
    pub fn append(&mut self, other: Rows) {
        self.inputs.extend(other.inputs);
        self.captures.extend(other.captures);
        self.flows.extend(other.flows);
        self.rounds.extend(other.rounds);
        self.events.extend(other.events);
        self.reductions.extend(other.reductions);
        self.losses.extend(other.losses);
        self.densities.extend(other.densities);
        self.packets.extend(other.packets);
        self.connections.extend(other.connections);
        self.exchanges.extend(other.exchanges);
        self.protocols.extend(other.protocols);
        self.conversations.extend(other.conversations);
        self.evidence.intervals.extend(other.evidence.intervals);
        self.evidence.waits.extend(other.evidence.waits);
        self.evidence.stalls.extend(other.evidence.stalls);
        self.evidence.phases.extend(other.evidence.phases);
        self.evidence.holes.extend(other.evidence.holes);
        self.evidence.spacings.extend(other.evidence.spacings);
        self.evidence.landmarks.extend(other.evidence.landmarks);
    }
}
