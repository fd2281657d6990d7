"""The study of TCP through mixes."""

from flowfit.analysis.studies.framework.study import Study
from flowfit.analysis.studies.mix import degradation, remedies

STUDY = Study(
    title="TCP through mixes",
    paper="Fu et al., “TCP Performance in Flow-Based Mix Networks: Modeling and Analysis”",
    introduction=(
        "A mix reorders packets, Reno takes that for loss, and its window stays small on any link. "
        "The paper derives the mean peak W of the window, and proposes a higher dupthresh."
        "\n\n"
        "One Reno flow sends 512-byte packets over 10 Mbit/s links, through a stop-and-go mix that "
        "holds data and ACKs for 5 ms on average. The paper gives no link delays. An RTT of 50 ms "
        "gives its window, and its throughput implies 210 ms, so both are tried. Each simulated "
        "value is read from the run's captures by the analyser, which sees whole segments, and so "
        "half a segment less than the sender's own cwnd. The model column has the paper's "
        "formulas, unless it says otherwise. flowfit's own model also takes the mix's delay and "
        "the packets' spacing."
    ),
    experiments=[
        degradation.no_mix,
        degradation.one_mix,
        degradation.bandwidth,
        degradation.many_mixes,
        remedies.dupthresh,
        remedies.timed_mix,
        remedies.adaptive_dupthresh,
        remedies.real_loss,
    ],
)
