//! A tar archive. A compressed one can only be read forwards.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use ::tar::EntryType;

use super::{MAX_MEMBERS, Member, Seekable, Visit, too_many_members};
use crate::capture::source::{self, Stream};

const BLOCK_BYTES: u64 = 512;
/// The most between two members' contents. The library holds long names and pax headers in memory.
const MAX_HEADER_BYTES: u64 = 16 << 20;

/// The magic of POSIX's and GNU's headers.
pub fn is_start(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

pub struct Tar<'a> {
    file: Shared<'a>,
    /// While the file is compressed.
    decompressed: Option<Stream<'a>>,
    position: u64,
    /// Reading fails from this position on.
    limit: Rc<Cell<u64>>,
}

impl<'a> Tar<'a> {
    pub fn open(raw: Box<dyn Seekable + 'a>, is_compressed: bool) -> io::Result<Self> {
        let file = Shared(Rc::new(RefCell::new(raw)));
        let decompressed = is_compressed.then(|| source::decompress(file.clone())).transpose()?;
        let decompressed = decompressed.map(|(stream, _)| stream);
        Ok(Self { file, decompressed, position: 0, limit: Rc::new(Cell::new(u64::MAX)) })
    }

    pub fn list(&mut self, visit: Visit) -> io::Result<()> {
        let (limit, mut end) = (Rc::clone(&self.limit), 0u64);
        limit.set(MAX_HEADER_BYTES);
        let mut archive = ::tar::Archive::new(&mut *self);
        // Archives that were joined follow one another.
        archive.set_ignore_zeros(true);
        for (number, entry) in archive.entries_with_seek()?.enumerate() {
            // The library's own messages quote the damaged bytes.
            let mut entry = entry.map_err(|error| match (error.kind(), error.raw_os_error()) {
                (io::ErrorKind::QuotaExceeded, _) | (_, Some(_)) => error,
                _ => damaged(),
            })?;
            if number == MAX_MEMBERS {
                return Err(too_many_members());
            }
            let member = Member { position: entry.raw_file_position(), size: entry.size() };
            let (kind, name) = (entry.header().entry_type(), entry.path_bytes().into_owned());
            let stored =
                if kind.is_gnu_sparse() { entry.header().entry_size()? } else { member.size };
            end = member.position.saturating_add(stored);
            limit.set(end.saturating_add(MAX_HEADER_BYTES));
            let content: io::Result<&mut dyn Read> = match kind {
                EntryType::Regular | EntryType::Continuous => Ok(&mut entry),
                EntryType::GNUSparse => Err(io::Error::other("it is sparse; unpack it first")),
                _ => continue,
            };
            if !visit(&name, member, content) {
                return Ok(());
            }
        }
        // A whole archive ends with blocks of zeros.
        if self.position < end.saturating_add(BLOCK_BYTES) { Err(damaged()) } else { Ok(()) }
    }

    pub fn read(&mut self, member: Member) -> io::Result<impl Read> {
        self.seek(SeekFrom::Start(member.position))?;
        Ok(Read::take(self, member.size))
    }

    /// Going back means decompressing from the start, and for each of many members that would
    /// take quadratic time. So it is done once, into a temporary file that has no name.
    fn keep_decompressed(&mut self) -> io::Result<()> {
        let no_room = |error| {
            io::Error::other(format!("the archive cannot be decompressed into TMPDIR: {error}"))
        };
        self.decompressed = Some(Box::new(io::empty()));
        self.file.0.borrow_mut().rewind()?;
        let mut copy = tempfile::tempfile().map_err(no_room)?;
        let (mut stream, _) = source::decompress(self.file.clone())?;
        // Damage has been reported with the list, and the members before it can be read.
        if let Err(error) = io::copy(&mut stream, &mut copy)
            && error.raw_os_error().is_some()
        {
            return Err(no_room(error));
        }
        (self.file, self.decompressed) = (Shared(Rc::new(RefCell::new(Box::new(copy)))), None);
        Ok(())
    }
}

fn damaged() -> io::Error {
    io::Error::other("it is cut off or damaged, and any members after that place are lost")
}

impl Read for Tar<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.limit.get() {
            return Err(damaged());
        }
        let count = match &mut self.decompressed {
            Some(stream) => stream.read(into)?,
            None => self.file.read(into)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Tar<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => {
                self.position.checked_add_signed(step).ok_or_else(damaged)?
            }
            SeekFrom::End(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        if self.decompressed.is_some() && target < self.position {
            self.keep_decompressed()?;
        }
        if self.decompressed.is_none() {
            self.position = self.file.0.borrow_mut().seek(SeekFrom::Start(target))?;
        }
        let gap = target - self.position;
        io::copy(&mut Read::take(&mut *self, gap), &mut io::sink())?;
        if self.position == target { Ok(target) } else { Err(damaged()) }
    }
}

/// A file that a decompressor reads, and that can still be rewound.
#[derive(Clone)]
struct Shared<'a>(Rc<RefCell<Box<dyn Seekable + 'a>>>);

impl Read for Shared<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(into)
    }
}
