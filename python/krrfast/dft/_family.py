"""The family of potentials behind the training densities, and what lies outside it.

Everything here is on the unit box.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from .. import _core, numerov
from .._base.checks import Floats
from .._base.errors import NumericalError
from .._runtime.threads import blas_team, team

# A change of the potential that moves the energy by this share of T is no change at all.
NEGLIGIBLE = 2e-8
# A second, coarse distance sees only directions with about this share of the largest variance. The
# weak directions have such long tails that their limit would let the strong ones stray too far.
COARSE = 3e-3
# Where the mean density is below this share of a free particle's, the training says nothing.
EMPTY = 1e-3


class Family:
    """Measures the Mahalanobis distance of a potential from the training potentials.

    Potentials are compared by the density response that they cause, so that a difference counts as
    much as it changes the energy. The limit comes from leaving each training potential out.
    """

    def __init__(
        self, densities: Floats, potentials: Floats, kinetic: float, threads: int | None
    ) -> None:
        self.density = densities.mean(axis=0)
        free = np.sin(np.linspace(0, np.pi, len(self.density))) ** 2
        empty = self.density < EMPTY * self.density.mean() * free
        self.empty = np.flatnonzero(empty[1:-1]) + 1
        with team(threads) as count:
            responses = _core.response(self.density, potentials, count)
        self.centre = responses.mean(axis=0)
        responses -= self.centre
        n = len(responses)
        with blas_team(1):
            wide = n < responses.shape[1]
            variances, vectors = np.linalg.eigh(
                (responses @ responses.T if wide else responses.T @ responses) / n
            )
            floors = np.maximum(NEGLIGIBLE * kinetic, np.array([1e-11, COARSE]) * variances[-1])
            kept = variances > floors[0] / 100
            variances, axes = variances[kept, np.newaxis], vectors[:, kept].T
            self.axes = np.ascontiguousarray(
                axes @ responses / np.sqrt(n * variances) if wide else axes
            )
        self.weights = np.vstack([-variances / (variances + floors), np.ones(2)]) / floors
        leverages = (1 + self._squares(potentials, threads)) / n
        left_out = np.sqrt(n * leverages / np.maximum(1 - leverages, 1e-12))
        # With 100 potentials of the box, these margins turn away about one in ten thousand more.
        self.limits = left_out.max(axis=0) * (1.8 + 60 / n, 1.8 + 10 / n)

    def _squares(self, potentials: Floats, threads: int | None) -> Floats:
        """Of the fine distance and the coarse one, for each potential."""
        with team(threads) as count:
            parts = _core.response_squares(self.density, self.centre, self.axes, potentials, count)
        squares: Floats = np.einsum("pk,kd->pd", parts, self.weights).clip(0)
        return squares

    def holds(
        self, potentials: Floats, energies: Floats, n_particles: int, threads: int | None
    ) -> NDArray[np.bool_]:
        """Whether each potential belongs, given the total energy that was found for it."""
        near: NDArray[np.bool_] = np.all(
            self._squares(potentials, threads) <= self.limits**2, axis=1
        )
        if not self.empty.size:
            return near
        # No response shows a well where there is no density, but a fermion would move into it.
        # The highest level is estimated as in a harmonic well.
        mean = energies / n_particles
        highest = mean + (mean - potentials[:, 1:-1].min(axis=1)) * (1 - 1 / n_particles)
        belongs: NDArray[np.bool_] = near & (potentials[:, self.empty].min(axis=1) >= highest)
        return belongs


def _model_derivative(densities: Floats, n_particles: int) -> Floats:
    """δT/δn of von Weizsäcker's functional plus a local Pauli term, between the walls."""
    root = np.sqrt(np.maximum(densities, 1e-290))
    curvature = np.diff(root, 2) * (root.shape[1] - 1) ** 2 / root[:, 1:-1]
    pauli = (1 - 1 / n_particles) * np.pi**2 / 2 * densities[:, 1:-1] ** 2
    derivative: Floats = pauli - curvature / 2
    return derivative


def recover_potentials(densities: Floats, n_particles: int, threads: int | None) -> Floats:
    """The potentials that have these ground states, or a row of NaN where none was found.

    Each step corrects a potential by the change of an approximate δT/δn between its density and
    the target. That alone overshoots at the Fermi wavelength, so Anderson's method mixes the steps.
    """
    target, weights = _model_derivative(densities, n_particles), densities[:, 1:-1].clip(0)
    weights /= weights.sum(axis=1, keepdims=True)
    # In far tails the density is zero or noise, and the potential need only stay high.
    known = weights > 1e-26
    trial = np.where(known, -target, np.where(known, -target, -np.inf).max(axis=1, keepdims=True))
    best, least = np.zeros_like(densities), np.full(len(trial), np.inf)
    proposals: deque[Floats] = deque(maxlen=6)
    residuals: deque[Floats] = deque(maxlen=6)
    for _ in range(40):
        v = np.pad(trial, ((0, 0), (1, 1)))
        try:
            # A trial may be rough, and only its density on this very grid matters.
            states = numerov._solve(v, n_particles, threads=threads, tolerance=np.inf)
        except NumericalError:
            break
        found = states.density(n_particles)
        errors = np.abs(found - densities).mean(axis=1) / n_particles
        better = errors < least
        best[better], least[better] = v[better], errors[better]
        if least.max() < 1e-5:
            break
        step = np.where(known, _model_derivative(found, n_particles) - target, 0)
        step -= (step * weights).sum(axis=1, keepdims=True)
        proposals.append(trial + step / 2)
        residuals.append(step * np.sqrt(weights))
        history = np.stack(residuals, axis=1)
        overlaps = history @ history.mT
        overlaps += np.eye(len(residuals)) * (1e-8 * overlaps + 1e-200)
        shares = np.linalg.solve(overlaps, np.ones(len(residuals)))
        trial = np.einsum("pk,kpx->px", shares / shares.sum(axis=1, keepdims=True), proposals)
    best[least > 2e-3] = np.nan
    return best
