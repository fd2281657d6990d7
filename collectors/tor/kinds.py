"""Tells Tor's documents apart by their first lines."""

import csv
import re
from typing import Literal

from flowfit.base import text

Kind = Literal[
    "consensus",
    "descriptors",
    "bandwidths",
    "downloads",
    "statistics",
    "relay_rtts",
    "relay_list",
    "archive",
]
#: CollecTor's folders that hold them.
Collection = Literal[
    "consensuses",
    "microdescs",
    "server-descriptors",
    "statuses",
    "bandwidths",
    "torperf",
    "onionperf",
]

#: How each document of the directory's line format begins (dir-spec, bandwidth-file-spec).
STARTS = {
    "consensus": r"network-status-version \d",
    "server_descriptor": r"router \S+ [\d.]+ \d",
    "microdescriptor": r"onion-key\s",
    "bandwidth_file": r"\d{10} *\n(?=version=|node_id=|bw=|\w+=\S*\n)",
    "torperf": r"(?=[A-Z_\d]+=\S* [A-Z_\d]+=)[^\n]*?(?:DATACOMPLETE|DATAREQUEST|DIDTIMEOUT)=",
}
#: The files of a tor data directory that are documents. Among the others are its secret keys.
CACHED = re.compile(r"cached-((microdesc-)?consensus|(descriptors|microdescs)(\.new)?)")
#: The types that CollecTor gives the documents that are read.
READ_TYPES = re.compile(
    r"network-status-(2|(microdesc-)?consensus-3)|server-descriptor|microdescriptor"
    r"|bandwidth-file|torperf"
)
#: A column's title in a list of relays, once `title_of` has tidied it.
BANDWIDTH_TITLE = re.compile(
    r"(?i)(?:(?:relay|router|advertised|observed|consensus) ?)?"
    r"(?P<word>band ?width|bw|advertised|capacity|weight) ?(?:in )?(?P<unit>.{0,16})"
)
NAME_TITLE = re.compile(r"(?i)(relay|router|node)( ?(name|id))?|nick ?(name)?|name|fingerprint|id")
#: The titles of Tor Metrics' tables of quartiles, in any program's way of saving them.
METRICS_TITLES = re.compile(
    r"(?im)^(?=.*\bdate\b)(?=.*\bmd\b)(?=.*\b(?:filesize|position|server)\b)"
    r"[\w \"]+([,;\t])[\w \",;\t]+$"
)
#: What tornettools makes of a simulation. Only its name says what such a file holds.
SIMULATED_NAME = re.compile(
    r"(?P<measure>round_trip_time|time_to_last_byte_recv|perfclient_circuit_build_time"
    r"|perfclient_goodput(?:_5MiB)?)(?:\.(?P<server>exit|onionservice))?\.(?i:json)(?:\.\w+)?$"
)

_KINDS: dict[str, Kind] = {
    "consensus": "consensus",
    "server_descriptor": "descriptors",
    "microdescriptor": "descriptors",
    "bandwidth_file": "bandwidths",
    "torperf": "downloads",
}
_PREAMBLE = r"(?:\s*+[@#].*+)*+\s*+"
_START = re.compile(_PREAMBLE + f"(?:{'|'.join(f'(?P<{k}>{v})' for k, v in STARTS.items())})")
_ONIONPERF = re.compile(r'\s*\{.*?"(measurement_ip|tgen|onionperf)"', re.DOTALL)
_TORNETTOOLS = re.compile(r'\s*\{\s*"(circuit_build_times|circuit_rtt|download_times)"\s*:')
_TING = re.compile(r'\s*\{(?=[^\n]*"fp"\s*:|\s*"trials"\s*:)[^\n]*"(trials|time_start)"\s*:')
_MOST_TITLE_ROWS = 20


def start_of(head: bytes) -> str:
    """A file's first bytes as text, whatever its encoding and line ends."""
    start = head.decode(text.encoding_of(head), errors="replace")
    return start.replace("\r\n", "\n").replace("\r", "\n")


def kind_of(head: bytes, name: str = "") -> Kind | None:
    if head[257:262] == b"ustar":
        return "archive"
    start = start_of(head)
    if explain(start):
        return None
    if match := _START.match(start):
        return _KINDS[str(match.lastgroup)]
    if is_onionperf(start):
        return "downloads"
    if _TING.match(start):
        return "relay_rtts"
    if SIMULATED_NAME.search(name) or _TORNETTOOLS.match(start) or METRICS_TITLES.search(start):
        return "statistics"
    return "relay_list" if list_header(start) else None


def explain(start: str) -> str | None:
    """Why a document of Tor's is not read, if it is of a kind that is not."""
    if re.search(r"^vote-status vote", start, re.MULTILINE):
        return "it is one authority's vote, not a consensus"
    if (match := re.match(r"@type ([\w-]+)", start)) and not READ_TYPES.fullmatch(match[1]):
        return f"it is a Tor document of type {match[1]}, which flowfit does not read"
    return None


def holds_documents(head: bytes) -> bool:
    """Whether a tar archive is Tor's, by its first members' names or content."""
    names = rb"consensus|descriptors|microdescs|statuses|bandwidths|torperf|onionperf|\.tpf"
    blocks = [head[at:] for at in range(0, len(head), 512)]
    headers = [number for number, block in enumerate(blocks[:-1]) if block[257:262] == b"ustar"]
    return any(
        re.search(names, blocks[n][:100]) or kind_of(blocks[n + 1]) not in (None, "archive")
        for n in headers
    )


def is_onionperf(start: str) -> bool:
    return bool(_ONIONPERF.match(start))


def list_header(start: str) -> tuple[int, str] | None:
    """The line that titles a table of relays, from 0, and its delimiter.

    It has a column of bandwidths, and either no other or one that names the relays.
    """
    lines = start.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS]
    for number, line in enumerate(lines):
        if "\0" in line:
            break
        if line.startswith("#") or len(line) > 2000:
            continue
        delimiter = max(",;\t|", key=line.count)
        titles = list(map(title_of, next(csv.reader([line], delimiter=delimiter), [])))
        if not any(map(BANDWIDTH_TITLE.fullmatch, titles)):
            continue
        if any(map(NAME_TITLE.fullmatch, titles)):
            return number, delimiter
        below = "".join(lines[number + 1 : number + 3])
        if len(titles) == 1 and re.fullmatch(r'[\s"]*\d[\d\s.,"]*', below):
            return number, ";"
    return None


def title_of(cell: str) -> str:
    """Without its brackets, and with single spaces between its words."""
    return " ".join(re.sub(r'[-_()\[\]"]', " ", cell).split())
