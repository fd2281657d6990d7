"""The papers' main claims, tried on the kernel of today."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.linux import gateways, mixes, transfers

STUDY = Study(
    title="The papers on today's Linux",
    paper="three of the papers, on today's Linux",
    introduction=(
        "The papers simulated or measured the TCP of 2007 and before. Here flowfit's lab runs "
        "their main experiments on a real Linux kernel, through an emulated path, and the "
        "simulator runs the same scenarios. A verdict says whether a paper's finding carries over "
        "to a sender of today. One that fails is no error of the paper, which never tried that "
        "sender."
        "\n\n"
        "Classic Reno is as near as Linux comes to the papers' senders. It has no selective ACKs "
        "(SACK) or timestamps, starts with a window of one packet, and retransmits after a fixed "
        "number of duplicate ACKs (the dupthresh), though it recovers as NewReno does. The other "
        "senders have Linux's defaults, with SACK, timestamps and RACK, which detects loss by time "
        "and so tolerates reordering. CUBIC is Linux's usual congestion control, and BBR sends at "
        "the rate that it measures. The models are of classic Reno."
        "\n\n"
        "A mix is an anonymising relay that delays each packet by a random time, and so reorders "
        "them. PFQ, TCR and PostACK are three ways for a gateway to hold a flow to a rate. "
        "Per-flow queuing (PFQ) queues its data. TCP rate control (TCR) spaces out its ACKs and "
        "lowers the window in them. PostACK queues its ACKs, and releases them by a timer or, in "
        "the scalable version, by round robin."
        "\n\n"
        "Each figure says where it was recorded. The config's key lab.study records it afresh, on "
        "the machine that makes the report."
    ),
    experiments=[
        mixes.collapse,
        gateways.buffer,
        gateways.wan_loss,
        transfers.spread,
        gateways.speed,
    ],
    reads_inputs=True,
)
