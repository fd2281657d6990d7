# The papers' studies. Each experiment of each study in analysis/studies is one job.

from flowfit.run.steps.studies import FOLDER, StudyJobs

study_jobs = StudyJobs.of(plan.config, input_tables=list(STAGE_TABLES))


rule describe_studies:
    output:
        FOLDER / "studies.parquet",
    log:
        layout.LOGS / "describe_studies.log",
    threads: 1
    resources:
        mem_mb=500,
    params:
        names=list(study_jobs.studies),
        settings=[plan.config.studies.scale, plan.config.studies.seed],
        code=code_version("analysis/studies"),
    shell:
        "{STEP:q} studies.describe_studies {params.settings} {params.names} 2> {log}"


rule run_experiment:
    input:
        lambda wildcards: study_jobs.inputs_of(wildcards.study),
    output:
        claims=FOLDER / "{study}/{experiment}/claims.parquet",
        panels=FOLDER / "{study}/{experiment}/study_panels.parquet",
        points=FOLDER / "{study}/{experiment}/study_points.parquet",
    log:
        layout.LOGS / "run_experiment/{study}.{experiment}.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=[plan.config.studies.scale, plan.config.studies.seed],
        code=code_version("analysis/studies", "models", "analysis", "collectors", "engine"),
    shell:
        "{STEP:q} studies.run_experiment {params.settings} {wildcards.study} "
        "{wildcards.experiment} {input:q} 2> {log}"


if study_jobs.studies:
    STAGE_TABLES += rules.describe_studies.output
    STAGE_TABLES += expand(rules.run_experiment.output, zip, **study_jobs.wildcards())
