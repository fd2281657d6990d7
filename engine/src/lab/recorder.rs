//! Writes a run's files on a thread of its own, so that the disk never delays a packet.

use std::io;
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::Setup;
use super::frame::{Body, Packet};
use crate::capture::writer::PcapWriter;
use crate::path::{self, Cause, Contents, Header, Kind, Place};
use crate::scenario::Direction;
use crate::sim::frames::{self, ETHERNET_BYTES, SNAP_LENGTH};
use crate::sim::recorder::{Fate, Filter, Point};
use crate::sim::totals::Drops;
use crate::sim::trace::Trace;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::tables::schema::Row;
use crate::tables::{ElementRow, FateRow, InfoRow, TransferRow, WindowRow};
use crate::time::{NEVER, Nanos, SECOND};

/// A page is handed over when it has so many entries, or is so old.
const PAGE_ENTRIES: usize = 2048;
const PAGE_TIME: Nanos = SECOND / 10;
/// About 100 MB. When more would wait for the disk, the middlebox does, and is late.
const MOST_PAGES: usize = 400;

struct Captured {
    point: Point,
    time: Nanos,
    wire_bytes: u32,
    kept: u8,
    head: [u8; SNAP_LENGTH as usize],
}

#[derive(Default)]
struct Page {
    share_done: f64,
    frames: Vec<Captured>,
    fates: Vec<FateRow>,
    windows: Vec<WindowRow>,
    infos: Vec<InfoRow>,
    summary: Option<(Vec<TransferRow>, Vec<ElementRow>)>,
}

/// The middlebox's side of the recorder. It takes times since the start of the run.
pub struct RecorderHandle<'a> {
    setup: &'a Setup,
    /// The Unix time of the start.
    pub epoch: Nanos,
    pages: SyncSender<Page>,
    page: Page,
    turned: Nanos,
    trace: Trace,
    filter: Filter,
    pub drops: Drops,
    /// The flows that the run waits for, and their packets that are on the path.
    pub awaited: Vec<bool>,
    pub on_the_path: usize,
}

impl RecorderHandle<'_> {
    pub fn on_entry(&mut self, header: &Header) {
        self.on_the_path += usize::from(self.awaited[header.flow as usize]);
    }

    pub fn capture(&mut self, now: Nanos, point: Point, packet: &Packet) {
        if self.setup.keeps_packets && self.filter.takes(now, &packet.header) {
            let mut head = [0; SNAP_LENGTH as usize];
            let known = packet.body.head.len().min(head.len());
            head[..known].copy_from_slice(&packet.body.head[..known]);
            let (time, wire_bytes) =
                (self.epoch + now, packet.header.bytes + ETHERNET_BYTES as u32);
            let is_cross = packet.header.kind == Kind::Cross;
            let kept = if is_cross { known as u32 } else { wire_bytes.min(SNAP_LENGTH) };
            self.page.frames.push(Captured { point, time, wire_bytes, kept: kept as u8, head });
        }
    }

    pub fn note(&mut self, direction: Direction, packet: &Packet, fate: Fate) {
        let (header, body) = (&packet.header, &packet.body);
        self.on_the_path -= usize::from(self.awaited[header.flow as usize]);
        if !self.setup.keeps_packets {
            return;
        }
        let row = fate.row(direction, header);
        self.page.fates.push(FateRow {
            run_id: self.setup.run_id,
            serial: body.serial.into(),
            offset_bytes: matches!(header.kind, Kind::Data | Kind::Ack).then_some(body.offset),
            is_retransmission: body.is_retransmission,
            sent_time_ns: self.epoch + body.sent,
            middle_time_ns: (body.middle != NEVER).then(|| self.epoch + body.middle),
            end_time_ns: row.end_time_ns.map(|time| self.epoch + time),
            ..row
        });
    }

    pub fn window(&mut self, flow: usize, row: WindowRow) {
        if self.setup.keeps_windows {
            let (run_id, time_ns) = (self.setup.run_id, self.epoch + row.time_ns);
            self.trace.offer(WindowRow { run_id, flow: flow as i64, time_ns, ..row });
        }
    }

    pub fn info(&mut self, flow: usize, row: &InfoRow) {
        if self.setup.keeps_windows {
            let (run_id, time_ns) = (self.setup.run_id, self.epoch + row.time_ns);
            self.page.infos.push(InfoRow { run_id, flow: flow as i64, time_ns, ..*row });
        }
    }

    /// Hand over what has gathered, if it is time to.
    pub fn offer_page(&mut self, now: Nanos) -> io::Result<()> {
        let is_due = self.page.frames.len() >= PAGE_ENTRIES || now - self.turned >= PAGE_TIME;
        if is_due { self.turn_page(now) } else { Ok(()) }
    }

    pub fn close(
        &mut self,
        now: Nanos,
        transfers: Vec<TransferRow>,
        elements: Vec<ElementRow>,
    ) -> io::Result<()> {
        let run_id = self.setup.run_id;
        self.page.summary = Some((
            transfers.into_iter().map(|row| TransferRow { run_id, ..row }).collect(),
            elements.into_iter().map(|row| ElementRow { run_id, ..row }).collect(),
        ));
        self.turn_page(now)
    }

    fn turn_page(&mut self, now: Nanos) -> io::Result<()> {
        self.turned = now;
        let next = Page {
            frames: Vec::with_capacity(self.page.frames.capacity()),
            fates: Vec::with_capacity(self.page.fates.capacity()),
            ..Page::default()
        };
        let page = Page {
            share_done: now as f64 / self.setup.scenario.duration as f64,
            windows: std::mem::take(&mut self.trace.rows),
            ..std::mem::replace(&mut self.page, next)
        };
        self.pages.send(page).map_err(|_| io::Error::other("the recorder has stopped"))
    }
}

impl path::Observer<Body> for RecorderHandle<'_> {
    fn dropped(&mut self, time: Nanos, place: Place, cause: Cause, packet: Packet) {
        self.drops.count(time, place.direction, &packet.header);
        self.note(place.direction, &packet, Fate::Dropped(time, place, cause));
    }

    fn captured(&mut self, now: Nanos, _: Direction, packet: &mut Packet) {
        packet.body.middle = now;
        packet.body.conform(&packet.header);
        self.capture(now, Point::Middle, packet);
    }

    fn too_big(&mut self, time: Nanos, packet: &mut Packet, mtu: u32) -> Packet {
        packet.body.conform(&packet.header);
        let head = frames::too_big(&packet.body.head, mtu);
        let bytes = (head.len() - ETHERNET_BYTES) as u32;
        let header = Header { kind: Kind::TooBig, bytes, window: mtu, ..packet.header };
        self.on_entry(&header);
        Box::new(Contents { header, body: Body::new(head, packet.body.serial, time) })
    }
}

/// A table that is written as its rows come, if it is kept at all.
struct Table<R>(Option<Writer<R>>, Vec<R>);

impl<R: Row> Table<R> {
    fn create(folder: &Path, is_kept: bool) -> io::Result<Self> {
        Ok(Self(is_kept.then(|| Writer::create(folder)).transpose()?, Vec::new()))
    }

    fn add(&mut self, mut rows: Vec<R>) -> io::Result<()> {
        self.1.append(&mut rows);
        self.0.as_mut().map_or(Ok(()), |writer| writer.drain(&mut self.1, GROUP_ROWS))
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.map_or(Ok(()), |writer| writer.finish(&mut self.1))
    }
}

pub struct Recorder<'a> {
    folder: &'a Path,
    pages: Receiver<Page>,
    captures: [Option<PcapWriter>; 3],
    fates: Table<FateRow>,
    windows: Table<WindowRow>,
    infos: Table<InfoRow>,
}

impl<'a> Recorder<'a> {
    pub fn create(folder: &'a Path, setup: &'a Setup) -> io::Result<(Self, RecorderHandle<'a>)> {
        let (scenario, (sender, pages)) = (&setup.scenario, sync_channel(MOST_PAGES));
        let captures = setup.keeps_packets.then(|| Point::create_files(folder, scenario));
        let recorder = Self {
            folder,
            pages,
            captures: captures.transpose()?.unwrap_or_default(),
            fates: Table::create(folder, setup.keeps_packets)?,
            windows: Table::create(folder, setup.keeps_windows)?,
            infos: Table::create(folder, setup.keeps_windows)?,
        };
        let handle = RecorderHandle {
            setup,
            epoch: 0,
            pages: sender,
            page: Page::default(),
            turned: 0,
            trace: Trace::default(),
            filter: Filter::new(scenario),
            drops: Drops::new(scenario),
            awaited: scenario.awaited(),
            on_the_path: 0,
        };
        Ok((recorder, handle))
    }

    /// If the handle is dropped before it is closed, no file appears.
    pub fn run(mut self, mut progress: impl FnMut(f64)) -> io::Result<()> {
        let mut latest = [0; 3];
        while let Ok(page) = self.pages.recv() {
            for Captured { point, time, wire_bytes, kept, head } in page.frames {
                // A timer's packet can be noticed only after a later delivery has been noted.
                let latest = &mut latest[point as usize];
                *latest = time.max(*latest);
                if let Some(capture) = &mut self.captures[point as usize] {
                    capture.write(*latest, &head[..kept.into()], wire_bytes)?;
                }
            }
            self.fates.add(page.fates)?;
            self.windows.add(page.windows)?;
            self.infos.add(page.infos)?;
            progress(page.share_done);
            if let Some((mut transfers, mut elements)) = page.summary {
                self.captures.into_iter().flatten().try_for_each(PcapWriter::finish)?;
                self.fates.finish()?;
                self.windows.finish()?;
                self.infos.finish()?;
                Writer::create(self.folder)?.finish(&mut elements)?;
                return Writer::create(self.folder)?.finish(&mut transfers);
            }
        }
        Ok(())
    }
}
