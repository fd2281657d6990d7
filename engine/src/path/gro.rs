//! Generic receive offload: a host collects a flow's consecutive segments, and hands them to TCP
//! as one. They leave here together, marked as joined, and the driver merges them.

use std::collections::VecDeque;

use super::holder::{Held, Holder, Output, Usage};
use super::packet::{Header, Kind, Packet};
use crate::time::{MICROSECOND, NEVER, Nanos};

/// How long the first segment waits for others. Network cards hold back an interrupt about so long.
const WAIT: Nanos = 100 * MICROSECOND;
/// What an IP header can describe.
const MOST_BYTES: u32 = 65_535;

struct Group<B> {
    packets: Vec<Packet<B>>,
    bytes: u32,
    due: Nanos,
}

pub struct Gro<B> {
    /// One for each flow whose host has it.
    groups: Vec<Option<Group<B>>>,
    /// A group that has left early keeps its entry.
    timers: VecDeque<(Nanos, usize)>,
    outputs: VecDeque<Output<B>>,
}

impl<B> Gro<B> {
    /// From whether each flow has it. None if none has.
    pub fn new(flows: impl Iterator<Item = bool>) -> Option<Self> {
        let group = |has: bool| has.then(|| Group { packets: Vec::new(), bytes: 0, due: NEVER });
        let groups: Vec<_> = flows.map(group).collect();
        let is_used = groups.iter().any(Option::is_some);
        is_used.then(|| Self { groups, timers: VecDeque::new(), outputs: VecDeque::new() })
    }
}

impl<B> Group<B> {
    /// Linux's conditions, in tcp_gro_receive.
    fn takes(&self, next: &Header) -> bool {
        self.packets.last().is_some_and(|last| {
            let last = &last.header;
            (next.kind, next.seq, next.ack, next.ecn)
                == (Kind::Data, last.seq + last.payload, last.ack, last.ecn)
                && next.payload <= last.payload
                && next.bytes - next.payload == last.bytes - last.payload
                && self.bytes + next.payload <= MOST_BYTES
        })
    }

    fn flush(&mut self, now: Nanos, outputs: &mut VecDeque<Output<B>>) {
        let count = self.packets.len();
        for (place, mut packet) in self.packets.drain(..).enumerate() {
            packet.header.is_joined = place + 1 < count;
            outputs.push_back(Output::Onward(now, packet));
        }
        self.due = NEVER;
    }
}

impl<B> Holder<B> for Gro<B> {
    fn admit(&mut self, now: Nanos, packet: Packet<B>) {
        let (header, flow) = (packet.header, packet.header.flow as usize);
        let Some(Some(group)) = self.groups.get_mut(flow) else {
            return self.outputs.push_back(Output::Onward(now, packet));
        };
        let is_first = !group.takes(&header);
        if is_first {
            group.flush(now, &mut self.outputs);
            group.bytes = header.bytes - header.payload;
        }
        group.bytes += header.payload;
        group.packets.push(packet);
        let is_short = header.payload < group.packets[0].header.payload;
        if header.kind != Kind::Data || header.is_pushed || is_short {
            group.flush(now, &mut self.outputs);
        } else if is_first {
            group.due = now + WAIT;
            self.timers.push_back((group.due, flow));
        }
    }

    fn deadline(&self) -> Nanos {
        self.timers.front().map_or(NEVER, |timer| timer.0)
    }

    fn wake(&mut self, now: Nanos) {
        if let Some((due, flow)) = self.timers.pop_front()
            && let Some(group) = self.groups[flow].as_mut().filter(|group| group.due == due)
        {
            group.flush(now, &mut self.outputs);
        }
    }

    fn output(&mut self) -> Option<Output<B>> {
        self.outputs.pop_front()
    }

    fn usage(&mut self, _end: Nanos) -> Usage {
        Usage::default()
    }

    fn into_held(self: Box<Self>) -> Held<B> {
        (self.groups.into_iter().flatten().flat_map(|group| group.packets).collect(), Vec::new())
    }
}
