# One set of content and figures, drawn from the database, in two forms.


rule compose_report:
    input:
        database=layout.BUILT / layout.DATABASE,
        request=layout.REQUESTS / layout.FIGURES,
    output:
        content=layout.CONTENT,
        figures=directory(layout.BUILT / layout.FIGURES),
    log:
        layout.LOGS / "compose_report.log",
    threads: 4
    resources:
        mem_mb=planned.memory_mb(1000, thread_mb=300),
    params:
        style=code_version.of_files(settings.figures.files),
        code=code_version.of_steps("compose_report"),
    shell:
        step("compose_report {threads}")


rule write_html:
    input:
        content=layout.CONTENT,
        figures=layout.BUILT / layout.FIGURES,
        request=layout.REQUESTS / layout.HTML_REPORT,
    output:
        layout.BUILT / layout.HTML_REPORT,
    log:
        layout.LOGS / "write_html.log",
    threads: 1
    resources:
        mem_mb=500,
    params:
        code=code_version.of_steps("write_html"),
    shell:
        step("write_html")


rule write_pdf:
    input:
        content=layout.CONTENT,
        figures=layout.BUILT / layout.FIGURES,
        request=layout.REQUESTS / layout.PDF_REPORT,
    output:
        layout.BUILT / layout.PDF_REPORT,
    log:
        layout.LOGS / "write_pdf.log",
    threads: 1
    resources:
        mem_mb=1000,
    params:
        code=code_version.of_steps("write_pdf"),
    shell:
        step("write_pdf")
