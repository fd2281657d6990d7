"""The models of TCP through mixes."""

from dataclasses import asdict
from typing import Any

import click

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command

_LEAST_CHANCE_SHOWN = 1e-6


@model_command("mix")
@options.dupthresh
@options.number("--path-rtt-s", "The RTT without the mixes. Needed for the throughput.")
@options.mean_delay_s
@options.mixes
@options.acks_mixed
@options.mss_bytes
def mix_(dupthresh: int, mss_bytes: float, **path: Any) -> Results:
    """Reno's peak window if packets are shuffled (Fu et al.).

    A mix is an anonymity relay that delays and reorders packets to hide their timing, which
    triggers spurious fast retransmits. This model assumes that each whole window is shuffled. If
    each packet has its own random delay, `flowfit model reordering` is more accurate.

    The values follow the paper's formulas, except mean_max_cwnd_exact_counting, which counts
    duplicate ACKs as a real receiver sends them.
    """
    from flowfit.models import mix

    mean = mix.mean_max_cwnd(dupthresh)
    results: dict[str, Any] = {
        "dupthresh": dupthresh,
        "mean_max_cwnd": mean,
        **({"mean_max_cwnd_stated": mix.STATED_MEAN_MAX_CWND} if dupthresh == 3 else {}),
        "mean_max_cwnd_exact_counting": mix.mean_max_cwnd(dupthresh, "exact"),
        "mean_max_cwnd_bound": mix.mean_max_cwnd_bound(dupthresh),
    }
    if path["path_rtt_s"] is not None:
        rtt_s, variance = mix.round_trip(**path)
        results["rtt_s"] = rtt_s
        results["throughput_bps"] = mix.throughput_bps(
            mss_bytes=mss_bytes, rtt_s=rtt_s, mean_max_cwnd=mean, rtt_variance_s2=variance
        )
    results["distribution"] = [
        {"max_cwnd": window, "probability": chance}
        for window, chance in mix.max_cwnd_distribution(dupthresh).items()
        if chance >= _LEAST_CHANCE_SHOWN
    ]
    return results


@model_command("reordering")
@options.needed("--path-rtt-s", "The round trip without the mixes.")
@options.dupthresh
@options.mean_delay_s
@options.mixes
@options.acks_mixed
@options.number("--spacing-s", "The time to send a packet on the slowest link before the mix.", 0)
@options.number("--loss-rate", "The chance that a packet is really lost.", 0)
@options.rto_s
@options.mss_bytes
@click.option(
    "--limited-transmit", is_flag=True, help="Each duplicate ACK lets the sender send a new packet."
)
@click.option("--sack", is_flag=True, help="The sender has SACK.")
@click.option(
    "--byte-counting", is_flag=True, help="cwnd grows with the bytes acknowledged, not the ACKs."
)
def reordering_(
    path_rtt_s: float,
    dupthresh: int,
    mean_delay_s: float,
    mixes: int,
    mss_bytes: float,
    **path: Any,
) -> Results:
    """Reno's throughput when each packet is delayed at random.

    A stop-and-go mix, a kind of anonymity relay, delays packets in this way, and so reorders them.

    best_dupthresh is the lowest duplicate-ACK threshold, up to 1,000, that comes within 1% of the
    highest throughput. A higher threshold is always better unless there is real loss (--loss-rate)
    or a limit on the link's rate (--spacing-s).
    """
    from flowfit.models import mix, reordering
    from flowfit.models._checks import require_positive

    require_positive(mss_bytes=mss_bytes)
    path["delay"] = reordering.Delay.stop_and_go(mean_delay_s, mixes)
    path["rtt_s"], _ = mix.round_trip(
        path_rtt_s=path_rtt_s, mean_delay_s=mean_delay_s, mixes=mixes, acks_mixed=path["acks_mixed"]
    )
    state = reordering.steady_state(dupthresh=dupthresh, **path)
    best = reordering.best_dupthresh(**path)
    at_best = reordering.steady_state(dupthresh=best, **path)
    return {
        **asdict(state),
        "throughput_bps": 8 * mss_bytes * state.packets_per_s,
        "best_dupthresh": best,
        "best_throughput_bps": 8 * mss_bytes * at_best.packets_per_s,
    }
