"""Ends a run's processes when the one that holds the results folder is killed.

Otherwise they would go on writing to the folder while the next run does.
"""

import os
import threading
import time

_VARIABLE = "FLOWFIT_RUN"
_INTERVAL_S = 0.1


def environment() -> dict[str, str]:
    """The environment for processes that are to end with this one."""
    return {_VARIABLE: f"{os.getpid()}@{os.uname().nodename}"}


def follow() -> None:
    """End with the run that started this process, if it is on this host."""
    pid, _, host = os.environ.get(_VARIABLE, "").partition("@")
    if host == os.uname().nodename:
        threading.Thread(target=_end_with, args=(int(pid),), daemon=True).start()


def _end_with(pid: int) -> None:
    try:
        while True:
            os.kill(pid, 0)
            time.sleep(_INTERVAL_S)
    except OSError:
        os._exit(1)
