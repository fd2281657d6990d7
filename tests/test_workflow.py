"""The workflow, through the command line and through plain Snakemake."""

import hashlib
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

import pytest
from first_run import ANALYZE, ANOTHER, CAPTURE, CAPTURES, PACKETS
from product import EXAMPLES, ROOT, call, flowfit, query, tables

from flowfit.base import paths
from flowfit.base.files import locked
from flowfit.collectors.files import discover
from flowfit.run import code_version, layout
from flowfit.run.steps import build_database, gather_details


def statuses(folder):
    rows = query(folder / "results", "from inputs")
    return {row["path"].removeprefix(f"{folder}/"): row["status"] for row in rows}


def stamps(results):
    """When each table was written."""
    made = [results / layout.DATABASE, *results.rglob("*.parquet")]
    return {path.relative_to(results): path.stat().st_mtime_ns for path in made}


def test_only_what_depends_on_a_change_is_redone(first, rerun, tmp_path):
    results = tmp_path / "results"
    flows, before = query(results, "from flows"), stamps(results)
    assert "Up to date" in call(*ANALYZE, first / "in", cwd=tmp_path).stdout
    assert stamps(results) == before

    (tmp_path / "more/new.pcap").write_bytes(CAPTURE)
    assert f"Analysed {CAPTURES + 1} captures" in call(*rerun, cwd=tmp_path).stdout
    redone = {path for path, _ in before.items() - stamps(results).items()}
    assert {path for path in redone if path.parent != layout.JOINED} == {layout.DATABASE}

    (tmp_path / "more/new.pcap").unlink()
    call(*rerun, cwd=tmp_path)
    assert stamps(results).keys() == before.keys()
    assert query(results, "from flows") == flows


def test_a_file_is_a_new_input_when_it_is_replaced_by_one_of_its_size_and_age(tmp_path):
    keys = []
    for content in (CAPTURE, CAPTURE[:-1] + b"!"):
        (tmp_path / "a.pcap").write_bytes(content)
        os.utime(tmp_path / "a.pcap", (0, 0))
        keys += [found.key for _ in range(2) for found in discover([tmp_path])]
        # The kernel's clock for files goes in steps.
        time.sleep(0.02)
    assert keys[0] == keys[1] != keys[2] == keys[3]


def test_each_file_in_a_folder_gets_its_status(tmp_path):
    files = {
        "in/it's {a} $(b) *;\n測試": (CAPTURE, "ok"),
        "in/deeper/cut.pcap": (CAPTURE[:-3], "partial"),
        "in/empty.pcap.gz": (b"", "rejected"),
        "in/notes.txt": (b"hello", "ignored"),
        "named.txt": (b"hello", "rejected"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / os.fsdecode(b"in/caf\xe9.pcap")).write_bytes(CAPTURE)
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/same.pcap").symlink_to(tmp_path / "in/deeper/cut.pcap")
    os.mkfifo(tmp_path / "in/pipe")
    done = call("analyze", "in", "named.txt", "--no-report", status=3, cwd=tmp_path)
    expected = {name: status for name, (_, status) in files.items()}
    assert statuses(tmp_path) == expected | {r"in/caf\xe9.pcap": "ok", "in/pipe": "ignored"}
    assert f"rejected: {tmp_path}/in/empty.pcap.gz: the file is empty" in done.stderr
    assert all((tmp_path / name).read_bytes() == content for name, (content, _) in files.items())


@pytest.mark.usefixtures("rerun")
def test_a_run_with_no_usable_input_keeps_the_last_database(tmp_path):
    last_good = (tmp_path / "results" / layout.DATABASE).read_bytes()
    (tmp_path / "a.pcap").write_bytes(CAPTURE[:30])
    assert "a.pcap: the file is cut off" in call(*ANALYZE, "a.pcap", status=2, cwd=tmp_path).stderr
    assert (tmp_path / "results" / layout.DATABASE).read_bytes() == last_good


def test_a_consensus_in_two_files_counts_once(first):
    found = tables(first / "results")
    uniform = [row for row in found["path_bounds"] if row["selection"] == "uniform"]
    assert (len(found["consensuses"]), len(found["relays"]), len(uniform)) == (1, 40, 6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "missing.pcap"], "missing.pcap: no such file"),
        (["analyze", "empty"], "no files were found"),
        (["run", "--config", "wrong.yaml"], "wrong.yaml, line 1: unknown key `input`"),
        (["run", "--config", "missing.yaml"], "missing.yaml: No such file"),
        (["run", "-o", "results/a?b"], "choose another results folder"),
        (["analyze", "ftp://localhost/a.pcap"], "s3://bucket/folder"),
        (["run", "wrong.yaml"], "wrong.yaml, line 1: unknown key `input`"),
        (["run", "--configfile", "wrong.yaml"], "wrong.yaml, line 1: unknown key `input`"),
        (["run", "wrong.yaml", "--config", "other.yaml"], "a run has one config"),
        (["run", "--directory=results"], "name the results folder with -o"),
        (["extract", "empty"], "is a folder"),
        (["query", "from flows"], "no such database"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_made(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "wrong.yaml").write_text("input: [empty]")
    assert cause in call(*arguments, status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("command", [["run"], ["extract", EXAMPLES / "cubic-full-queue.pcapng.xz"]])
def test_a_folder_that_another_run_holds_is_refused(tmp_path, command):
    with locked(tmp_path):
        assert "another run" in call(*command, "-o", tmp_path, status=1).stderr


def test_a_run_on_a_terminal_shows_its_progress_and_after_ctrl_c_is_finished(first, tmp_path):
    """On two cores, with the tables of one."""
    arguments = [*ANALYZE, first / "in", "--cores", "2"]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "flowfit", *arguments],
        cwd=tmp_path,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        process_group=0,
        # A shell starts background jobs with SIGINT ignored, and the run would inherit that.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as run:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\d%.*(fit flows|model tor paths|build database)", shown):
            shown += os.read(ours, 4096)
        os.killpg(run.pid, signal.SIGINT)
        # Reading fails once the other end has closed.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert (run.returncode, b"Traceback" in shown) == (1, False)
    call(*arguments, cwd=tmp_path)
    assert tables(tmp_path / "results") == tables(first / "results")


def test_every_rule_declares_its_threads_memory_and_log():
    rules = "".join(path.read_text() for path in (ROOT / "workflow/rules").iterdir())
    bodies = re.findall(r"^(?:rule|checkpoint) (\w+):\n((?:(?: .*)?\n)+)", rules, re.MULTILINE)
    assert len(bodies) == rules.count("\n    shell:") > 0
    for name, body in bodies:
        for declared in ("    threads:", "        mem_mb=", "    log:"):
            assert f"\n{declared}" in body, name


def test_other_options_go_to_snakemake(tmp_path):
    done = flowfit("run", "--dry-run", cwd=tmp_path)
    assert "extract_capture" in done.stdout + done.stderr
    assert not (tmp_path / "results" / layout.DATABASE).exists()


def test_plain_snakemake_reads_a_config_relative_to_its_own_folder(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/a.pcap").write_bytes(CAPTURE)
    (tmp_path / "study/config.yaml").write_text("inputs: [a.pcap]\npackets: true")
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "flowfit.duckdb",
        "--snakefile",
        ROOT / "Snakefile",
    ]
    subprocess.run(
        [*command, "--cores", "all", "--configfile", "study/config.yaml"], cwd=tmp_path, check=True
    )
    assert query(tmp_path / "results", "select count(*) n from packets") == [{"n": len(PACKETS)}]


@pytest.mark.usefixtures("rerun")
def test_a_config_may_be_given_without_its_flag_and_a_wrong_target_is_named(first, tmp_path):
    (tmp_path / "c.yaml").write_text(f"{{inputs: '{first}/in', rotated: true}}")
    done = flowfit("run", "c.yaml", "nonesuch", status=2, cwd=tmp_path)
    assert re.search("flowfit: Snakemake has no such target.*nonesuch", done.stderr)


def test_an_input_that_changes_during_a_run_gets_no_hash_and_is_read_again(tmp_path):
    (tmp_path / "growing.pcap").write_bytes(ANOTHER)
    (tmp_path / "steady.pcap").write_bytes(CAPTURE)
    analyze = ["analyze", "growing.pcap", "steady.pcap", "--no-report"]
    call(*analyze, cwd=tmp_path)
    with (tmp_path / "growing.pcap").open("ab") as file:
        file.write(ANOTHER[24:])
    # The rest of a run that has a report.
    with chdir(tmp_path / "results"):
        gather_details.main("6", "[]")
        build_database.main(str(layout.DETAILS))
    sql = """select status, message, sha256, (select count(*) > 0 from segments join flows
        using (flow_id) where capture = path) as is_drawn
        from inputs left join digests using (path) order by path"""
    growing, steady = query(tmp_path / "results", sql)
    assert (growing["status"], growing["sha256"], growing["is_drawn"]) == ("partial", None, False)
    assert "changed during the run" in growing["message"]
    digest = hashlib.sha256(CAPTURE).hexdigest()
    assert steady == {"status": "ok", "message": None, "sha256": digest, "is_drawn": True}
    assert f"({3 * len(PACKETS)} frames" in call(*analyze, cwd=tmp_path).stdout
    assert set(statuses(tmp_path).values()) == {"ok"}


STEPS = sorted(path.stem for path in (ROOT / "src/flowfit/run/steps").glob("[!_]*.py"))


def test_each_rule_runs_the_step_of_its_name_and_has_the_version_of_that_step():
    rules = "".join(path.read_text() for path in (ROOT / "workflow/rules").iterdir())
    bodies = dict(re.findall(r"^rule (\w+):\n((?:(?: .*)?\n)+)", rules, re.MULTILINE))
    assert sorted(bodies) == STEPS
    assert all(f'step("{name}' in body for name, body in bodies.items())
    # An edit is no reason to download again, or to publish again.
    unversioned = {name for name, body in bodies.items() if f'of_steps("{name}"' not in body}
    assert unversioned == {"fetch_from_collector", "publish_product"}


def test_a_step_s_version_covers_what_python_loads_for_it_and_no_later_stage():
    listing = """import sys, flowfit.run.steps.fit_flows
print(*(m.__file__ for n, m in sys.modules.items() if n.startswith("flowfit.")), sep="\\n")"""
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).splitlines()
    fitting = code_version.sources(["flowfit.run.steps.fit_flows"])
    assert set(map(Path, loaded)) - fitting == {paths.PACKAGE / "api.py"}
    assert paths.PACKAGE / "base/units.py" in fitting
    assert not any(paths.PACKAGE / "reports" in path.parents for path in fitting)
    report = code_version.sources(["flowfit.run.steps.write_pdf"])
    assert paths.PACKAGE / "reports/templates/report.typ" in report


def test_an_edit_redoes_the_jobs_that_import_the_file(first, rerun, tmp_path):
    edited = tmp_path / "edited/flowfit"
    shutil.copytree(paths.PACKAGE, edited, ignore=shutil.ignore_patterns("__pycache__"))
    with (edited / "base/units.py").open("a") as file:
        file.write("# An edit.\n")
    before, environment = stamps(tmp_path / "results"), {"PYTHONPATH": str(edited.parent)}
    flowfit(*ANALYZE, first / "in", cwd=tmp_path, env=os.environ | environment)
    redone = {path for path, _ in before.items() - stamps(tmp_path / "results").items()}
    assert {path.parts[1] for path in redone - {layout.DATABASE}} == {"fitted", "tor"}
    assert not any(path.is_relative_to(layout.TOR_PARSED) for path in redone)
