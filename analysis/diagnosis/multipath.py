"""What Multipath TCP (RFC 8684) hides, where a connection is one of several subflows.

Its scheduler gives each piece of data to one subflow, and all of them share one receive window. So
a subflow also waits while the others carry the data or fill the window, which looks like the doing
of a program at either end. The causes that lie on the subflow's own path still show.
"""

import polars as pl
from polars import col

from flowfit.analysis.diagnosis.cause import Cause, Explanation
from flowfit.analysis.diagnosis.causes import unknown
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats
from flowfit.analysis.measured import FLOW
from flowfit.base import units

_HIDDEN = (
    "sender_rate",
    "send_buffer",
    "application_window",
    "server_time",
    "client_time",
    "slow_reader",
)


def _explain(side: Side, taken_s: Floats) -> Explanation:
    said = (
        f"The {side.role} sent at {units.rate(side.rate_in(taken_s))} on this subflow of Multipath"
        " TCP, and the subflow's own path was not the limit."
    )
    doubt = (
        "The other subflows may have carried the data or filled the shared receive window, or a"
        " program at either end may be slow. To check, run `ss -Mi` at the sender, or capture with"
        " Multipath TCP turned off."
    )
    return Explanation(said, side.frames_of(taken_s), "uncertain", doubt)


_UNKNOWN = unknown.CAUSE._replace(explain=_explain)


def credible(cause: Cause, side: Side) -> Cause:
    """The cause to name for the time that `cause` has claimed."""
    return _UNKNOWN if side.flow.multipath == "shared" and cause.name in _HIDDEN else cause


def rounds(measured: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Nor is the application known to have left a subflow's congestion window unused."""
    shared, reason = flows.filter(multipath="shared")[FLOW], col("lower_bound_reason")
    is_hidden = col(FLOW).is_in(shared.implode()) & (reason == "application")
    unobserved = pl.when(is_hidden).then(pl.lit("unobserved")).otherwise(reason)
    return measured.with_columns(lower_bound_reason=unobserved)
