"""Traffic that is not in the capture takes the link: there is a queue that is not the flow's."""

from flowfit.analysis.diagnosis import places, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.flow import FEW_INTERVALS
from flowfit.analysis.diagnosis.legs import QUEUES, Place
from flowfit.analysis.diagnosis.path.link import COVERED
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats
from flowfit.base import units

#: One loss may meet a queue by chance.
FEWEST_EPISODES = 2
#: At its highest, the part of the queue that does not drain is this share of that at the losses.
OUTLASTS = 0.4
#: Without losses to go by, a queue must stand for this share of the time and so many intervals.
STANDS, FEWEST_STANDING = 0.4, 5
#: With no timing of it at all: others' packets come between the flow's, so that its data arrives
#: in clumps, and not smoothly as over an idle link.
CLUMPED = 0.55
#: And in trains of fewer segments than an initial window, which leave much of the data out.
SHORT_TRAIN = 10


def _sign(side: Side) -> str | None:
    path, busy_s = side.path, side.flow.flowing_s
    has_losses = len(path.episodes) >= FEWEST_EPISODES
    # The flow's own bursts also make a queue, but one that drains between them.
    (longest_s,) = statistics.quantiles(path.delay.standing_s, busy_s, 0.9)
    is_others = longest_s >= OUTLASTS * statistics.median(path.at_episodes(path.delay.at_drops_s))
    if (
        has_losses
        and path.drops_met_a_queue
        and (is_others if path.delay.is_visible else path.link.rate_bps)
    ):
        return "drops"
    if path.delay.is_visible:
        stands = path.delay.stands
        return (
            "queue"
            if stands.sum() >= FEWEST_STANDING and side.flow.share_of(stands) >= STANDS
            else None
        )
    spacing = path.spacing
    is_parted = spacing.train_segments < SHORT_TRAIN and spacing.coverage < COVERED
    is_clumped = spacing.evenness < CLUMPED and is_parted
    return "clumps" if has_losses and path.link.rate_bps and is_clumped else None


def claim(side: Side) -> Floats | None:
    flow = side.flow
    if (
        len(flow.busy_s) < FEW_INTERVALS / 2
        or flow.share_of(side.path.link.is_full) > 1 / 2
        or not (sign := _sign(side))
        or flow.legs.overflowed(flow.loss_rate or 0)
    ):
        return None
    # Another cause, such as a delayed ACK, may have explained all the time that the queue stood.
    if sign == "queue" and not side.left(*SENDING, *STALLED)[side.path.delay.stands].any():
        return None
    side.are_losses_explained = True
    reductions = side.flow.reductions
    is_open = ~side.path.after(reductions.is_spurious & ~reductions.is_timeout) & ~(
        side.flow.is_opening & ~side.path.delay.stands
    )
    return side.cap(CAUSE.name, CAUSE.limited_by, side.take((*SENDING, *STALLED), is_open))


def explain(side: Side, taken_s: Floats) -> Explanation:
    path, sign = side.path, _sign(side)
    got = f"the flow got only {units.rate(side.rate_in(taken_s))}"
    if rate := path.link.rate_bps:
        got += f" of a link that carries {units.rate(rate.value)}"
    frames = wording.first_drops(side) or side.frames_of(taken_s)
    if sign == "clumps":
        said = (
            "The data arrived in clumps with long gaps between them, which suggests a queue shared"
            f" with other traffic, and {got}."
        )
        doubt = f"Random loss would look the same. {wording.AT_THE_SENDER}"
        return Explanation(said, frames, "uncertain", doubt)
    if sign == "drops":
        wait = units.duration(statistics.median(path.at_episodes(path.delay.at_drops_s)))
        said = (
            f"The {side.role} {wording.loss(side)} at moments when a queue was at its longest and"
            f" added {wait} or more to the RTT"
        )
    else:
        wait = units.duration(statistics.median(path.delay.standing_s, taken_s))
        said = f"A queue added {wait} to the RTT"
    if rate:
        return Explanation(
            f"{said}, while {got}. Other traffic must have filled that queue.", frames, "inferred"
        )
    doubt = f"A wireless link that stalls or changes its rate looks the same. {wording.ALL_TRAFFIC}"
    return Explanation(
        f"{said}, although this flow was not sending steadily, and {got}.",
        frames,
        "uncertain",
        doubt,
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Find the other traffic on the slowest link, and move or limit it. Several connections in"
        " parallel would get a larger share."
    )
    return [
        Remedy(
            "remove_cross_traffic",
            "remove the other traffic",
            how,
            savings.lifted(side, CAUSE.name, taken_s),
        )
    ]


def locate(side: Side, taken_s: Floats) -> Place | None:
    return places.of_dropping(*QUEUES)(side, taken_s) or places.of_queue(side, taken_s)


CAUSE = Cause("cross_traffic", "bottleneck", SENDING, claim, explain, remedies, locate)
