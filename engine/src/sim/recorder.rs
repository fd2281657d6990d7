//! Writes a run's captures and the fate of each of its packets.

use std::io;
use std::path::Path;

use super::connection::first_numbers;
use super::frames::{self, Tcp};
use super::segment::{Body, Packet};
use crate::capture::writer::{PcapWriter, SIMULATED_MAC};
use crate::path::{Cause, Contents, Header, Kind, Place};
use crate::scenario::{Direction, Scenario};
use crate::tables::FateRow;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::time::{NEVER, Nanos};

/// Where a capture is taken. The sender is that of a forward flow.
#[derive(Clone, Copy)]
pub enum Point {
    Sender,
    Middle,
    Receiver,
}

impl Point {
    pub fn at_end_of(direction: Direction) -> Self {
        if direction == Direction::Forward { Self::Receiver } else { Self::Sender }
    }

    /// The file of each point that a scenario has.
    pub fn create_files(folder: &Path, scenario: &Scenario) -> io::Result<[Option<PcapWriter>; 3]> {
        let file = |name| {
            PcapWriter::create(folder, name, frames::SNAP_LENGTH, scenario.captures.timestamps)
        };
        let middle = scenario.has_middle_capture().then(|| file("middle.pcap")).transpose()?;
        Ok([Some(file("sender.pcap")?), middle, Some(file("receiver.pcap")?)])
    }
}

/// Which packets a scenario's captures have.
pub struct Filter {
    start: Nanos,
    flows: Vec<bool>,
}

impl Filter {
    pub fn new(scenario: &Scenario) -> Self {
        let flows = scenario.each_source().map(|source| source.captured).collect();
        Self { start: scenario.captures.start, flows }
    }

    pub fn takes(&self, now: Nanos, header: &Header) -> bool {
        now >= self.start && self.flows[header.flow as usize]
    }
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
    connections: Vec<Tcp<'a>>,
    filter: Filter,
    captures: [Option<PcapWriter>; 3],
    /// The segments so far of an offloaded packet, as one.
    joined: Option<Contents<Body>>,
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
        scenario: &'a Scenario,
        seed: u64,
    ) -> io::Result<Self> {
        let flows = scenario.each_flow().zip(scenario.hosts()).enumerate();
        let tcp =
            |(number, ((flow, _), host))| Tcp { flow, host, first: first_numbers(seed, number) };
        Ok(Self {
            run_id,
            connections: flows.map(tcp).collect(),
            filter: Filter::new(scenario),
            captures: Point::create_files(folder, scenario)?,
            joined: None,
            frame: Vec::new(),
            fates: Writer::create(folder)?,
            rows: Vec::new(),
            outcome: Ok(()),
        })
    }

    pub fn capture(&mut self, now: Nanos, point: Point, direction: Direction, packet: &Packet) {
        if !self.filter.takes(now, &packet.header) {
            return;
        }
        let Header { payload, is_pushed, is_joined, .. } = packet.header;
        if let Some(Contents { header, .. }) = &mut self.joined {
            assert!(header.seq + header.payload == packet.header.seq, "a joined segment is next");
            (header.bytes, header.payload) = (header.bytes + payload, header.payload + payload);
            header.is_pushed = is_pushed;
        } else if is_joined {
            self.joined = Some(Contents { header: packet.header, body: packet.body.clone() });
        }
        if is_joined {
            return;
        }
        let whole = self.joined.take();
        let packet = whole.as_ref().unwrap_or(packet);
        let hops = if direction == Direction::Forward { point as u8 } else { 2 - point as u8 };
        let connection = self.connections.get(packet.header.flow as usize);
        frames::build(&mut self.frame, SIMULATED_MAC, packet, direction, connection, hops);
        self.frame.truncate(frames::SNAP_LENGTH as usize);
        if let (Some(capture), Ok(())) = (&mut self.captures[point as usize], &self.outcome) {
            self.outcome = capture.write(now, &self.frame, packet.header.bytes + 14);
        }
    }

    pub fn note(&mut self, direction: Direction, packet: &Packet, fate: Fate) {
        let (header, body) = (&packet.header, &packet.body);
        let offset_bytes = match header.kind {
            Kind::Ack if direction != self.connections[header.flow as usize].flow.direction => {
                Some(body.ack)
            }
            Kind::Data | Kind::Ack => Some(body.offset),
            _ => None,
        };
        self.rows.push(FateRow {
            run_id: self.run_id,
            serial: body.serial.into(),
            offset_bytes,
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
