"""The Snakefile of docs/module.md. `PYTHON_UNDER_TEST` names another installation to use."""

import os
import re
import subprocess
import sys

from first_run import CAPTURE
from product import ROOT, query

EXAMPLE, OVERRIDE = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/module.md").read_text())


def snakemake(folder, *options, status=0):
    python = os.environ.get("PYTHON_UNDER_TEST", sys.executable)
    command = [python, "-m", "snakemake", "--cores", "2", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def study(folder, snakefile):
    (folder / "captures").mkdir()
    (folder / "captures/a.pcap").write_bytes(CAPTURE)
    (folder / "Snakefile").write_text(snakefile)


def test_a_user_s_rule_draws_from_the_database_and_follows_new_captures(tmp_path):
    study(tmp_path, f"{EXAMPLE}\n{OVERRIDE}")
    assert "mem_mb=32000" in snakemake(tmp_path)
    made = {path.name for path in tmp_path.iterdir()}
    assert made == {"Snakefile", "captures", ".snakemake", "results", "plots"}
    plot = tmp_path / "plots/goodput.pdf"
    assert plot.read_bytes().startswith(b"%PDF")
    assert "Nothing to be done" in snakemake(tmp_path)

    drawn_ns = plot.stat().st_mtime_ns
    (tmp_path / "captures/b.pcap").write_bytes(CAPTURE)
    snakemake(tmp_path, "plots/goodput.pdf", "results/traffic/report.pdf")
    assert len(query(tmp_path / "results/traffic", "from captures")) == 2
    assert plot.stat().st_mtime_ns > drawn_ns
    assert (tmp_path / "results/traffic/report.pdf").read_bytes().startswith(b"%PDF")


def test_a_workflow_with_no_rule_of_its_own_makes_the_report(tmp_path):
    study(
        tmp_path, EXAMPLE.partition("rule plot_goodput")[0].replace(" as traffic_*", " exclude all")
    )
    assert "write_pdf" in snakemake(tmp_path, "--dry-run")


def test_two_modules_keep_apart_and_leave_the_default_target_to_the_user(tmp_path):
    modules = (
        f"module {name}:\n  snakefile: flowfit.SNAKEFILE\n  config: {{'inputs': 'captures'}}\n"
        f"  prefix: '{name}'\nuse rule * from {name} as {name}_*\n"
        for name in ("one", "two")
    )
    mine = "rule mine:\n  input: 'one/flowfit.duckdb', 'two/flowfit.duckdb'\n"
    study(tmp_path, f"import flowfit\n{mine}{''.join(modules)}")
    planned = snakemake(tmp_path, "--dry-run")
    assert all(f"{name}_build_database" in planned for name in ("one", "two"))
    assert "write_pdf" not in planned


def test_a_user_s_file_under_the_prefix_is_safe_from_snakemake(tmp_path):
    study(tmp_path, EXAMPLE)
    (mine := tmp_path / "results/traffic/flowfit.duckdb").parent.mkdir(parents=True)
    mine.write_text("the user's own")
    assert "flowfit.duckdb is in the way" in snakemake(tmp_path, "--forceall", status=1)
    assert mine.read_text() == "the user's own"


def test_a_single_rule_is_refused_with_the_way_to_take_it(tmp_path):
    study(tmp_path, EXAMPLE.replace("use rule * from traffic as traffic_*", OVERRIDE))
    assert "use rule * from" in snakemake(tmp_path, status=1)
    assert not (tmp_path / "intermediate").exists()
