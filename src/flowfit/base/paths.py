"""The files that come with flowfit, and the name of its database."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SNAKEFILE = PACKAGE / "Snakefile"
EXAMPLES = PACKAGE / "examples"
RECORDINGS = PACKAGE / "recordings"

DATABASE = Path("flowfit.duckdb")
