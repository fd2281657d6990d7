"""What a run consists of, and so which folders of `intermediate/` hold its tables."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowfit.base import files
from flowfit.collectors.files import Found
from flowfit.run import bundles, layout

if TYPE_CHECKING:
    from flowfit.analysis.store import Tables


@dataclass(frozen=True)
class Inventory:
    #: The key of each bundle of captures, and the fewest threads that its extraction takes.
    captures: dict[str, int]
    #: The keys of the bundles of Tor's files.
    tor: list[str]
    #: The keys of the jobs that run scenarios.
    sweeps: list[str]
    lab: list[str]
    #: The folders of runs among the inputs.
    runs: list[dict[str, Any]]
    #: Rows of the inputs table for the files that no job reads.
    unused: list[dict[str, Any]]
    has_samples: bool
    has_choice: bool = False
    has_own_models: bool = False
    #: Each bundle's share of the bytes of the user's captures.
    shares: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, results: Path = Path()) -> "Inventory":
        return cls(**json.loads((results / layout.INVENTORY).read_bytes()))

    def save(self, results: Path) -> None:
        files.write_if_changed(results / layout.INVENTORY, json.dumps(vars(self), indent=1))

    def cores_for(self, key: str, cores: int) -> int:
        """A bundle's share of them. Jobs side by side use cores better than one job does."""
        return max(1, round(cores * self.shares.get(key, 0)))

    @property
    def manifests(self) -> list[Path]:
        return [layout.manifest(key) for key in (*self.captures, *self.tor)]

    @property
    def extracted(self) -> list[Path]:
        return [layout.CAPTURES / key for key in self.captures]

    @property
    def fitted(self) -> list[Path]:
        return [layout.FITTED / key for key in self.captures]

    @property
    def latest_fitted(self) -> list[Path]:
        """For a job, once all are fitted."""
        again = (layout.REFITTED / key for key in self.captures)
        return [new if new.exists() else old for old, new in zip(self.fitted, again, strict=True)]

    @property
    def parsed(self) -> list[Path]:
        return [layout.TOR_PARSED / key for key in self.tor]

    @property
    def folders(self) -> list[Path]:
        """All that `tables` reads."""
        return [*self.extracted, *self.parsed, *self.of_flows, *self._derived]

    @property
    def of_flows(self) -> list[Path]:
        """What `flow_tables` reads."""
        later = [*[layout.REFITTED] * bool(self.captures), *[layout.CHOSEN] * self.has_choice]
        return [*self.fitted, *later]

    @property
    def _derived(self) -> list[Path]:
        return [
            *(layout.SWEEPS / key for key in self.sweeps),
            *(layout.LAB / key for key in self.lab),
            *[layout.GIVEN_RUNS] * bool(self.runs),
            *[layout.JOINED] * bool(self.captures),
            *[layout.GROUPS] * self.has_samples,
            *[layout.OWN_MODELS] * self.has_own_models,
            *[layout.TOR_TABLES] * bool(self.tor),
        ]

    def tables(self, more: Iterable[Path] = ()) -> "Tables":
        """With those in `more` folders. A fitted version of an extracted table replaces it."""
        from flowfit.analysis.store import Tables

        parts = _parts(self.extracted) | _parts([*self.latest_fitted, *self._derived, *more])
        parts["inputs"] += _parts(self.parsed)["inputs"]
        return Tables(parts, self.unused, layout.CHOSEN if self.has_choice else None)

    def flow_tables(self) -> "Tables":
        """For the jobs that make some of the others."""
        from flowfit.analysis.store import Tables

        parts = _parts(self.extracted) | _parts(self.latest_fitted)
        return Tables(parts, chosen=layout.CHOSEN if self.has_choice else None)

    def read_files(self) -> list[Found]:
        """Every file that a job reads, in the version that it had before that."""
        listed = (file for manifest in self.manifests for file in bundles.load(manifest).files)
        truths = (Found(Path(run["truth"]), key=run["truth_key"]) for run in self.runs)
        return [*listed, *truths]


def _parts(folders: Iterable[Path]) -> defaultdict[str, list[Path]]:
    """A file is named after its table."""
    parts = defaultdict(list)
    for folder in folders:
        for path in sorted(folder.rglob("*.parquet")):
            parts[path.stem].append(path)
    return parts
