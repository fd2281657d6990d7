"""Short names for one version of something, such as a file or a job's settings."""

import hashlib


def key_of(*version: object) -> str:
    """Twenty hexadecimal digits, the same for values that print the same."""
    return hashlib.blake2b(repr(version).encode(), digest_size=10).hexdigest()
