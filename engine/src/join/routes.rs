//! Decides which candidates are compared, and which of those together.

use foldhash::{HashMap, HashSet};

use super::pair::{Known, Pair, Relation};
use super::search::{Candidate, Node, Views};

/// So many transfers are measured together at most.
const MOST_A_ROUTE: usize = 64;

/// A candidate, and what comparing it has shown.
pub struct Link {
    pub candidate: Candidate,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub relation: Relation,
    /// For each direction of a leg, its lost segments and how far the downstream clock is ahead.
    pub legs: [Option<(u32, Option<f64>)>; 2],
}

impl Link {
    pub fn is(&self, relation: Relation) -> bool {
        self.outcome.is_some_and(|outcome| outcome.relation == relation)
    }

    /// Each direction's upstream and downstream node.
    pub fn ways(&self) -> [[Node; 2]; 2] {
        let [up, down] = self.candidate.nodes;
        [[up, down], [down ^ 1, up ^ 1]]
    }

    pub fn pair(&self, views: &Views) -> Pair {
        let known = |node: Node| Known {
            flow_id: views.flow_id(node),
            mss: Some(views.side(node).mss.into()).filter(|&mss| mss > 0),
            // A flow's row has the scale of its receiver's windows.
            window_scale: views.side(node ^ 1).window_scale,
            has_copies: views.side(node).has_copies,
            capture_end: views.source(node).end,
        };
        let Candidate { nodes: [up, down], lags, shifts, .. } = self.candidate;
        let ends =
            || [0, 1].into_iter().map(|side| (views.side(up ^ side), views.side(down ^ side)));
        let is_translated =
            [ends().any(|(a, b)| a.host != b.host), ends().any(|(a, b)| a.port != b.port)];
        Pair { flows: self.ways().map(|way| way.map(known)), lags, shifts, is_translated }
    }

    /// Its two views' places, the one with more packets first.
    fn by_size(&self, views: &Views) -> [u32; 2] {
        let mut nodes = self.candidate.nodes;
        nodes.sort_by_key(|&node| rank(views, node));
        nodes.map(|node| node / 2)
    }
}

fn rank(views: &Views, node: Node) -> impl Ord + use<> {
    (-views.view(node).packets, views.view(node).point(), node / 2)
}

/// The places of the links that may be copies. Of many copies, each is compared with only one.
pub fn ties(links: &[Link], views: &Views) -> Vec<usize> {
    let ties = (0..links.len()).filter(|&at| links[at].candidate.is_tie);
    let mut ties: Vec<_> = ties.map(|at| (links[at].by_size(views), at)).collect();
    ties.sort_by_key(|&([fuller, lesser], _)| (lesser, rank(views, 2 * fuller)));
    ties.dedup_by_key(|tie| tie.0[1]);
    ties.into_iter().map(|tie| tie.1).collect()
}

/// The lesser view of each link that is a copy.
pub fn copies(links: &[Link], views: &Views) -> HashSet<u32> {
    let copies = links.iter().filter(|link| link.is(Relation::Copy));
    copies.map(|link| link.by_size(views)[1]).collect()
}

/// The places of the links that are yet to be compared, and have no view between their two.
pub fn neighbours(links: &[Link], copies: &HashSet<u32>) -> Vec<usize> {
    let is_open = |link: &Link| {
        !link.is(Relation::Unrelated)
            && link.candidate.nodes.iter().all(|node| !copies.contains(&(node / 2)))
    };
    let mut steps: Vec<[Node; 2]> =
        links.iter().filter(|link| is_open(link)).flat_map(Link::ways).collect();
    steps.sort_unstable();
    let is_leap = |[up, down]: [Node; 2]| {
        let onward = steps[steps.partition_point(|step| step[0] < up)..].iter();
        onward
            .take_while(|step| step[0] == up)
            .any(|step| step[1] != down && steps.binary_search(&[step[1], down]).is_ok())
    };
    let is_due =
        |link: &Link| link.outcome.is_none() && is_open(link) && !is_leap(link.candidate.nodes);
    (0..links.len()).filter(|&at| is_due(&links[at])).collect()
}

/// Deals links into routes: those between the same two points and hosts, at the same time.
pub fn routes(due: Vec<usize>, links: &[Link], views: &Views) -> Vec<Vec<usize>> {
    let mut ways = HashMap::<_, Vec<usize>>::default();
    for at in due {
        let [up, down] = links[at].candidate.nodes;
        let hosts = [up, up ^ 1].map(|node| views.side(node).host);
        ways.entry((views.view(up).point(), views.view(down).point(), hosts)).or_default().push(at);
    }
    let span = |at: usize| views.view(links[at].candidate.nodes[0]).span;
    let mut routes: Vec<Vec<usize>> = Vec::new();
    for mut own in ways.into_values() {
        own.sort_by_key(|&at| (span(at), at));
        let mut until = None;
        for at in own {
            match routes.last_mut() {
                Some(route) if until >= Some(span(at).0) && route.len() < MOST_A_ROUTE => {
                    route.push(at)
                }
                _ => routes.push(vec![at]),
            }
            until = until.max(Some(span(at).1));
        }
    }
    routes.sort_by_key(|route| span(route[0]));
    routes
}
