"""Section 6: lost ACKs."""

from typing import Any

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.transfer_time._setup import (
    TIME,
    TIMEOUTS,
    Origin,
    Transfer,
    added_percent,
    cdf_panel,
    mean_ratio,
    model_claim,
    shape_claim,
)
from flowfit.models.transfer_time import Loss

ACK_LOSSES = [0, 0.01, 0.03, 0.05]
#: What the paper finds that 5% of lost ACKs add to the time of 1,024 packets, at p = 0.05.
STATED_PERCENT = 19


def family(p: float = 0.05, **changes: Any) -> dict[str, Transfer]:
    return {f"{a:.0%} of ACKs lost": Transfer(Loss(p, p, a), **changes) for a in ACK_LOSSES}


def lost_acks(run: Run) -> Findings:
    cases: list[tuple[dict[str, Any], int, str]] = [
        ({"packets": 64}, 21, "Losing 5% of the ACKs adds 21% to the time of 64 packets."),
        ({}, STATED_PERCENT, "Losing 5% of the ACKs adds 19% to the time of 1,024 packets."),
        (
            {"delayed_acks": False},
            12,
            "Without delayed ACKs, losing 5% of them adds 12% to the time.",
        ),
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
            tolerance=rule.measured(paper),
        )
    plain, *_, lossy = family().values()
    yield model_claim(
        run,
        lambda lossy, plain: lossy[TIMEOUTS].mean(-1) / plain[TIMEOUTS].mean(-1),
        lossy,
        plain,
        location="Section 6",
        claim="Lost ACKs cause more timeouts.",
        quantity="Timeouts with 5% of the ACKs lost, divided by those with none lost",
        tolerance=rule.MORE,
    )
    yield Claim(
        location="Section 6",
        claim="The window's slower growth is only a small part of what lost ACKs cost.",
        quantity="Time added if 5% of the ACKs arrive but do not open the window, divided by the "
        "time added if they are lost",
        figure="pseudo-ack-loss",
        model=estimates.bootstrap(
            lambda slowed, real, usual: added_percent(slowed, usual) / added_percent(real, usual),
            *(each.trials(run, "model") for each in (_pseudo(0.05, 0.05), lossy, plain)),
        ),
        judged="model",
        tolerance=rule.MUCH_LESS,
    )
    yield shape_claim(
        run,
        lossy,
        plain,
        location="Section 6",
        claim="One correction factor accounts for lost ACKs, as a first approximation.",
        quantity="Kolmogorov distance between the corrected times with 5% of the ACKs lost and the "
        "times with none lost",
    )
    yield model_claim(
        run,
        lambda lossy, plain: lossy[TIME].std(-1) / plain[TIME].std(-1) / mean_ratio(lossy, plain),
        lossy,
        plain,
        location="Section 6",
        claim="Lost ACKs widen the distribution of the time by more than they raise its mean.",
        quantity="Standard deviation of the corrected times, divided by that with no ACKs lost",
        tolerance=rule.MORE,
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
        values = [estimates.bootstrap(added_percent, each, plain) for each in lossy]
        return Series(label, origin, [100 * share for share in ACK_LOSSES], [0, *values])

    real = list(family(p).values())
    curves = [
        series("lost", "simulated", real),
        series("lost", "model", real),
        series("pseudo-lost", "model", [_pseudo(p, share) for share in ACK_LOSSES]),
    ]
    if p == 0.05:
        curves.append(Series("lost", "paper", [5], [STATED_PERCENT]))
    return Panel("ACKs affected (%)", "Added time (%)", curves, f"p = {p}")
