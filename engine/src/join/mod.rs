//! Compares the captures of one transfer at two points. docs/joining.md gives the method.
//!
//! Which connections may be the same is found beforehand, from their landmarks. `store` reads their
//! packets again, `pair` matches them and relates the two clocks, `elements` measures what they
//! went through, and `rows` makes the tables.

mod clock;
mod elements;
mod fates;
mod lane;
mod likeness;
mod matching;
mod packet;
mod pair;
#[cfg(feature = "python")]
pub mod python;
mod rows;
mod statistics;
mod store;
mod tally;

use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::thread::scope;

use foldhash::HashMap;

use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::tables::{LegDelayRow, LegElementRow, LegLossRow, LegRow};
use pair::Compared;
pub use pair::{Known, Pair, Relation};
pub use rows::Rows;
pub use store::{Capture, View, read};

/// The elements are measured on about so many of a route's first segments.
const ROUTE_SEGMENTS: usize = 200_000;
const THREADS: usize = 2;

/// Pairs that may have shared a queue: between the same two points and hosts, at the same time.
/// Their first directions all go the same way.
pub type Route = Vec<Pair>;

/// Write the tables of the pairs that prove to be legs, and return what each pair is. `views` are
/// by connection id, and a pair that lacks one is unrelated.
pub fn measure(
    routes: &[Route],
    views: &HashMap<i64, View>,
    folder: &Path,
) -> io::Result<Vec<Vec<Relation>>> {
    let mut relations = vec![Vec::new(); routes.len()];
    let waiting = Mutex::new(routes.iter().zip(&mut relations));
    let output = Mutex::new(Output::create(folder)?);
    let work = || -> io::Result<()> {
        loop {
            let next = waiting.lock().expect("no thread panics").next();
            let Some((route, found)) = next else { return Ok(()) };
            let rows;
            (*found, rows) = compare(route, views)?;
            output.lock().expect("no thread panics").add(rows)?;
        }
    };
    scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(work));
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })?;
    output.into_inner().expect("no thread panics").finish()?;
    Ok(relations)
}

/// What each pair of a route is, and the rows of its legs.
pub fn compare(route: &Route, views: &HashMap<i64, View>) -> io::Result<(Vec<Relation>, Rows)> {
    let (mut relations, mut legs, mut rows) = (Vec::new(), Vec::new(), Rows::default());
    for pair in route {
        let [Some(first), Some(second)] = pair.flows[0].map(|own| views.get(&own.connection_id()))
        else {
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
    Ok((relations, rows))
}

struct Output {
    rows: Rows,
    legs: Writer<LegRow>,
    delays: Writer<LegDelayRow>,
    losses: Writer<LegLossRow>,
    elements: Writer<LegElementRow>,
}

impl Output {
    fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            rows: Rows::default(),
            legs: Writer::create(folder)?,
            delays: Writer::create(folder)?,
            losses: Writer::create(folder)?,
            elements: Writer::create(folder)?,
        })
    }

    fn add(&mut self, Rows { legs, delays, losses, elements }: Rows) -> io::Result<()> {
        let rows = &mut self.rows;
        rows.legs.extend(legs);
        rows.delays.extend(delays);
        rows.losses.extend(losses);
        rows.elements.extend(elements);
        self.legs.drain(&mut rows.legs, GROUP_ROWS)?;
        self.delays.drain(&mut rows.delays, GROUP_ROWS)?;
        self.losses.drain(&mut rows.losses, GROUP_ROWS)?;
        self.elements.drain(&mut rows.elements, GROUP_ROWS)
    }

    fn finish(mut self) -> io::Result<()> {
        self.legs.finish(&mut self.rows.legs)?;
        self.delays.finish(&mut self.rows.delays)?;
        self.losses.finish(&mut self.rows.losses)?;
        self.elements.finish(&mut self.rows.elements)
    }
}
