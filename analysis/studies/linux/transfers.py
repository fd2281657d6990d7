"""How do the times of a transfer spread under the three loss models?"""

import numpy as np

from flowfit.analysis.studies._simulated import Floats
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import percent_more
from flowfit.analysis.studies.framework.claims import Claim, Origin
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.linux import _sides
from flowfit.analysis.studies.linux._sides import GRID, beside, carries_over
from flowfit.analysis.studies.linux.scenarios import (
    CLASSIC,
    LOSS_MODELS,
    LOSS_P,
    ROUND_S,
    SHAPED_STACKS,
    TRANSFER_PACKETS,
)
from flowfit.analysis.studies.transfer_time import STUDY as TRANSFER_STUDY
from flowfit.models import transfer_time

SHARES = np.linspace(0.01, 0.99, 50)


def spread(run: Run) -> Findings:
    sides = _sides.load(run, "transfer")
    trials = {
        model: transfer_time.sample(
            TRANSFER_PACKETS, transfer_time.Loss(LOSS_P, q), trials=2000, seed=run.seed
        )
        for model, q in LOSS_MODELS.items()
    }

    def rounds(origin: Origin, stack: str, model: str) -> Floats:
        if origin == "model":
            return np.asarray(trials[model].rounds if stack == CLASSIC else [], float)
        return sides.values("transfer_time_s", origin=origin, stack=stack, model=model) / ROUND_S

    def longer(origin: Origin, stack: str) -> Estimate:
        bursts, plain = (rounds(origin, stack, model) for model in ("Drop-Tail", "Bernoulli"))
        return percent_more(estimates.ratio(bursts, plain))

    for stack in SHAPED_STACKS:
        yield Claim(
            source=TRANSFER_STUDY.paper,
            location="Mitzenmacher and Rajaraman, section 5",
            claim=carries_over(
                "Mitzenmacher and Rajaraman",
                "a transfer takes roughly 30% to 50% longer if each loss takes the rest of its "
                "round with it (Drop-Tail) than if losses are independent (Bernoulli)",
                stack,
            ),
            quantity="Percent longer on average, at a loss parameter of 2%"
            + beside(longer("simulated", stack)),
            model=longer("model", stack) if stack == CLASSIC else None,
            measured=longer("measured", stack),
            origin="measured",
            tolerance=rule.stated(30, 50),
        )
    panels = []
    for title, (origin, stack) in GRID.items():
        times = {model: np.quantile(rounds(origin, stack, model), SHARES) for model in LOSS_MODELS}
        curves = [Series(model, origin, each, SHARES, "line") for model, each in times.items()]
        panels.append(Panel("Time (round trips)", "Share finished", curves, title))
    yield Plot(
        "transfer-times",
        f"Transfers of {TRANSFER_PACKETS:,} packets with an RTT of 50 ms and a window of at most "
        "24. A packet is lost with a chance of 2%. If the one before it in the same round trip was "
        "lost, the chance is 2% (Bernoulli), 50% (correlated) or 100% (Drop-Tail). Each panel has "
        f"its own time axis. {sides.provenance}",
        panels,
    )
