"""Growing a data set: which points to label, and a model with their labels added."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._problem.folds import shuffled
from .._problem.samples import Samples
from .._problem.sets import joined
from .._runtime.threads import team
from .process import Process

# Of more candidates, this many at random stand for the pool, and as many of the most uncertain
# others may be chosen too. Their covariance takes 18 MB.
POOL = 750


def choose_batch(
    process: Process, z: Floats, noise: float, count: int, threads: int | None
) -> Indices:
    """Rows of the warped candidates ``z``, the most useful first."""
    size, rows = max(POOL, count), np.arange(len(z))
    targets = len(z)
    if len(z) > 2 * size:
        sample, others = np.split(shuffled(len(z)), [size])
        doubtful = np.argsort(-process.variance(z[others], threads), kind="stable")[:size]
        rows, targets = np.r_[sample, others[doubtful]], size
    covariance = process.variance(z[rows], threads, whole=True)
    with team(threads) as n_threads:
        return rows[_core.choose_batch(covariance, targets, noise, count, n_threads)]


def appended(old: Samples, new: Samples) -> Samples:
    """The rows of both, numbered on from the old ones."""
    if new.labels.shape[1] != old.labels.shape[1]:
        raise ValueError(
            f"y has {new.labels.shape[1]} outputs, but the model has {old.labels.shape[1]}"
        )
    if (new.gradients is None) != (old.gradients is None):
        raise ValueError("update needs gradients if the model was trained on them, and only then")
    names = ["x", "labels", "weights"] + ["gradients"] * (old.gradients is not None)
    rows: dict[str, Any] = {k: joined(getattr(old, k), getattr(new, k)) for k in names}
    kept = np.r_[old.kept, old.n_given + new.kept]
    return replace(old, **rows, kept=kept, n_given=old.n_given + new.n_given)
