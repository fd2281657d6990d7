"""A config is read as people save it, and every mistake in it is named."""

from pathlib import Path

import pytest

from flowfit.base import yaml_files
from flowfit.base.errors import UsageError
from flowfit.workflow.schema import DEFAULT_CONFIG, Config

CLEAN = "inputs:\n  - données\n  - 007\nreport:\n  title: 2026\npackets: true\n"


def load(folder, content):
    path = folder / "config.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Config.load(path)


def test_the_default_config_shows_every_key_with_its_default():
    config = yaml_files.load(DEFAULT_CONFIG, Config)
    assert config.model_dump(exclude_unset=True) == Config().model_dump(exclude_none=True)


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "pasted": CLEAN.replace("  ", "\N{NO-BREAK SPACE}" * 2),
    "an empty section": CLEAN.replace("true", "Yes") + "tor:\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_every_saved_form_gives_the_same_config(tmp_path, name):
    config = load(tmp_path, SAVED[name])
    assert config.inputs == [tmp_path / "données", tmp_path / "007"]
    assert (config.report.title, config.packets) == ("2026", True)


def test_one_path_needs_no_list(tmp_path):
    assert load(tmp_path, "inputs: ~/captures").inputs == [Path.home() / "captures"]


def test_a_tilde_that_names_no_user_is_part_of_a_name(tmp_path):
    assert load(tmp_path, "inputs: ~$open.pcap").inputs == [tmp_path / "~$open.pcap"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
MISTAKES = {
    "packets: no\ninptus: [a]": "line 2: unknown key `inptus`; did you mean `inputs`?",
    "title: Mine": "line 1: unknown key `title`; it belongs under another key",
    "tor:\n  max_path_length: 3": "line 2: `tor.max_path_length` is `3`, but it should be greater",
    "models:\n  bulk_min_bytes: 1 MB": "`models.bulk_min_bytes` is `1 MB`, but",
    "packets: no\npackets: yes": "line 2: this key is given twice",
    "report:\n\ttitle: x": "indent with spaces",
    "inputs: [a": "line 1",
    "inputs:\n  -": "`inputs[0]`",
    "tor: {fetch: {first_day: 20/03/2026}}": "`20/03/2026`, but it should be a day, written as",
    "# nothing yet": "the file is empty",
    "- a list": "should hold `key: value` lines",
    "inputs: " + "[" * 5000: "nested over 32 deep",
    "inputs: !!python/name:os.system": "constructor",
    BOMB: "aliases make over",
    "#" * 2**21: "over 1 MiB",
}


@pytest.mark.parametrize("content", MISTAKES, ids=[text[:30] for text in MISTAKES])
def test_a_mistake_is_named_with_its_file(tmp_path, content):
    with pytest.raises(UsageError, match=r"config\.yaml") as caught:
        load(tmp_path, content)
    assert MISTAKES[content] in str(caught.value)
