//! Gathers the landmarks that several views have: packets that every capture point picks alike.
//!
//! A landmark has two keys. Its sequence and acknowledgement numbers pass a NAT, and its timestamps
//! and IP id pass a firewall that shifts those numbers.

use std::io;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::views::{Node, Views};
use crate::tables::LandmarkRow;
use crate::tables::parquet::{self, Columns};
use crate::time::Nanos;

/// More views than this with one key are not of one transfer, but made by one program.
const MOST_VIEWS: usize = 32;
/// A pair is judged on about so many of each flow's landmarks.
const MOST_A_FLOW: u8 = 64;
/// Simulators start every stream at 0, so smaller numbers tell nothing by themselves.
const LEAST_TELLING: u32 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Mark {
    pub time: Nanos,
    pub node: Node,
    pub seq: u32,
    ack: u32,
    has_ack: bool,
    pub ttl: u8,
    hop: u16,
}

impl Mark {
    pub fn ack(&self) -> Option<u32> {
        self.has_ack.then_some(self.ack)
    }
}

/// A key, in two halves to save its padding, and a place among the marks.
type Entry = ([u32; 2], u32);

pub struct Shared {
    pub marks: Vec<Mark>,
    /// In order.
    entries: Vec<Entry>,
}

fn keyed(value: u64, seed: u64) -> [u32; 2] {
    let key = xxh3_64_with_seed(&value.to_le_bytes(), seed);
    [(key >> 32) as u32, key as u32]
}

fn salted([high, low]: [u32; 2], salt: u64) -> [u32; 2] {
    keyed(u64::from(high) << 32 | u64::from(low), salt)
}

/// Each row's key by its numbers, and by its header if it has one.
fn keys(columns: &Columns) -> io::Result<impl Iterator<Item = [Option<[u32; 2]>; 2]>> {
    let [seqs, acks, headers] = columns.integers(["seq", "ack", "header"])?;
    Ok(seqs.into_iter().zip(acks).zip(headers).map(|((seq, ack), header)| {
        let numbers = (seq.unwrap_or(0) << 32 | ack.unwrap_or(0)) as u64;
        [Some(keyed(numbers, ack.is_some().into())), header.map(|own| keyed(own as u64, 2))]
    }))
}

/// The keys that more than one connection has, in order, and the ids of those connections. Only the
/// keys of all captures are held at once.
pub fn repeated(folders: &[PathBuf]) -> io::Result<(Vec<[u32; 2]>, Vec<i64>)> {
    let (mut all, mut ids) = (Vec::<Entry>::new(), Vec::new());
    for folder in folders {
        parquet::read::<LandmarkRow>(folder, |columns| {
            let [flows] = columns.integers(["flow_id"])?;
            for (flow_id, own) in flows.into_iter().flatten().zip(keys(columns)?) {
                ids.extend(Some(flow_id & !1).filter(|id| ids.last() != Some(id)));
                all.extend(own.into_iter().flatten().map(|key| (key, ids.len() as u32 - 1)));
            }
            Ok(())
        })?;
    }
    all.sort_unstable_by_key(|&([high, low], _)| u64::from(high) << 32 | u64::from(low));
    let (mut shared, mut is_wanted) = (Vec::new(), vec![false; ids.len()]);
    for group in all.chunk_by(|a, b| a.0 == b.0) {
        if group.iter().any(|own| ids[own.1 as usize] != ids[group[0].1 as usize]) {
            shared.push(group[0].0);
            group.iter().for_each(|own| is_wanted[own.1 as usize] = true);
        }
    }
    Ok((shared, ids.into_iter().zip(is_wanted).filter(|own| own.1).map(|own| own.0).collect()))
}

/// The landmarks with those keys.
pub fn read(folders: &[PathBuf], wanted: Vec<[u32; 2]>, views: &Views) -> io::Result<Shared> {
    let (mut marks, mut entries) = (Vec::new(), Vec::new());
    let wanted: foldhash::HashSet<[u32; 2]> = wanted.into_iter().collect();
    for folder in folders.iter().filter(|_| !wanted.is_empty()) {
        parquet::read::<LandmarkRow>(folder, |columns| {
            let all = columns.integers(["flow_id", "time_ns", "seq", "ack", "ttl", "hop"])?;
            let mut latest = (0, None);
            for (at, own) in keys(columns)?.enumerate() {
                let [by_numbers, by_header] = own.map(|key| key.filter(|key| wanted.contains(key)));
                let [flow_id, time, seq, ack, ttl, hop] =
                    all.each_ref().map(|own| own[at].unwrap_or(0));
                if by_numbers.or(by_header).is_some() && latest.0 != flow_id & !1 {
                    latest = (flow_id & !1, views.node(flow_id & !1));
                }
                let Some(node) = by_numbers.or(by_header).and(latest.1) else { continue };
                let (seq, ack, has_ack) = (seq as u32, ack as u32, all[3][at].is_some());
                let by_numbers = match seq.max(ack) < LEAST_TELLING {
                    true => by_numbers.map(|key| salted(key, views.view(node).ends())),
                    false => by_numbers,
                };
                entries.extend(
                    [by_numbers, by_header]
                        .into_iter()
                        .flatten()
                        .map(|key| (key, marks.len() as u32)),
                );
                let node = node + (flow_id & 1) as Node;
                marks.push(Mark { time, node, seq, ack, has_ack, ttl: ttl as u8, hop: hop as u16 });
            }
            Ok(())
        })?;
    }
    Ok(Shared { marks, entries })
}

impl Shared {
    /// Visit the places of the marks of each key: each flow's first with it.
    pub fn each_group(&mut self, views: &Views, mut visit: impl FnMut(&[Mark], &[u32])) {
        let Self { marks, entries } = self;
        let (mut counts, mut places) = (vec![0u8; 2 * views.all.len()], Vec::new());
        // A key that several transfers have counts only with the addresses, or else with the run.
        let salts: [&dyn Fn(Node) -> u64; 3] = [
            &|node| views.view(node).ends(),
            &|node| views.source(node).run.map_or(0, |run| 1 + u64::from(run)),
            &|_| 0,
        ];
        let mut waiting = std::mem::take(entries);
        for salt in salts {
            waiting.sort_unstable_by_key(|&([high, low], at)| {
                (u64::from(high) << 32 | u64::from(low), at)
            });
            let mut crowded = Vec::new();
            for group in waiting.chunk_by(|a, b| a.0 == b.0) {
                let node = |at: &u32| marks[*at as usize].node;
                places.clear();
                places.extend(group.iter().map(|own| own.1));
                places.sort_by_key(node);
                places.dedup_by_key(|at| node(at));
                let place = |at: &u32| (views.view(node(at)).source, marks[*at as usize].hop);
                let is_repeated =
                    |at: usize| places[..at].iter().any(|other| place(other) == place(&places[at]));
                if places.len() > MOST_VIEWS || (1..places.len()).any(is_repeated) {
                    crowded
                        .extend(places.iter().map(|at| (salted(group[0].0, salt(node(at))), *at)));
                // All views keep a key that any needs, so that a short capture is found in a long
                // one.
                } else if places.len() > 1
                    && places.iter().any(|at| counts[node(at) as usize] < MOST_A_FLOW)
                {
                    places.iter().for_each(|at| {
                        counts[node(at) as usize] = counts[node(at) as usize].saturating_add(1)
                    });
                    visit(marks, &places);
                }
            }
            waiting = crowded;
        }
    }
}
