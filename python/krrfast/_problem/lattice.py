"""Folds for points on a grid, such as a scan over bond lengths and angles.

A smooth kernel recovers one point of a grid almost exactly from the lines through it, however wrong
it is between them. So leave-one-out cannot judge a model there, and whole planes are held out.
"""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats, Indices
from .folds import Problem

# The share of its points that a grid must have. A scan may keep only one side of a symmetry.
LEAST_FILL = 0.4
# With fewer values, a feature is more likely a category than a coordinate.
FEWEST_LEVELS = 4
# Up to the first number of rows each plane is held out once, and up to the second a few are.
FEW_ROWS, MOST_ROWS = 400, 10_000


def _levels(x: Floats) -> list[Indices]:
    """For each feature that varies, the rank of each row's value. Empty unless they fill a grid."""
    found, size = [], 1
    for column in x.T:
        values, ranks = np.unique(column, return_inverse=True)
        steps = np.cumsum(np.diff(values, prepend=values[0]) > 1e-9 * (values[-1] - values[0]))
        if (size := size * int(steps[-1] + 1)) * LEAST_FILL > len(x):
            return []
        found += [steps[ranks]] * bool(steps[-1])
    filled = len(found) > 1 and len(np.unique(found, axis=1).T) >= LEAST_FILL * size
    return found if filled else []


def by_planes(problem: Problem) -> Problem:
    """In place of leave-one-out, if the points lie on a grid. The outermost planes are kept."""
    x = problem.samples.x
    levels = _levels(x) if len(x) <= MOST_ROWS else []
    if not (levels := [ranks for ranks in levels if ranks.max() + 1 >= FEWEST_LEVELS]):
        return problem

    def planes(ranks: Indices, first: int, stride: int) -> Indices:
        return np.flatnonzero(np.isin(ranks, range(first, ranks.max(), stride)))

    if len(x) <= FEW_ROWS:
        held = [planes(ranks, first, 3) for ranks in levels for first in (1, 2, 3)]
    else:
        # A model strays most beside the outermost planes.
        parts = [planes(r, first, 4 * len(levels)) for r in levels for first in (1, r.max() - 1)]
        held = [np.unique(np.concatenate(parts))]
    folds = [
        (np.setdiff1d(np.arange(len(x)), rows), rows) for rows in held if 0 < len(rows) < len(x)
    ]
    return replace(problem, folds=folds, groups=None, planes=True) if folds else problem
