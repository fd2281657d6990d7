"""Draws paths by a rule of selection, in the order of Algorithm 1 of Pries et al.

tor still keeps that order: the exit, the guard, and then the middles. Each is picked among the
relays that may share a path with those before it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from flowfit.models.tor_selection import Floats, Indices, Mask, Selection

__all__ = ["NoPathError", "draw"]

#: Picks that clash are made again this often, before the choice is worked out relay by relay.
_RETRIES = 24
#: A matched middle has from one to this many times the bandwidth of the slower end.
_MATCH_FACTOR = 2
#: A count among so many paths is good to a few percent.
_COUNTED_PATHS = 1000


class NoPathError(ValueError):
    """Some path cannot be finished, because too few relays may share one."""


def draw(selection: Selection, path_length: int, count: int, rng: np.random.Generator) -> Indices:
    """`count` paths as rows of relays by their places, in the order in which they were picked.

    The first m columns are therefore paths of length m. One of length 1 is an exit alone.
    """
    return np.array(list(hops(selection, path_length, count, rng))).T


def hops(
    selection: Selection, path_length: int, count: int, rng: np.random.Generator
) -> Iterator[Indices]:
    """The columns of `draw`, one at a time."""
    if path_length < 1 or count < 1:
        raise ValueError(f"path_length and count must be at least 1, not {path_length} and {count}")
    return _picked(selection, _positions(selection, path_length), count, rng)


def draw_linked(
    selection: Selection, path_length: int, count: int, rng: np.random.Generator
) -> Indices:
    """`count` pairs of paths for conflux, by pair, path and hop. They share only their exit."""
    exit_, *others = _positions(selection, path_length)
    twice = [chances for chances in others for _ in range(2)]
    exits, *picks = _picked(selection, [exit_, *twice], count, rng)
    legs = [[exits, *picks[::2]], [exits, *picks[1::2]]]
    return np.array(legs).transpose(2, 0, 1)


def bottleneck_shares(bandwidths: Floats, paths: Indices) -> Floats:
    """The share of such paths on which each relay has the least bandwidth. Equals share it.

    For a relay that few of them have, a count would be mostly luck. It is instead set against the
    other hops of all paths that do not have it, which so rare a relay hardly changes.
    """
    shares, count = np.zeros(len(bandwidths)), len(paths)
    for hop in range(paths.shape[1]):
        others = np.delete(paths, hop, axis=1)
        least = bandwidths[others].min(axis=1)
        ranked = np.sort(least)
        below, up_to = (np.searchsorted(ranked, bandwidths, side) for side in ("left", "right"))
        own, beside = (
            np.bincount(x.ravel(), minlength=len(shares)) for x in (paths[:, hop], others)
        )
        own_ties = np.bincount(others[bandwidths[others] == least[:, None]], minlength=len(shares))
        wins = count - up_to + (up_to - below - own_ties) / 2
        shares += own * wins / np.maximum(count - beside, 1)
    is_least = bandwidths[paths] == bandwidths[paths].min(axis=1, keepdims=True)
    parts = is_least / is_least.sum(axis=1, keepdims=True)
    counted = np.bincount(paths.ravel(), parts.ravel(), len(shares))
    is_common = np.bincount(paths.ravel(), minlength=len(shares)) >= _COUNTED_PATHS
    return np.where(is_common, counted, shares) / count


def _positions(selection: Selection, path_length: int) -> list[Floats]:
    return [selection.exit, selection.guard, *[selection.middle] * (path_length - 2)][:path_length]


def _picked(
    selection: Selection, positions: list[Floats], count: int, rng: np.random.Generator
) -> Iterator[Indices]:
    done: list[Indices] = []
    for chances in positions:
        picks = _spread(chances, count, rng)
        done.append(_settled(picks, done, selection, chances, _picker(chances, rng), rng))
        yield done[-1]


def draw_matched(
    selection: Selection, bandwidths: ArrayLike, count: int, rng: np.random.Generator
) -> tuple[Indices, float]:
    """Paths of three whose middle is matched to the ends, as in Section III-C of the paper.

    The middle has from one to two times the bandwidth of the slower end, or else is the nearest
    above it. Also gives the middle's entropy in bits, once the ends are known.
    """
    values = np.asarray(bandwidths, dtype=np.float64)
    ends = list(draw(selection, 2, count, rng).T)
    if not len(order := np.flatnonzero(selection.middle)):
        raise NoPathError("no relay can be a middle")
    order = order[np.argsort(values[order])]
    ranked, chances = values[order], selection.middle[order]
    slower = np.minimum(values[ends[0]], values[ends[1]])
    # Three candidates at least, since the ends can be two of them.
    first = np.minimum(np.searchsorted(ranked, slower), max(0, len(order) - 3))
    last = np.searchsorted(ranked, _MATCH_FACTOR * slower, side="right")
    last = np.clip(last, np.minimum(first + 3, len(order)), None)
    below = np.append(0, np.cumsum(chances))

    def pick(rows: Indices) -> Indices:
        points = rng.uniform(below[first[rows]], below[last[rows]])
        places = np.searchsorted(below, points, side="right") - 1
        return np.asarray(order.take(places, mode="clip"))

    middles = _settled(pick(np.arange(count)), ends, selection, selection.middle, pick, rng)
    surprise = np.append(0, np.cumsum(-chances * np.log2(chances)))
    mass = np.maximum(below[last] - below[first], chances.min())
    entropy_bits = np.mean((surprise[last] - surprise[first]) / mass + np.log2(mass))
    return np.array([*ends, middles]).T, float(entropy_bits)


def _spread(chances: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Each relay as nearly as often as its chance says, which leaves less noise than free picks."""
    if not chances.any():
        raise NoPathError("no relay can serve in one of the positions")
    below = np.cumsum(chances)
    times = np.diff((below / below[-1] * count + rng.random()).astype(np.int64), prepend=0)
    return rng.permutation(np.repeat(np.arange(len(chances)), times))


def _picker(chances: Floats, rng: np.random.Generator) -> Callable[[Indices], Indices]:
    below = np.cumsum(chances)
    return lambda rows: np.searchsorted(below, below[-1] * rng.random(len(rows)), side="right")


def _settled(
    picks: Indices,
    hops: list[Indices],
    selection: Selection,
    chances: Floats,
    pick: Callable[[Indices], Indices],
    rng: np.random.Generator,
) -> Indices:
    """The picks, with those that clash with an earlier hop made again."""

    def clash(candidates: Indices, earlier: list[Indices]) -> Mask:
        found = np.zeros(len(candidates), dtype=bool)
        for hop in earlier:
            found |= candidates == hop
            if selection.excludes:
                found |= selection.excludes(candidates, hop)
        return found

    rows = np.flatnonzero(clash(picks, hops))
    for _ in range(_RETRIES):
        if not len(rows):
            return picks
        picks[rows] = pick(rows)
        rows = rows[clash(picks[rows], [hop[rows] for hop in hops])]
    # A few relays hold nearly all of the chance, so the paths that are left begin in few ways.
    everyone = np.flatnonzero(chances)
    starts, start_of = np.unique(np.array(hops)[:, rows].T, axis=0, return_inverse=True)
    for number, start in enumerate(starts):
        free = everyone[~clash(everyone, [np.full(len(everyone), relay) for relay in start])]
        if not len(free):
            raise NoPathError(f"too few relays may share a path of {len(hops) + 1}")
        same = rows[start_of == number]
        picks[same] = rng.choice(free, len(same), p=chances[free] / chances[free].sum())
    return picks
