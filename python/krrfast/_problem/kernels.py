"""Kernel matrices, and the checks of a kernel's arguments."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_choice, as_grid, as_scalar, by_name
from .._runtime.memory import require_memory
from .._runtime.threads import team
from .sets import Sets, as_inputs, core_sets

KERNELS = ("gaussian", "laplacian", "exponential", "matern32", "matern52", "cauchy")
# A function drawn from the other kernels has no gradient to observe.
SMOOTH_KERNELS = ("gaussian", "matern32", "matern52", "cauchy")
PRECOMPUTED = "precomputed"


def as_scales(feature_scales: ArrayLike | None, X: ArrayLike, n_features: int) -> Floats | None:
    """One positive scale for each feature of ``X``, or None."""
    if feature_scales is None:
        return None
    scales = as_grid(by_name(feature_scales, X, "feature_scales"), "feature_scales")
    if len(scales) != n_features:
        raise ValueError(
            f"feature_scales has {len(scales)} entries, but X has {n_features} features"
        )
    return scales


def as_queries(
    Z: ArrayLike, name: str, n_features: int, sets: bool = False, other: str = "X"
) -> Any:
    """Points to compare with those of X, or sets if X has ``sets``."""
    if isinstance(Z, Sets) != sets:
        rule = f"be Sets, as {other} is" if sets else f"not be Sets, as {other} is not"
        raise ValueError(f"{name} must {rule}")
    points = as_inputs(Z, name)
    if points.shape[1] != n_features:
        raise ValueError(f"{name} has {points.shape[1]} features, but {other} has {n_features}")
    return points


def as_symmetric(matrix: Floats, name: str, threads: int | None) -> Floats:
    """The matrix, or its symmetric part if it is asymmetric only by single-precision rounding."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square kernel matrix, but has shape {matrix.shape}")
    with team(threads) as count:
        gap = _core.asymmetry(matrix, count)
    if gap == 0:
        return matrix
    if _core.all_within(matrix, 1e5 * gap):
        raise ValueError(f"{name} must be symmetric, but differs from its transpose by {gap:.3g}")
    return np.ascontiguousarray((matrix + matrix.T) / 2)


def kernel_matrix(
    X: ArrayLike,
    Z: ArrayLike | None = None,
    *,
    kernel: str = "gaussian",
    sigma: float = 1.0,
    feature_scales: ArrayLike | None = None,
    threads: int | None = None,
) -> Floats:
    """The kernel between each row of ``X`` and each row of ``Z``, of shape (len(X), len(Z)).

    Without ``Z`` it is the exactly symmetric kernel of ``X`` with itself. A 1-D input is one
    feature. With d the Euclidean distance, the kernels are:

    - ``"gaussian"``: exp(−d² / 2σ²)
    - ``"laplacian"``: exp(−d₁ / σ), with d₁ the L1 distance
    - ``"exponential"``: exp(−d / σ)
    - ``"matern32"``: (1 + r) exp(−r), with r = √3 d / σ
    - ``"matern52"``: (1 + r + r² / 3) exp(−r), with r = √5 d / σ
    - ``"cauchy"``: 1 / (1 + d² / σ²)

    Feature k has the length scale ``sigma * feature_scales[k]``. If ``X`` is a table, scales and
    columns with names are matched by them. Distances are as accurate
    far from the origin as near it. Between `Sets`, it is
    the sum over their members of one kind.
    """
    kernel = as_choice(kernel, "kernel", KERNELS)
    sigma = as_scalar(sigma, "sigma")
    x, sets = as_inputs(X, "X"), isinstance(X, Sets)
    z = None if Z is None else as_queries(by_name(Z, X, "Z", "columns"), "Z", x.shape[1], sets)
    scales = as_scales(feature_scales, X, x.shape[1])
    require_memory(8.0 * len(x) * len(x if z is None else z), "the kernel matrix")
    with team(threads) as count:
        if sets:
            first, others = (x, None) if z is None else (z, x)
            return core_sets(kernel, scales, first, others).kernel_matrix(sigma, count)
        return _core.kernel_matrix(kernel, scales, x, z, sigma, count)
