"""Takes the directory that a running tor holds, through its control port."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import stem
import stem.connection
import stem.socket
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
#: tor's answer when it holds no consensus of a flavour (control_getinfo.c). Its status, 551, is
#: that of any internal error.
_NOT_HELD = "Could not open cached consensus"
#: tor knows `md/all` and the microdescriptor consensus only from some version on.
_UNKNOWN_KEY = "552"
_CONNECT_TIMEOUT_S = 10
_MAX_PORT = 65535
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^]/]+)\]:|(?P<host>[\w.-]+):)?(?P<port>[0-9]+)")
_FORMS = "give PORT, HOST:PORT, [IPV6]:PORT or the path of a control socket"


class _TcpSocket(stem.socket.ControlSocket):  # type: ignore[misc]
    """stem's own takes only IPv4 addresses. It has its subclasses implement `_make_socket`."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self._peer = host, port
        self.connect()

    def _make_socket(self) -> socket.socket:
        try:
            connection = socket.create_connection(self._peer, _CONNECT_TIMEOUT_S)
        except (OSError, UnicodeError) as error:
            raise stem.SocketError(error) from error
        connection.settimeout(None)
        return connection


def _open(address: str) -> stem.socket.ControlSocket:
    path = address.removeprefix("unix:")
    is_path = path != address or (not address.isdigit() and os.path.lexists(address))
    if not is_path and (match := _HOST_AND_PORT.fullmatch(address)):
        if not 0 < (port := int(match["port"])) <= _MAX_PORT:
            raise UsageError(f"{address}: a port is a number from 1 to {_MAX_PORT}")
        return _TcpSocket(match["ipv6"] or match["host"] or "127.0.0.1", port)
    if not is_path and "/" not in address and re.search(r":|^[\d.]+$", address):
        raise UsageError(f"{address}: {_FORMS}")
    return stem.socket.ControlSocketFile(path)


@contextmanager
def connected(address: str, password: str | None = None) -> Iterator[Controller]:
    """`address` is a port on this machine, HOST:PORT, [IPV6]:PORT, or a control socket's path."""
    try:
        controller = Controller(_open(address))
    except stem.SocketError as error:
        is_off = isinstance(error.args[0], ConnectionRefusedError | FileNotFoundError)
        advice = "; set ControlPort or ControlSocket in tor's torrc" * is_off
        raise FlowfitError(f"{address}: no control port answers ({error}){advice}") from error
    with controller:
        try:
            controller.authenticate(password)
            yield controller
        except stem.connection.MissingPassword as error:
            raise UsageError(f"{address}: tor wants a password; set {PASSWORD_VARIABLE}") from error
        except stem.connection.IncorrectSocketType as error:
            raise FlowfitError(f"{address}: what answers is not tor's control port") from error
        except stem.SocketError as error:
            raise FlowfitError(f"{address}: the connection to tor was lost") from error
        except (stem.connection.AuthenticationFailure, stem.ControllerError) as error:
            raise FlowfitError(f"{address}: tor refuses: {str(error).strip()}") from error


def ask(controller: Controller, key: str) -> bytes:
    """A document, or nothing if tor says that it does not hold it. Other errors are raised."""
    try:
        return bytes(controller.get_info(key, get_bytes=True)).strip()
    except stem.OperationFailed as error:
        if _NOT_HELD in str(error.message):
            return b""
        raise


def _ask_known(controller: Controller, keys: dict[str, str]) -> dict[str, bytes]:
    """The documents by their names, without those that this version of tor cannot be asked for."""
    documents = {}
    for name, key in keys.items():
        try:
            documents[name] = ask(controller, key)
        except stem.OperationFailed as error:
            if error.code != _UNKNOWN_KEY:
                raise FlowfitError(f"tor does not give its {name}: {error.code} {error}") from error
    return documents


def _why_no_consensus(controller: Controller, documents: dict[str, bytes]) -> str:
    if any(documents.values()):
        return "what tor gives as its consensus has no valid-after time"
    if unknown := [key for name, key in CONSENSUSES.items() if name not in documents]:
        return f"tor does not know `GETINFO {unknown[0]}`; upgrade it, or analyse its DataDirectory"
    if b"PROGRESS=100" in ask(controller, "status/bootstrap-phase"):
        return "tor has bootstrapped, but cannot open the consensus in its DataDirectory"
    return "tor has no consensus yet; try again once it has bootstrapped"


def save_directory(controller: Controller, folder: Path, annotation: str = "") -> list[Path]:
    """Each file is named after the consensus's time, as CollecTor names them."""
    documents = _ask_known(controller, CONSENSUSES)
    times = re.findall(rb"\nvalid-after ([-\d]+ [:\d]+)", b"".join(documents.values()))
    if not times:
        raise FlowfitError(_why_no_consensus(controller, documents))
    moment = re.sub("[ :]", "-", max(times).decode())
    documents |= _ask_known(controller, DESCRIPTORS)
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
