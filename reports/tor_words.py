"""What the phases, causes and measures of Tor's downloads are called."""

from flowfit.base import units
from flowfit.reports.words import ORIGIN_WORDS, Row

#: Columns of download_diagnoses, in the order in which they pass.
PHASES = {
    "circuit_s": "circuit",
    "retry_s": "retries",
    "connect_s": "connect",
    "answer_s": "first byte",
    "ramp_s": "ramp-up",
    "stall_s": "stalls",
    "steady_s": "steady",
}
CAUSES = {
    "stream_retry": "retried streams",
    "circuit_build": "building a circuit",
    "onion_setup": "reaching the onion service",
    "slow_connect": "slow connection setup",
    "slow_answer": "a slow answer",
    "round_trips": "round trips",
    "slow_start": "slow start",
    "stall": "a stall",
    "flow_control": "Tor's fixed window",
    "slow_relay": "a relay's rate limit",
    "slow_path": "a slow path",
    "window_or_relay": "Tor's window or a busy relay",
    "no_connection": "failed to connect",
    "no_answer": "failed with no answer",
    "cut_off": "failed partway through",
    "unknown": "unknown",
}
MEASURES = {
    "first_byte": "first byte",
    "last_byte": "last byte",
    "response": "request to last byte",
    "transfer": "first to last byte",
    "rtt": "round trip",
    "circuit_build": "circuit build",
    **{f"build_hop_{hop}": f"build of hop {hop}" for hop in (1, 2, 3)},
    "throughput": "throughput",
    "last_mib": "throughput from 4 to 5 MiB",
}
WEIGHTS_FOR_RATES = (
    " Each unit of consensus weight is treated as 1 kB/s, which is only a rough guide. Capacities"
    " would be used if the inputs had server descriptors for 90% of the relays."
)
#: The downloads that count, with their diagnoses. The private network sizes each by its path.
DOWNLOADS = """(
    select *, if(origin is not distinct from 'lab', null, size_bytes) as size,
        if(origin is null and server = 'public', nullif(path_length, 3), null) as hops
    from downloads join download_diagnoses using (download_id) where not is_filtered_out
)"""


def client(row: Row) -> str:
    """Of a row with its `client`, `server` and `origin`."""
    if row["origin"] == "lab":
        competing = ", competing" * (row["client"] == "lab-competing")
        return f"the private network ({ORIGIN_WORDS['lab']}{competing})"
    asides = ["onion service"] * (row["server"] == "onion")
    asides += [f"{row['hops']} hops"] if row.get("hops") else []
    asides += [ORIGIN_WORDS[row["origin"]]] if row["origin"] else []
    return (row["client"] or "an unnamed client") + (f" ({', '.join(asides)})" if asides else "")


def size(size_bytes: int | None) -> str:
    """Tor's measurements have their sizes in KiB and MiB."""
    if size_bytes is None:
        return "varies"
    for unit, step in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size_bytes and not size_bytes % step and size_bytes < step << 10:
            return f"{size_bytes // step}\N{NO-BREAK SPACE}{unit}"
    return units.size(size_bytes)


def times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"
