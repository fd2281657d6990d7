"""Does PostACK still save the gateway's buffer, and beat TCR under loss?"""

from functools import partial

from flowfit.analysis.studies._simulated import HEADER_BYTES, Floats
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, Origin, at_least
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.linux import _sides
from flowfit.analysis.studies.linux._sides import GRID, ORIGINS, beside
from flowfit.analysis.studies.linux.scenarios import (
    CLASS_BPS,
    CLASSIC,
    SCHEMES,
    SHAPED_STACKS,
    WAN_LOSSES,
    WAN_RTT_S,
    WINDOW_BYTES,
)
from flowfit.analysis.studies.shaping import STUDY as SHAPING_STUDY
from flowfit.models import shaping

PACKET_BYTES = 1500
MSS = PACKET_BYTES - HEADER_BYTES
_MODELS: dict[str, shaping.Scheme] = {"PFQ": "pfq", "TCR": "tcr"}
_SCALABLE = "scalable PostACK"
_DRAWN = ("PFQ", "TCR", "PostACK")
_SETTING = "a class of 200 KB/s, with a WAN round trip of 50 ms and a receiver's window of 64 KiB"


def _scalable(value: Estimate | None) -> dict[str, Estimate]:
    return {_SCALABLE: value} if value else {}


def buffer(run: Run) -> Findings:
    sides = _sides.load(run, "buffer")
    pipe = shaping.pipe_segments(rate_bps=CLASS_BPS, wan_rtt_s=WAN_RTT_S, packet_bytes=PACKET_BYTES)
    model = partial(shaping.buffer_bytes, pipe_segments=pipe, window_segments=WINDOW_BYTES / MSS)

    def held_kb(origin: Origin, stack: str, scheme: str) -> float | None:
        if origin == "model":
            return model(scheme=_MODELS.get(scheme, "postack")) / 1000 if stack == CLASSIC else None
        held = sides.values("mean_buffer_bytes", origin=origin, stack=stack, scheme=scheme)
        return float(held.mean()) / 1000 if held.size else None

    def saved(origin: Origin, stack: str, kind: str = "PostACK") -> Estimate | None:
        acks, data = (held_kb(origin, stack, scheme) for scheme in (kind, "PFQ"))
        return Estimate(100 * (1 - acks / data)) if acks and data else None

    for stack in SHAPED_STACKS:
        modelled = saved("model", stack)
        yield Claim(
            source=SHAPING_STUDY.paper,
            location="Wei et al., section 3.1",
            claim=f"With {stack}, PostACK needs up to 96% less buffer than queuing the data.",
            quantity="Percent of PFQ's bytes saved" + beside(saved("simulated", stack)),
            paper=96,
            model=modelled.value if modelled else None,
            measured=saved("measured", stack),
            origin="measured",
            tolerance=at_least(90),
            other_settings=_scalable(saved("measured", stack, _SCALABLE)),
        )

    def bars(origin: Origin, stack: str) -> Series:
        return Series(
            None, origin, _DRAWN, [held_kb(origin, stack, each) for each in _DRAWN], "bars"
        )

    yield Plot(
        "buffer",
        f"What the gateway holds of one flow in {_SETTING}. {sides.provenance}",
        [
            Panel("", "Mean buffer (KB)", [bars(o, stack) for o in ("model", *ORIGINS)], stack)
            for stack in SHAPED_STACKS
        ],
    )


def wan_loss(run: Run) -> Findings:
    sides = _sides.load(run, "wan")

    def kb_per_s(origin: Origin, stack: str, scheme: str, loss: float) -> Floats:
        rates = sides.values("goodput_bps", origin=origin, stack=stack, loss=loss)
        return rates[list(SCHEMES).index(scheme) :: len(SCHEMES)] / 8000

    def modelled(scheme: str, loss: float) -> float:
        rate_bps = shaping.throughput_bps(
            scheme=_MODELS.get(scheme, "postack"),
            rate_bps=CLASS_BPS,
            wan_rtt_s=WAN_RTT_S,
            packet_bytes=PACKET_BYTES,
            loss_rate=loss,
        )
        return rate_bps * MSS / PACKET_BYTES / 8000

    def gain(origin: Origin, stack: str, kind: str = "PostACK") -> Estimate:
        ours, theirs = (kb_per_s(origin, stack, scheme, 0.01) for scheme in (kind, "TCR"))
        return estimates.ratio(ours, theirs)

    for stack in SHAPED_STACKS:
        yield Claim(
            source=SHAPING_STUDY.paper,
            location="Wei et al., section 5.2.2",
            claim=f"With {stack} and 1% loss, PostACK gains about 10% over TCR.",
            quantity="PostACK's goodput over TCR's" + beside(gain("simulated", stack)),
            paper=1.1,
            model=modelled("PostACK", 0.01) / modelled("TCR", 0.01) if stack == CLASSIC else None,
            measured=gain("measured", stack),
            origin="measured",
            tolerance=at_least(1.05),
            other_settings={_SCALABLE: gain("measured", stack, _SCALABLE)},
        )

    def curve(origin: Origin, stack: str, scheme: str) -> Series:
        rates = [
            modelled(scheme, p)
            if origin == "model"
            else estimates.mean(kb_per_s(origin, stack, scheme, p))
            for p in WAN_LOSSES
        ]
        return Series(scheme, origin, [100 * p for p in WAN_LOSSES], rates, "joined")

    panels = [
        Panel(
            "Loss in the WAN (%)",
            "Goodput (KB/s)",
            [curve(*side, s) for s in _DRAWN],
            title,
            x_is_log=True,
        )
        for title, side in GRID.items()
    ]
    yield Plot(
        "wan-loss",
        f"One flow in {_SETTING}. In the model, PostACK equals PFQ. {sides.provenance}",
        panels,
    )
