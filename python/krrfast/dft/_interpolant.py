"""A small Gaussian process on values alone, which says how well the training rows cover a point."""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats
from .._models.fitting import fit_model, median_sigma
from .._problem.folds import shuffled
from .._problem.samples import as_samples

# σ, in median distances. From 1.5 to 8 the calibrated bands hardly differ. A model's own
# σ and λ do no better, and its deviation often needs double-double or an iterative solve.
WIDTH = 3.0
# A float64 variance is good to about 1e-15, so this is about the least λ that leaves it meaningful.
LAM = 1e-12
# A deviation costs rows² operations. More rows than this would outweigh the search itself.
MOST_ROWS = 500


class Interpolant:
    """Interpolates ``values`` (rows, outputs) over ``points`` (rows, coordinates).

    The deviation does not depend on the values, so they may be None.
    """

    def __init__(self, points: Floats, values: Floats | None, threads: int | None) -> None:
        rows = shuffled(len(points))[:MOST_ROWS]
        labels = np.zeros(len(rows)) if values is None else values[rows]
        samples = as_samples(points[rows], labels, fit_intercept=True)
        model = fit_model(samples, WIDTH * median_sigma(samples, threads), LAM, threads=threads)
        # An error bar needs few digits, and no amplitude, since held-out rows set its scale.
        self._model = replace(model, extended=False, amplitudes=np.ones(1))
        self._threads = threads

    def predict(self, z: Floats) -> Floats:
        """Of shape (points, outputs)."""
        return self._model.predict(z, "native", self._threads)

    def deviation(self, z: Floats) -> Floats:
        """For each point, as a share of the prior's. It is never below √λ."""
        deviations: Floats = np.sqrt(self._model.deviation(z, self._threads)[:, 0] ** 2 + LAM)
        return deviations
