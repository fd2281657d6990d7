//! ZIP and tar archives. Their members are listed in one pass, and then read where they lie.

mod tar;
mod zip;

use std::io::{self, Read, Seek, SeekFrom};

use super::source::{self, Expansion, Stream};

/// Counts folders and links too.
pub const MAX_MEMBERS: usize = 100_000;

pub trait Seekable: Read + Seek {}
impl<R: Read + Seek> Seekable for R {}

/// Where a member lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    /// Its number in a ZIP archive, or the offset of its content in a tar archive.
    pub position: u64,
    /// As the archive gives it, before the member's own compression is undone.
    pub size: u64,
}

/// Takes a regular file's name, its place and its content, and says whether to go on.
type Visit<'v> = &'v mut dyn FnMut(&[u8], Member, io::Result<&mut dyn Read>) -> bool;

enum Container<'a> {
    Zip(zip::Zip<'a>),
    Tar(tar::Tar<'a>),
}

pub struct Archive<'a> {
    container: Container<'a>,
    /// One bound for all members, since layers of compression multiply.
    expansion: Expansion,
}

/// The name of the kind of archive that starts with these bytes, already decompressed.
pub fn kind_of(head: &[u8]) -> Option<&'static str> {
    if zip::is_start(head) { Some("ZIP") } else { tar::is_start(head).then_some("tar") }
}

impl<'a> Archive<'a> {
    pub fn open(mut raw: impl Seekable + 'a) -> io::Result<Self> {
        let expansion = Expansion::of(raw.seek(SeekFrom::End(0))?);
        raw.rewind()?;
        let (stream, compression) = source::decompress(&mut raw)?;
        let mut head = Vec::new();
        stream.take(4).read_to_end(&mut head)?;
        raw.rewind()?;
        let container = match (zip::is_start(&head), compression) {
            (true, None) => Container::Zip(zip::Zip::open(Box::new(raw))?),
            (true, Some(name)) => {
                return Err(io::Error::other(format!("it is ZIP inside {name}; unpack it first")));
            }
            (false, _) => Container::Tar(tar::Tar::open(Box::new(raw), compression.is_some())?),
        };
        Ok(Self { container, expansion })
    }

    /// Show each regular file, decompressed, until `visit` returns false. An error says why the
    /// list may be incomplete.
    pub fn list(
        mut self,
        mut visit: impl FnMut(&[u8], Member, io::Result<Stream>) -> bool,
    ) -> io::Result<()> {
        let expansion = &self.expansion;
        let visit: Visit = &mut |name, member, stored| {
            let content = stored.and_then(source::decompress);
            visit(name, member, content.map(|(stream, _)| expansion.bound(stream)))
        };
        match &mut self.container {
            Container::Zip(zip) => zip.list(visit),
            Container::Tar(tar) => tar.list(visit),
        }
    }

    /// A member's content, decompressed, and the name of its own compression.
    pub fn read(&mut self, member: Member) -> io::Result<(Stream<'_>, Option<&'static str>)> {
        let (stream, compression) = match &mut self.container {
            Container::Zip(zip) => source::decompress(zip.read(member)?)?,
            Container::Tar(tar) => source::decompress(tar.read(member)?)?,
        };
        Ok((self.expansion.bound(stream), compression))
    }
}

fn too_many_members() -> io::Error {
    io::Error::other("it has over 100,000 members")
}
