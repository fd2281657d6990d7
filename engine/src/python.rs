//! The module `flowfit._engine`. It converts arguments and results, and decides nothing.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::capture::location::Location;
use crate::capture::python::Stored;
use crate::capture::{self, source};
use crate::extract::{Control, Optional};
use crate::tables::{self, InputRow};

/// It uses huge pages, which the many buffers of a busy capture need.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A path, its status and the cause.
type Outcome = (String, &'static str, Option<String>);
/// Frames and connections.
type Totals = (i64, i64);
/// A name, and where the file is or `None` for standard input.
type Input = (String, Option<Stored>);
/// A file that is not to be read: its name, whether it is rejected or only ignored, the cause, and
/// its size.
type Unused = (String, bool, Option<String>, Option<i64>);

/// One file, or a list of those that are read as one.
#[derive(FromPyObject)]
enum Capture {
    File(Input),
    Rotated(Vec<Input>),
}

/// Write the tables of the captures to a folder, calling `progress` with the bytes read so far.
#[pyfunction]
#[pyo3(signature = (inputs, folder, packets, even_if_unusable, progress, evidence = true, unused = vec![], threads = 1))]
#[expect(clippy::too_many_arguments, reason = "Python names them")]
fn extract(
    py: Python,
    inputs: Vec<Capture>,
    folder: PathBuf,
    packets: bool,
    even_if_unusable: bool,
    progress: Bound<PyAny>,
    evidence: bool,
    unused: Vec<Unused>,
    threads: usize,
) -> PyResult<(Vec<Outcome>, Totals)> {
    let located = |(name, stored): Input| (name, stored.map_or(Location::Pipe, Location::from));
    let files = |capture| match capture {
        Capture::File(file) => vec![located(file)],
        Capture::Rotated(files) => files.into_iter().map(located).collect(),
    };
    let inputs: Vec<_> = inputs.into_iter().map(files).collect();
    let row = |(path, is_rejected, message, size_bytes): Unused| {
        let status = if is_rejected { "rejected" } else { "ignored" };
        InputRow { path, status, message, size_bytes, ..InputRow::default() }
    };
    let unused = unused.into_iter().map(row).collect();
    let (optional, control) =
        (Optional { packets, evidence }, Arc::new(Control { threads, ..Control::default() }));
    let (sender, mut receiver) = mpsc::channel();
    let shared = Arc::clone(&control);
    std::thread::spawn(move || {
        sender.send(crate::extract::extract(
            &inputs,
            unused,
            &folder,
            optional,
            even_if_unusable,
            &shared,
        ))
    });
    let mut wait = |patience| {
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(Duration::from_millis(patience)))
    };
    let (inputs, captures) = loop {
        match wait(100) {
            Ok(result) => break result?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyOSError::new_err(
                    "the engine stopped on a fault of its own; please report it",
                ));
            }
        }
        let report = || progress.call1((control.bytes_read.load(Relaxed),));
        if let Err(interruption) = py.check_signals().and_then(|()| report()) {
            control.cancelled.store(true, Relaxed);
            // Time to remove its temporary files, unless it is waiting on a pipe.
            let _ = wait(2000);
            return Err(interruption);
        }
    };
    let totals =
        captures.iter().fold((0, 0), |sum, row| (sum.0 + row.frames, sum.1 + row.connections));
    Ok((inputs.into_iter().map(|row| (row.path, row.status, row.message)).collect(), totals))
}

type Column = (&'static str, &'static str, &'static str, Option<&'static str>);

/// Each table's name and comment, and each of its columns' name, SQL type, comment and privacy: of
/// those that come from one capture, from `joined` captures, or from the `truth` of a run.
#[pyfunction]
#[pyo3(signature = (truth = false, joined = false))]
fn table_definitions(truth: bool, joined: bool) -> Vec<(&'static str, &'static str, Vec<Column>)> {
    let columns = |table: &tables::schema::Table| {
        table.columns.iter().map(|c| (c.name, c.sql_type, c.comment, c.privacy)).collect()
    };
    let tables = match (truth, joined) {
        (true, _) => &tables::TRUTH[..],
        (_, true) => &tables::JOINED,
        _ => &tables::ALL,
    };
    tables.iter().map(|table| (table.name, table.comment, columns(table))).collect()
}

#[pyfunction]
fn table_in(path: PathBuf) -> Option<String> {
    tables::parquet::table_in(&path)
}

#[pyfunction]
fn rows_in(path: PathBuf) -> Option<i64> {
    tables::parquet::rows_in(&path)
}

#[pyfunction]
fn is_capture(head: &[u8]) -> bool {
    capture::is_capture(head)
}

#[pyfunction]
fn first_time_ns(path: PathBuf) -> Option<i64> {
    capture::first_time(File::open(path).ok()?)
}

#[pyfunction]
fn explain_foreign(head: &[u8]) -> String {
    capture::explain_foreign(head)
}

/// A file's bytes, decompressed according to their content.
#[pyclass(unsendable)]
struct Decompressed(source::Stream<'static>);

#[pymethods]
impl Decompressed {
    #[new]
    fn open(path: PathBuf) -> PyResult<Self> {
        Ok(Self(source::decompress(File::open(path)?)?.0))
    }

    /// Up to `count` bytes, and none at the end.
    fn read(&mut self, count: usize) -> PyResult<Vec<u8>> {
        let mut bytes = vec![0; count];
        let filled = self.0.read(&mut bytes)?;
        bytes.truncate(filled);
        Ok(bytes)
    }
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::{
        Decompressed, explain_foreign, extract, first_time_ns, is_capture, rows_in,
        table_definitions, table_in,
    };
    #[pymodule_export]
    use crate::capture::python::{archive_kind, list_archive};
    #[pymodule_export]
    use crate::directory::python::{line_ends_before, sort_consensus_lines};
    #[pymodule_export]
    use crate::join::python::Join;
    #[cfg(target_os = "linux")]
    #[pymodule_export]
    use crate::lab::python::{reflect, run_lab};
    #[pymodule_export]
    use crate::sim::python::simulate;
    #[pymodule_export]
    use crate::sketch::python::sketch;
    #[pymodule_export]
    use crate::transfer::python::Transfer;
}
