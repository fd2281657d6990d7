"""Times downloads over circuits of given relays, and words the results as Torperf does."""

import math
import queue
import select
import socket
import struct
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import stem
from stem.control import Controller, EventType

from flowfit.collectors.tor.disturbance import Watch
from flowfit.collectors.tor.network import HOST, SOCKS_PORT

SERVER_PORT = 80
#: A download that is silent for this long has failed.
PATIENCE_S = 30
#: A download that a busy machine disturbed is made again, and the calmest try is kept.
TRIES = 3
#: Every download starts with full buckets, whatever the one before it used.
_REFILL_S = 1.3
_CHUNK = bytes(1 << 16)
_ENDLESS_BYTES = 1 << 40

#: Torperf's fields.
Result = dict[str, object]


class Timer:
    """Holds a server that sends as many bytes as it is asked for."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._streams: queue.Queue[Any] = queue.Queue()
        controller.add_event_listener(self._streams.put, EventType.STREAM)
        listener = socket.create_server((HOST, SERVER_PORT))
        threading.Thread(target=_serve, args=(listener,), daemon=True).start()
        self._watch = Watch()
        #: Downloads that were made again, and those that no try left undisturbed.
        self.repeated = self.disturbed = 0

    def download(self, path: Sequence[str], size_bytes: int) -> Result:
        """One that fails has DIDTIMEOUT=1 and the times that it reached."""
        return self._calmest([path], size_bytes, math.inf)[0]

    def compete(self, paths: Sequence[Sequence[str]], duration_s: float) -> list[Result]:
        """All download at once. The size of each is what it got in the time."""
        return self._calmest(paths, _ENDLESS_BYTES, duration_s)

    def _calmest(
        self, paths: Sequence[Sequence[str]], size_bytes: int, duration_s: float
    ) -> list[Result]:
        tries = []
        for _ in range(TRIES):
            time.sleep(_REFILL_S)
            self._watch.reset()
            results = self._try(paths, size_bytes, duration_s)
            tries.append((disturbance := self._watch.disturbance(), results))
            if disturbance <= 1:
                break
        disturbance, results = min(tries, key=lambda tried: tried[0])
        self.repeated += len(paths) * (len(tries) > 1)
        self.disturbed += len(paths) * (disturbance > 1)
        return [result | {"DISTURBANCE": f"{disturbance:.2f}"} for result in results]

    def _try(
        self, paths: Sequence[Sequence[str]], size_bytes: int, duration_s: float
    ) -> list[Result]:
        def receive(stream: socket.socket, result: Result) -> None:
            with _noting_failure(result):
                _receive(stream, size_bytes, duration_s, result)

        results: list[Result] = []
        with ExitStack() as opened, ThreadPoolExecutor(len(paths)) as threads:
            streams = []
            for path in paths:
                result: Result = {"DIDTIMEOUT": 1, "FILESIZE": size_bytes, "READBYTES": 0}
                results.append(result)
                with _noting_failure(result):
                    streams.append((self._open(path, result, opened), result))
            for reading in [threads.submit(receive, *each) for each in streams]:
                reading.result()
        return results

    def _open(self, path: Sequence[str], result: Result, opened: ExitStack) -> socket.socket:
        """A stream to the server, on a circuit of its own."""
        result |= {"PATH": ",".join(f"${relay}" for relay in path), "START": _now()}
        circuit = self._controller.new_circuit(path, await_build=True, timeout=PATIENCE_S)
        opened.callback(self._close, circuit)
        stream = opened.enter_context(socket.create_connection((HOST, SOCKS_PORT), PATIENCE_S))
        result["START"] = _now()
        self._attach(stream, circuit)
        result["RESPONSE"] = _now()
        return stream

    def _close(self, circuit: str) -> None:
        with suppress(stem.OperationFailed):
            self._controller.close_circuit(circuit)

    def _attach(self, stream: socket.socket, circuit: str) -> None:
        # A SOCKS 4 request, which tor answers once the stream has a circuit and an exit.
        stream.sendall(struct.pack("!BBH4sx", 4, 1, SERVER_PORT, socket.inet_aton(HOST)))
        wanted = (stem.StreamStatus.NEW, stream.getsockname()[1])
        while (
            (event := self._streams.get(timeout=PATIENCE_S)).status,
            event.source_port,
        ) != wanted:
            pass
        self._controller.attach_stream(event.id, circuit)
        if stream.recv(8)[:2] != b"\0\x5a":
            raise ConnectionRefusedError


@contextmanager
def _noting_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except (OSError, queue.Empty, stem.OperationFailed, stem.Timeout) as error:
        result["ERRORCODE"] = type(error).__name__


def _receive(stream: socket.socket, size_bytes: int, duration_s: float, result: Result) -> None:
    """Until the size or the duration is reached."""
    end = time.monotonic() + duration_s
    # A competing stream has waited for the others to be opened, which is no part of its time.
    waited_s = time.time() - float(str(result["RESPONSE"]))
    result["START"] = f"{float(str(result['START'])) + waited_s:.4f}"
    result["DATAREQUEST"] = result["RESPONSE"] = _now()
    stream.sendall(size_bytes.to_bytes(8))
    read, counts, times = 0, [], []
    while read < size_bytes and (left_s := end - time.monotonic()) > 0:
        if not select.select([stream], [], [], min(left_s, PATIENCE_S))[0]:
            # A circuit that others starve has not failed, if it got anything at all.
            if left_s > PATIENCE_S or not read:
                raise TimeoutError
            break
        if not (count := len(stream.recv(1 << 20))):
            raise ConnectionResetError
        result["READBYTES"] = read = read + count
        counts.append(read)
        times.append(_now())
        result["DATARESPONSE"] = times[0]
    for tenth in range(1, 10):
        result[f"DATAPERC{tenth}0"] = times[bisect_left(counts, read * tenth / 10)]
    result |= {"DATACOMPLETE": _now(), "DIDTIMEOUT": 0, "FILESIZE": read}


def _serve(listener: socket.socket) -> None:
    while True:
        with suppress(OSError):
            threading.Thread(target=_send, args=(listener.accept()[0],), daemon=True).start()


def _send(connection: socket.socket) -> None:
    with suppress(OSError), connection:
        connection.settimeout(PATIENCE_S)
        size_bytes = int.from_bytes(connection.recv(8))
        for sent in range(0, size_bytes, len(_CHUNK)):
            connection.sendall(_CHUNK[: size_bytes - sent])


def _now() -> str:
    return f"{time.time():.4f}"
