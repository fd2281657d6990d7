# Scenarios on the kernel's own TCP, and the truth of the runs among the inputs.
#
# A recording cannot be made again, so it is no job's output, which Snakemake would delete. A job
# that is redone finds its recordings, and makes only those that are missing.


rule record_in_lab:
    output:
        truth=directory(layout.LAB / "{key}"),
        manifest=layout.manifest("{key}"),
    log:
        layout.LOGS / "record_in_lab/{key}.log",
    wildcard_constraints:
        key=r"lab[.-][^/]+",
    # Other jobs would disturb the timing.
    threads: workflow.cores
    resources:
        mem_mb=2000,
    params:
        sweep=lambda wildcards: planned.jobs.lab[wildcards.key].version,
        attempts=settings.lab.attempts,
        packets=settings.packets,
        code=code_version.of_steps("record_in_lab", "extract_capture"),
    shell:
        step("record_in_lab {wildcards.key}")


rule read_given_runs:
    input:
        inventory=layout.INVENTORY,
    output:
        directory(layout.GIVEN_RUNS),
    log:
        layout.LOGS / "read_given_runs.log",
    threads: 1
    resources:
        mem_mb=500,
    params:
        packets=settings.packets,
        code=code_version.of_steps("read_given_runs"),
    shell:
        step("read_given_runs {params.packets}")
