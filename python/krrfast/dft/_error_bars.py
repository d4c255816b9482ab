"""Turns the symptoms of a ground state into an error bar, by the errors on held-out rows.

A found energy is off by the model's error at the density found, plus the energy by which that
density lies above the true minimum. The second part is the symptom ``excess``. The first is taken
to be proportional to a mix of all the symptoms, and held-out rows give the factor.

The constants come from 60 models: five families, 15 to 200 rows, one to four fermions, with and
without derivatives, each against Numerov's method inside its family and well beyond it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from ._evidence import Symptoms
from ._family import NEGLIGIBLE

# Of `density_deviation`, `excess` and `potential_variance`, each over its held-out geometric mean,
# beside a constant 1. The optimum is broad: a threefold change in one of them matters little.
WEIGHTS = (1.0, 0.3, 0.3)
# A few dozen rows give the 90% quantile far more steadily than the 95% one. The margin bridges the
# two (1.2 for normal errors), and allows for the luck of the draw and for the tuning of σ, λ and
# the chart on the same rows. It grows by the share FEW / rows.
QUANTILE, MARGIN, FEW = 0.9, 1.7, 5
# The error that a converged result may have, in median held-out errors of learning from values
# alone. The worst of a thousand plain results in the family has 15 to 80 of these.
TOLERANCE = 90
# The second opinion's own error, in its median errors, for each typical `potential_variance`. With
# less, it vouches for far potentials by chance. With much more it rejects near ones.
DOUBT = 0.2


def band_factor(ratios: Floats) -> float:
    """What turns a sign of error into a 95% band, given held-out errors over that sign."""
    return float(np.quantile(ratios, QUANTILE)) * MARGIN * (1 + FEW / len(ratios))


class HeldOut(NamedTuple):
    """Training potentials, solved by models that had not seen them."""

    symptoms: Symptoms
    errors: Floats  # of the energies
    second_errors: Floats  # of the second opinions


class ErrorBars:
    """``kinetic`` is the typical T. ``held`` needs at least one row."""

    def __init__(self, held: HeldOut, kinetic: float, derivatives: bool) -> None:
        self.derivatives, self.floor = derivatives, NEGLIGIBLE * kinetic
        # The symptoms span decades, so that one row could rule an arithmetic mean.
        s = held.symptoms
        mixed = [s.density_deviation, s.excess + self.floor, s.potential_variance]
        self.typical = np.exp(np.log(np.maximum(mixed, np.finfo(float).tiny)).mean(axis=1))
        self.factor = band_factor(held.errors / self._mix(s))
        self.second_error = np.median(held.second_errors)
        self.tolerance = TOLERANCE * max(np.median(held.errors), self.second_error, self.floor)

    def _mix(self, s: Symptoms) -> Floats:
        a, b, c = WEIGHTS / self.typical
        mix: Floats = 1 + a * s.density_deviation + b * s.excess + c * s.potential_variance
        # The symptoms know values alone. Derivatives gain much over that amid the data, and less
        # and less beyond it.
        return mix * (1 + s.remoteness**2) if self.derivatives else mix

    def assess(self, symptoms: Symptoms, least: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Half the widths of the bands, ``least`` or more, and which results may be far off."""
        excess = symptoms.excess + self.floor
        widths = np.maximum(self.factor * self._mix(symptoms) + excess, least)
        # With derivatives the mix grows as the worst direction needs, and would cast doubt on good
        # results. Their large errors come from the search, so the physical parts tell.
        doubts = np.maximum(excess, least) if self.derivatives else widths
        return widths, doubts > self.tolerance

    def confirmed(self, disagreements: Floats, potential_variance: Floats) -> NDArray[np.bool_]:
        """Whether energies that far from the second opinion are surely within the tolerance."""
        doubts = DOUBT * self.second_error * potential_variance / self.typical[2]
        sure: NDArray[np.bool_] = np.abs(disagreements) + doubts <= self.tolerance
        return sure
