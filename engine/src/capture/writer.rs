//! Writes Ethernet frames as a classic pcap file, which every tool reads.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::scenario::Resolution;
use crate::temp_file::TempFile;
use crate::time::{Nanos, SECOND};

/// Such a file has no room for a comment, so its frames declare where they were made: their source
/// address is a locally administered one that spells `ffsim` or `fflab`.
pub const SIMULATED_MAC: [u8; 6] = *b"\x02ffsim";
pub const LAB_MAC: [u8; 6] = *b"\x02fflab";

/// The magic number and the unit of time, for microseconds and for nanoseconds.
const FORMATS: [(u32, Nanos); 2] = [(0xa1b2_c3d4, 1000), (0xa1b2_3c4d, 1)];
const VERSION: u32 = 2 | 4 << 16;
const ETHERNET: u32 = 1;

pub struct PcapWriter {
    file: BufWriter<File>,
    temp_file: TempFile,
    unit: Nanos,
}

impl PcapWriter {
    pub fn create(
        folder: &Path,
        name: &str,
        snap_length: u32,
        resolution: Resolution,
    ) -> io::Result<Self> {
        let (temp_file, file) = TempFile::create(folder, name)?;
        let mut file = BufWriter::with_capacity(1 << 18, file);
        let (magic, unit) = FORMATS[resolution as usize];
        let header = [magic, VERSION, 0, 0, snap_length, ETHERNET];
        file.write_all(header.map(u32::to_le_bytes).as_flattened())?;
        Ok(Self { file, temp_file, unit })
    }

    pub fn write(&mut self, time: Nanos, kept: &[u8], wire_bytes: u32) -> io::Result<()> {
        let (seconds, rest) = ((time / SECOND) as u32, (time % SECOND / self.unit) as u32);
        let record = [seconds, rest, kept.len() as u32, wire_bytes];
        self.file.write_all(record.map(u32::to_le_bytes).as_flattened())?;
        self.file.write_all(kept)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()?;
        self.temp_file.publish()
    }
}
