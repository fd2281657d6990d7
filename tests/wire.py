"""Runs `flowfit capture` on a veth interface while it sends a known set of frames to it.

It is started in a network namespace of its own, with a plan as JSON.
"""

import json
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from pyroute2 import IPRoute

FRAME_BYTES = 1054
#: Of a frame in a file, at the default snap length.
BLOCK_BYTES = 160


def frame(number, port):
    ip = struct.pack(
        "!BxHH2xBB2x8B", 0x45, FRAME_BYTES - 14, number, 64, 6, 10, 0, 0, 1, 10, 0, 0, 2
    )
    tcp = struct.pack("!HHIIBBH4x", 40000, port, 1000 * number, 1, 0x50, 0x10, 1000)
    return b"\x02" * 12 + b"\x08\x00" + ip + tcp + b"x" * 1000


def await_reading(folder, frames):
    """Until no frame waits in a packet socket, and so many are on the disk."""
    for _ in range(3000):
        waiting = [row.split()[6] for row in Path("/proc/net/packet").read_text().splitlines()[1:]]
        written = sum(path.stat().st_size for path in folder.iterdir())
        if set(waiting) == {"0"} and written > frames * BLOCK_BYTES:
            return
        time.sleep(0.02)


def main(arguments, count, gap_s=0.001, pause=False, then=None):
    with IPRoute() as netlink:
        netlink.link("add", ifname="near", kind="veth", peer="far")
        for name in ("near", "far", "lo"):
            netlink.link("set", index=socket.if_nametoindex(name), state="up")
    command = [sys.executable, "-m", "flowfit", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
        print(capture.stderr.readline(), end="", file=sys.stderr)
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as far:
            if pause:
                capture.send_signal(signal.SIGSTOP)
            for number in range(count):
                for port in (80, 81):
                    far.sendto(frame(number, port), ("far", 0))
                time.sleep(gap_s)
                if capture.poll() is not None:
                    break
        capture.send_signal(signal.SIGCONT)
        if then:
            await_reading(Path(arguments[arguments.index("-o") + 1]), 0 if pause else count)
        if then == "unplug":
            with IPRoute() as netlink:
                netlink.link("del", index=socket.if_nametoindex("far"))
        elif then:
            capture.send_signal(signal.Signals[then])
        print(capture.communicate(timeout=60)[1], end="", file=sys.stderr)
    return capture.returncode % 256


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
