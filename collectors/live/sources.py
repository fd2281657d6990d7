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
from flowfit.collectors.live.request import Request, Tool

#: Unix time in microseconds, the length on the wire, and the bytes that were kept.
Frame = tuple[int, int, bytes]

_BUFFER_MIB = 32
_PATIENCE_S = 10
_PCAP_HEADER, _PCAP_RECORD = struct.Struct("=I16xI"), struct.Struct("=IIII")
_PCAP_MAGIC = 0xA1B2C3D4
_SOL_PACKET, _PACKET_STATISTICS, _PACKET_IGNORE_OUTGOING = 263, 6, 23
_ARPHRD_LOOPBACK = 772
_DENIED = re.compile("permission|not permitted", re.IGNORECASE)
_GRANT = {
    "linux": "Install dumpcap (Debian's wireshark-common) and let it capture, with "
    "`sudo setcap cap_net_raw,cap_net_admin=ep $(command -v dumpcap)` or by joining the group "
    "`wireshark`; or run this one command with sudo",
    "darwin": "Install Wireshark's ChmodBPF, or run this one command with sudo",
}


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
    if request.tool not in (None, "scapy") and not shutil.which(str(request.tool)):
        raise UsageError(f"{request.tool} is not installed")
    causes = []
    for tool in [request.tool] if request.tool else get_args(Tool):
        try:
            if tool == "scapy":
                return _Socket(request)
            if shutil.which(tool):
                return _Program(tool, request)
        except _StartError as error:
            causes.append(f"{tool}: {error}")
    other = [cause for cause in causes if not _DENIED.search(cause)]
    if other and request.filter and re.search("filter", other[0], re.IGNORECASE):
        raise UsageError(f"the filter `{request.filter}` cannot be used ({other[0]})")
    if len(other) < len(causes):
        advice = _GRANT.get(sys.platform, "Run this one command as root")
        raise FlowfitError(f"{request.interface}: no permission to capture. {advice}")
    raise FlowfitError(f"{request.interface}: it cannot be captured on ({'; '.join(causes)})")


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
        if magic != _PCAP_MAGIC:
            self.close()
            raise _StartError("it wrote an unknown format")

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
            seconds, micros, kept, length = _PCAP_RECORD.unpack_from(data, at)
            if start + kept > len(data):
                break
            at = start + kept
            frames.append((seconds * 1_000_000 + micros, length, data[start:at]))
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
        causes = re.findall(rf"^{self.tool}: (?!listening|data link)(.*)", said, re.MULTILINE)
        cause = causes[0] if causes else f"it ended with status {process.returncode}"
        return int(drops[1] or drops[2]) if drops else None, cause if process.returncode else None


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
