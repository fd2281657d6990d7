//! Keeps segments in a temporary file while so many connections are open that the memory would not
//! hold them.
//!
//! The analysis of a connection takes several kilobytes, and begins only once it has some hundred
//! segments. An idle one that waits here takes a quarter of that until it ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::segment::Segment;
use crate::temp_file;

pub const BLOCK_SEGMENTS: usize = 16;
/// Serialised, a segment has no padding.
const BLOCK_BYTES: usize = BLOCK_SEGMENTS * size_of::<Segment>();

#[derive(Default)]
pub struct Overflow {
    /// It has no name, and is made when it is first needed.
    file: Option<File>,
    blocks: u32,
    free: Vec<u32>,
    failure: Option<io::Error>,
}

impl Overflow {
    /// Store [`BLOCK_SEGMENTS`] segments, and return their block. A failure shows in `finish`.
    pub fn store(&mut self, segments: &[Segment]) -> u32 {
        let block = self.free.pop().unwrap_or(self.blocks);
        self.blocks = self.blocks.max(block + 1);
        self.at(block, |file| {
            let mut bytes = [0; BLOCK_BYTES];
            let mut rest = &mut bytes[..];
            segments.iter().try_for_each(|segment| segment.serialize(&mut rest))?;
            file.write_all(&bytes)
        });
        block
    }

    /// Append a block's segments, and let it be used again.
    pub fn take(&mut self, block: u32, segments: &mut Vec<Segment>) {
        self.free.push(block);
        self.at(block, |file| {
            let mut bytes = [0; BLOCK_BYTES];
            file.read_exact(&mut bytes)?;
            let mut rest = &bytes[..];
            (0..BLOCK_SEGMENTS)
                .try_for_each(|_| Segment::deserialize(&mut rest).map(|s| segments.push(s)))
        });
    }

    pub fn finish(self) -> io::Result<()> {
        let doing = "keeping the packets of very many connections";
        self.failure.map_or(Ok(()), |error| Err(temp_file::explain(doing, &error)))
    }

    fn at(&mut self, block: u32, act: impl FnOnce(&mut File) -> io::Result<()>) {
        let attempt = || {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(tempfile::tempfile()?),
            };
            file.seek(SeekFrom::Start(u64::from(block) * BLOCK_BYTES as u64))?;
            act(file)
        };
        if self.failure.is_none() {
            self.failure = attempt().err();
        }
    }
}
