"""Any bytes as a file of Tor's documents: each is read, or refused with a cause."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["flowfit"]):
    from flowfit.analysis.tor import reading
    from flowfit.analysis.tor.listing import Listing


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "document")

        def read(content: bytes) -> None:
            path.write_bytes(content)
            for item in reading.Contents(path):
                if isinstance(item, Listing):
                    # A table of relays need not give their fingerprints.
                    assert item.relays["fingerprint"].drop_nulls().is_unique().all()

        atheris.Setup(sys.argv, read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
