//! A second pass over a capture, which keeps enough packets of a few flows to draw them.

#[cfg(feature = "python")]
pub mod python;

use std::io;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::capture::location::{Location, Opener};
use crate::capture::{Error, Frame};
use crate::decode::{Decoder, Headers};
use crate::segment::{ACK, Endpoints, RST, SYN, Segment};
use crate::seq::{Offset, Seq};
use crate::sorting::{Packet, Sorter};
use crate::time::Nanos;

/// A capture that starts late may show this much from before its first byte.
const MARGIN_BYTES: i64 = 1 << 22;

/// A flow, and which of its packets to keep.
pub struct Wanted {
    pub source: (IpAddr, u16),
    pub destination: (IpAddr, u16),
    /// These two tell its connection from others on the same ports.
    pub lifetime: RangeInclusive<Nanos>,
    pub interface: Option<u8>,
    /// The length of its stream. Numbers far outside are damage, or a firewall's other side.
    pub bytes: i64,
    pub window_scale: Option<u8>,
    /// One in so many data packets is kept, and likewise of the ACKs.
    pub stride: u64,
    /// So are the packets on both sides of a longer silence.
    pub pause: Nanos,
    /// And all packets in these spans, which are in order, up to `close_up_packets` in each.
    pub close_ups: Vec<RangeInclusive<Nanos>>,
    pub close_up_packets: u64,
    /// And these frames, which its diagnosis cites.
    pub frames: Vec<i64>,
}

/// A data packet, an ACK with its window, or one of an ACK's SACK blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub frame: i64,
    pub time: Nanos,
    pub kind: &'static str,
    pub offset: Offset,
    pub length: Option<i64>,
}

/// The data packets of a flow, or its ACKs.
#[derive(Default)]
struct Series {
    seen: u64,
    last_time: Nanos,
    /// The marks of the latest packet, unless they were kept.
    held: Vec<Mark>,
}

struct Sketch<'a> {
    wanted: &'a Wanted,
    base: Option<Seq>,
    high: Offset,
    series: [Series; 2],
    close_up: usize,
    kept_in_close_up: u64,
    marks: Vec<Mark>,
}

impl<'a> Sketch<'a> {
    fn new(wanted: &'a Wanted) -> Self {
        let (series, marks) = Default::default();
        Self { wanted, base: None, high: 0, series, close_up: 0, kept_in_close_up: 0, marks }
    }

    fn on_sent(&mut self, segment: &Segment) {
        if segment.has(SYN) && self.high == 0 || self.base.is_none() && segment.len > 0 {
            self.base = Some(segment.data_seq());
        }
        let Some(base) = self.base.filter(|_| segment.len > 0) else { return };
        let (offset, length) = (segment.data_seq().offset(base, self.high), segment.len.into());
        if self.wanted.has(offset) {
            self.high = self.high.max(offset + length);
            self.offer(0, segment, [("data", offset, Some(length))].into_iter());
        }
    }

    fn on_reply(&mut self, segment: &Segment) {
        let Some(base) = self.base.filter(|_| segment.has(ACK)) else { return };
        let high = self.high;
        let scale = if segment.has(SYN) { Some(0) } else { self.wanted.window_scale };
        let window = scale.map(|shift| i64::from(segment.window) << shift.min(14));
        let ack = ("ack", segment.ack.offset(base, high), window);
        let blocks = segment.sack_blocks().iter().filter(|(left, right)| right.is_after(*left));
        let blocks =
            blocks.map(|&(left, right)| ("sack", left.offset(base, high), Some(right - left)));
        let wanted = self.wanted;
        if wanted.has(ack.1) {
            self.offer(1, segment, [ack].into_iter().chain(blocks.filter(|b| wanted.has(b.1))));
        }
    }

    fn offer(
        &mut self,
        index: usize,
        &Segment { frame, time, .. }: &Segment,
        parts: impl Iterator<Item = (&'static str, Offset, Option<i64>)>,
    ) {
        let is_wanted = self.takes_close_up(time) || self.wanted.frames.contains(&frame);
        let series = &mut self.series[index];
        let ends_pause = time.saturating_sub(series.last_time) > self.wanted.pause;
        if ends_pause {
            self.marks.append(&mut series.held);
        }
        series.held.clear();
        let marks = parts.map(|(kind, offset, length)| Mark { frame, time, kind, offset, length });
        match is_wanted || ends_pause || series.seen.is_multiple_of(self.wanted.stride) {
            true => self.marks.extend(marks),
            false => series.held.extend(marks),
        }
        series.seen += 1;
        series.last_time = series.last_time.max(time);
    }

    fn takes_close_up(&mut self, time: Nanos) -> bool {
        let spans = &self.wanted.close_ups;
        while spans.get(self.close_up).is_some_and(|span| time > *span.end()) {
            (self.close_up, self.kept_in_close_up) = (self.close_up + 1, 0);
        }
        let is_inside = spans.get(self.close_up).is_some_and(|span| span.contains(&time));
        self.kept_in_close_up += u64::from(is_inside);
        is_inside && self.kept_in_close_up <= self.wanted.close_up_packets
    }

    fn finish(mut self) -> Vec<Mark> {
        self.marks.extend(self.series.into_iter().flat_map(|series| series.held));
        self.marks.sort_by_key(|mark| mark.frame);
        self.marks
    }
}

impl Wanted {
    fn shows(&self, segment: &Segment) -> bool {
        self.lifetime.contains(&segment.time)
            && self.interface.is_none_or(|own| own == segment.interface())
    }

    fn has(&self, offset: Offset) -> bool {
        (-MARGIN_BYTES..=self.bytes + MARGIN_BYTES).contains(&offset)
    }

    fn endpoints(&self) -> Endpoints {
        let bits = |address| match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        Endpoints {
            src_bits: bits(self.source.0),
            dst_bits: bits(self.destination.0),
            src_port: self.source.1,
            dst_port: self.destination.1,
            is_v6: self.source.0.is_ipv6(),
            point: 0,
        }
    }
}

/// The marks of each wanted flow in a capture's files. Each is read as far as the analysis read it,
/// and if `sort` is set, in time order as it did.
pub fn sketch(files: &[Location], wanted: &[Wanted], sort: bool) -> Result<Vec<Vec<Mark>>, Error> {
    let mut sketches: Vec<Sketch> = wanted.iter().map(Sketch::new).collect();
    let mut index: HashMap<Endpoints, Vec<(usize, bool)>> = HashMap::default();
    for (number, ends) in wanted.iter().map(Wanted::endpoints).enumerate() {
        index.entry(ends).or_default().push((number, true));
        index.entry(ends.reversed()).or_default().push((number, false));
    }
    let mut draw = |endpoints: &Endpoints, segment: &Segment| {
        for &(number, is_sent) in index.get(endpoints).into_iter().flatten() {
            match (wanted[number].shows(segment), is_sent) {
                (true, true) => sketches[number].on_sent(segment),
                (true, false) => sketches[number].on_reply(segment),
                (false, _) => {}
            }
        }
    };
    let (mut decoder, mut headers, mut frames) = (Decoder::default(), Headers::default(), 0);
    let mut sorter = Sorter::new();
    let mut take = |frame: &Frame| {
        frames += 1;
        if decoder.decode(frame, &mut headers).is_err() || headers.segment.has(RST) {
            return;
        }
        headers.segment.frame = frames;
        let Headers { endpoints, segment, .. } = &headers;
        if !sort {
            draw(endpoints, segment);
        } else if index.contains_key(endpoints) {
            sorter.push(Packet { endpoints: *endpoints, segment: *segment, ..Packet::default() });
        }
    };
    let mut opener = Opener::new(io::empty(), &|_| Ok(()));
    for file in files {
        let mut reader = opener.open(file)?;
        while let Ok(true) = reader.read_some(&mut take) {}
    }
    sorter.drain(|packet| {
        draw(&packet.endpoints, &packet.segment);
        Some(())
    })?;
    Ok(sketches.into_iter().map(Sketch::finish).collect())
}
