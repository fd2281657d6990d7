# All tables in one DuckDB file.

MORE_TABLES = [*planned.details, *planned.study_folders]


rule build_database:
    input:
        tables=[*inventory.folders, *MORE_TABLES],
        manifests=inventory.manifests,
        inventory=layout.INVENTORY,
        config=layout.CONFIG,
        request=layout.REQUESTS / layout.DATABASE,
    output:
        layout.BUILT / layout.DATABASE,
    log:
        layout.LOGS / "build_database.log",
    threads: 2
    resources:
        mem_mb=2000,
    params:
        more_tables=list(map(str, MORE_TABLES)),
        key=planned.jobs.key_fingerprint,
        code=code_version.of_steps("build_database"),
    shell:
        step("build_database {params.more_tables:q}")
