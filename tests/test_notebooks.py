"""The Python API for studies: analysing, joining, subsets and figures."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import pandas as pd
import polars as pl
import pytest
from product import EXAMPLES, call

import flowfit
from flowfit.reports import colours

LOSSY, QUEUED = "cubic-random-loss-ipv6.pcapng.xz", "cubic-full-queue.pcapng.xz"


@pytest.fixture
def stored(results):
    with flowfit.open_results(results) as found:
        yield found


def words_in(figure):
    return {text.get_text() for text in figure.findobj(mpl.text.Text) if text.get_visible()}


def test_analyze_gives_the_latest_results_and_draws_any_flow_while_its_capture_is_there(tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(EXAMPLES / LOSSY, folder)
    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(flowfit.analyze, folder, tmp_path / "out").result()
    (tmp_path / "broken.pcap").write_text("not a capture")
    with pytest.warns(UserWarning, match="broken.pcap"):
        later = flowfit.analyze(
            [folder, EXAMPLES / QUEUED, tmp_path / "broken.pcap"], tmp_path / "out"
        )
    assert [len(each.polars("captures")) for each in (earlier, later)] == [1, 2]

    flow_id = earlier.polars("select largest_flow()").item()
    assert later.polars("segments").is_empty()
    assert later.figure_names(flow_id) == ["flow", "flow-close-up"]
    assert "Stream offset\n(MB)" in words_in(later.figure("flow", flow_id))
    shutil.copy(EXAMPLES / QUEUED, folder / LOSSY)
    with pytest.warns(UserWarning, match="packets are not drawn"):
        assert later.figure_names(flow_id) == ["flow"]
        assert "Stream offset\n(MB)" not in words_in(later.figure("flow", flow_id))


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ([], {}, "no paths"),
        (EXAMPLES, {"report": True}, "needs an `output`"),
        (EXAMPLES, {"trafic": {}}, "trafic"),
        (EXAMPLES, {"traffic": {"hosts": "10.0.0/8"}}, "an address or a subnet"),
        (EXAMPLES / "absent.pcap", {}, "absent.pcap"),
    ],
)
def test_a_wrong_call_of_analyze_says_why(paths, options, message):
    with pytest.raises(flowfit.FlowfitError, match=message):
        flowfit.analyze(paths, **options)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_frame_can_be_joined_and_can_choose_a_subset(stored, kind):
    stored.register("my hosts", kind({"src_ip": ["2001:db8::1"], "owner": ["lab"]}))
    assert stored.connection.sql(
        'select count(*) from flows join "my hosts" using (src_ip)'
    ).fetchall() == [(1,)]
    part = stored.subset('src_ip in (select src_ip from "my hosts" where owner = ?)', "lab")
    assert part.polars("select distinct server from population").rows() == [("2001:db8::2",)]
    assert part.polars("select count(distinct flow_id) from rounds").item() == 1
    assert [len(each.polars("diagnoses")) for each in (part, stored)] == [1, 4]
    assert part.polars("from fits where label is not null").is_empty()
    port = stored.pandas("select src_port from flows where flow_id = largest_flow()")["src_port"][0]
    assert len(stored.subset("src_port = ?", port).polars("diagnoses")) == 1
    assert (part.polars("groups").is_empty(), "my hosts" in part.tables) == (True, True)
    with pytest.raises(flowfit.FlowfitError, match="a table `Flows` already"):
        stored.register("Flows", kind({"a": [1]}))


def test_each_figure_of_the_report_can_be_had(stored, results):
    saved = {
        path.stem for path in results.glob("figures/*.pdf") if not path.stem.startswith("flow-")
    }
    before = stored.tables
    assert set(stored.figure_names()) == saved
    assert stored.tables == before
    with pytest.raises(
        flowfit.FlowfitError, match="no figure `cdf`; these results have groups-1, "
    ):
        stored.figure("cdf")
    with pytest.raises(flowfit.FlowfitError, match="no flow with data has the flow_id 7"):
        stored.figure("flow", 7)


def test_a_figure_takes_its_look_and_leaves_matplotlib_s_settings_alone(stored, tmp_path):
    (style := tmp_path / "mine.mplstyle").write_text("axes.facecolor: ivory\n")
    before = dict(mpl.rcParams)
    look = {"width": "one_column", "font": "DejaVu Serif", "font_size_pt": 7, "origin": "caption"}
    usual, own = (stored.figure("distributions", **each) for each in ({}, look | {"style": style}))
    assert dict(mpl.rcParams) == before
    assert [figure.get_figwidth() for figure in (usual, own)] == [7, 3.33]
    label = own.axes[0].xaxis.label
    assert (label.get_fontname(), label.get_fontsize()) == ("DejaVu Serif", 7)
    assert own.axes[0].get_facecolor() == mpl.colors.to_rgba("ivory")
    assert {"(a)", "(b)", "lab data"} & words_in(usual) == {"(a)", "(b)", "lab data"}
    assert "lab data" not in words_in(own)


def test_a_series_keeps_its_colour_in_each_figure_of_a_study():
    places = colours.places([["a", "b", "c"], ["c", "d"], ["d", "a", "b"]])
    assert all(
        len({places[name] for name in names}) == len(names) for names in ("abc", "cd", "dab")
    )


@pytest.mark.parametrize(
    ("look", "message"),
    [
        ("width: wide", "one_column, two_columns, or inches"),
        ("font: No Such Font", "the font No Such Font is not installed"),
        ("style: absent.mplstyle", "absent.mplstyle cannot be read"),
    ],
)
def test_a_wrong_look_is_refused_before_the_run(tmp_path, look, message):
    (tmp_path / "config.yaml").write_text(f"figures: {{{look}}}")
    assert message in call("run", "config.yaml", cwd=tmp_path, status=2).output
    assert not (tmp_path / "results/flowfit.duckdb").exists()
