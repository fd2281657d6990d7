# Scenarios on the kernel's own TCP, and the truth of the runs among the inputs.
#
# A recording cannot be made again, so it is no job's output, which Snakemake would delete. A job
# that is redone finds its recordings, and makes only those that are missing.

from flowfit.run.steps.lab import FOLDER as LAB
from flowfit.run.steps.runs import FOLDER as GIVEN_RUNS, given_runs


rule record_in_lab:
    output:
        directory(LAB / "{key}"),
    log:
        layout.LOGS / "record_in_lab/{key}.log",
    wildcard_constraints:
        key=r"lab[.-][^/]+",
    # Other jobs would disturb the timing.
    threads: workflow.cores
    resources:
        mem_mb=2000,
    params:
        sweep=lambda wildcards: plan.lab_jobs[wildcards.key].version,
        attempts=plan.config.lab.attempts,
        packets=plan.config.packets,
        code=code_version("engine", "run/steps/lab.py", "run/steps/runs.py"),
    shell:
        "{STEP:q} lab.record_sweep {wildcards.key} {params.sweep} 2> {log}"


rule read_given_runs:
    input:
        layout.INVENTORY,
    output:
        directory(GIVEN_RUNS),
    log:
        layout.LOGS / "read_given_runs.log",
    threads: 1
    resources:
        mem_mb=500,
    params:
        packets=plan.config.packets,
        code=code_version("run/steps/runs.py"),
    shell:
        "{STEP:q} runs.read_given_runs {params.packets} 2> {log}"


STAGE_TABLES += [LAB / key for key in plan.lab_jobs]
CAPTURE_JOBS += [LAB / key for key in plan.lab_jobs if key in plan.collected_captures]
if given_runs():
    STAGE_TABLES += rules.read_given_runs.output
