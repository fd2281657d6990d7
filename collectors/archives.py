"""Lists the files in a ZIP or tar archive, under names that are safe to show."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from flowfit import _engine

#: Of a longer name the end is kept.
MAX_NAME_LENGTH = 500


class Member(NamedTuple):
    #: Relative, and unlike that of any other member.
    name: str
    #: How the engine finds it again.
    position: int
    size_bytes: int


class Entry(NamedTuple):
    member: Member
    #: Its first bytes, decompressed.
    head: bytes
    #: Of a capture.
    first_time_ns: int | None
    #: Why it cannot be read.
    fault: str | None


def scan(archive: Path, visit: Callable[[Entry], bool]) -> None:
    """Show each member until `visit` returns False. Hidden files, such as the `._` files that
    macOS adds, are passed over. Raises OSError if the rest of the archive cannot be listed."""
    taken = Counter[str]()

    def on_file(
        stored: bytes, position: int, size: int, head: bytes, time: int | None, fault: str | None
    ) -> bool:
        name = _safe(stored)
        if name.rpartition("/")[2].startswith(".") or "/__MACOSX/" in f"/{name}":
            return True
        while taken[name]:
            taken[name] += 1
            name = f"{name} ({taken[name]})"
        taken[name] = 1
        return visit(Entry(Member(name, position, size), head, time, fault))

    _engine.list_archive(archive, on_file)


def _safe(stored: bytes) -> str:
    """A path that stays below the archive's, with escapes for what a terminal would act on."""
    parts = stored[-4 * MAX_NAME_LENGTH :].replace(b"\\", b"/").split(b"/")
    name = b"/".join(part for part in parts if part not in (b"", b".", b".."))
    text = name.decode("utf-8", "backslashreplace")
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return f"…{shown[-MAX_NAME_LENGTH:]}" if len(shown) > MAX_NAME_LENGTH else shown or "unnamed"
