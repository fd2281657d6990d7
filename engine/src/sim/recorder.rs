//! Writes a run's captures and the fate of each of its packets.

use std::io;
use std::path::Path;

use super::frames;
use super::segment::{Packet, Stream};
use crate::capture::writer::PcapWriter;
use crate::path::{Cause, Header, Kind, Place};
use crate::scenario::{Direction, Element, Flow, Scenario};
use crate::tables::FateRow;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::time::{NEVER, Nanos};

#[derive(Clone, Copy)]
pub enum Point {
    Sender,
    Middle,
    Receiver,
}

pub enum Fate {
    Delivered(Nanos),
    Dropped(Nanos, Place, Cause),
    InFlight,
}

impl Fate {
    /// The columns that do not depend on a packet's body.
    pub fn row(self, direction: Direction, header: &Header) -> FateRow {
        let (fate, end_time_ns, dropper) = match self {
            Self::Delivered(time) => ("delivered", Some(time), None),
            Self::Dropped(time, place, cause) => ("dropped", Some(time), Some((place, cause))),
            Self::InFlight => ("in_flight", None, None),
        };
        FateRow {
            flow: header.flow.into(),
            direction: direction.name(),
            kind: header.kind.name(),
            ip_bytes: header.bytes.into(),
            end_time_ns,
            fate,
            element: dropper.map(|(place, _)| place.name()),
            cause: dropper.map(|(_, cause)| cause.name()),
            ..FateRow::default()
        }
    }
}

pub struct Recorder<'a> {
    run_id: i64,
    connections: Vec<(&'a Flow, Stream)>,
    captures: [Option<PcapWriter>; 3],
    frame: Vec<u8>,
    fates: Writer<FateRow>,
    rows: Vec<FateRow>,
    /// The first failure to write, which the driver looks at from time to time.
    pub outcome: io::Result<()>,
}

impl<'a> Recorder<'a> {
    pub fn create(
        folder: &Path,
        run_id: i64,
        scenario: &Scenario,
        connections: Vec<(&'a Flow, Stream)>,
    ) -> io::Result<Self> {
        let capture = |name| PcapWriter::create(folder, name, frames::SNAP_LENGTH);
        let has_middle =
            scenario.forward.iter().any(|element| matches!(element, Element::Capture {}));
        let middle = has_middle.then(|| capture("middle.pcap")).transpose()?;
        Ok(Self {
            run_id,
            connections,
            captures: [Some(capture("sender.pcap")?), middle, Some(capture("receiver.pcap")?)],
            frame: Vec::new(),
            fates: Writer::create(folder)?,
            rows: Vec::new(),
            outcome: Ok(()),
        })
    }

    pub fn capture(&mut self, now: Nanos, point: Point, direction: Direction, packet: &Packet) {
        let hops = if direction == Direction::Forward { point as u8 } else { 2 - point as u8 };
        let connection = self.connections.get(packet.header.flow as usize);
        frames::build(
            &mut self.frame,
            packet,
            direction,
            connection.map(|(flow, stream)| (*flow, stream)),
            hops,
        );
        if let (Some(capture), Ok(())) = (&mut self.captures[point as usize], &self.outcome) {
            self.outcome = capture.write(now, &self.frame, packet.header.bytes + 14);
        }
    }

    pub fn note(&mut self, direction: Direction, packet: &Packet, fate: Fate) {
        let (header, body) = (&packet.header, &packet.body);
        let has_offset = matches!(header.kind, Kind::Data | Kind::Ack);
        self.rows.push(FateRow {
            run_id: self.run_id,
            serial: body.serial.into(),
            offset_bytes: has_offset
                .then(|| self.connections[header.flow as usize].1.offset(body.number)),
            is_retransmission: body.is_retransmission,
            sent_time_ns: body.sent,
            middle_time_ns: (body.middle != NEVER).then_some(body.middle),
            ..fate.row(direction, header)
        });
        if self.outcome.is_ok() {
            self.outcome = self.fates.drain(&mut self.rows, GROUP_ROWS);
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.outcome?;
        self.fates.finish(&mut self.rows)?;
        self.captures.into_iter().flatten().try_for_each(PcapWriter::finish)
    }
}
