"""Traffic that is not in the capture takes the link: there is a queue that is not the flow's."""

import math

from flowfit.analysis.diagnosis import savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import SENDING, STALLED, Floats
from flowfit.analysis.diagnosis.path import link
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

#: Another's queue counts from this share of the RTT. Batches can add a delay, but none that rises
#: to its longest at the losses.
LEAST_QUEUE = 1 / 16
#: Without losses to go by, it must stand for this share of the time.
STANDS = 0.4
#: With no timing of it at all: others' packets come between the flow's, so that its data arrives
#: in clumps, and not smoothly as over an idle link.
CLUMPED = 0.55


def _sign(side: Side) -> str | None:
    path, flow = side.path, side.flow
    delay, busy_s = path.delay, flow.busy_s
    usual_s = statistics.median(delay.standing_s, busy_s)
    at_drops_s = statistics.median(path.at_episodes(delay.at_drops_s))
    has_link = path.link.rate_bps is not None
    if math.isfinite(usual_s):
        low_s, high_s = statistics.quantiles(delay.standing_s, busy_s, 0.1, 0.9)
        least_s = max(LEAST_QUEUE * path.rtt_s, 1.5 * delay.resolution_s)
        (longest_s,) = statistics.quantiles(delay.forward_s, busy_s, 0.9)
        if (
            len(path.episodes) >= 2
            and at_drops_s >= max(least_s, 0.85 * longest_s)
            and high_s >= least_s
        ):
            return "drops"
        stands = delay.standing_s >= max(
            least_s, link.STANDING * path.rtt_s, 0 if has_link else 2 * link.BATCH_DELAY_S
        )
        return "queue" if busy_s[stands].sum() >= STANDS * busy_s.sum() else None
    if len(path.episodes) < 2 or not has_link:
        return None
    return (
        "drops"
        if at_drops_s >= link.LEAST_HIDDEN_QUEUE * path.rtt_s
        else "clumps"
        if path.spacing.evenness < CLUMPED and path.spacing.train_segments < 10
        else None
    )


def claim(side: Side) -> Floats | None:
    if len(side.flow.busy_s) < 4 or not _sign(side):
        return None
    reductions = side.flow.reductions
    is_open = ~side.path.after(reductions.is_spurious & ~reductions.is_timeout) & ~(
        side.flow.is_opening & ~side.path.link.has_queue
    )
    return side.cap(CAUSE.name, CAUSE.limited_by, side.take((*SENDING, *STALLED), is_open))


def explain(side: Side, taken_s: Floats) -> Explanation:
    path, sign = side.path, _sign(side)
    got = f"the flow got only {units.rate(side.rate_in(taken_s))}"
    if rate := path.link.rate_bps:
        got += f" of a link that carries {units.rate(rate.value)}"
    frames = wording.first_drops(side) or side.frames_of(taken_s)
    if sign == "clumps":
        said = f"Its data came in clumps with long gaps between them, as when others' packets share a queue, and {got}."
        doubt = "Random loss could do the same. A capture at the sender would show whether there is a queue."
        return Explanation(said, frames, "uncertain", doubt)
    if sign == "drops":
        wait = units.duration(statistics.median(path.at_episodes(path.delay.at_drops_s)))
        said = f"The {side.role} {wording.loss(side)} when a queue was at its longest, adding {wait} or more"
    else:
        said = f"A queue added {units.duration(statistics.median(path.delay.forward_s, taken_s))} to the RTT"
    if rate:
        return Explanation(
            f"{said}, while {got}. Other traffic must have filled it.", frames, "inferred"
        )
    doubt = "A wireless link that stalls or changes its rate looks the same. A capture of all traffic on the link would tell."
    return Explanation(
        f"{said}, although its own data did not flow steadily, and {got}.",
        frames,
        "uncertain",
        doubt,
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = "Find the other traffic on the slowest link, and move or limit it. Several connections in parallel would get a larger share."
    return [
        Remedy(
            "remove_cross_traffic",
            "remove the other traffic",
            how,
            savings.lifted(side, CAUSE.name, taken_s),
        )
    ]


CAUSE = Cause("cross_traffic", "bottleneck", SENDING, claim, explain, remedies)
