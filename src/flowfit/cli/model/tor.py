"""The models of Tor's paths."""

import click

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command


@model_command("tor-bound")
@click.argument("bandwidths", nargs=-1, required=True, type=float)
@options.whole("--path-length", "Relays in the path.", 3)
@click.option("--top", type=int, help="Use only this many of the fastest relays.")
def tor_bound_(bandwidths: tuple[float, ...], path_length: int, top: int | None) -> Results:
    """The slowest relay of a random Tor path (Pries et al.).

    A path is no faster than its slowest relay, whose bandwidth is therefore called the bound. Every
    relay is equally likely to be picked. BANDWIDTHS are the relays' bandwidths, all in the same
    unit. For a file of them, use `flowfit analyze`.
    """
    from flowfit.models import tor_bound

    mean = tor_bound.top_mean_bound(
        bandwidths, path_length, len(bandwidths) if top is None else top
    )
    bounds, chances = tor_bound.bound_distribution(sorted(bandwidths)[::-1][:top], path_length)
    rows = [{"bound": b, "probability": c} for b, c in zip(bounds, chances, strict=True) if c]
    return {"mean_bound": mean, "distribution": rows}


@model_command("tor-window")
@options.rtt_s
@options.number("--rate-bps", "What the slowest relay gives the circuit.", 100e6)
@options.number("--size-bytes", "The download's size.", 5 << 20)
def tor_window_(size_bytes: float, **circuit: float) -> Results:
    """Tor's flow control, before and after congestion control."""
    from flowfit.models import tor_window

    def time_s(congestion_control: bool) -> float:
        return float(
            tor_window.download_time_s(size_bytes, congestion_control=congestion_control, **circuit)
        )

    return {
        "fixed_stream_cap_bps": tor_window.fixed_cap_bps(circuit["rtt_s"]),
        "fixed_circuit_cap_bps": tor_window.fixed_cap_bps(circuit["rtt_s"], streams=2),
        "needed_window_cells": tor_window.needed_window_cells(**circuit),
        "fixed_windows_time_s": time_s(congestion_control=False),
        "congestion_control_time_s": time_s(congestion_control=True),
    }
