//! What the diagnosis and the search for transfers read beside the public tables. These are
//! internal, and in no database.

use super::schema::table;

table! {
    /// A flow's time in consecutive parts, each of a round trip or more. The columns from
    /// `turn_s` to `stream_s` are the kinds of wait, and add up to the flow's own time in it.
    IntervalRow in "intervals" {
        /// The flow.
        flow_id: i64,
        /// When its first wait began.
        start_time_ns: i64,
        /// When its last wait ended.
        end_time_ns: i64,
        /// Its first data packet.
        frame: i64,
        /// See `Wait::Turn`, and so on.
        turn_s: f64,
        /// See `Wait`.
        think_s: f64,
        /// See `Wait`.
        unacked_s: f64,
        /// See `Wait`.
        pause_s: f64,
        /// See `Wait`.
        message_s: f64,
        /// See `Wait`.
        refill_s: f64,
        /// See `Wait`.
        nagle_s: f64,
        /// See `Wait`.
        window_s: f64,
        /// See `Wait`.
        zero_window_s: f64,
        /// See `Wait`.
        timer_s: f64,
        /// See `Wait`.
        silence_s: f64,
        /// See `Wait`.
        repair_s: f64,
        /// See `Wait`.
        ack_s: f64,
        /// See `Wait`.
        pace_s: f64,
        /// See `Wait`.
        stream_s: f64,
        /// How much of those is the other direction's time in the connection's account.
        overlap_s: f64,
        /// Times that the direction turned to this flow.
        turns: i64,
        /// Data packets.
        packets: i64,
        /// New data.
        sent_bytes: i64,
        /// Data sent again.
        retransmitted_bytes: i64,
        /// Data newly acknowledged, cumulatively or selectively.
        delivered_bytes: i64,
        /// The most that was in flight.
        flight_bytes: i64,
        /// The smallest window that an ACK offered, not scaled.
        window_min: Option<i64>,
        /// The largest.
        window_max: Option<i64>,
        /// The least time from a packet to its ACK.
        downstream_min_s: Option<f64>,
        /// The mean.
        downstream_s: Option<f64>,
        /// The least time from an ACK to the echo of its timestamp.
        upstream_min_s: Option<f64>,
        /// The mean.
        upstream_s: Option<f64>,
        /// The mean time at which data passed, since the first that had a timestamp.
        data_clock_s: Option<f64>,
        /// The mean of those timestamps, since the same packet.
        data_clock_ticks: Option<f64>,
        /// The same two for the ACKs.
        ack_clock_s: Option<f64>,
        /// See above.
        ack_clock_ticks: Option<f64>,
    }
}

table! {
    /// For each flow and kind of wait, how many there were, and the longest.
    WaitRow in "waits" {
        /// The flow.
        flow_id: i64,
        /// The kind, as the columns of `intervals` name it.
        kind: &'static str,
        /// How many.
        count: i64,
        /// The longest.
        longest_s: f64,
        /// The data packet before it.
        from_frame: i64,
        /// The packet that ended it.
        to_frame: i64,
        /// That packet's payload, if it shows a segment size below the handshake's.
        to_segment_bytes: Option<i64>,
    }
}

table! {
    /// A flow's first round, and each at which it entered or left slow start.
    PhaseRow in "phases" {
        /// The flow.
        flow_id: i64,
        /// When the round began.
        start_time_ns: i64,
        /// Whether it was in slow start.
        is_slow_start: bool,
    }
}

table! {
    /// Each run of timer waits or silences in which nothing was delivered.
    StallRow in "stalls" {
        /// The flow.
        flow_id: i64,
        /// When it began.
        start_time_ns: i64,
        /// The sum of its waits.
        duration_s: f64,
        /// The data packet before it.
        from_frame: i64,
        /// The packet that ended its last wait.
        to_frame: i64,
        /// The waits that a retransmission ended.
        retransmissions: i64,
        /// The data that had passed and was not acknowledged.
        outstanding_bytes: i64,
        /// The payload of the packet that ended its first wait.
        first_bytes: i64,
        /// That of the last.
        last_bytes: i64,
        /// That shows a smaller segment size than the data before it had.
        has_shrunk: bool,
    }
}

table! {
    /// The first holes that the receiver reported, with the state of the path at each.
    HoleRow in "holes" {
        /// The flow.
        flow_id: i64,
        /// When the report passed.
        time_ns: i64,
        /// Where the hole starts in the stream.
        offset_bytes: i64,
        /// All that had been delivered by then.
        delivered_bytes: i64,
        /// The latest time from a packet to its ACK.
        downstream_s: Option<f64>,
        /// The latest time from an ACK to the echo of its timestamp.
        upstream_s: Option<f64>,
        /// When the latest data passed, as in `intervals`.
        data_clock_s: Option<f64>,
        /// Its timestamp.
        data_clock_ticks: Option<f64>,
        /// The data before the hole in the same burst.
        burst_bytes: Option<i64>,
        /// The share of the recent data that came earlier than that in its own burst.
        burst_rank: Option<f64>,
    }
}

table! {
    /// A histogram of the rates at which a flow's data crossed the path over short spans.
    SpacingRow in "spacings" {
        /// The flow.
        flow_id: i64,
        /// An evenly spaced `train`, the `first` of those, or a `long` span of any spacing.
        scale: &'static str,
        /// The spans in this bin.
        spans: i64,
        /// The gaps between packets in them.
        gaps: i64,
        /// Their data.
        bytes: i64,
        /// Their time.
        time_s: f64,
    }
}

table! {
    /// A sample of each connection's packets, by which it is recognised at other capture points.
    LandmarkRow in "landmarks" {
        /// The flow.
        flow_id: i64,
        /// When it passed.
        time_ns: i64,
        /// Its sequence number.
        seq: i64,
        /// Its acknowledgement number.
        ack: Option<i64>,
        /// Its timestamps and IP id as one number; NULL if it has neither.
        header: Option<i64>,
        /// Its TTL or hop limit.
        ttl: i64,
        /// See `Segment::hop_digest`.
        hop: i64,
    }
}

table! {
    /// One row for each flow of a transfer that has several views. Those columns that `flows` has
    /// too replace its values, unless they are NULL.
    ViewpointRow in "viewpoints" {
        /// The flow.
        flow_id: i64,
        /// As in `flows`.
        transfer_id: i64,
        /// As in `flows`.
        is_primary: bool,
        /// As in `flows`.
        path_position: Option<i64>,
        /// As in `flows`.
        path_reorder_ratio: Option<f64>,
        /// As in `flows`.
        lost_segments: Option<i64>,
        /// As in `flows`.
        loss_rate: Option<f64>,
        /// How far its clock is ahead of that of this direction's first point.
        clock_ns: Option<i64>,
        /// It has the whole transfer, and the legs have all of its losses.
        is_spanned: bool,
        /// The first point is at the sender.
        from_sender: bool,
        /// The last point is at the receiver.
        to_receiver: bool,
    }
}
