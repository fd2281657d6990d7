//! Joins the captures of one transfer from several points. docs/joining.md gives the method.
//!
//! A view is one connection at one capture point. `search` pairs the views that may be of one
//! transfer, `store` reads their packets again, and `routes` says which pairs to compare. `pair`
//! matches their packets and relates their clocks, `elements` measures what lies between them, and
//! `transfers` says what all views of a transfer show together.

mod clock;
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

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;
use std::thread::scope;

use foldhash::HashMap;

use crate::capture::location::Location;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use output::Output;
use pair::Compared;
pub use pair::{Known, Pair, Relation};
use routes::Link;
pub use rows::Rows;
use search::{Candidate, Views};
pub use store::{Capture, Store};

/// The elements are measured on about so many of a route's first segments.
const ROUTE_SEGMENTS: usize = 200_000;
/// A pair that proves unrelated makes others neighbours, which are compared in the next round.
const MOST_ROUNDS: usize = 3;
const THREADS: usize = 2;
/// A thread takes routes of about so many packets at a time.
const SHARE_PACKETS: i64 = 1 << 14;

pub struct Join {
    views: Views,
    candidates: Vec<Candidate>,
    /// By the name of each capture that has to be read again, its place and its wanted connections.
    wanted: HashMap<String, (u32, Vec<i64>)>,
    stores: Mutex<Vec<Store>>,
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
        Ok(Self { views, candidates, wanted, stores: Mutex::default() })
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
        let store = Store::read(&captures.into_iter().filter_map(capture).collect::<Vec<_>>())?;
        self.stores.lock().expect("no thread panics").push(store);
        Ok(())
    }

    /// Write the tables of the legs, and `viewpoints`.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let (views, stores) =
            (&self.views, std::mem::take(&mut *self.stores.lock().expect("no thread panics")));
        let link = |&candidate| Link { candidate, relation: None, legs: [None; 2] };
        let mut links: Vec<Link> = self.candidates.iter().map(link).collect();
        // A copy must not pass for a point between two others, so copies are found first.
        let ties = routes::ties(&links, views).into_iter().map(|at| vec![at]).collect();
        self.measure(ties, &mut links, &stores, |_| Ok(()))?;
        for link in links.iter_mut().filter(|link| link.relation == Some(Relation::Leg)) {
            (link.relation, link.legs) = (None, [None; 2]);
        }
        let (copies, mut output) = (routes::copies(&links, views), Output::create(folder)?);
        for _ in 0..MOST_ROUNDS {
            let due = routes::routes(routes::neighbours(&links, &copies), &links, views);
            self.measure(due, &mut links, &stores, |rows| output.add(rows))?;
        }
        output.finish()?;
        drop(stores);
        let (mut writer, mut rows) = (Writer::create(folder)?, Vec::new());
        transfers::viewpoints(&links, views, |rows| writer.drain(rows, GROUP_ROWS), &mut rows)?;
        writer.finish(&mut rows)
    }

    /// Compare the links of some routes, note what they are, and pass their rows on.
    fn measure(
        &self,
        routes: Vec<Vec<usize>>,
        links: &mut [Link],
        stores: &[Store],
        mut take: impl FnMut(Rows) -> io::Result<()>,
    ) -> io::Result<()> {
        let (views, known, waiting) = (&self.views, &*links, Mutex::new(routes.iter()));
        let share = || {
            let (mut waiting, mut packets) = (waiting.lock().expect("no thread panics"), 0);
            let mut next = || {
                let route = (packets < SHARE_PACKETS).then(|| waiting.next()).flatten()?;
                packets += route
                    .iter()
                    .map(|&at| views.view(known[at].candidate.nodes[0]).packets)
                    .sum::<i64>();
                Some(route)
            };
            Some(std::iter::from_fn(&mut next).collect::<Vec<_>>()).filter(|own| !own.is_empty())
        };
        let work = |own: Vec<&Vec<usize>>| -> io::Result<_> {
            let (mut rows, mut found) = (Rows::default(), Vec::new());
            for route in own {
                let (pairs, from) = (
                    route.iter().map(|&at| known[at].pair(views)).collect::<Vec<_>>(),
                    rows.legs.len(),
                );
                let relations = compare(&pairs, stores, &mut rows)?;
                for ((&at, pair), relation) in route.iter().zip(pairs).zip(relations) {
                    let leg = |[up, down]: [Known; 2]| {
                        let is_own = |leg: &&_| ends(leg) == (up.flow_id, down.flow_id);
                        let leg = rows.legs[from..].iter().find(is_own)?;
                        Some((leg.lost_segments.try_into().unwrap_or(u32::MAX), leg.clock_offset_s))
                    };
                    found.push((at, relation, pair.flows.map(leg)));
                }
            }
            Ok((rows, found))
        };
        let mut outcomes = Vec::new();
        scope(|scope| {
            let (sender, receiver) = sync_channel(THREADS);
            for sender in vec![sender; THREADS] {
                scope.spawn(move || {
                    std::iter::from_fn(share).try_for_each(|own| sender.send(work(own)).ok())
                });
            }
            receiver.into_iter().try_for_each(|done| {
                let (rows, found) = done?;
                outcomes.extend(found);
                take(rows)
            })
        })?;
        for (at, relation, legs) in outcomes {
            (links[at].relation, links[at].legs) = (Some(relation), legs);
        }
        Ok(())
    }
}

fn ends(leg: &crate::tables::LegRow) -> (i64, i64) {
    (leg.upstream_flow_id, leg.downstream_flow_id)
}

/// What each pair of a route is. Those that are legs add their rows. The first directions of all
/// must go the same way, and a pair with a view that was not read is unrelated.
pub fn compare(route: &[Pair], stores: &[Store], rows: &mut Rows) -> io::Result<Vec<Relation>> {
    let (mut relations, mut legs) = (Vec::new(), Vec::new());
    for pair in route {
        let packets = |own: Known| stores.iter().find_map(|store| store.get(own.connection_id()));
        let [Some(first), Some(second)] = pair.flows[0].map(packets) else {
            relations.push(Relation::Unrelated);
            continue;
        };
        let compared = Compared::of(pair, [first, second], ROUTE_SEGMENTS / route.len())?;
        let relation = compared.relation();
        relations.push(relation);
        legs.extend((relation == Relation::Leg).then_some(compared));
    }
    for way in 0..2 {
        legs.iter().for_each(|compared| rows.add_leg(compared, way));
        rows.elements.extend(elements::of(&legs, way));
    }
    Ok(relations)
}
