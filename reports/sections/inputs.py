"""Which files were read, and how far they can be trusted."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import caveats
from flowfit.reports.content import Block, Browsing, Column, Heading, Table, numbers
from flowfit.reports.phrases import listed
from flowfit.reports.sections import other_traffic
from flowfit.reports.source import Source
from flowfit.reports.words import of_origin

MOST_ROWS, PRINTED_ROWS = 1000, 50
NOTES = {
    "no_handshake_connections": ("connection with no handshake", "connections with no handshake"),
    "offloaded_packets": ("offloaded packet", ""),
}
_USED = "status in ('ok', 'partial')"


def origins(source: Source) -> Iterator[str]:
    rows = source.rows(
        f"""select coalesce(origin, 'field') as origin, count(*) as n from inputs where {_USED}
        group by 1 order by 1"""
    )
    counts = {row["origin"]: row["n"] for row in rows}
    if counts.keys() - {"field"}:
        kinds = (units.count(n, of_origin(origin, "file")) for origin, n in counts.items())
        yield (
            f"The inputs are {listed(kinds)}. Anything other than field data, which comes from real"
            " networks, is marked as such."
        )
        if "field" in counts:
            yield "A file that declares no origin is taken to be field data."
        if "synthetic" in counts:
            yield "Synthetic data describes no real network."
    elif counts:
        yield (
            "No input says that it is simulated or from a lab, so all count as field data, from"
            " real networks."
        )


def faults(source: Source) -> Iterator[str]:
    damage = source.row("""select count(*) filter (status = 'rejected') as rejected,
        count(*) filter (status = 'partial') as partial from inputs""")
    outcomes = {"rejected": "could not be used", "partial": "could be read only in part"}
    if any(damage.values()):
        parts = (
            f"{units.count(n, 'file')} {outcomes[status]}" for status, n in damage.items() if n
        )
        yield f"{listed(parts)}; the section on inputs gives the causes."
    chosen = "where capture in (select capture from connections)"
    totals = source.row(
        f"select {', '.join(f'sum({name}) as {name}' for name in caveats.FAULT_COLUMNS)} from"
        f" captures {chosen if any(source.config['traffic'].values()) else ''}"
    )
    if found := list(caveats.faults(totals)):
        yield from found
    elif source.count("captures"):
        yield "No packet was unreadable, missed or recorded twice."


def blocks(source: Source) -> Iterator[Block]:
    if tables := [
        *_problems(source),
        *_captures(source),
        *other_traffic.tables(source),
        *_hashes(source),
    ]:
        yield Heading("Inputs")
        yield from tables


def _problems(source: Source) -> Iterator[Table]:
    rows = source.rows(
        "from inputs where status in ('rejected', 'partial') order by status desc, path"
    )
    if shown := rows[:MOST_ROWS]:
        yield Table(
            "Files that could not be read in full.",
            [Column("File"), Column("Status", share=0), Column("Cause")],
            [(source.name_of(row["path"]), row["status"], row["message"] or "") for row in shown],
            Browsing("inputs", len(rows), PRINTED_ROWS, [(None,) * 3] * len(shown)),
        )


def _captures(source: Source) -> Iterator[Table]:
    counts = ("frames", "tcp_packets", "connections")
    if rows := source.rows("from captures order by frames desc, capture limit ?", MOST_ROWS):
        yield Table(
            "The captures, largest first.",
            [
                Column("Capture", share=1.2),
                *numbers("Frames", "TCP", "Connections"),
                Column("Health"),
            ],
            [
                (
                    source.name_of(row["capture"]),
                    *(f"{row[name]:,}" for name in counts),
                    "; ".join(caveats.counted(row, caveats.LOSSES | caveats.BLEMISHES | NOTES))
                    or "clean",
                )
                for row in rows
            ],
            Browsing(
                "captures",
                source.count("captures"),
                PRINTED_ROWS,
                [(None, *map(row.get, counts), None) for row in rows],
            ),
        )


def _hashes(source: Source) -> Iterator[Table]:
    used = f"(from inputs left join digests using (path) where {_USED})"
    if rows := source.rows(f"from {used} order by path limit ?", MOST_ROWS):
        yield Table(
            "The files that were used, each with its SHA-256.",
            [
                Column("File and hash"),
                Column("Kind", share=0),
                Column("Origin", share=0),
                *numbers("Size"),
            ],
            [
                (
                    f"{source.name_of(row['path'])}\n{row['sha256'] or 'not hashed'}",
                    row["kind"].replace("_", " "),
                    row["origin"] or "field",
                    units.UNKNOWN if row["size_bytes"] is None else units.size(row["size_bytes"]),
                )
                for row in rows
            ],
            Browsing(
                "digests",
                source.count(used),
                0,
                [(None, None, None, row["size_bytes"]) for row in rows],
            ),
        )
