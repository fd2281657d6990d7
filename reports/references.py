"""The papers that the report can cite, and their numbering."""

import re
from collections.abc import Iterable, Iterator

from flowfit.reports.content import Block, Figure, Paragraph, Table

#: Each by the name that the report's text calls it.
PAPERS = {
    "Mathis": "Mathis, Semke, Mahdavi and Ott, “The Macroscopic Behavior of the TCP Congestion "
    "Avoidance Algorithm”",
    "PFTK": "Padhye, Firoiu, Towsley and Kurose, “Modeling TCP Throughput: A Simple Model and its "
    "Empirical Validation”",
    "RFC 9438": "RFC 9438, “CUBIC for Fast and Long-Distance Networks”",
    "Cardwell": "Cardwell, Savage and Anderson, “Modeling TCP Latency”",
    "Fu et al.": "Fu et al., “TCP Performance in Flow-Based Mix Networks: Modeling and Analysis”",
    "Maruyama": "Maruyama, Hasegawa and Murata, “Is tampered-TCP really effective for getting "
    "higher throughput in the Internet?”",
    "Mitzenmacher": "Mitzenmacher and Rajaraman, “Towards More Complete Models of TCP Latency and "
    "Throughput”",
    "Pries": "Pries, Yu, Graham and Fu, “On Performance Bottleneck of Anonymous Communication "
    "Networks”",
    "Wei": "Wei, Tsao and Lin, “Assessing and Improving TCP Rate Shaping over Edge Gateways”",
    "CBQ": "Floyd and Jacobson, “Link-sharing and Resource Management Models for Packet Networks”",
    "DRR": "Shreedhar and Varghese, “Efficient Fair Queuing Using Deficit Round Robin”",
    "Jain's index": "Jain, Chiu and Hawe, “A Quantitative Measure of Fairness and Discrimination "
    "for Resource Allocation in Shared Computer Systems”",
    "RR-TCP": "Zhang, Karp, Floyd and Peterson, “RR-TCP: A Reordering-Robust TCP with DSACK”",
    "Ting": "Cangialosi, Levin and Spring, “Ting: Measuring and Exploiting Latencies Between All "
    "Tor Nodes”",
}


class Citations:
    """Numbers the papers in the order in which they are cited."""

    def __init__(self) -> None:
        self.papers: dict[str, str] = {}

    def __call__(self, paper: str) -> str:
        self.papers.setdefault(_title(paper), paper)
        return f"[{list(self.papers).index(_title(paper)) + 1}]"

    def missing_from(self, blocks: Iterable[Block]) -> list[str]:
        """The names in PAPERS that the blocks use, and that have not been cited."""
        text = "\n".join(text for block in blocks for text in _texts(block))
        return [
            name
            for name, paper in PAPERS.items()
            if _title(paper) not in self.papers
            and name in text
            and re.search(rf"\b{re.escape(name)}(?!\w)", text)
        ]


def _title(paper: str) -> str:
    return paper.partition("“")[2].lower() or paper


def _texts(block: Block) -> Iterator[str]:
    if isinstance(block, Paragraph):
        yield block.text
    elif isinstance(block, Figure | Table):
        yield block.caption
    if isinstance(block, Table):
        yield from map(" ".join, block.rows)
