"""The example of section 1, and section 6: a class borrows what another leaves unused."""

import numpy as np

from flowfit.analysis.studies._simulated import HEADER_BYTES, Floats, Keys, link
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import highest
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._setup import LINUX_2_2, SCHEMES
from flowfit.base import units
from flowfit.collectors.simulator import simulate

LINK_BPS, FTP_BPS, CALL_BPS = 125_000, 35_000, 30_000
#: The calls in each phase. In the last, a fourth FTP flow joins.
CALLS = (0, 1, 2, 3, 2)
#: Small packets and windows, as on a link this slow.
SMALL_MSS = 536


def _scenario(scheme: str, phase_s: float) -> Keys:
    ftp = {"name": "ftp", "rate_bps": FTP_BPS, "borrow": True, "scheme": scheme}
    voice = {"name": "voice", "rate_bps": LINK_BPS - FTP_BPS}
    call = {"kind": "constant", "rate_bps": CALL_BPS, "packet_bytes": 100, "gateway_class": "voice"}
    sizes = {"mss": SMALL_MSS, "receive_window_bytes": 8 * SMALL_MSS}
    flow = LINUX_2_2 | sizes | {"gateway_class": "ftp"}
    return {
        "duration_s": len(CALLS) * phase_s,
        "forward": [
            {"gateway": {"rate_bps": LINK_BPS, "classes": [ftp, voice]}},
            link(None, 0.025),
        ],
        "flows": [flow | {"count": 3}, flow | {"start_s": 4 * phase_s}],
        "cross_traffic": [
            call | {"start_s": phase_s},
            call | {"start_s": 2 * phase_s},
            call | {"start_s": 3 * phase_s, "stop_s": 4 * phase_s},
        ],
    }


def _kbit_per_s(scheme: str, run: Run) -> Floats:
    """With headers, by seed, flow and phase."""
    phase_s = run.size(300, 1500)
    windows = simulate(_scenario(scheme, phase_s), run.seeds(5, 10), cwnd=True).cwnd
    assert windows is not None
    # The middle of each phase is every other span between these.
    edges_s = phase_s * np.add.outer(range(len(CALLS)), [0.2, 0.95]).ravel()
    acked = [
        [np.interp(edges_s, f["time_ns"] / 1e9, f["acked_bytes"]) for f in r.partition_by("flow")]
        for r in windows.sort("seed", "flow", "time_ns").partition_by("seed")
    ]
    payload = (np.diff(acked) / np.diff(edges_s))[..., ::2] * 8e-3
    return np.asarray(payload * (SMALL_MSS + HEADER_BYTES) / SMALL_MSS)


def borrowing(run: Run) -> Findings:
    rates = {name: _kbit_per_s(scheme, run) for name, scheme in SCHEMES.items()}
    scalable = rates["scalable PostACK"]
    left = [(LINK_BPS - count * CALL_BPS) / 1000 for count in CALLS]
    yield Claim(
        location="Sections 1 and 6",
        claim="Under the scalable PostACK, an FTP class of 35 kbit/s borrows the whole 125 kbit/s "
        "link while the voice class is idle.",
        quantity="kbit/s of the FTP class",
        model=left[0],
        measured=estimates.mean(scalable[..., 0].sum(axis=1)),
        tolerance=rule.measured(125),
    )
    yield Claim(
        location="Section 1",
        claim="When three calls take 90 kbit/s of the 125 kbit/s link, each of three FTP flows "
        "gets about 11.6 kbit/s.",
        quantity="kbit/s of the slowest flow, under the scalable PostACK",
        model=left[3] / 3,
        measured=estimates.mean(scalable[:, :3, 3].min(axis=1)),
        tolerance=rule.measured(11.6),
        is_mathematical=True,
    )
    yield Claim(
        location="Section 1",
        claim="When one of the three calls ends, four FTP flows share 65 kbit/s equally.",
        quantity="Four times the kbit/s of the slowest flow, under the scalable PostACK",
        model=left[4],
        measured=estimates.mean(4 * scalable[..., 4].min(axis=1)),
        tolerance=rule.measured(65),
        is_mathematical=True,
    )
    yield Claim(
        location="Section 6",
        claim="A class whose ACKs are paced by a fixed timer (TCR or PostACK) leaves unused the "
        "bandwidth that it could borrow.",
        quantity="The FTP class's rate over the link's while the voice class is idle, for the "
        "faster of the two schemes",
        model=FTP_BPS / LINK_BPS,
        measured=highest(
            estimates.mean(rates[name][..., 0].sum(axis=1) / left[0]) for name in ("TCR", "PostACK")
        ),
        tolerance=rule.LESS,
        is_mathematical=True,
    )
    phases = [units.count(count, "call") for count in CALLS[:-1]] + ["2 calls, and a 4th FTP flow"]
    series = [
        Series(name, "simulated", phases, map(estimates.mean, each.sum(axis=1).T), "bars")
        for name, each in rates.items()
    ]
    stated = [phases[0], *phases[3:]]
    series.append(Series("the example", "paper", stated, [125, 35, 65], "bars"))
    yield Plot(
        "borrowing",
        "The example of the paper's section 1: file transfers (FTP) have 35 kbit/s of a 125 kbit/s "
        "link, and may borrow what voice calls of 30 kbit/s each leave unused. TCR and PostACK "
        "pace ACKs by a timer at the class's own rate, so they cannot borrow.",
        [Panel("Phase", "FTP class (kbit/s)", series)],
    )
