//! One run: the ends, the path between them, and a clock that jumps from event to event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::connection::Connection;
use super::cross::Source;
use super::frames;
use super::recorder::{Fate, Point, Recorder};
use super::segment::{Body, Packet, Spare};
use super::totals::{self, Drops};
use super::trace::Trace;
use crate::path::{Cause, Contents, Header, Kind, Observer, Path, Place};
use crate::random;
use crate::scenario::{Direction, Scenario};
use crate::tables::{ElementRow, TransferRow};
use crate::time::{NEVER, Nanos};

/// Takes note of what happens to packets.
pub struct PacketLog<'a> {
    scenario: &'a Scenario,
    drops: Drops,
    pub recorder: Option<Box<Recorder<'a>>>,
}

impl Observer<Body> for PacketLog<'_> {
    fn dropped(&mut self, time: Nanos, place: Place, cause: Cause, packet: Packet) {
        self.drops.count(time, place.direction, &packet.header);
        if let Some(recorder) = &mut self.recorder {
            recorder.note(place.direction, &packet, Fate::Dropped(time, place, cause));
        }
    }

    fn captured(&mut self, now: Nanos, direction: Direction, packet: &mut Packet) {
        packet.body.middle = now;
        if let Some(recorder) = &mut self.recorder {
            recorder.capture(now, Point::Middle, direction, packet);
        }
    }

    fn too_big(&mut self, _: Nanos, packet: &mut Packet, mtu: u32) -> Packet {
        let header = packet.header;
        let flow = self.scenario.each_flow().nth(header.flow as usize);
        let is_v6 = flow.is_some_and(|(flow, _)| flow.ipv6);
        let bytes = frames::too_big_bytes(header.bytes - header.payload, is_v6);
        let header = Header { kind: Kind::TooBig, bytes, window: mtu, ..header };
        Box::new(Contents { header, body: packet.body.clone() })
    }
}

pub struct World<'a> {
    scenario: &'a Scenario,
    path: Path<Body>,
    connections: Vec<Connection<'a>>,
    cross: Vec<Source<'a>>,
    timers: BinaryHeap<Reverse<(Nanos, u32)>>,
    spare: Spare,
    pub now: Nanos,
    is_warm: bool,
    awaited: Vec<bool>,
    /// Those of them that have not closed, or 1 if there is only cross traffic.
    open: usize,
    pub packet_log: PacketLog<'a>,
    pub trace: Option<Trace>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let connection = |(number, (flow, copy))| Connection::new(flow, copy, number, seed);
        let connections: Vec<_> = scenario.each_flow().enumerate().map(connection).collect();
        let source = |(index, (cross, copy))| {
            Source::new(
                cross,
                copy,
                connections.len() + index,
                random::stream(seed, "cross", index),
            )
        };
        let cross: Vec<_> = scenario.each_cross().enumerate().map(source).collect();
        let starts = connections.iter().map(|c| c.armed).chain(cross.iter().map(|s| s.deadline));
        let awaited = scenario.awaited();
        Self {
            scenario,
            path: Path::new(scenario, seed),
            timers: starts.zip(0..).map(Reverse).collect(),
            spare: Spare::default(),
            now: 0,
            is_warm: false,
            open: awaited.iter().filter(|&&is_awaited| is_awaited).count().max(1),
            awaited,
            packet_log: PacketLog { scenario, drops: Drops::new(scenario), recorder: None },
            trace: None,
            connections,
            cross,
        }
    }

    /// Handle up to so many events, and say whether the run goes on.
    pub fn advance(&mut self, events: usize) -> bool {
        let limit = if self.is_warm { self.scenario.duration } else { self.scenario.warmup };
        for _ in 0..events {
            let (packet_time, timer) = (self.path.next_time(), self.timers.peek());
            let next = timer.map_or(NEVER, |timer| timer.0.0).min(packet_time);
            if self.open == 0 && self.is_warm {
                return false;
            }
            if next >= limit {
                self.now = limit;
                return !self.is_warm && self.end_warmup();
            }
            self.now = next;
            if next < packet_time {
                self.on_timer();
            } else if let Some((direction, packet)) = self.path.step(&mut self.packet_log) {
                // With the direction a constant, the processor need not wait to learn the end.
                match direction {
                    Direction::Forward => self.deliver(Direction::Forward, packet),
                    Direction::Reverse => self.deliver(Direction::Reverse, packet),
                }
            }
        }
        true
    }

    fn end_warmup(&mut self) -> bool {
        self.connections.iter_mut().for_each(|connection| connection.end_warmup(self.now));
        for source in &mut self.cross {
            (source.sent, source.delivered_bytes) = (0, 0);
        }
        self.is_warm = true;
        true
    }

    #[inline(always)]
    fn deliver(&mut self, direction: Direction, packet: Packet) {
        let (now, flow) = (self.now, packet.header.flow as usize);
        self.record_delivery(direction, &packet);
        let Some(connection) = self.connections.get_mut(flow) else {
            self.cross[flow - self.connections.len()].delivered_bytes +=
                i64::from(packet.header.bytes);
            return;
        };
        let end = &mut connection.ends[direction.opposite() as usize];
        if !end.is_closed() {
            end.on_packet(now, &packet, &mut connection.application);
            self.open -= usize::from(end.is_closed() && self.awaited[flow]);
            if !packet.header.is_joined {
                self.spare.push(packet);
                self.serve(flow, direction.opposite());
            }
        }
    }

    #[inline]
    fn record_delivery(&mut self, direction: Direction, packet: &Packet) {
        if let Some(recorder) = &mut self.packet_log.recorder {
            recorder.capture(self.now, Point::at_end_of(direction), direction, packet);
            recorder.note(direction, packet, Fate::Delivered(self.now));
        }
    }

    fn on_timer(&mut self) {
        let Some(Reverse((now, number))) = self.timers.pop() else { return };
        let flow = number as usize;
        let Some(connection) = self.connections.get_mut(flow) else {
            let source = &mut self.cross[flow - self.connections.len()];
            let (direction, packet) = source.emit(now);
            self.timers.push(Reverse((source.deadline, number)));
            return send(&mut self.path, &mut self.packet_log, now, direction, packet);
        };
        if connection.armed != now {
            return;
        }
        connection.armed = NEVER;
        for direction in [connection.direction.opposite(), connection.direction] {
            let connection = &mut self.connections[flow];
            let end = &mut connection.ends[direction as usize];
            if end.deadline() <= now {
                end.on_timer(now, &mut connection.application);
                self.serve(flow, direction);
            }
        }
        let deadlines = self.connections[flow].ends.each_ref().map(|end| end.deadline());
        self.arm(flow, deadlines[0].min(deadlines[1]));
    }

    /// Let an end send all that it may.
    #[inline(always)]
    fn serve(&mut self, flow: usize, direction: Direction) {
        let (now, connection) = (self.now, &mut self.connections[flow]);
        let end = &mut connection.ends[direction as usize];
        while let Some(packet) = end.poll(now, &mut connection.application, &mut self.spare) {
            send(&mut self.path, &mut self.packet_log, now, direction, packet);
        }
        let deadline = end.deadline();
        if let Some(trace) = &mut self.trace
            && direction == connection.direction
            && let Some(row) = connection.snapshot(now, flow)
        {
            trace.offer(row);
        }
        self.arm(flow, deadline);
    }

    #[inline]
    fn arm(&mut self, flow: usize, deadline: Nanos) {
        let (connection, deadline) = (&mut self.connections[flow], deadline.max(self.now));
        if deadline < connection.armed {
            connection.armed = deadline;
            self.timers.push(Reverse((deadline, flow as u32)));
        }
    }

    pub fn summary(&mut self) -> (Vec<TransferRow>, Vec<ElementRow>) {
        let tcp = self.connections.iter().map(|connection| connection.summary(self.now));
        let cross = self.cross.iter().map(|source| source.summary(self.scenario.warmup, self.now));
        let transfers = totals::transfers(self.scenario, tcp.chain(cross), &self.packet_log.drops);
        (transfers, self.path.summary(self.now))
    }

    /// Let the last packets of a run that ended early arrive, and account for those that cannot.
    pub fn into_recorder(mut self) -> Option<Box<Recorder<'a>>> {
        self.packet_log.recorder.as_ref()?;
        while self.path.next_time() < self.scenario.duration {
            self.now = self.path.next_time();
            if let Some((direction, packet)) = self.path.step(&mut self.packet_log) {
                self.record_delivery(direction, &packet);
            }
        }
        let mut recorder = self.packet_log.recorder?;
        for (direction, packet) in self.path.into_remaining() {
            recorder.note(direction, &packet, Fate::InFlight);
        }
        Some(recorder)
    }
}

#[inline]
fn send(
    path: &mut Path<Body>,
    log: &mut PacketLog,
    now: Nanos,
    direction: Direction,
    packet: Packet,
) {
    if let Some(recorder) = &mut log.recorder {
        recorder.capture(now, Point::at_end_of(direction.opposite()), direction, &packet);
    }
    path.send(now, direction, packet, log);
}
