"""The minima of Δf over σ."""

import math

import numpy as np

from .._base.checks import Floats, Indices, as_scalar
from .._base.errors import NumericalError
from .._search.landscape import Best
from ._error import error
from ._grid import as_size
from ._limits import large_sigma_limit, plateau_edge

_PER_DECADE = 30
# Each narrows the bracket fourfold, down to about 1e-6 of σ.
_ZOOMS = 8
# Dips on the edge of a plateau are sharp: a scan can miss their depth by this factor.
_RIVAL = 1e3
_MAX_RIVALS = 8


def best(n_train: int, lam: float, *, threads: int | None = None) -> Best:
    """The σ with the least Δf for this λ > 0, and that error.

    A large λ shrinks the model so much that the widest kernel is best, and σ is then infinite.
    """
    n, lam = as_size(n_train), as_scalar(lam, "lam")
    low, high = 0.2 / (n - 1), 100 * max(plateau_edge(n, 1, lam), 1)
    sigmas = np.geomspace(low, high, math.ceil(_PER_DECADE * math.log10(high / low)))
    values = _line(n, sigmas, lam, threads)
    dips = _local_minima(values)
    rivals = [k for k in dips[np.argsort(values[dips])] if values[k] < _RIVAL * values.min()]
    found = [_zoom(n, sigmas[k - 1], sigmas[k + 1], lam, threads) for k in rivals[:_MAX_RIVALS]]
    widest = Best(math.inf, lam, float(large_sigma_limit(n, lam)[0]))
    return min([widest, *found], key=lambda cell: cell.error)


def cusp(n_train: int, lam: float, *, threads: int | None = None) -> Best | None:
    """The first local minimum of Δf, near half the spacing, or None if there is none in the comb.

    With many hundreds of points or a large λ it flattens into a shoulder.
    """
    n, lam = as_size(n_train), as_scalar(lam, "lam", allow_zero=True)
    sigmas = np.geomspace(0.2, 1, 100) / (n - 1)
    dips = _local_minima(_line(n, sigmas, lam, threads))
    return _zoom(n, sigmas[dips[0] - 1], sigmas[dips[0] + 1], lam, threads) if dips.size else None


def _line(n: int, sigmas: Floats, lam: float, threads: int | None) -> Floats:
    values = error(n, sigmas, lam, threads=threads)[:, 0]
    if np.isnan(values).any():
        raise NumericalError(f"lam = {lam:g} is too small for {n} points: use 1e-20 or more")
    return values


def _local_minima(values: Floats) -> Indices:
    return np.flatnonzero((values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])) + 1


def _zoom(n: int, low: float, high: float, lam: float, threads: int | None) -> Best:
    for _ in range(_ZOOMS):
        sigmas = np.geomspace(low, high, 9)
        values = _line(n, sigmas, lam, threads)
        k = int(np.argmin(values))
        low, high = sigmas[max(k - 1, 0)], sigmas[min(k + 1, 8)]
    return Best(float(sigmas[k]), lam, float(values[k]))
