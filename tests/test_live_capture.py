"""Live capture, on interfaces in a namespace that each test makes. scapy reads the files back."""

import grp
import json
import os
import pwd
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from product import Extracted, call, query

from flowfit.collectors.live import permission

pytestmark = pytest.mark.usefixtures("user_namespaces")
wire = pytest.importorskip("wire")

TOOLS = ["dumpcap", "dumpcap 4.4", "tcpdump", "scapy"]
#: Not as the namespace's root, since tcpdump would then try to become another user.
UNSHARE = ["unshare", "--net", "--map-user=1000", "--map-group=1000"]


def in_namespace(*command, status=0, powers=("--keep-caps",)):
    done = subprocess.run(
        [*UNSHARE, *powers, sys.executable, *map(str, command)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


def capture(folder, options, count=50, status=0, **plan):
    arguments = ["capture", "-i", "near", "-f", "tcp port 80", "-o", str(folder), *options.split()]
    order = json.dumps({"arguments": arguments, "count": count, **plan})
    return in_namespace(wire.__file__, order, status=status)


def frames(*paths):
    from scapy.utils import RawPcapNgReader

    return [(data, about.wirelen) for path in paths for data, about in RawPcapNgReader(str(path))]


def sent(numbers, snap=128):
    return [(wire.frame(number, 80)[:snap], wire.FRAME_BYTES) for number in numbers]


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Puts a shell script first on the PATH."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script, mode=0o755):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(mode)
        return folder / name

    return write


@pytest.fixture(params=TOOLS)
def tool(request, program, install):
    name = request.param.split()[0]
    # scapy compiles a filter with libpcap, which comes with tcpdump.
    path = program("dumpcap" if name == "dumpcap" else "tcpdump")
    if request.param == "dumpcap 4.4":
        stand_in = Path(__file__).with_name("newer_dumpcap.py")
        install(name, f'exec "{sys.executable}" "{stand_in}" "{path}" "$@"')
    return name


def test_each_tool_records_the_headers_that_the_filter_takes(tool, tmp_path):
    began_ns = time.time_ns()
    done = capture(tmp_path / "new", f"--tool {tool} --max-packets 40")
    (path,) = (tmp_path / "new").iterdir()
    assert frames(path) == sent(range(40))
    assert f"with {tool}" in done.stdout
    extracted = Extracted(tmp_path, path.read_bytes())
    assert extracted.one("captures")["reported_drops"] == 0
    times_ns = [packet["time_ns"] for packet in extracted.rows("packets")]
    assert began_ns < times_ns[0] < times_ns[-1] - 39 * 1_000_000 < time.time_ns()


def test_each_tool_s_errors_name_their_cause(tool, tmp_path):
    command = ["-m", "flowfit", "capture", "--tool", tool, "-o", tmp_path / "out", "-i", "lo"]
    denied = in_namespace(*command, status=1, powers=()).stderr
    assert "no permission" in denied
    assert "setcap" in denied
    wrong = capture(tmp_path / "out", f"--tool {tool} -f porrt", count=0, status=2).stderr
    assert "the filter `porrt`" in wrong
    assert "syntax error" in wrong or tool == "scapy"
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "echo \"dumpcap: '-P' is deprecated\" >&2; echo 'dumpcap: No memory' >&2; exit 1",
            "No memory",
        ),
        ("echo \"dumpcap: '-P' is deprecated\" >&2; kill -KILL $$", "signal 9 ended it"),
        ("echo 'libpcap.so is missing' >&2; exit 127", "libpcap.so is missing"),
        ("printf %024d 0", "it wrote an unknown format, with the magic number 0x30303030"),
    ],
)
def test_a_tool_s_own_failure_is_not_blamed_on_the_others_permissions(
    script, cause, install, tmp_path
):
    install("dumpcap", script)
    command = ["-m", "flowfit", "capture", "-o", tmp_path, "-i", "lo"]
    said = in_namespace(*command, status=1, powers=()).stderr
    assert f"(dumpcap: {cause};" in said
    assert "sudo" not in said


@pytest.mark.parametrize(
    ("user_id", "mode", "members", "advice"),
    [
        (1000, 0o755, ["ada"], "Let dumpcap capture, with `sudo setcap"),
        (1000, 0o644, [], "`sudo usermod -aG wireshark $USER`"),
        (1000, 0o644, ["ada"], "You joined the group `wireshark` after this session began"),
        (0, 0o755, [], "Even root needs CAP_NET_RAW"),
    ],
)
def test_the_advice_is_what_this_user_lacks(user_id, mode, members, advice, install, monkeypatch):
    path = install("dumpcap", "", mode)
    about = os.stat_result((*path.stat()[:5], 4242, *path.stat()[6:]))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(path.parent))
        patch.setattr(Path, "stat", lambda *_, **__: about)
        patch.setattr(os, "geteuid", lambda: user_id)
        patch.setattr(pwd, "getpwuid", lambda _: pwd.struct_passwd(("ada", *[""] * 6)))
        patch.setattr(grp, "getgrgid", lambda n: grp.struct_group(("wireshark", "", n, members)))
        said = permission.advice("dumpcap")
    assert advice in said
    assert ("group" in said) == (mode == 0o644)


def test_a_program_that_may_not_be_run_is_not_called_missing(install, tmp_path):
    path = install("dumpcap", "", 0o644)
    command = ["-m", "flowfit", "capture", "--tool", "dumpcap", "-o", tmp_path, "-i", "lo"]
    said = in_namespace(*command, status=1, powers=("env", f"PATH={path.parent}")).stderr
    assert f"You may not run {path}" in said


def test_rotation_loses_nothing_and_the_size_bound_holds(tmp_path):
    capture(tmp_path, "--rotate-bytes 2000 --max-bytes 7000")
    paths = sorted(tmp_path.iterdir())
    sizes = [path.stat().st_size for path in paths]
    assert len(paths) == 4
    assert max(sizes) <= 2000
    assert 7000 - 160 < sum(sizes) <= 7000
    assert frames(*paths) == sent(range(len(frames(*paths))))


def test_a_ring_removes_only_its_own_oldest_files(tmp_path):
    (tmp_path / "near-earlier.pcapng").write_text("mine")
    options = "--rotate-s 0.1 --keep-files 2 --max-packets 20 --snap-bytes 2000"
    capture(tmp_path, options, count=20, gap_s=0.03)
    *kept, earlier = sorted(tmp_path.iterdir())
    assert (len(kept), earlier.read_text()) == (2, "mine")
    assert 2 <= len(frames(*kept)) <= 8
    assert frames(*kept) == sent(range(20 - len(frames(*kept)), 20), snap=2000)


@pytest.mark.parametrize(("then", "status"), [("SIGINT", 0), ("SIGKILL", 247), ("unplug", 1)])
def test_an_early_end_keeps_the_packets(then, status, tmp_path):
    capture(tmp_path, "--tool scapy", then=then, status=status)
    assert frames(*tmp_path.iterdir()) == sent(range(50))


def test_drops_account_for_the_packets_that_are_missing(tmp_path):
    done = capture(tmp_path / "new", "--tool scapy", 20_000, gap_s=0, pause=True, then="SIGINT")
    drops = int(re.search(r"kernel +([\d,]+)", done.stdout)[1].replace(",", ""))
    health = Extracted(tmp_path, next((tmp_path / "new").iterdir()).read_bytes()).one("captures")
    assert drops == health["reported_drops"] > 0
    assert drops + health["frames"] == 20_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-i nowhere0", "there is no interface `nowhere0`; there are lo"),
        ("-i nowhere0 --max-bytes 10MB", "write 10000000"),
        ("-i nowhere0 --duration-s 0", "`--duration-s`"),
        ("-i nowhere0 --keep-files 2", "rotate"),
    ],
)
def test_a_wrong_call_is_named(options, cause, tmp_path):
    assert cause in call("capture", "-o", tmp_path, *options.split(), status=2).stderr


def test_the_workflow_captures_once(tmp_path):
    config, results = tmp_path / "config.yaml", tmp_path / "results"
    request = "interface: near, filter: tcp port 80, max_packets: 30, rotate_bytes: 2000"
    config.write_text(f"capture: {{here: {{{request}}}}}")
    arguments = ["run", "--config", str(config), "-o", str(results), "flowfit.duckdb"]
    # The frames keep coming until the job has had time to start.
    order = {"arguments": arguments, "count": 6000, "gap_s": 0.02}
    in_namespace(wire.__file__, json.dumps(order))
    before = {path: path.read_bytes() for path in results.glob("live-captures/*/*")}
    # There is no such interface here, so a second capture would fail.
    call(*arguments, "--forceall", "--until", "capture_live")
    assert {path: path.read_bytes() for path in results.glob("live-captures/*/*")} == before
    assert query(results, "select dst_port, packets from flows") == [
        {"dst_port": 80, "packets": 30}
    ]
