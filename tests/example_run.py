"""A run on the examples, with names that hold the syntax of HTML, Typst, SQL and spreadsheets."""

import csv
import html
import re
import shutil

from product import EXAMPLES, call
from pypdf import PdfReader

HOSTILE = """<img src=x> #panic() $x$ '; drop--"""
NICKNAME = "</script><i>#panic()';--"
CONFIG = """inputs: in
samples: samples.csv
report: {title: '=1+1 <b>*Mine*', detailed_flows: 2}
tor: {circuits_per_relay: [1]}
sweeps:
  slow:
    scenario: {duration_s: 5, forward: [{link: {rate_bps: 1000000, delay_s: 0.01}}]}
    vary: {"forward[0].link.rate_bps": [1000000, 2000000]}
    seeds: 2
"""


def make(folder):
    (folder / "in").mkdir(parents=True)
    for path in [*EXAMPLES.glob("*.pcapng.xz"), EXAMPLES / "synthetic-consensus.xz"]:
        shutil.copy(path, folder / "in" / (HOSTILE if "full-queue" in path.name else path.name))
    captures = sorted(path for path in (folder / "in").iterdir() if "consensus" not in path.name)
    with (folder / "samples.csv").open("w") as sheet:
        labels = zip(captures, [HOSTILE, "=cmd|$x_1^"] * 2, strict=True)
        csv.writer(sheet).writerows([("capture", "site"), *labels])
    (folder / "config.yaml").write_text(CONFIG)
    call("run", "--config", "config.yaml", "-o", "made [here] {x}*", cwd=folder)
    return folder / "made [here] {x}*"


def texts_of_page(page):
    return html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page))


def texts(results):
    """The words of the HTML and of the PDF."""
    page = texts_of_page((results / "report.html").read_text())
    pages = " ".join(page.extract_text() for page in PdfReader(results / "report.pdf").pages)
    forms = (page, pages.replace("\N{ZERO WIDTH SPACE}", ""))
    return [" ".join(text.split()) for text in forms]
