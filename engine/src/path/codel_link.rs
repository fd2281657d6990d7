//! A link behind CoDel, or behind FQ-CoDel (RFC 8290), which gives each flow a queue of its own.

use std::collections::VecDeque;
use std::ops::Range;

use fastrand::Rng;

use super::capacity::Capacity;
use super::codel::Codel;
use super::holder::{Held, Holder, Output, Usage};
use super::link::Propagation;
use super::occupancy::Occupancy;
use super::packet::{Cause, Packet};
use crate::scenario;
use crate::time::{NEVER, Nanos};

/// The bytes that a queue may send in its turn (RFC 8290 section 5.2.4).
const QUANTUM: i64 = 1514;

struct Queue<B> {
    codel: Codel<B>,
    deficit: i64,
    is_listed: bool,
}

pub struct CodelLink<B> {
    settings: scenario::Codel,
    /// One for each flow, with no hash and so no collisions, or one for all.
    queues: Vec<Queue<B>>,
    is_fair: bool,
    /// The queues that have only just become active go first.
    new: VecDeque<usize>,
    old: VecDeque<usize>,
    most_packets: i64,
    most_bytes: i64,
    capacity: Capacity,
    propagation: Propagation,
    rng: Rng,
    busy_until: Nanos,
    occupancy: Occupancy,
    outputs: VecDeque<Output<B>>,
}

impl<B> CodelLink<B> {
    /// None if the link has another kind of queue.
    pub fn of(
        link: &scenario::Link,
        flows: usize,
        rng: &Rng,
        period: Range<Nanos>,
    ) -> Option<Self> {
        let (is_fair, mut rng) = (link.fq_codel.is_some(), rng.clone());
        let queue = |_| Queue { codel: Codel::new(), deficit: 0, is_listed: false };
        Some(Self {
            settings: link.codel.or(link.fq_codel)?,
            queues: (0..if is_fair { flows } else { 1 }).map(queue).collect(),
            is_fair,
            new: VecDeque::new(),
            old: VecDeque::new(),
            most_packets: link.queue_packets as i64,
            most_bytes: link.queue_bytes.unwrap_or(i64::MAX),
            capacity: Capacity::of(link, period.end, &mut rng)?,
            propagation: Propagation::new(link),
            rng,
            busy_until: 0,
            occupancy: Occupancy::new(period),
            outputs: VecDeque::new(),
        })
    }

    fn is_over(&self, packets: i64, bytes: u32) -> bool {
        self.occupancy.packets + packets > self.most_packets
            || self.occupancy.bytes + i64::from(bytes) > self.most_bytes
    }

    /// Section 4.2.
    fn dequeue(&mut self, now: Nanos) -> Option<Packet<B>> {
        loop {
            let is_new = !self.new.is_empty();
            let list = if is_new { &mut self.new } else { &mut self.old };
            let index = *list.front()?;
            let queue = &mut self.queues[index];
            if queue.deficit > 0 {
                let drop = |packet: Packet<B>| {
                    self.occupancy.remove(now, packet.header.bytes);
                    self.outputs.push_back(Output::Dropped(Cause::Codel, packet));
                };
                if let Some(packet) = queue.codel.dequeue(now, &self.settings, drop) {
                    queue.deficit -= i64::from(packet.header.bytes);
                    return Some(packet);
                }
                queue.is_listed = is_new;
            } else {
                queue.deficit += QUANTUM;
            }
            list.pop_front();
            self.old.extend(queue.is_listed.then_some(index));
        }
    }
}

impl<B> Holder<B> for CodelLink<B> {
    fn admit(&mut self, now: Nanos, packet: Packet<B>) {
        if !self.is_fair && self.busy_until > now && self.is_over(1, packet.header.bytes) {
            return self.outputs.push_back(Output::Dropped(Cause::QueueFull, packet));
        }
        let index = if self.is_fair { packet.header.flow as usize } else { 0 };
        let queue = &mut self.queues[index];
        self.occupancy.add(now, packet.header.bytes);
        queue.codel.push(now, packet);
        if !std::mem::replace(&mut queue.is_listed, true) {
            queue.deficit = QUANTUM;
            self.new.push_back(index);
        }
        self.wake(now);
        // Section 4.1: the longest queue pays for an overflow.
        while self.is_over(0, 0) {
            let active = self.new.iter().chain(&self.old);
            let longest = *active.max_by_key(|&&i| self.queues[i].codel.bytes).expect("it is full");
            let (_, packet) = self.queues[longest].codel.pop().expect("it is the longest");
            self.occupancy.remove(now, packet.header.bytes);
            self.outputs.push_back(Output::Dropped(Cause::QueueFull, packet));
        }
    }

    fn deadline(&self) -> Nanos {
        if self.new.is_empty() && self.old.is_empty() { NEVER } else { self.busy_until }
    }

    fn wake(&mut self, now: Nanos) {
        if self.busy_until <= now
            && let Some(packet) = self.dequeue(now)
        {
            self.occupancy.remove(now, packet.header.bytes);
            self.busy_until = self.capacity.finish(now, packet.header.bytes);
            let arrival = self.propagation.arrival(self.busy_until, &mut self.rng);
            self.outputs.push_back(Output::Onward(arrival, packet));
        }
    }

    fn output(&mut self) -> Option<Output<B>> {
        self.outputs.pop_front()
    }

    fn usage(&mut self, end: Nanos) -> Usage {
        Usage::of_queue(self.occupancy.finish(end))
    }

    fn into_held(self: Box<Self>) -> Held<B> {
        let packets = |mut queue: Queue<B>| std::iter::from_fn(move || Some(queue.codel.pop()?.1));
        (self.queues.into_iter().flat_map(packets).collect(), Vec::new())
    }
}
