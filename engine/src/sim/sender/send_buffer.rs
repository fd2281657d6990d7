//! A send buffer that is small enough to make its writer wait, as Linux accounts for it.

use std::collections::VecDeque;

/// Data waits in packets of up to this size, and each is charged this much more.
const PACKET_BYTES: i64 = 65_160;
const OVERHEAD_BYTES: i64 = 896;

pub struct SendBuffer {
    capacity: i64,
    /// The ends of the packets that have been sent and not acknowledged.
    packets: VecDeque<i64>,
    /// Where the packet begins that the writer last added to.
    tail: i64,
    /// The writer sleeps until a third of the buffer is free (sk_stream_is_writeable).
    is_blocked: bool,
}

impl SendBuffer {
    pub fn new(capacity: i64) -> Self {
        Self { capacity, packets: VecDeque::new(), tail: 0, is_blocked: false }
    }

    pub fn on_packet_sent(&mut self, end: i64) {
        self.packets.push_back(end);
    }

    /// The bytes that it takes now. Only a new packet needs room, so a writer can overfill the
    /// buffer by adding to one that has not left yet.
    pub fn room(&mut self, acked: i64, sent: i64, written: i64) -> i64 {
        let gone = self.packets.partition_point(|&end| end <= acked);
        self.packets.drain(..gone);
        let packets = self.packets.len() as i64 + i64::from(written > sent);
        let used = written - acked + OVERHEAD_BYTES * packets;
        if self.is_blocked && used > self.capacity * 2 / 3 {
            return 0;
        }
        let in_tail = written - self.tail.max(sent);
        let needs_packet = in_tail == 0 || in_tail >= PACKET_BYTES;
        self.is_blocked = needs_packet && used >= self.capacity;
        match (self.is_blocked, needs_packet) {
            (true, _) => 0,
            (_, true) => {
                self.tail = written;
                PACKET_BYTES
            }
            _ => PACKET_BYTES - in_tail,
        }
    }
}
