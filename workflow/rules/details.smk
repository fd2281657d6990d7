# What only the report needs from the inputs: the packets of the flows that it draws, and hashes.


rule gather_details:
    input:
        tables=inventory.folders,
        manifests=inventory.manifests,
        inventory=layout.INVENTORY,
    output:
        directory(layout.DETAILS),
    log:
        layout.LOGS / "gather_details.log",
    threads: 2
    resources:
        mem_mb=planned.memory_mb(1500, flow_bytes=200),
    params:
        slowest=settings.report.detailed_flows,
        flow_ids=str(settings.report.flow_ids),
        code=code_version.of_steps("gather_details"),
    shell:
        step("gather_details {params.slowest} {params.flow_ids:q}")
