//! Puts a [`Path`] between programs that share one host.
//!
//! They reach each other at a mirror address, which is routed to the far end of a veth pair. Each
//! packet that arrives there passes the path, and goes back with its addresses swapped, so that it
//! comes from the mirror and is for the host. A swap leaves every checksum as it was.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::time::Instant;

use super::system;
use crate::path::{self, Cause, Contents, Header, Kind, Observer, Path, Place};
use crate::scenario::{Direction, Scenario};
use crate::seq::Seq;
use crate::sim::frames::ETHERNET_BYTES;
use crate::time::{MILLISECOND, NEVER, Nanos};

type Packet = path::Packet<Vec<u8>>;

const MOST_FRAME_BYTES: usize = 2048;
const LONGEST_SLEEP: Nanos = 100 * MILLISECOND;
/// Where the source address lies in a frame. The destination follows it.
const ADDRESSES: usize = ETHERNET_BYTES + 12;
const TCP: u8 = 6;
const SYN: u8 = 2;

/// Each direction of each connection has a path of its own, by its two ports.
pub struct Reflector<'a> {
    scenario: &'a Scenario,
    seed: u64,
    numbers: HashMap<[u8; 4], usize>,
    paths: Vec<Path<Vec<u8>>>,
}

struct Unwatched;

impl Observer<Vec<u8>> for Unwatched {
    fn dropped(&mut self, _: Nanos, _: Place, _: Cause, _: Packet) {}

    fn captured(&mut self, _: Nanos, _: Direction, _: &mut Packet) {}

    fn too_big(&mut self, _: Nanos, _: &mut Packet, _: u32) -> Packet {
        unreachable!("the path has only a link and a loss")
    }
}

impl<'a> Reflector<'a> {
    /// Only the scenario's forward elements are used.
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        Self { scenario, seed, numbers: HashMap::new(), paths: Vec::new() }
    }

    /// A frame that is not TCP in IPv4 is dropped. `now` must not pass `next_time`.
    pub fn take(&mut self, now: Nanos, frame: &[u8]) {
        let Some((ports, header)) = read(frame) else { return };
        let number = *self.numbers.entry(ports).or_insert(self.paths.len());
        if number == self.paths.len() {
            self.paths.push(Path::new(self.scenario, self.seed.wrapping_add(number as u64)));
        }
        let mut body = frame.to_vec();
        body[ADDRESSES..ADDRESSES + 8].rotate_left(4);
        let packet = Box::new(Contents { header, body });
        self.paths[number].send(now, Direction::Forward, packet, &mut Unwatched);
    }

    pub fn next_time(&self) -> Nanos {
        self.paths.iter().map(Path::next_time).min().unwrap_or(NEVER)
    }

    /// Hands on the frames that have left their paths by `now`.
    pub fn release(&mut self, now: Nanos, mut deliver: impl FnMut(&[u8])) {
        for path in &mut self.paths {
            while path.next_time() <= now {
                if let Some((_, packet)) = path.step(&mut Unwatched) {
                    deliver(&packet.body);
                }
            }
        }
    }

    /// `wire` is a packet socket that is bound to the far end. Only an error ends this.
    pub fn run(mut self, wire: RawFd) -> io::Result<()> {
        let (socket, mut frame) = (system::duplicate(wire)?, [0; MOST_FRAME_BYTES]);
        socket.set_nonblocking(true)?;
        system::be_prompt();
        let start = Instant::now();
        loop {
            let now = start.elapsed().as_nanos() as Nanos;
            // A frame that the kernel has no room for is lost, as on a wire.
            self.release(now, |due| drop(socket.send(due)));
            match (&socket).read(&mut frame) {
                Ok(count) => self.take(now, &frame[..count]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let wait = (self.next_time() - now).min(LONGEST_SLEEP);
                    system::wait_for(&socket, libc::POLLIN, wait);
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// A frame's ports, and what links and losses go by.
fn read(frame: &[u8]) -> Option<([u8; 4], Header)> {
    let ip = frame.get(ETHERNET_BYTES..).filter(|ip| ip.len() >= 20)?;
    let tcp = ip.get(4 * usize::from(ip[0] & 15)..).filter(|tcp| tcp.len() >= 20)?;
    if ip[0] >> 4 != 4 || ip[9] != TCP {
        return None;
    }
    let payload = tcp.len().checked_sub(4 * usize::from(tcp[12] >> 4))? as u32;
    let kind = match payload {
        _ if tcp[13] & SYN != 0 => Kind::Syn,
        0 => Kind::Ack,
        _ => Kind::Data,
    };
    let header = Header::new(0, kind, ip.len() as u32, Seq(0), Seq(0), 0);
    Some((*tcp.first_chunk()?, Header { payload, ..header }))
}
