"""Fits Gaussian models, and chooses σ and λ by cross-validation where they are not given."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._base.checks import Floats, Indices
from .._base.errors import NumericalError
from .._models.fitting import fit_model
from .._models.model import Model
from .._problem.regions import regions
from .._problem.samples import Samples
from .._search.api import sweep

FOLDS = 5
# With derivatives a fit is too dear for leave-one-out. Folds are added until this many densities
# have been held out, and none trains on more than the second number.
ENOUGH_HELD_OUT, MOST_TRAINING = 60, 160
# The least λ, relative to the kernel's diagonal, at which a fit to derivatives stays in float64.
LEAST_RIDGE = 2e-11
# So many decades lower, a float64 factor with double-double refinement still serves.
REFINED_DECADES = -1.5


def samples(x: Floats, labels: Floats, gradients: Floats | None = None) -> Samples:
    """Unweighted data for the Gaussian kernel, which is already checked."""
    n = len(x)
    plain = Samples("gaussian", None, x, labels.reshape(n, -1), np.ones(n), False, np.arange(n), n)
    return replace(plain, gradients=gradients)


def fit(s: Samples, sigma: float, lam: float, threads: int | None) -> Model:
    return fit_model(s, sigma, lam, rank=0, precision="auto", backend="native", threads=threads)


def shuffled(n: int) -> Indices:
    """A fixed order, because training data often arrives sorted."""
    return np.random.default_rng(0).permutation(n)


def choose(
    groups: Sequence[Samples], sigma: float | None, lam: float | None, threads: int | None
) -> tuple[float, float]:
    """The σ and λ with the least held-out error. Each group gets a model of its own."""
    if sigma is not None and lam is not None:
        return sigma, lam
    if max(len(group.x) for group in groups) < 3:
        raise ValueError("cross-validation needs at least 3 training rows: give sigma and lam")
    if groups[0].gradients is not None:
        return _choose_with_gradients(groups, sigma, lam, threads)
    (s,) = groups
    best = sweep(
        s.x,
        s.labels,
        sigma,
        lam,
        fit_intercept=s.intercept,
        metric="mae",
        threads=threads,
    ).best
    return best.sigma, best.lam


def _folds(groups: Sequence[Samples]) -> list[tuple[Samples, Floats, Floats]]:
    """Training data, with the points and labels that it is tested on."""
    folds: list[tuple[Samples, Floats, Floats]] = []
    for fold in range(FOLDS):
        for s in groups:
            order = shuffled(len(s.x))
            test = order[fold::FOLDS]
            train = np.delete(order, slice(fold, None, FOLDS))[:MOST_TRAINING]
            if s.gradients is not None and len(test) and len(train):
                part = samples(s.x[train], s.labels[train], s.gradients[train])
                folds.append((part, s.x[test], s.labels[test]))
        if sum(len(z) for _, z, _ in folds) >= ENOUGH_HELD_OUT:
            break
    return folds


def _descend(
    error: Callable[[float], float], start: float, step: float, low: float, high: float
) -> float:
    """Walks from ``start`` in either direction for as long as that lowers the error."""
    for move in (step, -step):
        while low <= start + move <= high and (
            error(start + move) < error(start) or (error(start) == math.inf and move > 0)
        ):
            start += move
    return start


def _choose_with_gradients(
    groups: Sequence[Samples], sigma: float | None, lam: float | None, threads: int | None
) -> tuple[float, float]:
    """Searches one parameter at a time: σ in octaves from the data's size, and λ in decades."""
    folds = _folds(groups)
    size = max(regions(s.x, threads=threads).sigma_l for s in groups if len(s.x) > 2) or 1.0

    def parameters(octaves: float, decades: float) -> tuple[float, float]:
        width = size * 2**octaves if sigma is None else sigma
        return width, LEAST_RIDGE * max(1, width**-2) * 10**decades if lam is None else lam

    @functools.cache
    def error(octaves: float, decades: float) -> float:
        """The roots keep the one or two worst densities from deciding alone."""
        total = 0.0
        for s, z, y in folds:
            try:
                model = fit(s, *parameters(octaves, decades), threads)
            except NumericalError:
                return math.inf
            total += np.sqrt(np.abs(model.predict(z, "native", threads) - y)).sum()
        return total

    octaves = decades = 0.0
    if sigma is None:
        octaves = _descend(lambda o: error(o, 0), 0, 1, -8, 10)
    if lam is None:
        # With noisy labels the error is level over many decades before it falls.
        for trial in (3, 6, 9):
            if error(octaves, trial) > 1.2 * error(octaves, decades):
                break
            decades = min(decades, trial, key=lambda d: error(octaves, d))
        decades = _descend(lambda d: error(octaves, d), decades, 1.5, 1.5, 12) if decades else 0
        if decades == 0 and error(octaves, REFINED_DECADES) < 0.95 * error(octaves, 0):
            decades = REFINED_DECADES
    if sigma is None:
        octaves = _descend(lambda o: error(o, decades), octaves, 0.5, -8, 10)
    return parameters(octaves, decades)
