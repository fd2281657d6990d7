"""Turns a function that returns a model's results into a command that prints them."""

import functools
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import click

from flowfit.base.errors import UsageError

#: Each value is a number, a word, None for unknown, or a list of rows with the same keys.
Results = Mapping[str, Any]


def model_command(name: str) -> Callable[[Callable[..., Results]], click.Command]:
    """Like `click.command`. It adds `--format`, and shows a ValueError as a wrong call."""

    def decorate(evaluate: Callable[..., Results]) -> click.Command:
        @functools.wraps(evaluate)
        def show(form: str, **options: Any) -> None:
            try:
                results = _plain(evaluate(**options))
            except ValueError as error:
                raise UsageError(_with_flags(str(error), command)) from error
            except (OverflowError, ZeroDivisionError) as error:
                raise UsageError("these values are too large or small to compute with") from error
            lines = [json.dumps(results, indent=2)] if form == "json" else _table(results)
            click.echo("\n".join(lines))

        command = click.command(name, context_settings={"show_default": True})(show)
        forms = click.Choice(["table", "json"])
        command.params.append(click.Option(["--format", "form"], type=forms, default="table"))
        return command

    return decorate


def _with_flags(message: str, command: click.Command) -> str:
    """A model's error starts with its argument's name, which the user knows as a flag."""
    flags = {option.name: option.opts[0] for option in command.params}
    return re.sub(r"^\w+", lambda word: flags.get(word[0], word[0]), message)


def _plain(value: Any) -> Any:
    """Without numpy's types, and without the NaN and infinity that JSON lacks."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table(results: Results) -> Iterator[str]:
    single = [(key, _text(value)) for key, value in results.items() if not isinstance(value, list)]
    width = max((len(key) for key, _ in single), default=0)
    yield from (f"{key:<{width}}  {text}" for key, text in single)
    for key, rows in results.items():
        if isinstance(rows, list) and rows:
            yield f"\n{key}"
            yield from _columns([list(rows[0]), *([*map(_text, row.values())] for row in rows)])


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "".join(f"  {cell:>{width}}" for cell, width in zip(row, widths, strict=True))


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "unknown" if value is None else str(value)
