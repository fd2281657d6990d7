"""For the commands and their jobs, whose imports often take longer than their work."""

import atexit
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def shorten() -> None:
    """Searching the imported modules for garbage, over and over and at exit, takes a quarter."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def keep_sums_exact() -> None:
    """The last digits of a sum depend on how it is split among threads, and with polars's streaming
    engine on chance. This must come before polars and NumPy are imported."""
    os.environ.update(
        POLARS_MAX_THREADS="1", POLARS_ENGINE_AFFINITY="in-memory", OPENBLAS_NUM_THREADS="1"
    )
