"""A flow's diagnosis, fits and remedies in words, for the terminal and the report."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from flowfit import units

Row = Mapping[str, Any]

WIDTH = 100
ORIGINS = {"lab": "a lab recording", "simulated": "simulated", "synthetic": "synthetic"}
LIMITS = {
    "bottleneck": "the bottleneck link",
    "loss": "loss",
    "reordering": "reordering",
    "receiver_window": "the receiver's window",
    "application": "the application",
    "policer": "a policer",
    "slow_start": "slow start",
    "unknown": "something unknown",
}
#: The same as labels.
LIMIT_NAMES = {limit: limit.replace("_", " ") for limit in LIMITS}
ALGORITHMS = {"reno": "Reno", "cubic": "CUBIC", "bbr": "BBR", "other": "non-standard"}
MODELS = {
    "mathis": "Mathis",
    "pftk": "PFTK",
    "cardwell": "Cardwell",
    "cubic": "CUBIC",
    "shaping": "Wei",
    "transfer_time": "Mitzenmacher",
    "mix": "Fu",
    "reordering": "flowfit's mix model",
}
FITS = {
    "loss": "Loss",
    "transfer_time": "Transfer time",
    "mix": "Mix",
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
    "p": ("p {}", units.percent),
    "q": ("q {}", units.percent),
    "stretch_segments": ("for {} segments", _whole),
    "mean_rounds": ("modelled {} rounds", units.rounded),
    "measured_mean_rounds": ("measured {}", units.rounded),
    "correction_factor": ("correction factor {}", units.rounded),
    "distance": ("Kolmogorov distance {}", units.rounded),
    "mean_delay_s": ("mean delay {}", units.duration),
    "interval_s": ("interval {}", units.duration),
    "dupthresh": ("dupthresh {}", _whole),
    "mean_max_cwnd": ("window peaks at {} segments", units.rounded),
    "fu_mean_max_cwnd": ("Fu's model {}", units.rounded),
    "flowfit_mean_max_cwnd": ("flowfit's {}", units.rounded),
    "alpha": ("alpha {}", units.rounded),
    "beta": ("beta {}", units.rounded),
    "rate_bps": ("{}", units.rate),
    "buffer_segments": ("buffer {} segments", _whole),
    "burst_bytes": ("burst {}", _size),
    "clamp_bytes": ("window clamped to {}", _size),
    "pipe_segments": ("pipe {} segments", _whole),
    "case": ("Wei's case {}", _whole),
}
CHOICES = {
    "bernoulli": "Bernoulli",
    "correlated": "Correlated",
    "drop_tail": "Drop-Tail",
    "stop_and_go": "stop-and-go",
    "timed": "timed",
    "unknown": "kind unknown",
    "aggressive": "more aggressive than any standard sender",
    "packet_train": "by the spacing of bursts",
}


def endpoints(flow: Row) -> str:
    def end(address: str, port: int) -> str:
        return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"

    return f"{end(flow['src_ip'], flow['src_port'])} → {end(flow['dst_ip'], flow['dst_port'])}"


def parameter(fit: Row) -> str | None:
    """A row of `fits`, unless it is one of those that only the table has."""
    if fit["choice"] or fit["parameter"] not in PARAMETERS:
        return CHOICES.get(fit["choice"])
    words, form = PARAMETERS[fit["parameter"]]
    value = units.UNKNOWN if fit["estimate"] is None else form(fit["estimate"])
    return words.format(value) + interval(fit["ci_low"], fit["ci_high"], form)


def outcome(remedy: Row) -> str:
    """What a row of `remedies` is predicted to bring."""
    rate, high = remedy["predicted_bps"], remedy["ci_high_bps"]
    match remedy["bound"]:
        case "at_least":
            return f"at least {units.rate(rate)}; the capture does not show the next limit"
        case "at_most":
            most = f"about {units.rate(rate)} and " if units.rate(rate) != units.rate(high) else ""
            return (
                f"{most}at most {units.rate(high)}; a limit that the capture hides may come first"
            )
    limit = LIMITS[remedy["next_limit"]]
    return f"{predicted_rate(remedy)}, then limited by {limit}"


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


def of(flow: Row) -> str:
    """For a row of `flows` that has its rows of the other tables under their names."""
    lines = [
        textwrap.fill(line, WIDTH, subsequent_indent=" " * _hang(line)) for line in _lines(flow)
    ]
    return "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")


def _hang(line: str) -> int:
    """A wrapped line goes on under the text that follows its label."""
    return line.rfind("  ") + 2 if "  " in line else 0


def _lines(flow: Row) -> Iterator[str]:
    sender = ALGORITHMS.get(flow["congestion_control"])
    yield endpoints(flow)
    yield (
        f"{units.size(flow['unique_bytes'])} in {units.duration(flow['transfer_time_s'])}: "
        f"{units.rate(flow['goodput_bps'])}, with an RTT of {units.duration(flow['rtt_min_s'])}"
        + (f" and a {sender} sender." if sender else ".")
    )
    yield ""
    limits = sorted(flow["limits"], key=lambda row: -row["share"])
    shares = [f"{LIMITS[r['limited_by']]} {r['share']:.0%}" for r in limits if r["share"] >= 0.01]
    known = flow["limited_by"] != "unknown"
    yield f"Limited by {LIMITS[flow['limited_by']]}." if known else "The limit is unknown."
    yield f"  {flow['limit_evidence']}"
    if len(shares) > 1:
        yield f"  Time under each limit: {', '.join(shares)}."
    if flow["remedies"]:
        yield from ("", "What would help")
    for remedy in flow["remedies"]:
        change = remedy["change"]
        yield f"  {remedy['rank']}.  {change[0].upper()}{change[1:]}: {outcome(remedy)}."
    fitted = {
        title: [text for fit in flow["fits"] if fit["model"] == model and (text := parameter(fit))]
        for model, title in FITS.items()
    }
    if any(fitted.values()):
        yield from ("", "Fitted, with 95% intervals")
    yield from (f"  {title:<13}  {', '.join(texts)}" for title, texts in fitted.items() if texts)
    if ranked := sorted((r for r in flow["predictions"] if r["rank"]), key=lambda r: r["rank"]):
        yield from ("", "Models, by their error on the half of the flow that they had not seen")
    for row in ranked:
        rate, error = units.rate(row["predicted_bps"]), units.percent(row["held_out_error"])
        yield f"  {MODELS[row['model']]:<19}  {rate}, error {error}"
