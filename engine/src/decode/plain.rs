//! The commonest frame in one step: Ethernet, IPv4 with no options or fragments, and TCP.
//!
//! It gives the same headers as the layers do, in under half the time.

use super::view::{be16, be32};
use super::{Headers, hop_digest, ip, link, tcp};
use crate::capture::Frame;
use crate::segment::{Endpoints, Segment};
use crate::seq::Seq;

const IP: usize = 14;
const TCP: usize = IP + 20;

/// Fill `headers`, or return `None` to leave the frame to the layers.
#[inline(always)]
pub fn decode(frame: &Frame, headers: &mut Headers) -> Option<()> {
    let (fixed, rest) = frame.data.split_first_chunk::<{ TCP + 20 }>()?;
    if frame.link_type != Some(link::ETHERNET)
        || be32(fixed, 12) >> 8 != 0x08_0045
        || be32(fixed, IP + 6) & 0x3fff_00ff != u32::from(ip::TCP)
    {
        return None;
    }
    let (total, offset_and_flags) = (u32::from(be16(fixed, IP + 2)), be16(fixed, TCP + 12));
    let option_bytes = u32::from(offset_and_flags >> 12).checked_sub(5)? * 4;
    let len = total.checked_sub(40 + option_bytes)?;
    if frame.wire_len < total + IP as u32 {
        return None;
    }
    let ttl = fixed[IP + 8];
    headers.protocol = Some(ip::TCP);
    headers.endpoints = Endpoints {
        src_bits: be32(fixed, IP + 12).into(),
        dst_bits: be32(fixed, IP + 16).into(),
        src_port: be16(fixed, TCP),
        dst_port: be16(fixed, TCP + 2),
        is_v6: false,
        point: 0,
    };
    let options = rest.get(..option_bytes as usize);
    headers.segment = Segment {
        time: frame.time,
        seq: Seq(be32(fixed, TCP + 4)),
        ack: Seq(be32(fixed, TCP + 8)),
        len,
        flags: offset_and_flags & 0x1ff,
        window: be16(fixed, TCP + 14),
        ip_id: be16(fixed, IP + 4),
        hop_digest: hop_digest(frame, ttl),
        options_cut: options.is_none(),
        ttl,
        ecn: fixed[IP + 1] & 3,
        ..Segment::default()
    };
    tcp::options(options.unwrap_or(rest), &mut headers.segment);
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::{Decoder, Headers};
    use crate::capture::Frame;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_layers(mut data in prop::collection::vec(any::<u8>(), 54..100), words in 5..16u8, payload in 0..9u8) {
            let total = 20 + 4 * words + payload;
            data[12..18].copy_from_slice(&[8, 0, 0x45, 1, 0, total]);
            data[20..24].copy_from_slice(&[0x40, 0, 64, 6]);
            data[46] = words << 4 | data[46] & 1;
            let frame = Frame { time: 1, is_timed: true, link_type: Some(1), interface: 0, wire_len: 14 + u32::from(total), data: &data };
            let (mut plain, mut layered) = (Headers::default(), Headers::default());
            prop_assert!(super::decode(&frame, &mut plain).is_some());
            prop_assert!(Decoder::default().by_layers(&frame, &mut layered).is_ok());
            prop_assert_eq!((plain.endpoints, plain.segment), (layered.endpoints, layered.segment));
        }
    }
}
