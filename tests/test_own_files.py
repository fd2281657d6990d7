"""flowfit knows what it made in a folder, and changes nothing else there."""

import shutil
import tarfile
from contextlib import chdir
from pathlib import Path

import duckdb
import polars as pl
import pytest
from first_run import ANALYZE, CAPTURE
from product import call, query

from flowfit import FlowfitError, open_results
from flowfit.run import layout, ownership, publishing
from flowfit.run.plan import Jobs, Plan
from flowfit.workflow.schema import Config

RELEASED = sorted(Path(__file__).with_name("released_results").glob("*.tar.xz"))
assert RELEASED
MINE = b"the user's own"


def put(folder, *names, content=MINE):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def is_refused(folder, name, *arguments):
    """Whether a command on `folder` names the file, exits with 2, and changes nothing."""
    before = snapshot(folder)
    done = call(*arguments, "-o", folder, status=2)
    return str(folder / name) in done.stderr and snapshot(folder) == before


@pytest.fixture
def capture(tmp_path):
    put(tmp_path, "a.pcap", content=CAPTURE)
    return tmp_path / "a.pcap"


@pytest.fixture
def copied(results, tmp_path):
    return Path(shutil.copytree(results, tmp_path / "copied"))


@pytest.mark.parametrize(
    "name",
    [
        *("report.pdf", "report.html", "flowfit.duckdb", "figures", "intermediate"),
        *("figures/flow-1.pdf", "figures/limits.csv", "intermediate/report.json"),
        *("intermediate/fitted/0/flows.parquet", "intermediate/logs/snakemake.log"),
    ],
)
def test_a_user_s_file_that_is_in_the_way_is_named_before_anything_is_made(tmp_path, capture, name):
    put(tmp_path / "out", name)
    assert is_refused(tmp_path / "out", name, "analyze", capture)


def test_a_database_of_the_user_s_is_not_taken_for_flowfit_s(tmp_path, capture):
    (out := tmp_path / "out").mkdir()
    with duckdb.connect(out / layout.DATABASE) as connection:
        connection.execute("create table meta as select 1 as schema_version")
    assert is_refused(out, layout.DATABASE, "analyze", capture, "--no-report")


def test_a_link_or_a_folder_under_a_product_s_name_is_the_user_s(tmp_path, capture):
    (tmp_path / "one/report.html").mkdir(parents=True)
    assert is_refused(tmp_path / "one", "report.html", "analyze", capture)
    (tmp_path / "two").mkdir()
    (tmp_path / "two/report.pdf").symlink_to("gone.pdf")
    assert is_refused(tmp_path / "two", "report.pdf", "analyze", capture)


def test_a_file_where_a_sweep_would_put_a_run_is_named_first(tmp_path):
    put(tmp_path / "out", name := "runs/slow/0/sender.pcap")
    (tmp_path / "c.yaml").write_text("sweeps: {slow: {scenario: {duration_s: 1}, keep: captures}}")
    assert is_refused(tmp_path / "out", name, "run", tmp_path / "c.yaml")


@pytest.mark.parametrize(
    "name", ["report.pdf", "figures/flow-1.svg", "figures/flow-9.pdf", "intermediate/fitted/my.csv"]
)
def test_a_file_that_the_user_edited_or_added_after_a_run_is_kept(copied, capture, name):
    with (copied / name).open("ab") as file:
        file.write(MINE)
    assert is_refused(copied, name, "analyze", capture)


def test_a_rerun_removes_the_old_figures_and_leaves_other_files(copied, capture):
    others = ["notes.txt", ".notes.1.tmp", "figures/map.pdf", "intermediate/notes.txt"]
    assert (copied / "figures/sweep-slow.pdf").exists()
    shutil.rmtree(copied / layout.INTERMEDIATE)
    put(copied, *others)
    call("analyze", capture, "-o", copied)
    assert all((copied / name).read_bytes() == MINE for name in others)
    assert {path.stem for path in (copied / "figures").iterdir()} == {"map", "flow-1"}
    (copied / "figures/flow-1.csv").unlink()
    (copied / layout.DATABASE).unlink()
    call("analyze", capture, "-o", copied)
    assert (copied / "figures/flow-1.csv").exists()
    assert "Up to date" in call("analyze", capture, "-o", copied).stdout


def test_every_figure_has_a_name_that_is_checked_before_a_run(results):
    names = Jobs(Config.load(results.with_name("config.yaml"))).figure_files
    assert all(names.fullmatch(path.name) for path in (results / layout.FIGURES).iterdir())


def test_a_folder_that_has_lost_its_hidden_files_is_known_by_its_content(copied, capture):
    for folder in (layout.RECORDS, layout.INTERMEDIATE):
        shutil.rmtree(copied / folder)
    Plan.of(Config(inputs=[capture]), copied).save(copied)
    recorded = ownership.load_record(copied, layout.FIGURES)
    assert sorted(recorded) == sorted(f"figures/{p.name}" for p in (copied / "figures").iterdir())


def test_a_file_that_appears_during_a_run_is_not_replaced(tmp_path):
    put(tmp_path, layout.BUILT / layout.PDF_REPORT, content=b"new")
    put(tmp_path, layout.PDF_REPORT)
    with chdir(tmp_path), pytest.raises(FlowfitError, match="is in the way"):
        publishing.publish(layout.PDF_REPORT)
    assert (tmp_path / layout.PDF_REPORT).read_bytes() == MINE


def test_a_kill_while_figures_are_published_leaves_them_all_flowfit_s(tmp_path, monkeypatch):
    names = [layout.BUILT / f"figures/flow-{number}.svg" for number in (1, 2)]
    monkeypatch.chdir(tmp_path)
    put(tmp_path, *names, content=b"old")
    publishing.publish(layout.FIGURES)
    shutil.rmtree(layout.BUILT)
    put(tmp_path, *names, content=b"new")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        link = publishing.os.link

        def link_only_the_first(source, draft):
            if source != names[0]:
                raise KeyboardInterrupt
            link(source, draft)

        patch.setattr(publishing.os, "link", link_only_the_first)
        publishing.publish(layout.FIGURES)
    assert [path.read_bytes() for path in sorted(layout.FIGURES.iterdir())] == [b"new", b"old"]
    publishing.publish(layout.FIGURES)
    assert [path.read_bytes() for path in sorted(layout.FIGURES.iterdir())] == [b"new", b"new"]


def test_extract_replaces_only_its_own_tables(tmp_path, capture):
    put(out := tmp_path / "out", "notes.parquet", ".notes.1.tmp")
    for _ in range(2):
        call("extract", capture, "-o", out)
    assert (out / "notes.parquet").read_bytes() == (out / ".notes.1.tmp").read_bytes() == MINE
    pl.read_parquet(out / "flows.parquet").head(1).write_parquet(out / "flows.parquet")
    assert is_refused(out, "flows.parquet", "extract", capture)
    put(out, "flows.parquet")
    assert is_refused(out, "flows.parquet", "extract", capture)


def test_inputs_may_lie_in_the_results_folder_under_any_name(tmp_path):
    folders = ("runs", "runs/slow/9", "figures", "intermediate", "live-captures", "lab-recordings")
    put(tmp_path, *(f"{folder}/mine.pcap" for folder in folders), content=CAPTURE)
    sweep = "{slow: {scenario: {duration_s: 0.1, flows: [{size_bytes: 9000}]}, keep: captures}}"
    (tmp_path / "c.yaml").write_text(f"{{inputs: ., sweeps: {sweep}}}")
    seen = []
    for _ in range(2):
        call("run", "c.yaml", "-o", ".", "flowfit.duckdb", cwd=tmp_path)
        seen.append(query(tmp_path, "select path, status from inputs order by 1"))
    assert sum(row["path"].endswith("mine.pcap") for row in seen[1]) == len(folders)
    assert seen[0] == seen[1]
    # The sweep's captures are no inputs once the sweep has left the config, either.
    assert (
        f"Analysed {len(folders)} captures" in call(*ANALYZE, ".", "-o", ".", cwd=tmp_path).stdout
    )


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.name)
def test_a_release_s_results_open_and_rerun(tmp_path, archive):
    """tools/save_released_results.sh made them."""
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    out = tmp_path / "results"
    measured = [
        "select src_port, packets, unique_bytes, lost_segments from flows order by all",
        "select run_id, seed from runs order by all",
        "select fingerprint, consensus_weight from relays order by all",
        "select sha256 from digests order by all",
    ]
    before = [query(out, sql) for sql in measured]
    assert all(before)
    with open_results(out) as stored:
        assert all(stored.polars(table).columns for table in stored.tables)

    figure = (out / "figures/limits.pdf").read_bytes()
    put(out, "figures/limits.pdf")
    assert is_refused(out, "figures/limits.pdf", "run", tmp_path / "config.yaml")
    put(out, "figures/limits.pdf", content=figure)

    assert "Analysed" in call("run", "--config", "config.yaml", cwd=tmp_path).stdout
    assert [query(out, sql) for sql in measured] == before
    assert not (out / layout.BUNDLES).exists()
    call("analyze", "in/consensus.xz", cwd=tmp_path)
    assert all(path.name.startswith("tor-") for path in (out / layout.FIGURES).iterdir())
