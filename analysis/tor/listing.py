"""The relays of a network at one time, whichever kind of document listed them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import polars as pl

#: Weights are 32-bit numbers in tor.
MAX_WEIGHT = 2**32 - 1
#: The network has had up to 10,000.
MAX_RELAYS = 200_000
#: The flavours that directory authorities issue. The others are `bandwidth` and `list`.
STATUSES = ("ns", "microdesc", "v2")
#: The day of tor 0.4.7.7, the first stable release with congestion control.
CONGESTION_CONTROL_SINCE = datetime(2022, 4, 27, tzinfo=UTC)
#: At most this share of whole consensuses is taken for cropped.
_CROPPED_BY_CHANCE = 1e-9
#: The columns of `Listing.relays`. A reader leaves out those that its format lacks.
ENTRY = pl.Schema(
    {
        "fingerprint": pl.String,
        "nickname": pl.String,
        "address": pl.String,
        "or_port": pl.Int64,
        "ipv6_address": pl.String,
        # With a space between them.
        "flags": pl.String,
        "consensus_weight": pl.Int64,
        "is_unmeasured": pl.Boolean,
        "advertised_bps": pl.Float64,
        "rate_limit_bps": pl.Float64,
        "scanned_bps": pl.Float64,
        "exit_policy": pl.String,
        # Of its descriptor or microdescriptor, in base64 without padding.
        "digest": pl.String,
    }
)


def has_congestion_control(moment: datetime | None, cc_alg: int | None) -> bool:
    """Unless the consensus says, it is taken to be in use from its release on."""
    return cc_alg > 0 if cc_alg is not None else not moment or moment >= CONGESTION_CONTROL_SINCE


@dataclass
class Listing:
    #: Names the document, whichever file it came in.
    consensus_id: str
    flavour: str
    relays: pl.DataFrame
    origin: str | None = None
    valid_after: datetime | None = None
    method: int | None = None
    parameters: dict[str, int] = field(default_factory=dict)
    bandwidth_weights: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if lacking := [name for name in ENTRY if name not in self.relays]:
            unknown = {name: pl.lit(None, ENTRY[name]) for name in lacking}
            self.relays = self.relays.lazy().with_columns(**unknown).collect(engine="in-memory")

    @property
    def is_cropped(self) -> bool:
        """Fingerprints are hashes, and a consensus is sorted by them. So a part that was cut out
        leaves a gap among them that chance would not."""
        if self.flavour not in STATUSES or self.origin or not (count := len(self.relays)):
            return False
        places = self.relays["fingerprint"].str.head(8).str.to_integer(base=16).sort() / 16**8
        gap = float(np.diff(places.to_numpy(), prepend=0, append=1).max())
        return bool((count + 1) * (1 - gap) ** count < _CROPPED_BY_CHANCE)
