# The config's sweeps, simulated in batches. One that keeps its captures also analyses them.

from flowfit.run.steps.sweeps import FOLDER as SWEEPS


rule simulate_batch:
    output:
        directory(SWEEPS / "{key}"),
    log:
        layout.LOGS / "simulate_batch/{key}.log",
    wildcard_constraints:
        key=r"sweep\.[^/]+",
    threads: 1
    resources:
        mem_mb=1000,
    params:
        batch=lambda wildcards: plan.batches[wildcards.key].arguments,
        packets=plan.config.packets,
        code=code_version("engine", "collectors", "run/steps/sweeps.py"),
    shell:
        "{STEP:q} sweeps.simulate_batch {params.batch} 2> {log}"


STAGE_TABLES += [SWEEPS / key for key in plan.batches]
CAPTURE_JOBS += [SWEEPS / key for key in plan.batches if key in plan.collected_captures]
