//! Puts a capture's TCP packets in time order, on the disk where the memory would not do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::segment::{Endpoints, Segment};
use crate::time::Nanos;

/// So many packets are sorted in the memory at a time, which takes 150 MB.
const RUN_PACKETS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Packet {
    pub endpoints: Endpoints,
    pub segment: Segment,
    /// Its frame's length on the wire, and in the capture.
    pub lengths: [u32; 2],
}

impl Packet {
    fn key(&self) -> (Nanos, i64) {
        (self.segment.time, self.segment.frame)
    }
}

pub struct Sorter {
    run_packets: usize,
    latest: Vec<Packet>,
    /// The earlier runs, each sorted and in a file with no name.
    stored: Vec<File>,
    failure: Option<io::Error>,
}

type Run = Box<dyn Iterator<Item = io::Result<Packet>>>;

impl Sorter {
    pub fn new() -> Self {
        Self { run_packets: RUN_PACKETS, latest: Vec::new(), stored: Vec::new(), failure: None }
    }

    /// A failure to write shows in `drain`.
    pub fn push(&mut self, packet: Packet) {
        if self.latest.len() == self.run_packets {
            self.failure = self.failure.take().or_else(|| self.store().err());
            self.latest.clear();
        }
        self.latest.push(packet);
    }

    fn store(&mut self) -> io::Result<()> {
        self.latest.sort_unstable_by_key(Packet::key);
        let mut writer = BufWriter::new(tempfile::tempfile()?);
        self.latest.iter().try_for_each(|packet| packet.serialize(&mut writer))?;
        let mut file = writer.into_inner()?;
        file.rewind()?;
        self.stored.push(file);
        Ok(())
    }

    /// Pass on every packet in order, until `take` returns `None`.
    pub fn drain(mut self, mut take: impl FnMut(&Packet) -> Option<()>) -> io::Result<()> {
        self.failure.map_or(Ok(()), Err)?;
        self.latest.sort_unstable_by_key(Packet::key);
        let mut runs: Vec<Run> = self.stored.into_iter().map(read_back).collect();
        runs.push(Box::new(self.latest.into_iter().map(Ok)));
        let mut heads = vec![Packet::default(); runs.len()];
        let (mut order, mut due) = (BinaryHeap::new(), 0..runs.len());
        loop {
            for run in due {
                if let Some(packet) = runs[run].next().transpose()? {
                    heads[run] = packet;
                    order.push(Reverse((packet.key(), run)));
                }
            }
            match order.pop() {
                Some(Reverse((_, run))) if take(&heads[run]).is_some() => due = run..run + 1,
                _ => return Ok(()),
            }
        }
    }
}

fn read_back(file: File) -> Run {
    let mut reader = BufReader::new(file);
    Box::new(std::iter::from_fn(move || match reader.fill_buf() {
        Ok([]) => None,
        Ok(_) => Some(Packet::deserialize_reader(&mut reader)),
        Err(error) => Some(Err(error)),
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::segment::Timestamps;
    use crate::seq::Seq;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_stable_sort(records in prop::collection::vec((0..20i64, any::<u32>()), 0..60), run in 1..20usize) {
            let packet = |(frame, (time, number)): (i64, (i64, u32))| {
                let timestamps = Some(Timestamps { value: Seq(number), echo: Seq(!number) });
                let segment = Segment { time, frame, timestamps, ..Segment::default() };
                Packet { segment, lengths: [number, 1], ..Packet::default() }
            };
            let mut packets: Vec<Packet> = (1..).zip(records).map(packet).collect();
            let (mut sorter, mut sorted) = (Sorter { run_packets: run, ..Sorter::new() }, Vec::new());
            packets.iter().for_each(|&packet| sorter.push(packet));
            sorter.drain(|packet| { sorted.push(*packet); Some(()) }).unwrap();
            packets.sort_by_key(|packet| packet.segment.time);
            prop_assert_eq!(sorted, packets);
        }
    }
}
