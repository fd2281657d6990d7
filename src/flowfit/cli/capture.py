"""`flowfit capture`: record from a network interface."""

from pathlib import Path
from typing import Any

import click

from flowfit.base import files, units
from flowfit.base.progress import progress_bar
from flowfit.cli.shared import output_option, validated

MOST_FILES_SHOWN = 3
_ENDS = {
    "duration": "",
    "packets": ", up to the limit",
    "size": ", up to the size limit",
    "interrupt": ", until interrupted",
}


@click.command()
@click.option("-i", "--interface", required=True, metavar="NAME", help="Such as eth0, or `any`.")
@click.option("-f", "--filter", metavar="TEXT", help="As for tcpdump, such as 'tcp port 443'.")
@output_option
@click.option(
    "--duration-s",
    metavar="S",
    help="Stop after this time.  [default: 60 if no other limit is set]",
)
@click.option("--max-packets", metavar="N", help="Stop after this many packets.")
@click.option("--max-bytes", metavar="N", help="Stop before more than this has been written.")
@click.option("--rotate-s", metavar="S", help="Begin a new file after this time.")
@click.option("--rotate-bytes", metavar="N", help="Begin a new file at this size.")
@click.option("--keep-files", metavar="N", help="Remove all but this capture's latest N files.")
@click.option("--snap-bytes", metavar="N", help="How much of a frame to keep.  [default: 128]")
@click.option("--promiscuous", is_flag=True, help="Also take frames that are for other hosts.")
@click.option(
    "--tool",
    type=click.Choice(["dumpcap", "tcpdump", "scapy"]),
    help="The program to capture with.  [default: the first that works]",
)
def capture(output: Path, **options: Any) -> None:
    """Record packets' headers from an interface. Ctrl-C ends it early, and keeps them."""
    from flowfit.collectors.live import recording
    from flowfit.collectors.live.request import Request

    request = validated(options, Request, "capture")
    has_begun = False
    with progress_bar() as show:

        def report(packets: int, share: float) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                click.echo(f"Capturing on {request.interface}; Ctrl-C stops.", err=True)
            show(units.count(packets, "packet"), share, 1)

        made = recording.record(request, output, report)
    click.echo(
        f"Captured {units.count(made.packets, 'packet')} ({units.size(made.size_bytes)}) "
        f"in {units.duration(made.duration_s)} with {made.tool}{_ENDS[made.end]}."
    )
    drops = units.UNKNOWN if made.drops is None else f"{made.drops:,}"
    click.echo(f"  dropped by the kernel  {drops}")
    if (earlier := len(made.files) - MOST_FILES_SHOWN) > 0:
        click.echo(f"  {units.count(earlier, 'file')}, and then")
    for path in made.files[-MOST_FILES_SHOWN:]:
        click.echo(f"  {files.as_text(path)}")
    if made.drops:
        advice = "a narrower --filter helps" + (", or dumpcap" if made.tool == "scapy" else "")
        click.echo(
            f"warning: the capture has gaps where the kernel dropped packets; {advice}", err=True
        )
