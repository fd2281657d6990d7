//! Captures in, Parquet tables out.

mod frames;
mod output;
mod pipeline;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::capture::writer::{LAB_MAC, SIMULATED_MAC};
use crate::capture::{Description, Reader};
use crate::decode::explain_link_type;
use crate::tables::{CaptureRow, InputRow, Rows};
pub use output::{Folder, Optional};

/// Keeps a message short, whatever a damaged file claims to hold.
const MAX_NAMED_LINK_TYPES: usize = 5;

/// Shared with whoever watches an extraction.
#[derive(Default)]
pub struct Control {
    /// Bytes read from the files as stored.
    pub bytes_read: AtomicU64,
    pub cancelled: AtomicBool,
}

/// Where rows go. Each call may take as many of them as it likes, and leaves the rest.
pub trait Sink: Send {
    fn wants_packets(&self) -> bool;
    fn take(&mut self, rows: &mut Rows) -> io::Result<()>;
}

/// Rows stay in memory.
pub struct Keep {
    pub packets: bool,
}

impl Sink for Keep {
    fn wants_packets(&self) -> bool {
        self.packets
    }

    fn take(&mut self, _: &mut Rows) -> io::Result<()> {
        Ok(())
    }
}

/// A file's name in the tables, and its path or `None` for standard input.
pub type Input = (String, Option<PathBuf>);

/// Write the tables of the captures to `folder`, and return the rows of `inputs` and `captures`.
/// A capture is one file, or several in the order in which they were rotated.
///
/// An error is a failure to write. What is wrong with an input goes into its row. If every input
/// is rejected, the folder is left as it was, unless tables are wanted `even_if_unusable`.
pub fn extract(
    captures: &[Vec<Input>],
    folder: &Path,
    optional: Optional,
    even_if_unusable: bool,
    control: &Control,
) -> io::Result<(Vec<InputRow>, Vec<CaptureRow>)> {
    let (mut output, mut rows) = (Folder::create(folder, optional)?, Rows::default());
    for files in captures {
        let opened = files.iter().map(|(name, path)| (name.as_str(), open(path.as_deref())));
        analyze_series(opened, &mut rows, &mut output, control)?;
        for (row, (_, path)) in rows.inputs.iter_mut().rev().zip(files.iter().rev()) {
            let about = path.as_ref().and_then(|path| path.metadata().ok());
            row.size_bytes = about.filter(|about| about.is_file()).map(|about| about.len() as i64);
        }
        output.take(&mut rows)?;
    }
    let summary = (rows.inputs.clone(), rows.captures.clone());
    if even_if_unusable || !rows.captures.is_empty() {
        output.finish(&mut rows)?;
    }
    Ok(summary)
}

fn open(path: Option<&Path>) -> io::Result<Box<dyn Read>> {
    Ok(match path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin().lock()),
    })
}

/// Analyse one capture and add its rows, among them always one in `inputs`.
pub fn analyze(
    name: &str,
    raw: impl Read,
    rows: &mut Rows,
    sink: &mut impl Sink,
    control: &Control,
) -> io::Result<()> {
    analyze_series([(name, Ok(raw))].into_iter(), rows, sink, control)
}

/// The capture has the name of its first file. Damage in one file does not keep the next unread.
fn analyze_series<'a>(
    files: impl Iterator<Item = (&'a str, io::Result<impl Read>)>,
    rows: &mut Rows,
    sink: &mut impl Sink,
    control: &Control,
) -> io::Result<()> {
    let mut files = files.peekable();
    let Some(&(capture, _)) = files.peek() else { return Ok(()) };
    let mut inputs = Vec::new();
    let row = pipeline::run(capture, rows, sink, |feed| {
        let mut whole = Description::default();
        for (name, raw) in files {
            let raw = raw.map_err(|error| format!("it cannot be opened: {error}"));
            let open = |raw| Reader::open(Watched { raw, control }).map_err(|e| e.to_string());
            inputs.push(match raw.and_then(open) {
                Err(cause) => rejected(name, cause),
                Ok(mut reader) => {
                    let before = feed.frames.counts();
                    let damage = feed.read(&mut reader);
                    let counts = [0, 1].map(|n| feed.frames.counts()[n] - before[n]);
                    whole.extend(reader.description());
                    let unknown: Vec<u16> = feed.frames.take_unknown_links().collect();
                    let row = input_row(name, counts, &unknown, reader.description(), damage);
                    let is_used = row.status != "rejected";
                    let read_as = is_used.then(|| capture.to_owned());
                    InputRow { read_as, frames_before: is_used.then_some(before[0]), ..row }
                }
            });
        }
        whole
    });
    check_cancelled(control)?;
    let is_used = inputs.iter().any(|input| input.read_as.is_some());
    rows.captures.extend(is_used.then_some(row?));
    rows.inputs.append(&mut inputs);
    Ok(())
}

fn input_row(
    name: &str,
    [frames, unknown_link]: [i64; 2],
    unknown: &[u16],
    about: &Description,
    damage: Option<String>,
) -> InputRow {
    let unreadable = (unknown_link > 0).then(|| {
        let share = format!("({unknown_link} of {frames} frames)");
        if let [kind] = unknown {
            return format!(
                "link type {kind} is not supported {share}: {}",
                explain_link_type(*kind)
            );
        }
        let named = unknown.iter().take(MAX_NAMED_LINK_TYPES);
        let each: Vec<_> =
            named.map(|&kind| format!("{kind}: {}", explain_link_type(kind))).collect();
        format!("{} link types are not supported {share}. {}", unknown.len(), each.join(". "))
    });
    let usable = frames - unknown_link;
    let damage = damage.map(|cause| match usable {
        0 => cause,
        _ => format!("{cause}; the {frames} frames before it were used"),
    });
    let message = [damage, unreadable].into_iter().flatten().reduce(|a, b| format!("{a}; {b}"));
    // See "Origin" in docs/inputs.md.
    let declared = about.comment.as_deref().and_then(|text| text.strip_prefix("flowfit origin: "));
    let is_declared = |origin: &&str| declared.is_some_and(|text| text.starts_with(origin));
    let by_address = match about.first_source {
        Some(SIMULATED_MAC) => Some("simulated"),
        Some(LAB_MAC) => Some("lab"),
        _ => None,
    };
    InputRow {
        path: name.to_owned(),
        kind: Some("capture"),
        status: match (&message, usable) {
            (None, _) => "ok",
            (_, 0) => "rejected",
            _ => "partial",
        },
        message,
        origin: ["lab", "simulated", "synthetic"].into_iter().find(is_declared).or(by_address),
        ..Default::default()
    }
}

fn rejected(name: &str, cause: String) -> InputRow {
    InputRow {
        path: name.to_owned(),
        status: "rejected",
        message: Some(cause),
        ..Default::default()
    }
}

fn check_cancelled(control: &Control) -> io::Result<()> {
    if control.cancelled.load(Relaxed) { Err(io::Error::other("cancelled")) } else { Ok(()) }
}

/// Counts the bytes that are read, and fails once the work is cancelled.
struct Watched<'a, R> {
    raw: R,
    control: &'a Control,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        check_cancelled(self.control)?;
        let count = self.raw.read(into)?;
        self.control.bytes_read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
