"""Bound states of one-dimensional potentials, by Numerov's method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._base.checks import Floats, as_count, as_real, as_scalar
from ._runtime.memory import require_memory
from ._runtime.threads import thread_count

__all__ = ["States", "solve"]


@dataclass(frozen=True, eq=False)
class States:
    """The lowest states of one potential or a batch. ``...`` stands for the batch's shape.

    Attributes:
        grid: (n_grid,) positions from 0 to ``length``.
        energies: (..., n_states), in rising order.
        orbitals: (..., n_states, n_grid), zero at the walls, with Δx Σ φ_j φ_k = δ_jk. Each is
            positive next to the left wall: its first value that is not zero is positive.
        orbital_kinetic_energies: (..., n_states), ε − ∫ φ² v for each orbital.
    """

    grid: Floats
    energies: Floats
    orbitals: Floats
    orbital_kinetic_energies: Floats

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
    length: float = 1.0,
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
        length: The distance between the walls, so that Δx = length / (n_grid − 1).
        mass: The particle's mass m.
        threads: By default, all that the process may use.

    Raises:
        NumericalError: A state has under four points per wavelength where v is lowest.
    """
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
    length, mass = as_scalar(length, "length"), as_scalar(mass, "mass")
    as_scalar(mass * length**2, "mass * length**2")
    threads = thread_count(threads)

    # Each thread works on up to 32 orbitals, in under four arrays of their size.
    n_orbitals = potentials.size // n_grid * n_states
    columns = n_orbitals + 4 * min(n_orbitals + 7, 32 * threads)
    require_memory(8 * n_grid * columns, f"solving for {n_orbitals} orbitals of {n_grid} points")
    energies, kinetic_energies, orbitals = _core.numerov(
        potentials.reshape(-1, n_grid), n_states, length / (n_grid - 1), mass, threads
    )
    return States(
        grid=np.linspace(0.0, length, n_grid),
        energies=energies.reshape(*batch, n_states),
        orbitals=orbitals.reshape(*batch, n_states, n_grid),
        orbital_kinetic_energies=kinetic_energies.reshape(*batch, n_states),
    )
