//! Recognises the text that capturing programs print, which people save in place of a capture.

const RECAPTURE: &str = "capture again with `-w FILE`";

/// What a file of such text is, and what to do about it.
pub fn recognise(head: &[u8]) -> Option<(&'static str, &'static str)> {
    // Without its zeros, UTF-16 from a Windows console reads as ASCII.
    let text: String = head.iter().filter(|&&byte| byte != 0).map(|&byte| byte as char).collect();
    let has = |parts: &[&str]| text.lines().any(|line| parts.iter().all(|p| line.contains(p)));
    let has_hex = text.lines().any(is_first_hex_line);
    Some(if has(&["interfaces=["]) && has(&["filters=["]) || text.lines().any(is_fortinet_line) {
        let remedy = "take it at verbosity 3 or 6, and convert it with Fortinet's `fgt2eth.pl`";
        ("the text of a Fortinet sniffer", remedy)
    } else if has(&[" > ", ": Flags ["]) || has(&["listening on ", "link-type "]) {
        let remedy = "capture again with `-w FILE`, or convert the hex of `-xx` with `text2pcap`";
        ("the text that tcpdump prints", if has_hex { remedy } else { RECAPTURE })
    } else if has(&["No.", "Time", "Source", "Destination", "Protocol"])
        || has(&["Frame ", " bytes on wire"])
        || has(&["Seq=", "Win=", "Len="])
        || has(&["\"_index\"", "\"packets-"])
        || has(&["<pdml"])
    {
        ("text that Wireshark or tshark exported", "save the capture as pcapng instead")
    } else if has(&["PktGroupId", "PktNumber"]) {
        ("the text that pktmon prints", "convert its .etl file with `pktmon etl2pcap`")
    } else if has_hex {
        ("a hex dump", "if it is of packets, convert it with `text2pcap`")
    } else {
        return None;
    })
}

/// As `1.5 port1 in 192.0.2.1.40000 -> 192.0.2.2.443: syn 1`.
fn is_fortinet_line(line: &str) -> bool {
    line.contains(" -> ") && [": syn ", ": ack ", ": psh "].iter().any(|flag| line.contains(flag))
}

/// An offset of zero, and then groups of hex digits.
fn is_first_hex_line(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    let offset = words.next().unwrap_or_default().trim_start_matches("0x").trim_end_matches(':');
    let is_hex = |word: &&str| matches!(word.len(), 2 | 4) && u16::from_str_radix(word, 16).is_ok();
    offset.len() >= 4 && offset.bytes().all(|c| c == b'0') && words.take_while(is_hex).count() >= 8
}
