//! Joins the captures of one transfer from several points. docs/joining.md gives the method.
//!
//! A view is one connection at one capture point. `search` pairs the views that may be of one
//! transfer, `store` reads their packets again, and `routes` says which pairs to compare. In the
//! `comparison`, `pair` matches their packets and relates their clocks, `elements` measures what
//! lies between them, and `transfers` says what all views of a transfer show together.

mod clock;
mod comparison;
mod elements;
mod fates;
mod lane;
mod likeness;
mod matching;
mod output;
mod packet;
mod pair;
#[cfg(feature = "python")]
pub mod python;
mod routes;
mod rows;
mod search;
mod statistics;
mod store;
mod tally;
mod transfers;

use std::fs::File;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

use crate::capture::location::Location;
use crate::tables::parquet::{GROUP_ROWS, Writer};
pub use comparison::compare;
use comparison::compare_all;
use output::Output;
pub use pair::{Known, Pair, Relation};
use routes::Link;
pub use rows::Rows;
use search::{Candidate, Views};
pub use store::{Capture, Store};

/// A pair that proves unrelated makes others neighbours, which are compared in the next round.
const MOST_ROUNDS: usize = 3;

#[derive(Default)]
struct Read {
    /// By the places of their captures.
    stores: HashMap<u32, Arc<Store>>,
    /// The temporary files that no thread is adding to. A process may open only so many.
    files: Vec<Arc<File>>,
}

pub struct Join {
    views: Views,
    candidates: Vec<Candidate>,
    /// By the name of each capture that has to be read again, its place and its wanted connections.
    wanted: HashMap<String, (u32, Vec<i64>)>,
    read: Mutex<Read>,
}

impl Join {
    /// See [`search::search`].
    pub fn search(folders: &[PathBuf], runs: &HashMap<String, u32>) -> io::Result<Self> {
        let (views, candidates) = search::search(folders, runs)?;
        let mut ids = vec![Vec::new(); views.sources.len()];
        for view in candidates.iter().flat_map(|own| own.nodes).map(|node| views.view(node)) {
            ids[view.source as usize].push(view.connection_id);
        }
        let wanted = (0..).zip(ids).filter(|own| !own.1.is_empty());
        let wanted = wanted.map(|own| (views.sources[own.0 as usize].name.clone(), own)).collect();
        Ok(Self { views, candidates, wanted, read: Mutex::default() })
    }

    /// The names of the captures to [`Self::read`]. One that is not read is joined to no other.
    pub fn wanted(&self) -> impl Iterator<Item = &str> {
        self.wanted.keys().map(String::as_str)
    }

    /// Each has its name and its files.
    pub fn read(&self, captures: Vec<(String, Vec<Location>)>) -> io::Result<()> {
        let capture = |(name, files): (String, Vec<Location>)| {
            let (source, ids) = self.wanted.get(&name)?;
            let reading = self.views.sources[*source as usize].reading;
            Some(Capture { name, files, reading, connection_ids: ids.clone() })
        };
        let captures: Vec<Capture> = captures.into_iter().filter_map(capture).collect();
        let spare = self.so_far().files.pop();
        let file = spare.map_or_else(|| tempfile::tempfile().map(Arc::new), Ok)?;
        let store = Arc::new(Store::read(&captures, &file)?);
        let mut read = self.so_far();
        read.stores
            .extend(captures.iter().map(|own| (self.wanted[&own.name].0, Arc::clone(&store))));
        read.files.push(file);
        Ok(())
    }

    fn so_far(&self) -> MutexGuard<'_, Read> {
        self.read.lock().expect("no thread panics")
    }

    /// Write the tables of the legs, and `viewpoints`.
    pub fn write(&self, folder: &Path, threads: usize) -> io::Result<()> {
        let links = self.compare(folder, threads)?;
        let (mut writer, mut rows) = (Writer::create(folder)?, Vec::new());
        transfers::viewpoints(
            &links,
            &self.views,
            |rows| writer.drain(rows, GROUP_ROWS),
            &mut rows,
        )?;
        writer.finish(&mut rows)
    }

    fn compare(&self, folder: &Path, threads: usize) -> io::Result<Vec<Link>> {
        let (views, Read { stores, .. }) = (&self.views, take(&mut *self.so_far()));
        let packets_of = |id: i64| stores.get(&views.view(views.node(id)?).source)?.get(id);
        let link = |&candidate| Link { candidate, outcome: None };
        let mut links: Vec<Link> = self.candidates.iter().map(link).collect();
        // A copy must not pass for a point between two others, so copies are found first.
        let ties = routes::ties(&links, views).into_iter().map(|at| vec![at]).collect();
        compare_all(ties, &mut links, views, threads, packets_of, |_| Ok(()))?;
        for link in links.iter_mut().filter(|link| link.is(Relation::Leg)) {
            link.outcome = None;
        }
        let (copies, mut output) = (routes::copies(&links, views), Output::create(folder)?);
        for _ in 0..MOST_ROUNDS {
            let due = routes::routes(routes::neighbours(&links, &copies), &links, views);
            compare_all(due, &mut links, views, threads, packets_of, |rows| output.add(rows))?;
        }
        output.finish().map(|()| links)
    }
}
