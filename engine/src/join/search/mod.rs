//! Finds the connections that may be of one transfer, from the tables that their captures gave.

mod candidates;
mod landmarks;
mod views;

use std::io;
use std::path::PathBuf;

use foldhash::HashMap;

pub use candidates::Candidate;
pub use views::{Node, Vantage, View, Views};

/// `folders` have the tables. `runs` has a number for each capture that is part of a simulated or
/// recorded run.
pub fn search(
    folders: &[PathBuf],
    runs: &HashMap<String, u32>,
) -> io::Result<(Views, Vec<Candidate>)> {
    let (keys, connection_ids) = landmarks::repeated(folders)?;
    let views = Views::read(folders, connection_ids, runs)?;
    let candidates = candidates::among(landmarks::read(folders, keys, &views)?, &views);
    Ok((views, candidates))
}
