"""Puts words together, for the report and for the commands that print without its blocks."""

from collections.abc import Iterable


def listed(items: Iterable[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last


def sentence(words: str) -> str:
    """With a capital first, and the rest as it is."""
    return words[:1].upper() + words[1:]
