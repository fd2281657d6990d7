"""Real programs, each set up with one root cause of slowness, and with its cure.

A case is a function of the network and of whether the fault is there. It sizes its transfer to take
about `LENGTH_S` with the fault.
"""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from program_lab import CLIENT, HOME, SERVER, Network, Trial

LENGTH_S = 4
#: What the scripts below may call that a machine may lack.
PROGRAMS = {
    *("curl", "initdb", "nghttpd", "nginx", "openssl", "postgres", "psql", "pv", "redis-server"),
    *("rsync", "scp", "smbclient", "smbd", "ssh", "ssh-keygen", "sshd"),
}
Make = Callable[[Network, bool], Trial]


@dataclass(frozen=True)
class Case:
    make: Make
    cause: str
    program: str
    #: The ranges in which the fault is the main one.
    rate_mbps: tuple[float, float] = (10, 100)
    rtt_ms: tuple[float, float] = (2, 40)
    algorithms: tuple[str, ...] = ("cubic", "cubic", "bbr", "reno")
    #: A milder fault's cause, and the network with it.
    second: tuple[str, Callable[[Network], Network]] | None = None


def pipe_bytes(n: Network) -> float:
    return n.rate_bps * n.rtt_s / 8


def bytes_at(n: Network, share: float) -> float:
    """What that share of the link carries in a transfer's time."""
    return share * n.rate_bps / 8 * LENGTH_S


# The servers


def postgres(n: Network, sql: str, options: str = "") -> Trial:
    server = f"""
        initdb --no-sync --no-locale -A trust data
        echo host all all {CLIENT}/32 trust > data/pg_hba.conf
        postgres -D data -h {SERVER} -k {HOME} -c fsync=off -c jit=off"""
    client = f"psql -XAt -h server -v ON_ERROR_STOP=1 {options} postgres <<< {shlex.quote(sql)}"
    return Trial(n, 5432, server, client)


def rows(count: float, row_bytes: int) -> str:
    return (
        f"select i, repeat(md5(i::text), {row_bytes // 32}) from generate_series(1, {count:.0f}) i"
    )


def nginx(n: Network, curl: str, size: float, listen: str = "") -> Trial:
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    server = f"""
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server \\
            -keyout key -out certificate 2> log
        echo 'daemon off; pid pid; events {{}} http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{ listen 443 ssl {listen}; ssl_certificate certificate; ssl_certificate_key key;
                root {HOME}; dav_methods PUT; client_max_body_size 0; }} }}' > nginx.conf
        nginx -p {HOME} -c nginx.conf -e stderr"""
    return Trial(n, 443, server, f"curl -fsS --cacert certificate {curl}", size, "-T" in curl)


def openssh(n: Network, client: str, size: float, is_upload: bool = False) -> Trial:
    server = f"""
        mkdir .ssh; for key in host .ssh/id_ed25519; do ssh-keygen -t ed25519 -N '' -f $key; done
        cp .ssh/id_ed25519.pub .ssh/authorized_keys
        echo server $(cat host.pub) > .ssh/known_hosts
        $(command -v sshd) -D -f /dev/null -h {HOME}/host -o PidFile=none -o StrictModes=no \\
            -o 'Subsystem sftp internal-sftp'"""
    return Trial(n, 22, server, client, size, is_upload)


def scp(n: Network, size: float, is_upload: bool = False, options: str = "") -> Trial:
    files = "file server:copy" if is_upload else "server:file copy"
    return openssh(n, f"scp -F none {options} {files}", size, is_upload)


def rsync(n: Network, size: float, options: str = "") -> Trial:
    server = f"""
        printf '[share]\\npath = {HOME}\\nuse chroot = no\\n' > rsyncd.conf
        rsync --daemon --no-detach --config rsyncd.conf --log-file log"""
    return Trial(n, 873, server, f"rsync {options} server::share/file copy", size)


def samba(n: Network, commands: str, size: float, setting: str = "") -> Trial:
    folders = ("private dir", "lock dir", "state directory", "cache directory", "pid directory")
    lines = [
        *("[global]", "smb ports = 445", "map to guest = bad user", "guest account = lab", setting),
        *("load printers = no", *(f"{each} = {HOME}/samba" for each in (*folders, "ncalrpc dir"))),
        *("[share]", f"path = {HOME}", "guest ok = yes", "read only = no"),
    ]
    server = f"""
        mkdir samba; printf '%s\\n' {shlex.join(lines)} > smb.conf
        smbd -F --no-process-group -s smb.conf -l samba"""
    client = f"smbclient -s smb.conf -N -p 445 //{SERVER}/share -c '{commands}'"
    return Trial(n, 445, server, client, size, "put" in commands)


def python(code: str) -> str:
    return shlex.join([sys.executable, "-I", "-c", code])


# The faults of a network


def lossy(n: Network, share: float) -> Network:
    """So that Reno gets that share of the link, by Mathis's formula."""
    return replace(n, loss=1.5 / (share * pipe_bytes(n) / 1500) ** 2)


def small_window(n: Network, share: float = 0.3) -> Network:
    buffer = round(share * pipe_bytes(n))
    return replace(n, sysctls={"tcp_rmem": f"4096 {min(buffer, 131_072)} {buffer}"})


def doubled(n: Network) -> Network:
    return replace(n, rate_bps=2 * n.rate_bps)


def halved(n: Network) -> Network:
    return replace(n, rtt_s=n.rtt_s / 2)


# The cases


def postgres_sleep(n: Network, slow: bool, result_rows: int = 50) -> Trial:
    query = f"{rows(result_rows, 256)}, pg_sleep({0.3 * slow});"
    return postgres(n, query * round(LENGTH_S / 0.35))


def postgres_report(n: Network, slow: bool) -> Trial:
    return postgres_sleep(n, slow, round(0.6 * pipe_bytes(n) / 256))


def postgres_rows(n: Network, slow: bool) -> Trial:
    return postgres(n if slow else halved(n), f"{rows(1, 320)};" * round(LENGTH_S / n.rtt_s))


def postgres_cursor(n: Network, slow: bool) -> Trial:
    fetched = round(0.25 * pipe_bytes(n) / 8192) * (1 if slow else 30)
    return postgres(n, rows(bytes_at(n, 0.2) / 8192, 8192), f"-v FETCH_COUNT={fetched}")


def postgres_copy(n: Network, slow: bool) -> Trial:
    sql = f"copy ({rows(bytes_at(n, 0.2) / 1024, 1024)}) to stdout"
    return postgres(small_window(n) if slow else n, sql)


def smb_reads(n: Network, slow: bool) -> Trial:
    window = 65_536 * max(2, round(0.25 * pipe_bytes(n) / 65_536))
    size = window * (LENGTH_S / n.rtt_s - 10)
    return samba(n, f"iosize {window * slow}; get file copy", size, "smb2 max read = 65536")


def smb_unscaled(n: Network, slow: bool) -> Trial:
    n = replace(n, sysctls={"tcp_window_scaling": str(int(not slow))})
    return samba(n, "put file copy", 60_000 * (LENGTH_S / n.rtt_s - 10))


def scp_limit(n: Network, slow: bool) -> Trial:
    return scp(n, bytes_at(n, 0.2), True, f"-l {0.2 * n.rate_bps / 1024:.0f}" * slow)


def rsync_limit(n: Network, slow: bool) -> Trial:
    return rsync(n, bytes_at(n, 0.15), f"--bwlimit {0.15 * n.rate_bps / 8192:.0f}" * slow)


def ssh_pipe(n: Network, slow: bool) -> Trial:
    consumer = f"pv -q -L {0.2 * n.rate_bps / 8:.0f}" if slow else "cat"
    # ssh holds a channel's window of 2 MiB for the consumer.
    return openssh(n, f"ssh -F none server cat file | {consumer}", bytes_at(n, 0.2) + 2**21)


def curl_limit(n: Network, slow: bool) -> Trial:
    limit = f"--limit-rate {0.25 * n.rate_bps / 8:.0f}" * slow
    return nginx(n, f"{limit} https://server/file", bytes_at(n, 0.35))


def curl_pipe(n: Network, slow: bool) -> Trial:
    consumer = f"pv -q -L {0.2 * n.rate_bps / 8:.0f}" if slow else "cat"
    return nginx(n, f"https://server/file | {consumer}", bytes_at(n, 0.3))


def http2_upload(n: Network, slow: bool) -> Trial:
    server = f"nghttpd --no-tls {'' if slow else '-w 24 -W 24'} 80"
    client = "curl -fsS --http2-prior-knowledge --data-binary @file http://server/hosts"
    return Trial(n, 80, server, client, 50_000 * LENGTH_S / n.rtt_s, is_upload=True)


def https_upload(n: Network, slow: bool) -> Trial:
    return nginx(n if slow else doubled(n), "-T file https://server/copy", bytes_at(n, 1))


def rsync_full(n: Network, slow: bool) -> Trial:
    return rsync(n if slow else doubled(n), bytes_at(n, 1))


def nginx_sndbuf(n: Network, slow: bool) -> Trial:
    # Linux doubles what is asked for.
    listen = f"sndbuf={min(0.15 * pipe_bytes(n), 100_000):.0f}" * slow
    return nginx(n, "https://server/file", bytes_at(n, 0.22), listen)


def http_server(n: Network, slow: bool) -> Trial:
    server = python(f"""
from http.server import HTTPServer, SimpleHTTPRequestHandler as Handler
Handler.protocol_version, Handler.disable_nagle_algorithm = "HTTP/1.1", {not slow}
Handler.log_message = print
HTTPServer(("{SERVER}", 80), Handler).serve_forever()""")
    count = round(LENGTH_S / (0.04 + 2 * n.rtt_s))
    return Trial(n, 80, server, f"curl -fsS 'http://server/file?[1-{count}]'", 900)


def redis_writes(n: Network, slow: bool) -> Trial:
    client = python(f"""
import socket
redis = socket.create_connection(("server", 6379))
redis.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, {not slow})
for _ in range({round(LENGTH_S / (0.04 + 2 * n.rtt_s))}):
    redis.sendall(b"*3\\r\\n$3\\r\\nSET\\r\\n$1\\r\\nk\\r\\n$600\\r\\n")
    redis.sendall(bytes(600) + b"\\r\\n")
    assert redis.recv(99).startswith(b"+OK")""")
    return Trial(n, 6379, "redis-server --protected-mode no --save ''", client, is_upload=True)


def curl_rate(n: Network, slow: bool) -> Trial:
    return nginx(n, f"{'--rate 3/s' * slow} 'https://server/file?[1-{3 * LENGTH_S}]'", 20_000)


def https_short(n: Network, slow: bool) -> Trial:
    return nginx(n if slow else halved(n), "https://server/file", 0.6 * pipe_bytes(n))


def scp_loss(n: Network, slow: bool) -> Trial:
    return scp(lossy(n, 0.15) if slow else n, bytes_at(n, 0.18))


def scp_policer(n: Network, slow: bool) -> Trial:
    policed = replace(n, policer_bps=0.2 * n.rate_bps, burst_bytes=0.05 * n.rate_bps / 8)
    return scp(policed if slow else n, bytes_at(n, 0.18), True)


def scp_outage(n: Network, slow: bool) -> Trial:
    return scp(replace(n, outage_s=(1.2, 3.4)) if slow else n, bytes_at(n, 0.4))


def scp_rivals(n: Network, slow: bool) -> Trial:
    return scp(replace(n, rivals=4 * slow), bytes_at(n, 0.16))


#: Doubled, these links stay within what the relay can carry.
_SLOW, _FAST, _LONG = (10, 50), (50, 100), (40, 100)
_LOSS_BASED = ("cubic", "cubic", "reno")
CASES = {
    "postgres_sleep": Case(postgres_sleep, "server_time", "psql, queries with pg_sleep"),
    "postgres_rows": Case(postgres_rows, "round_trips", "psql, a query a row", rtt_ms=(10, 150)),
    "postgres_cursor": Case(
        postgres_cursor, "application_window", "psql, a small FETCH_COUNT", _FAST, _LONG
    ),
    "postgres_copy": Case(
        postgres_copy, "receive_buffer", "psql COPY, a small tcp_rmem", (30, 100), (25, 100)
    ),
    "smb_reads": Case(smb_reads, "application_window", "smbclient, few reads", (70, 100), (50, 90)),
    "smb_unscaled": Case(smb_unscaled, "no_window_scaling", "smbclient put", _FAST, (40, 80)),
    "scp_limit": Case(scp_limit, "sender_rate", "scp -l"),
    "rsync_limit": Case(rsync_limit, "sender_rate", "rsync --bwlimit"),
    "ssh_pipe": Case(ssh_pipe, "slow_reader", "ssh piped into pv -L", _FAST),
    "curl_limit": Case(curl_limit, "slow_reader", "curl --limit-rate", _FAST),
    "curl_pipe": Case(curl_pipe, "slow_reader", "curl piped into pv -L", (30, 100)),
    "http2_upload": Case(
        http2_upload, "application_window", "curl, an HTTP/2 upload to nghttpd", _FAST, _LONG
    ),
    "https_upload": Case(https_upload, "link_full", "curl, an HTTPS upload to nginx", _SLOW),
    "rsync_full": Case(rsync_full, "link_full", "rsync", _SLOW),
    "nginx_sndbuf": Case(nginx_sndbuf, "send_buffer", "nginx with sndbuf=", (30, 80), (30, 80)),
    "http_server": Case(http_server, "nagle", "curl and Python's http.server", rtt_ms=(2, 20)),
    "redis_writes": Case(redis_writes, "nagle", "a Redis SET in two writes", rtt_ms=(2, 20)),
    "curl_rate": Case(curl_rate, "client_time", "curl --rate"),
    "https_short": Case(https_short, "slow_start", "curl, a short download", _FAST, (100, 150)),
    "scp_loss": Case(scp_loss, "random_loss", "scp", _FAST, (20, 50), _LOSS_BASED),
    "scp_policer": Case(scp_policer, "policer", "scp upload", (30, 100), (5, 40)),
    "scp_outage": Case(scp_outage, "outage", "scp", _SLOW, (2, 30)),
    "scp_rivals": Case(scp_rivals, "cross_traffic", "scp beside iperf3", _SLOW, (5, 30)),
}
CASES |= {
    "postgres_report+receive_buffer": Case(
        *(postgres_report, "server_time", "psql, large results after pg_sleep", _FAST, (15, 35)),
        second=("receive_buffer", small_window),
    ),
    "rsync_limit+random_loss": replace(
        CASES["rsync_limit"],
        rate_mbps=_FAST,
        rtt_ms=(20, 50),
        second=("random_loss", lambda n: lossy(n, 0.25)),
    ),
    "https_upload+outage": replace(
        CASES["https_upload"], second=("outage", lambda n: replace(n, outage_s=(1.2, 1.4)))
    ),
}
