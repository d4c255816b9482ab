"""Ground states of a learned functional: which charts to search on, and what to believe."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats, Indices
from .._base.errors import NumericalError
from .._models.model import Model
from .._problem.folds import shuffled
from .._runtime.threads import blas_team, team
from ._family import Family, recover_potentials

FEWEST_DENSITIES = 6
# How far a minimum may lie from the training densities, in units of the widest gap among them.
REACH = 3.0
KINETIC, POTENTIAL, MINIMUM, REPAIR = range(4)  # the columns of `_core.Atlas.search`


@dataclass(frozen=True, eq=False)
class GroundState:
    """The result for one potential or a batch. ``...`` stands for the batch's shape.

    Attributes:
        density: (..., n_grid), not negative, with Δx Σ n equal to the particle number.
        energy, kinetic_energy: (...), in hartree.
        converged: (...), true where the search found a minimum close to the training densities and
            the potential is like those of the training. Do not use the other results.
        outside: (...), true where the potential is unlike those of the training. Where neither
            flag is set, the search failed.
    """

    density: Floats
    energy: Floats
    kinetic_energy: Floats
    converged: NDArray[np.bool_]
    outside: NDArray[np.bool_]


class Charting(NamedTuple):
    """A chart spans the leading principal directions of the densities nearest to its start.

    The first ``dimensions`` of them are free. The others follow as quadratics.
    """

    neighbours: int
    dimensions: int
    directions: int


def _chartings(n: int, derivatives: bool) -> list[Charting]:
    """The candidates for n densities. A model that knows its derivative can roam most widely."""
    wide = [Charting(n, d, d) for d in (13, 10, 8) if derivatives and 2 * d <= n]
    bent = [
        Charting(min(2 * terms - 2, n), d, min(2 + 2 * d + d // 2, 12))
        for d in range(1, 7)
        if 1.3 * (terms := (d + 1) * (d + 2) // 2) <= n
    ]
    flat = [Charting(n, d, d) for d in range(2, 7) if d + 2 <= n <= 40]
    return wide + bent + flat


class Manifold:
    """The training densities of one particle number, in the model's units.

    There the box has length 1 and rows are multiplied by √Δx.
    """

    def __init__(
        self,
        model: Model,
        points: Floats,
        energies: Floats,
        potentials: Floats | None,
        n_particles: int,
        length: float,
        threads: int | None,
    ) -> None:
        if len(points) < FEWEST_DENSITIES:
            raise ValueError(
                f"a ground state needs at least {FEWEST_DENSITIES} training densities with "
                f"n_particles={n_particles}, but there are {len(points)}"
            )
        self.model, self.points, self.energies = model, points, energies
        self.n_particles, self.threads = n_particles, threads
        self.unit = float((points.shape[1] - 1) ** -0.5)
        self.density_unit = length * self.unit
        self.scale = float(np.abs(energies).mean())
        if potentials is None:
            potentials = recover_potentials(points / self.unit, n_particles, threads) / length**2
        self.potentials = potentials
        self.known = np.flatnonzero(np.isfinite(potentials[:, 0]))
        if len(self.known) < max(len(points) / 2, FEWEST_DENSITIES):
            raise NumericalError(
                "the potentials behind the training densities could not be recovered, so no "
                "result could be checked against them: pass derivatives to fit"
            )
        # The response on the unit box is too small by the square of the length.
        self.family = Family(
            points / self.unit, potentials[self.known], self.scale / length**2, threads
        )
        self.reach = REACH * _neighbour_distances(points).max()
        self._atlases: dict[Charting, _core.Atlas] = {}

    def _atlas(self, charting: Charting, rows: Indices | slice) -> _core.Atlas:
        m = self.model
        functional = (m.sigma, m.centres, m.coefficients, m.dipoles, m.extended)
        return _core.Atlas(
            *functional, self.points[rows], self.energies[rows], *charting, self.reach
        )

    def _search(self, atlas: _core.Atlas, v: Floats) -> tuple[Floats, Floats]:
        with team(self.threads) as count:
            return atlas.search(
                v, self.unit, self.density_unit, self.n_particles / self.unit, count
            )

    @cached_property
    def chartings(self) -> list[Charting]:
        """The best candidate on training densities left out of the charts, then its reserves."""
        n = len(self.points)
        held = self.known[shuffled(len(self.known))[: min(max(n // 4, 2), 32)]]
        rest = np.setdiff1d(np.arange(n), held)
        v = self.potentials[held]
        exact = self.energies[held] + self.unit * np.einsum("ij,ij->i", self.points[held], v)
        errors: dict[Charting, float] = {}
        for charting in _chartings(len(rest), self.model.dipoles is not None):
            found = self._search(self._atlas(charting, rest), v)[1]
            errors[charting] = np.abs(found[:, KINETIC] + found[:, POTENTIAL] - exact).mean()
            if len(errors) >= 3 and min(errors.values()) < 1e-6 * self.scale:
                break
        ranked = sorted(errors, key=errors.__getitem__)
        tolerable = 10 * max(errors[ranked[0]], 1e-6 * self.scale)
        return [
            c._replace(neighbours=n) if c.neighbours == len(rest) else c
            for c in ranked[:3]
            if errors[c] <= tolerable
        ]

    def _search_all(self, charting: Charting, v: Floats) -> tuple[Floats, Floats]:
        if charting not in self._atlases:
            self._atlases[charting] = self._atlas(charting, slice(None))
        return self._search(self._atlases[charting], v)

    def solve(self, v: Floats, charting: Charting | None) -> GroundState:
        """For one potential in each row."""
        first, *reserves = [charting] if charting else self.chartings
        densities, found = self._search_all(first, v)
        for reserve in reserves:
            if (failed := np.flatnonzero(found[:, MINIMUM] == 0)).size:
                densities[failed], found[failed] = self._search_all(reserve, v[failed])
        if (repaired := np.flatnonzero(found[:, REPAIR] > 1e-12)).size:
            found[repaired, KINETIC] = self.model.predict(
                densities[repaired] * self.density_unit, "native", self.threads
            )[:, 0]
        energy = found[:, KINETIC] + found[:, POTENTIAL]
        inside = self.family.holds(v, energy, self.n_particles, self.threads)
        converged = inside & (found[:, MINIMUM] > 0)
        return GroundState(densities, energy, found[:, KINETIC].copy(), converged, ~inside)


def _neighbour_distances(points: Floats) -> Floats:
    """From each distinct point to the nearest other one."""
    centred = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    nearest = []
    with blas_team(1):
        for start in range(0, len(points), 256):
            block = slice(start, start + 256)
            squares = norms[block, np.newaxis] + norms - 2 * centred[block] @ centred.T
            nearest.append(
                np.where(squares > 1e-12 * norms.max(), squares, norms.max()).min(axis=1)
            )
    distances: Floats = np.sqrt(np.concatenate(nearest))
    return distances
