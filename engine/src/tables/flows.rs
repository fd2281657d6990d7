//! Tables about flows. docs/tcp-analysis.md gives the method behind each statistic.

use super::schema::table;

table! {
    /// One row for each direction of a connection that sent a packet.
    FlowRow in "flows" {
        /// Unique in the database, and the same in every run on the same path.
        flow_id: i64,
        /// Shared by the two directions.
        connection_id: i64,
        /// The capture's `inputs.path`.
        capture: String as path,
        /// Source address in the innermost header (RFC 5952).
        src_ip: String as address,
        /// Source port.
        src_port: i64,
        /// Destination address in the innermost header (RFC 5952).
        dst_ip: String as address,
        /// Destination port.
        dst_port: i64,
        /// Earliest timestamp of a packet, since the Unix epoch.
        first_time_ns: i64,
        /// Latest timestamp of a packet, since the Unix epoch.
        last_time_ns: i64,
        /// Packets as captured, with capture duplicates.
        packets: i64,
        /// Those of `packets` that have a payload.
        data_packets: i64,
        /// Payload of `data_packets`, according to their headers.
        payload_bytes: i64,
        /// Stream bytes sent, whether or not the capture saw them.
        unique_bytes: i64,
        /// Data packets whose bytes had been sent before, even if the first copy never reached
        /// the capture point. Events `retransmission` and `spurious_retransmission`.
        retransmitted_segments: Option<i64>,
        /// First transmissions that a later transmission overtook before the capture point.
        /// Events `reordered`.
        reordered_segments: Option<i64>,
        /// Retransmissions of which another copy was delivered. Events `spurious_retransmission`.
        /// NULL if no ACKs were captured to tell.
        spurious_retransmissions: Option<i64>,
        /// Recoveries started by ACK feedback, one a window. Events `fast_recovery`.
        /// NULL if no ACKs were captured to tell.
        fast_retransmit_episodes: Option<i64>,
        /// Recoveries started by the retransmission timer; back-offs are one episode. Events
        /// `timeout_recovery`.
        timeout_episodes: Option<i64>,
        /// Out-of-sequence data packets that the evidence does not explain. Events `unknown`.
        unknown_segments: i64,
        /// Second and later records of one packet. Events `capture_duplicate`.
        duplicate_packets: i64,
        /// Stream bytes that reached the receiver but not the capture. Events `capture_drop`.
        missed_bytes: Option<i64>,
        /// Where the capture was taken: `sender`, `receiver`, `middle` or `unknown`.
        vantage: &'static str,
        /// Payload bytes in a full-sized segment, after options.
        mss: Option<i64>,
        /// Whether selective acknowledgements are in use.
        sack: Option<bool>,
        /// Whether the timestamps option is in use.
        timestamps: Option<bool>,
        /// The shift that the receiver applies to its window. Without the handshake it is inferred,
        /// and NULL unless the packets or the host's other connections show it.
        window_scale: Option<i64>,
        /// The largest window that the receiver offered; NULL if the shift is unknown.
        receiver_window_max_bytes: Option<i64>,
        /// From the first data sent to the last acknowledged, as the sender saw it.
        transfer_time_s: Option<f64>,
        /// Stream bits delivered, over `transfer_time_s`.
        goodput_bps: Option<f64>,
        /// Smallest round-trip time of the whole path.
        rtt_min_s: Option<f64>,
        /// Median of `rounds.rtt_s`, over the rounds that are not `cwnd_is_interpolated`. It is too
        /// low if those rounds are the ones with a queue.
        rtt_median_s: Option<f64>,
        /// Mean number of MSS-sized segments that an in-order ACK acknowledges.
        segments_per_ack: Option<f64>,
        /// Data sent, retransmissions included, in MSS-sized segments.
        sent_segments: i64,
        /// Data lost, in MSS-sized segments: what the needed retransmissions carried. All whole
        /// views of a transfer have the count of its `legs`, or else that of the point that knows
        /// best.
        lost_segments: Option<i64>,
        /// Windows of data with at least one loss.
        loss_episodes: Option<i64>,
        /// `lost_segments` over `sent_segments`, which with several views are the first point's.
        loss_rate: Option<f64>,
        /// `loss_episodes` over `sent_segments`.
        loss_episode_rate: Option<f64>,
        /// `reordered_segments` over the first transmissions seen (RFC 4737 section 4.1).
        reorder_ratio: Option<f64>,
        /// The largest `events.extent`.
        reorder_extent_max: Option<i64>,
        /// The largest `events.dupthresh_needed`.
        dupthresh_needed: Option<i64>,
        /// Data packets marked "congestion experienced" before the capture point.
        ecn_marked_packets: i64,
        /// ACKs with which the receiver reported a mark.
        ecn_echoes: Option<i64>,
        /// Time for which the receiver offered a window of zero.
        zero_window_s: Option<f64>,
        /// What limits the flow: `bottleneck`, `loss`, `reordering`, `receiver_window`,
        /// `application`, `policer`, `slow_start` or `unknown`, which `flowfit extract` leaves it.
        limited_by: &'static str,
        /// The sender's algorithm: `reno`, `cubic`, `bbr`, `other` or likewise `unknown`.
        congestion_control: &'static str,
        /// The rate at which its first bursts were acknowledged, if their gaps agree. That is
        /// the goodput that the slowest link allows, unless the sender paces.
        packet_train_bps: Option<f64>,
        /// Holes that the receiver reported outside a recovery, and that closed too soon for a
        /// repair: reordering anywhere on the path.
        late_holes: Option<i64>,
        /// The mean time for which those were open.
        late_hole_mean_s: Option<f64>,
        /// Shared by the flows that show one direction of one transfer, at several capture points
        /// or in copies of a capture. It is the `flow_id` of the primary one. `flowfit extract`
        /// looks only within each capture.
        transfer_id: i64,
        /// Whether it is the view that stands for the transfer: of the most complete ones, the
        /// nearest to the end that sent more. Totals should count only these.
        is_primary: bool,
        /// For a subflow of Multipath TCP (RFC 8684): `alone` if no other subflow carried data
        /// between its own, or else `shared`. NULL for plain TCP.
        multipath: Option<&'static str>,
        /// ACKs whose SACK blocks lie outside the stream, because a firewall shifted the sequence
        /// numbers and not the blocks. They count as plain duplicate ACKs.
        invalid_sack_acks: i64,
        /// Cut packets with no length in their headers, which later sequence numbers had to give.
        inferred_length_packets: i64,
        /// Why it has no diagnosis, if that cannot be tried. With `no_timestamps` or
        /// `out_of_order`, its rates, RTTs and episodes are NULL. With `too_large`, it passed a
        /// limit of the analysis, and its counts of loss, reordering and retransmissions are NULL.
        obstacle: Option<&'static str>,
        /// The interface that all of its connection's packets were recorded on: pcapng's number for
        /// it, or Linux's index in a capture of `any`, modulo 32. NULL if there were several.
        interface: Option<i64>,
    }
}

table! {
    /// One row for each round trip in which a flow sent data, with no gaps while it sends. The
    /// start of a recovery also starts a round. Times are when the sender acted, on the
    /// capture's clock.
    RoundRow in "rounds" {
        /// The flow.
        flow_id: i64,
        /// When the round's first segment was sent, since the Unix epoch.
        start_time_ns: i64,
        /// When the next round began, or the last ACK before a pause came.
        end_time_ns: i64,
        /// `slow_start`, `avoidance` or `recovery`; NULL while the window is hidden.
        phase: Option<&'static str>,
        /// Data sent in the round, in MSS-sized segments.
        sent_segments: i64,
        /// The most that was in flight, in MSS-sized segments.
        flight_segments: f64,
        /// The estimate of the congestion window, in MSS-sized segments. Where it rose or fell
        /// within the round, the level near which it stayed for longest.
        cwnd_segments: f64,
        /// The sender did not fill its window, or the capture cannot show that it did.
        cwnd_is_lower_bound: bool,
        /// Why: `receiver_window`, `application`, `held_back` (pacing or a steady application)
        /// or `unobserved` (the capture lacks the ACKs or the timing).
        lower_bound_reason: Option<&'static str>,
        /// The window and RTT were not measured but drawn along Reno's or CUBIC's curve, because a
        /// queue hid them. Do not fit a model to such rounds.
        cwnd_is_interpolated: bool,
        /// Round-trip time of the whole path. It is modelled if `cwnd_is_interpolated`.
        rtt_s: Option<f64>,
        /// Stream bytes newly acknowledged, cumulatively or selectively.
        delivered_bytes: i64,
        /// `delivered_bytes` in bits, over the length of the round.
        goodput_bps: Option<f64>,
    }
}

table! {
    /// One row for each out-of-sequence packet, recovery and pause of the receiver.
    EventRow in "events" {
        /// The flow.
        flow_id: i64,
        /// Wireshark's frame number.
        frame: i64,
        /// When the frame passed the capture point, since the Unix epoch.
        time_ns: i64,
        /// `retransmission`, `spurious_retransmission`, `reordered`, `capture_duplicate`,
        /// `keep_alive`, `window_probe`, `unknown`, `fast_recovery`, `timeout_recovery`,
        /// `ecn_reduction`, `zero_window` or `capture_drop`.
        kind: &'static str,
        /// What decided the kind.
        evidence: &'static str,
        /// What set off a retransmission: `fast`, `timeout`, `tail_loss_probe` or `unknown`.
        cause: Option<&'static str>,
        /// Where the bytes lie in the stream; the first byte is 0.
        offset_bytes: Option<i64>,
        /// How many bytes.
        length_bytes: Option<i64>,
        /// For `reordered`: arrivals since the first that overtook it (RFC 4737 section 4.2).
        extent: Option<i64>,
        /// For `reordered`: the largest n for which it is n-reordered (RFC 4737 section 5).
        n_reordering: Option<i64>,
        /// For `reordered`: time since the first that overtook it (RFC 4737 section 4.3).
        lateness_s: Option<f64>,
        /// For a spurious fast retransmission: the smallest duplicate-ACK threshold that would
        /// have avoided it.
        dupthresh_needed: Option<i64>,
    }
}

table! {
    /// One row for each recovery or ECN response, with the window before and after.
    ReductionRow in "reductions" {
        /// The flow.
        flow_id: i64,
        /// The frame that began it.
        frame: i64,
        /// When the sender began it, since the Unix epoch.
        time_ns: i64,
        /// `fast`, `timeout` or `ecn`.
        cause: &'static str,
        /// The window just before: the peak of the sawtooth.
        cwnd_before_segments: Option<f64>,
        /// The window with which the sender went on. After a fast recovery that is ssthresh, even
        /// if slow start had to climb back to it.
        cwnd_after_segments: Option<f64>,
        /// The window before was hidden, so the pair says little about the sender.
        cwnd_is_lower_bound: bool,
    }
}

table! {
    /// One row for each run of adjacent lost segments.
    LossRow in "losses" {
        /// The flow.
        flow_id: i64,
        /// The frame that resent the run's first bytes.
        frame: i64,
        /// When that frame passed the capture point, since the Unix epoch.
        time_ns: i64,
        /// Where the run starts in the stream; the first byte is 0.
        offset_bytes: i64,
        /// Length of the run, in MSS-sized segments.
        burst_segments: i64,
        /// The place of its first segment among the new data of its round, from 1.
        position_in_round: Option<i64>,
        /// New data in that round, in MSS-sized segments.
        round_segments: Option<i64>,
    }
}

table! {
    /// The reorder density (RFC 5236) of each flow that saw reordering.
    DensityRow in "reorder_density" {
        /// The flow.
        flow_id: i64,
        /// Places late, or early if negative. Beyond 256 places a packet is taken as lost.
        displacement: i64,
        /// First transmissions with that displacement.
        packets: i64,
        /// Their share of the flow's first transmissions.
        density: f64,
    }
}
