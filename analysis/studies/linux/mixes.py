"""Does a mix still make TCP collapse, and does a higher dupthresh cure it?"""

from flowfit.analysis.studies._simulated import HEADER_BYTES
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, Origin, at_least, at_most, within
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.linux import _sides
from flowfit.analysis.studies.linux._sides import ORIGINS, beside
from flowfit.analysis.studies.linux.scenarios import (
    CLASSIC,
    LINK_BPS,
    LINK_DELAY_S,
    MIX_DELAY_S,
    MIX_MSS,
    STACKS,
    THRESHOLDS,
)
from flowfit.analysis.studies.mix import STUDY as MIX_STUDY
from flowfit.models import mix, reordering

LINK_PACKETS_PER_S = LINK_BPS / 8 / (MIX_MSS + HEADER_BYTES)
TIMESTAMP_BYTES = 12
SHARE = "Share of the link (%)"


def _model(dupthresh: int) -> reordering.SteadyState:
    rtt_s, _ = mix.round_trip(path_rtt_s=2 * LINK_DELAY_S, mean_delay_s=MIX_DELAY_S)
    return reordering.steady_state(
        delay=reordering.Delay.stop_and_go(MIX_DELAY_S, 1),
        rtt_s=rtt_s,
        dupthresh=dupthresh,
        spacing_s=1 / LINK_PACKETS_PER_S,
        rto_s=float(STACKS[CLASSIC]["min_rto_s"]),
    )


def collapse(run: Run) -> Findings:
    sides, usual, highest = _sides.load(run, "mix"), THRESHOLDS[0], THRESHOLDS[-1]
    models = {dupthresh: _model(dupthresh) for dupthresh in THRESHOLDS}
    modelled = {d: 100 * each.packets_per_s / LINK_PACKETS_PER_S for d, each in models.items()}

    def share(origin: Origin, stack: str, dupthresh: int = usual) -> Estimate:
        chosen = {"dupthresh": dupthresh} if stack == CLASSIC else {}
        rates = sides.values("goodput_bps", origin=origin, stack=stack, **chosen)
        packet_bytes = MIX_MSS + HEADER_BYTES + (0 if stack == CLASSIC else TIMESTAMP_BYTES)
        return estimates.mean(100 * rates * packet_bytes / MIX_MSS / LINK_BPS)

    def peak(origin: Origin) -> Estimate:
        return estimates.mean(
            sides.values("mean_max_cwnd_segments", origin=origin, dupthresh=usual)
        )

    for stack in STACKS:
        yield Claim(
            source=MIX_STUDY.paper,
            location="Fu et al., section 5.2",
            claim=f"Behind a mix, {stack} gets a small part of the link.",
            quantity="Percent of the link" + beside(share("simulated", stack)),
            paper=round(100 * 31.23 / 2441.4, 1),
            model=modelled[usual] if stack == CLASSIC else None,
            measured=share("measured", stack),
            origin="measured",
            tolerance=at_most(10),
        )
    yield Claim(
        source=MIX_STUDY.paper,
        location="Fu et al., section 5.2",
        claim="Classic Reno's window peaks at 8.76 segments on average.",
        quantity="Mean peak of cwnd" + beside(peak("simulated")),
        paper=8.76,
        model=models[usual].mean_max_cwnd,
        measured=peak("measured"),
        origin="measured",
        tolerance=within(0.15),
    )
    yield Claim(
        source=MIX_STUDY.paper,
        location="Fu et al., section 5.3",
        claim=f"A dupthresh of {highest} gives classic Reno the whole link.",
        quantity="Percent of the link" + beside(share("simulated", CLASSIC, highest)),
        paper=100,
        model=modelled[highest],
        measured=share("measured", CLASSIC, highest),
        origin="measured",
        tolerance=at_least(95),
    )
    by_stack = [Series(None, "model", [CLASSIC], [modelled[usual]], "bars")]
    by_threshold = [Series(None, "model", THRESHOLDS, modelled.values())]
    for origin in ORIGINS:
        shares = [share(origin, stack) for stack in STACKS]
        by_stack.append(Series(None, origin, STACKS, shares, "bars"))
        shares = [share(origin, CLASSIC, dupthresh) for dupthresh in THRESHOLDS]
        by_threshold.append(Series(None, origin, THRESHOLDS, shares))
    yield Plot(
        "mix",
        "One flow on a 10 Mbit/s link with an RTT of 40 ms, through a stop-and-go mix that holds "
        f"data and ACKs for 5 ms on average. Nothing is dropped. {sides.provenance}",
        [
            Panel("", SHARE, by_stack, "Each sender"),
            Panel("dupthresh", SHARE, by_threshold, "Classic Reno", x_is_log=True),
        ],
    )
