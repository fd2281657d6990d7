"""Where everything lies. Jobs run in the results folder, so the paths in it are relative."""

from pathlib import Path

from flowfit.base import paths

PACKAGE = paths.PACKAGE
SNAKEFILE = paths.SNAKEFILE
DEFAULT_RESULTS = Path("results")

DATABASE = paths.DATABASE
HTML_REPORT = Path("report.html")
PDF_REPORT = Path("report.pdf")
FIGURES = Path("figures")
INTERMEDIATE = Path("intermediate")
#: The recordings of the workflow's own Tor lab. They cannot be made again, so none is removed.
TOR_RECORDINGS = Path("tor-recordings")
#: The same goes for the kernel lab's and for live captures.
LAB_RECORDINGS = Path("lab-recordings")
LIVE_CAPTURES = Path("live-captures")
#: The folders of runs whose captures are kept.
RUNS = Path("runs")
_RECORDINGS = (TOR_RECORDINGS, LAB_RECORDINGS, LIVE_CAPTURES)
PRODUCTS = (DATABASE, HTML_REPORT, PDF_REPORT, FIGURES, RUNS, INTERMEDIATE, *_RECORDINGS)

#: The validated config. It also marks a folder as flowfit's, for the search for inputs.
CONFIG = INTERMEDIATE / "flowfit-config.json"
INVENTORY = INTERMEDIATE / "inventory.json"
#: The files that each job reads.
BUNDLES = INTERMEDIATE / "bundles.json"
#: Copies of objects in a store, while a job reads them.
FETCHED = INTERMEDIATE / "fetched"
#: One folder of tables for each bundle, named by its key.
CAPTURES = INTERMEDIATE / "captures"
TOR_PARSED = INTERMEDIATE / "tor/parsed"
#: For each of Tor's collectors that the config starts, a list of the files that it got.
TOR_COLLECTED = INTERMEDIATE / "tor/collected"
TOR_TABLES = INTERMEDIATE / "tor/tables"
SAMPLES = INTERMEDIATE / "samples.json"
FITTED = INTERMEDIATE / "fitted"
DETAILS = INTERMEDIATE / "details"
#: With `--anonymize`: the database until it is copied, and what each pseudonym stands for.
PRIVATE_DATABASE = INTERMEDIATE / "private.duckdb"
PSEUDONYMS = INTERMEDIATE / "pseudonyms.csv"
CONTENT = INTERMEDIATE / "report.json"
LOGS = INTERMEDIATE / "logs"
WORKFLOW_LOG = LOGS / "snakemake.log"
#: Through these, jobs tell the command how far they are and why they failed.
PROGRESS = INTERMEDIATE / "progress"
FAILURE = INTERMEDIATE / "failure.json"
