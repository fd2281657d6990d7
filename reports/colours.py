"""Each thing's colour, which it keeps in every figure."""

from collections.abc import Iterable
from itertools import cycle

from flowfit.reports.words import MODELS, ORIGINS

#: Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
SKY, GREY, PALE, INK = "#56b4e9", "#6b7280", "#d1d5db", "#1f2937"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK)
MARKERS = "osD^vP<"
#: Of Tol's muted colours, for when those are used up.
_WINE, _INDIGO, _OLIVE = _MORE = ("#882255", "#332288", "#999933")

LIMIT_COLOURS = {
    "bottleneck": BLUE,
    "loss": VERMILION,
    "reordering": PURPLE,
    "receiver_window": ORANGE,
    "application": GREEN,
    "policer": INK,
    "slow_start": SKY,
    "unknown": PALE,
}
#: The commonest cause of each limit has the limit's colour, and its others mostly a shade of that.
CAUSE_COLOURS = {
    "link_full": BLUE,
    "cross_traffic": "#003f66",
    "ack_path": "#8fa8dc",
    "random_loss": VERMILION,
    "shallow_buffer": "#f4a582",
    "outage": "#7f2704",
    "mtu_black_hole": "#fddbc7",
    "policer": INK,
    "reordering": PURPLE,
    "receive_buffer": ORANGE,
    "no_window_scaling": "#a67400",
    "rewritten_window": "#5c4300",
    "slow_reader": "#f0e442",
    "sender_rate": GREEN,
    "send_buffer": "#005a41",
    "application_window": "#9467bd",
    "server_time": _WINE,
    "client_time": "#a6d8c6",
    "tor_circuit": "#7d4698",
    "round_trips": _OLIVE,
    "nagle": _INDIGO,
    "slow_start": SKY,
    "handshake": GREY,
    "unknown": PALE,
}
ORIGIN_COLOURS = dict(zip(ORIGINS, COLOURS, strict=False))


def in_turn(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle([*COLOURS, *_MORE])))


def of_models(own: Iterable[str]) -> dict[str, str]:
    """flowfit's keep theirs, whichever are drawn. The user's are black, and then follow."""
    ours = dict(zip(MODELS, [*COLOURS[:-1], _OLIVE, GREY], strict=True))
    return ours | dict(zip(sorted(set(own) - set(MODELS)), cycle([INK, _WINE, _INDIGO])))


def places(figures: Iterable[Iterable[str]]) -> dict[str, int]:
    """For each series of several figures, one place among `COLOURS` and `MARKERS` that no other
    series has in any figure with it."""
    together = [list(dict.fromkeys(names)) for names in figures]
    found: dict[str, int] = {}
    for name in dict.fromkeys(name for names in together for name in names):
        taken = {found.get(other) for names in together if name in names for other in names}
        found[name] = next(place for place in range(len(taken) + 1) if place not in taken)
    return found


def at(place: int) -> dict[str, str]:
    colours = [*COLOURS, *_MORE]
    return {"color": colours[place % len(colours)], "marker": MARKERS[place % len(MARKERS)]}
