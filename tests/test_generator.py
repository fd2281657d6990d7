"""The gallery of scenarios, and the generator of labelled ones."""

import itertools
import json
import re

import generate
import pytest
import situations
from causes import CAUSES
from product import ROOT

from flowfit.collectors import run_folder
from flowfit.collectors.lab import settings
from flowfit.collectors.scenario import Scenario

GALLERY = sorted((ROOT / "data/scenarios").glob("*.yaml"))


def test_the_gallery_has_every_root_cause_and_each_scenario_finishes_anywhere():
    causes = [re.search(r"Root cause: (\w+)", path.read_text())[1] for path in GALLERY]
    assert set(causes) == set(CAUSES)
    for path in GALLERY:
        scenario = Scenario.load(path)
        assert generate.simulated_s(scenario), path.name
        assert not list(settings.differences(scenario)), path.name


def test_the_manual_shows_the_gallery_s_own_files_and_lists_them_all():
    page = (ROOT / "docs/gallery.md").read_text()
    shown = re.findall(r"(?s)```yaml\n(.*?)```", page)
    assert len(shown) >= 5
    assert set(shown) <= {path.read_text() for path in GALLERY}
    assert [path.stem for path in GALLERY if f"`{path.stem}`" not in page] == []


def test_a_seed_gives_the_same_situations_and_the_lab_can_run_them():
    def drawn(seed):
        every = situations.draw_all(seed, situations.LAB)
        return [each.scenario() for each in itertools.islice(every, len(CAUSES))]

    first = drawn(1)
    assert first == drawn(1) != drawn(2)
    assert not any(map(settings.refusal, first))


@pytest.mark.parametrize(
    ("slow_s", "cured_s", "is_kept"),
    [(6, [2, 5], True), (6, [5, 6], False), (6, [3, 2], False), (None, [2, 5], False)],
)
def test_a_label_is_kept_only_if_its_cure_helps_and_helps_most(slow_s, cured_s, is_kept):
    every = situations.draw_all(1, situations.LAB)
    situation = next(each for each in every if len(each.faults) == 2)
    assert bool(generate.label(situation, slow_s, cured_s)) == is_kept


def test_each_label_has_the_run_that_it_describes(tmp_path, monkeypatch):
    monkeypatch.setattr(situations, "MOST_BYTES", 2e7)
    rows = generate.generate(tmp_path, len(CAUSES), seed=1)
    assert rows == json.loads((tmp_path / "labels.json").read_text())
    assert len(rows) > len(CAUSES) / 2
    for row in rows:
        truth = run_folder.read_truth(tmp_path / row["folder"])
        times_s = [flow["completion_time_s"] or 0 for flow in truth["transfers"]]
        assert (max(times_s), truth["origin"]) == (row["completion_time_s"], "simulated")
        assert len(run_folder.captures(tmp_path / row["folder"])) == 2
