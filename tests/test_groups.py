"""The sample sheet, and the comparison of the groups that it makes."""

from statistics import median

import numpy as np
import pytest
from kernel_runs import dumbbell
from product import call
from scipy import stats
from traces import Dialect, Transfer, pcap

from flowfit import _engine
from flowfit.analysis import findings, store
from flowfit.analysis.comparison import Comparison
from flowfit.analysis.database import catalog
from flowfit.analysis.fitting import groups
from flowfit.analysis.fitting.members import Members
from flowfit.analysis.measured import Measured
from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.collectors import sample_sheet
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record
from flowfit.reports.sections import groups as section
from flowfit.reports.source import Source
from flowfit.workflow.schema import Config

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


def compared(sheet, captures, folder, **comparison):
    _engine.extract([(str(path), path) for path in captures], folder, False, False, lambda _: None)
    measured = Measured.read(lambda table: [files.table_file(folder, table)])
    samples = store.frame("samples", sample_sheet.labels(sheet, captures))
    found = findings.examine(measured)
    members = Members.of(found.profiles, found.tables["fits"], measured.losses)
    tables = groups.compare(samples, [members], Comparison(**comparison))
    return found.tables | tables | {"samples": samples}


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
    assert [len(tables[name]) for name in ("groups", "differences", "fits")] == [0, 0, 0]


def studied(folder, rtts, **comparison):
    """Transfers of four flights, so that the goodput goes with the inverse of each one's RTT in
    milliseconds. `rtts` has those by site and phase, for one client after another."""
    rows = ["capture,site,phase,client"]
    for (site, phase), own in rtts.items():
        for client, rtt in enumerate(own):
            packets = Transfer(rtt).flight(4).flight(4).flight(4).flight(4).in_order()
            (folder / f"{len(rows)}.pcap").write_bytes(Dialect().capture(packets))
            rows.append(f"{len(rows)}.pcap,{site},{phase},{site}{client}")
    (folder / "sheet.csv").write_text("\n".join(rows))
    tables = compared(folder / "sheet.csv", sorted(folder.glob("*.pcap")), folder, **comparison)
    database = catalog.empty_database()
    config = Config(samples=folder, compare=comparison).as_json()
    catalog.insert(database, tables | {"meta": catalog.meta(config)})
    database.execute("insert into inputs (path) select distinct capture from flows")
    return Source(database)


BEFORE, AFTER = [50, 100, 200, 400, 800], [41, 78, 165, 310, 650]


def test_pairs_show_a_gain_that_the_clients_differences_hide(tmp_path):
    rtts = {("north", "before"): BEFORE, ("north", "after"): AFTER}
    (apart,) = section.leads(studied(tmp_path, rtts, columns=["Phase"]))
    assert apart.title.startswith("No clear difference in goodput")

    source = studied(tmp_path, rtts, columns=["Phase"], paired_by="client")
    row = source.row("from differences where metric = 'rtt_min_s'")
    difference, ratio = (
        stats.ttest_rel(f(AFTER), f(BEFORE)).confidence_interval() for f in (list, np.log)
    )
    assert [1000 * row["ci_low"], 1000 * row["ci_high"]] == pytest.approx(difference, rel=0.001)
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(np.exp(ratio), rel=0.001)
    (lead,) = section.leads(source)
    assert lead.title.startswith("With phase = after, the goodput is 1.2")
    assert "over 5 pairs" in lead.text
    assert "the minimum RTT (165\N{NO-BREAK SPACE}ms against 200" in lead.advice


def test_crossed_columns_show_an_effect_that_only_one_site_has(tmp_path):
    near = [98, 100, 102, 104]
    rtts = dict.fromkeys([("north", "before"), ("north", "after"), ("south", "before")], near)
    rtts["south", "after"] = [rtt / 2 for rtt in near]
    source = studied(tmp_path, rtts, columns=["phase", "site"], crossed=True)
    rows = source.rows("from differences where label = 'phase' and metric = 'rtt_min_s'")
    ratios = {row["within"]: (row["ratio"], row["interaction"]) for row in rows if row["within"]}
    half = pytest.approx(0.5, rel=0.001)
    assert ratios == {"site = north": (1, None), "site = south": (half, half)}
    assert "with site = south it is 1.9" in next(section.leads(source)).text


def test_a_comparison_names_a_column_that_changed_along_with_it(tmp_path):
    rtts = {("north", "before"): BEFORE, ("south", "after"): BEFORE}
    (lead,) = section.leads(studied(tmp_path, rtts, columns=["phase"]))
    assert lead.advice.endswith(": the sample sheet's site (mostly south against north).")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--compare fase", "no column `fase`, only phase, site"),
        ("--paired-by site", "there are no pairs"),
        ("--compare phase --crossed", "two or more columns"),
    ],
)
def test_columns_that_do_not_fit_the_sheet_are_refused(tmp_path, options, message):
    for name in "ab":
        (tmp_path / f"{name}.pcap").write_bytes(pcap([]))
    (tmp_path / "s.csv").write_text("capture,phase,site\na.pcap,before,x\nb.pcap,after,y\n")
    command = f"analyze a.pcap b.pcap --samples s.csv {options}".split()
    assert message in call(*command, cwd=tmp_path, status=2).output
