"""The key of `--anonymize`. It lies outside the results, so that they can be sent on."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from flowfit.base import files, text
from flowfit.base.errors import UsageError

VARIABLE = "FLOWFIT_KEY_FILE"
_MOST_BYTES = 4096


def key_file() -> Path:
    if named := os.environ.get(VARIABLE):
        # Jobs run in the results folder, so they are told the absolute path.
        os.environ[VARIABLE] = str(Path(named).expanduser().absolute())
        return Path(os.environ[VARIABLE])
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "flowfit/key"


def load() -> bytes:
    """32 bytes, which are drawn and saved on first use."""
    path = key_file()
    if not path.exists():
        try:
            _create(path)
        except OSError as error:
            cause = f"a new key cannot be saved: {error.strerror}; name another file in {VARIABLE}"
            raise UsageError(f"{files.as_text(path)}: {cause}") from error
    with path.open("rb") as file:
        digits = "".join(text.decode(file.read(_MOST_BYTES)).split())
    if not re.fullmatch("[0-9a-fA-F]{64}", digits):
        raise UsageError(
            f"{files.as_text(path)}: a key is 64 hexadecimal digits; mend the file, or name a "
            f"new one in {VARIABLE}"
        )
    return bytes.fromhex(digits)


def fingerprint() -> str:
    """Changes with the key, and does not give it away."""
    return hashlib.blake2b(b"fingerprint", key=load(), digest_size=8).hexdigest()


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(mode=0o600)
        draft.write_text(f"{secrets.token_hex(32)}\n")
        # Unlike a rename, a link never replaces the key that another run has just made.
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
