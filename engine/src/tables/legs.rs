//! Tables about the path between two capture points. docs/joining.md gives the method.

use super::schema::table;

table! {
    /// One row for each direction of a transfer between two neighbouring capture points. It covers
    /// the time in which both captures ran. The delays assume that the least one is the same in
    /// both directions, and are NULL if only one direction was captured.
    LegRow in "legs" {
        /// The flow at the point that the packets pass first.
        upstream_flow_id: i64,
        /// The flow at the next point.
        downstream_flow_id: i64,
        /// When the first of its packets passed the upstream point, on that capture's clock.
        start_time_ns: i64,
        /// When the last did.
        end_time_ns: i64,
        /// Data that passed the upstream point, retransmissions included, in MSS-sized segments.
        sent_segments: i64,
        /// Those of them that the path lost. `leg_losses` has each.
        lost_segments: i64,
        /// First transmissions that a later packet overtook between the two points.
        reordered_segments: i64,
        /// Segments that arrived once more than they were sent. NULL if the downstream capture
        /// records most packets twice.
        duplicated_segments: Option<i64>,
        /// Segments that were marked "congestion experienced" between the two points.
        ecn_marked_segments: i64,
        /// Segments that only the downstream capture shows, since the upstream one missed them.
        upstream_missed_segments: i64,
        /// Segments that the downstream capture lacks, although they were acknowledged and not sent
        /// again. They are not counted as lost.
        downstream_missed_segments: i64,
        /// Packets with no payload that passed the upstream point, SYNs included.
        sent_acks: i64,
        /// Those of them that did not arrive, apart from SYNs. NULL if the downstream capture is
        /// known to miss packets, since nothing shows whether an ACK that it lacks arrived.
        lost_acks: Option<i64>,
        /// SYNs or SYN-ACKs that did not arrive.
        lost_syns: i64,
        /// The least one-way delay of any packet in this direction.
        delay_min_s: Option<f64>,
        /// The median.
        delay_median_s: Option<f64>,
        /// The 90th percentile.
        delay_p90_s: Option<f64>,
        /// The 99th percentile.
        delay_p99_s: Option<f64>,
        /// The largest.
        delay_max_s: Option<f64>,
        /// How far the downstream capture's clock is ahead of the upstream one's at
        /// `start_time_ns`. NULL, as are all delays but the least, if a clock was set during the
        /// transfer.
        clock_offset_s: Option<f64>,
        /// How much faster it runs, in parts per million and to within about 30. NULL if the
        /// transfer does not show that, and then none is assumed.
        clock_drift_ppm: Option<f64>,
        /// By how much the TTL fell: the routers between the two points.
        hops: i64,
        /// What was changed on the way, with commas between: `addresses`, `ports`,
        /// `sequence_numbers`, `mss`, `window_scale`, `sack`, `timestamps`, `windows`, `ecn` or
        /// `ip_ids`. NULL if nothing was.
        rewritten: Option<String> as public,
        /// The MSS option of this direction's SYN at the upstream point.
        upstream_mss: Option<i64>,
        /// The same at the downstream point.
        downstream_mss: Option<i64>,
        /// Packets that arrived with a smaller window than they had left with, as under TCR.
        lowered_windows: i64,
        /// The median of those windows; NULL if their scale is unknown.
        lowered_window_bytes: Option<i64>,
    }
}

table! {
    /// Each leg's one-way delay and its faults over time, in up to 200 steps. A step in which no
    /// packet was sent has no row, and nor has a leg with under 16 packets.
    LegDelayRow in "leg_delays" {
        /// The leg, as in `legs`.
        upstream_flow_id: i64,
        /// See `upstream_flow_id`.
        downstream_flow_id: i64,
        /// When the step's first packet passed the upstream point, on that capture's clock.
        time_ns: i64,
        /// The packets that arrived, with data in MSS-sized segments.
        packets: i64,
        /// The least delay of those.
        delay_min_s: Option<f64>,
        /// Their mean delay.
        delay_mean_s: Option<f64>,
        /// Their largest delay.
        delay_max_s: Option<f64>,
        /// As in `legs`.
        lost_segments: i64,
        /// As in `legs`.
        reordered_segments: i64,
        /// As in `legs`.
        duplicated_segments: i64,
        /// As in `legs`.
        ecn_marked_segments: i64,
    }
}

table! {
    /// One row for each packet that a leg lost, or each run of lost segments in an offloaded
    /// packet.
    LegLossRow in "leg_losses" {
        /// The leg, as in `legs`.
        upstream_flow_id: i64,
        /// See `upstream_flow_id`.
        downstream_flow_id: i64,
        /// Wireshark's frame number in the upstream capture.
        frame: i64,
        /// When it passed the upstream point, on that capture's clock.
        time_ns: i64,
        /// `data`, `syn`, or `ack` for any other packet with no payload.
        kind: &'static str,
        /// For data, how many segments the leg had carried before it.
        segments_before: Option<i64>,
        /// For data, the MSS-sized segments that were lost.
        segments: Option<i64>,
    }
}

table! {
    /// What lies between two capture points, as measured from the packets that went in and came
    /// out. Transfers between the same two hosts at the same time are measured together.
    LegElementRow in "leg_elements" {
        /// The leg, as in `legs`.
        upstream_flow_id: i64,
        /// See `upstream_flow_id`.
        downstream_flow_id: i64,
        /// `link`, `shaper`, any other `queue` that overflowed, `policer`, `ack_pacing`,
        /// `batching`, `timed` (a mix that shuffles batches), `stop_and_go` (a mix with an
        /// exponential delay), or any other `reordering`.
        kind: &'static str,
        /// The flows that were measured together.
        flows: i64,
        /// The packets on which the estimate rests.
        samples: i64,
        /// Its rate in payload. For `ack_pacing`, that of the data which the ACKs acknowledge. NULL
        /// if only its range is known.
        rate_bps: Option<f64>,
        /// Low end of the rate's 95% interval.
        rate_low_bps: Option<f64>,
        /// High end of that interval.
        rate_high_bps: Option<f64>,
        /// The rate with IP and TCP headers, which is how most devices count.
        ip_rate_bps: Option<f64>,
        /// The size of a policer's or a shaper's token bucket, in payload.
        burst_bytes: Option<f64>,
        /// The length at which a link's or a shaper's queue overflowed; NULL if it did not, or
        /// if it let bursts far beyond that through, as CoDel does.
        buffer_segments: Option<f64>,
        /// The share of the leg's lost segments that it dropped.
        loss_share: Option<f64>,
        /// The share of the leg's episodes of loss that it began. Eight segments arrive between
        /// two.
        episode_share: Option<f64>,
        /// The interval of a `timed` mix or of `batching`, a `stop_and_go` mix's mean delay, the
        /// mean time by which other `reordering` made packets late, or the wait at which a queue
        /// overflowed. NULL if only its range is known.
        delay_s: Option<f64>,
        /// Low end of that one's 95% interval.
        delay_low_s: Option<f64>,
        /// High end of that interval.
        delay_high_s: Option<f64>,
    }
}
