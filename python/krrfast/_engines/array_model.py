"""A single fit and its predictions in the array API standard."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._problem.samples import Samples
from .array_kernels import ArraySpace
from .array_solver import PROBES, solve
from .shims import shim_for
from .task import Stage


@dataclass(frozen=True)
class ArrayFit:
    """The fields of the core's ``Fit``. The low parts of the coefficients are zero."""

    centres: Indices
    coefficients: Floats
    intercepts: Floats
    energies: list[float]
    log_det: float
    stage: int = Stage.QUICK
    method: str = "cholesky"
    iterations: int = 0


def array_fit(
    backend: str, s: Samples, sigma: float, lam: float, extend: bool, threads: int | None
) -> ArrayFit | None:
    """None if it cannot be vouched for."""
    shim, n = shim_for(backend), len(s.x)
    xp = shim.xp
    with shim.session(threads, n, 3):
        space = ArraySpace(shim, s.kernel, s.scales, s.x)
        distances = space.distances(space.points, xp.arange(n))
        labels, weights = xp.asarray(s.labels), xp.asarray(s.weights)
        (found,) = solve(
            space, distances, labels, weights, sigma, np.array([lam]), intercept=s.intercept
        )
    if found is None:
        return None
    alpha = shim.to_host(found.coefficients[:, :-PROBES])
    if not _core.float64_suffices(found.strain, found.strain_bound, alpha, extend):
        return None
    b = shim.to_host(found.intercepts[None, :-PROBES])
    energies = np.maximum(np.sum(alpha * (s.labels - b), axis=0), 0).tolist()
    planes = np.stack([alpha, 0 * alpha]), np.stack([b, 0 * b])
    return ArrayFit(np.arange(n), *planes, energies, found.log_det)


class ArrayExpansion:
    """Keeps a model on the device, and predicts tile by tile."""

    def __init__(
        self,
        backend: str,
        kernel: str,
        scales: Floats | None,
        x: Floats,
        sigma: float,
        alpha: Floats,
        b: Floats,
    ) -> None:
        shim = shim_for(backend)
        self._space, self._sigma = ArraySpace(shim, kernel, scales, x), sigma
        self._alpha, self._b = shim.xp.asarray(alpha), shim.xp.asarray(b)

    def predict(self, z: Floats, threads: int | None) -> Floats:
        space, shim = self._space, self._space.shim
        n, outputs = self._alpha.shape
        out, rows = np.empty((len(z), outputs)), shim.xp.arange(n)
        with shim.session(threads, 0, 0):
            for tile in space.tiles(len(z), n):
                values = space.values(space.distances(space.place(z[tile]), rows), self._sigma)
                out[tile] = shim.to_host(values @ self._alpha + self._b)
        return out
