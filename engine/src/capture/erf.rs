//! Endace's Extensible Record Format (Endace's "ERF Types" guide): records, with no file header.

use super::{Description, Error, Frame, Source, array, take};
use crate::time::{Nanos, SECOND};

pub const LINK_TYPE: u16 = 197;
pub const HEADER_BYTES: usize = 16;
/// In a record's type and in each extension header's: another extension header follows.
pub const EXTENDED: u8 = 0x80;
const EXTENSION_BYTES: usize = 8;

const PROVENANCE: u8 = 27;
const PADDING: u8 = 48;
/// The types whose loss counter is not put to another use.
const COUNTING_LOSSES: [u8; 4] = [1, 2, 22, 23];
/// The most time between two of a file's first records, as in Wireshark's test.
const MAX_GAP: Nanos = 365 * 86_400 * SECOND;
/// So many well-formed records in a row are no accident, whatever they hold.
const CONVINCING_RECORDS: usize = 8;
/// The most around an IP packet: the padding of a frame of 64 bytes, and a VLAN tag.
const MAX_ETHERNET_BYTES: u16 = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Payload {
    Ethernet,
    /// PPP or Cisco HDLC.
    Hdlc,
    Aal5,
    Ip,
    NoPacket,
    Other,
}

impl Payload {
    /// What a type of record holds, and the bytes between the extension headers and that.
    pub fn of(kind: u8) -> (Self, usize) {
        match kind & !EXTENDED {
            2 | 11 | 16 | 20 => (Self::Ethernet, 2),
            1 | 10 | 15 | 19 => (Self::Hdlc, 0),
            5 | 17 => (Self::Hdlc, 4),
            4 => (Self::Aal5, 4),
            22 | 23 => (Self::Ip, 0),
            13 | 14 | PROVENANCE | PADDING => (Self::NoPacket, 0),
            _ => (Self::Other, 0),
        }
    }
}

struct Header {
    time: Nanos,
    kind: u8,
    record_len: usize,
    losses: u16,
    wire_len: u16,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let field = |at| u16::from_be_bytes(array(bytes, at));
        // Seconds, with 32 binary places.
        let ticks = u128::from(u64::from_le_bytes(array(bytes, 0)));
        let time = ((ticks * SECOND as u128 + (1 << 31)) >> 32) as Nanos;
        let (kind, record_len) = (bytes[8] & !EXTENDED, field(10).into());
        let header = Self { time, kind, record_len, losses: field(12), wire_len: field(14) };
        (matches!(kind, 1..=PADDING) && record_len >= HEADER_BYTES).then_some(header)
    }
}

/// Where the packet starts in a record, of which at least the header is given.
fn packet_start(record: &[u8]) -> usize {
    let (mut at, mut previous) = (HEADER_BYTES, record[8]);
    while let (EXTENDED.., Some(&next)) = (previous, record.get(at)) {
        (at, previous) = (at + EXTENSION_BYTES, next);
    }
    at + Payload::of(record[8]).1
}

/// There is no magic number, so the records in `head` must be well-formed and close in time, and
/// there must be many or one that is unmistakable. Damage after two such records is left for later.
pub fn is_start(mut head: &[u8]) -> bool {
    let (mut records, mut is_certain, mut previous) = (0, false, None);
    while let Some(bytes) = head.first_chunk() {
        let Some(header) = Header::parse(bytes) else { return is_certain && records > 1 };
        let (record, rest) = head.split_at(header.record_len.min(head.len()));
        if header.kind != PADDING {
            // Metadata may have no time.
            let before = (header.kind != PROVENANCE).then(|| previous.replace(header.time));
            let is_far = before.flatten().is_some_and(|time| (header.time - time).abs() > MAX_GAP);
            if is_far || header.wire_len == 0 {
                return is_certain && records > 1;
            }
            records += 1;
            is_certain |= records >= CONVINCING_RECORDS || is_unmistakable(&header, record);
        }
        head = rest;
    }
    is_certain
}

/// Whether a record holds an IP packet of about its own length, or a section of metadata.
fn is_unmistakable(header: &Header, record: &[u8]) -> bool {
    let packet = record.get(packet_start(record)..).unwrap_or_default();
    let ip = match (Payload::of(header.kind).0, packet.get(12..)) {
        (Payload::Ethernet, Some([0x81, 0x00, _, _, _, _, ip @ ..])) => ip,
        (Payload::Ethernet, Some([0x08, 0x00, ip @ ..] | [0x86, 0xdd, ip @ ..])) => ip,
        (Payload::Ip, _) => {
            return matches!(*packet, [0x45, _, a, b, ..] if [a, b] == header.wire_len.to_be_bytes());
        }
        _ => return header.kind == PROVENANCE && matches!(packet, [0xff, 0..=0x0f, 0, 4, ..]),
    };
    let ip_len = match *ip {
        [0x45, _, high, low, ..] => u16::from_be_bytes([high, low]),
        [0x60..=0x6f, _, _, _, high, low, ..] => u16::from_be_bytes([high, low]).saturating_add(40),
        _ => return false,
    };
    header.wire_len.checked_sub(ip_len).is_some_and(|around| around <= MAX_ETHERNET_BYTES)
}

/// A frame is a whole record, as under its link type. Wireshark gives padding no frame number.
pub fn next_frame<'s>(
    source: &'s mut Source,
    description: &mut Description,
) -> Result<Option<Frame<'s>>, Error> {
    loop {
        let at = source.position();
        let header = match source.peek(HEADER_BYTES)? {
            [] => return Ok(None),
            bytes => Header::parse(bytes.first_chunk().ok_or(Error::CutOff { at })?),
        };
        let cause = "a record has an impossible type or length";
        let header = header.ok_or(Error::Corrupt { at, cause })?;
        if header.kind == PADDING {
            take(source, header.record_len)?;
            continue;
        }
        let record = take(source, header.record_len)?;
        if COUNTING_LOSSES.contains(&header.kind) {
            description.add_drops(header.losses.into());
        }
        let wire_len = packet_start(record) + usize::from(header.wire_len);
        return Ok(Some(Frame {
            time: header.time,
            is_timed: true,
            link_type: Some(LINK_TYPE),
            interface: 0,
            wire_len: wire_len as u32,
            data: &record[..wire_len.min(record.len())],
        }));
    }
}
