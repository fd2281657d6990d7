"""Writing files so that a reader sees the old content or the new, and naming them in text."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flowfit.base.errors import FlowfitError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        # A failed write names no file, or the draft.
        if error.errno and (not error.filename or os.fspath(error.filename) == str(draft)):
            error.filename = str(path.absolute())
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the same disk."""
    folder = path.with_name(f".{path.name}.{os.getpid()}.tmp.scratch")
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def remove_drafts(folder: Path, is_ours: Callable[[str], object]) -> None:
    """Those that a killed run has left, of the files whose names `is_ours` accepts."""
    for path in folder.glob(".*.tmp*"):
        draft = re.fullmatch(r"\.(.+)\.\d+\.tmp(\.wal|\.scratch)?", path.name)
        if draft and is_ours(draft[1]):
            remove(path)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_if_changed(path: Path, text: str) -> None:
    """Leave an equal file alone, since its modification time tells Snakemake what to redo."""
    if not path.is_file() or path.read_text(encoding="utf-8") != text:
        write_text(path, text)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, and keep other commands from writing to it. A kill releases the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise FlowfitError(f"{folder}: the folder is read-only; choose another with -o")
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FlowfitError(f"{folder}: another run is writing to this folder") from error
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        yield
    finally:
        os.close(handle)


def absolute(path: Path) -> Path:
    """The absolute path under the name that the user knows: links stay, unless `..` needs them."""
    return path.resolve() if ".." in path.parts else path.absolute()


def within(folder: Path, written: Path | str) -> Path:
    """A path that stands in a file in `folder`. A `~` that names no user stays as it is."""
    return absolute(folder / os.path.expanduser(written))  # noqa: PTH111


def as_text(path: Path) -> str:
    """A path as valid Unicode. Bytes that are not UTF-8 become escapes such as `\\xe9`."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def table_file(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"
