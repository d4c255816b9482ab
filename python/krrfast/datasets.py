"""The model problems of Vu et al. (2015): spinless fermions between hard walls at 0 and 1."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from . import numerov
from ._base.checks import Floats, Indices, as_count, as_finite
from ._runtime.memory import require_memory

__all__ = ["Dataset", "box", "gaussian_dips", "well"]

# The ranges of a dip's depth, centre and width in the box, and the depth of the deepest well.
_BOX_LOWEST = (1.0, 0.4, 0.03)
_BOX_HIGHEST = (10.0, 0.6, 0.1)
_DEEPEST_WELL = 100.0

# Orbitals are dropped block by block, so a data set needs little more memory than it holds.
_BLOCK_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class Dataset:
    """Ground states, one row for each pair of a potential and a particle number.

    The particle number varies fastest: with k of them, row ``k * p + i`` holds potential p with
    the i-th particle number.

    Attributes:
        grid: (n_grid,) positions from 0 to 1.
        potentials, densities: (n_rows, n_grid).
        kinetic_energies, total_energies: (n_rows,), in hartree.
        n_particles: (n_rows,) integers.
    """

    grid: Floats
    potentials: Floats
    densities: Floats
    kinetic_energies: Floats
    total_energies: Floats
    n_particles: Indices

    @cached_property
    def X(self) -> Floats:
        """The densities times √Δx, so that the distance between rows is that between functions."""
        features: Floats = self.densities * np.sqrt(self.grid[1] - self.grid[0])
        return features

    @property
    def y(self) -> Floats:
        """The kinetic energies."""
        return self.kinetic_energies


def box(
    n_potentials: int,
    *,
    n_particles: int | Iterable[int] = (1, 2, 3, 4),
    n_grid: int = 500,
    seed: int = 0,
    threads: int | None = None,
) -> Dataset:
    """Random potentials of three `gaussian_dips`, each with every number in ``n_particles``.

    Depths are uniform in (1, 10), centres in (0.4, 0.6) and widths in (0.03, 0.1). With the same
    seed, a smaller data set is the first rows of a larger one.
    """
    n_potentials = as_count(n_potentials, "n_potentials")
    counts = _as_particle_numbers(n_particles)
    grid = _grid_for(n_potentials, counts, n_grid)
    random = np.random.default_rng(as_count(seed, "seed", minimum=0))
    dips = random.uniform(_BOX_LOWEST, _BOX_HIGHEST, (n_potentials, 3, 3))
    return _tabulate(grid, dips, lambda block: gaussian_dips(grid, block), counts, threads)


def well(n_depths: int, *, n_grid: int = 500, threads: int | None = None) -> Dataset:
    """One fermion in v = −D sin²(πx), with D rising evenly from 0 to 100, both included."""
    n_depths = as_count(n_depths, "n_depths")
    grid = _grid_for(n_depths, [1], n_grid)
    shape = -(np.sin(np.pi * grid) ** 2)
    depths = np.linspace(0.0, _DEEPEST_WELL, n_depths)
    return _tabulate(grid, depths, lambda block: np.outer(block, shape), [1], threads)


def gaussian_dips(x: ArrayLike, parameters: ArrayLike) -> Floats:
    """v(x) = −Σ a exp(−(x − b)² / 2c²), of shape (..., len(x)).

    ``parameters`` has the shape (..., n_dips, 3), and holds (depth a, centre b, width c).
    """
    grid, dips = as_finite(x, "x"), as_finite(parameters, "parameters")
    if grid.ndim != 1:
        raise ValueError(f"x must have one dimension, but has shape {grid.shape}")
    if dips.ndim < 2 or dips.shape[-1] != 3:
        raise ValueError(
            "parameters must have the shape (..., n_dips, 3), for depth, centre and width, "
            f"but has shape {dips.shape}"
        )
    if (narrowest := dips[..., 2].min()) <= 0:
        raise ValueError(f"the widths in parameters must be positive, but one is {narrowest:g}")
    v = np.zeros((*dips.shape[:-2], len(grid)))
    term = np.empty_like(v)
    with np.errstate(over="ignore", under="ignore"):  # Both mean a tail that is zero.
        for depth, centre, width in np.moveaxis(dips, (-2, -1), (0, 1))[..., np.newaxis]:
            np.subtract(grid, centre, out=term)
            term /= width
            term *= term
            term *= -0.5
            np.exp(term, out=term)
            term *= depth
            v -= term
    return v


def _as_particle_numbers(n_particles: int | Iterable[int]) -> list[int]:
    given = n_particles if isinstance(n_particles, Iterable) else [n_particles]
    counts = [as_count(count, "n_particles") for count in given]
    if not counts:
        raise ValueError("n_particles is empty")
    return counts


def _grid_for(n_potentials: int, counts: list[int], n_grid: int) -> Floats:
    """The grid of a data set, once it is known to fit both the particles and the memory."""
    n_grid = as_count(n_grid, "n_grid", minimum=3)
    if n_grid <= 2 * max(counts):
        raise ValueError(f"n_grid is {n_grid}, too few to resolve {max(counts)} in n_particles")
    n_rows = n_potentials * len(counts)
    require_memory(3 * 8 * n_rows * n_grid, f"a data set of {n_rows} rows of {n_grid} points")
    return np.linspace(0.0, 1.0, n_grid)


def _tabulate(
    grid: Floats,
    parameters: Floats,
    potentials_of: Callable[[Floats], Floats],
    counts: list[int],
    threads: int | None,
) -> Dataset:
    """Solves the potential of each row of ``parameters``."""
    shape = (len(parameters), len(counts))
    potentials, densities = np.empty((*shape, len(grid))), np.empty((*shape, len(grid)))
    kinetic_energies, total_energies = np.empty(shape), np.empty(shape)
    size = max(_BLOCK_VALUES // len(grid), 1)
    for start in range(0, len(parameters), size):
        block = slice(start, start + size)
        v = potentials_of(parameters[block])
        # These potentials are smooth, but on a few dozen points `solve` could not tell a narrow dip
        # from a square one, and would refuse labels that are accurate.
        states = numerov._solve(v, max(counts), threads=threads, tolerance=np.inf)
        potentials[block] = v[:, np.newaxis]
        for i, count in enumerate(counts):
            densities[block, i] = states.density(count)
            kinetic_energies[block, i] = states.kinetic_energy(count)
            total_energies[block, i] = states.total_energy(count)
    return Dataset(
        grid=grid,
        potentials=potentials.reshape(-1, len(grid)),
        densities=densities.reshape(-1, len(grid)),
        kinetic_energies=kinetic_energies.ravel(),
        total_energies=total_energies.ravel(),
        n_particles=np.tile(np.array(counts, dtype=np.intp), len(parameters)),
    )
