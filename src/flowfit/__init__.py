"""Why is this TCP flow or Tor path slow, and what would make it faster?

The public Python interface is the names here and `flowfit.models`. Other modules are internal.
"""

from flowfit.api import Results, analyze, open_results, read_capture
from flowfit.base import paths as _paths
from flowfit.base.errors import FlowfitError

__all__ = ["SNAKEFILE", "FlowfitError", "Results", "analyze", "open_results", "read_capture"]

#: The workflow, for a `module` statement in your own Snakefile.
SNAKEFILE = str(_paths.SNAKEFILE)
