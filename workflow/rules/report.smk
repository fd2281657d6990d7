# One set of content and figures, drawn from the database, in two forms.


rule compose_report:
    input:
        database=layout.DATABASE,
    output:
        # The old content lists the figures that may have to be removed.
        content=update(layout.CONTENT),
    log:
        layout.LOGS / "compose_report.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        code=code_version("reports", "base"),
    shell:
        "{STEP:q} report.compose_report 2> {log}"


rule write_html:
    input:
        content=layout.CONTENT,
    output:
        update(layout.HTML_REPORT),
    log:
        layout.LOGS / "write_html.log",
    threads: 1
    resources:
        mem_mb=500,
    shell:
        "{STEP:q} report.write_html 2> {log}"


rule write_pdf:
    input:
        content=layout.CONTENT,
    output:
        update(layout.PDF_REPORT),
    log:
        layout.LOGS / "write_pdf.log",
    threads: 1
    resources:
        mem_mb=1000,
    shell:
        "{STEP:q} report.write_pdf 2> {log}"
