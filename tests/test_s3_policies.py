"""A policy that SeaweedFS's users cannot have, on a stand-in for S3 on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from first_run import CAPTURE

from flowfit.collectors import s3

LISTING = f"""<ListBucketResult><IsTruncated>false</IsTruncated><Contents>
<Key>mine/a.pcap</Key><Size>{len(CAPTURE)}</Size><ETag>"1"</ETag></Contents></ListBucketResult>"""


class OnlyOneFolder(BaseHTTPRequestHandler):
    """As with the condition that `s3:prefix` is like `mine/*`."""

    def do_GET(self):
        url = urlsplit(self.path)
        status, body = 403, b"<Error><Code>AccessDenied</Code></Error>"
        if url.path == "/traces/mine/a.pcap":
            status, body = 200, CAPTURE
        elif parse_qs(url.query).get("prefix") == ["mine/"]:
            status, body = 200, LISTING.encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


def test_a_folder_needs_no_right_to_list_its_parent(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), OnlyOneFolder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {"ENDPOINT_URL": url, "ACCESS_KEY": "a", "SECRET_KEY": "b"}.items():
            monkeypatch.setenv(f"SNAKEMAKE_STORAGE_S3_{name}", value)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        (found,) = s3.discover(["s3://traces/mine"], {}, tmp_path)
        server.shutdown()
    assert (found.url, found.kind) == ("s3://traces/mine/a.pcap", "capture")
