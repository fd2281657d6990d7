"""Reads a YAML file that a person wrote into a validated model, or says what is wrong with it."""

import difflib
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flowfit.base import text
from flowfit.base.errors import UsageError, describe

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
#: Counted with aliases expanded, since a few lines of them can stand for billions of values.
MAX_VALUES = 200_000

_UNITS = ("_s", "_bps", "_bytes", "_packets", "_segments")

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]


def load(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(describe(error)) from error
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path}: the file is over 1 MiB")
    # No-break spaces come with text that is copied from a web page.
    source = text.decode(content).replace("\N{NO-BREAK SPACE}", " ")
    try:
        values, lines = _parse(source)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = "; indent with spaces" if "'\\t'" in str(error.problem) else ""
        where = f", line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path}{where}: {error.problem}{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: {str(error).splitlines()[0]}") from error
    return validate(values, model, str(path), lines, path.parent)


def validate(
    values: object,
    model: type[Model],
    source: str,
    lines: Mapping[Place, int] | None = None,
    folder: Path = Path(),
) -> Model:
    """Name every mistake at once, each with its line where that is known.

    Validators find `folder` in their context, for the files that the values name.
    """
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A default that depends on a wrong value is no mistake of its own.
        found = [each for each in error.errors() if each["type"] != "default_factory_not_called"]
        problems = [_explain(problem, model, source, lines or {}) for problem in found]
        raise UsageError("\n".join(problems)) from error


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the model to convert, so that a folder `007` stays `007`."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"values are nested over {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # A key with nothing after it keeps its default.
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value is not None}


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


def _parse(source: str) -> tuple[object, dict[Place, int]]:
    """The values, and the line of each."""
    loader = _Loader(source)
    root = loader.get_single_node()
    if root is None:
        raise ValueError("the file is empty, or holds only comments")
    lines: dict[Place, int] = {}
    waiting: list[tuple[Place, yaml.Node]] = [((), root)]
    while waiting:
        place, node = waiting.pop()
        lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > MAX_VALUES or len(place) > MAX_DEPTH:
            raise ValueError(f"aliases make over {MAX_VALUES:,} values, or refer to themselves")
        if isinstance(node, yaml.SequenceNode):
            waiting += [((*place, index), item) for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or (*place, key.value) in lines:
                    cause = "is given twice" if isinstance(key.value, str) else "is not a name"
                    raise yaml.MarkedYAMLError(None, None, f"this key {cause}", key.start_mark)
                lines[*place, key.value] = key.start_mark.line + 1
                waiting.append(((*place, key.value), value))
    return loader.construct_document(root), lines


def _explain(
    problem: ErrorDetails, model: type[BaseModel], source: str, lines: Mapping[Place, int]
) -> str:
    # Pydantic's place also names the members of unions, which the file does not have.
    place: Place = ()
    for part in problem["loc"]:
        if not lines or (*place, part) in lines or problem["type"] == "missing":
            place = (*place, part)
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    where = f"{source}, line {lines[place]}" if place in lines else source
    if problem["type"] == "extra_forbidden":
        return f"{where}: unknown key `{name}`{_suggest(str(place[-1]), model)}"
    if problem["type"] == "model_type":
        return f"{where}: {f'`{name}`' if name else 'the file'} should hold `key: value` lines"
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if problem["type"].startswith("date_"):
        cause = "it should be a day, written as YYYY-MM-DD"
    found = f" is `{problem['input']}`, but" if isinstance(problem["input"], str | int) else ":"
    return f"{where}: `{name}`{found} {cause}" if name else f"{where}: {cause}"


def _suggest(key: str, model: type[BaseModel]) -> str:
    schema = model.model_json_schema()
    parts = (schema, *schema.get("$defs", {}).values())
    known = {name for part in parts for name in part.get("properties", ())}
    if key in known:
        return "; it belongs under another key, so check its indentation"
    close = difflib.get_close_matches(key.lower(), sorted(known), n=1)
    # A key with the wrong unit, or with none, such as `delay_ms` or `rate`.
    stems = (key.lower(), key.lower().rpartition("_")[0])
    by_unit = sorted(name for stem in stems for name in known if name.rpartition("_")[0] == stem)
    close = [name for name in by_unit if name.endswith(_UNITS)][:1] or close
    return f"; did you mean `{close[0]}`?" if close else ""
