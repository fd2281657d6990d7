"""Tells what flowfit made in a results folder from the user's files, which it must never touch.

The database is known by its table `meta`, since users may write to it. The reports and figures are
known by their hashes in `layout.RECORDS`, and the files of `intermediate/` by their names.
"""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from flowfit.analysis.schema import EVIDENCE_TABLES, TABLES
from flowfit.base import files, keys
from flowfit.base.errors import ForeignFileError
from flowfit.reports.content import FIGURE_FORMS
from flowfit.run import layout

#: The hashes that a file may have, by its path in the results folder.
Record = dict[str, list[str]]

_REPORT = (layout.HTML_REPORT, layout.PDF_REPORT, layout.FIGURES)
_TABLE = rf"(.+/)?({'|'.join([*TABLES, *EVIDENCE_TABLES])}|member_(profiles|fits|losses))\.parquet"
_PARSED = r"(parsed|shelves)/[^/]+/(\d+/)?([^/]+\.parquet|listings\.json)"
#: The folders that jobs empty, and what flowfit names the files in them.
_EMPTIED = {
    **dict.fromkeys((layout.CAPTURES, layout.GROUPS, layout.OWN_MODELS, layout.DETAILS), _TABLE),
    **dict.fromkeys((layout.FITTED, layout.REFITTED), rf"{_TABLE}|[^/]+/{layout.FITTED_DIGEST}"),
    layout.JOINED: rf"{_TABLE}|{layout.JOINED_DIGESTS.name}",
    **dict.fromkeys((layout.SWEEPS, layout.LAB, layout.GIVEN_RUNS, layout.STUDIES), _TABLE),
    layout.TOR_TABLES.parent: rf"{_TABLE}|{_PARSED}|tables/relays/\d+\.parquet|collected/\w+\.json",
    layout.BUILT / layout.FIGURES: rf"[\w-]+\.({'|'.join(FIGURE_FORMS)})",
    layout.FETCHED: "[0-9a-f]{20}",
    layout.PROGRESS: r"[0-9a-f]{20}|(sweep|lab|live|tor)\.[\w.-]+|fetch|tor",
}
#: The folders of single recordings.
_RECORDINGS = {
    layout.TOR_RECORDINGS: ("*", "[0-9a-f]{12}"),
    layout.LAB_RECORDINGS: ("lab[.-]*/*", r"[0-9a-f]{12}-\d+"),
    layout.LIVE_CAPTURES: ("*", ".+-[0-9a-f]{12}"),
}


def check_database(results: Path) -> None:
    from flowfit.base.results import is_flowfit_database

    database = results / layout.DATABASE
    if os.path.lexists(database) and not (database.is_file() and is_flowfit_database(database)):
        raise _foreign(database)


def check_report(results: Path, figure_files: re.Pattern[str]) -> None:
    """`figure_files` matches the names that the coming report may use."""
    _check_folders(results / layout.FIGURES)
    figures = [p for p in (results / layout.FIGURES).glob("*") if figure_files.fullmatch(p.name)]
    at_risk = [layout.HTML_REPORT, layout.PDF_REPORT, *(p.relative_to(results) for p in figures)]
    check_files(results, sorted(at_risk), _published(results))


def check_files(results: Path, paths: Iterable[Path], record: Record) -> None:
    for path in paths:
        if os.path.lexists(results / path) and not is_recorded(results, path, record):
            raise _foreign(results / path)


def check_intermediate(results: Path) -> None:
    """Other files may lie in it, but not under flowfit's names or in folders that jobs empty."""
    _check_folders(results / layout.INTERMEDIATE, results / layout.RECORDS)
    if not (results / layout.CONFIG).is_file():
        for path in (results / working for working in sorted(layout.WORKING)):
            if os.path.lexists(path) and (first := next(_files_in(path), None)):
                raise _foreign(first)
        return
    for folder, names in _EMPTIED.items():
        for path in _files_in(results / folder):
            name = path.relative_to(results / folder).as_posix()
            # Hidden files are drafts, Snakemake's timestamps, or a file manager's notes.
            if "/." not in f"/{name}" and not re.fullmatch(names, name):
                raise _foreign(path)


def outputs_in(folder: Path) -> Iterator[Path]:
    """If it is a results folder, what the workflow put in it, which is no input."""
    if not (folder / layout.CONFIG).is_file():
        return
    # It is slow to import, and the jobs that publish do without it.
    from flowfit.collectors import run_folder

    record = _published(folder)
    published = (Path(name) for name in record if is_recorded(folder, Path(name), record))
    database = (layout.DATABASE, Path(f"{layout.DATABASE}.wal"))
    yield from (folder / path for path in (*database, *published, *layout.WORKING))
    for kept, (places, names) in _RECORDINGS.items():
        yield from (p for p in (folder / kept).glob(places) if re.fullmatch(names, p.name))
    for name in _sweeps_in(folder):
        runs = (folder / layout.RUNS / name).glob("[0-9]*")
        yield from (run for run in runs if (run / run_folder.TRUTH).exists())


def load_record(results: Path, product: Path) -> Record:
    """Without a record, the files that show by their content that flowfit made them."""
    try:
        return dict(json.loads(_record_file(results, product).read_bytes()))
    except (FileNotFoundError, ValueError):
        made = (path for path in _recognised(results) if product in (path, path.parent))
        return {str(path): [keys.sha256(results / path)] for path in made}


def save_record(results: Path, product: Path, record: Mapping[str, list[str]]) -> None:
    files.write_text(_record_file(results, product), json.dumps(record, indent=1))


def record_older_products(results: Path) -> None:
    """Of a folder that has no records, before a job replaces what they are recognised by."""
    for product in _REPORT:
        if not _record_file(results, product).exists():
            save_record(results, product, load_record(results, product))


def is_recorded(results: Path, path: Path, record: Record) -> bool:
    file = results / path
    return str(path) in record and file.is_file() and keys.sha256(file) in record[str(path)]


def _record_file(results: Path, product: Path) -> Path:
    return results / layout.RECORDS / f"{product}.json"


def _published(results: Path) -> Record:
    return {k: v for product in _REPORT for k, v in load_record(results, product).items()}


def _recognised(results: Path) -> Iterator[Path]:
    """For a folder of the first release, or one that was copied without its hidden files."""

    def content(path: Path) -> bytes:
        return (results / path).read_bytes() if (results / path).is_file() else b""

    page, titles, figures = content(layout.HTML_REPORT), {"flowfit report"}, set[str]()
    if b"<p>Made by flowfit " in page:
        yield layout.HTML_REPORT
        titles |= {html.unescape(t.decode()) for t in re.findall(b"<title>([^<]*)<", page)[:1]}
        figures |= {name.decode() for name in re.findall(rb' id="figure-([\w-]+)"', page)}
    if (results / layout.CONFIG).is_file() and (saved := content(layout.CONTENT)):
        document = json.loads(saved)
        titles.add(document["title"])
        figures |= {block["name"] for block in document["blocks"] if block["kind"] == "figure"}
    title = re.search(rb'"x-default">([^<]*)<.*CreatorTool>Typst', content(layout.PDF_REPORT))
    if title and html.unescape(title[1].decode(errors="replace")) in titles:
        yield layout.PDF_REPORT
    for name in figures:
        for form, maker in {"svg": b"matplotlib.org", "pdf": b"Typst", "csv": b","}.items():
            if maker in content(path := layout.FIGURES / f"{name}.{form}"):
                yield path


def _sweeps_in(results: Path) -> set[str]:
    """The names of the sweeps that the latest run has, or that an earlier one had."""
    earlier = {path.name.split(".")[1] for path in (results / layout.SWEEPS).glob("sweep.*.*")}
    return earlier | set(json.loads((results / layout.CONFIG).read_bytes())["sweeps"])


def _check_folders(*folders: Path) -> None:
    for folder in folders:
        if os.path.lexists(folder) and not folder.is_dir():
            raise _foreign(folder)


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    elif os.path.lexists(path):
        yield path


def _foreign(path: Path) -> ForeignFileError:
    return ForeignFileError(files.as_text(path))
