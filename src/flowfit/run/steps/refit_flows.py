"""Fits those bundles again whose transfers have gained or lost a capture since they were fitted."""

import json

from flowfit.run import layout


def main(bulk_min_bytes: str, threads: str) -> None:
    layout.REFITTED.mkdir(parents=True, exist_ok=True)
    for key, digest in json.loads(layout.JOINED_DIGESTS.read_bytes()).items():
        if (layout.FITTED / key / layout.FITTED_DIGEST).read_text() != digest:
            from flowfit.run.steps import fit_flows

            fit_flows.fit(key, int(bulk_min_bytes), layout.REFITTED / key, int(threads))
