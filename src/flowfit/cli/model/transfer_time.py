"""The model of transfer times."""

from typing import Any

import click

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command

_SHARES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


@model_command("transfer-time")
@options.whole("--segments", "The transfer's size.", 1024)
@options.needed("--p", "The chance that a run of losses starts at a packet.")
@options.number(
    "--q",
    "The chance that the run continues at the next packet. By default p, for independent losses; 1"
    " loses the rest of the window (drop-tail).",
)
@options.number("--ack-loss", "The chance that an ACK is lost.", 0)
@options.number(
    "--pseudo-ack-loss", "The chance that an ACK arrives but does not increase cwnd.", 0
)
@click.option("--delayed-acks/--no-delayed-acks", default=True, help="One ACK for two packets.")
@options.whole("--initial-window-segments", "The initial congestion window.", 1)
@options.whole("--initial-ssthresh-segments", "The first slow-start threshold.", 42)
@options.whole("--max-window-segments", "The receiver's window.", 24)
@options.whole("--timeout-rounds", "The first retransmission timeout, in round trips.", 4)
@options.whole("--trials", "The number of transfers to sample.", 10_000)
@options.whole("--seed", "The seed of the sample.", 1)
@click.option(
    "--no-sampling",
    is_flag=True,
    help="Compute the distribution instead of sampling it. Needs --q 1.",
)
def transfer_time_(
    segments: int, p: float, q: float | None, trials: int, seed: int, no_sampling: bool, **rest: Any
) -> Results:
    """A transfer's round trips (Mitzenmacher and Rajaraman)."""
    from flowfit.models import transfer_time as model

    loss = model.Loss(p, p if q is None else q, rest.pop("ack_loss"), rest.pop("pseudo_ack_loss"))
    reno, sampled = model.Reno(**rest), {}
    if no_sampling:
        if loss != model.Loss.drop_tail(p):
            raise ValueError("no_sampling is for Drop-Tail loss of data alone, which is --q 1")
        rounds = model.drop_tail_distribution(segments, p, reno)
    else:
        transfers = model.sample(segments, loss, reno, trials, seed)
        rounds = transfers.distribution
        sampled = {
            "mean_timeouts": transfers.timeouts.mean(),
            "loss_rate": transfers.loss_rate,
            "correction_factor": model.correction_factor(segments, loss, reno, trials, seed),
        }
    normal = rounds.normal()
    return {
        "mean_rounds": rounds.mean,
        "sd_rounds": rounds.sd,
        **sampled,
        "distance_from_normal": rounds.distance(normal),
        "quantiles": [
            {
                "share": share,
                "rounds": rounds.quantile(share),
                "rounds_if_normal": normal.quantile(share),
            }
            for share in _SHARES
        ],
    }
