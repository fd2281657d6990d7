"""Kills, full disks, read-only folders and other users of the results."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
from first_run import CAPTURE, CAPTURES
from product import call, flowfit, query

from flowfit import SNAKEFILE
from flowfit.base.files import locked
from flowfit.run import layout

FLOWFIT = [sys.executable, "-m", "flowfit"]
FINISHED = f"Analysed {CAPTURES + 1} captures"


@pytest.fixture
def analyze(rerun, tmp_path):
    """The arguments of a run that has one capture to add to the results in `tmp_path`."""
    (tmp_path / "more/new.pcap").write_bytes(CAPTURE)
    return rerun


def captures(results):
    return len(query(results, "from captures"))


def with_mounts(folder, script, arguments):
    """Run a script in a mount namespace, where "$@" is flowfit with the arguments."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *FLOWFIT]
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


#: Moves the results to a small disk, of which `leave N` leaves so many kB free. The products are
#: linked to their built files as in a real run, so that Snakemake frees nothing by deleting those.
SMALL_DISK = """mv results before; mkdir results; mount -t tmpfs none results
    cp -a before/. results
    for built in results/intermediate/built/*.*; do ln -f $built results; done
    leave() { mount -o remount,size=$(($(du -sk results | cut -f1) + $1))k results; }
    """


def processes_in(folder):
    def is_there(link):
        try:
            return link.readlink() == folder
        except OSError:
            return False

    return list(filter(is_there, Path("/proc").glob("[0-9]*/cwd")))


def test_a_kill_while_the_database_is_written_ends_all_jobs_and_loses_nothing(analyze, tmp_path):
    results = tmp_path / "results"
    last_good = (results / layout.DATABASE).read_bytes()
    with subprocess.Popen([*FLOWFIT, *analyze], cwd=tmp_path) as run:
        while run.poll() is None and not list((results / layout.BUILT).glob(".flowfit.duckdb.*")):
            time.sleep(0.005)
        jobs = processes_in(results)
        run.kill()
    assert jobs
    deadline = time.monotonic() + 30
    while processes_in(results) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "(100%) done" not in (results / layout.WORKFLOW_LOG).read_text()
    assert (results / layout.DATABASE).read_bytes() == last_good or captures(results) > CAPTURES
    (results / ".flowfit.duckdb.1.tmp").write_text("from an earlier kill")
    call(*analyze, cwd=tmp_path)
    assert captures(results) == CAPTURES + 1
    assert not list(results.rglob(".*.tmp*"))


@pytest.mark.usefixtures("user_namespaces")
def test_a_full_disk_keeps_the_database_and_the_next_run_finishes(analyze, tmp_path):
    script = """for room in 0 700; do
            leave $room; "$@" 2>&1 | grep -c 'No space left\\|disk is full'
            cmp before/flowfit.duckdb results/flowfit.duckdb && echo kept
        done
        leave 100000; "$@" """
    done = with_mounts(tmp_path, SMALL_DISK + script, analyze)
    assert done.stdout.startswith(f"1\nkept\n1\nkept\n{FINISHED}"), done


@pytest.mark.usefixtures("user_namespaces")
def test_a_full_disk_keeps_the_reports_and_the_next_run_tries_again(results, tmp_path):
    shutil.copytree(results, tmp_path / "results")
    script = """leave 100; "$@" --keep-going --forcerun write_html write_pdf >&2; echo "status $?"
        cmp before/report.html results/report.html && cmp before/report.pdf results/report.pdf &&
        test ! -e results/.snakemake/backups && echo kept
        "$@" --dry-run 2>&1 | grep -c '^write_\\(html\\|pdf\\) '"""
    done = with_mounts(
        tmp_path, SMALL_DISK + script, ["run", "--config", results.with_name("config.yaml")]
    )
    assert done.stdout == "status 1\nkept\n4\n", done
    assert "No space left" in done.stderr.splitlines()[-1]


@pytest.mark.usefixtures("user_namespaces")
def test_a_read_only_folder_is_refused_and_can_be_queried(analyze, tmp_path):
    count = shlex.join([*FLOWFIT, "query", "--format", "csv", "select count(*) n from captures"])
    script = f'mount --bind -o ro results results; "$@"; echo $?; {count}'
    done = with_mounts(tmp_path, script, analyze)
    assert "results: the folder is read-only" in done.stderr
    assert done.stdout.split() == ["1", "n", str(CAPTURES)]


def test_a_rerun_works_while_someone_writes_to_the_database(analyze, tmp_path):
    with duckdb.connect(tmp_path / "results" / layout.DATABASE) as theirs:
        theirs.execute("delete from flows")
        assert "whole.pcap" in flowfit("query", "from inputs", cwd=tmp_path).stdout
        assert FINISHED in flowfit(*analyze, cwd=tmp_path).stdout
        assert theirs.sql("select count(*) from captures").fetchall() == [(CAPTURES,)]
    assert len(query(tmp_path / "results", "from flows")) == 2 * (CAPTURES + 1)


def test_a_newer_database_is_named_and_left_alone(analyze, tmp_path):
    database = tmp_path / "results" / layout.DATABASE
    with duckdb.connect(database) as connection:
        connection.execute("update meta set schema_version = 99")
    newer = database.read_bytes()
    for arguments in (analyze, ["query", "from flows"]):
        assert "schema version is 99" in call(*arguments, status=1, cwd=tmp_path).stderr
    assert database.read_bytes() == newer


@pytest.mark.usefixtures("rerun")
def test_a_database_that_has_lost_its_version_still_opens(tmp_path):
    with duckdb.connect(tmp_path / "results" / layout.DATABASE) as connection:
        connection.execute("delete from meta")
    assert captures(tmp_path / "results") == CAPTURES


def test_plain_snakemake_does_not_write_beside_a_run(tmp_path):
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE, "--cores", "1"]
    with locked(tmp_path / "results"):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "another run" in done.stderr + done.stdout


def test_the_database_is_never_missing_while_it_is_replaced(analyze, first, tmp_path):
    (tmp_path / "c.yaml").write_text(f"{{inputs: ['{first}/in', more], rotated: true}}")
    with subprocess.Popen([*FLOWFIT, "run", "c.yaml", "flowfit.duckdb"], cwd=tmp_path) as run:
        while run.poll() is None:
            assert (tmp_path / "results" / layout.DATABASE).exists()
            time.sleep(0.002)
    assert captures(tmp_path / "results") == CAPTURES + 1


@pytest.mark.usefixtures("user_namespaces")
def test_a_read_only_home_is_no_obstacle_but_to_a_new_key(analyze, tmp_path):
    script = """mkdir home; mount --bind -o ro home home; export HOME=$PWD/home
        unset XDG_CACHE_HOME XDG_CONFIG_HOME FLOWFIT_KEY_FILE; "$@" && "$@" --anonymize"""
    done = with_mounts(tmp_path, script, analyze)
    assert done.stdout.startswith(FINISHED)
    assert (done.returncode, "name another file in FLOWFIT_KEY_FILE" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("1 / 0", "the step join_captures failed: ZeroDivisionError: division by zero"),
        (
            "import os; os.kill(os.getpid(), 9)",
            "join_captures ended with no message, so it probably ran out of memory",
        ),
        ("bytearray(1 << 62)", "the step join_captures ran out of memory. Free some"),
        # As Rust does.
        (
            "import os; os.write(2, b'memory allocation of 8 bytes failed\\nnote'); os._exit(134)",
            "the step join_captures ran out of memory. Free some",
        ),
    ],
)
def test_a_step_that_fails_is_named_with_its_cause(analyze, tmp_path, fault, cause):
    (tmp_path / "broken").mkdir()
    # Of the jobs before the database, the one that joins is the first to import it.
    (tmp_path / "broken/polars.py").write_text(fault)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "broken")}
    assert cause in flowfit(*analyze, status=1, cwd=tmp_path, env=environment).stderr
    assert captures(tmp_path / "results") == CAPTURES
