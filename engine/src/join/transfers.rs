//! Gathers the views into transfers, and takes each quantity from the view that knows it best.

use std::cmp::Reverse;

use super::pair::Relation;
use super::routes::Link;
use super::search::{Node, Vantage, View, Views};
use crate::tables::ViewpointRow;
use crate::time::Nanos;

/// A view with this share of the fullest one's data has the whole transfer.
const WHOLE: f64 = 0.95;
/// One that lacks repeated SYNs lacks their time if it is shorter than this share of the longest.
const LASTS: f32 = 0.8;
/// The legs have a transfer's losses if they have this share of the fewest that any view infers.
/// Otherwise there are more before the first point or after the last, however near the hosts are.
const ACCOUNTS: f64 = 0.5;

/// One direction of a leg: its two nodes, its lost segments and its clocks' offset.
type Step = ([Node; 2], u32, Option<f64>);

/// One direction at one point.
#[derive(Clone, Copy)]
struct Point {
    node: Node,
    is_whole: bool,
    position: Option<i64>,
    clock: Option<Nanos>,
}

/// Visit the rows of each transfer with several views.
pub fn viewpoints<E>(
    links: &[Link],
    views: &Views,
    mut visit: impl FnMut(&mut Vec<ViewpointRow>) -> Result<(), E>,
    rows: &mut Vec<ViewpointRow>,
) -> Result<(), E> {
    let legs = links.iter().flat_map(|link| {
        link.ways().into_iter().zip(link.outcome.map_or([None; 2], |own| own.legs))
    });
    let mut steps: Vec<Step> = legs.filter_map(|(way, leg)| Some((way, leg?.0, leg?.1))).collect();
    steps.sort_unstable_by_key(|step| step.0);
    let joined = links.iter().filter(|link| link.is(Relation::Leg) || link.is(Relation::Copy));
    let same = joined.map(|link| link.candidate.nodes.into()).chain(views.repeats.iter().copied());
    for group in groups(2 * views.all.len(), same).chunk_by(|a, b| a.0 == b.0) {
        // Each transfer is two groups, one for each direction.
        if group.len() > 1 && group[0].0.is_multiple_of(2) {
            add_transfer(&group.iter().map(|own| own.1).collect::<Vec<_>>(), &steps, views, rows);
            visit(rows)?;
        }
    }
    Ok(())
}

/// Each node after the least that it is the same as, in order.
fn groups(count: usize, same: impl Iterator<Item = (Node, Node)>) -> Vec<(Node, Node)> {
    let mut parents: Vec<Node> = (0..count as Node).collect();
    let root = |parents: &mut [Node], mut node: Node| {
        while parents[node as usize] != node {
            parents[node as usize] = parents[parents[node as usize] as usize];
            node = parents[node as usize];
        }
        node
    };
    for (one, other) in same.flat_map(|(one, other)| [(one, other), (one ^ 1, other ^ 1)]) {
        let (one, other) = (root(&mut parents, one), root(&mut parents, other));
        parents[one.max(other) as usize] = one.min(other);
    }
    let mut all: Vec<_> = (0..count as Node).map(|node| (root(&mut parents, node), node)).collect();
    all.sort_unstable();
    all
}

fn add_transfer(nodes: &[Node], steps: &[Step], views: &Views, rows: &mut Vec<ViewpointRow>) {
    let all = || nodes.iter().map(|&node| views.view(node));
    let directions = |view: &View| view.sides.iter().filter(|side| side.is_seen).count();
    let (most_bytes, most_directions) =
        (all().map(|own| own.seen_bytes).max(), all().map(directions).max());
    let is_whole = |view: &View| {
        view.seen_bytes as f64 >= WHOLE * most_bytes.unwrap_or(0) as f64
            && Some(directions(view)) == most_directions
    };
    let ways = [0, 1].map(|side| {
        let point = |&node: &Node| Point {
            node: node ^ side,
            is_whole: is_whole(views.view(node)),
            position: None,
            clock: None,
        };
        placed(nodes.iter().map(point).collect(), steps)
    });
    let size = |way: &[Point]| way.iter().map(|point| views.side(point.node).unique_bytes).max();
    let heavier = &ways[usize::from(size(&ways[1]) > size(&ways[0]))];
    let most_retries = all().map(|own| own.handshake_retries).max().unwrap_or(0);
    let longest_s = all().map(|own| own.duration_s).fold(0.0, f32::max);
    // The sender's window, its timers and its own pauses show best next to it.
    let demerits = |&at: &usize| {
        let (Point { node, is_whole, position, .. }, view) =
            (heavier[at], views.view(heavier[at].node));
        let lacks_syns =
            view.handshake_retries < most_retries && view.duration_s < LASTS * longest_s;
        let place = position.unwrap_or(i64::MAX);
        (
            !is_whole,
            view.has_obstacle,
            lacks_syns,
            place,
            Reverse(view.seen_bytes),
            view.is_repeat,
            view.point(),
            node,
        )
    };
    let primary = (0..nodes.len()).min_by_key(demerits).unwrap_or(0);
    for way in &ways {
        let (transfer_id, path) =
            (views.flow_id(way[primary].node), of_the_path(way, steps, views));
        rows.extend(way.iter().enumerate().filter(|(_, own)| views.side(own.node).is_seen).map(
            |(at, own)| {
                let ViewpointRow { from_sender, to_receiver, .. } = path;
                let known = match own.is_whole {
                    true => path.clone(),
                    false => ViewpointRow { from_sender, to_receiver, ..ViewpointRow::default() },
                };
                let (flow_id, is_primary) = (views.flow_id(own.node), at == primary);
                ViewpointRow {
                    flow_id,
                    transfer_id,
                    is_primary,
                    path_position: own.position,
                    clock_ns: own.clock,
                    ..known
                }
            },
        ));
    }
}

fn steps_from(steps: &[Step], node: Node) -> impl Iterator<Item = &Step> {
    steps[steps.partition_point(|step| step.0[0] < node)..]
        .iter()
        .take_while(move |step| step.0[0] == node)
}

/// Gives a position and a clock to those that are an end of a leg. `points` are in the order of
/// nodes.
fn placed(mut points: Vec<Point>, steps: &[Step]) -> Vec<Point> {
    let own: Vec<&Step> = points.iter().flat_map(|point| steps_from(steps, point.node)).collect();
    let is_start = |node: Node| own.iter().all(|step| step.0[1] != node);
    let starts = own.iter().map(|step| step.0[0]).filter(|&node| is_start(node));
    let mut reached: Vec<(Node, Option<Nanos>)> = starts.map(|node| (node, Some(0))).collect();
    for position in 1..=points.len() as i64 {
        reached.sort_by_key(|own| own.0);
        reached.dedup_by_key(|own| own.0);
        for &(node, clock) in &reached {
            let at = points.partition_point(|point| point.node / 2 < node / 2);
            (points[at].position, points[at].clock) = (Some(position), clock);
        }
        let onward = |(node, clock): (Node, Option<Nanos>)| {
            let later = move |offset_s: f64| clock?.checked_add((1e9 * offset_s) as Nanos);
            steps_from(steps, node)
                .map(move |&(way, _, offset_s)| (way[1], offset_s.and_then(later)))
        };
        reached = reached.into_iter().flat_map(onward).collect();
    }
    points
}

/// What all whole views get: one count of lost segments, and the reordering at the last point. A
/// sender cannot tell every needless retransmission, and sees no reordering.
fn of_the_path(way: &[Point], steps: &[Step], views: &Views) -> ViewpointRow {
    let mut path: Vec<&Point> = way.iter().filter(|point| point.position.is_some()).collect();
    path.sort_by_key(|point| point.position);
    let sides = || path.iter().map(|point| views.side(point.node));
    let whole = || path.iter().filter(|point| point.is_whole).map(|point| views.side(point.node));
    let losses = || {
        path.iter().flat_map(|point| steps_from(steps, point.node)).map(|step| i64::from(step.1))
    };
    let is_chain = whole().count() == path.len() && losses().count() + 1 == path.len();
    let on_legs = is_chain.then(|| losses().sum::<i64>());
    let from_sender = sides().next().is_some_and(|side| side.vantage == Vantage::Sender);
    // With SACK and no reordering, the first point's count is sound. A last point that sees none of
    // those losses lies just before them, however near the receiver it is.
    let is_sound =
        whole().next_back().is_some_and(|last| last.has_sack && last.reorder_ratio == Some(0.0));
    let at_first = whole().next().and_then(|side| side.lost_segments).map(i64::from);
    let at_last = whole().rev().find_map(|side| side.lost_segments).map(i64::from);
    let accounts = |seen: Option<i64>, all: Option<i64>| {
        seen >= Some((ACCOUNTS * all.unwrap_or(0) as f64) as i64)
    };
    let has_more_beyond = is_sound && !accounts(on_legs.max(at_last), at_first);
    let to_receiver = !has_more_beyond
        && sides().next_back().is_some_and(|side| side.vantage == Vantage::Receiver);
    let fewest = sides().filter_map(|side| side.lost_segments).min().map(i64::from);
    let is_spanned = from_sender && to_receiver && accounts(on_legs, fewest);
    let sent = whole().next().map(|side| side.sent_segments).filter(|&sent| sent > 0);
    let lost_segments = sent.and(match (is_spanned, has_more_beyond) {
        (true, _) => on_legs,
        (_, true) => at_first,
        _ => on_legs.max(at_last),
    });
    let last = whole().next_back().filter(|side| side.vantage != Vantage::Sender);
    ViewpointRow {
        lost_segments,
        loss_rate: lost_segments.zip(sent).map(|(lost, sent)| (lost as f64 / sent as f64).min(1.0)),
        path_reorder_ratio: last.and_then(|side| side.reorder_ratio),
        is_spanned,
        from_sender,
        to_receiver,
        ..ViewpointRow::default()
    }
}
