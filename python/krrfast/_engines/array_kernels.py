"""Kernel matrices in the array API standard."""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.checks import Floats
from .._problem.kernels import PRECOMPUTED
from .shims import Array, Shim

EPSILON = float(np.finfo(float).epsneg)


def _formula(shim: Shim, kernel: str) -> Callable[[Array, float], Array]:
    """The kernel as a function of σ and of the L1 or squared L2 distance."""
    xp = shim.xp

    def matern(r: Array, curvature: float) -> Array:
        return (1 + r + curvature * r * r) * xp.exp(-r)

    formulas: dict[str, Callable[[Array, float], Array]] = {
        "gaussian": lambda d, sigma: xp.exp(d * (-0.5 / (sigma * sigma))),
        "laplacian": lambda d, sigma: xp.exp(d * (-1 / sigma)),
        "exponential": lambda d, sigma: xp.exp(xp.sqrt(d) * (-1 / sigma)),
        "matern32": lambda d, sigma: matern(xp.sqrt(3 * d) / sigma, 0.0),
        "matern52": lambda d, sigma: matern(xp.sqrt(5 * d) / sigma, 1 / 3),
        "cauchy": lambda d, sigma: 1 / (1 + d / (sigma * sigma)),
        PRECOMPUTED: lambda d, sigma: d * 1.0,
    }
    return formulas[kernel]


class ArraySpace:
    """Points on the device, centred and scaled. For a precomputed kernel, its rows."""

    def __init__(self, shim: Shim, kernel: str, scales: Floats | None, x: Floats) -> None:
        self.shim, self._kernel, self.precomputed = shim, kernel, kernel == PRECOMPUTED
        self.values = _formula(shim, kernel)
        self._centre = np.zeros(1) if self.precomputed else x.mean(axis=0)
        self._scales = np.ones(1) if scales is None else scales
        self.points = self.place(x)
        norms = shim.xp.linalg.vector_norm(
            self.points, axis=1, ord=1 if kernel == "laplacian" else 2
        )
        self._radius = 0.0 if self.precomputed else float(shim.xp.max(norms))

    def place(self, z: Floats) -> Array:
        xp = self.shim.xp
        return (xp.asarray(z) - xp.asarray(self._centre)) / xp.asarray(self._scales)

    def entry_error(self, sigma: float) -> float:
        """Centring rounds the coordinates, and the expanded square cancels."""
        reach = self._radius / sigma
        by_product = self._kernel not in ("laplacian", "exponential")
        return EPSILON * (2 + 2 * reach + (4 * reach * reach if by_product else 0))

    def distances(self, a: Array, rows: Array) -> Array:
        """From the placed points ``a`` to those rows of ``points``."""
        xp = self.shim.xp
        if self.precomputed:
            return xp.take(a, rows, axis=1)
        b = xp.take(self.points, rows, axis=0)
        if self._kernel in ("laplacian", "exponential"):  # their cusp would magnify cancellation
            return self.shim.distances(a, b, 1 if self._kernel == "laplacian" else 2)
        # |a|² − 2 a·b + |b|² as one matrix product.
        a2, b2 = xp.sum(a * a, axis=1, keepdims=True), xp.sum(b * b, axis=1, keepdims=True)
        left = xp.concat([-2 * a, a2, xp.ones_like(a2)], axis=1)
        return xp.abs(left @ xp.concat([b, xp.ones_like(b2), b2], axis=1).T)

    def tiles(self, n_queries: int, n_rows: int) -> Iterator[slice]:
        """Pieces of the queries whose kernel with ``n_rows`` points is small enough to store."""
        step = max(self.shim.tile // n_rows, 1)
        return (slice(i, min(i + step, n_queries)) for i in range(0, n_queries, step))
