"""The potentials for which a density map can be believed."""

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Indices
from .._models.fitting import fit_model
from .._models.model import Model
from .._problem.samples import as_samples
from ._classical import von_weizsaecker
from ._error_bars import band_factor
from ._family import Family
from ._held_out import held_out_rows
from ._interpolant import Interpolant

# The share of a density that may be misplaced, or if that is more, so many times the largest share
# on held-out rows. That turns away none of 2,000 new members in each of five families.
TOLERANCE, TIMES_HELD_OUT = 0.01, 12
# However poor the map, a density with more than this share misplaced is no answer.
USELESS = 0.1


class MapDomain:
    """Built from the model alone, whose centres are the potentials between the walls, times √Δx.

    Two tests cover for each other. `Family` sees a potential of a new shape, whose effect the
    deviation can underrate a thousandfold. The deviation sees the error grow along known shapes,
    and sees a well where there is no density to respond.
    """

    def __init__(self, model: Model, length: float, threads: int | None) -> None:
        x, self.threads = model.centres, threads
        n = np.maximum(model.predict(x, "native", threads), 0)
        self.unit = (length / (n.shape[1] - 1)) ** 0.5
        # As for a functional, T sets the size of a negligible change. Its lower bound will do.
        kinetic = float(von_weizsaecker(n * length).mean()) / length**4
        self.family = Family(n * length, self._potentials(x), kinetic, threads)
        self.process = Interpolant(x, None, threads)
        # A single row cannot be held out, and the bare deviation must then do.
        self.factor, self.tolerance = 1.0, TOLERANCE
        if len(x) > 1:
            errors, deviations = np.hstack(
                [self._hold_out(model, n, *fold) for fold in held_out_rows(x)]
            )
            self.factor = band_factor(errors / deviations)
            self.tolerance = np.clip(TIMES_HELD_OUT * errors.max(), TOLERANCE, USELESS)

    def _hold_out(self, model: Model, n: Floats, rest: Indices, held: Indices) -> Floats:
        """The misplaced share of each held-out density, and below it the deviation."""
        x, threads = model.centres, self.threads
        samples = as_samples(x[rest], n[rest], fit_intercept=True)
        refitted = fit_model(samples, model.sigma, model.lam, threads=threads)
        moved = np.abs(refitted.predict(x[held], "native", threads) - n[held]).sum(axis=1) / 2
        deviations = Interpolant(x[rest], None, threads).deviation(x[held])
        return np.array([moved / n[held].sum(axis=1), deviations])

    def _potentials(self, features: Floats) -> Floats:
        return np.pad(features / self.unit, ((0, 0), (1, 1)))

    def outside(self, features: Floats) -> NDArray[np.bool_]:
        responses = self.family.coordinates(self._potentials(features), self.threads)
        sure = self.factor * self.process.deviation(features) <= self.tolerance
        return ~(self.family.near(self.family.distances(responses)) & sure)
