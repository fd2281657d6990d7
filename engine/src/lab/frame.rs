//! A real frame as a packet of the path.

use crate::capture;
use crate::decode::{Decoder, Headers};
use crate::path::{self, Kind};
use crate::segment::{FIN, RST, SYN, Segment};
use crate::time::{NEVER, Nanos};

pub const ETHERNET_BYTES: usize = 14;
const ETHERNET: u16 = 1;

pub type Packet = path::Packet<Body>;

#[derive(Debug)]
pub struct Body {
    /// Of cross traffic, only the headers.
    pub frame: Vec<u8>,
    pub serial: u32,
    /// For data the place of its first byte in the stream, and for an ACK the bytes it covers.
    pub offset: i64,
    pub is_retransmission: bool,
    pub sent: Nanos,
    pub middle: Nanos,
    /// The window that `frame` offers, and the shift of its field.
    pub window: (u32, u8),
}

impl Body {
    pub fn new(frame: Vec<u8>, serial: u32, sent: Nanos) -> Self {
        Self {
            frame,
            serial,
            offset: 0,
            is_retransmission: false,
            sent,
            middle: NEVER,
            window: (0, 0),
        }
    }

    /// Make the frame offer `window`, rounded up so that it has room for as many whole segments.
    pub fn offer(&mut self, window: u32) {
        let (offered, shift) = &mut self.window;
        if window == std::mem::replace(offered, window) {
            return;
        }
        let ip = &mut self.frame[ETHERNET_BYTES..];
        let ip_bytes = if ip[0] >> 4 == 6 { 40 } else { 4 * usize::from(ip[0] & 15) };
        let fields = &mut ip[ip_bytes + 14..][..4];
        let [old, checksum] = [0, 2].map(|at| u16::from_be_bytes([fields[at], fields[at + 1]]));
        let new = window.div_ceil(1 << *shift) as u16;
        // RFC 1624 equation 3.
        let sum = u32::from(!checksum) + u32::from(!old) + u32::from(new);
        let sum = (sum & 0xffff) + (sum >> 16);
        let checksum = !((sum + (sum >> 16)) as u16);
        fields.copy_from_slice([new, checksum].map(u16::to_be_bytes).as_flattened());
    }
}

/// None unless it is TCP.
pub fn decode(decoder: &mut Decoder, data: &[u8]) -> Option<Headers> {
    let wire_len = data.len() as u32;
    let frame = capture::Frame { time: 0, link_type: Some(ETHERNET), interface: 0, wire_len, data };
    let mut headers = Headers::default();
    decoder.decode(&frame, &mut headers).ok().map(|()| headers)
}

pub fn kind(segment: &Segment) -> Kind {
    match segment.len {
        _ if segment.has(SYN) => Kind::Syn,
        0 if segment.has(FIN | RST) => Kind::Fin,
        0 => Kind::Ack,
        _ => Kind::Data,
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Body;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_rewritten_frame_equals_one_built_with_that_window(
            is_v6: bool, seq: u32, old in 1..=u16::MAX, shift in 0..=14u8, share in 0.0..1.0f64,
        ) {
            let build = |field: u16| {
                let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
                let ip = if is_v6 { link.ipv6([1; 16], [2; 16], 64) } else { link.ipv4([1; 4], [2; 4], 64) };
                let mut frame = Vec::new();
                ip.tcp(5001, 40_000, seq, field).ack(7).write(&mut frame, &[]).unwrap();
                frame
            };
            let offered = u32::from(old) << shift;
            let wanted = (f64::from(offered) * share) as u32;
            let mut body = Body { window: (offered, shift), ..Body::new(build(old), 0, 0) };
            body.offer(wanted);
            let field = (f64::from(wanted) / f64::from(1u32 << shift)).ceil();
            prop_assert_eq!(body.frame, build(field as u16));
        }
    }
}
