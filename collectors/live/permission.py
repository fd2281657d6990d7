"""What this user must do to be allowed to capture."""

import grp
import os
import pwd
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from flowfit.collectors.live.request import Tool

_SUDO = "run this one command with sudo"


def advice(tool: Tool) -> str:
    if sys.platform == "darwin":
        return f"Install Wireshark's ChmodBPF, or {_SUDO}"
    if sys.platform != "linux":
        return "Run this one command as root"
    if os.geteuid() == 0:
        return "Even root needs CAP_NET_RAW on this network; a container may have been denied it"
    if tool == "scapy":
        return f"Use dumpcap or tcpdump, which setcap can allow to capture; or {_SUDO}"
    return f"{_for_program(tool)}; or {_SUDO}"


def _for_program(tool: Tool) -> str:
    """Distributions give dumpcap its capabilities, and let only one group run it."""
    setcap = "sudo setcap cap_net_raw,cap_net_admin=ep"
    if path := shutil.which(tool):
        return f"Let {tool} capture, with `{setcap} {Path(path).resolve()}`"
    if not (path := shutil.which(tool, os.F_OK)):
        return (
            f"Install {tool} (Debian's wireshark-common) and let it capture, with "
            f"`{setcap} $(command -v {tool})`"
        )
    group_id = Path(path).stat().st_gid
    with suppress(KeyError):
        if group_id not in (0, os.getegid(), *os.getgroups()):
            return _for_group(grp.getgrgid(group_id), path)
    return f"You may not run {path}, so have its owner change its mode"


def _for_group(group: grp.struct_group, path: str) -> str:
    """A process keeps the groups that its user had at login."""
    if pwd.getpwuid(os.geteuid()).pw_name in group.gr_mem:
        return f"You joined the group `{group.gr_name}` after this session began, so log in again"
    return (
        f"Only the group `{group.gr_name}` may run {path}: join it with "
        f"`sudo usermod -aG {group.gr_name} $USER`, and log in again"
    )
