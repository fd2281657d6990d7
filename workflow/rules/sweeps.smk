# The config's sweeps, simulated in batches.
#
# A job that collects files lists them in a manifest, by their absolute paths. It is redone whenever
# they are to be read again, in case the results folder has been moved.


rule simulate_batch:
    output:
        truth=directory(layout.SWEEPS / "{key}"),
        manifest=layout.manifest("{key}"),
    log:
        layout.LOGS / "simulate_batch/{key}.log",
    wildcard_constraints:
        key=r"sweep\.[^/]+",
    threads: 1
    resources:
        mem_mb=1000,
    params:
        batch=lambda wildcards: planned.jobs.batches[wildcards.key].place,
        sweep=lambda wildcards: version_of(planned.jobs.batches[wildcards.key].sweep),
        packets=settings.packets,
        code=code_version.of_steps("simulate_batch", "extract_capture"),
    shell:
        step("simulate_batch {wildcards.key} {params.batch}")
