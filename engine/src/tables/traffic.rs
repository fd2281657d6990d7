//! Tables about all that a capture holds, TCP or not.

use super::schema::table;

table! {
    /// One row for each protocol in a capture. Every frame is in one row, by its innermost header.
    /// Only `tcp` is analysed.
    ProtocolRow in "protocols" {
        /// The capture's `inputs.path`.
        capture: String as path,
        /// `tcp`, `quic`, other `udp`, another IP protocol such as `esp` or `ip_103`, `not_ip`, or
        /// `unreadable` for the frames of `captures.skipped_packets`.
        protocol: String as public,
        /// Its frames, with any that were recorded twice.
        frames: i64,
        /// Their length on the wire, with all headers.
        wire_bytes: i64,
    }
}

table! {
    /// The 100 largest UDP conversations of each capture: all datagrams between two addresses and
    /// ports. They are measured, and not diagnosed.
    ConversationRow in "conversations" {
        /// The capture's `inputs.path`.
        capture: String as path,
        /// `quic` or `udp`.
        protocol: String as public,
        /// The end that sent more.
        src_ip: String as address,
        /// Its port.
        src_port: i64,
        /// The other end.
        dst_ip: String as address,
        /// Its port.
        dst_port: i64,
        /// Wireshark's number for its first frame.
        first_frame: i64,
        /// Its earliest timestamp, since the Unix epoch.
        start_time_ns: i64,
        /// From then to its latest.
        duration_s: f64,
        /// In both directions, with any that were recorded twice.
        datagrams: i64,
        /// The UDP payload from the end that sent more.
        sent_bytes: i64,
        /// The UDP payload from the other end.
        returned_bytes: i64,
        /// `sent_bytes` in bits, over `duration_s`.
        rate_bps: Option<f64>,
    }
}
