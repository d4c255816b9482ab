"""The paper's three regions of the length scale."""

from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.checks import Floats, as_choice, as_grid, as_rows
from .._runtime.threads import team
from .kernels import KERNELS, as_scales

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


def find_regions(
    kernel: str, scales: Floats | None, x: Floats, threads: int | None
) -> Regions | None:
    """For checked arguments. None if there is only one distinct row."""
    with team(threads) as count:
        found = Regions(*_core.spacing(kernel, scales, x, count))
    return found if found.sigma_l > 0 else None


def regions(
    X: ArrayLike,
    *,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    threads: int | None = None,
) -> Regions:
    """The `Regions` of the rows of ``X``, among which repeated rows count once.

    They are exact up to 20,000 distinct rows, and come from a fixed sample beyond that.
    """
    kernel = as_choice(kernel, "kernel", KERNELS)
    x = as_rows(X, "X")
    found = find_regions(kernel, as_scales(feature_scales, x.shape[1]), x, threads)
    if found is None:
        raise ValueError("X needs at least two distinct rows to have a length scale")
    return found
