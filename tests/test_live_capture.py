"""Live capture, on interfaces in a namespace that each test makes. scapy reads the files back."""

import json
import re
import subprocess
import sys

import pytest
from product import Extracted, call, query

pytestmark = pytest.mark.usefixtures("user_namespaces")
wire = pytest.importorskip("wire")

TOOLS = ["dumpcap", "tcpdump", "scapy"]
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


@pytest.fixture(params=TOOLS)
def tool(request, program):
    # scapy compiles a filter with libpcap, which comes with tcpdump.
    program("dumpcap" if request.param == "dumpcap" else "tcpdump")
    return request.param


def test_each_tool_records_the_headers_that_the_filter_takes(tool, tmp_path):
    done = capture(tmp_path / "new", f"--tool {tool} --max-packets 40")
    (path,) = (tmp_path / "new").iterdir()
    assert frames(path) == sent(range(40))
    assert f"with {tool}" in done.stdout
    assert Extracted(tmp_path, path.read_bytes()).one("captures")["reported_drops"] == 0


def test_each_tool_s_errors_name_their_cause(tool, tmp_path):
    command = ["-m", "flowfit", "capture", "--tool", tool, "-o", tmp_path / "out", "-i", "lo"]
    denied = in_namespace(*command, status=1, powers=()).stderr
    assert "no permission" in denied
    assert "setcap" in denied
    wrong = capture(tmp_path / "out", f"--tool {tool} -f porrt", count=0, status=2).stderr
    assert "the filter `porrt`" in wrong
    assert not (tmp_path / "out").exists()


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
