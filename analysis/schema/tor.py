"""The tables of Tor's relays, paths and downloads. `tor_answers` has what is made of them."""

from flowfit.analysis.schema.columns import (
    CLIENT,
    PATH,
    TEXT,
    TEXT_LIST,
    WITH_ADDRESSES,
    WITHHELD,
    Columns,
    Declaration,
)

_DOCUMENT: Columns = [
    ("valid_after", "TIMESTAMPTZ", "When the consensus came into force; NULL for a list."),
    (
        "flavour",
        TEXT,
        "`ns` or `microdesc`; or in place of a consensus `v2` (one authority's status), "
        "`bandwidth` (a bandwidth file) or `list` (a CSV of relays).",
    ),
]
CONSENSUS_ID = ("consensus_id", TEXT, "Names the document, whichever file it came in.")
ORIGIN = ("origin", TEXT, "`lab`, `simulated` or `synthetic`; NULL for field data.")
DOWNLOAD_ID = ("download_id", "BIGINT", "Numbers the downloads in order of time, from 1.")
_CHANCE = "Chance of being picked as the {}, ignoring the other positions; NULL without a weight."
_RULE: Columns = [
    *_DOCUMENT,
    (
        "selection",
        TEXT,
        "How relays are picked: `uniform` (all equally likely), `paper` (Tor's 2007 rule, as in"
        " Algorithms 1 to 4 of Pries et al.) or `today` (Tor's current rule).",
    ),
    (
        "basis",
        TEXT,
        "The unit: `weight`, the consensus weight, or `advertised`, capacity in bit/s.",
    ),
]
_LENGTH = ("path_length", "BIGINT", "Relays in the path.")
MEASURED_BY: Columns = [
    ("client", CLIENT, "The name of the machine that measured."),
    (
        "server",
        TEXT,
        "`public`, or `onion` for an onion service, where `path` has only the client's side of the"
        " rendezvous.",
    ),
]
_LEAST = "The least `relays.{}` on the path; NULL if any is unknown."

DECLARED: list[Declaration] = [
    (
        "consensuses",
        "One row for each Tor consensus (the hourly list of relays), or other list of relays. A"
        " document that is given twice counts once, and different ones for one hour each have a"
        " row.",
        [
            *_DOCUMENT,
            ("source", PATH, "The `inputs.path` that it was read from."),
            ("consensus_method", "BIGINT", "The version of the authorities' voting rules."),
            ("entries", "BIGINT", "Relays listed."),
            ("relays", "BIGINT", "Relays listed as Running and Valid, or with no flags at all."),
            ("guards", "BIGINT", "Those of `relays` with the Guard flag."),
            ("exits", "BIGINT", "Those of `relays` with the Exit flag and not BadExit."),
            ("total_bandwidth", "BIGINT", "The sum of the consensus weights of `relays`."),
            ("described_relays", "BIGINT", "Those of `relays` with a descriptor among the inputs."),
            (
                "total_advertised_bps",
                "DOUBLE",
                "The sum of their advertised capacities; NULL if under 90% of them have one.",
            ),
            ("cc_alg", "BIGINT", "Its `cc_alg` parameter, if set: 2 is congestion control."),
            ("declared_origin", *ORIGIN[1:]),
            CONSENSUS_ID,
            (
                "is_cropped",
                "BOOLEAN",
                "A whole range of fingerprints is missing, so it lists only a part of the network.",
            ),
            ("relays_with_policy", "BIGINT", "Those of `relays` whose exit policy is known."),
        ],
    ),
    (
        "relays",
        "One row for each relay that a consensus lists.",
        [
            *_DOCUMENT,
            ("fingerprint", TEXT, "The relay's identity, as 40 hexadecimal digits."),
            ("nickname", TEXT, "The name that its operator chose."),
            # Addresses of relays are public, so their pseudonyms would give away prefixes.
            ("address", WITHHELD, "Its IPv4 address."),
            ("or_port", "BIGINT", "The port on which it takes Tor connections."),
            ("flags", TEXT_LIST, "Its flags, such as Guard, Exit and Fast."),
            (
                "consensus_weight",
                "BIGINT",
                "Its weight in path selection, which is not a capacity.",
            ),
            ("is_unmeasured", "BOOLEAN", "Fewer than three authorities measured it."),
            (
                "advertised_bps",
                "DOUBLE",
                "The least of the rate, burst and observed bandwidth in its server descriptor.",
            ),
            ("guard_probability", "DOUBLE", _CHANCE.format("guard")),
            ("middle_probability", "DOUBLE", _CHANCE.format("middle")),
            ("exit_probability", "DOUBLE", _CHANCE.format("exit")),
            (
                "rate_limit_bps",
                "DOUBLE",
                "Its configured limit: the lower of the rate and burst in its server descriptor.",
            ),
            ("scanned_bps", "DOUBLE", "In a bandwidth file, the mean of the scanner's downloads."),
            ("ipv6_address", WITHHELD, "Its IPv6 address."),
            ("exit_policy", TEXT, "The summary of its exit policy, as in `accept 80,443`."),
            CONSENSUS_ID,
        ],
    ),
    (
        "path_bounds",
        "The bandwidth of a path's slowest relay, called the bound because the path can be no"
        " faster (Pries et al., Lemma 1).",
        [
            *_RULE,
            _LENGTH,
            ("mean_bound", "DOUBLE", "The mean of the bound over all paths."),
            ("p10_bound", "DOUBLE", "Its 10th percentile."),
            ("p50_bound", "DOUBLE", "Its median."),
            ("p90_bound", "DOUBLE", "Its 90th percentile."),
            (
                "mean_standard_error",
                "DOUBLE",
                "An upper limit on the standard error of `mean_bound` if paths were sampled; 0 if"
                " the mean is exact.",
            ),
            CONSENSUS_ID,
        ],
    ),
    (
        "bound_percentiles",
        "The whole distribution of the bound in `path_bounds`, for the latest consensus of each"
        " origin.",
        [
            *_RULE,
            _LENGTH,
            ("percentile", "BIGINT", "From 1 to 99."),
            ("bound", "DOUBLE", "The bound that this many of 100 paths do not exceed."),
            CONSENSUS_ID,
        ],
    ),
    (
        "path_remedies",
        "Throughput under load against anonymity, for paths of three relays and each remedy of"
        " Pries et al., on the latest consensus of each origin.",
        [
            *_RULE,
            (
                "remedy",
                TEXT,
                "`none`; `top`, only the fastest relays; `fast_class` or `slow_class`, the circuits"
                " with and without the fastest relays when those are reserved; or `matched_middle`,"
                " a middle relay whose bandwidth matches the slower of the guard and the exit.",
            ),
            ("relay_share", "DOUBLE", "The share of the relays that it uses."),
            ("circuits", "BIGINT", "Active circuits in the whole network."),
            (
                "mean_bound",
                "DOUBLE",
                "The mean throughput of a circuit that shares its relays with no other.",
            ),
            ("mean_throughput", "DOUBLE", "The mean when all circuits share max-min fairly."),
            ("p10_throughput", "DOUBLE", "The 10th percentile of the same."),
            ("p50_throughput", "DOUBLE", "Its median."),
            (
                "entropy_bits",
                "DOUBLE",
                "How unpredictable a path is: the entropy of each position, summed.",
            ),
            (
                "both_ends_probability",
                "DOUBLE",
                "The chance that an adversary with `tor.adversary_share` of all bandwidth, in the"
                " relays that suit it best, holds both guard and exit.",
            ),
            CONSENSUS_ID,
        ],
    ),
    (
        "downloads",
        "One row for each download through Tor that Torperf, OnionPerf or the lab timed.",
        [
            ("started_at", "TIMESTAMPTZ", "When the client began to connect."),
            *MEASURED_BY,
            ("size_bytes", "BIGINT", "The size of the file."),
            ("path", TEXT_LIST, "The fingerprints of the circuit's relays, from the guard on."),
            _LENGTH,
            (
                "selection",
                TEXT,
                "In the lab `chosen`, `uniform` or `competing`; NULL if tor picked.",
            ),
            ("error", WITH_ADDRESSES, "Why it failed; NULL if it did not."),
            ("rtt_s", "DOUBLE", "From the request to the first byte of the answer."),
            ("duration_s", "DOUBLE", "From `started_at` to the last byte."),
            ("goodput_bps", "DOUBLE", "The size over the time from the request to the last byte."),
            ("steady_bps", "DOUBLE", "The rate over the second half; NULL below 200 kB."),
            ("tor_metrics_bps", "DOUBLE", "The rate from 0.5 to 1 MiB: Tor Metrics' old measure."),
            (
                "consensus_id",
                TEXT,
                "The consensus from the download's time, within `tor.consensus_within_h`.",
            ),
            ("min_weight", "BIGINT", _LEAST.format("consensus_weight")),
            ("min_advertised_bps", "DOUBLE", _LEAST.format("advertised_bps")),
            ("min_rate_limit_bps", "DOUBLE", _LEAST.format("rate_limit_bps")),
            (
                "window_cap_bps",
                "DOUBLE",
                "The most that Tor's fixed window allows: 500 cells per `rtt_s`.",
            ),
            (
                "predicted_bps",
                "DOUBLE",
                "The throughput by the row of `download_fits` with `is_best`, fitted on circuits"
                " with other slowest relays.",
            ),
            ORIGIN,
            ("source", PATH, "The `inputs.path` that it was read from."),
            DOWNLOAD_ID,
            ("last_mib_bps", "DOUBLE", "The rate from 4 to 5 MiB, as OnionPerf 0.9 times it."),
            (
                "is_filtered_out",
                "BOOLEAN",
                "OnionPerf's filters exclude its circuit, so no fit, forecast or total uses it.",
            ),
        ],
    ),
    (
        "relay_rtts",
        "One row for each round trip between two relays that Ting measured.",
        [
            (
                "measured_at",
                "TIMESTAMPTZ",
                "When it began, assuming that the file's times are in UTC.",
            ),
            ("fingerprint", TEXT, "One relay."),
            ("other_fingerprint", TEXT, "The other."),
            ("rtt_s", "DOUBLE", "Ting's estimate. It is a difference, so it can be just below 0."),
            ("source", PATH, "The `inputs.path` that it was read from."),
        ],
    ),
    (
        "download_fits",
        "Each model fitted to one client's downloads, as min(factor x bound ^ exponent,"
        " window_share x window_cap_bps), with its error on circuits that were left out of the fit."
        " The bound is the bandwidth of the path's slowest relay.",
        [
            *MEASURED_BY,
            ("measure", TEXT, "What is predicted: `steady_bps`, or else `goodput_bps`."),
            ("basis", TEXT, "The bound: the least `weight`, `advertised` or rate `limit`."),
            (
                "model",
                TEXT,
                "`bottleneck`, in proportion to the bound, as in Pries et al.; `power`, to a power"
                " of it; `window`, which adds `window_cap_bps`; or `constant`, which ignores the"
                " path.",
            ),
            ("downloads", "BIGINT", "Downloads that finished and have a bound above 0."),
            (
                "rank_correlation",
                "DOUBLE",
                "Spearman's rank correlation of the bound and the measure.",
            ),
            ("factor", "DOUBLE", "The factor, fitted on all of those downloads."),
            ("exponent", "DOUBLE", "1 unless the model is `power` or `constant`."),
            ("window_share", "DOUBLE", "NULL unless the model is `window`."),
            ("median_error", "DOUBLE", "The median of abs(predicted / measured - 1)."),
            ("p90_error", "DOUBLE", "Its 90th percentile."),
            ("max_error", "DOUBLE", "Its largest value."),
            ("is_best", "BOOLEAN", "It has the least median error of those that are forecasts."),
            ORIGIN,
            (
                "uses_own_rtt",
                "BOOLEAN",
                "It needs the download's own RTT, so it can explain a download afterwards but not"
                " forecast one.",
            ),
        ],
    ),
]
