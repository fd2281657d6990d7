# Tor's documents: collected if the config asks for it, read, joined and modelled.


rule fetch_from_collector:
    output:
        manifest=layout.manifest("tor.fetch"),
        gaps=layout.COLLECTOR_GAPS,
    log:
        layout.LOGS / "fetch_from_collector.log",
    # A cluster's nodes often cannot reach the internet.
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        request=planned.fetch_version,
    shell:
        step("fetch_from_collector")


rule run_tor_lab:
    output:
        manifest=layout.manifest("tor.lab"),
    log:
        layout.LOGS / "run_tor_lab.log",
    # Other jobs would disturb the timing.
    threads: workflow.cores
    resources:
        mem_mb=2000,
    params:
        scenario=version_of(settings.tor.lab),
        code=code_version.of_steps("run_tor_lab", "read_tor_file"),
    shell:
        step("run_tor_lab")


rule read_tor_file:
    input:
        manifest=layout.manifest("{key}"),
        gaps=lambda wildcards: [layout.COLLECTOR_GAPS] * (wildcards.key == "tor.fetch"),
    output:
        directory(layout.TOR_PARSED / "{key}"),
    log:
        layout.LOGS / "read_tor_file/{key}.log",
    # Several bundles are read side by side as it is.
    threads: lambda wildcards: 4 if wildcards.key == "tor.fetch" or not inventory.tor[1:] else 1
    resources:
        mem_mb=planned.memory_mb(1000, thread_mb=1000),
    params:
        code=code_version.of_steps("read_tor_file"),
    shell:
        step("read_tor_file {wildcards.key} {threads}")


rule model_tor_paths:
    input:
        parsed=inventory.parsed,
    output:
        directory(layout.TOR_TABLES),
    log:
        layout.LOGS / "model_tor_paths.log",
    threads: 2
    resources:
        mem_mb=2000,
    params:
        settings=settings.tor.model_dump(exclude={"fetch", "lab"}),
        code=code_version.of_steps("model_tor_paths"),
    shell:
        step("model_tor_paths {threads}")
