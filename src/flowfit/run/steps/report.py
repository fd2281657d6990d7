"""The jobs that make the report."""

from flowfit.run import layout


def compose_report() -> None:
    from flowfit.reports import compose

    compose.compose(layout.DATABASE, layout.FIGURES, layout.CONTENT)


def write_html() -> None:
    from flowfit.reports import html

    html.write(layout.CONTENT, layout.FIGURES, layout.HTML_REPORT)


def write_pdf() -> None:
    from flowfit.reports import pdf

    pdf.write(layout.CONTENT, layout.FIGURES, layout.PDF_REPORT)
