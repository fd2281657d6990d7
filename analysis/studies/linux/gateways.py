"""Does PostACK still save the gateway's buffer, beat TCR under loss, and reach 750 Mbit/s?"""

from functools import partial

import polars as pl

from flowfit.analysis.studies._simulated import HEADER_BYTES, Floats
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import percent_more
from flowfit.analysis.studies.framework.claims import Claim, Origin
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.linux import _sides
from flowfit.analysis.studies.linux._sides import GRID, ORIGINS, beside, carries_over
from flowfit.analysis.studies.linux.scenarios import (
    CLASS_BPS,
    CLASSIC,
    FAST_CLASSES_BPS,
    FAST_FLOWS,
    FAST_RTT_S,
    SCHEMES,
    SHAPED_STACKS,
    STATED_LOSS,
    WAN_LOSSES,
    WAN_RTT_S,
    WINDOW_BYTES,
)
from flowfit.analysis.studies.shaping import STUDY as SHAPING_STUDY
from flowfit.models import shaping

PACKET_BYTES = 1500
MSS = PACKET_BYTES - HEADER_BYTES
_MODELS: dict[str, shaping.Scheme] = {"PFQ": "pfq", "TCR": "tcr"}
#: The payload of a full packet that has timestamps.
_LINUX_MSS = 1448
_SCALABLE = "scalable PostACK"
_DRAWN = ("PFQ", "TCR", "PostACK")
_SETTING = "a class of 200 KB/s, with a WAN round trip of 50 ms and a receiver's window of 64 KiB"


def buffer(run: Run) -> Findings:
    sides = _sides.load(run, "buffer")
    pipe = shaping.pipe_segments(rate_bps=CLASS_BPS, wan_rtt_s=WAN_RTT_S, packet_bytes=PACKET_BYTES)
    model = partial(shaping.buffer_bytes, pipe_segments=pipe, window_segments=WINDOW_BYTES / MSS)

    modelled_kb = {s: model(scheme=_MODELS.get(s, "postack")) / 1000 for s in _DRAWN}

    def held_kb(origin: Origin, stack: str, scheme: str) -> Floats:
        return sides.values("mean_buffer_bytes", origin=origin, stack=stack, scheme=scheme) / 1000

    def saved(origin: Origin, stack: str, kind: str = "PostACK") -> Estimate:
        return estimates.bootstrap(
            lambda acks, data: 100 * (1 - acks.mean(axis=-1) / data.mean(axis=-1)),
            *(held_kb(origin, stack, scheme) for scheme in (kind, "PFQ")),
        )

    modelled = 100 * (1 - modelled_kb["PostACK"] / modelled_kb["PFQ"])
    for stack in SHAPED_STACKS:
        yield Claim(
            source=SHAPING_STUDY.paper,
            location="Wei et al., section 3.1",
            claim=carries_over(
                "Wei et al.",
                "a gateway that queues ACKs (PostACK) needs up to 96% less buffer than one that "
                "queues the data (PFQ)",
                stack,
            ),
            quantity="Percent of PFQ's mean buffer saved" + beside(saved("simulated", stack)),
            model=modelled if stack == CLASSIC else None,
            measured=saved("measured", stack),
            origin="measured",
            tolerance=rule.share(96, 100),
            other_settings={f"the {_SCALABLE}": saved("measured", stack, _SCALABLE)},
        )

    def bars(stack: str) -> list[Series]:
        means = {o: [estimates.mean(held_kb(o, stack, s)) for s in _DRAWN] for o in ORIGINS}
        series = [Series(None, origin, _DRAWN, each, "bars") for origin, each in means.items()]
        if stack == CLASSIC:
            series.append(Series(None, "model", _DRAWN, modelled_kb.values(), "bars"))
        return series

    yield Plot(
        "buffer",
        f"The data and ACKs that the gateway holds for one flow in {_SETTING}. {sides.provenance}",
        [Panel("", "Mean buffer (KB)", bars(stack), stack) for stack in SHAPED_STACKS],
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
        ours, theirs = (kb_per_s(origin, stack, each, STATED_LOSS) for each in (kind, "TCR"))
        return estimates.ratio(ours, theirs)

    expected = Estimate(modelled("PostACK", STATED_LOSS) / modelled("TCR", STATED_LOSS))
    for stack in SHAPED_STACKS:
        for more, quantity, form, tolerance in [
            ("more", "PostACK's goodput over TCR's", Estimate.of, rule.MORE),
            ("10% more", "Percent more than under TCR", percent_more, rule.measured(10)),
        ]:
            yield Claim(
                source=SHAPING_STUDY.paper,
                location="Wei et al., section 5.2.2",
                claim=carries_over(
                    "Wei et al.",
                    f"at 1% loss, delaying ACKs (PostACK) gives {more} goodput than clamping the "
                    "window (TCR)",
                    stack,
                ),
                quantity=quantity + beside(form(gain("simulated", stack))),
                model=form(expected).value if stack == CLASSIC else None,
                measured=form(gain("measured", stack)),
                origin="measured",
                tolerance=tolerance,
                other_settings={f"the {_SCALABLE}": form(gain("measured", stack, _SCALABLE))},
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
        f"One flow in {_SETTING}, under random loss. In the model, PostACK equals PFQ. "
        + sides.provenance,
        panels,
    )


def speed(run: Run) -> Findings:
    sides = _sides.load(run, "speed", simulates=False)
    mbit_per_s = pl.col("goodput_bps").sum() * PACKET_BYTES / _LINUX_MSS / 1e6
    totals = sides.transfers.group_by("rate_bps", "run_id", maintain_order=True).agg(mbit_per_s)
    carried = [estimates.mean(totals.filter(rate_bps=r)["goodput_bps"]) for r in FAST_CLASSES_BPS]
    yield Claim(
        source=SHAPING_STUDY.paper,
        location="Wei et al., section 6",
        claim="Wei et al.'s scalable PostACK reached 750 Mbit/s on NetBSD with Gigabit Ethernet. "
        "flowfit's own does so too, on other hardware and with real Linux senders.",
        quantity=f"Mbit/s of IP packets that {FAST_FLOWS} flows get through a class of 1 Gbit/s, "
        "with one core as the gateway and both hosts, and no network cards",
        measured=carried[-1],
        origin="measured",
        tolerance=rule.stated(low=750),
    )
    rates = [rate_bps / 1e6 for rate_bps in FAST_CLASSES_BPS]
    series = [
        Series("the class's rate", "model", rates, rates),
        Series(_SCALABLE, "measured", rates, carried),
        Series(_SCALABLE, "paper", rates[-1:], [750]),
    ]
    yield Plot(
        "speed",
        f"What {FAST_FLOWS} CUBIC flows with an RTT of {1000 * FAST_RTT_S:g} ms get through the "
        "scalable PostACK in the lab, by the real clock. Data counts once its ACK has reached the "
        "sender, so the ACKs that the gateway still holds lower each rate a little. The hardware "
        "is not the paper's, and this says nothing of the speed of the paper's program. At high "
        "rates the lab's one core delivers some packets late, which marks a run as spoiled. "
        + sides.provenance,
        [Panel("The class's rate (Mbit/s)", "Carried (Mbit/s)", series)],
    )
