"""The jobs on captures and their flows."""

import json
from itertools import starmap
from pathlib import Path

from flowfit.base import files
from flowfit.run import layout
from flowfit.run.steps import report_progress


def extract_capture(key: str, packets: str) -> None:
    from flowfit import _engine
    from flowfit.collectors import s3
    from flowfit.run import bundles

    bundle = bundles.load(Path())["capture"][key]

    def report(bytes_read: int) -> None:
        report_progress(key, bytes_read, bundle.size_bytes)

    inputs = [[(file.name, file.path) for file in series] for series in bundle.series]
    with s3.fetched(bundle.files):
        _engine.extract(inputs, layout.CAPTURES / key, packets == "True", True, progress=report)


def fit_flows(bulk_min_bytes: str) -> None:
    import polars as pl

    from flowfit.analysis import fitting, store
    from flowfit.analysis.fitting import groups

    # The streaming engine adds numbers up in an order that changes from run to run.
    pl.Config.set_engine_affinity("in-memory")
    samples = store.frame("samples", json.loads(layout.SAMPLES.read_text(encoding="utf-8")))

    def write(tables: dict[str, pl.DataFrame], folder: Path) -> None:
        for name, table in tables.items():
            store.write(table, files.table_file(folder, name))

    def fit(number: int, measured: fitting.Measured) -> groups.Members:
        found = fitting.examine(measured, int(bulk_min_bytes))
        write(found.tables, layout.FITTED / str(number))
        return groups.Members.among(samples, found.profiles, found.tables["fits"], measured.losses)

    parts = enumerate(fitting.Measured.in_parts(store.Inventory.load().files_of))
    members = list(starmap(fit, parts))
    write(groups.compare(samples, members) | {"samples": samples}, layout.FITTED)
