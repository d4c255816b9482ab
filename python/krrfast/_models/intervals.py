"""Intervals for new labels: a Gaussian process gives their shape, and held-out errors their size.

A model's own process serves where there is one of moderate size. Otherwise a process on a part of
the rows stands in. Either way the scores are |residual| / deviation on rows that were held out.
"""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from .._base.checks import Floats, Indices
from .._files.archive import Record
from .._problem.folds import Problem, shuffled
from .._problem.kernels import PRECOMPUTED
from .._problem.samples import make_samples
from .._runtime.memory import memory_budget
from .._search.run import HeldOut, Search
from .baselines import baseline_of, less
from .model import Model
from .process import Process

# With more rows, a deviation would cost over 1e8 operations a point, and its factor a gigabyte.
MOST_ROWS = 10_000
# The rows of a process that stands in, and the most scores that are worth computing for it. With
# a thousand scores, a 90% band covers 90 ± 1%.
STAND_IN_ROWS = ENOUGH_SCORES = 1000
# A stand-in needs no more λ than float64 can vouch for.
LEAST_STAND_IN_LAM = 1e-9
# A point is outside if its deviation is this many times the largest of any held-out row. In a
# sample of the same population that turns away under one point in a hundred.
OUTSIDE = 2.0


@dataclass(eq=False)
class Intervals:
    scores: Floats  # (rows, outputs), each column ascending
    noise: float  # the variance of a label of typical weight, at unit amplitude; more on a grid
    limit: float  # the variance, noise aside, above which a point is outside
    stand_in: Floats | None = None  # its warped points; none of them for a precomputed kernel
    stand_in_lam: float = 0.0

    def to_record(self) -> Record:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> Record:
        return self.to_record()

    def process(self, model: Model, threads: int | None) -> Process:
        if model.kernel == PRECOMPUTED:
            raise ValueError("a precomputed kernel does not say how far a point is from the data")
        if (x := self.stand_in) is None:
            return model.process(threads)
        if "_process" not in vars(self):
            ones, rows = np.ones(len(x)), np.arange(len(x))
            labels = np.zeros((len(x), 1))
            s = make_samples(model.kernel, model.scales, x, labels, ones, model.intercept, rows, 0)
            self._process = Process(s, model.sigma, self.stand_in_lam, threads)
        return self._process

    def half_widths(self, model: Model, z: Floats, coverage: float, threads: int | None) -> Floats:
        """Of shape (points, outputs)."""
        deviations = np.ones(len(z))
        if model.kernel != PRECOMPUTED:
            variances = self.process(model, threads).variance(model.warped(z, threads), threads)
            deviations = np.sqrt(variances + self.noise)
        return np.outer(deviations, self._quantile(coverage))

    def _quantile(self, coverage: float) -> Floats:
        """A new score falls below the k-th of n with the chance k / (n + 1)."""
        from scipy.special import stdtrit

        n = len(self.scores)
        reached = float(np.clip(coverage, 1 / (n + 1), n / (n + 1)))
        found: Floats = np.quantile(self.scores, reached, axis=0, method="weibull")
        # Past the last score, a tail as heavy as Student's with four degrees of freedom.
        return found * float(stdtrit(4, (1 + coverage) / 2) / stdtrit(4, (1 + reached) / 2))


def _own_variances(
    model: Model, problem: Problem, held: HeldOut, threads: int | None
) -> Floats | None:
    """Of the held-out labels, as far as they are worth computing. None if there is no process."""
    s = problem.samples
    matrix = 8.0 * len(s.x) ** 2
    too_large = len(s.x) > MOST_ROWS or (s.width == 1 and matrix > memory_budget(matrix))
    if too_large or not model.is_process:
        return None
    variances = held.variances.copy()
    if not np.isnan(variances).all():
        return variances
    done = 0
    for training, rows in (
        problem if problem.groups is None else problem.as_folds(most=ENOUGH_SCORES)
    ).folds:
        try:
            process = Process(s.subset(training), model.sigma, model.lam, threads)
        except MemoryError:
            return None
        variances[rows] = process.variance(s.x[rows], threads) + model.lam / s.weights[rows]
        if (done := done + len(rows)) >= ENOUGH_SCORES:
            break
    return variances


def calibrate(
    model: Model, problem: Problem, held: HeldOut, optimism: float, threads: int | None
) -> tuple[Intervals, Floats]:
    """Also gives the deviation of each held-out label, at unit amplitude, or NaN.

    ``optimism`` is how many times larger than these the errors on new data are expected to be.
    """
    s = problem.samples
    found = Intervals(np.zeros((0, 0)), model.lam / float(np.median(s.weights)), math.inf)
    known = ~np.isnan(held.residuals[:, 0])
    variances = _own_variances(model, problem, held, threads)
    if model.kernel == PRECOMPUTED:
        found.stand_in, variances = np.zeros((0, 1)), np.ones(len(s.x))
    elif variances is None:
        # The centres of an approximation show best where it is wrong.
        order = shuffled(len(s.x))
        ranks = np.isin(s.kept[order], model.support) if model.approximate else ~known[order]
        order = order[np.argsort(~ranks, kind="stable")]
        count = min(len(model.centres), STAND_IN_ROWS, max(len(order) // 2, 1))
        found.stand_in = s.x[order[:count]]
        # Each of its rows stands for several, whose noise averages out.
        found.stand_in_lam = max(found.noise * count / len(order), LEAST_STAND_IN_LAM)
        rows = order[count:] if known[order[count:]].any() else order
        rows, variances = rows[known[rows]][:ENOUGH_SCORES], np.full(len(s.x), np.nan)
        variances[rows] = found.process(model, threads).variance(s.x[rows], threads)
        variances += model.lam / s.weights
    deviations = np.sqrt(np.where(known & (variances > 0), variances, np.nan))
    rows = np.flatnonzero(~np.isnan(deviations))
    if rows.size == 0:
        raise ValueError("intervals need at least two distinct training rows")
    scores = np.sort(np.abs(held.residuals[rows]) / deviations[rows, np.newaxis], axis=0)
    # Evenly thinned, they have the same quantiles.
    step = math.ceil(len(scores) / (4 * ENOUGH_SCORES))
    found.scores = optimism * scores[step - 1 :: step]
    if problem.planes:  # Between the planes of a grid, the deviation falls faster than the error.
        found.noise += float(np.median(variances[rows]))
    found.limit = OUTSIDE**2 * float((variances - model.lam / s.weights)[rows].max())
    return found, deviations


def calibrate_alone(model: Model, search: Search) -> Intervals:
    """For a model that no sweep has chosen: it holds rows out now."""
    if model.kernel == PRECOMPUTED or (model.approximate and model.training is None):
        raise ValueError(
            "this model keeps too little of its data to give intervals: fit it with KernelRidgeCV"
        )
    s, threads = model.samples(search.threads), search.threads
    if len(s.x) < 2:
        raise ValueError("intervals need at least two distinct training rows")
    problem = search.pose(s, s.x, s.labels, None, None, None)
    if model.approximate and (total := model.n_given) > len(s.x) >= 4 * len(model.centres):
        # Leaving a row out divides its residual by one less its leverage, whose mean is rank / n.
        residuals = model.evaluate(s.x, "native", threads) - s.labels
        held = HeldOut(residuals / (1 - len(model.centres) / total), np.full(len(s.x), np.nan))
        return calibrate(model, problem, held, 1, threads)[0]
    search = replace(search, rank=len(model.centres) if model.approximate else None)
    problem = replace(problem, samples=less(s, baseline_of(model)))

    def calibrated(posed: Problem) -> Intervals:
        return calibrate(model, posed, search.held_out(posed, model.sigma, model.lam), 1, threads)[
            0
        ]

    return search.within_memory(problem, calibrated, ENOUGH_SCORES)


def spare_rows(n: int, rank: int) -> Indices:
    """The rows that an approximation keeps for its intervals: all, unless they are many."""
    return np.sort(shuffled(n)[: max(2 * ENOUGH_SCORES, 4 * rank)])
