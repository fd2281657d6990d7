"""A private network of real tor processes on one host: an authority, relays and a client.

It takes fixed ports, and counts on the end of its namespaces to stop the processes.
"""

import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from stem.control import Controller

from flowfit.base.errors import FlowfitError
from flowfit.collectors.tor import control

HOST = "127.0.0.1"
#: Relay number n listens on OR_PORT + n, and the authority is number 0.
OR_PORT, DIR_PORT, SOCKS_PORT, CONTROL_PORT = 5000, 7000, 9050, 9051
START_PATIENCE_S = 240

_EVERY_NODE = """
TestingTorNetwork 1
NumCPUs 1
Log warn stdout
"""
# A relay that excludes itself skips its bandwidth test, which would fill its peers for a while.
_EVERY_RELAY = """
Nickname {name}
Address {address}
ORPort {port} IPv4Only
ExcludeNodes {name}
StrictNodes 1
SocksPort 0
AssumeReachable 1
ContactInfo none
"""
_AUTHORITY = f"""
AuthoritativeDirectory 1
V3AuthoritativeDirectory 1
DirPort {DIR_PORT} IPv4Only
ExitRelay 0
TestingDirAuthVoteGuard *
TestingV3AuthInitialVotingInterval 10
TestingV3AuthInitialVoteDelay 2
TestingV3AuthInitialDistDelay 2
V3AuthVotingInterval 10
V3AuthVoteDelay 2
V3AuthDistDelay 2
"""
_FIXED_WINDOWS = "ConsensusParams cc_alg=0\n"
# Not RelayBandwidthRate, which spares a connection for a while after the relay's own use of it.
# tor drops a part of the tokens at each refill. By default traffic sets off most refills, and a
# relay passes anything from 65% to 85% of its rate. A fast timer makes that share steady.
_RELAY = """
BandwidthRate {rate} bytes
BandwidthBurst {rate} bytes
TokenBucketRefillInterval 4
ExitRelay 1
ExitPolicyRejectPrivate 0
ExitPolicy accept *:*
RefuseUnknownExits 0
DirCache 0
"""
_CLIENT = f"""
SocksPort {HOST}:{SOCKS_PORT}
ControlPort {HOST}:{CONTROL_PORT}
UseMicrodescriptors 0
FetchUselessDescriptors 1
FetchDirInfoEarly 1
FetchDirInfoExtraEarly 1
UseEntryGuards 0
LearnCircuitBuildTimeout 0
__LeaveStreamsUnattached 1
__DisablePredictedCircuits 1
"""


def require_tor() -> None:
    if missing := [name for name in ("tor", "tor-gencert") if not shutil.which(name)]:
        raise FlowfitError(
            f"{missing[0]} is not installed. On Debian or Ubuntu, run `sudo apt install tor`; "
            "for other systems, see https://community.torproject.org/relay/setup/"
        )


class Network:
    """Making one starts the processes, with their files in the current folder. They reach one
    another at `address`."""

    def __init__(self, rates_bps: Sequence[int], address: str, congestion_control: bool) -> None:
        def relay_lines(name: str, number: int) -> str:
            return common + _EVERY_RELAY.format(name=name, address=address, port=OR_PORT + number)

        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._relays = [f"relay{number}" for number in range(1, len(rates_bps) + 1)]
        common = _EVERY_NODE + _authority_line(address)
        votes = "" if congestion_control else _FIXED_WINDOWS
        self._start("authority", relay_lines("authority", 0) + _AUTHORITY + votes)
        # A relay that finds no authority takes a minute to try again.
        self._await("the authority's port", lambda: _is_listening(DIR_PORT))
        for number, (name, rate) in enumerate(zip(self._relays, rates_bps, strict=True), 1):
            self._start(name, relay_lines(name, number) + _RELAY.format(rate=rate // 8))
        self._start("client", common + _CLIENT)
        self._await("the client's control port", lambda: _is_listening(CONTROL_PORT))

    def await_relays(self, controller: Controller) -> list[str]:
        """The relays' fingerprints, once the client can use them all."""

        def is_ready() -> bool:
            consensus = control.ask(controller, control.CONSENSUSES["consensus"])
            descriptors = control.ask(controller, control.DESCRIPTORS["server-descriptors"])
            return all(
                f"\nr {name} ".encode() in consensus and f"router {name} ".encode() in descriptors
                for name in self._relays
            )

        self._await("a consensus of all relays", is_ready)
        return [_fingerprint(name) for name in self._relays]

    def stop_voting(self) -> None:
        """Fetching new consensuses would use up the relays' rates. The last serves for a day."""
        self._processes.pop("authority").kill()

    def _start(self, name: str, options: str) -> None:
        Path(f"{name}.torrc").write_text(options)
        with Path(f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                _tor(name, f"{name}.torrc"), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _await(self, what: str, has_come: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_PATIENCE_S
        while not has_come():
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise FlowfitError(f"tor ({name}) stopped: {_tail(Path(f'{name}.log'))}")
            if time.monotonic() > deadline:
                said = _tail(Path("client.log"))
                raise FlowfitError(f"{what} did not come in {START_PATIENCE_S} s; tor says: {said}")
            time.sleep(0.25)


def _tor(name: str, torrc: str) -> list[str]:
    """The machine's own tor settings stay out of it."""
    return ["tor", "--defaults-torrc", "empty.torrc", "-f", torrc, "--DataDirectory", f"./{name}"]


def _authority_line(address: str) -> str:
    """Make the authority's keys, and say how the others are to know it."""
    Path("empty.torrc").touch()
    keys = Path("authority/keys")
    keys.mkdir(parents=True, mode=0o700)
    keys.parent.chmod(0o700)
    certify = ["tor-gencert", "--create-identity-key", "--passphrase-fd", "0"]
    identify = [*_tor("authority", "empty.torrc"), "--list-fingerprint", "--ORPort", str(OR_PORT)]
    for command, folder in ((certify, keys), (identify, Path())):
        done = subprocess.run(
            command, cwd=folder, input=b"\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if done.returncode:
            raise FlowfitError(f"{command[0]} made no keys: {os.fsdecode(done.stdout[-300:])}")
    (identity,) = re.findall(r"fingerprint (\w+)", (keys / "authority_certificate").read_text())
    place = f"{address}:{DIR_PORT} {_fingerprint('authority')}"
    return f"DirAuthority authority orport={OR_PORT} no-v2 v3ident={identity} {place}\n"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _fingerprint(name: str) -> str:
    return Path(name, "fingerprint").read_text().split()[1]


def _tail(log: Path) -> str:
    return " ".join(log.read_text(errors="replace").splitlines()[-3:]) or "nothing"
