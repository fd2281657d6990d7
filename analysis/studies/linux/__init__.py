"""The papers' main claims, tried on the kernel of today."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.linux import gateways, mixes, transfers

STUDY = Study(
    title="The papers on today's Linux",
    paper="three of the papers, on today's Linux",
    introduction=(
        "The papers simulated or measured the TCP of 2007 and before. Here the lab runs their main "
        "experiments on a real kernel, and the simulator runs the same scenarios. Classic Reno is "
        "as near as Linux comes to theirs: no SACK or timestamps, a fixed dupthresh and an initial "
        "window of one, though it recovers as NewReno does. The other senders have Linux's "
        "defaults, with SACK, timestamps and RACK. The models are of classic Reno."
        "\n\n"
        "Each figure says where it was recorded. The config's key lab.study records it afresh, on "
        "the machine that makes the report."
    ),
    experiments=[mixes.collapse, gateways.buffer, gateways.wan_loss, transfers.spread],
    reads_inputs=True,
)
