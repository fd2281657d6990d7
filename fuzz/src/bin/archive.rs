//! Any bytes as a ZIP or tar archive: its members are listed, and then read in the reverse order.
#![no_main]

use std::io::{self, Cursor, Read};

use flowfit_engine::capture::archive::{Archive, MAX_MEMBERS};

/// Enough of a member, so that the time goes to the archive and not to the decompressors.
const READ_BYTES: u64 = 1 << 16;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(archive) = Archive::open(Cursor::new(file)) else { return };
    let mut members = Vec::new();
    let _ = archive.list(|_, member, content| {
        let _ = content.and_then(|stream| io::copy(&mut stream.take(READ_BYTES), &mut io::sink()));
        members.push(member);
        true
    });
    assert!(members.len() <= MAX_MEMBERS);
    let mut archive = Archive::open(Cursor::new(file)).expect("it opened before");
    for member in members.into_iter().rev() {
        if let Ok((stream, _)) = archive.read(member) {
            let _ = io::copy(&mut stream.take(READ_BYTES), &mut io::sink());
        }
    }
});
