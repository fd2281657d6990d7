# The models, fitted to what was extracted: limits, parameters, predictions, remedies and groups.


rule fit_flows:
    input:
        extracted=layout.CAPTURES / "{key}",
        # Any new capture changes this, so `refit_flows` redoes the few bundles that it affects.
        joined=ancient(layout.JOINED),
    output:
        directory(layout.FITTED / "{key}"),
    log:
        layout.LOGS / "fit_flows/{key}.log",
    threads: lambda wildcards: inventory.cores_for(wildcards.key, workflow.cores)
    resources:
        mem_mb=planned.memory_mb(0, thread_mb=1000, flow_bytes=300),
    params:
        bulk_min_bytes=settings.models.bulk_min_bytes,
        code=code_version.of_steps("fit_flows"),
    shell:
        step("fit_flows {wildcards.key} {params.bulk_min_bytes} {threads}")


rule refit_flows:
    input:
        fitted=inventory.fitted,
        joined=layout.JOINED,
    output:
        directory(layout.REFITTED),
    log:
        layout.LOGS / "refit_flows.log",
    threads: max([1, *(inventory.cores_for(key, workflow.cores) for key in inventory.captures)])
    resources:
        mem_mb=planned.memory_mb(0, thread_mb=1000, flow_bytes=300),
    params:
        bulk_min_bytes=settings.models.bulk_min_bytes,
        code=code_version.of_steps("refit_flows"),
    shell:
        step("refit_flows {params.bulk_min_bytes} {threads}")


rule choose_traffic:
    input:
        fitted=inventory.fitted,
        refitted=layout.REFITTED,
    output:
        layout.CHOSEN,
    log:
        layout.LOGS / "choose_traffic.log",
    threads: 1
    resources:
        mem_mb=planned.memory_mb(1000, flow_bytes=500),
    params:
        traffic=version_of(settings.traffic),
        code=code_version.of_steps("choose_traffic"),
    shell:
        step("choose_traffic")


rule fit_own_models:
    input:
        flows=inventory.of_flows,
    output:
        directory(layout.OWN_MODELS),
    log:
        layout.LOGS / "fit_own_models.log",
    threads: 1
    resources:
        mem_mb=planned.memory_mb(2000, flow_bytes=1000),
    params:
        models=code_version.of_own_models(settings.models.own),
        code=code_version.of_steps("fit_own_models"),
    shell:
        step("fit_own_models")


rule compare_groups:
    input:
        flows=inventory.of_flows,
        samples=layout.SAMPLES,
    output:
        directory(layout.GROUPS),
    log:
        layout.LOGS / "compare_groups.log",
    threads: 1
    resources:
        mem_mb=planned.memory_mb(2000, flow_bytes=500),
    params:
        compare=version_of(settings.compare),
        code=code_version.of_steps("compare_groups"),
    shell:
        step("compare_groups")
