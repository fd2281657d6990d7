//! The loop that takes frames from the hosts, drives the path with the real clock, and delivers.

mod turns;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::time::{Instant, SystemTime};

use socket2::Socket;

use super::connection::Connection;
use super::frame::{self, Body, Packet};
use super::lateness::Lateness;
use super::packet_socket::{PacketSocket, Received};
use super::recorder::RecorderHandle;
use super::{Health, Setup, system};
use crate::capture::writer::LAB_MAC;
use crate::decode::Decoder;
use crate::path::{Contents, Kind, Path};
use crate::random;
use crate::scenario::{Direction, Role};
use crate::sim::cross::Source;
use crate::sim::frames::{self, client_port};
use crate::sim::recorder::{Fate, Point};
use crate::sim::totals;
use crate::time::{MICROSECOND, MILLISECOND, NEVER, Nanos};

/// To sleep and wake takes longer than this.
const SHORTEST_SLEEP: Nanos = 15 * MICROSECOND;
/// While it is this late, the middlebox saves system calls: TCP_INFO is only polled, and a reader
/// waits for `MOST_UNREAD_BYTES`, which is too little to narrow its window.
const BEHIND: Nanos = 200 * MICROSECOND;
const MOST_UNREAD_BYTES: u32 = 32 << 10;
/// The timers wait for at most so many deliveries.
const BATCH: usize = 32;

type Timers = BinaryHeap<Reverse<(Nanos, usize)>>;

fn first(timers: &Timers) -> Nanos {
    timers.peek().map_or(NEVER, |timer| timer.0.0)
}

fn unix_time() -> Nanos {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as Nanos)
}

pub struct Middlebox<'a, 'j> {
    setup: &'a Setup,
    recorder: &'j mut RecorderHandle<'a>,
    socket: PacketSocket,
    decoder: Decoder,
    start: Instant,
    path: Path<Body>,
    /// The time that the path has reached.
    path_time: Nanos,
    /// What has left the path, and when it did.
    leaving: VecDeque<(Nanos, Direction, Packet)>,
    /// The segments so far of a packet that a host gets as one, and their size.
    joined: Option<(Packet, u32)>,
    cross: Vec<Source<'a>>,
    cross_timers: Timers,
    connections: Vec<Connection<'a>>,
    listeners: Vec<Socket>,
    writer_timers: Timers,
    /// The flows whose applications have something to read.
    readable: Vec<usize>,
    sink: Box<[MaybeUninit<u8>]>,
    /// The awaited connections that have not closed, or 1 if there is only cross traffic.
    open: usize,
    is_behind: bool,
    next_poll: (Nanos, usize),
    warmup: Nanos,
    lateness: Lateness,
    forwarded: u64,
    refused: u64,
    slept: Nanos,
}

impl<'a, 'j> Middlebox<'a, 'j> {
    pub fn new(setup: &'a Setup, recorder: &'j mut RecorderHandle<'a>) -> io::Result<Self> {
        let Setup { scenario, seed, .. } = setup;
        let mut connections = Vec::new();
        for ((flow, copy), &(pair, socket)) in scenario.each_flow().zip(&setup.flows) {
            let mut rng = random::stream(*seed, "flow", connections.len());
            let start = random::start_time(&mut rng, &flow.source, copy);
            let socket = system::duplicate(socket)?;
            let rng = random::stream(*seed, "application", connections.len());
            connections.push(Connection::new(flow, &setup.pairs[pair], socket, start, rng));
        }
        let source = |(index, (cross, copy))| {
            let rng = random::stream(*seed, "cross", index);
            Source::new(cross, copy, connections.len() + index, rng)
        };
        let cross: Vec<_> = scenario.each_cross().enumerate().map(source).collect();
        let listeners = setup.pairs.iter().map(|pair| system::duplicate(pair.listener));
        Ok(Self {
            setup,
            recorder,
            socket: PacketSocket::new(system::duplicate(setup.wire)?)?,
            decoder: Decoder::default(),
            start: Instant::now(),
            path: Path::new(scenario, *seed),
            path_time: 0,
            leaving: VecDeque::new(),
            joined: None,
            cross_timers: cross.iter().map(|each| each.deadline).zip(0..).map(Reverse).collect(),
            cross,
            writer_timers: connections.iter().map(|c| c.deadline).zip(0..).map(Reverse).collect(),
            listeners: listeners.collect::<io::Result<_>>()?,
            readable: Vec::new(),
            sink: Box::new_uninit_slice(1 << 20),
            open: scenario.awaited().into_iter().filter(|&is_awaited| is_awaited).count().max(1),
            is_behind: false,
            next_poll: (if connections.is_empty() { NEVER } else { 0 }, 0),
            connections,
            warmup: if scenario.warmup > 0 { scenario.warmup } else { NEVER },
            lateness: Lateness::default(),
            forwarded: 0,
            refused: 0,
            slept: 0,
        })
    }

    fn now(&self) -> Nanos {
        self.start.elapsed().as_nanos() as Nanos
    }

    pub fn run(mut self) -> io::Result<Health> {
        let is_real_time = system::be_prompt();
        (self.start, self.recorder.epoch) = (Instant::now(), unix_time());
        let duration = self.setup.scenario.duration;
        loop {
            let now = self.now();
            let is_over = self.open == 0 && self.recorder.on_the_path == 0 && self.warmup == NEVER;
            if now >= duration || is_over {
                return self.finish(now.min(duration), is_real_time);
            }
            self.take_frames()?;
            self.advance(now);
            self.is_behind = self.leaving.front().is_some_and(|next| now - next.0 > BEHIND);
            for _ in 0..BATCH {
                let Some((due, direction, packet)) = self.leaving.pop_front() else { break };
                self.deliver(due, direction, packet)?;
            }
            while !self.is_behind
                && let Some(flow) = self.readable.pop()
            {
                self.read(flow)?;
            }
            self.on_timers()?;
            self.take_frames()?;
            self.recorder.offer_page(now)?;
            self.sleep(duration);
        }
    }

    fn sleep(&mut self, end: Nanos) {
        let path = self.path.next_time().min(first(&self.cross_timers));
        let timer = first(&self.writer_timers).min(self.next_poll.0).min(self.warmup).min(end);
        let now = self.now();
        let left = path.min(timer) - now;
        if left >= SHORTEST_SLEEP && self.leaving.is_empty() {
            self.socket.wait(left.min(100 * MILLISECOND));
            self.slept += self.now() - now;
        }
    }

    /// Put what the hosts have sent on the path, at the times when they sent it.
    fn take_frames(&mut self) -> io::Result<()> {
        while let Some(Received { time: stamp, data, wire_len, offloaded }) = self.socket.receive()
        {
            let Some(headers) = frame::decode(&mut self.decoder, &data, wire_len) else { continue };
            let (from, to) = (headers.endpoints.src_port, headers.endpoints.dst_port);
            let flow = usize::from(from.max(to).wrapping_sub(client_port(0)));
            let Some(Connection { settings, tracker, .. }) = self.connections.get_mut(flow) else {
                continue;
            };
            let role = if from > to { settings.opened_by } else { settings.opened_by.peer() };
            let (direction, scale) =
                (settings.direction_of(role), tracker.scale(role, &headers.segment));
            // Only the frame's age is taken from Unix time, which may be set during the run.
            let age = (unix_time() - stamp).max(0);
            let time = (self.now() - age).max(self.path_time);
            let packet = frame::packet(time, flow as u32, &headers.segment, scale, data, wire_len);
            let is_data = packet.header.kind == Kind::Data;
            self.advance(time);
            self.recorder.capture(time, Point::at_end_of(direction.opposite()), &packet);
            match offloaded {
                Some(mss) => {
                    frame::split(&packet, mss).for_each(|each| self.enter(time, role, each))
                }
                None => self.enter(time, role, packet),
            }
            if is_data {
                self.serve(flow)?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, now: Nanos, from: Role, mut packet: Packet) {
        let connection = &mut self.connections[packet.header.flow as usize];
        connection.tracker.admit(from, &mut packet);
        self.recorder.on_entry(&packet.header);
        self.path.send(now, connection.settings.direction_of(from), packet, self.recorder);
    }

    /// Bring the path and the cross traffic up to a time.
    fn advance(&mut self, until: Nanos) {
        let last = until.min(self.setup.scenario.duration - 1);
        loop {
            let (next, cross) = (self.path.next_time(), first(&self.cross_timers));
            if next.min(cross) > last {
                break;
            } else if cross < next {
                self.emit_cross();
            } else if let Some((direction, packet)) = self.path.step(self.recorder) {
                self.leaving.push_back((next, direction, packet));
            }
        }
        self.path_time = self.path_time.max(until);
    }

    /// Cross traffic is made here, and ends here.
    fn emit_cross(&mut self) {
        let Some(Reverse((now, index))) = self.cross_timers.pop() else { return };
        let (direction, made) = self.cross[index].emit(now);
        self.cross_timers.push(Reverse((self.cross[index].deadline, index)));
        let mut frame = Vec::new();
        frames::build(&mut frame, LAB_MAC, &made, direction, None, 0);
        let body = Body::new(frame, made.body.serial, now);
        let packet = Box::new(Contents { header: made.header, body });
        self.recorder.capture(now, Point::at_end_of(direction.opposite()), &packet);
        self.path.send(now, direction, packet, self.recorder);
    }

    fn deliver(&mut self, due: Nanos, direction: Direction, packet: Packet) -> io::Result<()> {
        let (now, flow) = (self.now(), packet.header.flow as usize);
        self.recorder.note(direction, &packet, Fate::Delivered(now));
        let Some(connection) = self.connections.get_mut(flow) else {
            self.recorder.capture(now, Point::at_end_of(direction), &packet);
            let source = &mut self.cross[flow - self.connections.len()];
            source.delivered_bytes += i64::from(packet.header.bytes);
            return Ok(());
        };
        self.lateness.add(now - due);
        self.forwarded += 1;
        let role = connection.settings.role_of(direction).peer();
        if role == Role::Receiver {
            connection.tracker.on_arrival(&packet);
        }
        let (is_joined, payload) = (packet.header.is_joined, packet.header.payload);
        let (mut packet, mss) = match self.joined.take() {
            Some((mut whole, mss)) => {
                frame::join(&mut whole, &packet);
                (whole, Some(mss))
            }
            None => (packet, None),
        };
        if is_joined {
            self.joined = Some((packet, mss.unwrap_or(payload)));
            return Ok(());
        }
        packet.body.conform(&packet.header);
        self.recorder.capture(now, Point::at_end_of(direction), &packet);
        let interface = connection.pair.interfaces[direction.opposite() as usize];
        match self.socket.send(interface, &packet, mss) {
            Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => self.refused += 1,
            outcome => outcome?,
        }
        self.after_delivery(now, role, &packet)?;
        self.take_frames()
    }

    fn finish(mut self, end: Nanos, had_real_time_priority: bool) -> io::Result<Health> {
        // A packet that the kernel has counted may still be on its way to the ring.
        self.socket.wait(MILLISECOND);
        self.take_frames()?;
        let (setup, now) = (self.setup, self.now());
        let elements = self.path.summary(end);
        let overdue = self.leaving.into_iter().map(|(due, direction, packet)| {
            self.lateness.add(end - due);
            (direction, packet)
        });
        for (direction, packet) in overdue.chain(self.path.into_remaining()) {
            self.recorder.note(direction, &packet, Fate::InFlight);
        }
        let tcp = self.connections.iter().map(|connection| connection.summary(end));
        let cross = self.cross.iter().map(|source| source.summary(setup.scenario.warmup, end));
        let transfers = totals::transfers(&setup.scenario, tcp.chain(cross), &self.recorder.drops);
        self.recorder.close(end, transfers, elements)?;
        let missed: u64 = self.connections.iter().map(Connection::missed).sum();
        Ok(Health {
            start_time_ns: self.recorder.epoch,
            had_real_time_priority,
            forwarded_packets: self.forwarded,
            missed_packets: self.refused + missed.max(self.socket.overflows()?),
            lateness_median_s: self.lateness.quantile(0.5),
            lateness_p99_s: self.lateness.quantile(0.99),
            lateness_max_s: self.lateness.quantile(1.0),
            busy_share: 1.0 - self.slept as f64 / now as f64,
        })
    }
}
