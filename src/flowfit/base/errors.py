"""Errors that are shown to the user as a message, and the exit statuses."""

import errno

FAILED = 1
WRONG_CALL = 2
SOME_REJECTED = 3
_NO_MEMORY = (
    *("memoryerror", "out of memory", "cannot allocate", "memory allocation", "bad_alloc"),
    # A limit on the address space also stops a library from loading, or a thread from starting.
    *("failed to map segment", "can't start new thread", "failed to spawn", "could not spawn"),
)


class FlowfitError(Exception):
    """Something went wrong that the message fully explains."""

    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(message)
        self.status = status


class UsageError(FlowfitError):
    """A wrong call, a wrong config, or no usable input."""

    def __init__(self, message: str) -> None:
        super().__init__(message, WRONG_CALL)


class NoUsableInputError(UsageError):
    """Every input was rejected or ignored. `causes` pairs each path with its cause."""

    MOST_SHOWN = 10

    def __init__(self, causes: list[tuple[str, str | None]]) -> None:
        lines = [f"  {path}: {cause}" for path, cause in causes[: self.MOST_SHOWN]]
        if len(causes) > self.MOST_SHOWN:
            lines.append(f"  and {len(causes) - self.MOST_SHOWN} more")
        super().__init__("\n".join(["no usable input" if lines else "no files were found", *lines]))


class ForeignFileError(UsageError):
    """A file that flowfit did not make lies where it would write."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"{path} is in the way: flowfit did not make it, or it has been changed since; "
            "move it away, or choose another folder for the results"
        )


def describe(error: OSError) -> str:
    """An operating-system error as `file: cause`."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def is_out_of_memory(said: BaseException | str) -> bool:
    """Of an exception, or of a process's last words. Each library has its own."""
    if isinstance(said, OSError) and said.errno:
        return said.errno == errno.ENOMEM
    words = said if isinstance(said, str) else f"{type(said).__name__} {said}"
    return any(sign in words.lower() for sign in _NO_MEMORY)


def out_of_memory(doing: str) -> FlowfitError:
    return FlowfitError(
        f"{doing} ran out of memory. Free some or allow it more. It also needs less with fewer "
        "--cores, or with a large input in pieces, as from `editcap -c 10000000`"
    )
