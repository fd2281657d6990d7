"""The tables that only the report needs. A run with `--no-report` leaves them empty."""

from flowfit.analysis.schema.columns import PATH, TEXT, Declaration

DECLARED: list[Declaration] = [
    (
        "segments",
        "The time-sequence graph of each flow that has a page in the report. A long flow is "
        "thinned evenly, apart from a few close-ups. Empty after `--no-report`.",
        [
            ("flow_id", "BIGINT", "The flow whose data this is, or whose data is acknowledged."),
            ("frame", "BIGINT", "Wireshark's frame number."),
            ("time_ns", "BIGINT", "Timestamp as recorded, since the Unix epoch."),
            ("kind", TEXT, "`data`, `ack`, or `sack` for each of an ACK's SACK blocks."),
            ("offset_bytes", "BIGINT", "Where its bytes start, or the next that an ACK expects."),
            ("length_bytes", "BIGINT", "How many bytes; for an ACK its window, if that is known."),
            (
                "close_up",
                "BIGINT",
                "The number of the close-up that it is in: a span of a few round trips with every"
                " packet kept.",
            ),
        ],
    ),
    (
        "digests",
        "The hash of each local input that was used. Empty after `--no-report`.",
        [
            ("path", PATH, "The file's `inputs.path`."),
            (
                "sha256",
                TEXT,
                "The SHA-256 of the stored file, or of its archive, as `sha256sum` gives it.",
            ),
        ],
    ),
]
