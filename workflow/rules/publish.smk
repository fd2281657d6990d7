# The database and the reports under their published names, for a workflow that asks for them so.
#
# The jobs that build them publish them too, so flowfit's own runs do without this rule. Snakemake
# deletes a job's output first, which would leave the name missing for a moment.


rule publish_product:
    input:
        built=layout.BUILT / "{product}",
    output:
        "{product}",
    log:
        layout.LOGS / "publish_product/{product}.log",
    wildcard_constraints:
        product=r"flowfit\.duckdb|report\.html|report\.pdf",
    # Snakemake touches the output, which must not make it newer than the report.
    priority: 10
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
    shell:
        step("publish_product {wildcards.product}")
