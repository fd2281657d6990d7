"""`explain`, `extract` and `analyze` use nothing that only Linux has.

The tests run only on Linux. So they search the code, and hide from it what macOS lacks.
"""

import ast
import os
import pkgutil
import re

import pytest
from product import EXAMPLES, ROOT, flowfit

from flowfit.base import paths
from flowfit.run import code_version, steps

#: What Python has on Linux and not on macOS, by module.
LINUX_ONLY = {
    "os": """O_DIRECT O_NOATIME O_PATH O_TMPFILE copy_file_range eventfd fdatasync getrandom
        getresuid getxattr listxattr memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate
        sched_getaffinity sched_setaffinity sched_setscheduler setns setxattr splice unshare""",
    "fcntl": "F_GETPIPE_SZ F_SETPIPE_SZ",
    "resource": "prlimit",
    "select": "epoll",
    "signal": "pidfd_send_signal sigtimedwait sigwaitinfo",
    "socket": "AF_NETLINK AF_PACKET SO_BINDTODEVICE TCP_CONGESTION TCP_INFO",
    "time": "CLOCK_BOOTTIME",
    "flowfit._engine": "reflect run_lab",
}
#: With ctypes, any function of the C library can be called.
PACKAGES = {"ctypes", "pyroute2"}
LAB_STEPS = {"record_in_lab", "run_tor_lab"}
COMMANDS = ["cli.explain", "cli.extract", "cli.workflow", "api", "run.launcher", "run.snakefile"]


def linux_only_in(path):
    names = set(" ".join(LINUX_ONLY.values()).split()) | PACKAGES
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
                if name and name.partition(".")[0] in names:
                    yield name
            case ast.Constant(value=str(text)) if re.match(r"/(proc|sys|dev/shm)\b", text):
                yield text


def reached_by(modules):
    """Each file that they can import, even inside a function, with what it needs of Linux."""
    sources = code_version.sources(f"flowfit.{module}" for module in modules)
    return {
        (str(path.relative_to(paths.PACKAGE)), name)
        for path in sources
        if path.suffix == ".py"
        for name in linux_only_in(path)
    }


def test_the_commands_and_their_jobs_import_nothing_that_needs_linux():
    jobs = {module.name for module in pkgutil.iter_modules(steps.__path__)} - LAB_STEPS
    found = reached_by([*COMMANDS, *(f"run.steps.{job}" for job in jobs)])
    # It is called only where it exists, as the next test shows.
    assert found == {("base/machine.py", "sched_getaffinity")}


def test_they_run_without_the_calls_that_only_linux_has(tmp_path):
    # psutil, which Snakemake imports, sees that this is Linux and then needs its sockets.
    hidden = {module: names for module, names in LINUX_ONLY.items() if module != "socket"}
    (tmp_path / "sitecustomize.py").write_text(f"""
import importlib, sys
sys.modules["pyroute2"] = None
for module, names in {hidden}.items():
    for name in names.split():
        vars(importlib.import_module(module)).pop(name, None)
with open({str(tmp_path / "started")!r}, "a") as file:
    print(*sys.orig_argv, file=file)
""")
    capture = EXAMPLES / "cubic-small-receive-window.pcapng.xz"
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    assert "window" in flowfit("explain", capture, **options).stdout
    flowfit("extract", capture, "-o", "tables", **options)
    flowfit("analyze", capture, "--no-report", **options)
    assert (tmp_path / "tables/flows.parquet").exists()
    assert (tmp_path / "results/flowfit.duckdb").exists()
    assert "fit_flows" in (tmp_path / "started").read_text()


@pytest.mark.parametrize("job", sorted(LAB_STEPS))
def test_the_search_finds_what_the_labs_need(job):
    found = reached_by([f"run.steps.{job}"])
    assert {
        ("collectors/namespaces.py", "ctypes"),
        ("collectors/namespaces.py", "/proc/self"),
    } <= found


def test_only_the_lab_of_the_engine_needs_linux():
    source = ROOT / "engine/src"
    needs_linux = re.compile(r'\b(libc|socket2)::|\bos::linux|"/(proc|sys)/')
    found = {path for path in source.rglob("*.rs") if needs_linux.search(path.read_text())}
    assert {path.relative_to(source).parts[0] for path in found} == {"lab"}
    assert '#[cfg(target_os = "linux")]\npub mod lab;' in (source / "lib.rs").read_text()
