"""Has the engine find the same transfer in several captures, and compare them: docs/joining.md."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flowfit import _engine
from flowfit.base.paths import TRUTH
from flowfit.collectors import s3
from flowfit.collectors.files import Found
from flowfit.collectors.members import Captures

#: Series of files, as `Captures.among` takes them.
Bundle = Sequence[Sequence[Found]]


def join(
    extracted: Sequence[Path],
    bundles: Sequence[Bundle],
    folder: Path,
    threads: int,
    rotated: bool = False,
) -> None:
    """Write the tables of the legs and `viewpoints`, from the folders with the bundles' tables.

    A file that has changed since its extraction is joined to no other, and nor is a pipe.
    """
    search = _engine.Join(extracted, _runs(series[0] for bundle in bundles for series in bundle))
    # A member's name starts with its archive's.
    wanted = search.wanted()
    holders = {name[:at] for name in wanted for at, sign in enumerate(f"{name}/") if sign == "/"}

    def read(bundle: Bundle) -> None:
        if needed := [series for series in bundle if series[0].name in holders]:
            with s3.fetched(file for series in needed for file in series) as are_same:
                usable = (series for series in needed if are_same and all(map(_is_same, series)))
                captures = Captures.among(usable, rotated).series
                search.read([(each[0].name, [file.stored for file in each]) for each in captures])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, bundles))
    folder.mkdir(parents=True, exist_ok=True)
    search.write(folder, threads)


def _runs(captures: Iterable[Found]) -> dict[str, int]:
    """For each capture in the folder of a simulated or recorded run, a number for that run."""
    folders = {file.name: file.path.parent for file in captures if not file.url}
    runs = (folder for folder in set(folders.values()) if (folder / TRUTH).is_file())
    numbers = {folder: number for number, folder in enumerate(sorted(runs))}
    return {name: numbers[folder] for name, folder in folders.items() if folder in numbers}


def _is_same(file: Found) -> bool:
    return file.path.is_file() and not (file.key and file.has_changed())
