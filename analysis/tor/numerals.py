"""Numbers in a table, with whichever marks its spreadsheet gave to decimals and thousands."""

import re
from collections.abc import Sequence

from flowfit.analysis.tor.documents import DocumentError

#: A row's line number, and its cell of one column.
Cells = Sequence[tuple[int, str]]

#: By the decimal mark. The other mark, a space or an apostrophe can part the thousands.
_NUMBERS = {
    mark: re.compile(
        rf"(?=.*\d)(\d*|[1-9]\d?\d?([{other}'\u2019 ]\d\d\d)+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def is_number(digits: str) -> bool:
    return any(pattern.fullmatch(digits) for pattern in _NUMBERS.values())


def decimal_mark(numbers: Cells, delimiter: str) -> str:
    """Raises DocumentError if they do not agree, or do not say."""
    misfits = {
        mark: next((number for number in numbers if not pattern.fullmatch(number[1])), None)
        for mark, pattern in _NUMBERS.items()
    }
    if not (marks := [mark for mark, misfit in misfits.items() if not misfit]):
        line, digits = max(misfit for misfit in misfits.values() if misfit)
        raise DocumentError(f"line {line}: `{digits}` is not written like the numbers before it")
    # Those who write a decimal comma do not part cells with commas.
    if len(marks) == 2 and delimiter != ",":
        for line, digits in numbers:
            if value(digits, ".") != value(digits, ","):
                cause = (
                    "may have a decimal mark or a thousands separator; write it without a thousands"
                    " separator"
                )
                raise DocumentError(f"line {line}: `{digits}` {cause}")
    return marks[0]


def value(digits: str, mark: str) -> float:
    return float(re.sub(rf"[^\deE+{mark}-]", "", digits).replace(",", "."))
