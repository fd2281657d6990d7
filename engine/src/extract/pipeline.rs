//! The threads of an extraction: one reads and decodes, some share out the shards of the connections
//! and analyse them, and one writes.
//!
//! The writer takes the results in the order in which the reader handed out the work, so the
//! output does not depend on how many threads there are, or on how they are scheduled.

use std::io;
use std::mem::take;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::{ScopedJoinHandle, scope};

use super::frames::{Frames, Reading};
use super::{Optional, Sink};
use crate::capture::{Description, Reader};
use crate::connections::{BatchGroup, Connections, SHARDS};
use crate::tables::{CaptureRow, PacketRow, Rows};
use crate::tcp::Analyzer;
use crate::temp_file;

/// Bounds the memory between the threads. With fewer, one that falls behind leaves a core idle.
const GROUPS_IN_FLIGHT: usize = 48;
const PACKET_ROWS: usize = 1 << 12;

/// The thread whose next result is due, and packet rows to write.
type WriteOrder = (usize, Vec<PacketRow>);

/// Analyse what `read` feeds in, and return the capture's row.
pub fn run(
    name: &str,
    reading: Reading,
    threads: usize,
    rows: &mut Rows,
    sink: &mut impl Sink,
    read: impl FnOnce(&mut Feed) -> Description,
) -> io::Result<CaptureRow> {
    let Optional { packets, evidence } = sink.optional();
    let mut frames = Frames::new(name, packets, reading);
    let Reading { sorted, split } = reading;
    let row = scope(|scope| {
        let (orders, due) = sync_channel(GROUPS_IN_FLIGHT);
        let (returns, emptied) = channel();
        let (mut work, mut results, mut workers) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..threads.clamp(1, SHARDS) {
            let ((outbox, inbox), (done, result), returns) =
                (channel(), channel(), returns.clone());
            workers.push(scope.spawn(move || analyze(name, evidence, inbox, done, returns)));
            work.push(outbox);
            results.push(result);
        }
        let writer = scope.spawn(|| write(due, results, rows, sink));
        let outbox = Outbox { work, orders, emptied };
        let mut feed = Feed { frames: &mut frames, connections: Connections::new(name), outbox };
        let about = read(&mut feed);
        feed.frames.flush(&mut feed.connections);
        let sorted_by_time = (sorted || feed.connections.needs_sorting()).then_some(sorted);
        let closed = feed.close();
        let analyzers = workers.into_iter().flat_map(join);
        let row = Analyzer::capture_row(name, analyzers);
        let split_by_interface = split.then_some(true).or(row.split_by_interface);
        let row = CaptureRow { sorted_by_time, split_by_interface, ..row };
        join(writer).and(closed).map(|()| frames.describe(row, &about))
    })?;
    frames.traffic.finish(name, rows);
    Ok(row)
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Outbox {
    /// For each thread, a shard and its next group.
    work: Vec<Sender<(usize, BatchGroup)>>,
    orders: SyncSender<WriteOrder>,
    emptied: Receiver<BatchGroup>,
}

impl Outbox {
    /// Send the groups that are full, or all. Fails if the writer has stopped with an error.
    fn send(&self, all: bool, connections: &mut Connections, frames: &mut Frames) -> Option<()> {
        for shard in 0..SHARDS {
            if all || connections.ready[shard].is_full() || frames.packets.len() >= PACKET_ROWS {
                let thread = shard % self.work.len();
                self.work[thread].send((shard, take(&mut connections.ready[shard]))).ok()?;
                self.orders.send((thread, take(&mut frames.packets))).ok()?;
                self.emptied.try_iter().for_each(|group| connections.recycle(group));
            }
        }
        Some(())
    }
}

/// The reading thread's end of the pipeline. If the writer fails, it stops, and `run` says why.
pub struct Feed<'a> {
    pub frames: &'a mut Frames,
    connections: Connections,
    outbox: Outbox,
}

impl Feed<'_> {
    /// Pass on a file's frames. Returns what ended it early, if anything did.
    pub fn read(&mut self, reader: &mut Reader) -> Option<String> {
        let Self { frames, connections, outbox } = self;
        loop {
            match reader.read_some(
                #[inline(always)]
                |frame| frames.take(frame, connections),
            ) {
                Ok(true) => outbox.send(false, connections, frames)?,
                Ok(false) => return None,
                Err(error) => return Some(error.to_string()),
            }
        }
    }

    fn close(self) -> io::Result<()> {
        let Self { frames, mut connections, outbox } = self;
        if let Some(sorter) = frames.take_sorter() {
            let drained = sorter.drain(|packet| {
                frames.file(packet, &mut connections);
                outbox.send(false, &mut connections, frames)
            });
            drained.map_err(|error| temp_file::explain("sorting a capture", &error))?;
        }
        while connections.end_some() && outbox.send(false, &mut connections, frames).is_some() {}
        outbox.send(true, &mut connections, frames);
        connections.finish()
    }
}

fn analyze(
    name: &str,
    keeps_evidence: bool,
    inbox: Receiver<(usize, BatchGroup)>,
    done: Sender<Rows>,
    returns: Sender<BatchGroup>,
) -> [Analyzer; SHARDS] {
    let mut analyzers = std::array::from_fn(|_| Analyzer::new(name, keeps_evidence));
    for (shard, group) in inbox {
        let mut rows = Rows::default();
        group.batches.iter().for_each(|batch| analyzers[shard].add(batch, &mut rows));
        // The reader takes no group back once it is done, and the writer no rows after an error.
        let _ = (returns.send(group), done.send(rows));
    }
    analyzers
}

fn write(
    due: Receiver<WriteOrder>,
    results: Vec<Receiver<Rows>>,
    rows: &mut Rows,
    sink: &mut impl Sink,
) -> io::Result<()> {
    for (thread, packets) in due {
        rows.append(Rows { packets, ..results[thread].recv().map_err(io::Error::other)? });
        sink.take(rows)?;
    }
    Ok(())
}
