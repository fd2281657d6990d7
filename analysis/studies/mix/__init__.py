"""The study of TCP through mixes."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.mix import degradation, paths, remedies, thresholds

STUDY = Study(
    title="TCP through mixes",
    paper="Fu et al., “TCP Performance in Flow-Based Mix Networks: Modeling and Analysis”",
    introduction=(
        "A mix is a relay that hides who talks to whom by delaying packets and sending them on in "
        "another order. A stop-and-go mix holds each packet for a random time. A timed mix "
        "collects packets and flushes them, shuffled, at fixed intervals. TCP Reno takes a packet "
        "for lost after a number of duplicate ACKs, called dupthresh and normally 3, and then "
        "halves its congestion window (cwnd). Behind a mix that happens all the time, so cwnd "
        "stays small on any link. The paper derives the mean of cwnd's peaks, and proposes a "
        "higher dupthresh as the cure. It also tries RR-TCP, a sender that adapts its dupthresh to "
        "the reordering that it sees."
        "\n\n"
        "One Reno flow sends 512-byte packets over 10 Mbit/s links whose queues never drop, "
        "through a stop-and-go mix that holds data and ACKs for 5 ms on average. The paper gives "
        "no link delays. A round-trip time (RTT) of 50 ms gives its cwnd, and its throughput "
        "implies 210 ms, so both are tried. Those include the mix's 10 ms, and name the two "
        "paths even where there is no mix or a timed one. Nor does the paper give the number of "
        "its background sessions, which are other TCP flows through the same mix, or the timed "
        "mix's interval. Unless a claim says otherwise, its first value is "
        "for an RTT of 50 ms, no background sessions and, for a timed mix, a flush every 50 ms."
        "\n\n"
        "Long-run means are the simulator's own counts, as the paper's are those of ns-2. Whatever "
        "changes over time is read from the runs' captures by flowfit's analyser. The model "
        "column has the paper's formulas, unless it says otherwise. The figures also show "
        "flowfit's own model, which takes account of the mix's delay and the packets' spacing."
    ),
    experiments=[
        degradation.no_mix,
        degradation.one_mix,
        paths.background_sessions,
        paths.bandwidth,
        paths.many_mixes,
        thresholds.dupthresh,
        remedies.order_within_flows,
        remedies.adaptive_dupthresh,
        remedies.real_loss,
    ],
)
