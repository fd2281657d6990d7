"""Section 6: lost ACKs."""

from typing import Any

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, between
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.transfer_time._setup import (
    TIME,
    TIMEOUTS,
    Origin,
    Transfer,
    cdf_panel,
    corrected_distance,
    mean_ratio,
    model_claim,
)
from flowfit.models.transfer_time import Loss

ACK_LOSSES = [0, 0.01, 0.03, 0.05]


def family(p: float = 0.05, **changes: Any) -> dict[str, Transfer]:
    return {f"{a:.0%} of ACKs lost": Transfer(Loss(p, p, a), **changes) for a in ACK_LOSSES}


def added_percent(lossy: Any, plain: Any) -> Any:
    return 100 * (mean_ratio(lossy, plain) - 1)


def lost_acks(run: Run) -> Findings:
    cases: list[tuple[dict[str, Any], int, str]] = [
        ({"packets": 64}, 21, "Losing 5% of the ACKs adds 21% to the time of 64 packets."),
        ({}, 19, "Losing 5% of the ACKs adds 19% to the time of 1,024 packets."),
        ({"delayed_acks": False}, 12, "Without delayed ACKs, losing 5% of them adds 12%."),
    ]
    for changes, paper, claim in cases:
        plain, *_, lossy = family(**changes).values()
        yield model_claim(
            run,
            added_percent,
            lossy,
            plain,
            location="Section 6",
            claim=claim,
            quantity="Percent added, under 5% Bernoulli loss of data",
            paper=paper,
            tolerance=between(paper - 3, paper + 3),
        )
    plain, *_, lossy = family().values()
    yield model_claim(
        run,
        lambda lossy, plain: lossy[TIMEOUTS].mean(-1) / plain[TIMEOUTS].mean(-1),
        lossy,
        plain,
        location="Section 6",
        claim="Lost ACKs bring markedly more timeouts.",
        quantity="Timeouts with 5% of the ACKs lost, over those with none",
        paper=1,
        tolerance=at_least(1.1),
    )
    slowed, real, usual = (
        each.trials(run, "model") for each in (_pseudo(0.05, 0.05), lossy, plain)
    )
    yield Claim(
        location="Section 6",
        claim="The window's slower growth is only a small part of what lost ACKs cost.",
        quantity="Time added by pseudo-ACK loss, which only the model has, over that by real loss",
        figure="pseudo-ack-loss",
        paper=0,
        model=added_percent(slowed, usual) / added_percent(real, usual),
        measured=None,
        judged="model",
        tolerance=at_most(0.33),
    )
    yield Claim(
        location="Section 6",
        claim="One factor corrects for lost ACKs, as a first approximation.",
        quantity="Kolmogorov distance of the corrected distribution, with 5% of the ACKs lost",
        paper=0,
        model=corrected_distance(run, "model", lossy, plain),
        measured=corrected_distance(run, "simulated", lossy, plain),
        judged="model",
        tolerance=at_most(0.05),
    )
    yield model_claim(
        run,
        lambda lossy, plain: lossy[TIME].std(-1) / plain[TIME].std(-1) / mean_ratio(lossy, plain),
        lossy,
        plain,
        location="Section 6",
        claim="Lost ACKs lengthen the tails by more than they do the mean.",
        quantity="The corrected distribution's deviation, over that with no ACKs lost",
        paper=1,
        tolerance=at_least(1),
    )
    yield Plot(
        "lost-acks",
        "The paper's Figures 14, 15, 17 and 18, under 5% Bernoulli loss of data.",
        [
            cdf_panel(run, "64 packets", family(packets=64)),
            cdf_panel(run, "1,024 packets", family()),
            cdf_panel(run, "1,024 packets, corrected", family(), is_corrected=True),
            cdf_panel(run, "1,024 packets, no delayed ACKs", family(delayed_acks=False)),
        ],
    )
    yield Plot(
        "pseudo-ack-loss",
        "The paper's Figure 16. An ACK that is pseudo-lost arrives, but does not open the window, "
        "so it cannot cause a timeout.",
        [_added_time(run, p) for p in (0.02, 0.05, 0.08)],
    )


def _pseudo(p: float, share: float) -> Transfer:
    return Transfer(Loss(p, p, pseudo_ack_loss=share))


def _added_time(run: Run, p: float) -> Panel:
    def series(label: str, origin: Origin, transfers: list[Transfer]) -> Series:
        plain, *lossy = (transfer.trials(run, origin) for transfer in transfers)
        values = [
            added_percent(each, plain)
            if origin == "model"
            else estimates.bootstrap(added_percent, each, plain)
            for each in lossy
        ]
        return Series(label, origin, [100 * share for share in ACK_LOSSES], [0, *values])

    real = list(family(p).values())
    curves = [
        series("lost", "simulated", real),
        series("lost", "model", real),
        series("pseudo-lost", "model", [_pseudo(p, share) for share in ACK_LOSSES]),
    ]
    return Panel("ACKs (%)", "Added time (%)", curves, f"p = {p}")
