"""Gradient-boosted oblivious trees, for classes.

An oblivious tree asks the same question at every node of a level, so a row's leaf is the binary
number that its answers spell. A missing value, NaN, is never above a threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TREES, DEPTH, LEARNING_RATE = 600, 5, 0.2
#: Thresholds that are tried for a column, and columns that are tried for a level.
THRESHOLDS, COLUMNS_TRIED = 31, 14
#: Added to each leaf's Hessian, so that a leaf with few rows says little.
SHRINKAGE = 30
#: Their scores from all trees then fit in the cache.
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Trees:
    #: By tree and level.
    columns: Integers
    thresholds: Floats
    #: By tree, leaf and class.
    scores: Floats

    def probabilities(self, rows: Floats) -> Floats:
        total, trees = np.zeros((len(rows), self.scores.shape[2])), np.arange(len(self.scores))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            values = rows[start : start + _ROWS_AT_ONCE].T
            leaves = np.zeros((len(trees), values.shape[1]), np.int64)
            for columns, thresholds in zip(self.columns.T, self.thresholds.T, strict=True):
                leaves = 2 * leaves + (values[columns] > thresholds[:, None])
            total[start : start + _ROWS_AT_ONCE] = self.scores[trees[:, None], leaves].sum(axis=0)
        return _softmax(total)


def train(rows: Floats, classes: Integers, seed: int) -> Trees:
    """Newton's steps on the cross-entropy. `classes` count from 0."""
    rng, wanted = np.random.default_rng(seed), np.eye(classes.max() + 1)[classes]
    shares = np.linspace(0, 1, THRESHOLDS, endpoint=False)
    edges = np.nanquantile(rows, shares, axis=0, method="lower").T
    # The first threshold only asks whether there is a value.
    edges[:, 0] = -1e9
    edges = np.vectorize(lambda edge: float(f"{edge:.3g}"))(edges)
    bins = np.array([(values[:, None] > e).sum(1) for values, e in zip(rows.T, edges, strict=True)])
    total, trees = np.zeros_like(wanted), []
    for _ in range(TREES):
        given = _softmax(total)
        moments = np.vstack([(wanted - given).T, (given * (1 - given)).T])
        leaf, columns, thresholds = np.zeros(len(rows), np.int64), [], []
        for level in range(DEPTH):
            tried = rng.choice(len(bins), COLUMNS_TRIED, replace=False)
            gains = np.array([_gains(leaf, 1 << level, bins[each], moments) for each in tried])
            best, edge = np.unravel_index(gains.argmax(), gains.shape)
            leaf = 2 * leaf + (bins[tried[best]] > edge)
            columns.append(tried[best])
            thresholds.append(edges[tried[best], edge])
        gradient, hessian = _sums(leaf, 1 << DEPTH, moments)
        scores = (LEARNING_RATE * gradient / (hessian + SHRINKAGE)).T.round(2)
        total += scores[leaf]
        trees.append((columns, thresholds, scores))
    return Trees(*(np.array(part) for part in zip(*trees, strict=True)))


def _softmax(scores: Floats) -> Floats:
    """SciPy has it too, but importing that takes longer than explaining a small capture."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _sums(cell: Integers, cells: int, moments: Floats) -> Floats:
    """The gradient and the Hessian, by class and cell."""
    sums = np.array([np.bincount(cell, each, cells) for each in moments], np.float64)
    return sums.reshape(2, -1, cells)


def _gains(leaf: Integers, leaves: int, bins: Integers, moments: Floats) -> Floats:
    """What each threshold of one column would gain."""
    width = THRESHOLDS + 1
    below = _sums(leaf * width + bins, leaves * width, moments).reshape(2, -1, width).cumsum(2)
    sides = (below[..., :-1], below[..., -1:] - below[..., :-1])
    left, right = (gradient**2 / (hessian + SHRINKAGE) for gradient, hessian in sides)
    return np.asarray((left + right).sum(0))
