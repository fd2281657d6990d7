//! Reads a capture once more, into the same connections as its extraction did.

use std::io;
use std::mem::take;

use super::frames::{Frames, Reading};
use crate::capture::location::{Location, Opener};
use crate::connections::{Batch, Connections, SHARDS};

/// Pass on every batch of the capture that `name` stands for in the tables. As in the extraction,
/// a damaged file is read as far as it goes. An error is that of a temporary file.
pub fn read_again(
    name: &str,
    files: &[Location],
    reading: Reading,
    opener: &mut Opener,
    mut visit: impl FnMut(&Batch),
) -> io::Result<()> {
    let (mut frames, mut connections) = (Frames::new(name, false, reading), Connections::new(name));
    let mut hand_on = |all: bool, connections: &mut Connections| {
        for shard in 0..SHARDS {
            if all || connections.ready[shard].is_full() {
                let group = take(&mut connections.ready[shard]);
                group.batches.iter().for_each(&mut visit);
                connections.recycle(group);
            }
        }
    };
    for file in files.iter().filter(|file| !file.is_pipe()) {
        let Ok(mut reader) = opener.open(file) else { continue };
        while let Ok(true) = reader.read_some(
            #[inline(always)]
            |frame| frames.take(frame, &mut connections),
        ) {
            hand_on(false, &mut connections);
        }
    }
    frames.flush(&mut connections);
    if let Some(sorter) = frames.take_sorter() {
        sorter.drain(|packet| {
            frames.file(packet, &mut connections);
            hand_on(false, &mut connections);
            Some(())
        })?;
    }
    while connections.end_some() {
        hand_on(false, &mut connections);
    }
    hand_on(true, &mut connections);
    connections.finish()
}
