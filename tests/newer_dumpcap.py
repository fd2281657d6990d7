"""Makes any dumpcap behave as 4.4.19 was seen to: it warns of `-P`, and writes nanoseconds.

Its arguments are the real program and that program's arguments.
"""

import signal
import struct
import subprocess
import sys

NANOSECOND_MAGIC = struct.pack("=I", 0xA1B23C4D)
RECORD = struct.Struct("=IIII")


def main(*command):
    print(
        "dumpcap: '-P' is deprecated; use '-F pcap' to set the output format to pcap.",
        file=sys.stderr,
        flush=True,
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as real:
        signal.signal(signal.SIGINT, lambda number, _: real.send_signal(number))
        if header := real.stdout.read(24):
            write(NANOSECOND_MAGIC + header[4:])
        scale = 1 if header.startswith(NANOSECOND_MAGIC) else 1000
        while record := real.stdout.read(RECORD.size):
            seconds, ticks, kept, length = RECORD.unpack(record)
            write(RECORD.pack(seconds, scale * ticks, kept, length) + real.stdout.read(kept))
    return real.returncode


def write(content):
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
