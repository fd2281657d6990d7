"""Where frames come from: dumpcap or tcpdump through a pipe, or a socket that scapy opens."""

import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from typing import Protocol, get_args

from flowfit.base.errors import FlowfitError, UsageError
from flowfit.collectors.live import permission
from flowfit.collectors.live.request import Request, Tool

#: Unix time in microseconds, the length on the wire, and the bytes that were kept.
Frame = tuple[int, int, bytes]

_BUFFER_MIB = 32
_PATIENCE_S = 10
_PCAP_HEADER, _PCAP_RECORD = struct.Struct("=I16xI"), struct.Struct("=IIII")
#: By pcap's magic number. dumpcap 4.0 counts microseconds, and 4.4 nanoseconds.
_TICKS_PER_US = {0xA1B2C3D4: 1, 0xA1B23C4D: 1000}
_SOL_PACKET, _PACKET_STATISTICS, _PACKET_IGNORE_OUTGOING = 263, 6, 23
_ARPHRD_LOOPBACK = 772
_DENIED = re.compile("permission|not permitted", re.IGNORECASE)
#: What the programs say of a capture that goes well. dumpcap 4.4 calls `-P` deprecated, but 4.0
#: does not know the `-F pcap` that replaces it.
_NOTICE = re.compile(
    "listening on|data link type|WARNING|is deprecated|Promiscuous mode not supported"
    r"|^Capturing on|^File: |^Packets|^\d+ packets? "
)


class _StartError(Exception):
    """A tool cannot capture, for the reason given."""


class Source(Protocol):
    tool: Tool
    link_type: int

    def read(self, wait_s: float) -> list[Frame] | None:
        """The frames that have come, or None if no more will."""

    def close(self) -> tuple[int | None, str | None]:
        """How many frames the kernel dropped if that is known, and why it ended if it failed."""


def start(request: Request) -> Source:
    names = [name for _, name in socket.if_nameindex()]
    if request.interface not in names and (request.interface, sys.platform) != ("any", "linux"):
        raise UsageError(
            f"there is no interface `{request.interface}`; there are {', '.join(names)}"
        )
    causes = []
    for tool in _tools(request):
        try:
            return _Socket(request) if tool == "scapy" else _Program(tool, request)
        except _StartError as error:
            causes.append(f"{tool}: {error}")
    other = [cause for cause in causes if not _DENIED.search(cause)]
    if not other:
        advice = permission.advice(request.tool or "dumpcap")
        raise FlowfitError(f"{request.interface}: no permission to capture. {advice}")
    if request.filter and re.search("filter", other[0], re.IGNORECASE):
        raise UsageError(f"the filter `{request.filter}` cannot be used ({other[0]})")
    raise FlowfitError(f"{request.interface}: it cannot be captured on ({'; '.join(causes)})")


def _tools(request: Request) -> list[Tool]:
    """Those to try, in order. A program that the user may not run is installed all the same."""
    wanted = [request.tool] if request.tool else get_args(Tool)
    tools = [tool for tool in wanted if tool == "scapy" or shutil.which(tool, os.F_OK)]
    if not tools:
        raise UsageError(f"{request.tool} is not installed")
    if request.interface == "any" and len(tools) > 1:
        tools.remove("scapy")
    return tools


class _Program:
    """Each writes a pcap stream in the machine's own byte order, and its totals at the end."""

    def __init__(self, tool: Tool, request: Request) -> None:
        self.tool = tool
        command = [tool, "-i", request.interface, "-s", str(request.snap_bytes), "-w", "-"]
        command += [] if request.promiscuous else ["-p"]
        if tool == "dumpcap":
            command += ["-q", "-P", "-B", str(_BUFFER_MIB), "-f", request.filter or ""]
        else:
            command += ["-U", "--immediate-mode", "-B", str(_BUFFER_MIB << 10)]
            command += ["--", request.filter or ""]
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=self._messages, bufsize=0
            )
        except OSError as error:
            raise _StartError(error.strerror) from error
        self._pending = b""
        while len(self._pending) < _PCAP_HEADER.size:
            if not self._fill(_PATIENCE_S):
                raise _StartError(self.close()[1] or "it wrote no capture")
        magic, self.link_type = _PCAP_HEADER.unpack_from(self._pending)
        self._pending = self._pending[_PCAP_HEADER.size :]
        if magic not in _TICKS_PER_US:
            self.close()
            raise _StartError(f"it wrote an unknown format, with the magic number {magic:#010x}")
        self._ticks_per_us = _TICKS_PER_US[magic]

    def _fill(self, wait_s: float) -> bool | None:
        """Whether more has come, or None at the end."""
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], wait_s)[0]:
            return False
        more = os.read(self._process.stdout.fileno(), 1 << 20)
        self._pending += more
        return True if more else None

    def read(self, wait_s: float) -> list[Frame] | None:
        has_ended = self._fill(wait_s) is None
        data, at, frames = self._pending, 0, []
        while (start := at + _PCAP_RECORD.size) <= len(data):
            seconds, ticks, kept, length = _PCAP_RECORD.unpack_from(data, at)
            if start + kept > len(data):
                break
            at = start + kept
            time_us = seconds * 1_000_000 + ticks // self._ticks_per_us
            frames.append((time_us, length, data[start:at]))
        self._pending = data[at:]
        return None if has_ended and not frames else frames

    def close(self) -> tuple[int | None, str | None]:
        with self._process as process, self._messages as messages:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=_PATIENCE_S)
            except subprocess.TimeoutExpired:
                process.kill()
            messages.seek(0)
            said = messages.read().decode(errors="replace")
        drops = re.search(r"dropped on interface .*: \d+/(\d+)|(\d+) packets? dropped by k", said)
        cause = _cause(self.tool, said, process.returncode) if process.returncode else None
        return int(drops[1] or drops[2]) if drops else None, cause


def _cause(tool: Tool, said: str, status: int) -> str:
    """A program's last error, with the detail that it gives in brackets on a later line."""
    lines = [line for line in said.splitlines() if line.strip() and not _NOTICE.search(line)]
    if not lines:
        return f"it ended with status {status}" if status > 0 else f"signal {-status} ended it"
    prefix = f"{tool}: "
    last = max((n for n, line in enumerate(lines) if line.startswith(prefix)), default=-1)
    error, following = lines[last].removeprefix(prefix), lines[last:][1:2]
    detail = re.search(r"\((.*)\)", "".join(following))
    return f"{error.rstrip('.')}: {detail[1]}" if detail else error


class _Socket:
    """scapy opens the socket and compiles the filter. It is never asked to dissect a frame."""

    tool: Tool = "scapy"

    def __init__(self, request: Request) -> None:
        if request.interface == "any":
            raise _StartError("`any` needs dumpcap or tcpdump")
        import scapy.arch
        import scapy.layers.inet6  # noqa: F401  (it registers the link types)
        from scapy.config import conf
        from scapy.error import Scapy_Exception

        conf.bufsize = _BUFFER_MIB << 20
        try:
            self._socket = conf.L2listen(
                iface=request.interface, filter=request.filter, promisc=request.promiscuous
            )
        except (OSError, Scapy_Exception) as error:
            raise _StartError(error) from error
        self._snap_bytes, self._failure = request.snap_bytes, ""
        self._is_linux = sys.platform == "linux"
        layer = getattr(self._socket, "LL", None) or self._socket.guessed_cls  # type: ignore[attr-defined]
        self.link_type = conf.l2types.layer2num[layer]
        if self._is_linux and self._socket.ins.getsockname()[3] == _ARPHRD_LOOPBACK:
            # Otherwise it hears each frame twice, as it leaves and as it arrives.
            self._socket.ins.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        # Until scapy had set the filter, the socket had no room, and dropped whatever came.
        self._new_drops()

    def read(self, wait_s: float) -> list[Frame] | None:
        frames: list[Frame] = []
        if self._failure:
            return None
        try:
            while len(frames) < 1000 and self._socket.select([self._socket], wait_s):
                _, data, seconds = self._socket.recv_raw(1 << 18)
                if data:
                    micros = round((seconds or time.time()) * 1e6)
                    frames.append((micros, len(data), data[: self._snap_bytes]))
                wait_s = 0
        except OSError as error:
            self._failure = error.strerror or str(error)
        return frames

    def close(self) -> tuple[int | None, str | None]:
        drops = self._new_drops()
        self._socket.close()
        return drops, self._failure or None

    def _new_drops(self) -> int | None:
        """Since it was last asked."""
        if not self._is_linux:
            return None
        counts = self._socket.ins.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return int(struct.unpack("II", counts)[1])
