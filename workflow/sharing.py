"""A config as `--anonymize` stores it. Text is replaced unless its key is marked `Shareable`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from flowfit.base.sections import Shareable


def scrubbed(value: object, pseudonym_of: Callable[[str], str], is_shareable: bool = False) -> Any:
    """As plain values. Paths and URLs get pseudonyms under any key."""
    match value:
        case BaseModel():
            return {
                name: scrubbed(
                    getattr(value, name),
                    pseudonym_of,
                    Shareable in field.metadata or _is_choice(field.annotation),
                )
                for name, field in type(value).model_fields.items()
            }
        case dict():
            return {key: scrubbed(item, pseudonym_of, is_shareable) for key, item in value.items()}
        case list():
            return [scrubbed(item, pseudonym_of, is_shareable) for item in value]
        case Path():
            return pseudonym_of(str(value))
        case str() if re.match(r"/|\w+:/", value):
            return pseudonym_of(value)
        case str() if not is_shareable:
            return "withheld"
    return value


def _is_choice(annotation: object) -> bool:
    """Whether it allows only words that the schema lists."""
    if get_origin(annotation) is Literal:
        return True
    parts = [part for part in get_args(annotation) if part is not type(None)]
    return bool(parts) and all(map(_is_choice, parts))
