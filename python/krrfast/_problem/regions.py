"""The paper's three regions of the length scale."""

from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.checks import Floats, Indices, as_choice, as_grid
from .._runtime.threads import team
from . import set_geometry
from .kernels import KERNELS, as_scales
from .sets import Sets, as_inputs

REGION_NAMES = ("comb", "valley", "plateau")


@dataclass(frozen=True)
class Regions:
    """Where the comb ends and the plateaus begin, in the kernel's own norm.

    ``sigma_s`` is the median distance from a point to its nearest distinct neighbour, and
    ``sigma_l`` the largest distance between points. The regions describe and do not judge: with a
    tiny λ, good models often lie above ``sigma_l``.
    """

    sigma_s: float
    sigma_l: float

    @overload
    def classify(self, sigma: float) -> str: ...
    @overload
    def classify(self, sigma: ArrayLike) -> str | NDArray[np.str_]: ...
    def classify(self, sigma: ArrayLike) -> str | NDArray[np.str_]:
        """``"comb"`` below ``sigma_s``, ``"plateau"`` above ``sigma_l``, else ``"valley"``.

        A sequence of σ gives an array of names.
        """
        grid = as_grid(sigma, "sigma")
        names = np.take(REGION_NAMES, (grid >= self.sigma_s).astype(int) + (grid > self.sigma_l))
        return names if np.ndim(sigma) else str(names[0])


def first_equals(x: Floats | Sets) -> Indices:
    """For each row, the first of those that equal it exactly. Sets need only be twins."""
    if isinstance(x, Sets):
        return find_twins(None, x, None)
    _, first, inverse = np.unique(x + 0.0, axis=0, return_index=True, return_inverse=True)
    return first[inverse.ravel()]


def find_twins(scales: Floats | None, x: Floats | Sets, threads: int | None) -> Indices:
    """For each row, the first of those that equal it or nearly do, by the data's own spacing."""
    if isinstance(x, Sets):
        scales, x = None, set_geometry.summaries(scales, x, threads)
    with team(threads) as count:
        return _core.first_twins(scales, x, count)


def median_distance(
    kernel: str, scales: Floats | None, x: Floats | Sets, threads: int | None
) -> float:
    """Between distinct points, or zero if there is only one."""
    if isinstance(x, Sets):
        return set_geometry.median_distance(kernel, scales, x, threads)
    with team(threads) as count:
        return _core.median_distance(kernel, scales, x, count)


def find_regions(
    kernel: str, scales: Floats | None, x: Floats | Sets, twins: Indices, threads: int | None
) -> Regions | None:
    """For checked arguments. Rows with one number in ``twins`` count once. None if all have one."""
    _, first, inverse = np.unique(twins, return_index=True, return_inverse=True)
    if isinstance(x, Sets):
        found = Regions(*set_geometry.spacing(kernel, scales, x, np.sort(first), threads))
    else:
        with team(threads) as count:
            found = Regions(*_core.spacing(kernel, scales, x, first[inverse], count))
    return found if found.sigma_l > 0 else None


def regions(
    X: ArrayLike,
    *,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    threads: int | None = None,
) -> Regions:
    """The `Regions` of the rows of ``X``, among which those that are equal or nearly so count once.

    They are exact up to 20,000 distinct rows, and come from a fixed sample beyond that. Those of
    `Sets` are the distances between members of one kind, from at most 2,000 of each kind.
    """
    kernel = as_choice(kernel, "kernel", KERNELS)
    x = as_inputs(X, "X")
    scales = as_scales(feature_scales, X, x.shape[1])
    found = find_regions(kernel, scales, x, find_twins(scales, x, threads), threads)
    if found is None:
        raise ValueError("X needs at least two distinct rows to have a length scale")
    return found
