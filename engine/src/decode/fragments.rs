//! Reassembly for IP and CAPWAP that keeps only a datagram's length and its first bytes, where
//! the headers are.

use std::net::IpAddr;

use foldhash::HashMap;

use super::Headers;
use super::view::View;
use crate::time::{Nanos, SECOND};

const HEAD_BYTES: usize = 512;
const MAX_DATAGRAMS: usize = 1 << 14;
const MAX_PIECES: usize = 256;
/// Linux's default. After it, the same id belongs to a new datagram.
const TIMEOUT: Nanos = 30 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub id: u32,
    pub protocol: u8,
    pub offset: u16,
    pub more: bool,
}

pub struct Datagram {
    started: Nanos,
    /// How many datagrams were begun before this one.
    number: i64,
    head: Box<[u8; HEAD_BYTES]>,
    /// Each piece's start, the end of its captured part, and its end, in order.
    pieces: Vec<[usize; 3]>,
    len: Option<usize>,
}

impl Datagram {
    pub fn view(&self) -> View<'_> {
        let len = self.len.unwrap_or(0);
        View::new(&self.head[..self.reach(1).min(HEAD_BYTES).min(len)], len)
    }

    /// How far the pieces run without a gap, by the given one of their ends.
    fn reach(&self, end: usize) -> usize {
        let extend = |reach: usize, piece: &[usize; 3]| {
            if piece[0] <= reach { reach.max(piece[end]) } else { reach }
        };
        self.pieces.iter().fold(0, extend)
    }
}

#[derive(Default)]
pub struct Fragments {
    waiting: HashMap<(IpAddr, IpAddr, u32, u8), Datagram>,
    begun: i64,
    completed: i64,
}

impl Fragments {
    /// Returns the datagram if this piece completes it.
    pub fn add(&mut self, piece: Piece, view: View, headers: &Headers) -> Option<Datagram> {
        let now = headers.segment.time;
        let key =
            (headers.endpoints.src_ip(), headers.endpoints.dst_ip(), piece.id, piece.protocol);
        if self.waiting.len() >= MAX_DATAGRAMS {
            let oldest_kept = self.begun - MAX_DATAGRAMS as i64 / 2;
            self.waiting.retain(|_, datagram| datagram.number >= oldest_kept);
        }
        let current = self.waiting.remove(&key).filter(|found| now - found.started < TIMEOUT);
        let mut datagram = current.unwrap_or_else(|| self.begin(now));

        let start = usize::from(piece.offset);
        if let Some(room) = datagram.head.get_mut(start..) {
            let count = room.len().min(view.bytes.len());
            room[..count].copy_from_slice(&view.bytes[..count]);
        }
        let extent = [start, start + view.bytes.len(), start + view.len];
        if let (Err(at), ..MAX_PIECES) =
            (datagram.pieces.binary_search(&extent), datagram.pieces.len())
        {
            datagram.pieces.insert(at, extent);
        }
        if !piece.more {
            datagram.len = Some(start + view.len);
        }
        if datagram.len.is_some_and(|len| datagram.reach(2) >= len) {
            self.completed += 1;
            return Some(datagram);
        }
        self.waiting.insert(key, datagram);
        None
    }

    pub fn incomplete(&self) -> i64 {
        self.begun - self.completed
    }

    fn begin(&mut self, started: Nanos) -> Datagram {
        self.begun += 1;
        let (head, pieces) = (Box::new([0; HEAD_BYTES]), Vec::new());
        Datagram { started, number: self.begun - 1, head, pieces, len: None }
    }
}
