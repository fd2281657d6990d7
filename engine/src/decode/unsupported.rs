//! Names the link types that are not read, and says what to do about each.

/// Wireshark, from version 4.0, writes the IP packets of any link type that it knows.
const STRIP: &str = "if it carries IP, convert it with `tshark -r IN -U IP -w OUT`";
const NO_IP: &str = "capture on a network interface instead";

/// What a link type is, and what to do with a capture of it. The names follow tcpdump.org's list.
pub fn explain_link_type(link_type: u16) -> String {
    let (name, remedy) = match link_type {
        147..=162 => {
            let remedy = "name its real one with `editcap -T`, as in `editcap -T ether IN OUT`";
            return format!("it is USER{}, for private use; {remedy}", link_type - 147);
        }
        252 => ("Wireshark's export of upper-layer PDUs", "use the capture that they came from"),
        290 => ("Windows' event tracing (ETW)", "convert the .etl file with `etl2pcapng`"),
        _ => match (network(link_type), other_bus(link_type)) {
            (Some(name), _) => (name, STRIP),
            (_, Some(name)) => (name, NO_IP),
            _ => return format!("its name is not known; {STRIP}"),
        },
    };
    format!("it is {name}; {remedy}")
}

/// Those that may carry IP.
fn network(link_type: u16) -> Option<&'static str> {
    Some(match link_type {
        2 => "experimental Ethernet",
        3 | 202 => "AX.25",
        6 => "Token Ring (IEEE 802.5)",
        7 | 129 => "ARCNET",
        8 | 15 | 102 => "SLIP",
        11 | 100 => "ATM with LLC (RFC 1483)",
        16 | 103 => "BSD/OS PPP",
        17 => "the pflog of OpenBSD before 3.4",
        19 | 106 => "Linux's classical IP over ATM",
        99 => "Symantec Enterprise Firewall",
        112 => "NetBSD HDLC",
        118 => "Cisco IOS",
        120 => "802.11 with an Aironet header",
        122 => "IP over Fibre Channel",
        123 => "SunATM",
        130 => "Juniper MLPPP",
        131 => "Juniper MLFR",
        132 => "Juniper ES",
        134 => "Juniper MFR",
        138 => "Apple's IP over IEEE 1394",
        143 | 273 => "DOCSIS",
        164 => "Juniper Monitor",
        166 => "pppd's PPP",
        168 => "Juniper PPPoE over ATM",
        169 => "GPRS LLC",
        170 | 171 => "the Generic Framing Procedure",
        174 => "Juniper PIC Peer",
        175 | 176 => "Endace's older ERF",
        182 => "Multilink Frame Relay",
        183 => "Juniper VP",
        188 | 193 => "WiMAX (IEEE 802.16)",
        191 | 195 | 215 | 230 | 283 => "IEEE 802.15.4",
        194 => "Juniper ISM",
        197 => "ERF, with records that are not Ethernet, HDLC, AAL5 or IP",
        200 => "Juniper Secure Tunnel",
        204 => "PPP with a direction",
        205 => "Cisco HDLC with a direction",
        206 => "Frame Relay with a direction",
        207 => "LAPB",
        219 => "bare MPLS",
        226 => "Solaris IPNET",
        232 => "Juniper VS",
        233 => "Juniper SRX end-to-end debugging",
        240 | 241 => "Hilscher netANALYZER",
        243 => "an MPEG-2 transport stream",
        247 => "raw InfiniBand",
        258 => "PKTAP, with headers of an unknown version",
        259 => "EPON",
        274 => "Ethernet mPackets (IEEE 802.3br)",
        279 => "Elektrobit EBHSCR",
        280 => "a VPP dispatch trace",
        281 | 282 | 284 | 285 => "Ethernet with a DSA switch tag",
        289 => "ATSC ALP",
        _ => return None,
    })
}

fn other_bus(link_type: u16) -> Option<&'static str> {
    Some(match link_type {
        18 | 246 => "pfsync",
        114 => "LocalTalk",
        139..=142 => "SS7",
        144 => "IrDA",
        165 => "BACnet MS/TP",
        177 | 203 => "ISDN LAPD",
        186 | 189 | 220 | 249 | 266 | 278 | 288 | 293..=295 => "USB",
        187 | 201 | 251 | 254..=256 | 272 => "Bluetooth",
        190 | 227 => "a CAN bus",
        199 | 209 | 260 => "I2C or IPMI",
        210 => "FlexRay",
        212 => "a LIN bus",
        216 => "Linux's input events",
        221 => "DECT",
        224 | 225 | 234 => "Fibre Channel",
        231 => "D-Bus",
        235 => "DVB-CI",
        245 | 264 => "NFC",
        248 => "bare SCTP",
        253 => "Linux's netlink",
        257 => "PROFIBUS",
        261 | 262 | 287 => "Z-Wave",
        270 => "LoRaTap",
        271 => "vsock",
        _ => return None,
    })
}
