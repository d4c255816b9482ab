"""Bound states of one-dimensional potentials, by Numerov's method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._base.checks import Floats, as_count, as_finite, as_real, as_scalar
from ._runtime.memory import require_memory
from ._runtime.threads import thread_count

__all__ = ["States", "solve"]

# The largest error of a level that `solve` returns, as a share of its kinetic energy.
_TOLERANCE = 0.01
# How far a position may lie from its place on an even grid, in steps. That lets through a grid
# that was rounded to float32 or for printing, and no grid with a point missing.
_UNEVENNESS = 0.01


@dataclass(frozen=True, eq=False)
class States:
    """The lowest states of one potential or a batch. ``...`` stands for the batch's shape.

    Attributes:
        grid: (n_grid,) positions: the given ``grid``, or from 0 to ``length``.
        energies: (..., n_states), in rising order.
        orbitals: (..., n_states, n_grid), zero at the walls, with Δx Σ φ_j φ_k = δ_jk. Each is
            positive next to the left wall: its first value that is not zero is positive.
        orbital_kinetic_energies: (..., n_states), ε − ∫ φ² v for each orbital.
        errors: (..., n_states), an estimate of each energy's distance from the level of the
            continuous problem between the same walls. It is usually 1.5 times the true error for a
            smooth potential, and the worst case for a step.
        bound: (..., n_states), false for a state that leans on a wall: one that the walls raise by
            over a thousandth of the spacing of the levels. An end at which v diverges, as −1/r
            does, is the origin of a radial problem and does not count as a wall.
    """

    grid: Floats
    energies: Floats
    orbitals: Floats
    orbital_kinetic_energies: Floats
    errors: Floats
    bound: NDArray[np.bool_]

    def density(self, n_particles: int = 1) -> Floats:
        """Σ φ², of shape (..., n_grid), for spinless fermions in the lowest levels."""
        filled = self.orbitals[..., self._filled(n_particles), :]
        density: Floats = np.einsum("...kx,...kx->...x", filled, filled)
        return density

    def kinetic_energy(self, n_particles: int = 1) -> Floats:
        """T = Σ ε − ∫ n v, of shape (...), for spinless fermions in the lowest levels."""
        total: Floats = self.orbital_kinetic_energies[..., self._filled(n_particles)].sum(axis=-1)
        return total

    def total_energy(self, n_particles: int = 1) -> Floats:
        """E = Σ ε, of shape (...), for spinless fermions in the lowest levels."""
        total: Floats = self.energies[..., self._filled(n_particles)].sum(axis=-1)
        return total

    def _filled(self, n_particles: int) -> slice:
        count, n_states = as_count(n_particles, "n_particles"), self.energies.shape[-1]
        if count > n_states:
            raise ValueError(
                f"n_particles is {count}, but n_states was {n_states}: solve for more states"
            )
        return slice(count)


def solve(
    v: ArrayLike,
    n_states: int = 1,
    *,
    length: float | None = None,
    grid: ArrayLike | None = None,
    mass: float = 1.0,
    threads: int | None = None,
) -> States:
    """The lowest solutions of −φ″ / 2m + v φ = ε φ between hard walls, in atomic units.

    The error falls as Δx⁴ for a smooth potential. A potential's results are the same, bit for bit,
    in any batch and on any number of threads.

    Args:
        v: (..., n_grid) values on an even grid whose first and last points are the walls. Those
            two values are ignored, and the others must be finite. A point that lies 6 / (m Δx²)
            or more above the potential's minimum acts as a wall too.
        n_states: How many states to find for each potential.
        length: The distance between the walls, so that Δx = length / (n_grid − 1). It is 1
            if neither this nor ``grid`` is given.
        grid: (n_grid,) evenly spaced, rising positions of the values, in place of ``length``.
        mass: The particle's mass m.
        threads: By default, all that the process may use.

    Raises:
        NumericalError: A level's error exceeds 1% of its kinetic energy, or a state has under four
            points per wavelength where v is lowest. The message names enough points.
    """
    return _solve(v, n_states, length=length, grid=grid, mass=mass, threads=threads)


def _solve(
    v: ArrayLike,
    n_states: int,
    *,
    length: float | None = None,
    grid: ArrayLike | None = None,
    mass: float = 1.0,
    threads: int | None = None,
    tolerance: float = _TOLERANCE,
) -> States:
    """With an infinite tolerance, for callers whose problem is the discrete one itself."""
    potentials = as_real(v, "v")
    if potentials.ndim == 0 or potentials.shape[-1] < 3 or potentials.size == 0:
        raise ValueError(
            "v must hold at least one potential of at least 3 grid points along its last axis, "
            f"but has shape {potentials.shape}"
        )
    *batch, n_grid = potentials.shape
    n_states = as_count(n_states, "n_states")
    if n_states > (most := (n_grid - 1) // 2):
        raise ValueError(
            f"n_states is {n_states}, but a grid of {n_grid} points resolves at most {most}: "
            "use a finer grid or fewer states"
        )
    positions = _positions(n_grid, length, grid)
    length, mass = float(positions[-1] - positions[0]), as_scalar(mass, "mass")
    as_scalar(mass * length**2, "mass * length**2")
    threads = thread_count(threads)

    # Each thread works on up to 32 orbitals, in under four arrays of their size, and on four
    # more for their potential.
    n_orbitals = potentials.size // n_grid * n_states
    columns = n_orbitals + 4 * min(n_orbitals + 7, 32 * threads) + 4 * min(n_orbitals, threads)
    require_memory(8 * n_grid * columns, f"solving for {n_orbitals} orbitals of {n_grid} points")
    energies, kinetic_energies, errors, bound, orbitals = _core.numerov(
        potentials.reshape(-1, n_grid), n_states, length / (n_grid - 1), mass, tolerance, threads
    )
    return States(
        grid=positions,
        energies=energies.reshape(*batch, n_states),
        orbitals=orbitals.reshape(*batch, n_states, n_grid),
        orbital_kinetic_energies=kinetic_energies.reshape(*batch, n_states),
        errors=errors.reshape(*batch, n_states),
        bound=bound.reshape(*batch, n_states),
    )


def _positions(n_grid: int, length: float | None, grid: ArrayLike | None) -> Floats:
    """A private, checked grid, from whichever of the two arguments was given."""
    if grid is None:
        return np.linspace(0.0, 1.0 if length is None else as_scalar(length, "length"), n_grid)
    if length is not None:
        raise ValueError("give either grid or length, not both: a grid has its own length")
    x = as_finite(grid, "grid").copy()
    if x.shape != (n_grid,):
        raise ValueError(
            f"grid must have shape ({n_grid},), like the last axis of v, but has shape {x.shape}"
        )
    if (steps := np.diff(x)).min() <= 0:
        i = steps.argmin()
        raise ValueError(f"grid must rise, but goes from {x[i]:g} to {x[i + 1]:g} at point {i + 1}")
    step = as_scalar(x[-1] - x[0], "the length of grid") / (n_grid - 1)
    if np.abs(x - np.linspace(x[0], x[-1], n_grid)).max() > _UNEVENNESS * step:
        raise ValueError(
            f"grid must be evenly spaced, but its steps range from {steps.min():.8g} to "
            f"{steps.max():.8g}: interpolate v onto np.linspace(grid[0], grid[-1], n)"
        )
    return x
