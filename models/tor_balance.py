"""The bandwidth weights by which the authorities balance guards, middles and exits (dir-spec,
"Computing Bandwidth Weights"). A change to the relays changes them."""

from collections.abc import Mapping

from flowfit.models.tor_selection import Floats, Mask

__all__: list[str] = []


def bandwidth_weights(
    consensus_weights: Floats, flags: Mapping[str, Mask], scale: int = 10_000
) -> dict[str, int]:
    """Those that `tor_selection.today` reads."""
    is_exit, is_guard = flags["Exit"] & ~flags["BadExit"], flags["Guard"]
    kinds = (is_guard & ~is_exit, ~is_guard & ~is_exit, ~is_guard & is_exit, is_guard & is_exit)
    # The authorities start each total at 1, so that none is 0.
    gg, gd, ee, ed = _shares(*(1 + float(consensus_weights[kind].sum()) for kind in kinds))
    shares = {"gg": gg, "gm": gg, "gd": gd, "ee": ee, "em": ee, "ed": ed, "eg": ed}
    shares |= {"mg": 1 - gg, "me": 1 - ee, "md": 1 - gd - ed, "mm": 1}
    shares |= {f"{kind}b": 1 for kind in "gmed"}
    return {f"W{name}": round(scale * min(1, max(0, share))) for name, share in shares.items()}


def _shares(g: float, m: float, e: float, d: float) -> tuple[float, float, float, float]:
    """Wgg, Wgd, Wee and Wed, from the totals of guards, middles, exits and those that are both.

    An end is scarce if its own relays have less than a third of all.
    """
    third = (g + m + e + d) / 3
    if min(g, e) >= third:
        return (g + m + e) / (3 * g), 1 / 3, (g + m + e) / (3 * e), 1 / 3
    if max(g, e) < third:
        return _both_scarce(g, m, e, d)
    if e < g:
        return _exits_scarce(g, m, e, d)
    ee, ed, gg, gd = _exits_scarce(e, m, g, d)
    return gg, gd, ee, ed


def _exits_scarce(g: float, m: float, e: float, d: float) -> tuple[float, float, float, float]:
    """Case 3."""
    gg = min(1, (g + m) / (2 * g))
    ed = min(1, (d - 2 * e + g + m) / (3 * d))
    return gg, (1 - ed) / 2, 1, ed


def _both_scarce(g: float, m: float, e: float, d: float) -> tuple[float, float, float, float]:
    """Case 2."""
    if min(g, e) + d < max(g, e):
        return (1, 0, 1, 1) if e < g else (1, 1, 1, 0)
    ee, ed = (e - g + m) / e, (d - 2 * e + 4 * g - 2 * m) / (3 * d)
    if 0 <= ee <= 1 and 0 <= ed <= 1:
        return 1, (1 - ed) / 2, ee, ed
    ed, md = (d - 2 * e + g + m) / (3 * d), (d - 2 * m + g + e) / (3 * d)
    return 1, 1 - ed - max(0, md), 1, ed
