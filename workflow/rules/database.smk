# All tables in one DuckDB file.


rule build_database:
    input:
        captures=expand(rules.extract_capture.output.inputs, key=plan.captures),
        tables=STAGE_TABLES,
        inventory=layout.INVENTORY,
        config=layout.CONFIG,
    output:
        # update() keeps Snakemake from deleting the last good file before the job starts.
        update(layout.DATABASE),
    log:
        layout.LOGS / "build_database.log",
    threads: 2
    resources:
        mem_mb=2000,
    params:
        key=plan.key_fingerprint,
        code=code_version("analysis"),
    shell:
        "{STEP:q} database.build_database {input.tables:q} 2> {log}"
