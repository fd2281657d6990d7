"""Small files in Tor's formats, and the tables that flowfit makes of them."""

import base64
import hashlib
import io
import tarfile
import tempfile
from pathlib import Path

import polars as pl
from tor_documents import consensuses

from flowfit.analysis.tor import reading, tables
from flowfit.analysis.tor.settings import Paths
from flowfit.collectors.files import discover

NS, LATER = (content.decode() for content in consensuses(2, relays=40))
MICRODESC = next(consensuses(1, relays=40, flavour="microdesc")).decode()
SIGNATURE = f"-----BEGIN SIGNATURE-----\n{'A' * 64}\n-----END SIGNATURE-----\n"
KEY = f"-----BEGIN RSA PUBLIC KEY-----\n{'B' * 64}\n-----END RSA PUBLIC KEY-----\n"
QUICK = Paths(circuits_per_relay=[100])


def fingerprint(number):
    return f"{number:02X}" * 20


def unpadded(digest):
    return base64.b64encode(digest).decode().rstrip("=")


def descriptor(number, bandwidth="1000 2000 500", lines="reject *:*", day="2026-03-31"):
    groups = " ".join([f"{number:02X}" * 2] * 10)
    return (
        f"router relay{number} 192.0.2.{number} 9001 0 0\npublished {day} 20:00:00\n"
        f"fingerprint {groups}\nbandwidth {bandwidth}\nonion-key\n{KEY}signing-key\n{KEY}"
        f"{lines}\nrouter-signature\n{SIGNATURE}"
    )


def microdescriptor(number, lines):
    return f"onion-key\nntor-onion-key {unpadded(bytes([number]) * 32)}\n{lines}\n"


def consensus(entries, flavour="ns"):
    """Each entry is a dict of what differs from a plain relay, and they count from 1."""
    lines = []
    for number, entry in enumerate(entries, 1):
        identity = unpadded(bytes([number]) * 20)
        where = f"2026-03-31 20:00:00 {entry.get('address', f'10.{number}.0.1')} 9001 0"
        if flavour == "microdesc":
            digest = hashlib.sha256(entry.get("described", "").encode()).digest()
            lines += [f"r relay{number} {identity} {where}", f"m {unpadded(digest)}"]
        else:
            signed = entry.get("described", "").removesuffix(SIGNATURE).encode()
            lines += [
                f"r relay{number} {identity} {unpadded(hashlib.sha1(signed).digest())} {where}"
            ]
        lines += [f"a [{entry['ipv6']}]:9001"] if "ipv6" in entry else []
        lines += [f"s {entry.get('flags', '')} Fast Running Stable V2Dir Valid".replace("  ", " ")]
        lines += [f"w Bandwidth={entry.get('weight', 100)}"]
        lines += [f"p {entry['policy']}"] if "policy" in entry else []
    head = (MICRODESC if flavour == "microdesc" else NS).partition("\nr ")[0]
    head = head.replace("@flowfit-origin synthetic\n", "")
    return "\n".join([head, *lines, NS[NS.index("directory-signature") :]])


def tarball(members, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content := as_bytes(content))
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tables_of(*contents, settings=QUICK):
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"file{number}") for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(as_bytes(content))
        assert all(found.kind for found in discover(paths)), discover(paths)
        reading.read(paths, folder := Path(scratch, "folder"))
        inputs = pl.read_parquet(folder / "inputs.parquet")
        return dict(tables.tables([folder], settings)) | {"inputs": inputs}


def read(content):
    """What a file holds, with no models applied."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(as_bytes(content))
        return list(reading.Contents(Path(file.name)))
