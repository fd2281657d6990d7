"""The tables of models applied to flows and to groups of them."""

from flowfit.analysis.schema.columns import PATH, TEXT, Columns, Declaration

_FLOW = ("flow_id", "BIGINT", "The flow.")
_MEASURED = ("measured_bps", "DOUBLE", "The flow's `goodput_bps`.")
_LABEL = ("label", TEXT, "A column of the sample sheet.")
_METRIC = (
    "metric",
    TEXT,
    (
        "A column of `flows`: `goodput_bps`, `transfer_time_s`, `unique_bytes`, `rtt_min_s`,"
        " `rtt_median_s`, `loss_rate` or `reorder_ratio`, for which `path_reorder_ratio` is taken."
    ),
)
_WITHIN = (
    "within",
    TEXT,
    (
        "With `compare.crossed`, the other columns' values to which the row is limited, as in `site"
        " = north`. NULL for the row over all of them."
    ),
)

#: The columns that the diagnosis adds to the engine's tables.
ADDED: dict[str, Columns] = {
    "flows": [
        ("limit_evidence", TEXT, "The evidence for `limited_by`, in a sentence."),
        (
            "root_cause",
            TEXT,
            (
                "The cause whose cure would save the most time, as in `time_spent`. It is the"
                " connection's, unless both directions carry a bulk transfer at once. NULL with no"
                " data."
            ),
        ),
        (
            "path_position",
            "BIGINT",
            (
                "Its capture point's position along the path, from 1 for the nearest to the sender."
                " NULL unless the flow is at an end of one of the `legs`."
            ),
        ),
        (
            "path_reorder_ratio",
            "DOUBLE",
            (
                "`reorder_ratio` at the last point at which its transfer was captured. NULL if that"
                " is at the sender, where no reordering shows."
            ),
        ),
    ],
    "rounds": [("limited_by", TEXT, "What limited this round trip, as in `flows`.")],
}
#: They go last, or before this column, which came later. A released column keeps its place.
ADDED_BEFORE = {"flows": "transfer_id"}

DECLARED: list[Declaration] = [
    (
        "time_spent",
        "Each connection's time by cause. The rows add up to its `duration_s`.",
        [
            ("connection_id", "BIGINT", "The connection."),
            ("cause", TEXT, "One of those in docs/causes.md, or `unknown`."),
            ("duration_s", "DOUBLE", "The time that the cause took."),
            ("share", "DOUBLE", "That time as a share of the connection's duration."),
            ("is_root_cause", "BOOLEAN", "Whether removing this cause would save the most time."),
            (
                "evidence",
                TEXT,
                (
                    "The evidence in a sentence, with figures. A root cause has it unless no data"
                    " was sent. Another cause has it if it took 2% of the time or more, unless the"
                    " connection was small and met no trouble."
                ),
            ),
            ("frames", "BIGINT[]", "Wireshark's numbers for frames that show the cause."),
            (
                "confidence",
                TEXT,
                (
                    "`measured` if the packets show the cause itself, `inferred` if they fit it and"
                    " no other, or `uncertain`."
                ),
            ),
            ("doubt", TEXT, "If the cause is uncertain, what else fits and how to check."),
            (
                "upstream_flow_id",
                "BIGINT",
                (
                    "With the next column, the row of `legs` in which the cause lies. If only this"
                    " one is set, the cause lies beyond this flow's capture point."
                ),
            ),
            (
                "downstream_flow_id",
                "BIGINT",
                (
                    "If only this one is set, the cause lies before this flow's capture point. Both"
                    " are NULL for a cause in a host, and where the captures do not show the place."
                ),
            ),
        ],
    ),
    (
        "limits",
        (
            "How long each flow spent under each limit: `time_spent` by kind of cause, without the "
            "handshake."
        ),
        [
            _FLOW,
            ("limited_by", TEXT, "The limit, as in `flows`."),
            ("duration_s", "DOUBLE", "The time under that limit."),
            ("share", "DOUBLE", "That time as a share of the flow's time under all limits."),
        ],
    ),
    (
        "fits",
        (
            "Each model's parameters for each bulk flow (of `models.bulk_min_bytes` or more) and"
            " each group, or why it does not apply. docs/fitting.md lists them."
        ),
        [
            ("flow_id", "BIGINT", "The flow; NULL for a group, or for a model of your own."),
            ("label", TEXT, "For a group, the column of the sample sheet that makes it."),
            ("value", TEXT, "For a group, its value in that column."),
            (
                "model",
                TEXT,
                "`loss`, `transfer_time`, `mix` (reordering), `aimd` (how cwnd grows and shrinks),"
                " `bottleneck`, `policer`, `shaping`, or the name of your own model.",
            ),
            ("parameter", TEXT, "Its name, with its unit; NULL if the model does not apply."),
            ("estimate", "DOUBLE", "Its value, if that is a number."),
            ("ci_low", "DOUBLE", "Low end of the 95% interval, if it has one."),
            ("ci_high", "DOUBLE", "High end of that interval."),
            ("choice", TEXT, "Its value, if that is one of several kinds."),
            (
                "samples",
                "BIGINT",
                "How many observations the fit rests on: losses, window reductions, round trips or"
                " late packets, or a group's flows.",
            ),
            ("reason", TEXT, "Why the model does not apply, if it does not."),
        ],
    ),
    (
        "predictions",
        (
            "Each model's throughput for each bulk flow, beside the measured one. A smaller flow"
            " has rows for `cardwell` and `transfer_time` if its RTT and ACKs were seen."
        ),
        [
            _FLOW,
            (
                "model",
                TEXT,
                (
                    "`mathis`, `pftk`, `cardwell`, `cubic`, `shaping` (Wei), `transfer_time`"
                    " (Mitzenmacher), `mix` (Fu's model of reordering), `reordering` (flowfit's),"
                    " or the name of your own model."
                ),
            ),
            _MEASURED,
            (
                "predicted_bps",
                "DOUBLE",
                (
                    "The model's throughput; NULL if it does not apply. For a short flow, its"
                    " goodput with `predicted_s` in place of `measured_s`."
                ),
            ),
            (
                "ci_low_bps",
                "DOUBLE",
                "Low end of the 95% interval, which allows for random variation in the number of"
                " loss episodes.",
            ),
            ("ci_high_bps", "DOUBLE", "High end of that interval."),
            ("reason", TEXT, "Why the model does not apply, if it does not."),
            (
                "held_out_error",
                "DOUBLE",
                "The mean relative error in predicting each half of the flow from the other half's"
                " loss and RTT.",
            ),
            ("rank", "BIGINT", "Its place among the flow's models by that error, from 1."),
            (
                "transfer_segments",
                "BIGINT",
                (
                    "For a short flow, the size of its largest transfer, which is the most data"
                    " that it sent without a pause. This and the next three are NULL for a bulk"
                    " flow."
                ),
            ),
            (
                "first_flight_segments",
                "BIGINT",
                "The segments that the transfer sent in its first round trip.",
            ),
            (
                "measured_s",
                "DOUBLE",
                "The time from that transfer's first segment to its last ACK.",
            ),
            ("predicted_s", "DOUBLE", "The model's mean for that time."),
        ],
    ),
    (
        "halves",
        "The loss, RTT and goodput of each half of a bulk flow's round trips. The models are tested"
        " on these.",
        [
            _FLOW,
            ("half", "BIGINT", "1 or 2."),
            ("loss_episode_rate", "DOUBLE", "Its loss episodes over its sent segments."),
            ("rtt_s", "DOUBLE", "The median RTT of its rounds."),
            ("goodput_bps", "DOUBLE", "Its goodput."),
        ],
    ),
    (
        "remedies",
        (
            "The changes that would make each flow faster, and what each is predicted to bring."
            " They are for bulk flows and for connections of 0.1 s or more."
        ),
        [
            _FLOW,
            (
                "rank",
                "BIGINT",
                "Its place among the flow's remedies, from 1 for the root cause's cure.",
            ),
            ("remedy", TEXT, "One of those in docs/causes.md, such as `remove_loss`."),
            ("change", TEXT, "The remedy in words."),
            (
                "value",
                "DOUBLE",
                (
                    "The new setting: a duplicate-ACK threshold or a queue in packets, a window in"
                    " bytes, or a delay or RTT in seconds."
                ),
            ),
            _MEASURED,
            (
                "predicted_bps",
                "DOUBLE",
                "The goodput after the change, or a bound on it, in a transfer that lasts as long.",
            ),
            ("ci_low_bps", "DOUBLE", "Low end of its interval."),
            ("ci_high_bps", "DOUBLE", "High end; NULL if the capture shows no next limit."),
            (
                "bound",
                TEXT,
                (
                    "Set if the prediction is only a bound: `at_least` if the capture does not show"
                    " what would limit the flow next, or `at_most` if a limit that it cannot show"
                    " may be reached first."
                ),
            ),
            ("next_limit", TEXT, "What would limit the flow then."),
            (
                "speedup",
                "DOUBLE",
                (
                    "The connection's duration divided by its predicted duration after the change."
                    " `bound` applies to it too. NULL if the connection hung."
                ),
            ),
            ("speedup_low", "DOUBLE", "Low end of its interval."),
            ("speedup_high", "DOUBLE", "High end; NULL if the capture shows no next limit."),
            ("how", TEXT, "The socket option, sysctl or setting to change, or where to look."),
        ],
    ),
    (
        "samples",
        "The sample sheet: one row for each capture and column.",
        [
            ("capture", PATH, "The capture's `inputs.path`."),
            _LABEL,
            ("value", TEXT, "The capture's value in it."),
        ],
    ),
    (
        "groups",
        "The distribution of each metric over the bulk flows that share a label's value.",
        [
            _LABEL,
            ("value", TEXT, "The group's value in it."),
            _METRIC,
            ("captures", "BIGINT", "The captures that have such flows."),
            ("flows", "BIGINT", "The flows for which the metric is known."),
            ("mean", "DOUBLE", "Its mean."),
            *((f"p{n}", "DOUBLE", f"Its {n}th percentile.") for n in (10, 25)),
            ("median", "DOUBLE", "Its median."),
            *((f"p{n}", "DOUBLE", f"Its {n}th percentile.") for n in (75, 90)),
            ("ci_low", "DOUBLE", "Low end of the median's 95% bootstrap interval."),
            ("ci_high", "DOUBLE", "High end. Both are NULL with under three captures or flows."),
            _WITHIN,
        ],
    ),
    (
        "group_flows",
        "The flows that each group is made of.",
        [
            _LABEL,
            ("value", TEXT, "The group's value in it."),
            ("within", TEXT, "With `compare.crossed`, the flow's values in the other columns."),
            ("pair", TEXT, "With `compare.paired_by`, its value in that column."),
            _FLOW,
        ],
    ),
    (
        "differences",
        "Each group's median against that of its label's first value in the sample sheet.",
        [
            _LABEL,
            ("value", TEXT, "The group's value in it."),
            ("baseline", TEXT, "The value that it is compared with."),
            _METRIC,
            (
                "difference",
                "DOUBLE",
                "The group's median minus the baseline's, or the mean of that over the `pairs`.",
            ),
            (
                "ci_low",
                "DOUBLE",
                "Low end of its 95% interval: by the bootstrap, or for pairs by Student's t.",
            ),
            ("ci_high", "DOUBLE", "High end of that interval."),
            (
                "ratio",
                "DOUBLE",
                (
                    "The group's median over the baseline's, or the geometric mean of that over the"
                    " `pairs`."
                ),
            ),
            ("ratio_low", "DOUBLE", "Low end of its interval."),
            ("ratio_high", "DOUBLE", "High end of its interval."),
            _WITHIN,
            (
                "pairs",
                "BIGINT",
                "The values of `compare.paired_by` that both groups have; NULL if there are none.",
            ),
            (
                "interaction",
                "DOUBLE",
                (
                    "`ratio` divided by the `ratio` of the row in which the other columns have"
                    " their baseline values. It is 1 if the effect does not depend on those"
                    " columns."
                ),
            ),
            ("interaction_low", "DOUBLE", "Low end of its interval."),
            ("interaction_high", "DOUBLE", "High end of its interval."),
        ],
    ),
]
