"""Runs a program in anonymous user, network and process namespaces, with no need for root.

The program sees a loopback interface and nothing else, and has root's powers over it. Whatever it
starts ends with it, and it ends with its caller, even if that is killed.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from flowfit.base.errors import FlowfitError

_CLONE_NEWUSER, _CLONE_NEWPID, CLONE_NEWNET = 0x10000000, 0x20000000, 0x40000000
_PR_SET_PDEATHSIG = 1
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_REMEDY = (
    "Linux must allow unprivileged user namespaces: check the sysctls user.max_user_namespaces, "
    "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns, and in a "
    "container its seccomp profile"
)


@cache
def require() -> None:
    """Raise an error that says what to change, unless the namespaces can be made."""
    if sys.platform != "linux":
        raise FlowfitError("a lab needs Linux's network namespaces")
    trial = _command([sys.executable, "-I", "-S", "-c", ""])
    done = subprocess.run(trial, capture_output=True, text=True, check=False)
    if done.returncode:
        raise FlowfitError(f"a network namespace cannot be made: {done.stderr.strip()}. {_REMEDY}")


@contextmanager
def isolated(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Start `command` in new namespaces, with Popen's `options`. Leaving the block ends it."""
    require()
    # In a session of its own, it does not get the terminal's interrupt, which is for the caller.
    with subprocess.Popen(
        _command(command), text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _command(command: Sequence[str | Path]) -> list[str]:
    # A new process, because one that has threads cannot enter a user namespace.
    return [sys.executable, "-P", "-m", __name__, str(os.getpid()), *map(str, command)]


def libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)


def _enter() -> None:
    user, group = os.geteuid(), os.getegid()
    libc("unshare", _CLONE_NEWUSER | CLONE_NEWNET | _CLONE_NEWPID)
    maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}
    for name, content in maps.items():
        Path("/proc/self", name).write_text(content)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _main(caller: int, command: list[str]) -> int:
    _enter()
    libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != caller:
        return 1
    if (child := os.fork()) == 0:
        # This is process 1 of its namespace: when it ends, the kernel kills all the others.
        libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
        os.execvp(command[0], command)
    # The wait below then lasts until all of them are gone.
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(_main(int(sys.argv[1]), sys.argv[2:]))
    except OSError as error:
        sys.exit(error.strerror)
