# The papers' studies. Each experiment of each study in analysis/studies is one job.


rule describe_studies:
    output:
        directory(layout.STUDIES / "described"),
    log:
        layout.LOGS / "describe_studies.log",
    threads: 1
    resources:
        mem_mb=500,
    params:
        names=planned.jobs.study_names,
        settings=[settings.studies.scale, settings.studies.seed],
        studies=[code_version.of_study(name) for name in planned.jobs.study_names],
        code=code_version.of_steps("describe_studies"),
    shell:
        step("describe_studies {params.settings} {params.names}")


rule run_experiment:
    input:
        tables=lambda wildcards: planned.inputs_of_study(wildcards.study),
    output:
        directory(layout.STUDIES / "{study}/{experiment}"),
    log:
        layout.LOGS / "run_experiment/{study}.{experiment}.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=[settings.studies.scale, settings.studies.seed],
        study=lambda wildcards: code_version.of_study(wildcards.study),
        code=code_version.of_steps("run_experiment"),
    shell:
        step("run_experiment {params.settings} {wildcards.study} {wildcards.experiment}")
