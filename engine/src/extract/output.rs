//! A folder with one Parquet file for each table.

use std::fs;
use std::io;
use std::path::Path;

use super::Sink;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::tables::{
    CaptureRow, ConnectionRow, ConversationRow, DensityRow, EventRow, EvidenceRows, ExchangeRow,
    FlowRow, HoleRow, InputRow, IntervalRow, LandmarkRow, LossRow, PacketRow, PhaseRow,
    ProtocolRow, ReductionRow, RoundRow, Rows, SpacingRow, StallRow, WaitRow,
};

pub struct Folder {
    wants_packets: bool,
    inputs: Writer<InputRow>,
    captures: Writer<CaptureRow>,
    flows: Writer<FlowRow>,
    rounds: Writer<RoundRow>,
    events: Writer<EventRow>,
    reductions: Writer<ReductionRow>,
    losses: Writer<LossRow>,
    densities: Writer<DensityRow>,
    packets: Writer<PacketRow>,
    connections: Writer<ConnectionRow>,
    exchanges: Writer<ExchangeRow>,
    protocols: Writer<ProtocolRow>,
    conversations: Writer<ConversationRow>,
    evidence: Option<Evidence>,
}

/// The tables that are written only if they are asked for.
#[derive(Clone, Copy)]
pub struct Optional {
    pub packets: bool,
    /// The internal tables that the diagnosis reads.
    pub evidence: bool,
}

impl Folder {
    pub fn create(path: &Path, optional: Optional) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Ok(Self {
            wants_packets: optional.packets,
            inputs: Writer::create(path)?,
            captures: Writer::create(path)?,
            flows: Writer::create(path)?,
            rounds: Writer::create(path)?,
            events: Writer::create(path)?,
            reductions: Writer::create(path)?,
            losses: Writer::create(path)?,
            densities: Writer::create(path)?,
            packets: Writer::create(path)?,
            connections: Writer::create(path)?,
            exchanges: Writer::create(path)?,
            protocols: Writer::create(path)?,
            conversations: Writer::create(path)?,
            evidence: optional.evidence.then(|| Evidence::create(path)).transpose()?,
        })
    }

    /// Write the remaining rows and give the files their names, `inputs` last.
    pub fn finish(self, rows: &mut Rows) -> io::Result<()> {
        self.evidence.map(|evidence| evidence.finish(&mut rows.evidence)).transpose()?;
        self.conversations.finish(&mut rows.conversations)?;
        self.protocols.finish(&mut rows.protocols)?;
        self.exchanges.finish(&mut rows.exchanges)?;
        self.connections.finish(&mut rows.connections)?;
        self.packets.finish(&mut rows.packets)?;
        self.densities.finish(&mut rows.densities)?;
        self.losses.finish(&mut rows.losses)?;
        self.reductions.finish(&mut rows.reductions)?;
        self.events.finish(&mut rows.events)?;
        self.rounds.finish(&mut rows.rounds)?;
        self.flows.finish(&mut rows.flows)?;
        self.captures.finish(&mut rows.captures)?;
        self.inputs.finish(&mut rows.inputs)
    }
}

impl Sink for Folder {
    fn optional(&self) -> Optional {
        Optional { packets: self.wants_packets, evidence: self.evidence.is_some() }
    }

    fn take(&mut self, rows: &mut Rows) -> io::Result<()> {
        self.flows.drain(&mut rows.flows, GROUP_ROWS)?;
        self.rounds.drain(&mut rows.rounds, GROUP_ROWS)?;
        self.events.drain(&mut rows.events, GROUP_ROWS)?;
        self.reductions.drain(&mut rows.reductions, GROUP_ROWS)?;
        self.losses.drain(&mut rows.losses, GROUP_ROWS)?;
        self.densities.drain(&mut rows.densities, GROUP_ROWS)?;
        self.connections.drain(&mut rows.connections, GROUP_ROWS)?;
        self.exchanges.drain(&mut rows.exchanges, GROUP_ROWS)?;
        self.conversations.drain(&mut rows.conversations, GROUP_ROWS)?;
        match &mut self.evidence {
            Some(evidence) => evidence.take(&mut rows.evidence)?,
            None => rows.evidence = EvidenceRows::default(),
        }
        self.packets.drain(&mut rows.packets, GROUP_ROWS)
    }
}

struct Evidence {
    intervals: Writer<IntervalRow>,
    waits: Writer<WaitRow>,
    stalls: Writer<StallRow>,
    phases: Writer<PhaseRow>,
    holes: Writer<HoleRow>,
    spacings: Writer<SpacingRow>,
    landmarks: Writer<LandmarkRow>,
}

impl Evidence {
    fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            intervals: Writer::create(path)?,
            waits: Writer::create(path)?,
            stalls: Writer::create(path)?,
            phases: Writer::create(path)?,
            holes: Writer::create(path)?,
            spacings: Writer::create(path)?,
            landmarks: Writer::create(path)?,
        })
    }

    fn take(&mut self, rows: &mut EvidenceRows) -> io::Result<()> {
        self.intervals.drain(&mut rows.intervals, GROUP_ROWS)?;
        self.waits.drain(&mut rows.waits, GROUP_ROWS)?;
        self.stalls.drain(&mut rows.stalls, GROUP_ROWS)?;
        self.phases.drain(&mut rows.phases, GROUP_ROWS)?;
        self.holes.drain(&mut rows.holes, GROUP_ROWS)?;
        self.landmarks.drain(&mut rows.landmarks, GROUP_ROWS)?;
        self.spacings.drain(&mut rows.spacings, GROUP_ROWS)
    }

    fn finish(self, rows: &mut EvidenceRows) -> io::Result<()> {
        self.intervals.finish(&mut rows.intervals)?;
        self.waits.finish(&mut rows.waits)?;
        self.stalls.finish(&mut rows.stalls)?;
        self.phases.finish(&mut rows.phases)?;
        self.holes.finish(&mut rows.holes)?;
        self.landmarks.finish(&mut rows.landmarks)?;
        self.spacings.finish(&mut rows.spacings)
    }
}
