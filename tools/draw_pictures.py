"""Draws the manual's pictures: docs/flow.svg, and one for each root cause in docs/pictures/.

A cause's picture shows a simulated transfer, and is drawn only if flowfit names that cause for it.
"""

import io
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from PIL import Image

import flowfit
from flowfit.analysis.database import rereading
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record
from flowfit.reports import charts, drawing, flow_charts
from flowfit.reports.charts import Chart, Panel, Series
from flowfit.reports.colours import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION
from flowfit.reports.flow_charts import History
from flowfit.reports.look import Look
from flowfit.reports.source import Source

ROOT = Path(__file__).parents[1]
WALKTHROUGH_CAPTURE = ROOT / "data/examples/cubic-random-loss-ipv6.pcapng.xz"
WIDTH_INCHES, DOTS_PER_INCH, PALETTE_COLOURS = 6.5, 120, 128
SYN = 2
#: These header fields tell a packet from all others, in the captures of both ends.
IDENTITY = ["is_client", "is_data_direction", "seq", "ack", "ip_id", "tsval"]
#: Packets that leave less far apart are one burst.
BURST_GAP_S = 0.001
#: The gallery has only what one capture can show, so it has no gateway that rewrites windows.
REWRITING = {
    "duration_s": 5,
    "forward": [
        {"gateway": {"rate_bps": 8e6, "scheme": "tcr"}},
        {"link": {"rate_bps": 50e6, "delay_s": 0.01}},
        {"batch": {"interval_s": 0.03}},
    ],
    "flows": [{"receive_window_bytes": 250_000}],
}


@dataclass
class Picture:
    #: The name of one in the gallery, or its keys.
    scenario: str | dict[str, Any]
    span_s: tuple[float, float]
    panels: Sequence[Callable[["Transfer"], Panel]]
    end: str = "sender"

    def keys(self) -> dict[str, Any]:
        """Offload is off, so that the captures have the packets as the path carried them."""
        keys = self.scenario
        if isinstance(keys, str):
            keys = dict(yaml.safe_load((ROOT / f"data/scenarios/{keys}.yaml").read_text()))
        first, *others = keys["flows"]
        return keys | {"flows": [first | {"tso": False, "gro": False}, *others]}


def largest_flow(results: flowfit.Results, origin: str) -> History:
    source = Source(results.connection)
    flow = source.row("from flows where flow_id = largest_flow()")
    results.register("drawn", rereading.segments(results.connection, [flow["flow_id"]]))
    results.connection.execute("insert into segments by name from drawn")
    return History.read(source, flow | {"origin": origin})


class Transfer:
    """The largest flow of a picture's scenario, with the packets that each end captured."""

    def __init__(self, picture: Picture, folder: Path) -> None:
        self.span_s, self.keys = picture.span_s, picture.keys()
        record(Run(Scenario.of(self.keys), 1), folder)
        with flowfit.read_capture(folder / f"{picture.end}.pcap") as results:
            self.history = largest_flow(results, "simulated")
            start_ns = results.polars("select start_time_ns from connections").item()
        self.sender, self.receiver = (
            self._packets(folder / f"{end}.pcap", start_ns) for end in ("sender", "receiver")
        )
        self.packets = self.sender if picture.end == "sender" else self.receiver

    @staticmethod
    def _packets(capture: Path, start_ns: int) -> pd.DataFrame:
        with flowfit.read_capture(capture, packets=True) as results:
            return results.pandas(
                """select *, (time_ns - ?) / 1e9 as time_s,
                    src_port = (select client_port from connections) as is_client,
                    flow_id = largest_flow() as is_data_direction
                from packets order by frame""",
                start_ns,
            )

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        start_s, end_s = self.span_s
        return rows[(rows.get("end_s", rows["time_s"]) >= start_s) & (rows["time_s"] <= end_s)]

    def series(self, name: str, colour: str, rows: pd.DataFrame, symbol: str = "") -> Series:
        """A line of steps, or with a symbol points."""
        shown = self.shown(rows)[["time_s", "value"]].astype(float)
        return Series(name, "points" if symbol else "steps", colour, shown, symbol)

    def level(self, name: str, value: float) -> Series:
        return Series(name, "dashes", GREY, pd.DataFrame({"time_s": self.span_s, "value": value}))

    def window(self, packets: pd.DataFrame, name: str, colour: str) -> Series:
        acks = packets[~packets["is_data_direction"] & (packets["flags"] & SYN == 0)]
        scale = 2 ** (self.history.flow["window_scale"] or 0)
        return self.series(name, colour, acks.assign(value=acks["raw_window"] * scale / 1e3))

    def panel_of_report(self, place: int, colours: Sequence[str], height_inches: float) -> Panel:
        """One of those on the flow's page, with only the series of some colours."""
        chart = flow_charts.whole(self.history)
        assert chart is not None
        panel = chart.panels[place]
        kept = (each for each in panel.series if each.colour in colours)
        series = [replace(each, rows=self.shown(each.rows)) for each in kept]
        return replace(panel, series=series, height_inches=height_inches, has_legend=True)

    @property
    def link(self) -> dict[str, Any]:
        return dict(self.keys["forward"][0]["link"])


def sequence(transfer: Transfer) -> Panel:
    return transfer.panel_of_report(0, [INK, GREEN, BLUE, VERMILION], 1.5)


def cwnd(transfer: Transfer) -> Panel:
    return transfer.panel_of_report(1, [BLUE, VERMILION], 0.8)


def rtt(transfer: Transfer) -> Panel:
    panel = transfer.panel_of_report(2, [BLUE], 0.7)
    empty = transfer.level("RTT of the empty path", 2000 * float(transfer.link["delay_s"]))
    return replace(panel, series=[*panel.series, empty])


def goodput(transfer: Transfer) -> Panel:
    panel = transfer.panel_of_report(3, [BLUE], 0.7)
    link = transfer.level("rate of the link", float(transfer.link["rate_bps"]) / 1e6)
    return replace(panel, series=[*panel.series, link])


def flight(transfer: Transfer) -> Panel:
    rows = transfer.sender
    is_data = rows["is_data_direction"]
    sent = (rows["seq"] + rows["payload_bytes"]).astype(float).where(is_data).cummax().ffill()
    acknowledged = rows["ack"].astype(float).where(~is_data).cummax().ffill()
    kilobytes = (sent - acknowledged).clip(lower=0) / 1e3
    series = [
        transfer.series("data in flight", BLUE, rows.assign(value=kilobytes)),
        transfer.window(rows, "receive window", ORANGE),
    ]
    return Panel("Data", "kB", series, 1.2)


def both_windows(transfer: Transfer) -> Panel:
    series = [
        transfer.window(transfer.receiver, "receive window as the receiver sent it", ORANGE),
        transfer.window(transfer.sender, "as it reached the sender", PURPLE),
    ]
    return Panel("Window", "kB", series, 1.2)


def one_way_delays(transfer: Transfer) -> Panel:
    both = transfer.sender.merge(transfer.receiver, on=IDENTITY, suffixes=("", "_there"))
    both["value"] = 1000 * (both["time_s"] - both["time_s_there"]).abs()
    series = [
        transfer.series("data", BLUE, both[both["is_data_direction"]], "circle"),
        transfer.series("ACKs", GREEN, both[~both["is_data_direction"]], "circle"),
    ]
    return Panel("One-way delay", "ms", series, 1.2)


def _by_fate(transfer: Transfer, values: Callable[[pd.DataFrame], Any]) -> list[Series]:
    data = transfer.sender.query("is_data_direction and payload_bytes > 0")
    rows = data.assign(value=values(data)).merge(
        transfer.receiver[IDENTITY], how="left", indicator=True
    )
    has_arrived = rows["_merge"] == "both"
    return [
        transfer.series("packet that arrived", BLUE, rows[has_arrived], "circle"),
        transfer.series("packet that was lost", VERMILION, rows[~has_arrived], "x"),
    ]


def sizes(transfer: Transfer) -> Panel:
    return Panel("Payload", "bytes", _by_fate(transfer, lambda data: data["payload_bytes"]), 1.2)


def bursts(transfer: Transfer) -> Panel:
    def places(data: pd.DataFrame) -> "pd.Series[int]":
        return data.groupby((data["time_s"].diff() > BURST_GAP_S).cumsum()).cumcount() + 1

    return Panel("Place in its burst", "packets", _by_fate(transfer, places), 1.5)


def lanes(transfer: Transfer) -> Panel:
    """A row of marks for each kind of packet. `draw` writes the rows' names on the axis."""
    rows = transfer.packets
    is_syn, has_data, is_client = (
        rows["flags"] & SYN > 0,
        rows["payload_bytes"] > 0,
        rows["is_client"],
    )
    kinds = {
        "Server's data": (~is_client & has_data, INK),
        "Server's bare ACK": (~is_client & ~has_data & ~is_syn, GREEN),
        "Client's data": (is_client & has_data, BLUE),
        "SYN-ACK": (~is_client & is_syn, SKY),
        "SYN": (is_client & is_syn, VERMILION),
    }
    series: list[Series] = []
    for name, (kind, colour) in kinds.items():
        if len(transfer.shown(rows[kind])):
            series.append(
                transfer.series(name, colour, rows[kind].assign(value=len(series)), "square")
            )
    return Panel("", "", series, 0.2 + 0.2 * len(series), has_legend=False)


PICTURES = {
    "server_time": Picture("slow_server", (0.36, 0.81), [lanes], "receiver"),
    "client_time": Picture("video", (1, 6.7), [lanes]),
    "round_trips": Picture("chatty", (1, 1.2), [lanes]),
    "nagle": Picture("nagle", (1.045, 1.19), [lanes], "receiver"),
    "sender_rate": Picture("paced", (0, 6), [goodput, rtt]),
    "send_buffer": Picture("send_buffer", (0, 0.45), [flight]),
    "application_window": Picture("sftp_window", (1, 1.4), [flight, lanes]),
    "slow_reader": Picture("slow_reader", (0, 0.6), [flight]),
    "receive_buffer": Picture("receive_buffer", (0, 1), [flight]),
    "no_window_scaling": Picture("no_window_scaling", (0, 1.5), [flight]),
    "rewritten_window": Picture(REWRITING, (0, 1), [both_windows]),
    "handshake": Picture("lost_syn", (-0.1, 3.4), [lanes], "receiver"),
    "slow_start": Picture("short_download", (0.1, 0.8), [sequence]),
    "link_full": Picture("bloated_upload", (0, 8.5), [goodput, rtt]),
    "cross_traffic": Picture("cross_traffic", (0, 6), [goodput, rtt]),
    "ack_path": Picture("ack_path", (0.5, 8.2), [one_way_delays]),
    "policer": Picture("policer_cubic", (0, 4), [sequence, rtt]),
    "shallow_buffer": Picture("shallow_buffer", (0.5, 3), [bursts]),
    "random_loss": Picture("loss_fast_link", (0, 6), [cwnd, rtt]),
    "outage": Picture("outages", (0, 9), [sequence]),
    "mtu_black_hole": Picture("mtu_black_hole", (-0.1, 5), [sizes]),
    "reordering": Picture("reordering", (1, 3), [sequence, cwnd], "receiver"),
}


def draw(cause: str, picture: Picture) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        transfer = Transfer(picture, folder := Path(scratch))
        named = transfer.history.flow["root_cause"]
        if picture.scenario is REWRITING:
            with flowfit.analyze(folder.glob("*.pcap")) as both:
                named = both.polars("select arg_max(root_cause, unique_bytes) from flows").item()
    if named != cause:
        raise SystemExit(f"the picture of {cause} would show a transfer that is called {named}")
    chart = Chart(
        [each(transfer) for each in picture.panels], picture.span_s, "Time (s)", "simulated"
    )
    figure = drawing.figure(charts.figure(cause, chart, "").plot, Look(width=WIDTH_INCHES))
    for axes, panel in zip(figure.axes, chart.panels, strict=True):
        if not panel.label:
            names = [series.name for series in panel.series]
            axes.set(ylabel="", ylim=(-0.6, len(names) - 0.4))
            axes.set_yticks(range(len(names)), names)
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=DOTS_PER_INCH)
    small = Image.open(drawn).convert("RGB").quantize(PALETTE_COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(ROOT / f"docs/pictures/{cause}.png", optimize=True)


def draw_walkthrough() -> None:
    with flowfit.read_capture(WALKTHROUGH_CAPTURE) as results:
        chart = flow_charts.whole(largest_flow(results, "lab"))
    assert chart is not None
    svg, _ = drawing.as_svg(charts.figure("flow", chart, "").plot, Look())
    (ROOT / "docs/flow.svg").write_text(svg)


def main() -> None:
    draw_walkthrough()
    for cause, picture in PICTURES.items():
        draw(cause, picture)


if __name__ == "__main__":
    main()
