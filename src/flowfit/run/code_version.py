"""A digest of the code that a job runs. As a rule's parameter, it makes an edit redo the job."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import grimp

from flowfit import _engine
from flowfit.analysis import own_model
from flowfit.base import paths
from flowfit.base.keys import key_of

_ROOT = "flowfit"


def of_steps(*steps: str) -> str:
    """Each is a module of `flowfit.run.steps`."""
    return of_files(sources(f"{_ROOT}.run.steps.{step}" for step in ("__main__", *steps)))


def of_study(name: str) -> str:
    """A study is imported by its name, and may read the data that comes with flowfit."""
    data = (path for folder in (paths.EXAMPLES, paths.RECORDINGS) for path in _data_in(folder))
    return of_files({*sources([f"{_ROOT}.analysis.studies.{name}"]), *data})


def of_own_models(references: Sequence[str]) -> str:
    """Of their names and their own files, but not of what those import."""
    return key_of(*references, of_files(map(own_model.file_of, references)))


def sources(modules: Iterable[str]) -> set[Path]:
    """The files of the modules and of all that they import, with the templates beside them
    and each module's data, which is a JSON file of its name."""
    reached: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        # The root only gathers the API. What looks like an import of it is one of the engine.
        if module not in reached and module != _ROOT:
            reached.add(module)
            waiting += [*_imports().find_modules_directly_imported_by(module)]
            waiting.append(module.rpartition(".")[0])
    found = {_file_of(module) for module in reached}
    templates = (path.parent / "templates" for path in found if path.name == "__init__.py")
    data = filter(Path.exists, (path.with_suffix(".json") for path in found))
    return {Path(_engine.__file__), *found, *data, *(p for t in templates for p in _data_in(t))}


@cache
def _imports() -> grimp.ImportGraph:
    return grimp.build_graph(_ROOT, cache_dir=None)


def _file_of(module: str) -> Path:
    path = paths.PACKAGE.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _data_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("[!.]*") if path.is_file())


def of_files(found: Iterable[Path]) -> str:
    return key_of(*sorted(map(_digest, found)))


@cache
def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "blake2b").digest()
