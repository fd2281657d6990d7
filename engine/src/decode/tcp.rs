//! The TCP header (RFC 9293 section 3.1), with as many of its options as were captured.

use super::view::{View, be16, be32};
use super::{Headers, Skip, ip, multipath};
use crate::segment::{ACCURATE_ECN, Segment, Timestamps};
use crate::seq::Seq;

#[inline(always)]
pub fn header(view: View, headers: &mut Headers) -> Result<(), Skip> {
    headers.protocol = Some(ip::TCP);
    // The checksum and urgent pointer are not used, so they need not have been captured.
    let header = view.peek::<16>()?;
    let header_len = usize::from(header[12] >> 4) * 4;
    if header_len < 20 || header_len > view.len {
        return Err(Skip::Malformed);
    }
    (headers.endpoints.src_port, headers.endpoints.dst_port) = (be16(header, 0), be16(header, 2));
    let segment = &mut headers.segment;
    segment.seq = Seq(be32(header, 4));
    segment.ack = Seq(be32(header, 8));
    segment.flags = be16(header, 12) & 0x1ff;
    segment.window = be16(header, 14);
    segment.len = (view.len - header_len) as u32;
    segment.options_cut = header_len > view.bytes.len().max(20);
    options(view.bytes.get(20..header_len.min(view.bytes.len())).unwrap_or_default(), segment);
    Ok(())
}

#[inline(always)]
pub fn options(mut rest: &[u8], segment: &mut Segment) {
    // Nearly every segment has the layout of RFC 7323 appendix A, or no options at all.
    if let Some((option, after)) = rest.split_first_chunk::<12>()
        && be32(option, 0) == 0x0101_080a
    {
        (segment.timestamps, rest) = (Some(timestamps(&option[4..])), after);
    }
    if !rest.is_empty() {
        other_options(rest, segment);
    }
}

#[inline(always)]
fn timestamps(bytes: &[u8]) -> Timestamps {
    Timestamps { value: Seq(be32(bytes, 0)), echo: Seq(be32(bytes, 4)) }
}

#[inline(never)]
fn other_options(mut rest: &[u8], segment: &mut Segment) {
    loop {
        let (kind, length) = match *rest {
            [1, 1, ..] => (1, 2),
            [1, ..] => (1, 1),
            [kind @ 2..=255, length @ 2..=40, ..] => (kind, usize::from(length)),
            _ => return,
        };
        let (option, after) = rest.split_at(length.min(rest.len()));
        match (kind, length, option.len()) {
            (8, 10, 10) => segment.timestamps = Some(timestamps(&option[2..])),
            // Of a SACK option that is cut short, the whole blocks are still good.
            (5, 10 | 18 | 26 | 34, kept) => {
                segment.sack_count = (kept as u8 - 2) / 8;
                for (block, bytes) in segment.sack.iter_mut().zip(option[2..].chunks_exact(8)) {
                    *block = (Seq(be32(bytes, 0)), Seq(be32(bytes, 4)));
                }
            }
            (2, 4, 4) => segment.mss = be16(option, 2),
            // RFC 7323 section 2.3 caps the shift.
            (3, 3, 3) => segment.window_scale = Some(option[2].min(14)),
            (4, 2, 2) => segment.sack_permitted = true,
            (30, 3.., _) => segment.marks |= multipath::marks(option),
            (172 | 174, 2 | 5 | 8 | 11, _) => segment.marks |= ACCURATE_ECN,
            _ => {}
        }
        rest = after;
    }
}
