//! A ZIP archive, whose directory gives each member's place.

use std::io::{self, BufReader, Read};

use ::zip::ZipArchive;
use ::zip::result::ZipError;

use super::{MAX_MEMBERS, Member, Seekable, Visit, too_many_members};

pub struct Zip<'a>(ZipArchive<BufReader<Box<dyn Seekable + 'a>>>);

/// A member's header, the end of an empty archive, or the mark of a split one (APPNOTE 4.3, 8.5).
pub fn is_start(head: &[u8]) -> bool {
    matches!(head, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..])
}

impl<'a> Zip<'a> {
    pub fn open(raw: Box<dyn Seekable + 'a>) -> io::Result<Self> {
        match ZipArchive::new(BufReader::new(raw)) {
            Ok(archive) if archive.len() > MAX_MEMBERS => Err(too_many_members()),
            Ok(archive) => Ok(Self(archive)),
            Err(ZipError::Io(error)) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            Err(_) => Err(io::Error::other(
                "it is cut off, damaged or one part of several; `zip -FF` may repair it",
            )),
        }
    }

    pub fn list(&mut self, visit: Visit) -> io::Result<()> {
        // A damaged header makes this fail, and is reported with its member.
        if self.0.has_overlapping_files().unwrap_or(false) {
            return Err(io::Error::other("its members overlap, as in a decompression bomb"));
        }
        for index in 0..self.0.len() {
            let entry = self.0.by_index_data(index)?;
            if !entry.is_file() {
                continue;
            }
            // Many programs write UTF-8 and do not say so.
            let name = match (str::from_utf8(entry.name_raw()), entry.name()) {
                (Err(_), Ok(decoded)) => decoded.as_bytes().to_vec(),
                _ => entry.name_raw().to_vec(),
            };
            let member = Member { position: index as u64, size: entry.size() };
            let goes_on = match self.read(member) {
                Ok(mut content) => visit(&name, member, Ok(&mut content)),
                Err(error) => visit(&name, member, Err(error)),
            };
            if !goes_on {
                return Ok(());
            }
        }
        if self.0.has_duplicate_names() {
            return Err(io::Error::other("of members that share a name, only the last was read"));
        }
        Ok(())
    }

    pub fn read(&mut self, member: Member) -> io::Result<impl Read> {
        let index = member.position as usize;
        if self.0.by_index_data(index)?.encrypted() {
            return Err(io::Error::other("it is encrypted; unpack it with its password first"));
        }
        self.0.by_index(index).map_err(|error| match error {
            ZipError::CompressionMethodNotSupported(method) => io::Error::other(format!(
                "its compression, ZIP's method {method}, is not supported; unpack it with `7z x`"
            )),
            error => error.into(),
        })
    }
}
