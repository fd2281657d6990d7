//! Captures in, Parquet tables out.

mod again;
mod frames;
mod output;
mod pipeline;
mod traffic;

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::capture::Description;
use crate::capture::location::{Location, Opener};
use crate::capture::writer::{LAB_MAC, SIMULATED_MAC};
use crate::decode::explain_link_type;
use crate::tables::{CaptureRow, InputRow, Rows};
pub use again::read_again;
pub use frames::Reading;
pub use output::{Folder, Optional};

/// Keeps a message short, whatever a damaged file claims to hold.
const MAX_NAMED_LINK_TYPES: usize = 5;

/// Shared with whoever starts and watches an extraction.
#[derive(Default)]
pub struct Control {
    /// How many threads may analyse connections. There is always one.
    pub threads: usize,
    /// Bytes read from the files as stored.
    pub bytes_read: AtomicU64,
    pub cancelled: AtomicBool,
}

impl Control {
    /// Count the bytes that were read, and fail once the work is cancelled.
    fn watch(&self, count: usize) -> io::Result<()> {
        self.bytes_read.fetch_add(count as u64, Relaxed);
        if self.cancelled.load(Relaxed) { Err(io::Error::other("cancelled")) } else { Ok(()) }
    }
}

/// Where rows go. Each call may take as many of them as it likes, and leaves the rest.
pub trait Sink: Send {
    fn optional(&self) -> Optional;
    fn take(&mut self, rows: &mut Rows) -> io::Result<()>;
}

/// Rows stay in memory.
pub struct Keep {
    pub packets: bool,
}

impl Sink for Keep {
    fn optional(&self) -> Optional {
        Optional { packets: self.packets, evidence: true }
    }

    fn take(&mut self, _: &mut Rows) -> io::Result<()> {
        Ok(())
    }
}

/// A file's name in the tables, and where it is.
pub type Input = (String, Location);

/// Write the tables of the captures to `folder`, and return the rows of `inputs` and `captures`.
/// A capture is one file, or several in the order in which they were rotated. `unused` are rows
/// of `inputs` for files that are not to be read.
///
/// An error is a failure to write. What is wrong with an input goes into its row. If every input
/// is rejected, the folder is left as it was, unless tables are wanted `even_if_unusable`.
pub fn extract(
    captures: &[Vec<Input>],
    unused: Vec<InputRow>,
    folder: &Path,
    optional: Optional,
    even_if_unusable: bool,
    control: &Control,
) -> io::Result<(Vec<InputRow>, Vec<CaptureRow>)> {
    // It reads each capture as it is told, and notes how it should have.
    let read_all = |readings: &mut [Reading]| -> io::Result<(Folder, Rows)> {
        let mut output = Folder::create(folder, optional)?;
        let mut rows = Rows { inputs: unused.clone(), ..Rows::default() };
        let watch = |count| control.watch(count);
        let mut opener = Opener::new(io::stdin(), &watch);
        for (files, reading) in captures.iter().zip(readings) {
            *reading =
                analyze_series(files, *reading, &mut opener, &mut rows, &mut output, control)?;
            output.take(&mut rows)?;
        }
        Ok((output, rows))
    };
    let mut readings = vec![Reading::default(); captures.len()];
    let is_pipe = captures.iter().flatten().any(|(_, place)| place.is_pipe());
    // Only the end of a capture shows how to read it, and by then its rows are written. That it
    // needs splitting may show only once it is sorted. No need is ever taken back.
    let (output, mut rows) = loop {
        let before = readings.clone();
        let read = read_all(&mut readings)?;
        if is_pipe || readings == before {
            break read;
        }
        control.bytes_read.store(0, Relaxed);
    };
    let summary = (rows.inputs.clone(), rows.captures.clone());
    if even_if_unusable || !rows.captures.is_empty() {
        output.finish(&mut rows)?;
    }
    Ok(summary)
}

/// Analyse one capture and add its rows, among them always one in `inputs`.
pub fn analyze(
    name: &str,
    raw: impl Read,
    rows: &mut Rows,
    sink: &mut impl Sink,
    control: &Control,
) -> io::Result<()> {
    let watch = |count| control.watch(count);
    let files = [(name.to_owned(), Location::Pipe)];
    analyze_series(&files, Reading::default(), &mut Opener::new(raw, &watch), rows, sink, control)
        .map(drop)
}

/// The capture has the name of its first file. Damage in one file does not keep the next unread.
/// Returns how it should be read.
fn analyze_series(
    files: &[Input],
    reading: Reading,
    opener: &mut Opener,
    rows: &mut Rows,
    sink: &mut impl Sink,
    control: &Control,
) -> io::Result<Reading> {
    let Some((capture, _)) = files.first() else { return Ok(reading) };
    let (mut inputs, earlier_protocols) = (Vec::new(), rows.protocols.len());
    let row = pipeline::run(capture, reading, control.threads, rows, sink, |feed| {
        let mut whole = Description::default();
        for (name, location) in files {
            let row = match opener.open(location) {
                Err(cause) => rejected(name, cause.to_string()),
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
            };
            let size_bytes = location.size().and_then(|size| size.try_into().ok());
            inputs.push(InputRow { size_bytes, ..row });
        }
        whole
    });
    control.watch(0)?;
    let is_used = inputs.iter().any(|input| input.read_as.is_some());
    let row = row?;
    let needed = Reading {
        sorted: reading.sorted || row.sorted_by_time.is_some(),
        split: reading.split || row.split_by_interface.is_some(),
    };
    match is_used {
        true => rows.captures.push(row),
        false => rows.protocols.truncate(earlier_protocols),
    }
    rows.inputs.append(&mut inputs);
    Ok(needed)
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
