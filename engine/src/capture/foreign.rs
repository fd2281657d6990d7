//! Names the files that are not read, and says how to turn each into one that is.

use memchr::memmem;

const EDITCAP: &str = "convert it with `editcap -F pcapng IN OUT`";
const UNPACK: &str = "unpack it first";
const NO_TCP: &str = "capture on a network interface instead";

/// The first bytes of a capture format, its name, and what to do.
const CAPTURES: &[(&[u8], &str, &str)] = &[
    (b"snoop\0\0\0", "a Solaris snoop capture", EDITCAP),
    (b"GMBU", "a Microsoft Network Monitor capture", EDITCAP),
    (b"RTSS", "a Microsoft Network Monitor capture", EDITCAP),
    (b"TRSNIFF data", "a Sniffer capture for DOS", EDITCAP),
    (b"XCP\0", "a NetXRay or Windows Sniffer capture", EDITCAP),
    (b"VL\0\0", "a NetXRay capture", EDITCAP),
    (b"\x7fver", "an OmniPeek, EtherPeek or AiroPeek capture", EDITCAP),
    (b"ObserverPktBuffer", "a Viavi Observer capture", EDITCAP),
    (b"iptrace ", "an AIX iptrace capture", EDITCAP),
    (b"TR\0\x64\0\0\0", "an HP-UX nettl capture", EDITCAP),
    (b"\x01\x10\x4c\0", "a Novell LANalyzer capture", EDITCAP),
    (b"\x05VNF", "a Visual Networks capture", EDITCAP),
    (b"\xaa\xaa\xaa\xaa\x20\0\0\0", "an InfoVista 5View capture", EDITCAP),
    (b"cpse", "a Colasoft Capsa capture", EDITCAP),
    (b"\0\0\x02\0\x12\x05\0\x10", "a Tektronix K12 capture", EDITCAP),
    (b"+---------+---------------+", "a Tektronix K12 text capture", EDITCAP),
    (b"btsnoop\0", "a btsnoop log of Bluetooth", NO_TCP),
];

/// Likewise for what may hold captures.
const CONTAINERS: &[(&[u8], &str, &str)] = &[
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", "unpack it with `7z x`"),
    (b"Rar!\x1a\x07", "a RAR archive", "unpack it with `unrar x`"),
    (b"MSCF\0\0\0\0", "a Windows cabinet", "unpack it with `cabextract` or `expand`"),
    (b"07070", "a cpio archive", "unpack it with `cpio -i`"),
    (b"\x1f\x9d", "compressed with compress", "unpack it with `gzip -d`"),
    (b"LZIP", "compressed with lzip", "unpack it with `lzip -d`"),
    (b"\x89LZO\0", "compressed with lzop", "unpack it with `lzop -d`"),
    (b"\x5d\0\0", "compressed with lzma", "unpack it with `xz -d`"),
    (b"\xff\x06\0\0sNaPpY", "compressed with Snappy", UNPACK),
];

/// Say what a file that is not a capture seems to be.
pub fn explain_foreign(head: &[u8]) -> String {
    let shown = head[..head.len().min(16)].escape_ascii();
    match other_capture(head).or_else(|| container(head)).or_else(|| stand_in(head)) {
        Some((name, remedy)) => format!("it is {name}; {remedy}"),
        None if head.trim_ascii_start().starts_with(b"<") => {
            "it holds HTML or XML, perhaps the error page of a failed download".into()
        }
        None => format!(
            "its format is unknown: it starts with \"{shown}\"; if Wireshark opens it, {EDITCAP}"
        ),
    }
}

/// A name and a remedy.
type Known = (&'static str, &'static str);

fn by_magic(table: &[(&[u8], &'static str, &'static str)], head: &[u8]) -> Option<Known> {
    table.iter().find(|(magic, ..)| head.starts_with(magic)).map(|&(_, name, how)| (name, how))
}

fn other_capture(head: &[u8]) -> Option<Known> {
    // A buffer's header of 72 bytes, and then a system event of 32 or 64 bits that opens the log.
    let is_etl = matches!(head.get(72..80), Some([1 | 2, 0, 1 | 2, 0xc0, _, _, 0, 0]));
    if is_etl {
        let remedy = "convert it with `pktmon etl2pcap`, or with `etl2pcapng` if netsh wrote it";
        return Some(("a Windows event trace (.etl)", remedy));
    }
    let start = &head[..head.len().min(64)];
    if start.contains(&0) && memmem::find(start, b"NetScaler V").is_some() {
        return Some(("a NetScaler trace", "take it again with `start nstrace -traceformat PCAP`"));
    }
    by_magic(CAPTURES, head).or_else(|| super::text_dump::recognise(head))
}

fn container(head: &[u8]) -> Option<Known> {
    match super::archive::kind_of(head) {
        Some("ZIP") => return Some(("a ZIP archive inside another file or a pipe", UNPACK)),
        Some(_) => return Some(("a tar archive inside another archive or a pipe", UNPACK)),
        None => {}
    }
    if super::source::compression(head).is_some() {
        return Some(("compressed twice", "decompress it once first"));
    }
    by_magic(CONTAINERS, head)
}

fn stand_in(head: &[u8]) -> Option<Known> {
    // PowerShell's `>` takes a program's output for text, and writes it as UTF-16.
    if matches!(head, [0xff, 0xfe, _, _, _, _, _, _, _, _, 2, 0, 0, 0, 4, 0, ..]) {
        return Some(("a pcap file that was saved as UTF-16 text", "write it with `-w`, not `>`"));
    }
    head.starts_with(b"version https://").then_some(("a Git LFS pointer", "run `git lfs pull`"))
}
