"""The running relays of one consensus, as the arrays that the models take."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from flowfit.analysis.tor import policies
from flowfit.analysis.tor.listing import Listing, has_congestion_control
from flowfit.models import tor_selection
from flowfit.models.tor_selection import Exclusions, Floats, Indices, Mask, Selection

BASES = {"weight": "consensus_weight", "advertised": "advertised_bps"}
#: Advertised capacities are used if this share of the relays has one. Fewer are a biased sample.
LEAST_DESCRIBED = 0.9
#: tor takes a weight for kB/s.
BPS_OF_WEIGHT = 8000


class Network:
    """`relays` are the listing's, with their descriptors added."""

    def __init__(
        self, listing: Listing, relays: pl.DataFrame, least_described: float = LEAST_DESCRIBED
    ) -> None:
        self.listing = listing
        self.relays = relays
        # Thousands of relays share a few dozen sets of flags.
        distinct, self._flag_set_of = _distinct(relays["flags"])
        self._flag_sets = [None if flags is None else flags.split() for flags in distinct]
        self.has = {flag: self._marks(flag) for flag in tor_selection.FLAGS}
        self.is_running = self.has["Running"] & self.has["Valid"]
        #: For each basis that enough relays have: each relay's or 0, and which relays count.
        self.bandwidths = dict(self._bandwidths(least_described))

    @property
    def best_basis(self) -> str | None:
        """The one that says most about speed."""
        usable = [basis for basis, (values, _) in self.bandwidths.items() if values.any()]
        return usable[-1] if usable else None

    @property
    def has_congestion_control(self) -> bool:
        listing = self.listing
        return has_congestion_control(listing.valid_after, listing.parameters.get("cc_alg"))

    @property
    def weight_scale(self) -> int:
        return max(1, self.listing.parameters.get("bwweightscale", 10_000))

    def capacities_bps(self, basis: str) -> Floats:
        return self.bandwidths[basis][0] * (BPS_OF_WEIGHT if basis == "weight" else 1)

    def flag_lists(self) -> pl.Series:
        return pl.Series(self._flag_sets, dtype=pl.List(pl.String)).gather(self._flag_set_of)

    def selections(self, basis: str, exit_port: int) -> dict[str, Selection]:
        """Each rule that the document has the facts for, among the relays that count."""
        _, counts = self.bandwidths[basis]
        rules = {
            "uniform": tor_selection.uniform(len(counts)),
            "paper": tor_selection.paper(
                self.capacities_bps(basis),
                is_entry=self._or_any(self.has["Guard"]),
                is_exit=self._or_any(self._exits(lambda policy: policy != "reject 1-65535")),
                is_qualified=self._or_any(self.has["Fast"]),
            ),
        }
        if self.listing.flavour in ("ns", "microdesc") and "weight" in self.bandwidths:
            allows_port = self._exits(lambda policy: policies.allows(policy, exit_port))
            needs_stable = exit_port in tor_selection.LONG_LIVED_PORTS
            today = self.today(allows_port, self._exclusions)
            rules["today"] = today.among(self.has["Stable"]) if needs_stable else today
        return {name: rule.among(counts) for name, rule in rules.items()}

    def weighted(self, basis: str) -> Selection:
        """By bandwidth alone, among the relays that have the flag for each end."""
        values, _ = self.bandwidths[basis]
        everyone = tor_selection.uniform(len(values)).among(values)
        guard, exit_ = (everyone.among(self._or_any(self.has[flag])) for flag in ("Guard", "Exit"))
        return Selection(guard.guard, everyone.middle, exit_.exit)

    def today(
        self, allows_port: Mask | None = None, excludes: Exclusions | None = None
    ) -> Selection:
        return tor_selection.today(
            self.relays["consensus_weight"].fill_null(0).to_numpy(),
            self.has,
            bandwidth_weights=self.listing.bandwidth_weights,
            weight_scale=self.weight_scale,
            allows_port=allows_port,
            excludes=excludes,
        )

    def _marks(self, flag: str) -> Mask:
        """In a list with no flags, any relay can serve anywhere."""
        marks = [flag != "BadExit" if flags is None else flag in flags for flags in self._flag_sets]
        return np.array(marks, dtype=bool)[self._flag_set_of]

    def _bandwidths(self, least_described: float) -> Iterator[tuple[str, tuple[Floats, Mask]]]:
        for basis, column in BASES.items():
            values = self.relays[column].to_numpy().astype(np.float64)
            counts = self.is_running & ~np.isnan(values)
            least = least_described * self.is_running.sum() if basis == "advertised" else 0
            if counts.sum() >= max(1, least):
                yield basis, (np.where(counts, values, 0), counts)

    def _or_any(self, marks: Mask) -> Mask:
        """The earliest documents, and a list's own flags, can lack a flag altogether."""
        return marks if marks.any() else np.ones_like(marks)

    def _exits(self, lets_out: Callable[[str], bool]) -> Mask:
        """Where a relay's policy is unknown, its Exit flag stands in."""
        distinct, policy_of = self._policies
        verdicts = np.array([-1 if p is None else lets_out(p) for p in distinct], dtype=np.int8)
        return np.where(verdicts[policy_of] < 0, self.has["Exit"], verdicts[policy_of] > 0)

    @cached_property
    def _policies(self) -> tuple[list[str | None], Indices]:
        return _distinct(self.relays["exit_policy"])

    @cached_property
    def _exclusions(self) -> Exclusions:
        # A private network has all of its relays on one address, and switches the rule off.
        subnets = [] if self.listing.origin == "lab" else self._subnets()
        families, family_of = _distinct(self.relays["family"])
        if not any(families):
            return tor_selection.exclusions(subnets)
        named = pl.DataFrame({"name": families}).with_row_index("family")
        named = named.with_columns(pl.col("name").str.split(" ")).explode("name").drop_nulls()
        relays = self.relays.with_row_index("relay").with_columns(family=family_of)
        relays = relays.with_columns(pl.col("family").cast(pl.UInt32))
        # A relay answers to its fingerprint, its nickname, and each family ID that it holds.
        answers = pl.concat(
            [
                relays.select("relay", name="fingerprint"),
                relays.select("relay", name=pl.col("nickname").str.to_lowercase()),
                relays.join(named.filter(pl.col("name").str.contains(":")), on="family").select(
                    "relay", "name"
                ),
            ]
        )
        members = named.join(answers, on="name").select("family", "relay").to_numpy()
        declarations = np.where(self.relays["family"].is_null().to_numpy(), -1, family_of)
        return tor_selection.exclusions(subnets, declarations, members)

    def _subnets(self) -> list[Indices]:
        """The first 16 bits of IPv4 addresses, and 32 of IPv6 ones."""
        prefixes = (
            pl.col(column).str.splitn(mark, 3).struct
            for column, mark in (("address", "."), ("ipv6_address", ":"))
        )
        # An empty group of an IPv6 address is 0.
        codes = (
            pl.concat_str(parts[0], parts[1].str.strip_chars_start("0"), separator=" ")
            .cast(pl.Categorical)
            .to_physical()
            .cast(pl.Int64)
            .fill_null(-1)
            .alias(str(number))
            for number, parts in enumerate(prefixes)
        )
        return [column.to_numpy() for column in self.relays.select(codes)]


def _distinct(column: pl.Series) -> tuple[list[str | None], Indices]:
    """The distinct values, and each row's place among them."""
    if column.null_count() == len(column):
        return [None], np.zeros(len(column), dtype=np.int64)
    values = column.drop_nulls().unique(maintain_order=True).cast(pl.String)
    places = column.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values))
    return [*values, None], places.to_numpy()
