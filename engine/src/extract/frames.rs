//! Decodes each frame, and accounts for every one.

use super::traffic::Traffic;
use crate::capture::{Description, Frame};
use crate::connections::{Connections, STAGED};
use crate::decode::{Decoder, Headers, Skip, TCP};
use crate::segment::{ACK, Endpoints, NO_TIME};
use crate::sorting::{Packet, Sorter};
use crate::tables::{CaptureRow, PacketRow};
use crate::time::Nanos;

/// How a capture has to be read, which only a first reading shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// In the order of time, and not of its records.
    pub sorted: bool,
    /// With the connections of each interface apart.
    pub split: bool,
}

#[derive(Default)]
pub struct Frames {
    decoder: Decoder,
    staged: Vec<Headers>,
    filled: usize,
    /// Neither sorted, split nor listed, so that they can be filed many at a time.
    is_staged: bool,
    split: bool,
    sorter: Option<Sorter>,
    pub traffic: Traffic,
    count: i64,
    skipped: [i64; Skip::KINDS],
    options_cut: i64,
    untimed: i64,
    disorder: i64,
    earliest: Nanos,
    latest: Nanos,
    previous: Nanos,
    /// The capture's name, if a row is wanted for each packet.
    listed_as: Option<String>,
    pub packets: Vec<PacketRow>,
}

impl Frames {
    /// If they are to be `sorted`, the TCP packets are held back for [`Self::take_sorter`].
    pub fn new(capture: &str, list_packets: bool, Reading { sorted, split }: Reading) -> Self {
        let listed_as = list_packets.then(|| capture.to_owned());
        Self {
            staged: vec![Headers::default(); STAGED],
            is_staged: !list_packets && !sorted && !split,
            split,
            sorter: sorted.then(Sorter::new),
            earliest: Nanos::MAX,
            previous: Nanos::MAX,
            listed_as,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn take(&mut self, frame: &Frame, connections: &mut Connections) {
        self.count += 1;
        let headers = &mut self.staged[self.filled];
        let outcome = self.decoder.decode(frame, headers);
        headers.segment.frame = self.count;
        if !frame.is_timed {
            self.untimed += i64::from(frame.link_type.is_some());
            headers.segment.marks |= NO_TIME;
        } else {
            if frame.time < self.previous {
                // Time has reached a peak, and starts again from a trough.
                let is_first = self.previous == Nanos::MAX;
                self.disorder += i64::from(!is_first);
                self.latest = if is_first { 0 } else { self.latest.max(self.previous) };
                self.earliest = self.earliest.min(frame.time);
            }
            self.previous = frame.time;
        }
        match outcome {
            Ok(()) => {
                self.options_cut += i64::from(headers.segment.options_cut);
                self.traffic.on_tcp(frame);
            }
            Err(skip) => {
                self.skipped[skip as usize] += 1;
                self.traffic.on_other(&{ *frame }, headers, skip);
            }
        }
        if !self.is_staged {
            self.take_singly([frame.wire_len, frame.data.len() as u32], outcome, connections);
        } else if outcome.is_ok() {
            self.filled += 1;
            if self.filled == STAGED {
                self.flush(connections);
            }
        }
    }

    #[inline(never)]
    fn take_singly(
        &mut self,
        lengths: [u32; 2],
        outcome: Result<(), Skip>,
        connections: &mut Connections,
    ) {
        let Headers { protocol, endpoints, segment, .. } = self.staged[0];
        let point = if self.split { 1 + segment.interface() } else { 0 };
        let packet = Packet { endpoints: Endpoints { point, ..endpoints }, segment, lengths };
        match (outcome, &mut self.sorter) {
            (Ok(()), Some(sorter)) => sorter.push(packet),
            (Ok(()), None) => self.file(&packet, connections),
            (Err(skip), _) => self.list(&packet, protocol, Err(skip)),
        }
    }

    /// Its packets are then for the caller to `file`.
    pub fn take_sorter(&mut self) -> Option<Sorter> {
        self.sorter.take()
    }

    pub fn file(&mut self, packet: &Packet, connections: &mut Connections) {
        let flow_id = connections.add(&packet.endpoints, &packet.segment);
        self.list(packet, Some(TCP), Ok(flow_id));
    }

    fn list(&mut self, packet: &Packet, protocol: Option<u8>, flow_id: Result<i64, Skip>) {
        let row = |capture: &String| packet_row(capture, packet, protocol, flow_id);
        self.packets.extend(self.listed_as.as_ref().map(row));
    }

    pub fn flush(&mut self, connections: &mut Connections) {
        connections.add_all(&self.staged[..std::mem::take(&mut self.filled)]);
    }

    /// The frames so far, and those of them whose link type is not known.
    pub fn counts(&self) -> [i64; 2] {
        [self.count, self.skipped[Skip::UnknownLink as usize]]
    }

    pub fn take_unknown_links(&mut self) -> impl Iterator<Item = u16> + use<> {
        self.decoder.take_unknown_links().into_iter()
    }

    /// Complete the row that the analysis began.
    pub fn describe(&self, analysed: CaptureRow, about: &Description) -> CaptureRow {
        let count = |skip: Skip| self.skipped[skip as usize];
        let unread = [Skip::Truncated, Skip::Malformed, Skip::Opaque, Skip::UnknownLink].map(count);
        let has_time = self.previous != Nanos::MAX;
        let link_types: Vec<String> = about.link_types.iter().map(u16::to_string).collect();
        CaptureRow {
            format: about.format,
            compression: about.compression,
            link_types: link_types.join(","),
            comment: about.comment.clone(),
            first_time_ns: has_time.then_some(self.earliest),
            last_time_ns: has_time.then_some(self.latest.max(self.previous)),
            frames: self.count,
            tcp_packets: self.count - self.skipped.iter().sum::<i64>(),
            other_packets: count(Skip::NotTcp),
            fragment_packets: count(Skip::Fragment),
            skipped_packets: unread.iter().sum(),
            truncated_packets: unread[0],
            malformed_packets: unread[1],
            opaque_packets: unread[2],
            unknown_link_packets: unread[3],
            incomplete_datagrams: self.decoder.incomplete_datagrams(),
            options_cut_packets: self.options_cut,
            reported_drops: about.reported_drops,
            time_disorder_packets: self.disorder,
            untimed_packets: self.untimed,
            ..analysed
        }
    }
}

#[inline(never)]
fn packet_row(
    capture: &str,
    packet: &Packet,
    protocol: Option<u8>,
    flow_id: Result<i64, Skip>,
) -> PacketRow {
    let Packet { endpoints, segment, lengths: [wire_len, captured] } = *packet;
    let mut row = PacketRow {
        capture: capture.to_owned(),
        frame: segment.frame,
        time_ns: segment.time,
        wire_bytes: wire_len.into(),
        captured_bytes: captured.into(),
        outcome: flow_id.map_or_else(Skip::name, |_| "tcp"),
        ..PacketRow::default()
    };
    if let Some(protocol) = protocol {
        row.src_ip = Some(endpoints.src_ip().to_string());
        row.dst_ip = Some(endpoints.dst_ip().to_string());
        row.protocol = Some(protocol.into());
        row.ttl = Some(segment.ttl.into());
        row.ip_id = (!endpoints.is_v6).then_some(segment.ip_id.into());
        row.ecn = Some(segment.ecn.into());
    }
    let Ok(flow_id) = flow_id else { return row };
    let blocks =
        segment.sack_blocks().iter().map(|(left, right)| format!("{}-{}", left.0, right.0));
    PacketRow {
        flow_id: Some(flow_id),
        src_port: Some(endpoints.src_port.into()),
        dst_port: Some(endpoints.dst_port.into()),
        seq: Some(segment.seq.0.into()),
        ack: segment.has(ACK).then_some(segment.ack.0.into()),
        flags: Some(segment.flags.into()),
        raw_window: Some(segment.window.into()),
        payload_bytes: Some(segment.len.into()),
        mss: (segment.mss > 0).then_some(segment.mss.into()),
        window_scale: segment.window_scale.map(i64::from),
        sack_permitted: Some(segment.sack_permitted),
        tsval: segment.timestamps.map(|stamps| stamps.value.0.into()),
        tsecr: segment.timestamps.map(|stamps| stamps.echo.0.into()),
        sack_blocks: blocks.reduce(|all, block| format!("{all} {block}")),
        ..row
    }
}
