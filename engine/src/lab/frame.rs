//! A real frame as a packet of the path. Every payload in the lab is zeros, so only headers are kept.

use etherparse::checksum::Sum16BitWords;

use crate::capture;
use crate::decode::{Decoder, Headers};
use crate::path::{self, Contents, Ecn, Header, Kind};
use crate::segment::{ACK, CWR, FIN, PSH, RST, SYN, Segment};
use crate::sim::frames::{ETHERNET_BYTES, blank_options, for_each_option};
use crate::time::{NEVER, Nanos};

const ETHERNET: u16 = 1;
const TCP: u8 = 6;
const SACK_OPTION: u8 = 5;
/// Where the flags and the checksum are in a TCP header, and where its options begin.
const FLAGS: usize = 13;
pub const CHECKSUM: usize = 16;
const OPTIONS: usize = 20;

pub type Packet = path::Packet<Body>;

#[derive(Clone, Debug)]
pub struct Body {
    pub head: Vec<u8>,
    /// What `head` says, where it is TCP's. The path changes only the packet's own header.
    shown: Option<Header>,
    /// The shift of its window's field.
    scale: u8,
    pub serial: u32,
    /// For data the place of its first byte in the stream, and for an ACK the bytes it covers.
    pub offset: i64,
    pub is_retransmission: bool,
    pub sent: Nanos,
    pub middle: Nanos,
}

impl Body {
    pub fn new(head: Vec<u8>, serial: u32, sent: Nanos) -> Self {
        let (shown, middle) = (None, NEVER);
        Self { head, shown, scale: 0, serial, offset: 0, is_retransmission: false, sent, middle }
    }

    pub fn is_v6(&self) -> bool {
        self.head[ETHERNET_BYTES] >> 4 == 6
    }

    /// Where the TCP header begins.
    pub fn tcp_start(&self) -> usize {
        ETHERNET_BYTES
            + if self.is_v6() { 40 } else { 4 * usize::from(self.head[ETHERNET_BYTES] & 15) }
    }

    pub fn has_flag(&self, flag: u16) -> bool {
        self.head[self.tcp_start() + FLAGS] & flag as u8 != 0
    }

    fn set_flag(&mut self, flag: u16, is_set: bool) {
        let at = self.tcp_start() + FLAGS;
        self.head[at] = self.head[at] & !flag as u8 | if is_set { flag as u8 } else { 0 };
    }

    /// Make the frame say what `header` does. A window is rounded up, so that it has room for as
    /// many whole segments.
    #[inline]
    pub fn conform(&mut self, header: &Header) {
        if self.shown.is_some_and(|shown| shown != Header { is_joined: shown.is_joined, ..*header })
        {
            self.rewrite(header);
        }
    }

    fn rewrite(&mut self, header: &Header) {
        let shown = self.shown.replace(*header).expect("it is TCP");
        let (has_ack, start) = (self.has_flag(ACK), self.tcp_start());
        self.set_flag(PSH, header.is_pushed);
        let (ip, tcp) = self.head[ETHERNET_BYTES..].split_at_mut(start - ETHERNET_BYTES);
        tcp[4..8].copy_from_slice(&header.seq.0.to_be_bytes());
        if has_ack {
            tcp[8..12].copy_from_slice(&header.ack.0.to_be_bytes());
        }
        tcp[14..16]
            .copy_from_slice(&(header.window.div_ceil(1 << self.scale) as u16).to_be_bytes());
        blank_options(&mut tcp[OPTIONS..], header.stripped);
        let shift = ((header.ack + header.sack_error) - (shown.ack + shown.sack_error)) as u32;
        for_each_option(&mut tcp[OPTIONS..], |option| {
            if let [SACK_OPTION, _, edges @ ..] = option {
                for edge in edges.as_chunks_mut().0 {
                    *edge = u32::from_be_bytes(*edge).wrapping_add(shift).to_be_bytes();
                }
            }
        });
        let length = header.bytes as u16 - ip.len() as u16;
        let addresses = if ip[0] >> 4 == 6 {
            ip[1] = ip[1] & !0x30 | (header.ecn as u8) << 4;
            ip[4..6].copy_from_slice(&length.to_be_bytes());
            &ip[8..40]
        } else {
            ip[1] = ip[1] & !3 | header.ecn as u8;
            ip[2..4].copy_from_slice(&(header.bytes as u16).to_be_bytes());
            seal(ip, 10, Sum16BitWords::new());
            &ip[12..20]
        };
        let pseudo = Sum16BitWords::new().add_slice(addresses).add_2bytes([0, TCP]);
        seal(tcp, CHECKSUM, pseudo.add_2bytes(length.to_be_bytes()));
    }
}

/// Fill in a header's checksum, which also covers `sum`.
fn seal(header: &mut [u8], at: usize, sum: Sum16BitWords) {
    header[at..at + 2].fill(0);
    let checksum = sum.add_slice(header).ones_complement();
    header[at..at + 2].copy_from_slice(&checksum.to_ne_bytes());
}

/// None unless it is TCP.
pub fn decode(decoder: &mut Decoder, data: &[u8], wire_len: u32) -> Option<Headers> {
    let frame = capture::Frame {
        time: 0,
        is_timed: true,
        link_type: Some(ETHERNET),
        interface: 0,
        wire_len,
        data,
    };
    let mut headers = Headers::default();
    decoder.decode(&frame, &mut headers).ok().map(|()| headers)
}

/// A frame of `wire_len` bytes that has left a host. `data` has at least its headers.
pub fn packet(
    now: Nanos,
    flow: u32,
    segment: &Segment,
    scale: u8,
    mut data: Vec<u8>,
    wire_len: u32,
) -> Packet {
    let kind = match segment.len {
        _ if segment.has(SYN) => Kind::Syn,
        0 if segment.has(FIN | RST) => Kind::Fin,
        0 => Kind::Ack,
        _ => Kind::Data,
    };
    let (bytes, window) = (wire_len - ETHERNET_BYTES as u32, u32::from(segment.window) << scale);
    let header = Header {
        payload: segment.len,
        ecn: if segment.ecn == 0 { Ecn::NotCapable } else { Ecn::Capable },
        is_pushed: segment.has(PSH),
        ..Header::new(flow, kind, bytes, segment.seq, segment.ack, window)
    };
    data.truncate((wire_len - segment.len) as usize);
    Box::new(Contents {
        header,
        body: Body { shown: Some(header), scale, ..Body::new(data, 0, now) },
    })
}

/// What a card with segmentation offload does: cut a packet into segments of `mss`, and complete
/// their checksums.
pub fn split(whole: &Packet, mss: u32) -> impl Iterator<Item = Packet> {
    let (total, count) = (whole.header.payload, whole.header.payload.div_ceil(mss).max(1));
    (0..count).map(move |place| {
        let (mut header, mut body) = (whole.header, whole.body.clone());
        let is_last = place + 1 == count;
        header.payload = mss.min(total - place * mss);
        (header.seq, header.bytes) =
            (header.seq + place * mss, header.bytes - total + header.payload);
        header.is_pushed &= is_last;
        body.set_flag(FIN, body.has_flag(FIN) && is_last);
        body.set_flag(CWR, body.has_flag(CWR) && place == 0);
        if !body.is_v6() {
            let id = body.head[ETHERNET_BYTES + 4..].first_chunk_mut().expect("it is IPv4");
            *id = u16::from_be_bytes(*id).wrapping_add(place as u16).to_be_bytes();
        }
        body.rewrite(&header);
        Box::new(Contents { header, body })
    })
}

/// What receive offload does: add the next segment to a packet.
pub fn join(whole: &mut Packet, next: &Packet) {
    let Contents { header, body } = &mut **whole;
    (header.bytes, header.payload) =
        (header.bytes + next.header.payload, header.payload + next.header.payload);
    header.is_pushed = next.header.is_pushed;
    body.set_flag(FIN, next.body.has_flag(FIN));
    body.set_flag(CWR, body.has_flag(CWR) || next.body.has_flag(CWR));
}

#[cfg(test)]
mod tests {
    use etherparse::{PacketBuilder, TcpOptionElement};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Packet, decode, join, packet, split};
    use crate::decode::Decoder;

    #[derive(Clone, Copy, Debug)]
    struct Fields {
        is_v6: bool,
        seq: u32,
        ack: u32,
        window: u16,
        sack: u32,
        payload: usize,
    }

    /// The whole frame, as another library builds it.
    fn build(fields: Fields) -> Vec<u8> {
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
        let ip = if fields.is_v6 {
            link.ipv6([1; 16], [2; 16], 64)
        } else {
            link.ipv4([1; 4], [2; 4], 64)
        };
        let block = (fields.sack, fields.sack.wrapping_add(100));
        let options =
            [TcpOptionElement::Noop, TcpOptionElement::SelectiveAcknowledgement(block, [None; 3])];
        let tcp = ip.tcp(5001, 40_000, fields.seq, fields.window).ack(fields.ack).options(&options);
        let mut frame = Vec::new();
        tcp.unwrap().write(&mut frame, &vec![0; fields.payload]).unwrap();
        frame
    }

    fn taken(fields: Fields, scale: u8) -> Packet {
        let frame = build(fields);
        let length = frame.len() as u32;
        let headers = decode(&mut Decoder::default(), &frame, length).unwrap();
        packet(0, 0, &headers.segment, scale, frame, length)
    }

    fn whole(packet: &Packet) -> Vec<u8> {
        let mut body = packet.body.clone();
        body.conform(&packet.header);
        [body.head, vec![0; packet.header.payload as usize]].concat()
    }

    fn fields() -> impl Strategy<Value = Fields> {
        (any::<(bool, [u32; 3], u16)>(), 1..20_000usize).prop_map(
            |((is_v6, [seq, ack, sack], window), payload)| Fields {
                is_v6,
                seq,
                ack,
                window,
                sack,
                payload,
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_rewritten_frame_equals_one_built_with_those_fields(
            old in fields(), scale in 0..=14u8, share in 0.0..1.0f64, shift: u32, shifts_sack: bool,
        ) {
            let mut packet = taken(old, scale);
            let header = &mut packet.header;
            header.window = (f64::from(header.window) * share) as u32;
            (header.seq, header.ack) = (header.seq + shift, header.ack + shift);
            header.sack_error = if shifts_sack { 0 } else { shift.wrapping_neg() };
            let new = Fields {
                seq: old.seq.wrapping_add(shift),
                ack: old.ack.wrapping_add(shift),
                sack: old.sack.wrapping_add(if shifts_sack { shift } else { 0 }),
                window: (f64::from(header.window) / f64::from(1u32 << scale)).ceil() as u16,
                ..old
            };
            prop_assert_eq!(whole(&packet), build(new));
        }

        #[test]
        fn segments_equal_frames_built_alone_and_join_up_again(given in fields(), mss in 500..9000u32) {
            let given = Fields { is_v6: true, ..given };
            let pieces: Vec<_> = split(&taken(given, 0), mss).collect();
            for (piece, from) in split(&taken(given, 0), mss).zip((0..given.payload).step_by(mss as usize)) {
                let (seq, payload) = (given.seq.wrapping_add(from as u32), (given.payload - from).min(mss as usize));
                prop_assert_eq!(whole(&piece), build(Fields { seq, payload, ..given }));
            }
            let joined = pieces.into_iter().reduce(|mut all, next| { join(&mut all, &next); all });
            prop_assert_eq!(whole(&joined.unwrap()), build(given));
        }
    }
}
