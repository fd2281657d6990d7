//! The binding of [`super::archive`] and [`super::location`].

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use pyo3::prelude::*;

use super::archive::{self, Archive, Member};
use super::location::{Location, Watched};
use super::{HEAD_BYTES, first_time, is_capture};

/// A path, or an archive's path with a member's position and size.
#[derive(FromPyObject)]
pub enum Stored {
    Member(PathBuf, u64, u64),
    File(PathBuf),
}

impl From<Stored> for Location {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Member(path, position, size) => Self::Member(path, Member { position, size }),
            Stored::File(path) => Self::File(path),
        }
    }
}

#[pyfunction]
pub fn archive_kind(head: &[u8]) -> Option<&'static str> {
    archive::kind_of(head)
}

/// Call `visit` for each file in an archive until it returns false, with the file's name, position
/// and size, its first bytes, the time of its first packet, and why it cannot be read.
#[pyfunction]
pub fn list_archive(py: Python, path: PathBuf, visit: Bound<PyAny>) -> PyResult<()> {
    let raised = RefCell::new(None);
    let stop = |error| {
        raised.replace(Some(error));
        io::Error::other("interrupted")
    };
    let watch = |_| py.check_signals().map_err(stop);
    let archive = Archive::open(Watched { raw: File::open(path)?, watch: &watch });
    let listed = archive.and_then(|archive| {
        archive.list(|name, Member { position, size }, content| {
            let mut head = Vec::new();
            let time = content.and_then(|mut stream| {
                let read = stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head);
                // Damage after a capture's first bytes is for the reader to find and report.
                match is_capture(&head) {
                    true => Ok(first_time(head.chain(stream))),
                    false => read.and(Ok(None)),
                }
            });
            let cause = time.as_ref().err().map(io::Error::to_string);
            let arguments = (name, position, size, &head[..], time.ok().flatten(), cause);
            let answer = visit.call1(arguments).and_then(|answer| answer.is_truthy());
            answer.map_err(stop).unwrap_or(false) && raised.borrow().is_none()
        })
    });
    raised.take().map_or(listed.map_err(PyErr::from), Err)
}
