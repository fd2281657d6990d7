# The config's live captures. Like a lab's recordings, their files are no job's output.

from flowfit.base.sections import version_of


rule capture_live:
    output:
        layout.CAPTURES / "live.{name}/flows.parquet",
    log:
        layout.LOGS / "capture_live/{name}.log",
    priority: 10
    # It belongs on the machine that has the interface, and should start first.
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        request=lambda wildcards: version_of(plan.config.capture[wildcards.name]),
        packets=plan.config.packets,
        code=code_version("engine", "run/steps/live.py"),
    shell:
        "{STEP:q} live.capture_live {wildcards.name} {params.request} 2> {log}"


ruleorder: capture_live > extract_capture


CAPTURE_JOBS += expand(rules.capture_live.output, name=plan.config.capture)
