"""Turns a bundle of captures into the engine's tables."""

from flowfit.collectors import s3
from flowfit.collectors.members import Captures
from flowfit.run import bundles, layout
from flowfit.run.steps import report_progress


def main(key: str, packets: str, rotated: str, threads: str) -> None:
    bundle = bundles.load(layout.manifest(key))

    def report(bytes_read: int) -> None:
        report_progress(key, bytes_read, bundle.size_bytes)

    with s3.fetched(bundle.files):
        captures = Captures.among(bundle.series, rotated == "True")
        captures.extract(layout.CAPTURES / key, packets == "True", True, report, cores=int(threads))
