"""Runs the manual's examples as they are printed, page by page, on the example captures."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from product import EXAMPLES, ROOT

from flowfit.analysis.diagnosis.causes import CAUSES
from flowfit.base import yaml_files
from flowfit.workflow.schema import Config

PAGES = {path.stem: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
#: The commands that need a server or an interface, with the tests that give them one.
ELSEWHERE = {
    "--slurm": "test_cluster.py",
    "s3://": "test_cluster.py",
    "flowfit tor fetch": "test_tor_fetch.py",
    "flowfit capture": "test_live_capture.py",
}
RUNNABLE = ("flowfit ", "grep ", "echo '", "for n in ")
CAPTURE = "cubic-random-loss-ipv6.pcapng.xz"
#: The examples that stand in for the reader's own files, by the names that the pages use.
READER_S_FILES = {
    "slow.pcap": CAPTURE,
    "capture.pcap": CAPTURE,
    "client.pcap": CAPTURE,
    "server.pcap": CAPTURE,
    "my-captures/a.pcap": CAPTURE,
    "captures/before/a.pcap": CAPTURE,
    "before/a.pcap": CAPTURE,
    "before/b.pcap": "reno-loss-and-reordering.pcapng.xz",
    "after/a.pcap": "cubic-small-receive-window.pcapng.xz",
    "after/b.pcap": "cubic-full-queue.pcapng.xz",
    "data/tor/consensus.xz": "synthetic-consensus.xz",
}


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGES[page])


def commands(page):
    """In order, each with the output that the page shows for it, or None.

    Those that install, benchmark or record with other programs are left out.
    """
    found = []
    for language, block in re.findall(r"(?s)```(sh|console)\n(.*?)```", PAGES[page]):
        if language == "sh":
            found += [(line, None) for line in block.splitlines()]
        else:
            found += [each.split("\n", 1) for each in re.split(r"(?m)^\$ ", block)[1:]]
    ours = (each for each in found if each[0].startswith(RUNNABLE))
    return [each for each in ours if not any(part in each[0] for part in ELSEWHERE)]


def is_shown_as(printed, shown):
    """Spacing does not matter, and a line of three dots stands for any text."""
    parts = (re.escape(" ".join(part.split())) for part in re.split(r"(?m)^\.\.\.$", shown))
    return re.fullmatch(".*".join(parts), " ".join(printed.split())) is not None


@pytest.fixture
def folder(tmp_path):
    for name, example in READER_S_FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(EXAMPLES / example, tmp_path / name)
    for name in ("data/examples", "data/scenarios"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "mix.yaml").write_text(blocks("scenarios", "yaml")[0])
    for name, sheet in zip(("phases.csv", "sheet.csv"), blocks("compare", "csv"), strict=True):
        (tmp_path / name).write_text(sheet)
    (tmp_path / "my_model.py").write_text(blocks("study", "python")[0])
    return tmp_path


def shell(line, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "FLOWFIT_KEY_FILE": str(folder / "key")}
    done = subprocess.run(
        ["sh", "-c", line], cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", sorted(filter(commands, PAGES)))
def test_a_page_s_commands_succeed_and_print_what_it_shows(page, folder, request):
    if page == "lab":
        request.getfixturevalue("user_namespaces")
    for line, shown in commands(page):
        printed = shell(line, folder)
        assert shown is None or is_shown_as(printed, shown), f"{line}\n{printed}"


def test_the_readme_shows_a_whole_answer_of_explain():
    line, shown = commands("README")[0]
    assert line.startswith("flowfit explain data/examples/")
    assert "Root cause" in shown and "..." not in shown
    assert not is_shown_as(shown.replace("5", "6"), shown)


def test_the_readme_links_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+)\.md", PAGES["README"])) == PAGES.keys() - {"README"}


def test_every_cause_that_packets_show_has_its_picture():
    shown = set(re.findall(r"\(pictures/(\w+)\.png\)", PAGES["causes"]))
    assert shown == {cause.name for cause in CAUSES} - {"unknown"}
    assert shown == {path.stem for path in ROOT.glob("docs/pictures/*")}


@pytest.mark.parametrize("page", ["models", "queries", "study", "tor-paths"])
def test_a_page_s_python_runs(page, folder, results, monkeypatch):
    (folder / "results").symlink_to(results)
    monkeypatch.chdir(folder)
    assert blocks(page, "python")
    for block in blocks(page, "python"):
        exec(block, {})


def test_the_notebook_runs_and_finds_what_was_simulated(tmp_path):
    notebook = nbformat.read(ROOT / "docs/study.ipynb", as_version=4)
    # A quarter of the loss, and the square-root law, which is good to about a quarter here.
    checks = """
ratios = differences.set_index("metric")["ratio"]
assert abs(ratios["loss_rate"] / 0.25 - 1) < 0.15 and abs(ratios["goodput_bps"] / 2 - 1) < 0.25
assert (rtts["measured_ms"] - rtts["set_ms"]).abs().max() < 0.5
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 4
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert (tmp_path / "repair-study/far-clients.pdf").exists()


def test_every_config_is_valid(folder):
    configs = {block for page in PAGES.keys() - {"gallery"} for block in blocks(page, "yaml")}
    for config in configs - {(folder / "mix.yaml").read_text()}:
        (folder / "config.yaml").write_text(config)
        yaml_files.load(folder / "config.yaml", Config).anchored(folder)


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in PAGES.items():
        folder = ROOT if page == "README" else ROOT / "docs"
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            assert (folder / path).exists(), f"{page}: {path}"
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(Path(path).stem or page, ""))
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{page}: {path}#{anchor}"
