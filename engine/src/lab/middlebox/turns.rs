//! Between two packets, the middlebox gives the applications their turns and reads TCP_INFO.

use std::cmp::Reverse;
use std::io;

use super::{MOST_UNREAD_BYTES, Middlebox, first};
use crate::lab::frame::Packet;
use crate::path::Kind;
use crate::scenario::Role;
use crate::sim::frames::client_port;
use crate::time::{MILLISECOND, NEVER, Nanos};

/// TCP_INFO is recorded this often, for so many flows in turn.
const POLL_INTERVAL: Nanos = 3 * MILLISECOND;
const FLOWS_A_POLL: usize = 16;

impl Middlebox<'_, '_> {
    /// Let the applications act on a packet that an end's host has had.
    pub(super) fn after_delivery(
        &mut self,
        now: Nanos,
        role: Role,
        packet: &Packet,
    ) -> io::Result<()> {
        let (flow, kind) = (packet.header.flow as usize, packet.header.kind);
        let connection = &mut self.connections[flow];
        let (is_new, is_client) =
            (!connection.is_started(role), role == connection.settings.opened_by);
        if is_new && is_client {
            connection.start_client(now);
        } else if is_new {
            self.accept(now, self.setup.flows[flow].0)?;
        }
        let connection = &mut self.connections[flow];
        let may_write = connection.on_arrival(now, role, packet)?;
        if role == Role::Sender && (!self.is_behind || kind != Kind::Ack || is_new) {
            self.sample(now, flow)?;
        }
        if is_new || may_write {
            self.serve(flow)?;
        }
        if self.connections[flow].unread >= MOST_UNREAD_BYTES {
            self.read(flow)?;
        } else if matches!(kind, Kind::Data | Kind::Fin) && !self.readable.contains(&flow) {
            self.readable.push(flow);
        }
        Ok(())
    }

    fn accept(&mut self, now: Nanos, pair: usize) -> io::Result<()> {
        while let Ok((socket, peer)) = self.listeners[pair].accept() {
            let port = peer.as_socket().map_or(0, |peer| peer.port());
            let flow = usize::from(port.wrapping_sub(client_port(0)));
            if let Some(connection) = self.connections.get_mut(flow) {
                connection.start_server(now, socket)?;
            }
        }
        Ok(())
    }

    /// Give a flow's readers a turn, and then its writers.
    pub(super) fn read(&mut self, flow: usize) -> io::Result<()> {
        let now = self.now();
        self.connections[flow].read(now, &mut self.sink)?;
        self.serve_at(now, flow)
    }

    /// Note a sender's state, and say whether it has one.
    fn sample(&mut self, now: Nanos, flow: usize) -> io::Result<bool> {
        let connection = &mut self.connections[flow];
        let was_closed = connection.is_closed();
        let is_live = connection.sample(now)?;
        let has_closed = connection.is_closed() && !was_closed;
        self.open -= usize::from(has_closed && self.recorder.awaited[flow]);
        if let Some(window) = connection.window.as_ref().filter(|_| is_live) {
            self.recorder.window(flow, window.row(connection.is_finished()));
        }
        Ok(is_live)
    }

    /// Give a flow's writers a turn.
    pub(super) fn serve(&mut self, flow: usize) -> io::Result<()> {
        self.serve_at(self.now(), flow)
    }

    fn serve_at(&mut self, now: Nanos, flow: usize) -> io::Result<()> {
        let connection = &mut self.connections[flow];
        let armed = connection.deadline;
        connection.write(now)?;
        if connection.deadline != armed && connection.deadline != NEVER {
            self.writer_timers.push(Reverse((connection.deadline, flow)));
        }
        Ok(())
    }

    pub(super) fn on_timers(&mut self) -> io::Result<()> {
        let now = self.now();
        while first(&self.writer_timers) <= now
            && let Some(Reverse((due, flow))) = self.writer_timers.pop()
        {
            if self.connections[flow].deadline == due {
                self.lateness.add(self.now() - due);
                self.read(flow)?;
                self.take_frames()?;
            }
        }
        if self.next_poll.0 <= now {
            self.poll(now)?;
        }
        if self.warmup <= now {
            self.warmup = NEVER;
            let now = self.now();
            self.connections.iter_mut().for_each(|connection| connection.end_warmup(now));
            for source in &mut self.cross {
                (source.sent, source.delivered_bytes) = (0, 0);
            }
        }
        Ok(())
    }

    fn poll(&mut self, now: Nanos) -> io::Result<()> {
        let ((due, first), flows) = (self.next_poll, self.connections.len());
        let count = flows.min(FLOWS_A_POLL);
        let next = now + POLL_INTERVAL - (now - due) % POLL_INTERVAL;
        self.next_poll = (next, (first + count) % flows);
        for flow in (first..first + count).map(|flow| flow % flows) {
            if self.sample(self.now(), flow)?
                && let Some(window) = &self.connections[flow].window
            {
                self.recorder.info(flow, &window.latest);
            }
        }
        Ok(())
    }
}
