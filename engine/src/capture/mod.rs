//! Streaming readers for pcap, pcapng and ERF.
//!
//! The framing is read here and not by pcap-parser, which rejects a binary `if_tsresol` and
//! cannot say at which byte a file went wrong.

pub mod archive;
mod drops;
pub(crate) mod erf;
mod foreign;
pub mod location;
mod pcap;
mod pcapng;
#[cfg(feature = "python")]
pub mod python;
pub mod source;
mod text_dump;
pub mod writer;

use std::io::{self, Read};

use crate::time::Nanos;
pub use foreign::explain_foreign;
use source::Source;

/// The largest record or block that is believed. BIG TCP packets reach 512 KiB.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// How much of a file's start is looked at, where no magic number tells its format.
pub const HEAD_BYTES: usize = 8192;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it cannot be opened: {0}")]
    Unopened(io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("{0}")]
    Foreign(String),
    #[error("the file is cut off in the record at byte {at}")]
    CutOff { at: u64 },
    #[error("the file is corrupt at byte {at}: {cause}")]
    Corrupt { at: u64, cause: &'static str },
    #[error("the file cannot be read to its end: {0}")]
    Io(#[from] io::Error),
}

/// One record of a capture.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub time: Nanos,
    /// If not, `time` is that of the last record that was, or 0.
    pub is_timed: bool,
    /// `None` for a record that Wireshark numbers but that holds no packet.
    pub link_type: Option<u16>,
    /// The interface's number, and above its 16 bits the direction, if the file gives one.
    pub interface: u32,
    /// The length before the snap length cut it.
    pub wire_len: u32,
    pub data: &'a [u8],
}

/// What a capture says about itself.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub format: &'static str,
    pub compression: Option<&'static str>,
    pub link_types: Vec<u16>,
    pub comment: Option<String>,
    /// The Ethernet source address of a classic pcap file's first frame.
    pub first_source: Option<[u8; 6]>,
    /// Packets that the capturing program reports as dropped.
    pub reported_drops: Option<i64>,
}

impl Description {
    /// Take in what the next file of the same capture says.
    pub fn extend(&mut self, next: &Self) {
        if self.format.is_empty() {
            return self.clone_from(next);
        }
        next.link_types.iter().for_each(|&link_type| self.add_link_type(link_type));
        next.reported_drops.into_iter().for_each(|count| self.add_drops(count));
    }

    fn add_drops(&mut self, count: i64) {
        self.reported_drops = Some(self.reported_drops.unwrap_or(0).saturating_add(count));
    }

    fn add_link_type(&mut self, link_type: u16) {
        if !self.link_types.contains(&link_type) {
            self.link_types.push(link_type);
        }
    }
}

enum Format {
    Pcap(pcap::Layout),
    Pcapng(pcapng::Section),
    Erf,
}

pub struct Reader<'a> {
    source: Source<'a>,
    format: Format,
    description: Description,
}

/// Whether these first bytes, already decompressed, open a capture.
pub fn is_capture(head: &[u8]) -> bool {
    head.starts_with(&pcapng::MAGIC)
        || pcap::Layout::from_magic(head).is_some()
        || erf::is_start(head)
}

impl<'a> Reader<'a> {
    pub fn open(raw: impl Read + 'a) -> Result<Self, Error> {
        let (stream, compression) = source::decompress(raw)?;
        Self::of_decompressed(stream, compression)
    }

    pub fn of_decompressed(
        stream: source::Stream<'a>,
        compression: Option<&'static str>,
    ) -> Result<Self, Error> {
        let mut source = Source::new(stream);
        let mut description = Description { compression, ..Description::default() };
        let head = source.peek(16)?;
        let format = if head.starts_with(&pcapng::MAGIC) {
            description.format = "pcapng";
            Format::Pcapng(pcapng::Section::default())
        } else if let Some(layout) = pcap::Layout::from_magic(head) {
            description.format = "pcap";
            Format::Pcap(layout)
        } else if head.is_empty() {
            return Err(Error::Empty);
        } else {
            // Damage further on is for the reader to report.
            let _ = source.peek(HEAD_BYTES);
            let head = &source.buffered()[..source.buffered().len().min(HEAD_BYTES)];
            if !erf::is_start(head) {
                return Err(Error::Foreign(explain_foreign(head)));
            }
            description.format = "erf";
            description.add_link_type(erf::LINK_TYPE);
            Format::Erf
        };
        Ok(Self { source, format, description })
    }

    /// Pass on the next few frames, up to a few thousand. Returns false at a clean end.
    #[inline]
    pub fn read_some(&mut self, mut take: impl FnMut(&Frame)) -> Result<bool, Error> {
        match &mut self.format {
            Format::Pcap(layout) => layout.read_some(&mut self.source, &mut self.description, take),
            Format::Pcapng(section) => {
                section.read_some(&mut self.source, &mut self.description, take)
            }
            Format::Erf => {
                let frame = erf::next_frame(&mut self.source, &mut self.description)?;
                Ok(frame.inspect(&mut take).is_some())
            }
        }
    }

    /// Complete only once the file has been read.
    pub fn description(&self) -> &Description {
        &self.description
    }
}

/// The time of the first packet, if one can be read near the start.
pub fn first_time(raw: impl Read) -> Option<Nanos> {
    let start = source::decompress(raw).ok()?.0.take(2 * MAX_RECORD_BYTES as u64);
    let (mut reader, mut first) = (Reader::open(start).ok()?, None);
    while first.is_none() {
        let note = |frame: &Frame| {
            first = first.or(frame.link_type.and(frame.is_timed.then_some(frame.time)))
        };
        reader.read_some(note).ok().filter(|&is_open| is_open)?;
    }
    first
}

/// The byte order of a file or section.
#[derive(Clone, Copy, Debug, Default)]
struct Endian {
    big: bool,
}

impl Endian {
    fn u16(self, bytes: &[u8], at: usize) -> u16 {
        let value = u16::from_le_bytes(array(bytes, at));
        if self.big { value.swap_bytes() } else { value }
    }

    #[inline(always)]
    fn u32(self, bytes: &[u8], at: usize) -> u32 {
        let value = u32::from_le_bytes(array(bytes, at));
        if self.big { value.swap_bytes() } else { value }
    }

    fn i64(self, bytes: &[u8], at: usize) -> i64 {
        let value = i64::from_le_bytes(array(bytes, at));
        if self.big { value.swap_bytes() } else { value }
    }
}

#[inline(always)]
pub(crate) fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

/// Consume exactly `count` bytes.
#[inline]
fn take<'s>(source: &'s mut Source, count: usize) -> Result<&'s [u8], Error> {
    if source.peek(count)?.len() < count {
        return Err(Error::CutOff { at: source.position() });
    }
    Ok(source.take(count))
}
