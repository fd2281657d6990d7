"""The tables that say why a Tor download was slow, what to expect and what a change brings."""

from flowfit.analysis.schema.columns import PATH, TEXT, WITHHELD, Columns, Declaration
from flowfit.analysis.schema.tor import CONSENSUS_ID, DOWNLOAD_ID, MEASURED_BY, ORIGIN

_SIZE = ("size_bytes", "BIGINT", "The size of the file.")
_CIRCUITS = (
    "circuits",
    "BIGINT",
    "The load: how many downloads are active at once in the whole network.",
)
_TIMED = (
    "measure",
    TEXT,
    "The time from the start to the `first_byte` or the `last_byte`; of the `response`, from the "
    "request to the last byte; or of the `transfer`, from the first byte to the last.",
)
_MODEL: Columns = [
    (
        "model",
        TEXT,
        "`sample`, the earlier times as they were; `weights`, which adds the path's least "
        "bandwidth; `circuit`, from RTTs, flow control and a fitted spread of rates; or `rtt`, "
        "which is a + b x RTT + c / least bandwidth.",
    ),
    (
        "uses_own_rtt",
        "BOOLEAN",
        "It needs the download's own RTT, so it can explain a download afterwards but not forecast"
        " one.",
    ),
]
_QUANTILES: Columns = [
    ("p10_s", "DOUBLE", "One in ten is faster."),
    ("p50_s", "DOUBLE", "The median."),
    ("p90_s", "DOUBLE", "One in ten is slower."),
]

DECLARED: list[Declaration] = [
    (
        "download_diagnoses",
        "Where each Tor download's time went, its root cause and its remedy. The seven phases add "
        "up to `downloads.duration_s`, and are NULL if it failed.",
        [
            DOWNLOAD_ID,
            ("circuit_s", "DOUBLE", "Waiting for a circuit; NULL if that is part of `connect_s`."),
            (
                "retry_s",
                "DOUBLE",
                "Attempts to connect that tor abandoned; NULL if the record does not show them.",
            ),
            ("connect_s", "DOUBLE", "Opening the stream, with an onion service's rendezvous."),
            ("answer_s", "DOUBLE", "From the request to the first byte."),
            (
                "ramp_s",
                "DOUBLE",
                "Lost while the rate ramped up; NULL if the record does not time each tenth of the"
                " file.",
            ),
            ("stall_s", "DOUBLE", "Lost in tenths of the file that took far longer than the rest."),
            ("steady_s", "DOUBLE", "The rest of the transfer."),
            ("retries", "BIGINT", "The attempts in `retry_s`."),
            (
                "window_use",
                "DOUBLE",
                "Its rate as a share of what Tor's window allows: the fixed window, or under"
                " congestion control one that grows at its slowest.",
            ),
            ("root_cause", TEXT, "The cause with the most time. docs/tor.md lists them."),
            ("root_cause_s", "DOUBLE", "That time."),
            ("confidence", TEXT, "`measured`, `inferred`, or `uncertain` if another cause fits."),
            ("evidence", TEXT, "The reason, in words."),
            ("remedy", TEXT, "The change that removes or shortens the root cause."),
            ("how", TEXT, "How to make it."),
            (
                "speedup",
                "DOUBLE",
                "At most how many times as fast the remedy would make the download, if nothing else"
                " changed.",
            ),
        ],
    ),
    (
        "download_forecasts",
        "The times to expect for each client, server and size. Each model is fitted to the earlier "
        "downloads and scored on the later ones. Those that failed do not count.",
        [
            *MEASURED_BY,
            ("source", PATH, "The `inputs.path` of tornettools' times, which have no `client`."),
            ORIGIN,
            ("hops", "BIGINT", "The relays in a path to a public server, unless they are three."),
            _SIZE,
            _TIMED,
            *_MODEL,
            *_QUANTILES,
            (
                "trained",
                "BIGINT",
                "The downloads that it was fitted to; 0 for a size that was not measured.",
            ),
            ("tested", "BIGINT", "The later downloads that it was tested on."),
            ("median_error", "DOUBLE", "On those, the median of abs(median / measured - 1)."),
            ("coverage", "DOUBLE", "The share of them from `p10_s` to `p90_s`; ideally 0.8."),
            (
                "quantile_loss",
                "DOUBLE",
                "The forecast's score, where lower is better: the mean pinball loss of the times'"
                " logarithms at the deciles.",
            ),
            (
                "is_best",
                "BOOLEAN",
                "It has the lowest `quantile_loss` of those with the same `uses_own_rtt`.",
            ),
        ],
    ),
    (
        "download_predictions",
        "For each later download that the models were tested on, the best forecast, and the best"
        " prediction that uses the download's own RTT.",
        [
            DOWNLOAD_ID,
            _TIMED,
            *_MODEL,
            *_QUANTILES,
            ("measured_s", "DOUBLE", "What it took."),
        ],
    ),
    (
        "download_percentiles",
        "Tor's performance from every source in one form: timed downloads, Tor Metrics' daily "
        "quartiles, and tornettools' real and simulated times.",
        [
            (
                "source",
                PATH,
                "The `inputs.path`; NULL for those made from `downloads` of three hops.",
            ),
            ORIGIN,
            ("day", "TIMESTAMPTZ", "The day of Tor Metrics' figure."),
            *MEASURED_BY,
            (
                "measure",
                TEXT,
                "`last_byte`, `response` (from the request to the last byte), `rtt`, "
                "`circuit_build`, `build_hop_1` to `build_hop_3`, or the rates `throughput` (from "
                "0.5 to 1 MiB, or as Tor Metrics timed it that day) and `last_mib`.",
            ),
            ("size_bytes", "BIGINT", "The size of the file, for `last_byte` and `response`."),
            ("samples", "BIGINT", "How many values there were, if that is known."),
            ("percentile", "BIGINT", "From 1 to 99; of Tor Metrics only 25, 50 and 75."),
            ("time_s", "DOUBLE", "The time at that percentile; NULL for a rate."),
            ("rate_bps", "DOUBLE", "The rate at that percentile; NULL for a time."),
        ],
    ),
    (
        "relay_bottlenecks",
        "Each relay's chance of being the bottleneck of a three-relay path, in the latest"
        " consensus, from sampled paths. A relay that no path had is left out.",
        [
            CONSENSUS_ID,
            ("fingerprint", TEXT, "The relay's identity."),
            ("nickname", TEXT, "Its name."),
            ("basis", TEXT, "The unit of `bandwidth`: `weight`, or `advertised` in bit/s."),
            ("bandwidth", "DOUBLE", "Its bandwidth, which its circuits share."),
            _CIRCUITS,
            ("path_probability", "DOUBLE", "The share of all paths that it is on."),
            ("bottleneck_probability", "DOUBLE", "The share on which it has the least bandwidth."),
            (
                "limiting_probability",
                "DOUBLE",
                "The share of paths whose rate it limits when `circuits` downloads are active.",
            ),
        ],
    ),
    (
        "load_forecasts",
        "Modelled times on the latest consensus, from the RTT, flow control and a download's fair"
        " share of its relays' bandwidth. Retries, stalls and the building of circuits are left"
        " out.",
        [
            CONSENSUS_ID,
            ("basis", TEXT, "`advertised` capacities, or each unit of `weight` treated as 1 kB/s."),
            _CIRCUITS,
            (
                "congestion_control",
                "BOOLEAN",
                "True for congestion control, false for the fixed windows used before tor 0.4.7.",
            ),
            ("median_rtt_s", "DOUBLE", "The circuits' median RTT to the server."),
            _TIMED,
            _SIZE,
            *_QUANTILES,
        ],
    ),
    (
        "what_ifs",
        "What each change in `tor.what_if` would bring to the latest consensus, under the same"
        " load.",
        [
            CONSENSUS_ID,
            ("what_if", "BIGINT", "Its place in `tor.what_if`, from 1."),
            ("change", TEXT, "The change in words."),
            ("basis", TEXT, "`advertised` capacities, or each unit of `weight` treated as 1 kB/s."),
            _CIRCUITS,
            (
                "quantity",
                TEXT,
                "`mean_bps`, `p10_bps` or `p50_bps` of a download's fair share of its relays'"
                " bandwidth; the median `last_byte_s`; or `both_ends_probability`, as in"
                " `path_remedies`.",
            ),
            ("size_bytes", "BIGINT", "The size of the file, for `last_byte_s`."),
            ("before", "DOUBLE", "Its value in the network as it is."),
            ("after", "DOUBLE", "Its value with the change."),
            ("ratio", "DOUBLE", "`after` divided by `before`."),
            (
                "ci_low",
                "DOUBLE",
                "Low end of the ratio's 95% interval, which covers only the random sampling of"
                " paths.",
            ),
            ("ci_high", "DOUBLE", "High end of that interval."),
        ],
    ),
    (
        "tor_connections",
        "The captured connections that have an end at a Tor relay's address and port.",
        [
            ("connection_id", "BIGINT", "As in `connections`."),
            # A relay's identity gives its address away.
            ("fingerprint", WITHHELD, "The relay's identity."),
            ("nickname", WITHHELD, "Its name."),
            CONSENSUS_ID,
            (
                "consensus_age_s",
                "DOUBLE",
                "The consensus's age at the connection's start; negative if the consensus is the"
                " later of the two.",
            ),
        ],
    ),
]
