"""Checked training data, as sweeps and fits both take it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import (
    LARGEST,
    SMALLEST,
    Floats,
    Indices,
    as_choice,
    as_count,
    as_flag,
    as_rows,
    as_weights,
)
from .kernels import KERNELS, PRECOMPUTED, as_scales, as_symmetric


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of positive weight, which may share memory with the caller's arrays."""

    kernel: str
    scales: Floats | None
    x: Floats
    labels: Floats  # (rows, outputs)
    weights: Floats
    intercept: bool
    kept: Indices  # the caller's row for each row here
    n_given: int
    gradients: Floats | None = None  # (rows, outputs * features)

    @property
    def precomputed(self) -> bool:
        return self.kernel == PRECOMPUTED

    @property
    def lam_unit(self) -> float:
        """The median of the weighted kernel's diagonal. Only λ divided by it has a meaning."""
        diagonal = np.abs(np.diagonal(self.x)) if self.precomputed else 1.0
        return float(np.median(self.weights * diagonal)) or 1.0

    def as_rank(self, rank: int | None) -> int:
        """The rank of a Nyström approximation to these samples, or zero for the exact model."""
        if rank is None:
            return 0
        if self.precomputed:
            raise ValueError("rank cannot apply to a precomputed kernel")
        return as_count(rank, "rank")

    def require_length_scale(self, found: float) -> None:
        """Refuses a length taken from the data if it is out of range, or zero by underflow."""
        if 1e10 * SMALLEST < found < LARGEST / 1e10:
            return
        if not self.precomputed and np.ptp(self.x, axis=0).any():
            raise ValueError(
                "the distances in X, over any feature_scales, must lie between "
                f"{1e10 * SMALLEST:g} and {LARGEST / 1e10:g} to choose sigma: change the units"
            )


def as_samples(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernel: str,
    feature_scales: ArrayLike | None,
    sample_weight: ArrayLike | None,
    fit_intercept: bool,
    threads: int | None,
) -> Samples:
    """Check the arguments that describe a regression, and drop the rows of zero weight."""
    kernel = as_choice(kernel, "kernel", (*KERNELS, PRECOMPUTED))
    intercept = as_flag(fit_intercept, "fit_intercept")
    x = as_rows(X, "X")
    n = len(x)
    labels = as_rows(y, "y", n)
    if _core.all_within(labels, SMALLEST) and labels.any():
        raise ValueError(
            f"y is below {SMALLEST:g} everywhere, so its squares would vanish: rescale it"
        )
    weights = as_weights(sample_weight, "sample_weight", n)
    if kernel == PRECOMPUTED:
        if feature_scales is not None:
            raise ValueError("feature_scales cannot apply to a precomputed kernel")
        x = as_symmetric(x, "X", threads)
    scales = as_scales(feature_scales, x.shape[1])
    (kept,) = weights.nonzero()
    if len(kept) < n:
        x = x[np.ix_(kept, kept)] if kernel == PRECOMPUTED else x[kept]
        labels, weights = labels[kept], weights[kept]
    return Samples(kernel, scales, x, labels, weights, intercept, kept, n)
