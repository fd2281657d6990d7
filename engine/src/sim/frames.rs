//! Dresses a simulated packet as an Ethernet frame. The payload is zeros, and is left out.

use etherparse::{
    EtherType, Ethernet2Header, Icmpv4Header, Icmpv4Type, Icmpv6Header, Icmpv6Type, IpEcn,
    IpNumber, Ipv4Header, Ipv6Header, TcpHeader, UdpHeader, icmpv4,
};

use super::endpoint::syn_options;
use super::segment::Body;
use crate::path::{Contents, Header, Kind};
use crate::scenario::{Direction, Flow, Options};
use crate::seq::Seq;
use crate::time::{MILLISECOND, Nanos};

pub const ETHERNET_BYTES: usize = 14;
/// The longest headers: Ethernet, IPv6, and TCP with all its options.
pub const SNAP_LENGTH: u32 = 14 + 40 + 60;
pub const SERVER_PORT: u16 = 5001;
const DISCARD_PORT: u16 = 9;
const FIRST_TTL: u8 = 64;
/// The source of ICMP messages.
const ROUTER_V4: [u8; 4] = [198, 19, 255, 254];
const ROUTER_V6: [u8; 16] = [0x20, 0x01, 0x0d, 0xb8, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
const FITS: &str = "a scenario's sizes fit in an IP packet";

pub fn client_port(flow: u32) -> u16 {
    (40_000 + flow % 20_000) as u16
}

/// What a connection's frames need beside each packet.
pub struct Tcp<'a> {
    pub flow: &'a Flow,
    /// The first flow between the same two hosts.
    pub host: usize,
    /// The number of each role's SYN.
    pub first: [Seq; 2],
}

/// `connection` is `None` for cross traffic. Addresses are from the ranges for benchmarks
/// (RFC 2544) and for documentation (RFC 3849).
pub fn build(
    frame: &mut Vec<u8>,
    mac: [u8; 6],
    packet: &Contents<Body>,
    direction: Direction,
    connection: Option<&Tcp>,
    hops: u8,
) {
    let (header, from) = (&packet.header, direction as u8);
    if let (Kind::TooBig, Some(tcp)) = (header.kind, connection) {
        let (bytes, window) = (tcp.flow.header_bytes() + header.payload, tcp.flow.largest_window());
        let header = Header { kind: Kind::Data, bytes, window, ..*header };
        let quoted = Contents { header, body: packet.body.clone() };
        build(frame, mac, &quoted, direction.opposite(), connection, 1);
        *frame = too_big(frame, packet.header.window);
        return;
    }
    let is_v6 = connection.is_some_and(|tcp| tcp.flow.ipv6);
    let ether_type = if is_v6 { EtherType::IPV6 } else { EtherType::IPV4 };
    frame.clear();
    frame.extend(
        Ethernet2Header { source: mac, destination: [2, 0, 0, 0, 0, 1], ether_type }.to_bytes(),
    );
    let [_, _, high, low] =
        (connection.map_or(header.flow, |tcp| tcp.host as u32) + 1).to_be_bytes();
    let mut tcp = connection.map(|connection| tcp_header(packet, direction, connection));
    // Zeros add nothing to a checksum, but their number does.
    let zeros = &[0; 1 << 16][..header.payload as usize];
    if let Some(tcp) = tcp.as_mut().filter(|_| is_v6) {
        let address = |side| [0x20, 0x01, 0x0d, 0xb8, 0, side, 0, 0, 0, 0, 0, 0, 0, 0, high, low];
        let ip = Ipv6Header {
            traffic_class: header.ecn as u8,
            payload_length: (header.bytes - 40) as u16,
            next_header: IpNumber::TCP,
            hop_limit: FIRST_TTL - hops,
            source: address(1 + from),
            destination: address(2 - from),
            ..Ipv6Header::default()
        };
        tcp.checksum = tcp.calc_checksum_ipv6(&ip, zeros).expect(FITS);
        frame.extend(ip.to_bytes());
    } else {
        let (source, destination) = ([198, 18 + from, high, low], [198, 19 - from, high, low]);
        let protocol = if tcp.is_some() { IpNumber::TCP } else { IpNumber::UDP };
        let length = (header.bytes - 20) as u16;
        let mut ip =
            Ipv4Header::new(length, FIRST_TTL - hops, protocol, source, destination).expect(FITS);
        ip.identification = packet.body.serial as u16;
        ip.ecn = IpEcn::try_new(header.ecn as u8).expect("it has two bits");
        ip.header_checksum = ip.calc_header_checksum();
        frame.extend(ip.to_bytes());
        match &mut tcp {
            Some(tcp) => tcp.checksum = tcp.calc_checksum_ipv4(&ip, zeros).expect(FITS),
            None => {
                let mut ports = [client_port(header.flow), DISCARD_PORT];
                ports.rotate_left(from.into());
                let [source_port, destination_port] = ports;
                frame.extend(
                    UdpHeader { source_port, destination_port, length, checksum: 0 }.to_bytes(),
                );
            }
        }
    }
    frame.extend(tcp.iter().flat_map(TcpHeader::to_bytes));
}

fn tcp_header(packet: &Contents<Body>, direction: Direction, connection: &Tcp) -> TcpHeader {
    let (header, body, flow) = (&packet.header, &packet.body, connection.flow);
    let (role, is_syn) = (flow.role_of(direction), header.kind == Kind::Syn);
    let is_client = role == flow.opened_by;
    let mut ports = [client_port(header.flow), SERVER_PORT];
    ports.rotate_left((!is_client).into());
    let scale = flow.window_scale();
    let window = if is_syn { header.window } else { header.window.div_ceil(1 << scale) };
    let mut tcp = TcpHeader::new(ports[0], ports[1], header.seq.0, window.min(0xffff) as u16);
    (tcp.syn, tcp.fin, tcp.psh) = (is_syn, header.kind == Kind::Fin, header.is_pushed);
    tcp.ack = !(is_syn && is_client);
    tcp.acknowledgment_number = if tcp.ack { header.ack.0 } else { 0 };
    // RFC 3168 section 6.1.1.
    (tcp.ece, tcp.cwr) =
        if is_syn { (flow.ecn, flow.ecn && is_client) } else { (body.has_ece, body.has_cwr) };

    // Laid out as Linux does: kind, length and value, with NOPs in front.
    let mut options = Vec::with_capacity(40);
    let present = if is_syn { syn_options(flow, role) } else { flow.options() };
    let offers_sack = is_syn && present.has(Options::SACK);
    if is_syn {
        options.extend([2, 4]);
        options.extend((flow.mss as u16 + 12 * u16::from(flow.timestamps)).to_be_bytes());
    }
    if present.has(Options::TIMESTAMPS) {
        // Each end's clock counts milliseconds from a number of its own.
        let stamp = |side: usize, time: Nanos| {
            connection.first[side].0.rotate_left(16).wrapping_add((time / MILLISECOND) as u32)
        };
        options.extend(if offers_sack { [4, 2, 8, 10] } else { [1, 1, 8, 10] });
        options.extend(stamp(role as usize, body.sent).to_be_bytes());
        options
            .extend(if tcp.ack { stamp(role.peer() as usize, body.echo) } else { 0 }.to_be_bytes());
    } else if offers_sack {
        options.extend([1, 1, 4, 2]);
    }
    if is_syn && present.has(Options::WINDOW_SCALE) {
        options.extend([1, 3, 3, flow.offered_window_scale() as u8]);
    }
    if let Some(sack) = &body.sack {
        options.extend([1, 1, 5, 2 + 8 * sack.all_blocks().count() as u8]);
        let edges = sack.all_blocks().flat_map(|block| [block.start, block.end]);
        let number = |edge: i64| header.ack + header.sack_error + (edge - body.ack) as u32;
        options.extend(edges.flat_map(|edge| number(edge).0.to_be_bytes()));
    }
    blank_options(&mut options, header.stripped);
    tcp.set_options_raw(&options).expect("the receiver leaves room for timestamps");
    tcp
}

/// Call `visit` with the bytes of each TCP option that has a length.
pub fn for_each_option(mut options: &mut [u8], mut visit: impl FnMut(&mut [u8])) {
    while let [kind @ 1..=u8::MAX, length, ..] = *options {
        let length = if kind == 1 { 1 } else { usize::from(length).clamp(2, options.len()) };
        let (option, rest) = options.split_at_mut(length);
        if kind != 1 {
            visit(option);
        }
        options = rest;
    }
}

/// Overwrite some options with NOPs, as firewalls do.
pub fn blank_options(options: &mut [u8], stripped: Options) {
    let kinds = [(3, Options::WINDOW_SCALE), (4, Options::SACK), (8, Options::TIMESTAMPS)];
    for_each_option(options, |option| {
        if kinds.iter().any(|&(kind, which)| option[0] == kind && stripped.has(which)) {
            option.fill(1);
        }
    });
}

/// The size of the IP packet that [`too_big`] makes, when it quotes so many bytes.
pub fn too_big_bytes(quoted_bytes: u32, is_v6: bool) -> u32 {
    quoted_bytes + if is_v6 { 48 } else { 28 }
}

/// The ICMP message that answers a frame's headers with an MTU (RFC 1191 and RFC 8201).
pub fn too_big(headers: &[u8], mtu: u32) -> Vec<u8> {
    let (ethernet, quoted) = headers.split_at(ETHERNET_BYTES);
    let (mut frame, length) = (ethernet.to_vec(), 8 + quoted.len() as u16);
    if let Ok((Ipv6Header { source: destination, .. }, _)) = Ipv6Header::from_slice(quoted) {
        let ip = Ipv6Header {
            payload_length: length,
            next_header: IpNumber::IPV6_ICMP,
            hop_limit: FIRST_TTL,
            source: ROUTER_V6,
            destination,
            ..Ipv6Header::default()
        };
        let message = Icmpv6Type::PacketTooBig { mtu };
        frame.extend(ip.to_bytes());
        frame.extend(
            Icmpv6Header::with_checksum(message, ROUTER_V6, destination, quoted)
                .expect(FITS)
                .to_bytes(),
        );
    } else {
        let destination = Ipv4Header::from_slice(quoted).expect("it is IP").0.source;
        let mut ip =
            Ipv4Header::new(length, FIRST_TTL, IpNumber::ICMP, ROUTER_V4, destination).expect(FITS);
        ip.header_checksum = ip.calc_header_checksum();
        let code = icmpv4::DestUnreachableHeader::FragmentationNeeded { next_hop_mtu: mtu as u16 };
        frame.extend(ip.to_bytes());
        frame.extend(
            Icmpv4Header::with_checksum(Icmpv4Type::DestinationUnreachable(code), quoted)
                .to_bytes(),
        );
    }
    frame.extend(quoted);
    frame
}
