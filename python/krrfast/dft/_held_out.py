"""Folds on which to measure a model's real errors."""

import numpy as np

from .._base.checks import Floats, Indices
from .._problem.folds import shuffled
from .._problem.regions import first_equals
from ._training import ENOUGH_HELD_OUT, FOLDS


def originals(points: Floats) -> Indices:
    """For each row, the first one that equals it. If all are equal, each stands for itself."""
    first = first_equals(points)
    return first if first.any() else np.arange(len(points))


def held_out_rows(points: Floats) -> list[tuple[Indices, Indices]]:
    """The rows to train on and those to hold out: a fifth at most, until enough have been.

    Unlike a search for σ and λ, it trains on all the rest, since the size of the errors matters.
    Copies of a point leave together. It needs at least two rows.
    """
    groups = originals(points)
    n = len(distinct := np.unique(groups))
    parts = np.array_split(distinct[shuffled(n)], min(max(FOLDS, n // ENOUGH_HELD_OUT), n))
    count = np.searchsorted(np.cumsum([len(part) for part in parts]), ENOUGH_HELD_OUT) + 1
    masks = [np.isin(groups, part) for part in parts[:count]]
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]
