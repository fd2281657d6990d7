//! One run: the ends, the path between them, and a clock that jumps from event to event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cross::Source;
use super::frames::sender_port;
use super::receiver::{Arrivals, Receiver};
use super::recorder::{Fate, Point, Recorder};
use super::segment::{Body, Packet, Stream};
use super::sender::Sender;
use super::trace::Trace;
use crate::path::{Cause, Kind, Observer, Path, Place};
use crate::random;
use crate::scenario::Direction::{self, Forward};
use crate::scenario::{Flow, Scenario};
use crate::seq::Seq;
use crate::tables::{ElementRow, TransferRow};
use crate::time::{NEVER, Nanos};

struct Connection<'a> {
    sender: Sender<'a>,
    receiver: Receiver,
    /// Its earliest entry among the timers. A deadline that moves later costs nothing until then.
    armed: Nanos,
}

/// Takes note of what happens to packets.
pub struct PacketLog<'a> {
    warmup: Nanos,
    dropped: Vec<i64>,
    pub recorder: Option<Box<Recorder<'a>>>,
}

impl Observer<Body> for PacketLog<'_> {
    fn dropped(&mut self, time: Nanos, place: Place, cause: Cause, packet: Packet) {
        let counts = time >= self.warmup && matches!(packet.header.kind, Kind::Data | Kind::Cross);
        self.dropped[packet.header.flow as usize] += i64::from(counts);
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
}

pub struct World<'a> {
    scenario: &'a Scenario,
    path: Path<Body>,
    connections: Vec<Connection<'a>>,
    cross: Vec<Source<'a>>,
    timers: BinaryHeap<Reverse<(Nanos, u32)>>,
    pub now: Nanos,
    is_warm: bool,
    /// The connections that have not closed, or 1 if there is only cross traffic.
    open: usize,
    pub packet_log: PacketLog<'a>,
    pub trace: Option<Trace>,
}

pub fn streams(scenario: &Scenario, seed: u64) -> Vec<(&Flow, Stream)> {
    let stream = |(index, (flow, _))| {
        let mut rng = random::stream(seed, "sequence", index);
        (flow, Stream::new(index, flow, [Seq(rng.u32(..)), Seq(rng.u32(..))]))
    };
    scenario.each_flow().enumerate().map(stream).collect()
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let ends = scenario.each_flow().zip(streams(scenario, seed));
        let connections: Vec<_> = ends
            .map(|((flow, copy), (_, stream))| {
                let mut rng = random::stream(seed, "flow", stream.flow as usize);
                let start = random::start_time(&mut rng, &flow.source, copy);
                let sender = Sender::new(stream, flow, start, rng);
                Connection { sender, receiver: Receiver::new(stream, flow), armed: start }
            })
            .collect();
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
        let dropped = vec![0; connections.len() + cross.len()];
        Self {
            scenario,
            path: Path::new(scenario, seed),
            timers: starts.zip(0..).map(Reverse).collect(),
            now: 0,
            is_warm: false,
            open: connections.len().max(1),
            packet_log: PacketLog { warmup: scenario.warmup, dropped, recorder: None },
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
                self.deliver(direction, &packet);
            }
        }
        true
    }

    fn end_warmup(&mut self) -> bool {
        for Connection { sender, receiver, .. } in &mut self.connections {
            sender.end_warmup(self.now);
            receiver.arrivals = Arrivals::default();
        }
        for source in &mut self.cross {
            (source.sent, source.delivered_bytes) = (0, 0);
        }
        self.is_warm = true;
        true
    }

    #[inline]
    fn deliver(&mut self, direction: Direction, packet: &Packet) {
        let (now, flow) = (self.now, packet.header.flow as usize);
        self.record_delivery(direction, packet);
        let Some(connection) = self.connections.get_mut(flow) else {
            self.cross[flow - self.connections.len()].delivered_bytes +=
                i64::from(packet.header.bytes);
            return;
        };
        if direction == Forward {
            match connection.receiver.on_packet(now, packet) {
                Some(answer) => self.send(Direction::Reverse, answer),
                None => self.arm(flow),
            }
        } else if !connection.sender.is_closed() {
            connection.sender.on_packet(now, packet);
            self.open -= usize::from(connection.sender.is_closed());
            self.serve(flow);
        }
    }

    #[inline]
    fn record_delivery(&mut self, direction: Direction, packet: &Packet) {
        if let Some(recorder) = &mut self.packet_log.recorder {
            let point = if direction == Forward { Point::Receiver } else { Point::Sender };
            recorder.capture(self.now, point, direction, packet);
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
            return self.send(direction, packet);
        };
        if connection.armed != now {
            return;
        }
        connection.armed = NEVER;
        let is_senders = connection.sender.deadline() <= now;
        if connection.receiver.deadline <= now {
            let ack = connection.receiver.answer(now, Kind::Ack);
            self.send(Direction::Reverse, ack);
        }
        if is_senders {
            self.connections[flow].sender.on_timer(now);
            self.serve(flow);
        } else {
            self.arm(flow);
        }
    }

    /// Let a sender send all that it may.
    #[inline]
    fn serve(&mut self, flow: usize) {
        while let Some(packet) = self.connections[flow].sender.poll(self.now) {
            self.send(Forward, packet);
        }
        if let Some(trace) = &mut self.trace
            && let Some(row) = self.connections[flow].sender.snapshot(self.now)
        {
            trace.offer(row);
        }
        self.arm(flow);
    }

    #[inline]
    fn arm(&mut self, flow: usize) {
        let connection = &mut self.connections[flow];
        let deadline = connection.sender.deadline().min(connection.receiver.deadline).max(self.now);
        if deadline < connection.armed {
            connection.armed = deadline;
            self.timers.push(Reverse((deadline, flow as u32)));
        }
    }

    #[inline]
    fn send(&mut self, direction: Direction, packet: Packet) {
        if let Some(recorder) = &mut self.packet_log.recorder {
            let point = if direction == Forward { Point::Sender } else { Point::Receiver };
            recorder.capture(self.now, point, direction, &packet);
        }
        self.path.send(self.now, direction, packet, &mut self.packet_log);
    }

    pub fn summary(&mut self) -> (Vec<TransferRow>, Vec<ElementRow>) {
        let tcp = self.connections.iter().map(|Connection { sender, receiver, .. }| TransferRow {
            delivered_retransmissions: Some(receiver.arrivals.retransmissions),
            duplicate_segments: Some(receiver.arrivals.duplicates),
            reordered_segments: Some(receiver.arrivals.reordered),
            ..sender.summary(self.now)
        });
        let cross = self.cross.iter().map(|source| source.summary(self.scenario.warmup, self.now));
        let transfers = tcp.chain(cross).zip(0..).map(|(row, flow): (_, u32)| TransferRow {
            flow: flow.into(),
            src_port: sender_port(flow).into(),
            dropped_packets: self.packet_log.dropped[flow as usize],
            ..row
        });
        (transfers.collect(), self.path.summary(self.now))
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
