//! A UDP header (RFC 768), and whether what follows it looks like QUIC.

use super::Headers;
use super::view::{View, be16, be32};

/// What the first bytes of a datagram say (RFC 8999 section 5, RFC 9000 section 17).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quic {
    /// A long header with a version that is in use.
    Certain,
    /// The bit is set that QUIC's short headers have, or the capture has cut it off.
    Possible,
    Unlikely,
}

#[derive(Clone, Copy, Debug)]
pub struct Datagram {
    pub payload_bytes: u32,
    pub quic: Quic,
}

/// Note the header that `view` starts with, if it was captured.
pub fn note(view: &View, headers: &mut Headers) {
    let Some((header, payload)) = view.bytes.split_first_chunk::<8>() else { return };
    (headers.endpoints.src_port, headers.endpoints.dst_port) = (be16(header, 0), be16(header, 2));
    let quic = match payload {
        [0x80..=0xff, _, _, _, _, ..] if is_version(be32(payload, 1)) => Quic::Certain,
        [first, ..] if first & 0x40 == 0 => Quic::Unlikely,
        _ => Quic::Possible,
    };
    headers.datagram = Some(Datagram { payload_bytes: (view.len - 8) as u32, quic });
}

/// Versions 1 and 2 (RFC 9369), the drafts, and Google's and Meta's own.
fn is_version(version: u32) -> bool {
    matches!(
        version.to_be_bytes(),
        [0, 0, 0, 1]
            | [0x6b, 0x33, 0x43, 0xcf]
            | [0xff, 0, 0, _]
            | [b'Q' | b'T', b'0', b'0'..=b'9', b'0'..=b'9']
            | [0xfa, 0xce, 0xb0, _]
    )
}
