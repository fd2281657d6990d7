"""What it takes to repeat the run: versions, seeds and the config."""

import json
import platform
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import yaml

from flowfit.reports.content import Block, Heading, Listing, Paragraph
from flowfit.reports.phrases import listed
from flowfit.reports.source import Source

MOST_SEEDS, MOST_ITEMS, MOST_CONFIG_LINES = 20, 20, 150
_LIBRARIES = ("duckdb", "polars", "numpy", "scipy", "snakemake", "matplotlib", "typst")
_CRYPTO_PAN = "Xu, Fan, Ammar and Moon, “Prefix-Preserving IP Address Anonymization”"


def blocks(source: Source, cite: Callable[[str], str]) -> Iterator[Block]:
    yield Heading("Provenance")
    libraries = listed(f"{name} {version(name)}" for name in _LIBRARIES)
    seeds = source.meta["seeds"] or []
    named = ", ".join(map(str, seeds[:MOST_SEEDS])) + _more(len(seeds) - MOST_SEEDS, " and ")
    yield Paragraph(
        f"Every number here comes from flowfit.duckdb (schema {source.meta['schema_version']}), "
        "which describes its own tables and columns. Each figure is in figures/ as PDF and SVG, "
        f"with its numbers as CSV. They were made by flowfit {source.meta['flowfit_version']} on "
        f"Python {platform.python_version()}, with {libraries}."
        + (f" Seeds of the runs and studies: {named}." if seeds else "")
    )
    if source.config["anonymize"]:
        yield Paragraph(
            f"Addresses are keyed pseudonyms that keep shared prefixes {cite(_CRYPTO_PAN)}, and so "
            "say nothing of where a host is. File names are keyed hashes. Ports, times and sizes "
            "are the real ones."
        )
    lines = [f"{key}: {_on_one_line(value)}" for key, value in _entries(_used(source))]
    cut = _more(len(lines) - MOST_CONFIG_LINES, "\n# meta.config has the other lines: ")
    yield Paragraph("The settings that the run used. The table `meta` has the whole config.")
    yield Listing("\n".join(lines[:MOST_CONFIG_LINES]) + cut)


def _used(source: Source) -> dict[str, Any]:
    """Without what is empty or off, or sets a part that did not run."""
    config = json.loads(source.meta["config"])
    has_flows, tor, lab = source.count(source.ranked), config["tor"], config["lab"]
    tor |= {
        "fetch": tor["fetch"]["first_day"] and tor["fetch"],
        "lab": tor["lab"]["run"] and tor["lab"],
    }
    runs = {
        "models": has_flows,
        "tor": source.count("consensuses") or source.count("downloads"),
        "lab": lab["sweeps"] or lab["study"],
        "studies": source.count("studies"),
    }

    def is_set(value: Any) -> bool:
        return value is not False and value not in (None, [], {})

    kept = {
        key: {k: v for k, v in value.items() if is_set(v)} if isinstance(value, dict) else value
        for key, value in config.items()
        if runs.get(key, True)
    }
    return {key: value for key, value in kept.items() if is_set(value)}


def _entries(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A section that has sections of its own gets a line for each."""
    for key, value in config.items():
        if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        else:
            yield key, value


def _on_one_line(value: Any) -> str:
    text = yaml.safe_dump(
        [_shortened(value)], sort_keys=False, default_flow_style=True, allow_unicode=True, width=1e9
    )
    return text.strip()[1:-1]


def _more(count: int, opening: str) -> str:
    return f"{opening}{count:,} more" if count > 0 else ""


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        rest = _more(len(value) - MOST_ITEMS, "and ")
        return [*map(_shortened, value[:MOST_ITEMS]), *filter(None, [rest])]
    return value
