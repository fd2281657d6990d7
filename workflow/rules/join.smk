# The transfers that were captured at several points, and the legs between those.


rule join_captures:
    input:
        extracted=inventory.extracted,
        manifests=[layout.manifest(key) for key in inventory.captures],
    output:
        directory(layout.JOINED),
    log:
        layout.LOGS / "join_captures.log",
    threads: 4
    resources:
        mem_mb=planned.memory_mb(1500, thread_mb=250, flow_bytes=800),
    params:
        rotated=settings.rotated,
        code=code_version.of_steps("join_captures"),
    shell:
        step("join_captures {params.rotated} {threads}")
