//! Tables about both directions of a connection. docs/diagnosis.md gives the method.

use super::schema::table;

table! {
    /// One row for each TCP connection. Times are those at the capture point.
    ConnectionRow in "connections" {
        /// As in `flows`.
        connection_id: i64,
        /// The capture's `inputs.path`.
        capture: String as path,
        /// The end that sent the SYN. With no handshake, the one with the higher port.
        client_ip: String as address,
        /// Its port.
        client_port: i64,
        /// The other end.
        server_ip: String as address,
        /// Its port.
        server_port: i64,
        /// The flow from the client. It has no row in `flows` if none of its packets was captured.
        client_flow_id: i64,
        /// Likewise the flow from the server.
        server_flow_id: i64,
        /// Wireshark's number for its first frame.
        first_frame: i64,
        /// When that passed, since the Unix epoch.
        start_time_ns: i64,
        /// From the first SYN to the client's ACK of the SYN-ACK; NULL if either is missing.
        handshake_s: Option<f64>,
        /// The SYNs and SYN-ACKs that were sent again; NULL if none was captured.
        handshake_retries: Option<i64>,
        /// From the first SYN to the server's first data; NULL if either is missing.
        first_byte_s: Option<f64>,
        /// From its first SYN, or else its first data, to the delivery of its last byte, or to its
        /// last packet if it stalled. An idle time before it closes does not count.
        duration_s: f64,
        /// For how long at its end data or a closed window was outstanding, with no progress.
        stalled_s: f64,
        /// Its rows in `exchanges`.
        exchanges: i64,
        /// `closed` by a FIN, `reset`, `refused` (a SYN was reset), `unanswered` (the handshake
        /// was not completed), `stalled`, or still `open` when the capture ends.
        outcome: &'static str,
    }
}

table! {
    /// One row for each request and its response, told from the turns of direction and never from
    /// the payload. Requests that overlap their responses are one exchange. A connection's
    /// exchanges follow each other with no gaps, and each one's three times add up to its length.
    ExchangeRow in "exchanges" {
        /// The connection.
        connection_id: i64,
        /// Its place in the connection, from 1.
        exchange: i64,
        /// When the previous exchange or the handshake ended, since the Unix epoch.
        start_time_ns: i64,
        /// The request's first frame; NULL if the server spoke first.
        request_frame: Option<i64>,
        /// The response's first frame; NULL if there was none.
        response_frame: Option<i64>,
        /// New data from the client.
        request_bytes: i64,
        /// New data from the server.
        response_bytes: i64,
        /// Time in which the client had nothing to send, mostly before the request.
        client_time_s: f64,
        /// The same for the server, mostly before the response.
        server_time_s: f64,
        /// The rest: round trips, sending, and waits for timers and windows.
        network_time_s: f64,
    }
}
