"""What the training rows say about a ground state, apart from the model that found it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats, Indices
from .._runtime.threads import blas_team
from ._family import NEGLIGIBLE
from ._interpolant import Interpolant

# The error bars tell densities apart along their principal directions, down to this share of the
# largest spread and at most so many. Weaker ones move a deviation about as much as its floor does.
WEAKEST, MOST_AXES = 1e-5, 24


def probe_points(densities: Floats) -> Indices:
    """As many grid points as there are principal directions, whose values determine those best.

    A search never leaves the span of the densities, so reading these points serves as well as a
    projection, without a pass over the grid.
    """
    with blas_team(1):
        _, spreads, axes = np.linalg.svd(densities - densities.mean(axis=0), full_matrices=False)
        axes = axes[spreads >= WEAKEST * spreads[0]][:MOST_AXES]
        points = []
        for _ in axes:  # Gram-Schmidt with pivoting, on the columns.
            points.append(np.einsum("kx,kx->x", axes, axes).argmax())
            pivot = axes[:, points[-1]]
            axes = axes - np.outer(pivot, pivot @ axes) / (pivot @ pivot)
    return np.array(points, np.intp)


class Rows(NamedTuple):
    """Ground states of one particle number, one in each row.

    ``places`` are the densities at the `probe_points`. ``responses`` are the potentials in a few
    coordinates, the last of which is the length of what the others leave out.
    """

    potentials: Floats
    densities: Floats
    energies: Floats  # total
    places: Floats
    responses: Floats  # their squared distances are energies
    distances: Floats  # the fine and the coarse one of `Family`, squared

    def take(self, rows: Indices, *, grids: bool = True) -> "Rows":
        """Without ``grids``, the potentials and densities are left empty."""
        kept = rows if grids else rows[:0]
        return Rows(self.potentials[kept], self.densities[kept], *(part[rows] for part in self[2:]))


class Symptoms(NamedTuple):
    """Signs of an error in the energy, for each result."""

    density_deviation: Floats  # of the process over densities, at the one found
    # The interpolated potential of the density found should be the one that was asked about. To
    # second order, the square of the response to their difference is the energy above the minimum.
    excess: Floats
    potential_variance: Floats  # of the process over potentials, which a false minimum cannot fool
    remoteness: Floats  # the squared coarse distance, over its mean in the training


class Evidence:
    """Interpolates the training rows both ways: from density to potential, and back."""

    def __init__(self, training: Rows, step: float, kinetic: float, threads: int | None) -> None:
        self.training, self.step, self.threads = training, step, threads
        # Recovered potentials share a bias of about NEGLIGIBLE, which no held-out row can show.
        self._slight = (10 * NEGLIGIBLE * kinetic) ** 0.5
        # A length has no direction, so a query's cannot cancel against that of a training row.
        self._responses = training.responses.copy()
        self._responses[:, -1] = 0
        self._of_density = Interpolant(training.places, self._responses, threads)
        self._of_potential = Interpolant(self._responses, None, threads)

    def _asked(self, found: Rows) -> Floats:
        """The responses, without a part beyond the axes that is too slight to matter."""
        responses = found.responses.copy()
        responses[:, -1] = np.maximum(responses[:, -1] - self._slight, 0)
        return responses

    def symptoms(self, found: Rows) -> Symptoms:
        residuals = found.responses - self._of_density.predict(found.places)
        # The mean counts the directions in which the family varies, and is zero if there is none.
        usual = max(self.training.distances[:, 1].mean(), 0.5)
        return Symptoms(
            self._of_density.deviation(found.places),
            np.einsum("pk,pk->p", residuals, residuals),
            self._of_potential.deviation(self._asked(found)) ** 2,
            found.distances[:, 1] / usual,
        )

    @cached_property
    def _halfway(self) -> Interpolant:
        """Of the two parts of the plane through each training energy that has half its slope."""
        t = self.training
        slopes = (t.densities - t.densities.mean(axis=0)) / 2
        heights = t.energies - self._rise(slopes, t.potentials)
        return Interpolant(self._responses, np.c_[heights, slopes], self.threads)

    def _rise(self, slopes: Floats, v: Floats) -> Floats:
        """Of planes with these slopes beyond the mean density. That takes care of a constant."""
        t = self.training
        rise: Floats = np.einsum("ij,j->i", v, t.densities.mean(axis=0))
        rise += np.einsum("ij,ij->i", slopes, v - t.potentials.mean(axis=0))
        return self.step * rise

    def second_opinion(self, found: Rows) -> Floats:
        """The total energies, from the potentials alone.

        The slope of E[v] is the density. Interpolating planes with half that slope cancels the
        second-order error, as the trapezoidal rule does.
        """
        parts = self._halfway.predict(self._asked(found))
        return parts[:, 0] + self._rise(parts[:, 1:], found.potentials)
