# Each bundle of captures becomes a folder of tables.
#
# A bundle's key is made from its files' paths, sizes and times, so a changed file is a new job.


rule extract_capture:
    input:
        manifest=layout.manifest("{key}"),
    output:
        directory(layout.CAPTURES / "{key}"),
    log:
        layout.LOGS / "extract_capture/{key}.log",
    threads:
        lambda wildcards: max(
            inventory.captures[wildcards.key], inventory.cores_for(wildcards.key, workflow.cores)
        )
    resources:
        mem_mb=1500,
    params:
        packets=settings.packets,
        rotated=settings.rotated,
        code=code_version.of_steps("extract_capture"),
    shell:
        step("extract_capture {wildcards.key} {params.packets} {params.rotated} {threads}")
