"""For the commands and their jobs, whose imports often take longer than their work."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def shorten() -> None:
    """Searching the imported modules for garbage, over and over and at exit, takes a quarter."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
