"""A small run on one core, which the tests of reruns, faults and clusters start from."""

import shutil

from product import EXAMPLES, call
from tor_files import NS
from traces import Dialect, Transfer

ANALYZE = ["analyze", "--rotated", "--no-report"]
CAPTURES = 3
PACKETS = Transfer().flight(10).flight(20, lose=[14]).flight(10, resend=[14]).in_order()
CAPTURE = Dialect().capture(PACKETS)
#: The same course, with no numbers in common that would make it the same transfer.
ANOTHER = Dialect(isn=900_000_000, timestamps=False, ip_ids="zero").capture(PACKETS)
THIRDS = [Dialect().capture(PACKETS[start : start + 30]) for start in (0, 30, 60)]


def make(folder):
    (folder / "in").mkdir(parents=True)
    shutil.copy(EXAMPLES / "reno-loss-and-reordering.pcapng.xz", folder / "in/a {b} #1?+%20.xz")
    contents = {f"ring.pcap{number}": third for number, third in enumerate(THIRDS)}
    contents |= {"whole.pcap": ANOTHER, "notes.txt": b"not a capture"}
    contents |= {"consensus": NS.encode(), "its copy": NS.encode()}
    for name, content in contents.items():
        (folder / "in" / name).write_bytes(content)
    call(*ANALYZE, "in", "--cores", "1", cwd=folder)
