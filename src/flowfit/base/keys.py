"""Hashes that name one version of something, such as a file or a job's settings."""

import hashlib
from pathlib import Path


def key_of(*version: object) -> str:
    """Twenty hexadecimal digits, the same for values that print the same."""
    return hashlib.blake2b(repr(version).encode(), digest_size=10).hexdigest()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
