//! The packets that are on their way to a stage, in the order of their arrival.
//!
//! Most reach a stage in the order in which they were sent to it, so each stage has a plain queue,
//! and only those that overtake go through a heap.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use slab::Slab;

use crate::time::Nanos;

/// A time, above a serial number that keeps packets of equal times in order. As one number, it is
/// compared without a branch.
type Key = i128;
const EMPTY: Key = Key::MAX;

fn time_of(key: Key) -> Nanos {
    (key >> 64) as Nanos
}

pub struct Calendar<T> {
    lanes: Vec<VecDeque<(Key, T)>>,
    /// The first key of each lane, and last that of the heap.
    heads: Vec<Key>,
    earliest: usize,
    heap: BinaryHeap<Reverse<(Key, usize)>>,
    overtaking: Slab<(usize, T)>,
    serial: u64,
}

impl<T> Calendar<T> {
    pub fn new(lanes: usize) -> Self {
        Self {
            lanes: (0..lanes).map(|_| VecDeque::new()).collect(),
            heads: vec![EMPTY; lanes + 1],
            earliest: 0,
            heap: BinaryHeap::new(),
            overtaking: Slab::new(),
            serial: 0,
        }
    }

    pub fn next_time(&self) -> Nanos {
        time_of(self.heads[self.earliest])
    }

    #[inline]
    pub fn push(&mut self, mut lane: usize, time: Nanos, item: T) {
        self.serial += 1;
        let key = Key::from(time) << 64 | Key::from(self.serial);
        if self.lanes[lane].back().is_none_or(|last| time_of(last.0) <= time) {
            self.lanes[lane].push_back((key, item));
        } else {
            self.heap.push(Reverse((key, self.overtaking.insert((lane, item)))));
            lane = self.lanes.len();
        }
        if time < time_of(self.heads[lane]) {
            if time < self.next_time() {
                self.earliest = lane;
            }
            self.heads[lane] = key;
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Nanos, usize, T)> {
        let source = self.earliest;
        let (popped, head) = match self.lanes.get_mut(source) {
            Some(lane) => {
                let (key, item) = lane.pop_front()?;
                ((time_of(key), source, item), lane.front().map(|first| first.0))
            }
            None => {
                let Reverse((key, slot)) = self.heap.pop()?;
                let (lane, item) = self.overtaking.remove(slot);
                ((time_of(key), lane, item), self.heap.peek().map(|first| first.0.0))
            }
        };
        let mut least = head.unwrap_or(EMPTY);
        self.heads[source] = least;
        for (index, &head) in self.heads.iter().enumerate() {
            if head < least {
                (least, self.earliest) = (head, index);
            }
        }
        Some(popped)
    }
}
