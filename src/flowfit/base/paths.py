"""The files that come with flowfit, and the names of some that it writes."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SNAKEFILE = PACKAGE / "Snakefile"
EXAMPLES = PACKAGE / "examples"
RECORDINGS = PACKAGE / "recordings"

DATABASE = Path("flowfit.duckdb")
#: The file that marks the folder of a simulated or recorded run.
TRUTH = "truth.json"
