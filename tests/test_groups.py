"""The sample sheet, and the comparison of the groups that it makes."""

from statistics import median

import pytest
from kernel_runs import dumbbell
from traces import pcap

from flowfit import _engine
from flowfit.analysis import findings, store
from flowfit.analysis.fitting import groups
from flowfit.analysis.measured import Measured
from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.collectors import sample_sheet
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

CLEAN = "capture,phase,site\na/x.pcap,before,Zürich\nb/y.pcap,after,\n"


def labels(tmp_path, content):
    captures = [tmp_path / "a/x.pcap", tmp_path / "b/y.pcap"]
    for capture in captures:
        capture.parent.mkdir(exist_ok=True)
        capture.touch()
    (tmp_path / "sheet.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    found = sample_sheet.labels(tmp_path / "sheet.csv", captures)
    return [(row["capture"][-6:], row["label"], row["value"]) for row in found]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode("cp1252"),
        ("My runs,,\n,,\n" + CLEAN.replace("capture", "File name") + ",,\n").encode("utf-8-sig"),
        CLEAN + "x.pcap,Before\n",
        "```\n" + CLEAN.replace("before", "\x1b[32mbefore\x1b[0m\0") + "```\n",
        CLEAN.replace("/", "\\").replace(",", ", "),
        CLEAN.replace("a/x.pcap", "x.pcap").replace("b/y.pcap", "b"),
    ],
)
def test_a_sheet_as_people_save_it_gives_the_same_labels(tmp_path, content):
    assert labels(tmp_path, content) == [
        ("x.pcap", "phase", "before"),
        ("x.pcap", "site", "Zürich"),
        ("y.pcap", "phase", "after"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,phase\na,b\n", "no row has the title `capture`"),
        (CLEAN + "z.pcap,after\n", "line 4: `z.pcap` does not exist"),
        (CLEAN + "a,after\n", "line 4: `x.pcap` already has `phase` as `before`, from line 2"),
        (CLEAN + "a,b,c,d\n", "line 4: the row has more cells"),
        (CLEAN + 'a,"open\n', "line 4: unexpected end of data"),
        (b"PK\3\4", "save the sheet as CSV"),
    ],
)
def test_a_wrong_sheet_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=r"sheet\.csv") as error:
        labels(tmp_path, content)
    assert message in str(error.value)


def compared(sheet, captures, folder):
    _engine.extract([(str(path), path) for path in captures], folder, False, False, lambda _: None)
    measured = Measured.read(lambda table: [files.table_file(folder, table)])
    samples = store.frame("samples", sample_sheet.labels(sheet, captures))
    found = findings.examine(measured)
    members = groups.Members.of(found.profiles, found.tables["fits"], measured.losses)
    return groups.compare(samples, [members])


def test_before_and_after_are_compared_and_each_is_fitted(tmp_path):
    goodputs = {"before": [], "after": []}
    for phase, p in (("before", 0.02), ("after", 0.005)):
        scenario = dumbbell(1e8, 0.05, 1, {"loss": {"p": p}}, size_bytes=600_000, tcp="reno")
        for seed in range(16):
            transfers = record(Run(Scenario.of(scenario), seed), tmp_path / "run")
            goodputs[phase].append(transfers["goodput_bps"][0])
            (tmp_path / phase).mkdir(exist_ok=True)
            (tmp_path / "run/sender.pcap").rename(tmp_path / phase / f"{seed}.pcap")
    (tmp_path / "sheet.csv").write_text("capture;phase\nbefore;before\nafter;after\n")
    tables = compared(tmp_path / "sheet.csv", sorted(tmp_path.glob("[ab]*/*.pcap")), tmp_path)

    (row,) = tables["differences"].filter(metric="goodput_bps").to_dicts()
    assert (row["value"], row["baseline"]) == ("after", "before")
    ratio = median(goodputs["after"]) / median(goodputs["before"])
    assert row["ratio"] == pytest.approx(ratio, rel=0.01)
    assert 1 < row["ratio_low"] < ratio < row["ratio_high"]
    fits = tables["fits"].filter(label="phase", parameter="p").sort("value").to_dicts()
    for fit, p in zip(fits, (0.005, 0.02), strict=True):
        assert fit["ci_low"] < p < fit["ci_high"] < 2 * p
    assert len(tables["fits"].filter(label="phase", parameter="distance")) == 2


def test_a_capture_with_no_packets_makes_no_group(tmp_path):
    (tmp_path / "a.pcap").write_bytes(pcap([]))
    (tmp_path / "sheet.csv").write_text("capture,phase\na.pcap,before\n")
    tables = compared(tmp_path / "sheet.csv", [tmp_path / "a.pcap"], tmp_path)
    assert [len(table) for table in tables.values()] == [0, 0, 0]
