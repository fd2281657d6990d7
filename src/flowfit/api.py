"""Tables as data frames, and figures, for notebooks. Nothing heavy is imported until it is used."""

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from flowfit.base.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from matplotlib.figure import Figure

    from flowfit.analysis.database.overlay import Overlay
    from flowfit.reports.content import Plot

_Path = str | os.PathLike[str]
_MOST_WARNINGS = 10
_NO_PACKETS = "the flow's packets are not drawn, since its capture is gone, changed or anonymous"


class Results:
    """Tables, views and macros to query. `analyze`, `open_results` and `read_capture` make one.

    A query is the name of a table or view, or SQL with a `?` for each parameter.
    """

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._database = self._connection = connection
        self._laid: Overlay | None = None

    @property
    def connection(self) -> "DuckDBPyConnection":
        """DuckDB's own. Tables that you make on it must be temporary."""
        return self._connection

    @property
    def tables(self) -> list[str]:
        """The names of the tables and views."""
        names = {name for (name,) in self._connection.sql("show tables").fetchall()}
        return sorted(name for name in names if not name.startswith("flowfit_"))

    def polars(self, query: str, *parameters: object) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self._rows(query, parameters))

    def pandas(self, query: str, *parameters: object) -> "pd.DataFrame":
        frame: pd.DataFrame = self._rows(query, parameters).df()
        return frame

    def register(self, name: str, frame: "pd.DataFrame | pl.DataFrame") -> None:
        """Make a copy of your frame a table that queries can join. Nothing is written to disk."""
        from flowfit.analysis.database import overlay

        frames = self._overlay.frames
        if name not in frames and name.lower() in self.tables:
            raise UsageError(f"there is a table `{name}` already; choose another name")
        overlay.put(self._connection, name, frame)
        self._laid = replace(self._overlay, frames={**frames, name: copy.deepcopy(frame)})

    def subset(self, where: str, *parameters: object) -> "Results":
        """Only the connections with a flow that meets a condition, in SQL on `population` and on
        the other columns of `flows`. Tables, views and figures follow, but there are no groups."""
        self._require_this_release()
        taken = set(self._connection.sql("from population").columns) - {"flow_id"}
        more = ", ".join(c for c in self._connection.sql("from flows").columns if c not in taken)
        chosen = self.polars(
            f"""select distinct connection_id from flows where transfer_id in (
                select transfer_id from population join (select {more} from flows) using (flow_id)
                where ({where}\n))""",
            *parameters,
        )
        return self._with(replace(self._overlay, chosen=chosen))

    def with_model(self, function: Callable[..., float | None] | str) -> "Results":
        """With a throughput model of your own, fitted to the bulk flows and ranked among flowfit's.

        docs/study.md says what its arguments can be.
        """
        from flowfit.analysis.fitting import own
        from flowfit.analysis.own_model import OwnModel

        self._require_this_release()
        if isinstance(function, str):
            model = OwnModel.load(function)
        else:
            model = OwnModel.of(function, getattr(function, "__name__", "own"))
        if len(self.polars("from predictions where model = ? limit 1", model.name)):
            raise UsageError(f"there is a model `{model.name}` already; give yours another name")
        flows = self.polars(
            "from flows where flow_id in (select flow_id from predictions where measured_s is null)"
        )
        return self._with(self._overlay.adding(own.tables([model], flows, self.polars("halves"))))

    def figure_names(self, flow_id: int | None = None) -> list[str]:
        """The figures that the report has for this data, or those of one flow's page."""
        return [name for name, _ in self._plots(flow_id)]

    def figure(self, name: str, flow_id: int | None = None, **look: Any) -> "Figure":
        """One of `figure_names`. `look` takes the keys of the config's `figures`, such as
        `width="one_column"`. A flow's packets are read again, if its capture is still there."""
        from flowfit.base import yaml_files
        from flowfit.reports import drawing
        from flowfit.reports.look import Look

        style = yaml_files.validate(look, Look, "figure")
        style.check()
        names = []
        for each, plot in self._plots(flow_id):
            if each == name:
                return drawing.figure(plot, style)
            names.append(each)
        whose = "these results have" if flow_id is None else f"flow {flow_id} has"
        raise UsageError(f"there is no figure `{name}`; {whose} {', '.join(names) or 'none'}")

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        ((captures, flows),) = self._connection.sql(
            "select count(*), (select count(*) from flows) from captures"
        ).fetchall()
        return f"<flowfit.Results captures={captures} flows={flows}>"

    @property
    def _overlay(self) -> "Overlay":
        from flowfit.analysis.database.overlay import Overlay

        return self._laid or Overlay()

    def _with(self, overlay: "Overlay") -> "Results":
        made = Results(overlay.cursor(self._database))
        made._database, made._laid = self._database, overlay
        return made

    def _plots(self, flow_id: int | None) -> "Iterator[tuple[str, Plot]]":
        from flowfit.analysis.database import rereading
        from flowfit.reports import compose
        from flowfit.reports.source import Source

        self._require_this_release()
        overlay = self._overlay
        if flow_id is not None:
            flow_id = int(flow_id)
            if not len(self.polars("from flows where flow_id = ? and unique_bytes > 0", flow_id)):
                raise UsageError(f"no flow with data has the flow_id {flow_id}")
            if not len(self.polars("from segments where flow_id = ? limit 1", flow_id)):
                packets = rereading.segments(self._connection, [flow_id])
                if packets.is_empty():
                    warnings.warn(_NO_PACKETS, stacklevel=3)
                overlay = overlay.adding({"segments": packets})
        # The report makes temporary tables, which must not meet the user's.
        with replace(overlay, frames={}).cursor(self._database) as cursor:
            yield from compose.plots(Source(cursor), flow_id)

    def _require_this_release(self) -> None:
        if "population" not in self.tables:
            raise UsageError(
                "an earlier release made these results, and they lack what this needs; run"
                " `flowfit analyze` into the same folder to bring them up to date"
            )

    def _rows(self, query: str, parameters: Sequence[object]) -> "DuckDBPyRelation":
        import numpy as np

        sql = f'from "{query}"' if query.isidentifier() else query
        # A number that was taken from a pandas frame is NumPy's, which DuckDB does not read.
        plain = [each.item() if isinstance(each, np.number) else each for each in parameters]
        rows = self._connection.sql(sql, params=plain or None)
        if rows is None:
            raise ValueError(f"the query gives no rows: {query}")
        return rows


def analyze(
    paths: _Path | Iterable[_Path],
    output: _Path | None = None,
    *,
    report: bool = False,
    **config: Any,
) -> Results:
    """Analyse files and folders as `flowfit analyze` does. `config` takes a config's keys, such as
    `samples="runs.csv"` or `traffic={"ports": [443]}`.

    With an `output` folder the results are kept there, and a later call redoes only what changed.
    Raises `FlowfitError` if nothing can be used, and warns of each file that is damaged.
    """
    import tempfile

    from flowfit.base import yaml_files
    from flowfit.run import runner
    from flowfit.workflow.schema import Config

    inputs = [str(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not inputs:
        raise UsageError("there are no paths to analyse")
    if report and output is None:
        raise UsageError("a report needs an `output` folder")
    settings = yaml_files.validate(config | {"inputs": inputs}, Config, "analyze").anchored(Path())
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        folder = Path(scratch if output is None else output).expanduser()
        runner.run(settings, folder, report=report)
        found = open_results(folder)
    problems = found.polars(
        "select path, message from inputs where status in ('rejected', 'partial') order by path"
    )
    for path, message in problems.head(_MOST_WARNINGS).rows():
        warnings.warn(f"{path}: {message}", stacklevel=2)
    if (more := len(problems) - _MOST_WARNINGS) > 0:
        warnings.warn(f"and {more:,} more; see the table `inputs`", stacklevel=2)
    return found


def open_results(folder: str | os.PathLike[str] = "results") -> Results:
    """The database of a results folder, read-only. Raises `FlowfitError` if there is none."""
    from flowfit.base import results

    return Results(results.connect(Path(folder).expanduser(), is_kept=True))


def read_capture(path: str | os.PathLike[str], *, packets: bool = False) -> Results:
    """Analyse one capture in memory, with the diagnosis. `packets` fills that table too.

    Raises `FlowfitError` if the file is not a capture, and warns if only a part of it is readable.
    """
    from flowfit.analysis import extraction, findings
    from flowfit.analysis.database import catalog
    from flowfit.analysis.schema import ENGINE_TABLES
    from flowfit.workflow.schema import Config

    with extraction.extracted(Path(path).expanduser(), packets=packets) as tables:
        for name, damage in tables.damage.items():
            warnings.warn(f"{name}: {damage}", stacklevel=2)
        fitted = findings.of_whole(tables).tables
        connection = catalog.empty_database()
        catalog.insert(connection, fitted | {"meta": catalog.meta(Config().as_json())})
        for table in ENGINE_TABLES - set(fitted):
            catalog.insert_parquet(connection, table, tables.file_of(table))
    return Results(connection)
