"""The textbook kinetic functionals of spinless fermions in one dimension, as baselines."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_finite, as_scalar
from ._grid import as_densities, shaped

# Within 0.2% of the least mean absolute error for one fermion in `datasets.box`.
BOX_CORRECTION = 0.0543


def local(densities: ArrayLike, *, length: float = 1.0) -> Floats:
    """(π²/6) ∫ n³, for densities of shape (..., n_grid). It is exact for the uniform gas."""
    n, batch = as_densities(densities, "densities")
    step = as_scalar(length, "length") / (n.shape[1] - 1)
    return shaped(np.pi**2 / 6 * np.trapezoid(n * n * n, dx=step), batch)


def von_weizsaecker(densities: ArrayLike, *, length: float = 1.0) -> Floats:
    """∫ n′² / 8n, to second order in Δx. It is exact for one fermion, and a lower bound."""
    n, batch = as_densities(densities, "densities")
    step = as_scalar(length, "length") / (n.shape[1] - 1)
    return shaped(_core.von_weizsaecker(n, 1) / step, batch)


def gradient_corrected(
    densities: ArrayLike, *, length: float = 1.0, coefficient: float = BOX_CORRECTION
) -> Floats:
    """`local` less ``coefficient`` times `von_weizsaecker`. The default suits one fermion."""
    factor = as_finite(coefficient, "coefficient")
    return local(densities, length=length) - factor * von_weizsaecker(densities, length=length)
