"""Tells the folders that `flowfit simulate` or `flowfit lab` wrote among the user's files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flowfit.base import files
from flowfit.base.keys import key_of
from flowfit.collectors import run_folder
from flowfit.collectors.files import Found, version_key


def separate(found: Sequence[Found]) -> tuple[list[Found], list[dict[str, Any]]]:
    """The files that are not a usable run's truth, and for each such run what a job must know."""
    others, runs = {file.path: file for file in found}, []
    captures = defaultdict(list)
    for file in found:
        if file.kind == "capture" and file.path.name.startswith(run_folder.CAPTURES):
            captures[file.path.parent].append(str(file.path))
    for file in found:
        folder = file.path.parent
        is_named_so = file.path.name == run_folder.TRUTH and file.path.is_file()
        if not is_named_so or not (truth := run_folder.read_truth(folder)):
            continue
        tables = [others.pop(files.table_file(folder, name), None) for name in run_folder.TABLES]
        if fault := run_folder.fault(folder, truth):
            others[file.path] = replace(file, status="rejected", message=fault)
            continue
        del others[file.path]
        about = {"kind": "run", "status": "ok", "size_bytes": file.path.stat().st_size}
        runs.append(
            {
                "folder": str(folder),
                "captures": captures[folder],
                "version": key_of(truth, [table is None for table in tables]),
                "truth": str(file.path),
                "truth_key": version_key(file.path),
                "input": {"path": file.name, "origin": truth["origin"], **about},
            }
        )
    return list(others.values()), runs
