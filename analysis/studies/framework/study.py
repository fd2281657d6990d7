"""What a study is, and how its findings become tables. docs/studies.md shows how to add one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Plot

if TYPE_CHECKING:
    import polars as pl

    from flowfit.analysis.store import Tables

T = TypeVar("T")
Findings = Iterable[Claim | Plot]

#: The tables that each experiment writes.
FINDING_TABLES = ("claims", "study_panels", "study_points")
#: Each experiment numbers its findings in a range of its own.
_MOST_FINDINGS = 1000
_MOST_SEEDS = 1_000_000


@dataclass(frozen=True)
class Run:
    """What an experiment is given."""

    scale: str = "quick"
    seed: int = 1
    #: What was made from the inputs, for a study that reads them.
    tables: "Tables | None" = None

    def size(self, quick: T, paper: T) -> T:
        """A sample size, a duration or a grid, by the config's `studies.scale`."""
        return paper if self.scale == "paper" else quick

    def seeds(self, quick: int, paper: int) -> range:
        """That many seeds for independent runs, none of which another `seed` gives."""
        return range(self.seed * _MOST_SEEDS, self.seed * _MOST_SEEDS + self.size(quick, paper))

    def read(self, table: str) -> "pl.DataFrame":
        return self._tables().read(table)

    def scan(self, table: str) -> "pl.LazyFrame":
        """For a table that may be too large to read whole."""
        return self._tables().scan(table)

    def _tables(self) -> "Tables":
        from flowfit.analysis.store import Tables

        return self.tables or Tables()


@dataclass(frozen=True, kw_only=True)
class Study:
    title: str
    #: Authors and title.
    paper: str
    #: Paragraphs, with an empty line between them.
    introduction: str
    #: Each is one job, named after its function.
    experiments: Sequence[Callable[[Run], Findings]]
    #: Its jobs wait for the tables made from the inputs, which `Run.read` gives.
    reads_inputs: bool = False

    @property
    def experiment_names(self) -> list[str]:
        return [experiment.__name__ for experiment in self.experiments]

    def row(self, name: str, run: Run) -> dict[str, Any]:
        words = {"title": self.title, "paper": self.paper, "introduction": self.introduction}
        return {"study": name, **words, "scale": run.scale, "seed": run.seed}

    def findings(self, name: str, experiment: str, run: Run) -> dict[str, list[dict[str, Any]]]:
        """Run one experiment, and give the rows of each of FINDING_TABLES."""
        index = self.experiment_names.index(experiment)
        tables: dict[str, list[dict[str, Any]]] = {table: [] for table in FINDING_TABLES}
        findings = list(self.experiments[index](run))
        for position, found in enumerate(findings, index * _MOST_FINDINGS):
            if isinstance(found, Claim):
                place = {"study": name, "position": position, "paper": found.source or self.paper}
                later = findings[position % _MOST_FINDINGS :]
                plots = (each.name for each in (*later, *findings[::-1]) if isinstance(each, Plot))
                figure = found.figure or next(plots, None)
                tables["claims"].append(place | found.row() | {"figure_name": figure})
                continue
            for number, panel in enumerate(found.panels):
                place = {"study": name, "figure": found.name, "panel": number}
                labels = {key: value for key, value in vars(panel).items() if key != "series"}
                tables["study_panels"].append(
                    place | {"position": position, "caption": found.caption} | labels
                )
                points = (row for series in panel.series for row in series.rows())
                tables["study_points"] += [
                    place | {"position": order} | row for order, row in enumerate(points)
                ]
        return tables
