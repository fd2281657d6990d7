"""The jobs on Tor's data. Each takes its settings from the saved config."""

import json
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from flowfit.base import files
from flowfit.run import layout
from flowfit.run.steps import report_progress, saved_config

if TYPE_CHECKING:
    from flowfit.collectors.tor.settings import Fetch
    from flowfit.workflow.settings.tor import Tor

#: CollecTor can take this long to publish a day's last files.
_SETTLING = timedelta(days=2)


def fetch_version(settings: "Fetch") -> str:
    """Days that CollecTor may still add to are fetched again in each new hour."""
    from flowfit.base.sections import version_of

    now = datetime.now(UTC)
    is_open = settings.first_day and settings.days[1] >= (now - _SETTLING).date()
    return version_of(settings) + (f"{now:-%Y-%m-%dT%H}" if is_open else "")


def fetch_from_collector() -> None:
    from flowfit.collectors.tor import collector

    settings = _settings().fetch
    fetched = collector.fetch(
        settings, lambda _, done, total: report_progress("fetch", done, total)
    )
    print(*fetched.gaps, sep="\n", file=sys.stderr)
    _save_list("fetch", fetched.paths)


def run_tor_lab() -> None:
    from flowfit.base.sections import version_of
    from flowfit.collectors.tor import lab

    scenario = _settings().lab
    folder = layout.TOR_RECORDINGS / version_of(scenario)
    if not folder.exists():
        lab.run(scenario, folder, lambda *_: None)
    _save_list("lab", lab.documents(folder))


def read_collected(collector: str) -> None:
    from flowfit.analysis.tor import reading

    paths = json.loads((layout.TOR_COLLECTED / f"{collector}.json").read_text())
    days: tuple[date, date] | None = _settings().fetch.days if collector == "fetch" else None
    reading.read((Path(path).absolute() for path in paths), layout.TOR_PARSED / collector, days)


def read_tor_file(key: str) -> None:
    from flowfit.analysis.tor import reading
    from flowfit.collectors import s3
    from flowfit.run import bundles

    inputs = bundles.load(Path())["tor"][key].files
    with s3.fetched(inputs):
        names = {file.path: file.name for file in inputs}
        reading.read(names, layout.TOR_PARSED / key, names=names)


def model_tor_paths() -> None:
    from flowfit.analysis import store
    from flowfit.analysis.tor import tables

    def advance(done: int, total: int) -> None:
        # The progress bar counts bytes of capture, of which a consensus is worth about 20 MB.
        report_progress("tor", done * 20e6, total * 20e6)

    relays = layout.TOR_TABLES / "relays"
    relays.mkdir(parents=True, exist_ok=True)
    made = tables.tables(store.Inventory.load().tor_shelves, _settings(), advance)
    for part, (name, table) in enumerate(made):
        is_part = name == "relays"
        path = relays / f"{part:06}.parquet" if is_part else files.table_file(relays.parent, name)
        store.write(table, path)


def _settings() -> "Tor":
    from flowfit.workflow.settings.tor import Tor

    return Tor.model_validate(saved_config()["tor"])


def _save_list(collector: str, paths: list[Path]) -> None:
    files.write_text(layout.TOR_COLLECTED / f"{collector}.json", json.dumps(list(map(str, paths))))
