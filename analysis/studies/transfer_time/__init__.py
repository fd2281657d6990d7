"""The study of transfer times."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.transfer_time import acks, loss_models, validation, variance

STUDY = Study(
    title="The distribution of transfer times",
    paper="Mitzenmacher and Rajaraman, “Towards More Complete Models of TCP Latency and "
    "Throughput”",
    introduction=(
        "The paper models Reno round by round, and asks how the whole distribution of a transfer's "
        "time depends on the pattern of loss. A run of losses starts with the chance p, "
        "and goes on within its round with the chance q. That is p for Bernoulli loss, and 1 for "
        "Drop-Tail. It finds that one factor turns any of these distributions into another."
        "\n\n"
        "The model column is that round-based model. The simulated one is flowfit's packet "
        "simulator, in the place of the paper's ns: Reno with delayed ACKs, a window of at most 24 "
        "packets, an RTT of 100 ms and a first timeout of four RTTs. Most of the paper's figures "
        "come from its model, so those claims are judged on ours. Transfers have 1,024 packets "
        "unless a claim says otherwise."
    ),
    experiments=[
        validation.against_packets,
        loss_models.loss_models,
        acks.lost_acks,
        variance.variance,
    ],
)
