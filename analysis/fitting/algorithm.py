"""Names a flow's congestion control, by weighing its signs with trees.

The trees in algorithm.json were trained on simulated flows only. To train them again, after a
change to the signs or to the engine's rounds: uv run python benchmarks/algorithm.py --train
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting import signs, trees
from flowfit.analysis.measured import FLOW
from flowfit.base import files

MODEL = Path(__file__).with_suffix(".json")
#: The trees' classes, in order.
NAMES = ("reno", "cubic", "bbr", "other")
#: A fifth of the flows in training are `other`, and far fewer in the field. This scales its odds.
OTHER_WEIGHT = 0.25
#: The least probability at which a name is given. With it, about 1% of the standard senders in
#: benchmarks/algorithm.py are named wrongly.
CONFIDENCE = 0.85
#: Two of BBR's gain cycles. Fewer rounds are mostly slow start, in which all senders are alike.
FEWEST_ROUNDS = 2 * signs.BBR_CYCLE
#: Of those, so many must come after slow start and not be limited by the receiver or application.
FEWEST_RULED_ROUNDS = signs.CURVED_ROUNDS
#: From a smaller peak, Reno's and CUBIC's reductions can end only a segment apart, and a stack's
#: way of recovering moves the window by more than that. There a name needs the second.
SMALLEST_TELLING_PEAK, BLURRED_CONFIDENCE = 8, 0.99


def evidence(flows: pl.DataFrame, rounds: pl.DataFrame, reductions: pl.DataFrame) -> pl.DataFrame:
    """The signs of the flows whose congestion control had the chance to show itself."""
    long = rounds.filter(col("number") == FEWEST_ROUNDS - 1).select(FLOW)
    chosen = flows.join(long, on=FLOW, how="semi").filter(
        col("mss") > 0, col("sent_segments") >= FEWEST_ROUNDS * signs.BBR_LEAST_WINDOW
    )
    found = signs.of_flows(chosen, rounds, reductions)
    return found.filter(col("ruled_rounds") >= FEWEST_RULED_ROUNDS)


def name(found: pl.DataFrame) -> pl.DataFrame:
    """From its `evidence`, each flow's `congestion_control`, and whether it `seems_other`: would
    be named `other` if such senders were common."""
    columns, model = _model()
    given = model.probabilities(found.select(columns).to_numpy())
    weighted = given * [OTHER_WEIGHT if each == "other" else 1 for each in NAMES]
    likeliest = col("likeliest")
    is_blurred = likeliest.is_in(["reno", "cubic"]) & (col("usual_peak") < SMALLEST_TELLING_PEAK)
    is_sure = col("probability") >= pl.when(is_blurred).then(BLURRED_CONFIDENCE).otherwise(
        CONFIDENCE
    )
    verdicts = store.of_arrays(
        likeliest=np.array(NAMES)[weighted.argmax(axis=1)],
        probability=weighted.max(axis=1) / weighted.sum(axis=1),
        seems_other=given[:, NAMES.index("other")] >= CONFIDENCE,
    )
    return found.hstack(verdicts).select(
        FLOW, "seems_other", congestion_control=pl.when(is_sure).then(likeliest)
    )


def train(found: pl.DataFrame, names: pl.Series, seed: int) -> None:
    """Replaces the model, given flows' `evidence` and their true names."""
    rows = found.drop(FLOW)
    model = trees.train(rows.to_numpy(), np.array([NAMES.index(each) for each in names]), seed)
    lines = (
        json.dumps(
            {
                "signs": [rows.columns[at] for at in asked],
                "thresholds": thresholds.tolist(),
                "scores": scores.ravel().tolist(),
            },
            separators=(",", ":"),
        )
        for asked, thresholds, scores in zip(
            model.columns, model.thresholds, model.scores, strict=True
        )
    )
    files.write_text(MODEL, "[\n" + ",\n".join(lines) + "\n]\n")
    _model.cache_clear()


@cache
def _model() -> tuple[list[str], trees.Trees]:
    """Each line of the file is a tree: its signs, their thresholds, and its leaves' scores."""
    numbers = pl.List(pl.Float64)
    read = pl.read_json(
        MODEL, schema={"signs": pl.List(pl.String), "thresholds": numbers, "scores": numbers}
    )
    asked, thresholds, scores = (column.explode() for column in read)
    names, count = asked.unique().sort(), len(read)
    return names.to_list(), trees.Trees(
        names.search_sorted(asked).cast(pl.Int64).to_numpy().reshape(count, -1),
        thresholds.to_numpy().reshape(count, -1),
        scores.to_numpy().reshape(count, -1, len(NAMES)),
    )
