"""Takes the directory that a running tor holds, through its control port."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import stem
import stem.connection
from stem.control import Controller

from flowfit.base import files
from flowfit.base.errors import FlowfitError, UsageError

PASSWORD_VARIABLE = "FLOWFIT_TOR_PASSWORD"
#: The end of each file's name, and what tor is asked for (control-spec, "GETINFO").
CONSENSUSES = {
    "consensus": "dir/status-vote/current/consensus",
    "consensus-microdesc": "dir/status-vote/current/consensus-microdesc",
}
DESCRIPTORS = {"server-descriptors": "desc/all-recent", "microdescriptors": "md/all"}


@contextmanager
def connected(address: str, password: str | None = None) -> Iterator[Controller]:
    """`address` is a port on this machine, IP:PORT, or the path of a control socket."""
    try:
        if match := re.fullmatch(r"(?:localhost:|([\d.]+):)?(\d+)", address):
            controller = Controller.from_port(match[1] or "127.0.0.1", int(match[2]))
        else:
            controller = Controller.from_socket_file(address)
    except ValueError as error:
        raise UsageError(f"{address}: {error}") from error
    except stem.SocketError as error:
        raise FlowfitError(
            f"{address}: no control port answers ({error}); set ControlPort in tor's torrc"
        ) from error
    with controller:
        try:
            controller.authenticate(password)
            yield controller
        except stem.connection.MissingPassword as error:
            raise UsageError(f"{address}: tor wants a password; set {PASSWORD_VARIABLE}") from error
        except (stem.connection.AuthenticationFailure, stem.ControllerError) as error:
            raise FlowfitError(f"{address}: tor refuses: {error}") from error


def ask(controller: Controller, key: str) -> bytes:
    """A document, or nothing if tor does not hold it."""
    return bytes(controller.get_info(key, default=b"", get_bytes=True)).strip()


def save_directory(controller: Controller, folder: Path, annotation: str = "") -> list[Path]:
    """Each file is named after the consensus's time, as CollecTor names them."""
    documents = {name: ask(controller, key) for name, key in CONSENSUSES.items()}
    times = re.findall(rb"\nvalid-after ([-\d]+ [:\d]+)", b"".join(documents.values()))
    if not times:
        raise FlowfitError("tor has no consensus yet; try again once it has bootstrapped")
    moment = re.sub("[ :]", "-", max(times).decode())
    documents |= {name: ask(controller, key) for name, key in DESCRIPTORS.items()}
    saved = {folder / f"{moment}-{name}": text for name, text in documents.items() if text}
    return [_save(path, annotation.encode() + text + b"\n") for path, text in saved.items()]


def _save(wanted: Path, content: bytes) -> Path:
    """Descriptors change within the hour, so a name that holds other content gets a number."""
    path, number = wanted, 1
    while os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
        number += 1
        path = wanted.with_name(f"{wanted.name}-{number}")
    with files.replacing(path) as draft:
        draft.write_bytes(content)
    return path
