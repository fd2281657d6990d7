//! Decodes each frame, and accounts for every one.

use crate::capture::{Description, Frame};
use crate::connections::{Connections, STAGED};
use crate::decode::{Decoder, Headers, Skip};
use crate::segment::ACK;
use crate::tables::{CaptureRow, PacketRow};
use crate::time::Nanos;

#[derive(Default)]
pub struct Frames {
    decoder: Decoder,
    staged: Vec<Headers>,
    filled: usize,
    count: i64,
    skipped: [i64; Skip::KINDS],
    options_cut: i64,
    disorder: i64,
    earliest: Nanos,
    latest: Nanos,
    previous: Nanos,
    /// The capture's name, if a row is wanted for each packet.
    listed_as: Option<String>,
    pub packets: Vec<PacketRow>,
}

impl Frames {
    pub fn new(capture: &str, list_packets: bool) -> Self {
        let listed_as = list_packets.then(|| capture.to_owned());
        Self {
            staged: vec![Headers::default(); STAGED],
            earliest: Nanos::MAX,
            previous: Nanos::MAX,
            listed_as,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn take(&mut self, frame: &Frame, connections: &mut Connections) {
        self.count += 1;
        if frame.time < self.previous {
            // Time has reached a peak, and starts again from a trough.
            self.disorder += i64::from(self.count > 1);
            self.latest = if self.count > 1 { self.latest.max(self.previous) } else { 0 };
            self.earliest = self.earliest.min(frame.time);
        }
        self.previous = frame.time;
        let headers = &mut self.staged[self.filled];
        let outcome = self.decoder.decode(frame, headers);
        headers.segment.frame = self.count;
        match outcome {
            Ok(()) => self.options_cut += i64::from(headers.segment.options_cut),
            Err(skip) => self.skipped[skip as usize] += 1,
        }
        if let Some(capture) = &self.listed_as {
            let flow_id = outcome.map(|()| connections.add(&headers.endpoints, &headers.segment));
            self.packets.push(packet_row(capture, &{ *frame }, headers, flow_id));
        } else if outcome.is_ok() {
            self.filled += 1;
            if self.filled == STAGED {
                self.flush(connections);
            }
        }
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
        let link_types: Vec<String> = about.link_types.iter().map(u16::to_string).collect();
        CaptureRow {
            format: about.format,
            compression: about.compression,
            link_types: link_types.join(","),
            comment: about.comment.clone(),
            first_time_ns: (self.count > 0).then_some(self.earliest),
            last_time_ns: (self.count > 0).then_some(self.latest.max(self.previous)),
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
            ..analysed
        }
    }
}

#[inline(never)]
fn packet_row(
    capture: &str,
    frame: &Frame,
    headers: &Headers,
    flow_id: Result<i64, Skip>,
) -> PacketRow {
    let Headers { protocol, endpoints, segment } = headers;
    let mut row = PacketRow {
        capture: capture.to_owned(),
        frame: segment.frame,
        time_ns: frame.time,
        wire_bytes: frame.wire_len.into(),
        captured_bytes: frame.data.len() as i64,
        outcome: flow_id.map_or_else(Skip::name, |_| "tcp"),
        ..PacketRow::default()
    };
    if let Some(protocol) = *protocol {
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
