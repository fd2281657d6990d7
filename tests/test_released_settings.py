"""The commands with their flags, and the keys of configs and scenarios, are the listed ones.

Nothing may leave released_settings.txt, and a name joins it only for good. Later keys and flags
go on a line of their own. Run this file to print the names as they are now.
"""

import re
from pathlib import Path

import click

from flowfit.cli import main
from flowfit.collectors.scenario import Scenario
from flowfit.workflow.schema import Config


def named(name, choices):
    return f"{name}={'|'.join(sorted(choices))}" if choices else name


def commands(path, command):
    words = [
        named("/".join(each.opts + each.secondary_opts), getattr(each.type, "choices", ()))
        for each in command.params
        if isinstance(each, click.Option)
    ]
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    shapes = [("ARG" if a.required else "[ARG]") + "..." * (a.nargs < 0) for a in arguments]
    yield " ".join([path, *shapes, *sorted(words)])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in sorted(command.list_commands(context)):
            yield from commands(f"{path} {name}", command.get_command(context, name))


def leaves(schema, definitions):
    """What a value can be, looking through unions, lists and mappings by name."""
    if "$ref" in schema:
        yield definitions[schema["$ref"].rpartition("/")[2]]
        return
    inner = [*schema.get("anyOf", ()), *schema.get("patternProperties", {}).values()]
    for each in [*inner, *([schema["items"]] if "items" in schema else [])]:
        yield from leaves(each, definitions)
    yield schema


def keys(path, schema, definitions):
    values = {key: list(leaves(value, definitions)) for key, value in schema["properties"].items()}
    choices = {key: [c for leaf in values[key] for c in leaf.get("enum", ())] for key in values}
    yield " ".join([f"{path}:", *(named(key, choices[key]) for key in sorted(values))])
    # The elements in reverse are those that go forward.
    for key in sorted(values.keys() - {"reverse"}):
        for leaf in values[key]:
            if leaf.get("properties"):
                yield from keys(f"{path}.{key}", leaf, definitions)


def surface():
    yield from commands("flowfit", main)
    for name, model in (("config", Config), ("scenario", Scenario)):
        schema = model.model_json_schema()
        yield from keys(name, schema, schema["$defs"])


def names(lines):
    """Each command with its arguments, each section, and each flag and key with each choice."""
    for line in lines:
        section, _, words = re.sub(r"^(flowfit.*?) -", r"\1: -", line, count=1).partition(": ")
        yield section
        for key, _, choices in (word.partition("=") for word in words.split()):
            yield from (f"{section}.{key}={choice}" for choice in choices.split("|"))


def test_the_commands_flags_and_keys_are_the_listed_ones():
    listed = Path(__file__).with_name("released_settings.txt").read_text().splitlines()
    now = set(names(surface()))
    # A command that takes several arguments still takes one.
    assert now <= set(names(listed)) <= now | {name.replace("ARG...", "ARG") for name in now}


if __name__ == "__main__":
    print(*surface(), sep="\n")
