"""The study of rate shaping at an edge gateway."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.shaping import appendices, classes, flows, losses, queues, summaries

STUDY = Study(
    title="Rate shaping at a gateway",
    paper="Wei, Tsao and Lin, “Assessing and Improving TCP Rate Shaping over Edge Gateways”",
    introduction=(
        "A gateway between a LAN and the wide-area network (WAN) sorts TCP flows into classes, and "
        "holds each class to a rate. Class-based queuing (CBQ) keeps a class's data in one shared "
        "queue, and per-flow queuing (PFQ) gives each flow its own. TCP rate control (TCR) slows "
        "the senders instead: it spaces out their ACKs, and lowers the window in them to the "
        "flow's pipe, which is its rate times the WAN's round trip. The paper's own scheme, "
        "PostACK, postpones ACKs and leaves the window alone, so that small ACKs wait in place of "
        "large data packets. Plain PostACK releases them by a timer, and the scalable PostACK "
        "whenever a round robin gives the flow its turn. The paper finds that PostACK saves buffer "
        "as TCR does, and loses less goodput (data delivered, not counting retransmissions) when "
        "the WAN drops packets."
        "\n\n"
        "The paper measured gateways and senders on Linux 2.2. Here both are simulated, and the "
        "gateways are written from the paper's description, so a claim that fails may have held "
        "for its authors' programs. The senders have selective ACKs (SACK), a retransmission "
        "timeout of at least 0.2 s and a receiver's window of 32 KB. Unless a figure says "
        "otherwise, the WAN's round trip is 50 ms and packets have 1,500 bytes. A KB is 1,000 "
        "bytes. The model is that of the paper's Appendix C, with its misprints corrected. The "
        "paper's 750 Mbit/s is tested with real packets, in the study of today's Linux."
    ),
    experiments=[
        queues.buffer,
        queues.latency,
        losses.wan_loss,
        flows.fairness,
        losses.tiny_windows,
        losses.long_path,
        appendices.model_check,
        appendices.windows,
        classes.borrowing,
        summaries.comparison,
        summaries.packet_cost,
    ],
)
