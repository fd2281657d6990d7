"""The study of tampered TCP."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.tampered import crowds, duel

STUDY = Study(
    title="Tampered TCP",
    paper="Maruyama, Hasegawa and Murata, “Is tampered-TCP really effective for getting higher "
    "throughput in the Internet?”",
    introduction=(
        "TCP Reno adds one segment to its congestion window each round trip, and keeps half of "
        "the window after a loss. A tampered sender is one that its user has made greedier: it "
        "adds alpha segments, and keeps the share beta. The throughput ratio is a tampered flow's "
        "throughput over a Reno flow's, so tampering pays if the ratio is above 1. The paper finds "
        "that from an alpha of 3 the sender loses so many packets at once that it times out, and "
        "gains nothing."
        "\n\n"
        "The flows share one link for a minute, at a round-trip time (RTT) of 40 ms. Its drop-tail "
        "buffer holds twice the bandwidth-delay product. Alpha goes from 1 to 20 and beta from 0.5 "
        "to 1. No flow has selective acknowledgments (SACK) unless a claim says so."
        "\n\n"
        "A claim's first value is for senders as the paper's analysis describes them: they may "
        "fast-retransmit twice in a window, and a timeout sets the slow-start threshold to beta "
        "times the window. Their retransmission timeout is at least 1 s. The paper does not give "
        "its settings of ns-2, so three others are tried: one fast retransmit a window, which is "
        "ns-2's default; halving at timeouts, as an unchanged ns-2 does whatever beta is; and "
        "modern timers, with a timeout of at least 0.2 s and limited transmit (RFC 3042). The "
        "model column is the paper's model plus the wait for each timeout, which it leaves out."
    ),
    experiments=[
        duel.one_rival,
        duel.losses,
        crowds.ten_rivals,
        crowds.many_tampered,
        crowds.with_sack,
    ],
)
