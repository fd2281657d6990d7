"""What origins, limits, models, fits and remedies are called, in the terminal and the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from flowfit.base import units
from flowfit.reports.phrases import listed

Row = Mapping[str, Any]

NOT_MEASURED = "\N{EN DASH}"
#: Data that does not declare an origin is taken to be from the field.
ORIGINS = ("field", "lab", "simulated", "synthetic")
#: How the others are marked.
ORIGIN_WORDS = {"lab": "lab recording", "simulated": "simulated", "synthetic": "synthetic"}
LIMITS = {
    "bottleneck": "the bottleneck link",
    "loss": "loss",
    "reordering": "reordering",
    "receiver_window": "the receiver's window",
    "application": "the application",
    "policer": "a policer",
    "slow_start": "slow start",
}
#: The same as labels.
LIMIT_NAMES = {limit: limit.replace("_", " ") for limit in [*LIMITS, "unknown"]}
CAUSES = {
    "link_full": "a full link",
    "cross_traffic": "other traffic",
    "ack_path": "queued ACKs",
    "shallow_buffer": "a short queue",
    "random_loss": "packet loss",
    "outage": "an outage",
    "mtu_black_hole": "an MTU black hole",
    "policer": "a policer",
    "reordering": "reordering",
    "receive_buffer": "the receive buffer",
    "no_window_scaling": "no window scaling",
    "rewritten_window": "a rewritten window",
    "slow_reader": "a slow reader",
    "send_buffer": "the send buffer",
    "application_window": "the application's window",
    "sender_rate": "the sender's own rate",
    "server_time": "waiting for the server",
    "client_time": "waiting for the client",
    "round_trips": "round trips",
    "nagle": "Nagle's algorithm",
    "slow_start": "slow start",
    "handshake": "the handshake",
    "tor_circuit": "Tor's circuits",
    "unknown": "unknown",
}
_CONFIDENCE = {
    "measured": "The packets show it directly.",
    "inferred": "This is inferred from the packets, and no other cause fits them.",
    "uncertain": "This is not certain.",
}
#: tor itself uses a consensus until a day after its three hours are over.
_FRESH_CONSENSUS_S = 27 * 3600
ALGORITHMS = {"reno": "Reno", "cubic": "CUBIC", "bbr": "BBR", "other": "non-standard"}
MODELS = {
    "mathis": "Mathis",
    "pftk": "PFTK",
    "cardwell": "Cardwell",
    "cubic": "CUBIC",
    "shaping": "Wei",
    "transfer_time": "Mitzenmacher",
    "mix": "Fu",
    "reordering": "flowfit-reordering",
}
FITS = {
    "loss": "Loss",
    "transfer_time": "Transfer time",
    "mix": "Reordering",
    "aimd": "Sender",
    "bottleneck": "Link",
    "policer": "Policer",
    "shaping": "Shaping",
}


def _whole(value: float) -> str:
    return f"{value:,.0f}"


def _size(value: float) -> str:
    return units.size(round(value))


#: Each parameter's words, with a place for its value, and the form of that.
PARAMETERS: dict[str, tuple[str, Callable[[float], str]]] = {
    "p": ("chance that a run of losses starts (p) {}", units.percent),
    "q": ("that it continues (q) {}", units.percent),
    "stretch_segments": ("for {} segments", _whole),
    "mean_rounds": ("modelled {} round trips", units.rounded),
    "measured_mean_rounds": ("measured {}", units.rounded),
    "correction_factor": ("ratio to the time under independent loss {}", units.rounded),
    "distance": ("largest gap between the two CDFs {}", units.rounded),
    "mean_delay_s": ("mean delay {}", units.duration),
    "interval_s": ("interval {}", units.duration),
    "dupthresh": ("duplicate-ACK threshold {}", _whole),
    "mean_max_cwnd": ("mean peak cwnd {} segments", units.rounded),
    "fu_mean_max_cwnd": ("by Fu's model {}", units.rounded),
    "flowfit_mean_max_cwnd": ("by flowfit's {}", units.rounded),
    "alpha": ("segments added to cwnd per RTT (alpha) {}", units.rounded),
    "beta": ("share of cwnd kept after a loss (beta) {}", units.rounded),
    "rate_bps": ("{}", units.rate),
    "buffer_segments": ("buffer {} segments", _whole),
    "burst_bytes": ("burst {}", _size),
    "clamp_bytes": ("window clamped to {}", _size),
    "ack_rate_bps": ("ACKs paced for {}", units.rate),
    "pipe_segments": ("bandwidth-delay product {} segments", _whole),
    "case": ("case {} of Wei's shaping model", _whole),
}
CHOICES = {
    "bernoulli": "independent losses (Bernoulli)",
    "correlated": "losses in runs (correlated)",
    "drop_tail": "each loss takes the rest of its window (drop-tail)",
    "stop_and_go": "each packet is delayed at random (a stop-and-go mix)",
    "timed": "packets are held and released in shuffled batches (a timed mix)",
    "aggressive": "more aggressive than any standard sender",
    "ack_pacing": "the ACKs are spaced out",
    "legs": "from captures on both sides",
    "tcr": "the receive window is rewritten (TCP rate control)",
    "packet_train": "from the spacing of back-to-back packets",
}


def of_origin(origin: str, noun: str) -> str:
    """As in "simulated capture". Whatever comes from the lab is a recording."""
    return ORIGIN_WORDS[origin] if origin == "lab" else f"{origin} {noun}"


def captures_of(origin: str) -> str:
    return f"the {of_origin(origin, 'capture')}s"


def origins_among(origins: Iterable[str]) -> list[str]:
    """Each once, with the most real first."""
    present = set(origins)
    return [origin for origin in ORIGINS if origin in present]


def sole_origin(origins: Iterable[str]) -> str:
    """For a figure that tells several apart by itself."""
    first, *others = dict.fromkeys(origins)
    return "" if others else first


def model(name: str) -> str:
    """A user's own goes by its function's name."""
    return MODELS.get(name, name)


def in_order(models: Iterable[str]) -> list[str]:
    """Each once, with flowfit's first."""
    present = set(models)
    return [name for name in MODELS if name in present] + sorted(present - set(MODELS))


def cell(value: Any, form: Callable[[Any], str]) -> str:
    """For a table."""
    return NOT_MEASURED if value is None else form(value)


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path or URL without the folders that all share."""
    parts = {path: path.split("/") for path in paths}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {path: "/".join(each[shared:]) for path, each in parts.items()}


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def endpoints(flow: Row) -> str:
    return " → ".join(endpoint(flow[f"{end}_ip"], flow[f"{end}_port"]) for end in ("src", "dst"))


def ends(connection: Row) -> tuple[str, str]:
    """The client and the server of a row of `connections`."""
    client, server = (
        endpoint(connection[f"{end}_ip"], connection[f"{end}_port"]) for end in ("client", "server")
    )
    return client, server


def relay(row: Row) -> str:
    """A sentence on a row of `tor_connections`, whose relay may be withheld."""
    named = f"the Tor relay {row['nickname']} ({row['fingerprint']})"
    said = f"One end is {named if row['fingerprint'] else 'a Tor relay'}"
    if (age_s := row["consensus_age_s"]) is None:
        return f"{said}."
    doubt = ", so the address may have belonged to another host" * (abs(age_s) > _FRESH_CONSENSUS_S)
    when = f"{units.span(abs(age_s))} {'before' if age_s >= 0 else 'after'} the connection"
    return f"{said}, according to a Tor consensus from {when}{doubt}."


def ending(connection: Row) -> str:
    """A sentence on a row of `connections`, if it did not end well."""
    hung = f"It hung for its last {units.duration(connection['stalled_s'])}" * bool(
        connection["stalled_s"]
    )
    if connection["outcome"] == "reset":
        return f"{hung}, and was then reset." if hung else "It ended with a reset."
    return hung and f"{hung}."


def root_cause(spent: Row, place: str = "") -> str:
    """Of the row of `time_spent` that is the root cause, which may lie in a known `place`."""
    if spent["cause"] == "unknown":
        return "The capture does not show the root cause."
    cause = CAUSES[spent["cause"]] + f", {place}" * bool(place)
    return f"Root cause: {cause}. {confidence(spent)}".strip()


def confidence(spent: Row) -> str:
    return _CONFIDENCE.get(spent["confidence"], "")


def evidence(spent: Row, capture: str = "") -> str:
    """What a row of `time_spent` says, with its frames and its doubt. Where there are several
    captures, it names the one that has the frames."""
    return " ".join(
        filter(None, [spent["evidence"], see(spent["frames"], capture), spent["doubt"]])
    )


def see(frames: Sequence[int] | None, capture: str = "") -> str:
    if not frames:
        return ""
    where = f" in {capture}" * bool(capture)
    return f"See {'frames' if len(frames) > 1 else 'frame'} {listed(map(str, frames))}{where}."


def gain(remedy: Row) -> str:
    """How much sooner a row of `remedies` would have the connection finish."""

    def times(speedup: float) -> str:
        return (
            f"{speedup:,.0f}"
            if speedup >= 10
            else f"{speedup:.2f}"
            if speedup < 1.095
            else f"{speedup:.1f}"
        )

    speedup, low, high = (remedy[f"speedup{end}"] for end in ("", "_low", "_high"))
    if speedup is None:
        return "the connection hung, so no speedup can be given"
    match remedy["bound"]:
        case "at_least" if speedup < 1.05:
            return "the capture does not show how much faster it would be"
        case "at_least":
            return (
                f"at least {times(speedup)} times as fast; the capture does not show the next limit"
            )
        case "at_most":
            return f"up to {times(speedup)} times as fast, unless another limit comes first"
    return f"{times(speedup)} times as fast{interval(low, high, times)}{_then(remedy)}"


def _then(remedy: Row) -> str:
    limit = remedy["next_limit"]
    return f", then limited by {LIMITS[limit]}" if limit and limit != "unknown" else ""


def fitted(fits: Iterable[Row]) -> dict[str, str]:
    """Rows of `fits` as each model's title and its parameters, if it has any to show."""
    places = {name: place for place, name in enumerate(["kind", *PARAMETERS])}
    rows = sorted(fits, key=lambda fit: places.get(fit["parameter"], len(places)))
    texts: dict[str, list[str]] = {name: [] for name in FITS}
    # Any path has a pipe, and a case in Wei's model. They say something only of a shaped one.
    is_shaped = any(fit["model"] == "shaping" and fit["parameter"] == "scheme" for fit in rows)
    for fit in rows:
        if (is_shaped or fit["model"] != "shaping") and (text := _parameter(fit)):
            texts[fit["model"]].append(text)
    return {FITS[name]: ", ".join(parts) for name, parts in texts.items() if parts}


def _parameter(fit: Row) -> str | None:
    """A row of `fits`, unless it is one of those that only the table has."""
    if fit["estimate"] is None or fit["parameter"] not in PARAMETERS:
        return CHOICES.get(fit["choice"])
    words, form = PARAMETERS[fit["parameter"]]
    return words.format(form(fit["estimate"])) + interval(fit["ci_low"], fit["ci_high"], form)


def goodput(remedy: Row) -> str:
    """What a row of `remedies` is predicted to bring."""
    bound = {"at_least": "at least", "at_most": "up to"}.get(remedy["bound"])
    return f"{bound} {units.rate(remedy['predicted_bps'])}" if bound else predicted_rate(remedy)


def predicted_rate(row: Row) -> str:
    """Of a row of `remedies` or `predictions`, with its interval."""
    spread = interval(row["ci_low_bps"], row["ci_high_bps"], units.rate)
    return units.rate(row["predicted_bps"]) + spread


def interval(low: float | None, high: float | None, form: Callable[[float], str]) -> str:
    if low is None or high is None or form(low) == form(high):
        return ""
    space = "\N{NO-BREAK SPACE}"
    unit = form(high).partition(space)[2]
    return f" ({form(low).removesuffix(space + unit) if unit else form(low)} to {form(high)})"
