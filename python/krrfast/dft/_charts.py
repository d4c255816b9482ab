"""The search for minima of a learned functional, on charts of its training densities.

Densities are in the model's units: the box has length 1, and rows are multiplied by √Δx.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats
from .._models.model import Model
from .._runtime.threads import blas_team, team

# How far a minimum may lie from the training densities, in units of the widest gap among them. A
# new density of the family seldom lies beyond one such gap, and the error bar judges the rest.
REACH = 3.0
# Clipping and normalising that moves less of the density than this is only rounding.
ROUNDING = 1e-12
KINETIC, POTENTIAL, MINIMUM, REPAIR = range(4)  # the columns of `_core.Atlas.search`


class Charting(NamedTuple):
    """A chart spans the leading principal directions of the densities nearest to its start.

    The first ``dimensions`` of them are free. The others follow as quadratics.
    """

    neighbours: int
    dimensions: int
    directions: int


def candidates(n: int, derivatives: bool) -> list[Charting]:
    """The chartings for n densities. A model that knows its derivative can roam most widely.

    Each has more densities than unknowns: two for a wide direction, and from 1.3 to 2 for a term
    of a quadratic. The cost of a Hessian bounds the directions. Flat charts serve where densities
    are too few to fit a quadratic in as many dimensions.
    """
    wide = [Charting(n, d, d) for d in (13, 10, 8) if derivatives and 2 * d <= n]
    bent = [
        Charting(min(2 * terms - 2, n), d, min(2 + 2 * d + d // 2, 12))
        for d in range(1, 7)
        if 1.3 * (terms := (d + 1) * (d + 2) // 2) <= n
    ]
    flat = [Charting(n, d, d) for d in range(2, 7) if d + 2 <= n <= 40]
    return wide + bent + flat


class Plan(NamedTuple):
    """Chartings in the order in which to try them. The last resorts are much less accurate."""

    best: tuple[Charting, ...]
    last_resorts: tuple[Charting, ...] = ()


class Minima(NamedTuple):
    """For each potential: the density in the caller's units, and its row of the columns above."""

    densities: Floats
    outcomes: Floats

    @property
    def energies(self) -> Floats:
        return self.outcomes[:, KINETIC] + self.outcomes[:, POTENTIAL]

    @property
    def arrived(self) -> NDArray[np.bool_]:
        return self.outcomes[:, MINIMUM] > 0


class Charts:
    """A model, and the densities of one particle number around which it is minimised."""

    def __init__(
        self,
        model: Model,
        points: Floats,
        energies: Floats,
        n_particles: int,
        length: float,
        reach: float,
        threads: int | None,
    ) -> None:
        self.model, self.points, self.energies = model, points, energies
        self.reach, self.threads = reach, threads
        unit = float((points.shape[1] - 1) ** -0.5)
        self.units = (unit, length * unit, n_particles / unit)
        self._atlases: dict[Charting, _core.Atlas] = {}

    def search(self, charting: Charting, v: Floats) -> Minima:
        """On one charting. T is that of the density before it was clipped and normalised."""
        if charting not in self._atlases:
            m = self.model
            functional = (m.sigma, m.centres, m.coefficients, m.dipoles, m.extended)
            self._atlases[charting] = _core.Atlas(
                *functional, self.points, self.energies, *charting, self.reach
            )
        with team(self.threads) as count:
            return Minima(*self._atlases[charting].search(v, *self.units, count))

    def minimise(self, plan: Plan, v: Floats, ordinary: NDArray[np.bool_]) -> Minima:
        """On the first charting that has a minimum. T is that of the density that is returned.

        Only the ``ordinary`` potentials get the last resorts.
        """
        densities, outcomes = found = self.search(plan.best[0], v)
        for chartings, wanted in ((plan.best[1:], True), (plan.last_resorts, ordinary)):
            for charting in chartings:
                if not (failed := np.flatnonzero(~found.arrived & wanted)).size:
                    break
                densities[failed], outcomes[failed] = self.search(charting, v[failed])
        if (repaired := np.flatnonzero(outcomes[:, REPAIR] > ROUNDING)).size:
            outcomes[repaired, KINETIC] = self.model.predict(
                densities[repaired] * self.units[1], "native", self.threads
            )[:, 0]
        return found


def reach(points: Floats) -> float:
    """`REACH` times the largest distance from a point to the nearest distinct one."""
    centred = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    widest = 0.0
    with blas_team(1):
        for start in range(0, len(points), 256):  # A block at a time bounds the memory.
            block = slice(start, start + 256)
            squares = norms[block, np.newaxis] + norms - 2 * centred[block] @ centred.T
            distinct = squares > 1e-12 * norms.max()  # The rest is the cancellation above.
            widest = max(widest, np.where(distinct, squares, norms.max()).min(axis=1).max())
    return REACH * float(np.sqrt(widest))
