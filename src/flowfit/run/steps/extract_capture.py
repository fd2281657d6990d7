"""Turns a bundle of captures into the engine's tables."""

from flowfit import _engine
from flowfit.collectors import s3
from flowfit.run import bundles, layout
from flowfit.run.steps import report_progress


def main(key: str, packets: str) -> None:
    bundle = bundles.load(layout.manifest(key))

    def report(bytes_read: int) -> None:
        report_progress(key, bytes_read, bundle.size_bytes)

    inputs = [[(file.name, file.path) for file in series] for series in bundle.series]
    with s3.fetched(bundle.files):
        _engine.extract(inputs, layout.CAPTURES / key, packets == "True", True, progress=report)
