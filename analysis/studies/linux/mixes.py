"""Does a mix still make TCP collapse, and does a higher dupthresh cure it?"""

from flowfit.analysis.studies._simulated import HEADER_BYTES
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim, Origin
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.linux import _sides
from flowfit.analysis.studies.linux._sides import ORIGINS, beside, carries_over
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
#: What Fu et al.'s sections 5.2 and 5.3 state, by dupthresh, and the rate of their link.
PAPER_PACKETS_PER_S, PAPER_LINK_PACKETS_PER_S = {3: 31.23, 192: 2440.9}, 2441.4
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

    def share(origin: Origin, stack: str, dupthresh: int = usual, whole: int = 100) -> Estimate:
        chosen = {"dupthresh": dupthresh} if stack == CLASSIC else {}
        rates = sides.values("goodput_bps", origin=origin, stack=stack, **chosen)
        packet_bytes = MIX_MSS + HEADER_BYTES + (0 if stack == CLASSIC else TIMESTAMP_BYTES)
        return estimates.mean(whole * rates * packet_bytes / MIX_MSS / LINK_BPS)

    def peak(origin: Origin) -> Estimate:
        return estimates.mean(
            sides.values("mean_max_cwnd_segments", origin=origin, dupthresh=usual)
        )

    for stack in STACKS:
        yield Claim(
            source=MIX_STUDY.paper,
            location="Fu et al., section 5.2",
            claim=carries_over(
                "Fu et al.", "a mix that reorders packets leaves TCP little of its link", stack
            ),
            quantity="Share of the link" + beside(share("simulated", stack, whole=1)),
            model=modelled[usual] / 100 if stack == CLASSIC else None,
            measured=share("measured", stack, whole=1),
            origin="measured",
            tolerance=rule.MUCH_LESS,
        )
    yield Claim(
        source=MIX_STUDY.paper,
        location="Fu et al., section 5.2",
        claim=carries_over(
            "Fu et al.", "behind a mix, the window peaks at 8.76 packets on average", CLASSIC
        ),
        quantity="Mean peak of cwnd at an RTT of 40 ms, which the paper leaves open"
        + beside(peak("simulated")),
        model=models[usual].mean_max_cwnd,
        measured=peak("measured"),
        origin="measured",
        tolerance=rule.measured(8.76),
    )
    yield Claim(
        source=MIX_STUDY.paper,
        location="Fu et al., section 5.3",
        claim=carries_over(
            "Fu et al.",
            f"behind a mix, TCP fills the link if it waits for {highest} duplicate ACKs before it "
            "retransmits",
            CLASSIC,
        ),
        quantity="Share of the link" + beside(share("simulated", CLASSIC, highest, whole=1)),
        model=modelled[highest] / 100,
        measured=share("measured", CLASSIC, highest, whole=1),
        origin="measured",
        tolerance=rule.SAME,
    )
    by_stack = [Series(None, "model", [CLASSIC], [modelled[usual]], "bars")]
    by_threshold = [Series(None, "model", THRESHOLDS, modelled.values())]
    for origin in ORIGINS:
        shares = [share(origin, stack) for stack in STACKS]
        by_stack.append(Series(None, origin, STACKS, shares, "bars"))
        shares = [share(origin, CLASSIC, dupthresh) for dupthresh in THRESHOLDS]
        by_threshold.append(Series(None, origin, THRESHOLDS, shares))
    stated = [100 * rate / PAPER_LINK_PACKETS_PER_S for rate in PAPER_PACKETS_PER_S.values()]
    by_stack.append(Series(None, "paper", [CLASSIC], stated[:1], "bars"))
    by_threshold.append(Series(None, "paper", PAPER_PACKETS_PER_S, stated))
    yield Plot(
        "mix",
        "One flow on a 10 Mbit/s link with an RTT of 40 ms, through a mix that holds each data "
        "packet and ACK for a random time of 5 ms on average. Nothing is dropped. The paper's "
        f"values are from ns-2, at an RTT that it does not give. {sides.provenance}",
        [
            Panel("", SHARE, by_stack, "Each sender"),
            Panel(
                "Duplicate ACK threshold (dupthresh)",
                SHARE,
                by_threshold,
                "Classic Reno",
                x_is_log=True,
            ),
        ],
    )
