"""Chooses σ and λ by a sweep, where they are not given."""

from collections.abc import Sequence

import numpy as np

from .._base.checks import Indices
from .._problem.folds import Fold, shuffled
from .._problem.samples import Samples
from .._search.api import sweep

FOLDS = 5
# With derivatives a fit is too dear for leave-one-out. Folds are added until this many densities
# have been held out, and none trains on more than the second number.
ENOUGH_HELD_OUT, MOST_TRAINING = 60, 160
# The λ to choose from with derivatives. Below the first, a float64 factor can no longer be refined,
# and a fit takes ten times as long. The others suit labels with noise.
DERIVATIVE_LAMS = (1e-12, 1e-9, 1e-6, 1e-3)


def _folds(parts: Sequence[Indices]) -> list[Fold]:
    """Each fold stays within one part."""
    folds: list[Fold] = []
    for fold in range(FOLDS):
        for rows in parts:
            order, held = rows[shuffled(len(rows))], slice(fold, None, FOLDS)
            if len(order) > max(fold, 1):
                folds.append((np.delete(order, held)[:MOST_TRAINING], order[held]))
        if sum(len(rows) for _, rows in folds) >= ENOUGH_HELD_OUT:
            break
    return folds


def choose(
    s: Samples,
    parts: Sequence[Indices],
    sigma: float | None,
    lam: float | None,
    threads: int | None,
) -> tuple[float, float]:
    """The σ and λ with the least held-out error, where each part has a model of its own."""
    if sigma is not None and lam is not None:
        return sigma, lam
    if max(map(len, parts)) < 3:
        raise ValueError("cross-validation needs at least 3 training rows: give sigma and lam")
    slopes = None if s.gradients is None else s.gradients[:, np.newaxis]
    best = sweep(
        s.x,
        s.labels,
        sigma,
        DERIVATIVE_LAMS if lam is None and slopes is not None else lam,
        cv=None if slopes is None else _folds(parts),
        gradients=slopes,
        fit_intercept=s.intercept,
        metric="mae",
        threads=threads,
    ).best
    return best.sigma, best.lam
