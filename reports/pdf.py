"""The report as a PDF, typeset by Typst."""

from pathlib import Path

import typst

from flowfit.base import files


def write(content: Path, figures: Path, path: Path) -> None:
    template = (Path(__file__).with_name("templates") / "report.typ").read_bytes()
    # The content goes in as data, so nothing in it is ever read as Typst.
    inputs = {"content": content.read_text(encoding="utf-8"), "figures": f"/{figures.name}"}
    pdf = typst.Compiler(root=figures.parent, sys_inputs=inputs).compile(template, format="pdf")
    assert isinstance(pdf, bytes), "only images come as one file a page"
    with files.replacing(path) as draft:
        draft.write_bytes(pdf)
