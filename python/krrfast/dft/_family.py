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
from ._held_out import originals

# A change of the potential that moves the energy by this share of T is no change at all. The
# best models are some five times less accurate.
NEGLIGIBLE = 2e-8
# A second, coarse distance sees only directions with about this share of the largest variance. The
# weak directions have such long tails that their limit would let the strong ones stray too far.
COARSE = 3e-3
# Where the mean density is below this share of a free particle's, the training says nothing: a
# well there would have to be a thousand times deeper to cause the same response.
EMPTY = 1e-3
# A potential is a second difference of √n, so it needs a density this many times its noise. What
# is guessed beyond that point bends it further in, until the density is the second multiple.
CLEAR, TRUSTED = 300, 1e4
# Shares of a density's peak. A pit with a higher rim than the first is a wall, and not noise. Below
# the second, an orbital has reached its own rounding error.
NOISIEST, FAINTEST = 1e-5, 1e-24
# Recovery stops once every density is within the first share of its target, or after so many steps.
# The square of the share is the relative error in energy: negligible for the first, and for the
# second still below a plain model's own. A potential that does worse is dropped.
RECOVERED, USABLE, MOST_STEPS = 1e-5, 2e-3, 40


def _resolved(densities: Floats, margin: float) -> NDArray[np.bool_]:
    """Where each density, between the walls, is ``margin`` times the noise in its tails.

    Rounding, clipping and noise all leave pits: points that lie above neither neighbour and far
    below one. The highest rim of a pit gives the size of the noise. A true minimum that the grid
    resolves has no rim half as high again.
    """
    n = densities.clip(0)
    left, here, right = n[:, :-2], n[:, 1:-1], n[:, 2:]
    rims, peaks = np.maximum(left, right), n.max(axis=1, keepdims=True)
    pits = (here <= np.minimum(left, right)) & (rims > 1.5 * here) & (rims < NOISIEST * peaks)
    noise = np.where(pits, rims, 0).max(axis=1, keepdims=True)
    resolved: NDArray[np.bool_] = here > np.maximum(margin * noise, FAINTEST * peaks)
    return resolved


class Family:
    """Measures the Mahalanobis distance of a potential from the training potentials.

    Potentials are compared by the density response that they cause, so that a difference counts as
    much as it changes the energy. The limit comes from leaving each training potential out.
    """

    def __init__(
        self, densities: Floats, potentials: Floats, kinetic: float, threads: int | None
    ) -> None:
        potentials = potentials[np.unique(originals(potentials))]  # A copy would hide its twin.
        self.density = densities.mean(axis=0)
        free = np.sin(np.linspace(0, np.pi, len(self.density))) ** 2
        empty = self.density < EMPTY * self.density.mean() * free
        # A potential means nothing where its density is noise, so it must cause no response there.
        blurred = np.pad(~_resolved(densities, TRUSTED).all(axis=0), 1)
        blurred &= self.density < EMPTY * self.density.max()
        self.empty = np.flatnonzero((empty | blurred)[1:-1]) + 1
        self.density[blurred] = 0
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
            # Eigenvalues are good to about 1e-16 of the largest, so each kept one has 3 digits.
            # A direction with a hundredth of the floor is as good as one never seen.
            floors = np.maximum(NEGLIGIBLE * kinetic, np.array([1e-11, COARSE]) * variances[-1])
            kept = variances > floors[0] / 100
            variances, axes = variances[kept, np.newaxis], vectors[:, kept].T
            self.axes = np.ascontiguousarray(
                axes @ responses / np.sqrt(n * variances) if wide else axes
            )
        self.weights = np.vstack([1 / (variances + floors), 1 / floors]).T.copy()
        leverages = (1 + self.distances(self.coordinates(potentials, threads))) / n
        # Left out, a row's squared distance is about n h / (1 − h). The floor is for rounding.
        left_out = np.sqrt(n * leverages / np.maximum(1 - leverages, 1e-12))
        # With 100 potentials of the box, these margins turn away about one in ten thousand more.
        self.limits = left_out.max(axis=0) * (1.8 + 60 / n, 1.8 + 10 / n)

    def coordinates(self, potentials: Floats, threads: int | None) -> Floats:
        """Of each response along the principal axes, and then the length of what they leave out."""
        with team(threads) as count:
            return _core.response_coordinates(
                self.density, self.centre, self.axes, potentials, count
            )

    def distances(self, coordinates: Floats) -> Floats:
        """The squares of the fine distance and the coarse one, for each potential."""
        squares: Floats = np.einsum("pk,dk->pd", coordinates**2, self.weights)
        return squares

    def near(self, distances: Floats, share: float = 1.0) -> NDArray[np.bool_]:
        """Whether both `distances` are within that share of their limits."""
        within: NDArray[np.bool_] = np.all(distances <= (share * self.limits) ** 2, axis=1)
        return within

    def headroom(self, potentials: Floats, energies: Floats, n_particles: int) -> Floats:
        """The height of each potential where there is no density, over that of its highest level.

        No response shows a well there, but below 1 a fermion would move into it. Heights count from
        the bottom, and the level is estimated from the total energy as in a harmonic well.
        """
        if not self.empty.size:
            return np.full(len(potentials), np.inf)
        bottom = potentials[:, 1:-1].min(axis=1)
        level = (energies / n_particles - bottom) * (2 - 1 / n_particles)
        height = potentials[:, self.empty].min(axis=1) - bottom
        room: Floats = np.divide(height, level, out=np.zeros_like(level), where=level > 0)
        return room


def _model_derivative(densities: Floats, n_particles: int) -> Floats:
    """δT/δn of von Weizsäcker's functional plus a local Pauli term, between the walls."""
    root = np.sqrt(np.maximum(densities, 1e-290))  # The floor only prevents 0 / 0.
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
    known = _resolved(densities, CLEAR)
    trial = np.where(known, -target, np.where(known, -target, -np.inf).max(axis=1, keepdims=True))
    best, least = np.zeros_like(densities), np.full(len(trial), np.inf)
    # Six steps of history are usual for Anderson's method. Older ones are nearly dependent.
    proposals: deque[Floats] = deque(maxlen=6)
    residuals: deque[Floats] = deque(maxlen=6)
    for _ in range(MOST_STEPS):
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
        if least.max() < RECOVERED:
            break
        step = np.where(known, _model_derivative(found, n_particles) - target, 0)
        step -= (step * weights).sum(axis=1, keepdims=True)
        proposals.append(trial + step / 2)
        residuals.append(step * np.sqrt(weights))
        history = np.stack(residuals, axis=1)
        overlaps = history @ history.mT
        # A ridge at the square root of epsilon, since the residuals become dependent or vanish.
        overlaps += np.eye(len(residuals)) * (1e-8 * overlaps + 1e-200)
        shares = np.linalg.solve(overlaps, np.ones(len(residuals)))
        trial = np.einsum("pk,kpx->px", shares / shares.sum(axis=1, keepdims=True), proposals)
    best[least > USABLE] = np.nan
    return best
