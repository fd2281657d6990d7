"""Downloads one file over HTTP: checked, retried, resumed, and in place only when whole."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import requests
import tenacity

from flowfit.base.errors import FlowfitError

T = TypeVar("T")
#: The wait before a retry doubles from the first to the longest.
FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 60
_PASSING_STATUSES = {408, 416, 429, 500, 502, 503, 504}


class MissingError(FlowfitError):
    """The server has no such file."""


class _PassingError(Exception):
    """Another try may do better, though not before `wait_s`."""

    def __init__(self, cause: str, wait_s: float = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


@dataclass(frozen=True)
class Expected:
    size_bytes: int
    #: In base64. Older indexes have none.
    sha256: str | None

    def describes(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size_bytes:
            return False
        with path.open("rb") as file:
            return not self.sha256 or self.sha256 == _base64(hashlib.file_digest(file, "sha256"))


class Client:
    def __init__(self, timeout_s: float, retries: int) -> None:
        self._timeout_s, self._retries = timeout_s, retries
        self._session = requests.Session()
        # Sizes, checksums and ranges are of the file as it is stored.
        self._session.headers["Accept-Encoding"] = "identity"
        self._session.headers["User-Agent"] = f"flowfit/{version('flowfit')}"

    def read(self, url: str, most_bytes: int) -> bytes:
        def attempt() -> bytes:
            content = bytearray()
            with self._response(url) as response:
                for chunk in response.iter_content(1 << 16):
                    content += chunk
                    if len(content) > most_bytes:
                        raise FlowfitError(f"{url}: it is over {most_bytes >> 20} MiB long")
            return bytes(content)

        return self._retried(url, attempt, lambda: 0)

    def save(
        self, url: str, path: Path, expected: Expected, advance: Callable[[int], None]
    ) -> None:
        """`advance` is told how many bytes are there. What has come is kept for the next call."""
        # Named for this version of the file, since an archive can be rebuilt under its name.
        mark = hashlib.sha256(repr(expected).encode()).hexdigest()[:12]
        draft = path.with_name(f".{path.name}.{mark}.part")
        path.parent.mkdir(parents=True, exist_ok=True)
        for outdated in set(path.parent.glob(f".{path.name}.*.part")) - {draft}:
            outdated.unlink()

        def held() -> int:
            return draft.stat().st_size if draft.exists() else 0

        def attempt() -> None:
            if not 0 < held() >= expected.size_bytes:
                self._append(url, draft, held(), expected.size_bytes, advance)
            if held() < expected.size_bytes:
                raise _PassingError(f"it ended after {held():,} of {expected.size_bytes:,} bytes")
            if not expected.describes(draft):
                draft.unlink()
                raise _PassingError("its size or SHA-256 is not the one in the index")

        self._retried(url, attempt, held)
        draft.replace(path)

    def _append(
        self, url: str, draft: Path, start: int, size: int, advance: Callable[[int], None]
    ) -> None:
        try:
            with self._response(url, {"Range": f"bytes={start}-"} if start else {}) as response:
                # A server may ignore the range and send everything.
                is_rest = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
                with draft.open("ab" if is_rest else "wb") as file:
                    for chunk in response.iter_content(1 << 16):
                        file.write(chunk)
                        advance(file.tell())
                        if file.tell() > size:
                            break
        except _PassingError as error:
            if str(error).startswith("HTTP 416"):
                draft.unlink(missing_ok=True)
            raise

    @contextmanager
    def _response(self, url: str, headers: Any = None) -> Iterator[requests.Response]:
        try:
            with self._session.get(
                url, headers=headers, stream=True, timeout=self._timeout_s
            ) as response:
                status = f"HTTP {response.status_code} {response.reason}"
                if response.status_code in _PASSING_STATUSES:
                    wait = response.headers.get("Retry-After", "")
                    raise _PassingError(status, float(wait) if wait.isdecimal() else 0)
                if not response.ok:
                    kind = MissingError if response.status_code == 404 else FlowfitError
                    raise kind(f"{url}: {status}")
                yield response
        except requests.exceptions.SSLError as error:
            raise FlowfitError(f"{url}: {_root_cause(error)}") from error
        except requests.exceptions.ChunkedEncodingError as error:
            raise _PassingError("the answer was cut off") from error
        except (requests.ConnectionError, requests.Timeout) as error:
            raise _PassingError(_root_cause(error)) from error
        except requests.RequestException as error:
            raise FlowfitError(f"{url}: {error}") from error

    def _retried(self, url: str, attempt: Callable[[], T], held: Callable[[], int]) -> T:
        """A try that gets further than any before it starts the count again."""
        furthest, failures = held(), 0

        def count(_: tenacity.RetryCallState) -> None:
            nonlocal furthest, failures
            failures = 0 if held() > furthest else failures + 1
            furthest = max(furthest, held())

        def wait_s(state: tenacity.RetryCallState) -> float:
            asked_s = getattr(state.outcome and state.outcome.exception(), "wait_s", 0)
            return float(min(LONGEST_WAIT_S, max(asked_s, FIRST_WAIT_S * 2 ** (failures - 1))))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            after=count,
            stop=lambda _: failures > self._retries,
            wait=wait_s,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _PassingError as error:
            tries = f", in {failures} tries" if failures > 1 else ""
            raise FlowfitError(f"{url}: {error}{tries}") from error


def _base64(digest: Any) -> str:
    return base64.b64encode(digest.digest()).decode()


def _root_cause(error: BaseException) -> str:
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return getattr(error, "strerror", None) or str(error)
