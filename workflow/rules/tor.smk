# Tor's documents: collected if the config asks for it, read, joined and modelled.

from flowfit.base.sections import version_of
from flowfit.run.steps.tor import fetch_version

TOR_READER = code_version(
    "analysis/tor", "analysis/schema/tor.py", "collectors/tor/kinds.py", "engine"
)
TOR_TABLES = ["consensuses", "path_bounds", "bound_percentiles", "path_remedies"]
TOR_TABLES += ["downloads", "download_fits"]


rule fetch_from_collector:
    output:
        layout.TOR_COLLECTED / "fetch.json",
    log:
        layout.LOGS / "fetch_from_collector.log",
    # A cluster's nodes often cannot reach the internet.
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        request=fetch_version(plan.config.tor.fetch),
    shell:
        "{STEP:q} tor.fetch_from_collector 2> {log}"


rule run_tor_lab:
    output:
        layout.TOR_COLLECTED / "lab.json",
    log:
        layout.LOGS / "run_tor_lab.log",
    # Other jobs would disturb the timing.
    threads: workflow.cores
    resources:
        mem_mb=2000,
    params:
        scenario=version_of(plan.config.tor.lab),
    shell:
        "{STEP:q} tor.run_tor_lab 2> {log}"


rule read_collected:
    input:
        layout.TOR_COLLECTED / "{collector}.json",
    output:
        directory(layout.TOR_PARSED / "{collector,fetch|lab}"),
    log:
        layout.LOGS / "read_collected/{collector}.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        code=TOR_READER,
    shell:
        "{STEP:q} tor.read_collected {wildcards.collector} 2> {log}"


rule read_tor_file:
    output:
        directory(layout.TOR_PARSED / "{key,[0-9a-f]+}"),
    log:
        layout.LOGS / "read_tor_file/{key}.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        code=TOR_READER,
    shell:
        "{STEP:q} tor.read_tor_file {wildcards.key} 2> {log}"


rule model_tor_paths:
    input:
        [layout.TOR_PARSED / key for key in [*plan.config.tor.collectors, *plan.tor_files]],
    output:
        [files.table_file(layout.TOR_TABLES, table) for table in TOR_TABLES],
        directory(layout.TOR_TABLES / "relays"),
    log:
        layout.LOGS / "model_tor_paths.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=plan.config.tor.model_dump(exclude={"fetch", "lab"}),
        code=code_version("analysis/tor", "analysis/schema/tor.py", "models"),
    shell:
        "{STEP:q} tor.model_tor_paths 2> {log}"


if rules.model_tor_paths.input:
    STAGE_TABLES += rules.model_tor_paths.output
