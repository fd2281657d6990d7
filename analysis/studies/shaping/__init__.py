"""The study of rate shaping at an edge gateway."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.shaping import losses, sharing

STUDY = Study(
    title="Rate shaping at a gateway",
    paper="Wei, Tsao and Lin, “Assessing and Improving TCP Rate Shaping over Edge Gateways”",
    introduction=(
        "A gateway can hold TCP flows to a rate by queuing their data, in one queue for the class "
        "(CBQ) or one for each flow (PFQ). It can also clamp their windows and pace their ACKs "
        "(TCR), or queue the ACKs instead of the data (PostACK, with a timer or over round robin). "
        "The paper finds that PostACK saves the buffer as TCR does, and suffers less from loss."
        "\n\n"
        "The paper measured Linux 2.2. The simulated senders follow it, with SACK, a least RTO of "
        "0.2 s and a receiver's window of 32 KB. The WAN's round trip is 50 ms, packets have 1,500 "
        "bytes, and a KB is 1,000 bytes. The model is that of its Appendix C, corrected."
    ),
    experiments=[
        sharing.buffer,
        losses.wan_loss,
        sharing.fairness,
        losses.tiny_windows,
        losses.model_check,
        sharing.borrowing,
        sharing.packet_cost,
    ],
)
