"""Puts the captures that an archive holds in its place, for the engine to read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flowfit import _engine
from flowfit.base import machine
from flowfit.collectors import archives, rotation
from flowfit.collectors.files import NO_CAPTURE, Found, identify_member


@dataclass(frozen=True)
class Captures:
    #: Each is one file, or those of a rotated capture in order.
    series: list[Sequence[Found]]
    #: Members that are not read, and archives that could not be listed in full.
    unused: list[Found]

    @classmethod
    def among(cls, inputs: Iterable[Sequence[Found]], rotated: bool = False) -> "Captures":
        """An archive stands alone in its series. Its captures keep the order in which they are
        stored, so that one pass reads them all."""
        found = cls([], [])
        for series in inputs:
            if series[0].kind != "capture_archive":
                found.series.append(series)
                continue
            members = members_of(series[0])
            captures = [member for member in members if member.kind]
            found.series.extend(rotation.series(captures) if rotated else ([c] for c in captures))
            found.unused.extend(member for member in members if not member.kind)
        return found

    def extract(
        self,
        folder: Path,
        packets: bool,
        even_if_unusable: bool,
        progress: Callable[[int], object],
        evidence: bool = True,
        cores: int | None = None,
    ) -> tuple[list[tuple[str, str, str | None]], tuple[int, int]]:
        """As `_engine.extract`, on so many cores or on all."""
        inputs = [
            [(file.name, None if file.is_standard_input else file.stored) for file in series]
            for series in self.series
        ]
        unused = [(f.name, f.status == "rejected", f.message, f.size_bytes) for f in self.unused]
        threads = machine.cores(cores)
        return _engine.extract(
            inputs, folder, packets, even_if_unusable, progress, evidence, unused, threads
        )


def members_of(archive: Found) -> list[Found]:
    """The archive itself is among them only if something is to be said of it."""
    members: list[Found] = []

    def note(entry: archives.Entry) -> bool:
        members.append(identify_member(archive, entry))
        return True

    try:
        archives.scan(archive.path, note)
    except OSError as error:
        cause = f"the archive cannot be read in full: {error.strerror or error}"
        return [*members, replace(archive, kind=None, status="rejected", message=cause)]
    if all(member.status == "ignored" for member in members):
        return [replace(archive, kind=None, status="ignored", message=NO_CAPTURE)]
    return members
