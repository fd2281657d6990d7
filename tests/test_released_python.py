"""The public Python names and their arguments are those of released_python.txt.

Nothing may leave that list, and a name joins it only for good. To write it anew:
`python tests/test_released_python.py > tests/released_python.txt`.
"""

import dataclasses
import inspect
import pkgutil
from functools import cached_property
from importlib import import_module
from pathlib import Path

import flowfit.models


def call(function):
    """Its parameters and their defaults, without types."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature([p for p in bare if p.name != "self"]))


def described(name, value):
    if inspect.isroutine(value):
        yield name + call(value)
    elif not inspect.isclass(value):
        yield name
    else:
        has_fields = dataclasses.is_dataclass(value) or issubclass(value, tuple)
        yield name + (call(value) if has_fields else "")
        for key, member in vars(value).items():
            if key[0] != "_" and isinstance(member, property | cached_property):
                yield f"{name}.{key}"
            elif key[0] != "_" and isinstance(member, classmethod | type(call)):
                yield f"{name}.{key}{call(getattr(value, key))}"


def surface():
    found = (module.name for module in pkgutil.iter_modules(flowfit.models.__path__))
    for path in ["flowfit", *(f"flowfit.models.{name}" for name in found if name[0] != "_")]:
        module = import_module(path)
        for name in module.__all__:
            yield from described(f"{path.rpartition('.')[2]}.{name}", getattr(module, name))


def test_the_public_names_and_their_arguments_are_the_listed_ones():
    listed = Path(__file__).with_name("released_python.txt").read_text().splitlines()
    assert sorted(surface()) == listed


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
