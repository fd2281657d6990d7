//! Compares the links of many routes, side by side.

use std::io;
use std::iter::from_fn;
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;
use std::thread::scope;

use super::elements;
use super::pair::{Compared, Known, Pair, Relation};
use super::routes::{Link, Outcome};
use super::rows::Rows;
use super::search::Views;
use super::store::Recorded;
use crate::tables::LegRow;

/// The elements are measured on about so many of a route's first segments.
const ROUTE_SEGMENTS: usize = 200_000;
/// A thread takes routes of about so many packets at a time.
const SHARE_PACKETS: i64 = 1 << 14;

/// Note what each link of the routes is, and pass the legs' rows on in any order.
pub fn compare_all<'a>(
    routes: Vec<Vec<usize>>,
    links: &mut [Link],
    views: &Views,
    threads: usize,
    packets_of: impl Fn(i64) -> Option<&'a Recorded> + Sync,
    mut take: impl FnMut(Rows) -> io::Result<()>,
) -> io::Result<()> {
    let (known, waiting) = (&*links, Mutex::new(routes.iter()));
    let size = |&at: &usize| views.view(known[at].candidate.nodes[0]).packets;
    let share = || {
        let (mut waiting, mut packets) = (waiting.lock().expect("no thread panics"), 0);
        let next = || {
            let route = (packets < SHARE_PACKETS).then(|| waiting.next()).flatten()?;
            packets += route.iter().map(size).sum::<i64>();
            Some(route)
        };
        Some(from_fn(next).collect::<Vec<_>>()).filter(|own| !own.is_empty())
    };
    let work = |own: Vec<&Vec<usize>>| -> io::Result<_> {
        let (mut rows, mut outcomes) = (Rows::default(), Vec::new());
        for route in own {
            let pairs: Vec<Pair> = route.iter().map(|&at| known[at].pair(views)).collect();
            let before = rows.legs.len();
            let relations = compare(&pairs, &packets_of, &mut rows)?;
            for ((&at, pair), relation) in route.iter().zip(pairs).zip(relations) {
                let legs = pair.flows.map(|ends| summary(ends, &rows.legs[before..]));
                outcomes.push((at, Outcome { relation, legs }));
            }
        }
        Ok((rows, outcomes))
    };
    let mut all = Vec::new();
    scope(|scope| {
        let (sender, receiver) = sync_channel(threads);
        for sender in vec![sender; threads.max(1)] {
            scope.spawn(move || from_fn(share).try_for_each(|own| sender.send(work(own)).ok()));
        }
        receiver.into_iter().try_for_each(|done| {
            let (rows, outcomes) = done?;
            all.extend(outcomes);
            take(rows)
        })
    })?;
    all.into_iter().for_each(|(at, outcome)| links[at].outcome = Some(outcome));
    Ok(())
}

fn summary([up, down]: [Known; 2], legs: &[LegRow]) -> Option<(u32, Option<f64>)> {
    let is_own = |leg: &&LegRow| {
        (leg.upstream_flow_id, leg.downstream_flow_id) == (up.flow_id, down.flow_id)
    };
    let leg = legs.iter().find(is_own)?;
    Some((leg.lost_segments.try_into().unwrap_or(u32::MAX), leg.clock_offset_s))
}

/// What each pair of a route is. Those that are legs add their rows. The first directions of all
/// must go the same way, and a pair with a view that was not read is unrelated.
pub fn compare<'a>(
    route: &[Pair],
    packets_of: impl Fn(i64) -> Option<&'a Recorded>,
    rows: &mut Rows,
) -> io::Result<Vec<Relation>> {
    let (mut relations, mut legs) = (Vec::new(), Vec::new());
    for pair in route {
        let packets = |own: Known| packets_of(own.connection_id());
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
