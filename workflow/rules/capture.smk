# The config's live captures. Like a lab's recordings, their files are no job's output.


rule capture_live:
    output:
        manifest=layout.manifest("live.{name}"),
    log:
        layout.LOGS / "capture_live/{name}.log",
    priority: 10
    # It belongs on the machine that has the interface, and should start first.
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        request=lambda wildcards: version_of(settings.capture[wildcards.name]),
        packets=settings.packets,
        code=code_version.of_steps("capture_live", "extract_capture"),
    shell:
        step("capture_live {wildcards.name} {params.request}")
