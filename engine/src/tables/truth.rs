//! What a run of a scenario is known to have done, as opposed to what a capture shows.

use super::schema::table;

table! {
    /// What each flow of a run did after the warm-up.
    TransferRow in "transfers" {
        /// The run, as in `runs`.
        run_id: i64,
        /// Its number in the scenario, from 0, with `count` expanded and cross traffic last.
        flow: i64,
        /// `tcp` or `cross`.
        kind: &'static str,
        /// The sender's port in the captures.
        src_port: i64,
        /// When its handshake was complete, and it could begin to send data.
        start_s: Option<f64>,
        /// Bytes acknowledged, or for cross traffic IP bytes delivered.
        delivered_bytes: i64,
        /// Those bytes over the time from the warm-up or the flow's start to its end.
        goodput_bps: Option<f64>,
        /// From then to the ACK of its last data, if it finished.
        transfer_time_s: Option<f64>,
        /// Data packets sent, retransmissions included.
        sent_packets: i64,
        /// Data packets that the path dropped.
        dropped_packets: i64,
        /// Retransmissions sent.
        retransmitted_segments: Option<i64>,
        /// Retransmissions that reached the receiver.
        delivered_retransmissions: Option<i64>,
        /// Segments that reached the receiver a second time.
        duplicate_segments: Option<i64>,
        /// First transmissions that arrived after a data packet that was sent later.
        reordered_segments: Option<i64>,
        /// Window reductions on duplicate ACKs, SACK blocks or RACK.
        fast_retransmits: Option<i64>,
        /// Expiries of the retransmission timer, back-offs included.
        timeouts: Option<i64>,
        /// Reductions that the sender found needless and took back.
        undone_reductions: Option<i64>,
        /// The mean of cwnd over time.
        mean_cwnd_segments: Option<f64>,
        /// The mean of cwnd's local maxima. Cuts with no rise between them count once.
        mean_max_cwnd_segments: Option<f64>,
        /// How many such maxima there were.
        cwnd_maxima: Option<i64>,
        /// The least of the sender's RTT samples, of which it takes one a round trip.
        rtt_min_s: Option<f64>,
        /// Their mean.
        rtt_mean_s: Option<f64>,
        /// Their standard deviation.
        rtt_sd_s: Option<f64>,
        /// The port of the end that opened the connection, which no other flow of the run has.
        client_port: Option<i64>,
        /// From its first SYN to the ACK of its last data, if it finished.
        completion_time_s: Option<f64>,
        /// Its data goes against the forward direction, so `sender.pcap` is at its receiver.
        is_reverse: Option<bool>,
    }
}

table! {
    /// What each element of a run's path did after the warm-up.
    ElementRow in "elements" {
        /// The run, as in `runs`.
        run_id: i64,
        /// Its place in the scenario, such as `forward[0]`.
        element: String as public,
        /// Its key in the scenario, such as `link`, `policer`, `loss` or `outage`.
        kind: &'static str,
        /// Packets that reached it in its own direction.
        packets: i64,
        /// Those that it dropped.
        dropped_packets: i64,
        /// The most packets that waited in it at once, not counting one that was being sent.
        peak_queue_packets: Option<i64>,
        /// The mean of that over time.
        mean_queue_packets: Option<f64>,
        /// The most ACKs of the opposite direction that a gateway held at once.
        peak_held_acks: Option<i64>,
        /// The mean of that over time.
        mean_held_acks: Option<f64>,
        /// The most IP bytes that waited in it at once, held ACKs included.
        peak_buffer_bytes: Option<i64>,
        /// The mean of that over time.
        mean_buffer_bytes: Option<f64>,
    }
}

table! {
    /// Each sender's state over time. A row holds until that flow's next, to within a segment.
    WindowRow in "cwnd" {
        /// The run, as in `runs`.
        run_id: i64,
        /// The flow's number.
        flow: i64,
        /// On the clock of the captures.
        time_ns: i64,
        /// The congestion window, without the inflation of a fast recovery.
        cwnd_segments: f64,
        /// The slow-start threshold, once there is one.
        ssthresh_segments: Option<f64>,
        /// Segments sent and not cumulatively acknowledged.
        outstanding_segments: i64,
        /// Bytes acknowledged so far.
        acked_bytes: i64,
        /// The smoothed RTT.
        srtt_s: Option<f64>,
        /// The duplicate ACKs that start a recovery; NULL under RACK.
        dupthresh: Option<i64>,
        /// `slow_start`, `avoidance`, `recovery` or `finished`.
        phase: &'static str,
    }
}

table! {
    /// What became of each packet.
    FateRow in "fates" {
        /// The run, as in `runs`.
        run_id: i64,
        /// The flow's number.
        flow: i64,
        /// `forward` or `reverse`.
        direction: &'static str,
        /// Its number among the packets of its flow and direction. IPv4's id has the low 16 bits.
        serial: i64,
        /// `syn`, `data`, `ack`, `fin`, `icmp` or `cross`.
        kind: &'static str,
        /// For data the place of its first byte in the stream, and for an ACK the bytes it covers.
        offset_bytes: Option<i64>,
        /// The size of the IP packet.
        ip_bytes: i64,
        /// Its data had been sent before.
        is_retransmission: bool,
        /// When it was sent, on the clock of the captures.
        sent_time_ns: i64,
        /// When it passed the capture point between the ends.
        middle_time_ns: Option<i64>,
        /// When it was delivered or dropped.
        end_time_ns: Option<i64>,
        /// `delivered`, `dropped`, or `in_flight` at the end of the run.
        fate: &'static str,
        /// The element that dropped it.
        element: Option<String> as public,
        /// Why: `queue_full`, `red`, `codel`, `policed`, `loss`, `thinned`, `outage` or `too_big`.
        cause: Option<&'static str>,
    }
}
