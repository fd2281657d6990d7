"""The study of transfer times."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.transfer_time import acks, loss_models, validation, variance

STUDY = Study(
    title="The distribution of transfer times",
    paper="Mitzenmacher and Rajaraman, “Towards More Complete Models of TCP Latency and "
    "Throughput”",
    introduction=(
        "The paper models TCP Reno one round trip, or round, at a time. It asks how the "
        "distribution of a transfer's time depends on the pattern of loss. A packet is lost with "
        "the probability p, or with the probability q if the packet before it in the same round "
        "was lost. Under Bernoulli loss q equals p, so that losses are independent. Under "
        "Drop-Tail loss q is 1, so that the rest of the round is lost too. The paper finds that "
        "these distributions have one shape: dividing the times by a correction factor, which is "
        "the ratio of the means, turns one into another."
        "\n\n"
        "The model column is our implementation of that round-based model. Most of the paper's "
        "numbers come from its model, so those claims are judged on ours. The simulated column is "
        "flowfit's packet simulator, in place of the paper's ns: Reno with delayed ACKs, a window "
        "of at most 24 packets, an RTT of 100 ms and a first timeout of four RTTs. Transfers have "
        "1,024 packets unless a claim says otherwise. The Kolmogorov distance of two distributions "
        "is the largest gap between their CDFs."
    ),
    experiments=[
        validation.against_packets,
        loss_models.loss_models,
        acks.lost_acks,
        variance.variance,
    ],
)
