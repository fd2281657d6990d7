"""The table that describes runs of scenarios. The engine declares those of what they did."""

from flowfit.analysis.schema.columns import RUN_CAPTURES, TEXT, Declaration

DECLARED: list[Declaration] = [
    (
        "runs",
        "One row for each run of a scenario. What really happened in it is in `transfers`,"
        " `elements` and `cwnd`.",
        [
            ("run_id", "BIGINT", "Unique, and the same when a simulated run is made again."),
            ("origin", TEXT, "`simulated` or `lab`."),
            ("name", TEXT, "The name of its sweep in the config, if it has one."),
            ("parameters", TEXT, "The value of each key that the sweep varies, as JSON."),
            ("seed", "BIGINT", "The seed of its random numbers."),
            ("scenario", TEXT, "The scenario with its defaults filled in, as JSON."),
            ("captures", RUN_CAPTURES, "Its captures, as in `inputs.path`, if they were kept."),
            ("kernel", TEXT, "For a lab run, the kernel that it ran on."),
            (
                "lateness_p99_s",
                "DOUBLE",
                "The 99th percentile of how far behind schedule the lab delivered packets.",
            ),
            ("lateness_max_s", "DOUBLE", "The maximum of that lateness."),
            ("spoiled", TEXT, "Why a busy machine spoiled a lab run; NULL if it did not."),
        ],
    ),
]
