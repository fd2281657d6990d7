"""What a command prints after it has run a scenario."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base import files, units

if TYPE_CHECKING:
    import polars as pl

MOST_FLOWS_SHOWN = 10


def echo_run(heading: str, transfers: "pl.DataFrame", folder: Path) -> None:
    from flowfit.collectors import run_folder

    total = units.rate(float(transfers["goodput_bps"].sum()))
    flows = units.count(len(transfers), "flow")
    click.echo(f"{heading}: {flows}, {units.count(int(transfers['sent_packets'].sum()), 'packet')}")
    for row in transfers.head(MOST_FLOWS_SHOWN).iter_rows(named=True):
        facts = [units.rate(row["goodput_bps"]), f"{row['dropped_packets']:,} dropped"]
        if row["kind"] == "cross":
            facts.append("cross traffic")
        else:
            facts.append(f"{row['retransmitted_segments']:,} resent")
            facts += [] if row["timeouts"] is None else [units.count(row["timeouts"], "timeout")]
            facts.append(f"mean RTT {units.duration(row['rtt_mean_s'])}")
        if row["transfer_time_s"] is not None:
            times = map(units.duration, (row["transfer_time_s"], row["completion_time_s"]))
            facts.append("done in {} ({} with the handshake)".format(*times))
        click.echo(f"  flow {row['flow']}    {', '.join(facts)}")
    if (more := len(transfers) - MOST_FLOWS_SHOWN) > 0:
        click.echo(f"  and {more:,} more; the goodputs add up to {total}")
    if captures := run_folder.captures(folder):
        click.echo(f"  captures  {' '.join(map(files.as_text, captures))}")
    click.echo(f"  truth     {files.as_text(folder / run_folder.TRUTH)}, and tables beside it")
