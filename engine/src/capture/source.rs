//! The bytes of a file, decompressed according to their content and read in large blocks.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

pub type Stream<'a> = Box<dyn Read + 'a>;

/// Small enough to stay in a core's cache between the copy and the parse.
const BLOCK_BYTES: usize = 128 * 1024;
/// The most memory that an xz or zstd header may ask for. `xz -9` needs 65 MiB.
const DECOMPRESSOR_MEMORY_LOG: u32 = 28;
/// Full packets of zeros, the most that real captures compress, shrink a few thousandfold.
const MAX_EXPANSION: u64 = 100_000;
/// Up to here a file may expand as it likes.
const HARMLESS_BYTES: u64 = 64 << 20;

/// Unwrap one layer of compression, if there is one, and name it.
pub fn decompress<'a>(raw: impl Read + 'a) -> io::Result<(Stream<'a>, Option<&'static str>)> {
    let expansion = Expansion::default();
    Ok(match unwrap(Counted { raw, stored: Rc::clone(&expansion.stored) })? {
        (stream, None) => (stream, None),
        (stream, name) => (expansion.bound(stream), name),
    })
}

struct Counted<R> {
    raw: R,
    stored: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.raw.read(into).inspect(|&count| self.stored.update(|sum| sum + count as u64))
    }
}

/// How many bytes have come out of how many. It refuses a decompression bomb.
#[derive(Clone, Default)]
pub struct Expansion {
    stored: Rc<Cell<u64>>,
    given: Rc<Cell<u64>>,
}

impl Expansion {
    pub fn of(stored_bytes: u64) -> Self {
        Self { stored: Rc::new(stored_bytes.into()), given: Rc::default() }
    }

    pub fn bound<'a>(&self, stream: Stream<'a>) -> Stream<'a> {
        Box::new(Bounded { stream, expansion: self.clone() })
    }
}

struct Bounded<'a> {
    stream: Stream<'a>,
    expansion: Expansion,
}

impl Read for Bounded<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Expansion { stored, given } = &self.expansion;
        if given.get() > HARMLESS_BYTES && given.get() / MAX_EXPANSION > stored.get() {
            return Err(io::Error::new(
                io::ErrorKind::QuotaExceeded,
                "it expands over 100,000-fold",
            ));
        }
        self.stream.read(into).inspect(|&count| given.update(|sum| sum + count as u64))
    }
}

/// The name of the compression that starts with these bytes.
pub fn compression(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x1f, 0x8b, ..] => Some("gzip"),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some("bzip2"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some("xz"),
        // pzstd opens with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some("zstd"),
        [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some("lz4"),
        _ => None,
    }
}

fn unwrap<'a>(mut raw: impl Read + 'a) -> io::Result<(Stream<'a>, Option<&'static str>)> {
    let mut magic = Vec::new();
    raw.by_ref().take(6).read_to_end(&mut magic)?;
    let name = compression(&magic);
    let whole = Cursor::new(magic).chain(raw);
    let stream: Stream = match name {
        Some("gzip") => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        Some("bzip2") => Box::new(bzip2::read::MultiBzDecoder::new(whole)),
        Some("xz") => {
            use liblzma::{read::XzDecoder, stream};
            let limit = 1 << DECOMPRESSOR_MEMORY_LOG;
            let state = stream::Stream::new_stream_decoder(limit, stream::CONCATENATED)?;
            Box::new(XzDecoder::new_stream(whole, state))
        }
        Some("zstd") => {
            let mut decoder = zstd::Decoder::new(whole)?;
            decoder.window_log_max(DECOMPRESSOR_MEMORY_LOG)?;
            Box::new(decoder)
        }
        Some("lz4") => {
            Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(io::BufReader::new(whole))))
        }
        _ => Box::new(whole),
    };
    Ok((stream, name))
}

/// lz4_flex reports the end of each frame as the end of the stream. This reads on.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<io::BufReader<R>>);

impl<R: Read> Read for Lz4Frames<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        use io::BufRead;
        loop {
            let count = self.0.read(into)?;
            if count > 0 || into.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
        }
    }
}

/// A window on a stream that lends out whole records without copying them.
pub struct Source<'a> {
    stream: Stream<'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The stream position of `buffer[0]`.
    origin: u64,
}

impl<'a> Source<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        Self { stream, buffer: vec![0; BLOCK_BYTES], start: 0, end: 0, origin: 0 }
    }

    pub fn position(&self) -> u64 {
        self.origin + self.start as u64
    }

    /// The next `count` bytes, or fewer at the end of the stream.
    #[inline]
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.end - self.start < count {
            self.refill(count)?;
        }
        Ok(&self.buffer[self.start..self.end.min(self.start + count)])
    }

    /// All that has been read from the stream and not yet consumed.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Consume `count` bytes that `peek` has shown to be there.
    #[inline]
    pub fn take(&mut self, count: usize) -> &[u8] {
        self.start += count;
        &self.buffer[self.start - count..self.start]
    }

    #[cold]
    fn refill(&mut self, count: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.origin += self.start as u64;
        self.end -= self.start;
        self.start = 0;
        if self.buffer.len() < count {
            self.buffer.resize(count, 0);
        }
        while self.end < count {
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
