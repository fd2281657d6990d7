"""`flowfit tor control`, on a stand-in for tor's control port and on a real tor."""

import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from product import call
from tor_files import MICRODESC, microdescriptor, read

pytestmark = pytest.mark.filterwarnings("ignore:setDaemon")

NS_KEY, MICRODESC_KEY = (f"dir/status-vote/current/consensus{end}" for end in ("", "-microdesc"))
#: As tor 0.4.9 words it.
NOT_HELD = "551 Could not open cached consensus. Make sure FetchUselessDescriptors is set to 1."
HANG_UP = None


def document(key, text):
    return f"250+{key}=\n{text}.\n250 OK"


def bootstrapped(percent):
    answer = f"250-status/bootstrap-phase=NOTICE BOOTSTRAP PROGRESS={percent} TAG=x\n250 OK"
    return {MICRODESC_KEY: NOT_HELD, "status/bootstrap-phase": answer}


class ControlPort(socketserver.StreamRequestHandler):
    """Enough of control-spec to stand for a client with a password."""

    def handle(self):
        answers = {
            NS_KEY: NOT_HELD,
            MICRODESC_KEY: document(MICRODESC_KEY, MICRODESC[MICRODESC.index("\nnet") + 1 :]),
            "md/all": document("md/all", microdescriptor(1, "p accept 80")),
            # The argument of PROTOCOLINFO.
            "1": '250-PROTOCOLINFO 1\n250-AUTH METHODS=HASHEDPASSWORD\n250-VERSION Tor="0.4.9.1"'
            "\n250 OK",
        } | self.server.answers
        for line in self.rfile:
            command, _, argument = line.decode().strip().partition(" ")
            answer = "250 OK"
            if command == "AUTHENTICATE" and argument != '"sesame"':
                answer = "515 Authentication failed: Password did not match HashedControlPassword"
            elif command in ("PROTOCOLINFO", "GETINFO", "GETCONF"):
                answer = answers.get(argument, f'552 Unrecognized key "{argument}"')
            if answer is HANG_UP:
                return
            self.wfile.write(f"{answer}\n".replace("\n", "\r\n").encode())


@pytest.fixture
def serve(monkeypatch):
    """Starts the stand-in with some of its answers replaced, and gives its port."""
    monkeypatch.setenv("FLOWFIT_TOR_PASSWORD", "sesame")

    def start(answers=(), family=socket.AF_INET, address=("127.0.0.1", 0)):
        kind = type("Server", (socketserver.ThreadingTCPServer,), {"address_family": family})
        server = stack.enter_context(kind(address, ControlPort))
        server.answers = dict(answers)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address[1]

    with ExitStack() as stack:
        yield start


def control(address, folder, status=0):
    return call("tor", "control", address, "-o", folder, status=status, cwd=folder.parent).stderr


def test_a_control_port_gives_its_documents_for_the_right_password(serve, tmp_path, monkeypatch):
    address = f"localhost:{serve()}"
    control(address, tmp_path)
    (consensus,), (described,) = (read(path.read_bytes()) for path in sorted(tmp_path.iterdir()))
    assert consensus.relays.equals(read(MICRODESC)[0].relays)
    assert described == read(microdescriptor(1, "p accept 80"))[0]
    monkeypatch.setenv("FLOWFIT_TOR_PASSWORD", "guess")
    assert "did not match" in control(address, tmp_path, status=1)
    monkeypatch.delenv("FLOWFIT_TOR_PASSWORD")
    assert "set FLOWFIT_TOR_PASSWORD" in control(address, tmp_path, status=2)


def test_a_control_port_s_document_never_replaces_a_different_one(serve, tmp_path):
    port = serve()
    control(port, tmp_path)
    consensus, earlier = sorted(tmp_path.iterdir())
    current = earlier.read_bytes()
    earlier.write_text("the descriptors of a minute ago")
    control(port, tmp_path)
    assert earlier.read_text() == "the descriptors of a minute ago"
    (added,) = set(tmp_path.iterdir()) - {consensus, earlier}
    assert added.read_bytes() == current


@pytest.mark.parametrize("address", ["ctl:1", "unix:ctl:1", "./ctl:1"])
def test_a_socket_is_found_whatever_its_name(address, serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    serve(family=socket.AF_UNIX, address="ctl:1")
    control(address, tmp_path / "saved")
    assert len(list((tmp_path / "saved").iterdir())) == 2


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("::1:9051", 2, "[IPV6]:PORT"),
        ("127.0.0.1", 2, "HOST:PORT"),
        ("[::1]:70000", 2, "from 1 to 65535"),
        ("absent/control", 1, "No such file or directory); set ControlPort or ControlSocket"),
    ],
)
def test_a_wrong_address_is_named(address, status, cause, tmp_path):
    assert cause in control(address, tmp_path, status)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (bootstrapped(30), "no consensus yet"),
        (bootstrapped(100), "has bootstrapped, but cannot open"),
        ({NS_KEY: "510 Command filtered"}, "its consensus: 510 Command filtered"),
        ({MICRODESC_KEY: "551 Internal error"}, "551 Internal error"),
        ({MICRODESC_KEY: f'552 Unrecognized key "{MICRODESC_KEY}"'}, "upgrade it"),
        ({MICRODESC_KEY: document(MICRODESC_KEY, "text\n")}, "no valid-after"),
        ({MICRODESC_KEY: HANG_UP}, "the connection to tor was lost"),
        ({"md/all": "510 Command filtered"}, "its microdescriptors: 510"),
        ({"md/all": HANG_UP}, "the connection to tor was lost"),
        ({"1": "HTTP/1.0 501 Tor is not an HTTP Proxy"}, "not tor's control port"),
    ],
)
def test_each_failure_has_its_own_cause_and_saves_nothing(answers, cause, serve, tmp_path):
    assert cause in control(serve(answers), tmp_path, status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("user_namespaces")
def test_a_real_tor_that_has_not_bootstrapped_answers_over_ipv6(tmp_path, program):
    (tmp_path / "torrc").write_text(
        "DisableNetwork 1\nSocksPort 0\nDataDirectory data\nCookieAuthentication 1\n"
        "ControlPort [::1]:9051\nControlPortWriteToFile ready\n"
    )
    script = """PATH=$PATH:/usr/sbin; ip link set lo up
        "$0" --quiet --defaults-torrc /dev/null -f torrc &
        until [ -e data/control_auth_cookie -a -e ready ]; do sleep 0.05; done
        "$1" -m flowfit tor control '[::1]:9051'"""
    alone = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "sh", "-c", script]
    done = subprocess.run(
        [*alone, program("tor"), sys.executable],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, "tor has no consensus yet" in done.stderr) == (1, True), done.stderr
