# What only the report needs from the inputs: the packets of the flows that it draws, and hashes.
#
# This reads the inputs again, so a run that stops at the database does without it.

from flowfit.run.steps import details


rule gather_details:
    input:
        CAPTURE_JOBS,
        layout.INVENTORY,
        tables=list(STAGE_TABLES),
    output:
        directory(layout.DETAILS),
    log:
        layout.LOGS / "gather_details.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        largest=plan.config.report.detailed_flows,
        flow_ids=str(plan.config.report.flow_ids),
        code=code_version("engine", "analysis/sketches.py", "run/steps/details.py"),
    shell:
        "{STEP:q} details.gather_details {params.largest} {params.flow_ids:q} {input.tables:q} 2> {log}"


if "no_report" not in config or details.are_current():
    STAGE_TABLES += rules.gather_details.output
