"""Reads server descriptors and microdescriptors (dir-spec). Signatures are not verified."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple, TypeVar

from flowfit.analysis.tor import policies
from flowfit.analysis.tor.documents import Document

T = TypeVar("T")
_SIGNATURE_LINE = b"\nrouter-signature"
#: Starting with a line end lets the search skip from line to line.
_LINE = re.compile(
    r"\n(?:opt )?(router|published|fingerprint|bandwidth|family|family-ids|accept|reject|p)"
    r"[ \t]+([^\n]*)"
)
_FAMILY_CERTIFICATE = re.compile(r"\nfamily-cert *\n-----BEGIN[^\n]*\n([^-]*)-----END")
_SIGNING_KEY = re.compile(r"\nsigning-key *\n-----BEGIN[^\n]*\n([^-]*)-----END")
#: Where a family certificate has the key that signed it (cert-spec).
_FAMILY_KEY = slice(44, 76)


class Descriptor(NamedTuple):
    #: As a consensus gives it.
    digest: str
    exit_policy: str
    #: Fingerprints, nicknames in lower case and family IDs, with a space between them.
    family: str | None
    fingerprint: str | None = None
    published: datetime | None = None
    rate_limit_bps: float | None = None
    advertised_bps: float | None = None


def server_descriptor(document: Document) -> Descriptor:
    """Raises DocumentError."""
    signed, found, signature = document.content.partition(_SIGNATURE_LINE)
    if b"-----END SIGNATURE-----" not in signature:
        raise document.error("the descriptor is cut off before its signature ends")
    lines = _Lines(document)
    if "fingerprint" in lines.values or not (key := _SIGNING_KEY.search(lines.text)):
        fingerprint = lines.needed("fingerprint", _fingerprint)
    else:
        fingerprint = hashlib.sha1(_decoded(document, key[1])).hexdigest().upper()
    average, burst, observed = lines.needed("bandwidth", _bandwidths)
    keys = (_decoded(document, c)[_FAMILY_KEY] for c in _FAMILY_CERTIFICATE.findall(lines.text))
    names = [*lines.words("family"), *(f"ed25519:{_unpadded(key)}" for key in keys)]
    try:
        policy = policies.summary(tuple(lines.rules))
    except ValueError:
        raise document.error("the descriptor that begins here has a bad exit policy", 0) from None
    return Descriptor(
        _unpadded(hashlib.sha1(signed + found + b"\n").digest()),
        policy,
        # With itself among them, all members of a family declare the same.
        _family([*names, f"${fingerprint}"]) if names else None,
        fingerprint,
        lines.needed("published", lambda words: datetime.fromisoformat(f"{words}Z")),
        8.0 * min(average, burst),
        8.0 * min(average, burst, observed),
    )


def microdescriptor(document: Document) -> Descriptor:
    """Raises DocumentError. One that is cut between lines has a digest that no consensus names."""
    lines = _Lines(document)
    if lines.text.count("-----BEGIN") > lines.text.count("KEY-----") // 2:
        raise document.error("the microdescriptor is cut off inside its key")
    return Descriptor(
        _unpadded(hashlib.sha256(document.content.rstrip() + b"\n").digest()),
        " ".join(lines.words("p")) or "reject 1-65535",
        _family([*lines.words("family"), *lines.words("family-ids")]) or None,
    )


class _Lines:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.text = f"\n{document.content.decode(errors='replace')}\n"
        found = _LINE.findall(self.text)
        self.values: dict[str, str] = dict(found)
        self.rules = [" ".join(line) for line in found if line[0] in ("accept", "reject")]

    def words(self, keyword: str) -> list[str]:
        return self.values.get(keyword, "").split()

    def needed(self, keyword: str, convert: Callable[[str], T]) -> T:
        try:
            return convert(" ".join(self.words(keyword)))
        except ValueError:
            cause = f"the descriptor that begins here has no valid `{keyword}` line"
            raise self.document.error(cause, 0) from None


def _family(names: Iterable[str]) -> str:
    """A fingerprint can have a nickname after it, which says nothing more."""
    tidy = (n[1:41].upper() if n[0] == "$" else n if ":" in n else n.lower() for n in names)
    return " ".join(sorted(set(tidy)))


def _fingerprint(words: str) -> str:
    if len(identity := bytes.fromhex(words)) != 20:
        raise ValueError
    return identity.hex().upper()


def _bandwidths(words: str) -> tuple[int, int, int]:
    average, burst, observed = map(int, words.split()[:3])
    if not 0 <= min(average, burst, observed) <= max(average, burst, observed) < 2**63:
        raise ValueError
    return average, burst, observed


def _decoded(document: Document, block: str) -> bytes:
    try:
        return base64.b64decode(block)
    except ValueError:
        raise document.error("the descriptor that begins here has a damaged key", 0) from None


def _unpadded(digest: bytes) -> str:
    return base64.b64encode(digest).decode().rstrip("=")
