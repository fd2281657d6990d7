//! The packets of the connections that are to be joined. They wait in temporary files, so that the
//! memory does not follow the captures' size.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use foldhash::HashMap;

use super::packet::Packet;
use crate::capture::location::{Location, Opener};
use crate::connections::Batch;
use crate::extract::{Reading, read_again};
use crate::segment::{ACK, RST, SYN, Segment};
use crate::seq::{Offset, Seq};
use crate::tcp::Mending;
use crate::time::Nanos;

const BUFFER_BYTES: usize = 1 << 20;

/// A capture to read again.
pub struct Capture {
    /// As in the tables, since the connections' ids follow from it.
    pub name: String,
    pub files: Vec<Location>,
    pub reading: Reading,
    pub connection_ids: Vec<i64>,
}

/// Those of a SYN.
#[derive(Clone, Copy)]
pub struct Options {
    pub mss: u16,
    pub window_scale: Option<u8>,
    pub has_sack: bool,
    pub has_stamps: bool,
    /// The snap length hid some.
    pub are_cut: bool,
}

/// One direction of a connection at one capture point.
#[derive(Default)]
pub struct Flow {
    /// The place in the file and the packets of each run. They are in time order.
    runs: Vec<(u64, usize)>,
    pub packets: usize,
    pub span: Option<(Nanos, Nanos)>,
    /// Its last SYN, which is the one that was answered.
    pub syn: Option<Options>,
    /// The TTL of the last packet in its first run.
    pub ttl: u8,
    /// Its first acknowledgement number, and how far the later ones went beyond that.
    pub acked: Option<(Seq, Offset)>,
}

/// A connection at one capture point.
pub struct Recorded {
    file: Arc<File>,
    pub flows: [Flow; 2],
    pub is_v6: bool,
}

impl Recorded {
    /// The packets that one side sent.
    pub fn runs(&self, side: usize) -> Runs<'_> {
        Runs { file: &self.file, left: &self.flows[side].runs, packets: Vec::new(), at: 0 }
    }
}

/// Reads a flow's packets back.
pub struct Runs<'a> {
    file: &'a File,
    left: &'a [(u64, usize)],
    packets: Vec<Packet>,
    at: usize,
}

impl Runs<'_> {
    /// The next packet, if it passed no later than `until`.
    #[inline(always)]
    pub fn next_until(&mut self, until: Nanos) -> io::Result<Option<Packet>> {
        if self.at == self.packets.len() {
            let [(place, count), rest @ ..] = self.left else { return Ok(None) };
            self.packets.resize(*count, Packet::default());
            self.file.read_exact_at(cast_slice_mut(&mut self.packets), *place)?;
            (self.left, self.at) = (rest, 0);
        }
        let next = Some(self.packets[self.at]).filter(|packet| packet.time <= until);
        self.at += usize::from(next.is_some());
        Ok(next)
    }
}

/// The wanted connections of some captures.
pub struct Store {
    /// In order, and what was read of each.
    ids: Vec<i64>,
    recorded: Vec<Recorded>,
}

impl Store {
    /// The packets are added to the end of a temporary `file`. Archives are read in one pass if
    /// their members come in order.
    pub fn read(captures: &[Capture], file: &Arc<File>) -> io::Result<Self> {
        let mut ids: Vec<i64> =
            captures.iter().flat_map(|own| own.connection_ids.iter().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        let nothing =
            |_| Recorded { file: Arc::clone(file), flows: Default::default(), is_v6: false };
        let mut recorded: Vec<Recorded> = ids.iter().map(nothing).collect();
        let mut writer = Writer {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            written: file.metadata()?.len(),
            run: Vec::new(),
        };
        let mut mendings = HashMap::<usize, Mending>::default();
        let (mut opener, mut outcome) = (Opener::new(io::empty(), &|_| Ok(())), Ok(()));
        for Capture { name, files, reading, .. } in captures {
            read_again(name, files, *reading, &mut opener, |batch: &Batch| {
                let (Ok(at), Ok(())) = (ids.binary_search(&batch.identity.connection_id), &outcome)
                else {
                    return;
                };
                let view = &mut recorded[at];
                view.is_v6 = batch.identity.endpoints.is_v6;
                outcome = match batch.needs_mending {
                    true => {
                        let mended =
                            mendings.entry(at).or_default().pass(&batch.segments, batch.is_last);
                        writer.add(view, &mended, false)
                    }
                    false => writer.add(view, &batch.segments, batch.is_sorted),
                };
            })?;
        }
        outcome.and_then(|()| writer.file.flush()).map(|()| Self { ids, recorded })
    }

    pub fn get(&self, connection_id: i64) -> Option<&Recorded> {
        Some(&self.recorded[self.ids.binary_search(&connection_id).ok()?])
    }
}

struct Writer<'a> {
    file: BufWriter<&'a File>,
    written: u64,
    run: Vec<Packet>,
}

impl Writer<'_> {
    fn add(
        &mut self,
        view: &mut Recorded,
        segments: &[Segment],
        is_sorted: bool,
    ) -> io::Result<()> {
        for (side, flow) in view.flows.iter_mut().enumerate() {
            self.run.clear();
            for segment in segments.iter().filter(|segment| segment.side() == side) {
                flow.note(segment);
                self.run.push(Packet::of(segment));
            }
            if !is_sorted {
                self.run.sort_by_key(|packet| packet.time);
            }
            let (Some(first), Some(last)) = (self.run.first(), self.run.last()) else { continue };
            let (start, end) = flow.span.unwrap_or((first.time, last.time));
            flow.span = Some((start.min(first.time), end.max(last.time)));
            flow.packets += self.run.len();
            // Most flows have one run.
            flow.runs.reserve_exact(usize::from(flow.runs.is_empty()));
            flow.runs.push((self.written, self.run.len()));
            self.file.write_all(cast_slice(&self.run))?;
            self.written += size_of_val(&self.run[..]) as u64;
        }
        Ok(())
    }
}

impl Flow {
    #[inline(always)]
    fn note(&mut self, segment: &Segment) {
        if segment.has(SYN) {
            self.syn = Some(Options {
                mss: segment.mss,
                window_scale: segment.window_scale,
                has_sack: segment.sack_permitted,
                has_stamps: segment.timestamps.is_some(),
                are_cut: segment.options_cut,
            });
        }
        if self.runs.is_empty() {
            self.ttl = segment.ttl;
        }
        if segment.flags & (ACK | RST) == ACK {
            let (first, reach) = self.acked.get_or_insert((segment.ack, 0));
            *reach = segment.ack.offset(*first, *reach).max(*reach);
        }
    }
}
