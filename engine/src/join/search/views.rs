//! What the extraction found of the connections that may have been captured more than once.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType};
use xxhash_rust::xxh3::xxh3_64;

use crate::extract::Reading;
use crate::tables::parquet::{Columns, read};
use crate::tables::{CaptureRow, ConnectionRow, FlowRow};
use crate::time::Nanos;

/// One direction of a view: twice the view's place, plus the side.
pub type Node = u32;

pub struct Source {
    pub name: String,
    pub reading: Reading,
    pub end: Nanos,
    pub run: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Vantage {
    Sender,
    Receiver,
    #[default]
    Other,
}

/// Most fields are columns of `flows`.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub is_seen: bool,
    pub vantage: Vantage,
    pub has_copies: bool,
    pub has_sack: bool,
    pub window_scale: Option<u8>,
    pub mss: u16,
    /// Digests of its sender's address and port.
    pub host: u32,
    pub port: u16,
    pub unique_bytes: i64,
    pub sent_segments: i64,
    pub lost_segments: Option<u32>,
    pub reorder_ratio: Option<f64>,
}

/// A connection at one capture point.
#[derive(Clone, Copy, Default)]
pub struct View {
    pub connection_id: i64,
    /// Its place among the sources.
    pub source: u32,
    interface: Option<u8>,
    /// The extraction found it earlier in the same capture.
    pub is_repeat: bool,
    pub has_obstacle: bool,
    pub sides: [Side; 2],
    pub span: (Nanos, Nanos),
    pub packets: i64,
    /// The bytes of its two streams that the capture has.
    pub seen_bytes: i64,
    pub handshake_retries: u8,
    pub duration_s: f32,
}

impl View {
    /// The two sides of a NAT are two points, even if no interface tells them apart.
    pub fn point(&self) -> (u32, Option<u8>, bool) {
        (self.source, self.interface, self.is_repeat)
    }

    /// A digest of its addresses and ports, which is the same for both directions.
    pub fn ends(&self) -> u64 {
        let end = |side: &Side| {
            xxh3_64(&(u64::from(side.host) << 16 | u64::from(side.port)).to_le_bytes())
        };
        end(&self.sides[0]).wrapping_add(end(&self.sides[1]))
    }
}

pub struct Views {
    /// In the order of their names.
    pub sources: Vec<Source>,
    /// In the order of their ids.
    pub all: Vec<View>,
    /// The ids by themselves, which are quicker to search.
    ids: Vec<i64>,
    /// The directions that the extraction found twice in one capture.
    pub repeats: Vec<(Node, Node)>,
}

impl Views {
    /// Those with these ids, and those that are twice in one capture.
    pub fn read(
        folders: &[PathBuf],
        mut ids: Vec<i64>,
        runs: &HashMap<String, u32>,
    ) -> io::Result<Self> {
        let (mut sources, mut repeats) = (Vec::new(), Vec::new());
        for folder in folders {
            read_sources(folder, runs, &mut sources, &mut repeats)?;
        }
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        ids.extend(repeats.iter().flat_map(|&(first, again)| [first & !1, again & !1]));
        ids.sort_unstable();
        ids.dedup();
        ids.shrink_to_fit();
        let all = ids.iter().map(|&connection_id| View {
            connection_id,
            span: (Nanos::MAX, 0),
            ..View::default()
        });
        let mut views = Self { sources, all: all.collect(), ids, repeats: Vec::new() };
        views.repeats = repeats
            .iter()
            .filter_map(|&(first, again)| views.node(first).zip(views.node(again)))
            .collect();
        for folder in folders.iter().filter(|_| !views.ids.is_empty()).collect::<Vec<_>>() {
            read::<FlowRow>(folder, |columns| views.add_flows(columns))?;
            read::<ConnectionRow>(folder, |columns| views.add_connections(columns))?;
        }
        Ok(views)
    }

    pub fn node(&self, flow_id: i64) -> Option<Node> {
        Some(2 * self.ids.binary_search(&(flow_id & !1)).ok()? as Node + (flow_id & 1) as Node)
    }

    pub fn view(&self, node: Node) -> &View {
        &self.all[node as usize / 2]
    }

    pub fn side(&self, node: Node) -> &Side {
        &self.view(node).sides[node as usize % 2]
    }

    pub fn source(&self, node: Node) -> &Source {
        &self.sources[self.view(node).source as usize]
    }

    pub fn flow_id(&self, node: Node) -> i64 {
        self.view(node).connection_id + i64::from(node % 2)
    }

    fn add_flows(&mut self, columns: &Columns) -> io::Result<()> {
        let [id, transfer, interface, src_port, dst_port, first, last, packets] = columns
            .integers([
                "flow_id",
                "transfer_id",
                "interface",
                "src_port",
                "dst_port",
                "first_time_ns",
                "last_time_ns",
                "packets",
            ])?;
        let [unique, missed, sent, lost, mss, scale, copies] = columns.integers([
            "unique_bytes",
            "missed_bytes",
            "sent_segments",
            "lost_segments",
            "mss",
            "window_scale",
            "duplicate_packets",
        ])?;
        let text = |name| columns.get::<ByteArrayType>(name);
        let (capture, src_ip, dst_ip) = (text("capture")?, text("src_ip")?, text("dst_ip")?);
        let (vantage, obstacle) = (text("vantage")?, text("obstacle")?);
        let sack = columns.get::<BoolType>("sack")?;
        let reorder_ratio = columns.get::<DoubleType>("reorder_ratio")?;
        for at in 0..id.len() {
            let number = |column: &[Option<i64>]| column[at].unwrap_or(0);
            let Some(node) = self.node(number(&id)) else { continue };
            let (view, side) = (&mut self.all[node as usize / 2], node as usize % 2);
            // A file that a collector got can be among the user's inputs too.
            if view.sides[side].is_seen {
                continue;
            }
            let source =
                self.sources.partition_point(|own| own.name.as_bytes() < bytes(&capture[at]));
            (view.source, view.interface) = (source as u32, interface[at].map(|own| own as u8));
            view.is_repeat = transfer[at] != id[at];
            view.has_obstacle |= obstacle[at].is_some();
            view.span = (view.span.0.min(number(&first)), view.span.1.max(number(&last)));
            view.packets += number(&packets);
            view.seen_bytes += number(&unique) - number(&missed);
            view.sides[1 - side].host = xxh3_64(bytes(&dst_ip[at])) as u32;
            view.sides[1 - side].port = number(&dst_port) as u16;
            view.sides[side] = Side {
                is_seen: true,
                vantage: match bytes(&vantage[at]) {
                    b"sender" => Vantage::Sender,
                    b"receiver" => Vantage::Receiver,
                    _ => Vantage::Other,
                },
                has_sack: sack[at] == Some(true),
                has_copies: number(&copies) > 0,
                window_scale: scale[at].map(|shift| shift as u8),
                mss: number(&mss).min(u16::MAX.into()) as u16,
                host: xxh3_64(bytes(&src_ip[at])) as u32,
                port: number(&src_port) as u16,
                unique_bytes: number(&unique),
                sent_segments: number(&sent),
                lost_segments: lost[at].and_then(|count| count.try_into().ok()),
                reorder_ratio: reorder_ratio[at],
            };
        }
        Ok(())
    }

    fn add_connections(&mut self, columns: &Columns) -> io::Result<()> {
        let [ids, retries] = columns.integers(["connection_id", "handshake_retries"])?;
        for ((id, retries), duration_s) in
            ids.into_iter().zip(retries).zip(columns.get::<DoubleType>("duration_s")?)
        {
            if let Some(node) = id.and_then(|id| self.node(id)) {
                let view = &mut self.all[node as usize / 2];
                view.handshake_retries = retries.unwrap_or(0).min(u8::MAX.into()) as u8;
                view.duration_s = duration_s.unwrap_or(0.0) as f32;
            }
        }
        Ok(())
    }
}

fn bytes(text: &Option<ByteArray>) -> &[u8] {
    text.as_ref().map_or(&[], ByteArray::data)
}

/// With them, the ids of each flow that is twice in one of them.
fn read_sources(
    folder: &Path,
    runs: &HashMap<String, u32>,
    sources: &mut Vec<Source>,
    repeats: &mut Vec<(i64, i64)>,
) -> io::Result<()> {
    read::<CaptureRow>(folder, |columns| {
        let [last] = columns.integers(["last_time_ns"])?;
        let (sorted, split) = (
            columns.get::<BoolType>("sorted_by_time")?,
            columns.get::<BoolType>("split_by_interface")?,
        );
        for (at, name) in columns.get::<ByteArrayType>("capture")?.iter().enumerate() {
            let name = String::from_utf8_lossy(bytes(name)).into_owned();
            let reading =
                Reading { sorted: sorted[at] == Some(true), split: split[at] == Some(true) };
            let end = last[at].unwrap_or(0);
            sources.push(Source { run: runs.get(&name).copied(), name, reading, end });
        }
        Ok(())
    })?;
    read::<FlowRow>(folder, |columns| {
        let [firsts, ids] = columns.integers(["transfer_id", "flow_id"])?;
        let both = firsts.into_iter().flatten().zip(ids.into_iter().flatten());
        repeats.extend(both.filter(|(first, own)| first != own));
        Ok(())
    })
}
