"""Functions on a uniform grid, as arrays with the grid along their last axis."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import Floats, as_finite, as_real

Scalar = TypeVar("Scalar", bound=np.generic)


def as_functions(
    values: ArrayLike, name: str, n_grid: int | None = None, *, walls: bool = False
) -> tuple[Floats, tuple[int, ...]]:
    """One finite function in each row, and the shape of the batch.

    With ``walls``, an end that is not finite takes its neighbour's value.
    """
    array = as_real(values, name)
    if array.ndim == 0 or array.shape[-1] < 3:
        raise ValueError(
            f"{name} must have at least 3 grid points along its last axis, "
            f"but has shape {array.shape}"
        )
    if n_grid is not None and array.shape[-1] != n_grid:
        raise ValueError(
            f"{name} has {array.shape[-1]} grid points, but the training grid has {n_grid}"
        )
    rows = array.reshape(-1, array.shape[-1])
    if walls and not (finite := np.isfinite(rows[:, [0, -1]])).all():
        rows = rows.copy()
        rows[:, [0, -1]] = np.where(finite, rows[:, [0, -1]], rows[:, [1, -2]])
    return as_finite(rows, name), array.shape[:-1]


def as_densities(
    values: ArrayLike, name: str, n_grid: int | None = None
) -> tuple[Floats, tuple[int, ...]]:
    """As `as_functions`, with nothing below zero by more than a rounding error."""
    rows, batch = as_functions(values, name, n_grid)
    # That lets through the rounding of a sum of orbitals or of a fit, and no real negative lobe.
    if (lowest := rows.min()) < -1e-10 * rows.max():
        row = rows.min(axis=1).argmin()
        raise ValueError(f"{name} must not be negative, but has {lowest:g} in row {row}")
    return rows, batch


def shaped(rows: NDArray[Scalar], batch: tuple[int, ...]) -> NDArray[Scalar]:
    """Restores the shape of a batch. One number comes back as a scalar."""
    return rows.reshape(batch + rows.shape[1:])[()]
