//! The programs at the two ends of a flow: what they write and read, and when.
//!
//! It opens no socket and reads no clock, so the simulator and the lab run the same programs. One
//! value holds both ends, which spares them a protocol: their bytes are only ever counted.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::random::exponential;
use crate::scenario::Role::{self, Receiver, Sender};
use crate::scenario::{Distribution, Flow};
use crate::time::{NEVER, Nanos, from_seconds, seconds};

/// More than any run can send, and still safe to add to.
const ENDLESS: i64 = 1 << 61;
/// An HTTP/2 WINDOW_UPDATE frame in a TLS 1.3 record.
const CREDIT_BYTES: i64 = 35;
/// What a slow reader takes at a time.
const READ_BYTES: i64 = 16_384;

/// What the sender does once it has read one of the receiver's messages.
#[derive(Clone, Copy)]
enum Meaning {
    Request {
        response_bytes: i64,
        server_time: Nanos,
    },
    /// It may write up to this offset.
    Credit(i64),
}

struct Message {
    ready: Nanos,
    /// When its first write was made.
    began: Option<Nanos>,
    left: i64,
    writes_left: i64,
    meaning: Option<Meaning>,
}

impl Message {
    fn new(ready: Nanos, bytes: i64, writes: i64, meaning: Option<Meaning>) -> Self {
        Self { ready, began: None, left: bytes, writes_left: writes, meaning }
    }
}

pub struct Application<'a> {
    settings: &'a Flow,
    rng: Rng,
    /// When a sender without requests gives up what it has not yet sent.
    pub stop: Nanos,
    /// These three are by role.
    messages: [VecDeque<Message>; 2],
    written: [i64; 2],
    read: [i64; 2],
    /// Where the receiver's messages end that the sender has not yet read.
    unread: VecDeque<(i64, Meaning)>,
    /// The requests that are still to be made, and those that the server has yet to read.
    to_ask: i64,
    to_answer: i64,
    /// Where the responses end that the client has not yet read, and where the last of all does.
    awaited: VecDeque<i64>,
    responses_end: i64,
    server_free: Nanos,
    /// The sender may write up to here, and the receiver last granted more at this offset.
    credit: i64,
    granted_at: i64,
    next_pause: i64,
    resumes: Nanos,
    /// The time and the offset from which a limited rate is counted.
    origin: (Nanos, i64),
    next_read: Nanos,
}

impl<'a> Application<'a> {
    pub fn new(settings: &'a Flow, rng: Rng) -> Self {
        Self {
            settings,
            rng,
            stop: if settings.requests.is_some() { NEVER } else { settings.source.stop() },
            messages: Default::default(),
            written: [0; 2],
            read: [0; 2],
            unread: VecDeque::new(),
            to_ask: settings.requests.map_or(0, |requests| requests.count),
            to_answer: 0,
            awaited: VecDeque::new(),
            responses_end: 0,
            server_free: 0,
            credit: settings.application_window_bytes.unwrap_or(ENDLESS),
            granted_at: 0,
            next_pause: settings.pauses.map_or(ENDLESS, |pauses| pauses.every_bytes),
            resumes: 0,
            origin: (0, 0),
            next_read: 0,
        }
    }

    /// Whether an end ever sends data.
    pub fn writes(settings: &Flow, role: Role) -> bool {
        role == Sender || settings.requests.is_some() || settings.application_window_bytes.is_some()
    }

    /// The end that closes the connection once it has written all.
    pub fn closer(settings: &Flow) -> Role {
        if settings.requests.is_some() { Receiver } else { Sender }
    }

    /// An end's handshake is complete.
    pub fn start(&mut self, role: Role, now: Nanos) {
        match (role, self.settings.requests) {
            (Sender, None) => {
                let bytes = self.settings.size_bytes.unwrap_or(ENDLESS);
                self.messages[0].push_back(Message::new(now, bytes, 1, None));
            }
            (Receiver, Some(requests)) => (0..requests.in_flight).for_each(|_| self.ask(now, 0.0)),
            _ => {}
        }
    }

    /// When an end next writes, unless that waits for its peer. It may be in the past.
    #[inline]
    pub fn next_write(&self, role: Role) -> Nanos {
        let Some(message) = self.messages[role as usize].front() else { return NEVER };
        let ready = message.began.unwrap_or(message.ready);
        match role {
            Receiver => ready,
            Sender if self.written[0] >= self.credit.min(self.next_pause) => NEVER,
            Sender => ready.max(self.resumes).max(self.paced()),
        }
    }

    /// The bytes of one write by a sender with a limited rate.
    fn paced_bytes(&self) -> i64 {
        self.settings.write_bytes.unwrap_or(self.settings.mss.into())
    }

    /// When the sender's rate allows its next write.
    fn paced(&self) -> Nanos {
        let ((time, offset), size) = (self.origin, self.paced_bytes() as f64);
        match self.settings.rate_bps {
            Some(rate_bps) if self.written[0] > offset => {
                let writes = (self.written[0] - offset) as f64 / size;
                from_seconds(seconds(time) + 8.0 * size / rate_bps * writes)
            }
            _ => time,
        }
    }

    /// Make the write that is due, and return its size.
    pub fn write(&mut self, role: Role, now: Nanos) -> i64 {
        let (end, paced) = (role as usize, self.paced());
        let mut most = ENDLESS;
        if role == Sender {
            let size = self.settings.rate_bps.map(|_| self.paced_bytes());
            most = size.or(self.settings.write_bytes).unwrap_or(ENDLESS);
            most = most.min(self.credit.min(self.next_pause) - self.written[0]);
        }
        let message = self.messages[end].front_mut().expect("a write is due");
        // A limited rate saves up nothing while there is nothing to write.
        if role == Sender && message.ready.max(self.resumes) > paced {
            self.origin = (message.ready.max(self.resumes), self.written[0]);
        }
        message.began.get_or_insert(now);
        self.unread.extend(message.meaning.take().map(|m| (self.written[end] + message.left, m)));
        let bytes = (message.left / message.writes_left).clamp(1, most);
        (message.left, message.writes_left) =
            (message.left - bytes, (message.writes_left - 1).max(1));
        if message.left == 0 {
            self.messages[end].pop_front();
        }
        self.written[end] += bytes;
        bytes
    }

    /// Whether an end's last write completed a request, a response or the whole transfer.
    pub fn ends_a_message(&self, role: Role) -> bool {
        self.messages[role as usize].front().is_none_or(|message| message.began.is_none())
    }

    /// An end writes no more.
    pub fn abandon(&mut self, role: Role) {
        self.messages[role as usize].clear();
    }

    /// Only for an end that has started.
    #[inline]
    pub fn has_written_all(&self, role: Role) -> bool {
        self.messages[role as usize].is_empty()
            && self.to_ask + self.to_answer == 0
            && (role == Sender || (self.settings.requests.is_some() && self.awaited.is_empty()))
    }

    /// So many of the sender's bytes have been acknowledged. A pause begins when all are.
    #[inline]
    pub fn on_acknowledged(&mut self, now: Nanos, bytes: i64) {
        if bytes >= self.next_pause
            && let Some(pauses) = self.settings.pauses
        {
            (self.next_pause, self.resumes) = (bytes + pauses.every_bytes, now + pauses.length);
        }
    }

    /// When an end next reads, if it has something to.
    #[inline]
    pub fn next_read(&self, role: Role) -> Nanos {
        if role == Receiver { self.next_read } else { 0 }
    }

    /// The most that an end takes in one read.
    #[inline]
    pub fn read_size(&self, role: Role) -> i64 {
        if role == Receiver && self.settings.read_rate_bps.is_some() { READ_BYTES } else { ENDLESS }
    }

    #[inline(always)]
    pub fn on_read(&mut self, role: Role, now: Nanos, bytes: i64) {
        self.read[role as usize] += bytes;
        if role == Sender {
            return self.serve(now);
        }
        if let Some(rate_bps) = self.settings.read_rate_bps {
            let time_for = |bytes: i64| from_seconds(8.0 * bytes as f64 / rate_bps);
            // A driver that is a little late does not lower the rate.
            self.next_read = self.next_read.max(now - time_for(READ_BYTES)) + time_for(bytes);
        }
        if Self::writes(self.settings, Receiver) {
            self.respond(now);
        }
    }

    /// The sender acts on the messages that it has now read whole.
    fn serve(&mut self, now: Nanos) {
        while let Some(&(_, meaning)) = self.unread.front().filter(|next| next.0 <= self.read[0]) {
            self.unread.pop_front();
            match meaning {
                Meaning::Credit(offset) => self.credit = offset,
                Meaning::Request { response_bytes, server_time } => {
                    self.server_free = self.server_free.max(now) + server_time;
                    let writes = self.settings.requests.map_or(1, |each| each.response_writes);
                    let response = Message::new(self.server_free, response_bytes, writes, None);
                    self.messages[0].push_back(response);
                    self.responses_end += response_bytes;
                    self.awaited.push_back(self.responses_end);
                    self.to_answer -= 1;
                }
            }
        }
    }

    /// The receiver acts on what it has now read.
    fn respond(&mut self, now: Nanos) {
        let read = self.read[1];
        // As nghttp2 does: half of the window is granted again each time that much has been read.
        if let Some(window) = self.settings.application_window_bytes
            && read - self.granted_at >= window / 2
        {
            self.granted_at = read - (read - self.granted_at) % (window / 2);
            let offset = self.granted_at + window;
            self.post(Message::new(now, CREDIT_BYTES, 1, Some(Meaning::Credit(offset))));
        }
        while self.awaited.front().is_some_and(|&end| end <= read) {
            self.awaited.pop_front();
            self.ask(now, self.settings.requests.map_or(0.0, |each| each.client_time_s));
        }
    }

    /// Prepare the next request, if there is one.
    fn ask(&mut self, now: Nanos, client_time_s: f64) {
        let Some(requests) = self.settings.requests.filter(|_| self.to_ask > 0) else { return };
        let [client_time_s, server_time_s, response_bytes] =
            [client_time_s, requests.server_time_s, requests.response_bytes as f64].map(|mean| {
                match requests.distribution {
                    Distribution::Fixed => mean,
                    Distribution::Exponential => exponential(&mut self.rng, mean),
                }
            });
        let ready = now + from_seconds(client_time_s);
        if ready >= self.settings.source.stop() {
            self.to_ask = 0;
            return;
        }
        (self.to_ask, self.to_answer) = (self.to_ask - 1, self.to_answer + 1);
        let meaning = Meaning::Request {
            response_bytes: (response_bytes.round() as i64).max(1),
            server_time: from_seconds(server_time_s),
        };
        self.post(Message::new(
            ready,
            requests.request_bytes,
            requests.request_writes,
            Some(meaning),
        ));
    }

    /// The receiver writes its messages in the order in which they become ready.
    fn post(&mut self, message: Message) {
        let place = self.messages[1].partition_point(|other| other.ready <= message.ready);
        self.messages[1].insert(place, message);
    }
}
