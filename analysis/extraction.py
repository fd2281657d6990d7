"""The engine's tables of a few captures, outside the workflow."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flowfit.analysis import joining
from flowfit.base import files, machine
from flowfit.base.errors import NoUsableInputError, UsageError
from flowfit.collectors import rotation
from flowfit.collectors.files import Found, as_given
from flowfit.collectors.members import Captures, members_of

#: An archive with more captures than this is a collection, and not one transfer's points.
MOST_POINTS = 8
_MOST_NAMED = 3


@dataclass(frozen=True)
class Extracted:
    folder: Path
    #: Each is one file, or those of a rotated capture in order.
    captures: list[list[Found]]
    #: What is wrong by `inputs.path`, if only a part of a capture or of its archive was read.
    damage: dict[str, str]
    cores: int

    def file_of(self, table: str) -> Path:
        return files.table_file(self.folder, table)

    def files_of(self, table: str) -> list[Path]:
        """In the form of `store.Tables.files_of`."""
        return [self.file_of(table)]

    def join(self) -> Path:
        """Returns the folder with the tables of the legs."""
        folder = self.folder / "joined"
        joining.join([self.folder], [[series] for series in self.captures], folder, self.cores)
        return folder


@contextmanager
def extracted(
    *captures: Path,
    packets: bool = False,
    rotated: bool = False,
    most_members: int = 1,
    cores: int | None = None,
    progress: Callable[[int, int], object] = lambda read, size: None,
) -> Iterator[Extracted]:
    """In a temporary folder. Raises NoUsableInputError if any is unusable.

    A path may lead into an archive. Of more than `most_members` captures there, the largest is
    taken. `progress` is told now and then how many bytes have been read, and of how many.
    """
    chosen, notes = dict[str, Found](), dict[str, list[str]]()
    for path in captures:
        found, said = _choose(files.absolute(path), most_members)
        chosen |= {each.name: each for each in found}
        notes[found[0].name] = said
    listed = rotation.of_files(chosen.values()) if rotated else [[each] for each in chosen.values()]
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        folder = Path(scratch)
        size = sum(path.stat().st_size for path in {each.path for each in chosen.values()})
        outcomes, _ = Captures([*listed], []).extract(
            folder, packets, False, lambda read: progress(read, size), cores=cores
        )
        if rejected := [(name, said) for name, status, said in outcomes if status == "rejected"]:
            raise NoUsableInputError(rejected)
        damage = {
            name: "; ".join(filter(None, [said, *notes.get(name, [])]))
            for name, _, said in outcomes
        }
        damage = {name: said for name, said in damage.items() if said}
        yield Extracted(folder, listed, damage, machine.cores(cores))


def located(path: Path) -> Found:
    """The capture that has this `inputs.path`, which may lead into an archive."""
    if path.is_file():
        return Found(path, "capture", size_bytes=path.stat().st_size)
    return _choose(path, 1)[0][0]


def _choose(path: Path, most_members: int) -> tuple[list[Found], list[str]]:
    """The captures, and what else its archive holds that the user should know of."""
    given = as_given(next((parent for parent in path.parents if parent.is_file()), path))
    if given.kind != "capture_archive":
        if not path.exists():
            raise NoUsableInputError([(files.as_text(path), "the file does not exist")])
        return [Found(path)], []
    name, members = files.as_text(path), members_of(given)
    meant = [m for m in members if f"{m.name}/".startswith(f"{name}/")]
    if not meant:
        # The archive's own row says why the member may be missing.
        cause = members[-1].message if not members[-1].member else "the archive has no such file"
        raise UsageError(f"{name}: {cause}")
    captures = sorted((m for m in meant if m.kind), key=lambda m: -(m.size_bytes or 0))
    rejected = [m for m in meant if m.status == "rejected"]
    if not captures:
        raise NoUsableInputError([(m.name, m.message) for m in rejected or meant])
    notes = [f"{m.name} was not read: {m.message}" for m in rejected[:_MOST_NAMED]]
    if len(rejected) > _MOST_NAMED:
        notes.append(f"nor were {len(rejected) - _MOST_NAMED:,} more")
    if len(captures) > most_members:
        notes.append(
            f"of its {len(captures):,} captures only the largest, {captures[0].name}, was read; "
            f"name another, such as {captures[1].name}, or use `flowfit analyze`"
        )
        return captures[:1], notes
    # In the archive's order, so that one pass reads them.
    return [member for member in meant if member.kind], notes
