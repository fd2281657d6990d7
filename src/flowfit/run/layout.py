"""Where everything lies in a results folder, relative to it."""

from pathlib import Path

from flowfit.base import paths

DEFAULT_RESULTS = Path("results")

DATABASE = paths.DATABASE
HTML_REPORT = Path("report.html")
PDF_REPORT = Path("report.pdf")
FIGURES = Path("figures")
#: What users open. Jobs make each in `BUILT`, and `publishing` puts it here.
PRODUCTS = (DATABASE, HTML_REPORT, PDF_REPORT, FIGURES)
#: The hashes of the files that were published. It outlives `INTERMEDIATE`, which users delete.
RECORDS = Path(".flowfit")

#: Recordings cannot be made again, so none is a job's output, and none is ever removed.
TOR_RECORDINGS = Path("tor-recordings")
LAB_RECORDINGS = Path("lab-recordings")
LIVE_CAPTURES = Path("live-captures")
#: The folders of simulated runs whose captures are kept.
RUNS = Path("runs")

INTERMEDIATE = Path("intermediate")

# What planning writes.
#: The validated config. It is written first, and marks `INTERMEDIATE` as flowfit's.
CONFIG = INTERMEDIATE / "flowfit-config.json"
INVENTORY = INTERMEDIATE / "inventory.json"
SAMPLES = INTERMEDIATE / "samples.json"
#: The files of each bundle. A job that collects files writes their manifest itself.
MANIFESTS = INTERMEDIATE / "manifests"
#: An input of each product's job, which changes whenever the product is found to be missing.
REQUESTS = INTERMEDIATE / "requests"

# What jobs write. The first three have a folder for each bundle, named by its key.
CAPTURES = INTERMEDIATE / "captures"
FITTED = INTERMEDIATE / "fitted"
TOR_PARSED = INTERMEDIATE / "tor/parsed"
TOR_TABLES = INTERMEDIATE / "tor/tables"
JOINED = INTERMEDIATE / "joined"
#: For each bundle, a digest of what other captures add to it. Its fitted folder has the one that
#: it was fitted with, and if that is out of date, its folder in `REFITTED` stands in.
JOINED_DIGESTS = JOINED / "digests.json"
FITTED_DIGEST = "joined.txt"
REFITTED = INTERMEDIATE / "refitted"
#: The connections that the config's `traffic` chooses, if it has any condition.
CHOSEN = INTERMEDIATE / "chosen.parquet"
OWN_MODELS = INTERMEDIATE / "own-models"
GROUPS = INTERMEDIATE / "groups"
SWEEPS = INTERMEDIATE / "sweeps"
LAB = INTERMEDIATE / "lab"
GIVEN_RUNS = INTERMEDIATE / "given-runs"
STUDIES = INTERMEDIATE / "studies"
DETAILS = INTERMEDIATE / "details"
#: What CollecTor lacks of the days that were fetched.
COLLECTOR_GAPS = INTERMEDIATE / "collector-gaps.json"
CONTENT = INTERMEDIATE / "report.json"
BUILT = INTERMEDIATE / "built"

#: Copies of objects in a store, while a job reads them.
FETCHED = INTERMEDIATE / "fetched"
#: Each input's SHA-256 by its key, so that a file is hashed once.
KNOWN_DIGESTS = INTERMEDIATE / "digests.json"
#: With `--anonymize`: the database until it is copied, and what each pseudonym stands for.
PRIVATE_DATABASE = INTERMEDIATE / "private.duckdb"
PSEUDONYMS = INTERMEDIATE / "pseudonyms.csv"
LOGS = INTERMEDIATE / "logs"
WORKFLOW_LOG = LOGS / "snakemake.log"
#: Through these, jobs tell the command how far they are and why they failed.
PROGRESS = INTERMEDIATE / "progress"
FAILURE = INTERMEDIATE / "failure.json"
#: The start of the names of the latest run's Slurm jobs.
SLURM_NAME = INTERMEDIATE / "slurm-name.txt"
#: The first release kept this in place of the manifests.
BUNDLES = INTERMEDIATE / "bundles.json"

#: All of the above that lie right in `INTERMEDIATE`. Other names there are left to the user.
WORKING = frozenset(
    INTERMEDIATE / path.parts[1]
    for path in list(globals().values())
    if isinstance(path, Path) and INTERMEDIATE in path.parents
)


def manifest(key: str) -> Path:
    return MANIFESTS / f"{key}.json"
