//! Frames of any link type. After the type, each has two bytes for its length and two for how
//! much more of it was on the wire, all little-endian.
#![no_main]

use flowfit_engine::capture::Frame;
use flowfit_engine::decode::{Decoder, Headers};
use flowfit_engine::time::SECOND;

fn number(bytes: &mut &[u8]) -> Option<u16> {
    let (&first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u16::from_le_bytes(first))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut rest, mut decoder, mut time) = (bytes, Decoder::default(), 0);
    let link_type = number(&mut rest);
    while let (Some(kept), Some(cut)) = (number(&mut rest), number(&mut rest)) {
        let data;
        (data, rest) = rest.split_at(rest.len().min(kept.into()));
        // A file may give a length on the wire that is huge, or less than what it holds.
        let wire_len = (data.len() as u32).wrapping_add_signed((cut as i16).into());
        time += SECOND;
        let mut headers = Headers::default();
        let frame = Frame { time, is_timed: true, link_type, interface: 0, wire_len, data };
        if decoder.decode(&frame, &mut headers).is_ok() {
            assert_eq!((headers.protocol, headers.segment.time), (Some(6), time));
            assert!(headers.segment.sack_blocks().len() <= 4);
        }
    }
});
