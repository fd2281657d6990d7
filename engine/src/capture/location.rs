//! Opens a capture wherever it is: in a file, in a pipe or in an archive.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::archive::{Archive, Member};
use super::{Error, Reader};

#[derive(Clone, Debug)]
pub enum Location {
    Pipe,
    File(PathBuf),
    Member(PathBuf, Member),
}

impl Location {
    /// Whether it can be read only once. A named pipe has a path too.
    pub fn is_pipe(&self) -> bool {
        match self {
            Self::Pipe => true,
            Self::File(path) => path.metadata().is_ok_and(|about| !about.is_file()),
            Self::Member(..) => false,
        }
    }

    /// As it is stored.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Pipe => None,
            Self::File(path) => path.metadata().ok().filter(|m| m.is_file()).map(|m| m.len()),
            Self::Member(_, member) => Some(member.size),
        }
    }
}

/// Is told how many stored bytes each read gave, and stops the reading with an error.
pub type Watch<'a> = &'a dyn Fn(usize) -> io::Result<()>;

pub struct Opener<'a> {
    pipe: Box<dyn Read + 'a>,
    watch: Watch<'a>,
    /// The last one stays open, so that reading all of its members takes one pass.
    archive: Option<(PathBuf, Archive<'a>)>,
}

impl<'a> Opener<'a> {
    pub fn new(pipe: impl Read + 'a, watch: Watch<'a>) -> Self {
        Self { pipe: Box::new(pipe), watch, archive: None }
    }

    pub fn open(&mut self, location: &Location) -> Result<Reader<'_>, Error> {
        let watch = self.watch;
        match location {
            Location::Pipe => Reader::open(Watched { raw: &mut self.pipe, watch }),
            Location::File(path) => {
                Reader::open(Watched { raw: File::open(path).map_err(Error::Unopened)?, watch })
            }
            Location::Member(path, member) => {
                let content = self.archive(path).and_then(|archive| archive.read(*member));
                let (stream, compression) = content.map_err(Error::Unopened)?;
                Reader::of_decompressed(stream, compression)
            }
        }
    }

    fn archive(&mut self, path: &Path) -> io::Result<&mut Archive<'a>> {
        let archive = match self.archive.take() {
            Some((open, archive)) if open == path => archive,
            _ => Archive::open(Watched { raw: File::open(path)?, watch: self.watch })?,
        };
        Ok(&mut self.archive.insert((path.to_owned(), archive)).1)
    }
}

pub struct Watched<'a, R> {
    pub raw: R,
    pub watch: Watch<'a>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.raw.read(into)?;
        (self.watch)(count).and(Ok(count))
    }
}

impl<R: Seek> Seek for Watched<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.raw.seek(to)
    }
}
