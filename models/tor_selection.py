"""How relays are picked for a path: uniformly, as Pries et al. describe, and as tor does today.

Each rule gives a `Selection`, from which `tor_paths` draws.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "PAPER_CLIP_BPS",
    "Selection",
    "exclusions",
    "paper",
    "position_probabilities",
    "today",
    "uniform",
]

Position = Literal["guard", "middle", "exit"]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
#: Takes two arrays of relays by their places, and says which pairs must not share a path.
Exclusions = Callable[[Indices, Indices], Mask]

#: tor 0.1.1.26 believed no bandwidth above 1,500 KB/s.
PAPER_CLIP_BPS = 12_000_000
#: tor's default for LongLivedPorts. A stream to one gets a path of Stable relays.
LONG_LIVED_PORTS = (21, 22, 706, 1863, 5050, 5190, 5222, 5223, 6523, 6667, 6697, 8300)
#: The flags that the rules read.
FLAGS = ("BadExit", "Exit", "Fast", "Guard", "Running", "Stable", "V2Dir", "Valid")
_POSITIONS: tuple[Position, ...] = ("guard", "middle", "exit")


@dataclass(frozen=True)
class Selection:
    """Each relay's chance in each position, taken alone. They are all 0 if no relay can serve."""

    guard: Floats
    middle: Floats
    exit: Floats
    #: A relay never shares a path with itself, whatever this says.
    excludes: Exclusions | None = None

    def among(self, allowed: ArrayLike) -> "Selection":
        """The same rule, with only the relays that are marked."""
        kept = (_shares(getattr(self, position) * np.asarray(allowed)) for position in _POSITIONS)
        guard, middle, exit_ = kept
        return Selection(guard, middle, exit_, self.excludes)

    def only(self, places: Indices) -> "Selection":
        """The same rule for a network of these relays, numbered anew."""
        guard, middle, exit_ = (_shares(getattr(self, name)[places]) for name in _POSITIONS)
        if not (excludes := self.excludes):
            return Selection(guard, middle, exit_)
        return Selection(guard, middle, exit_, lambda a, b: excludes(places[a], places[b]))

    def for_client(self, rng: np.random.Generator, guards: int = 3) -> "Selection":
        """Algorithm 3: one client, which picks a few guards once and then uses them equally."""
        count = min(guards, int(np.count_nonzero(self.guard)))
        own = np.zeros(len(self.guard))
        own[rng.choice(len(own), count, replace=False, p=self.guard)] = 1
        return replace(self, guard=_shares(own))


def uniform(relays: int) -> Selection:
    """Any relay in any position, as Lemma 1 assumes."""
    chances = _shares(np.ones(relays))
    return Selection(chances, chances, chances)


def paper(
    bandwidths_bps: ArrayLike,
    *,
    is_entry: ArrayLike = True,
    is_exit: ArrayLike = True,
    is_qualified: ArrayLike = True,
    fast_circuits: bool = True,
) -> Selection:
    """Algorithms 1 to 4 of Pries et al., "On Performance Bottleneck of Anonymous Communication
    Networks", for a client that is not a relay.

    The exit is picked by clipped bandwidth, and so is a middle if `fast_circuits` are required.
    The paper gives the entry no weights. `is_exit` says that a relay's policy does not reject
    all, and `is_qualified` that it runs and has the capacity and uptime that are asked for.
    """
    clipped = np.minimum(_amounts(bandwidths_bps, "bandwidths_bps"), PAPER_CLIP_BPS)
    qualified = np.ones(len(clipped)) * np.asarray(is_qualified)
    return Selection(
        guard=_shares(qualified * np.asarray(is_entry)),
        middle=_shares(qualified * (clipped if fast_circuits else 1)),
        exit=_shares(qualified * clipped * np.asarray(is_exit)),
    )


def today(
    consensus_weights: ArrayLike,
    flags: Mapping[str, ArrayLike],
    *,
    bandwidth_weights: Mapping[str, int],
    weight_scale: int = 10_000,
    allows_port: ArrayLike | None = None,
    excludes: Exclusions | None = None,
) -> Selection:
    """The rule of tor 0.4.9 (path-spec, "Path selection").

    `flags` marks, for each flag's name, the relays that have it. `allows_port` marks those whose
    exit policy allows the stream's port, and by default the Exit flag stands in for it.
    `bandwidth_weights` are the consensus's Wgg, Wgd and so on, and `weight_scale` is its
    bwweightscale. If a weight that a position needs is missing or negative, it uses none.
    """
    weights = _amounts(consensus_weights, "consensus_weights")
    if weight_scale < 1:
        raise ValueError(f"weight_scale must be positive, not {weight_scale}")
    has = {name: np.broadcast_to(flags.get(name, False), len(weights)) > 0 for name in FLAGS}
    is_exit = has["Exit"] & ~has["BadExit"]
    candidates = {
        "guard": has["Guard"] & has["Stable"] & has["V2Dir"],
        "middle": True,
        "exit": is_exit if allows_port is None else np.asarray(allows_port) & ~has["BadExit"],
    }
    usable = weights * (has["Running"] & has["Valid"] & has["Fast"])
    kinds = has["Guard"] + 2 * is_exit

    def chances(position: Position) -> Floats:
        own, directory = (
            np.array([bandwidth_weights.get(name.format(kind), -1) for kind in "mged"])
            for name in (f"W{position[0]}{{}}", "W{}b")
        )
        needed = [1, 3] if position == "guard" else [0, 1, 2, 3]
        if min(*own[needed], *directory[needed]) < 0:
            return _shares(usable * candidates[position])
        factors = own[kinds] * np.where(has["V2Dir"], directory[kinds] / weight_scale, 1)
        return _shares(usable * candidates[position] * np.abs(factors))

    return Selection(chances("guard"), chances("middle"), chances("exit"), excludes)


def position_probabilities(
    position: Position,
    *,
    consensus_weights: Sequence[float],
    flags: Sequence[Collection[str]],
    bandwidth_weights: Mapping[str, int],
    weight_scale: int = 10_000,
) -> list[float]:
    """Each relay's chance of being picked for `position`; all 0 if no relay can be.

    The position is taken alone: there is no family or subnet rule, and the Exit flag stands in
    for the exit policy. `bandwidth_weights` are the consensus's Wgg, Wgd and so on, and
    `weight_scale` is its bwweightscale. If a weight is missing or negative, none is used.
    """
    if position not in _POSITIONS:
        raise ValueError(f"position must be guard, middle or exit, not {position!r}")
    if len(flags) != len(consensus_weights):
        raise ValueError("flags and consensus_weights must be equally long")
    marks = {name: [name in relay for relay in flags] for name in FLAGS}
    rule = today(
        consensus_weights, marks, bandwidth_weights=bandwidth_weights, weight_scale=weight_scale
    )
    return [float(chance) for chance in getattr(rule, position)]


def exclusions(
    subnets: Sequence[ArrayLike] = (),
    declarations: ArrayLike | None = None,
    members: ArrayLike = (),
) -> Exclusions:
    """Today's rule that no two hops share a subnet, or name each other as family.

    Each of `subnets` numbers the relays' subnets of one kind. `declarations` numbers the family
    that each relay declares, and `members` has a pair (family, relay) for each relay that a
    family names. A relay with no subnet or no family has -1.
    """
    groups = [np.asarray(numbers) for numbers in subnets]
    declared = np.asarray(() if declarations is None else declarations, dtype=np.int64)
    pairs = np.asarray(members, dtype=np.int64).reshape(-1, 2)
    named = np.sort(pairs[:, 0] * len(declared) + pairs[:, 1])

    def names(one: Indices, other: Indices) -> Mask:
        codes = declared[one] * len(declared) + other
        return np.asarray(named.take(np.searchsorted(named, codes), mode="clip") == codes)

    def excludes(one: Indices, other: Indices) -> Mask:
        found = np.zeros(len(one), dtype=bool)
        for numbers in groups:
            subnet = numbers[one]
            found |= (subnet == numbers[other]) & (subnet >= 0)
        if len(named):
            both = np.flatnonzero((declared[one] >= 0) & (declared[other] >= 0))
            both = both[names(one[both], other[both])]
            found[both] |= names(other[both], one[both])
        return found

    return excludes


def _amounts(values: ArrayLike, name: str) -> Floats:
    amounts = np.asarray(values, dtype=np.float64)
    if amounts.ndim != 1 or not np.all(np.isfinite(amounts) & (amounts >= 0)):
        raise ValueError(f"{name} must be a list of finite numbers, none of them negative")
    return amounts


def _shares(amounts: Floats) -> Floats:
    return amounts / (float(amounts.sum()) or 1)
