//! Tables about files and their frames.

use super::schema::table;

table! {
    /// One row for each file that was given or found.
    InputRow in "inputs" {
        /// Absolute path, or `-` for standard input. For days that CollecTor lacks, their kind and
        /// range.
        path: String as path,
        /// `capture`; of Tor's `consensus`, `descriptors`, `bandwidths`, `downloads`, `statistics`,
        /// `relay_rtts`, `relay_list` or `archive`; NULL if the content is none of them.
        kind: Option<&'static str>,
        /// `ok`; `partial` (damaged or incomplete, and the readable part was used); `rejected`; or
        /// `ignored` (found in a folder, and neither content nor name says that it is for flowfit).
        status: &'static str,
        /// The cause, unless the status is `ok`.
        message: Option<String> as message,
        /// `lab`, `simulated` or `synthetic` if the file declares itself so; otherwise NULL.
        origin: Option<&'static str>,
        /// Size on disk.
        size_bytes: Option<i64>,
        /// The `captures.capture` that its frames are in: its own path, or if rotated files were
        /// read as one capture, that of the first.
        read_as: Option<String> as path,
        /// That capture's frames before this file. A `frame` less this is the number in the file.
        frames_before: Option<i64>,
    }
}

table! {
    /// One row for each capture that could be read, with its health. Every frame is in exactly
    /// one of `tcp_packets`, `other_packets`, `fragment_packets` and `skipped_packets`.
    CaptureRow in "captures" {
        /// The capture's `inputs.path`.
        capture: String as path,
        /// `pcap`, `pcapng` or `erf`.
        format: &'static str,
        /// `gzip`, `zstd`, `xz`, `bzip2` or `lz4`; NULL if not compressed.
        compression: Option<&'static str>,
        /// The numbers of its link types, with commas between them.
        link_types: String as public,
        /// The comment in a pcapng section header.
        comment: Option<String> as withheld,
        /// Earliest timestamp, since the Unix epoch.
        first_time_ns: Option<i64>,
        /// Latest timestamp, since the Unix epoch.
        last_time_ns: Option<i64>,
        /// Records read.
        frames: i64,
        /// Frames that gave a TCP segment.
        tcp_packets: i64,
        /// Frames of other protocols, including ICMP that quotes TCP.
        other_packets: i64,
        /// IP fragments, apart from the one that completed each datagram.
        fragment_packets: i64,
        /// Frames that may hold TCP but could not be read: the sum of the next four columns.
        skipped_packets: i64,
        /// Skipped because the snap length cut the headers.
        truncated_packets: i64,
        /// Skipped because a header is impossible or the radio's checksum failed.
        malformed_packets: i64,
        /// Skipped as encrypted or aggregated 802.11, or as nested past the limit.
        opaque_packets: i64,
        /// Skipped because the link type is not supported.
        unknown_link_packets: i64,
        /// Fragmented datagrams of which a piece is missing.
        incomplete_datagrams: i64,
        /// TCP packets whose options the snap length cut.
        options_cut_packets: i64,
        /// TCP connections.
        connections: i64,
        /// Connections of which no SYN was captured.
        no_handshake_connections: i64,
        /// Connections past their handshake of which only one direction was captured.
        one_direction_connections: i64,
        /// Connections with a repeated or late SYN, or with a second SYN-ACK.
        repeated_syn_connections: i64,
        /// Second and later records of one packet.
        duplicate_packets: i64,
        /// Segments that reached the receiver but not the capture, in units of the MSS.
        missed_segments: i64,
        /// Packets that the capturing program reports as dropped (pcapng and ERF only).
        reported_drops: Option<i64>,
        /// Frames with an earlier timestamp than the frame before.
        time_disorder_packets: i64,
        /// Data packets recorded after their own acknowledgement.
        acks_before_data: i64,
        /// The largest lag of one direction's timestamps that was found and removed.
        direction_skew_s: f64,
        /// Packets larger than their flow's MSS: segmentation or receive offload.
        offloaded_packets: i64,
        /// Frames whose records have no timestamp: pcapng's simple packet blocks.
        untimed_packets: i64,
        /// For a capture that is far out of time order, whether it was sorted. A pipe cannot be,
        /// since that takes a second reading. NULL for any other capture.
        sorted_by_time: Option<bool>,
        /// Those of `connections` that show another of this capture again, on another interface or
        /// beyond a NAT or a firewall.
        copied_connections: i64,
        /// What the ACKs of `one_direction_connections` acknowledge of the direction that is
        /// missing.
        unseen_bytes: i64,
        /// For a capture whose interfaces are several points on one path, whether each was analysed
        /// by itself. A pipe cannot be, since that takes a second reading. NULL for any other
        /// capture.
        split_by_interface: Option<bool>,
    }
}

table! {
    /// One row for each frame, with its innermost headers. Filled only on request.
    PacketRow in "packets" {
        /// The capture's `inputs.path`.
        capture: String as path,
        /// Wireshark's frame number.
        frame: i64,
        /// Timestamp as recorded, since the Unix epoch.
        time_ns: i64,
        /// Length of the frame on the wire.
        wire_bytes: i64,
        /// Length of the frame in the capture.
        captured_bytes: i64,
        /// `tcp`, `not_tcp`, `fragment`, `truncated`, `malformed`, `opaque` or `unknown_link`.
        outcome: &'static str,
        /// Source address.
        src_ip: Option<String> as address,
        /// Destination address.
        dst_ip: Option<String> as address,
        /// IP protocol number.
        protocol: Option<i64>,
        /// Time to live, or hop limit.
        ttl: Option<i64>,
        /// IPv4 identification.
        ip_id: Option<i64>,
        /// ECN codepoint; 3 is congestion experienced.
        ecn: Option<i64>,
        /// The packet's flow. This and the columns after it are NULL unless the outcome is `tcp`.
        flow_id: Option<i64>,
        /// Source port.
        src_port: Option<i64>,
        /// Destination port.
        dst_port: Option<i64>,
        /// Sequence number as on the wire.
        seq: Option<i64>,
        /// Acknowledgement number as on the wire; NULL without the ACK flag.
        ack: Option<i64>,
        /// Flag bits: FIN 1, SYN 2, RST 4, PSH 8, ACK 16, URG 32, ECE 64, CWR 128, AE 256.
        flags: Option<i64>,
        /// The window field, not scaled.
        raw_window: Option<i64>,
        /// Payload length according to the headers.
        payload_bytes: Option<i64>,
        /// The MSS option.
        mss: Option<i64>,
        /// The window scale option.
        window_scale: Option<i64>,
        /// Whether the SACK-permitted option is present.
        sack_permitted: Option<bool>,
        /// The timestamp option's value.
        tsval: Option<i64>,
        /// The timestamp option's echo.
        tsecr: Option<i64>,
        /// SACK blocks as `left-right`, with spaces between them.
        sack_blocks: Option<String> as public,
    }
}
