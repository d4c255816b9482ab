"""From the data to the chosen model: candidates, a sweep for each, and an honest error."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_grid
from .._base.errors import NumericalError
from .._engines.task import may_extend
from .._problem.folds import Loss, Problem, power_of
from .._problem.kernels import SMOOTH_KERNELS
from .._problem.lattice import by_planes
from .._problem.samples import Samples, SetSamples, as_samples
from .._search.evidence import LEAST_LAM, spreads_of
from .._search.grid import is_exact
from .._search.landscape import Landscape
from .._search.learner import FEW_FEATURES
from .._search.run import HeldOut, Search
from .._search.scale import Way, is_large, ways
from .._search.scout import MANY_ROWS, MOST_ROWS, Hints, part_of
from .._search.set_tuning import find_set_candidates, sweep_sets
from .._search.tuning import Candidate, Wishes, find_candidates
from .baselines import as_baseline, fit_above, is_baseline, less
from .fitting import fit_model
from .model import Model

# All the rows strain a model more than a fold's did, so a cell at the edge of what can be vouched
# for may be refused. Its neighbours are then tried, up to this many cells in all.
MOST_REFITS = 20
# The share of the error that each tuned parameter hides, times the rows: with noise, and without.
# There, on few features, neighbours' residuals are so correlated that only a fifth to a third of
# them count. Both give 90% coverage on 30 to 300 rows of formulas.
OPTIMISM = {False: 2, True: 5}


class _Swept(NamedTuple):
    error: float  # that it is judged by
    problem: Problem
    scan: Landscape
    candidate: Candidate
    held: HeldOut | None  # of the scan's best cell
    search: Search


@dataclass(frozen=True)
class Selection:
    model: Model
    problem: Problem  # with the model's samples
    landscape: Landscape
    held_out: HeldOut
    optimism: float  # how many times larger than the held-out errors those on new data should be
    error: float
    rank: int | None


def _optimism(candidate: Candidate, scan: Landscape, problem: Problem) -> float:
    """Each parameter that was fitted to the held-out rows makes them look a little better."""
    s, n = problem.samples, len(np.unique(problem.twins))
    swept = (len(scan.sigmas) > 1) + (len(scan.lams) > 1)
    exact = candidate.start is not None and is_exact(candidate.start[1], s.lam_unit)
    exact = exact and s.x.shape[1] <= FEW_FEATURES
    return 1 + OPTIMISM[exact] * (candidate.parameters + swept) / n


def _balanced(s: Samples) -> Samples:
    """With every output scaled to the same spread."""
    spreads = spreads_of(s.labels, s.weights)
    if len(spreads) > 1 and isinstance(s, SetSamples) and s.intercept:
        # The constants may take nearly all of one output's spread, and none of another's.
        left = spreads_of(s.labels - s.counts @ np.linalg.lstsq(s.counts, s.labels)[0], s.weights)
        spreads = np.where(left > 1e-12 * spreads, left, spreads)
    if len(spreads) == 1 or not spreads.any():
        return s
    typical = np.sqrt(np.mean((spreads / spreads.max()) ** 2)) * spreads.max()
    factors = typical / np.where(spreads, spreads, typical)
    slopes = None if s.gradients is None else s.gradients * factors.repeat(s.x.shape[1])
    return replace(s, labels=s.labels * factors, gradients=slopes)


def _pooled(residuals: Floats, weights: Floats, loss: Loss) -> float:
    """In the labels' units."""
    known = ~np.isnan(residuals[:, 0])
    sizes, power = np.abs(residuals[known]), 2 if loss == Loss.SQUARED else 1
    if loss == Loss.LARGEST:
        return float(sizes.max())
    return float(np.average(np.mean(sizes**power, axis=1), weights=weights[known]) ** (1 / power))


def select(
    search: Search,
    wishes: Wishes,
    x: Floats,
    y: ArrayLike,
    rows: dict[str, Any],
    cv: Any,
    groups: ArrayLike | None,
) -> Selection:
    """``rows`` holds the other arguments of `as_samples` that describe the data."""
    given = {"feature_scales": wishes.scales, "feature_warps": wishes.warps, **rows}
    # With gradients, `as_samples` must see any rough kernel of the list, and refuse it.
    rough = [k for k in wishes.kernels if k not in SMOOTH_KERNELS]
    kernel = rough[-1] if rough and rows["gradients"] is not None else wishes.kernels[0]
    intercept = not is_baseline(wishes.intercept) and wishes.intercept
    s = as_samples(x, y, kernel=kernel, fit_intercept=intercept, threads=search.threads, **given)
    baseline = as_baseline(wishes.intercept, s)
    posed = search.pose(s, rows["named"], y, None, cv, groups)
    lams = None if search.lams is None else as_grid(search.lams, "lams", allow_zero=True)
    if lams is None and not may_extend(search.precision):  # Tuning keeps to the range of these.
        least = max(LEAST_LAM[False], _core.least_lambda(len(s.x), False))
        lams = np.array([least * s.lam_unit, np.inf])
    tuned = less(s, baseline)
    if isinstance(s, SetSamples):
        candidates = find_set_candidates(replace(posed, samples=_balanced(tuned)), wishes, search)
    else:
        options = (wishes, lams, search.threads, search.progress)
        candidates = find_candidates(tuned, posed.twins, *options)
        exact = any(c.start and is_exact(c.start[1], s.lam_unit) for c in candidates if not c.rival)
        if exact and wishes.learn_scales and cv is None and groups is None and s.width == 1:
            posed = by_planes(posed)
    chooser = _Chooser(search, wishes.plain, baseline, cv is None)
    if chooser.automatic and posed.groups is not None:
        candidates = chooser.shortlist(posed, candidates)
    if chooser.automatic:
        found = search.within_memory(posed, partial(chooser.sweep_all, candidates=candidates))
    else:
        found = chooser.sweep_all(posed, candidates)
    if not found[0].candidate.start:
        search.warn_about_best(found[0].scan, depth=1)
    # An iteration on all the rows may stall where a fold's did not. An approximation never does.
    if spare := next((one for one in found[1:] if one.search.rank != found[0].search.rank), None):
        with suppress(NumericalError, MemoryError):
            return chooser.settle(found[0])
    return chooser.settle(spare or found[0])


@dataclass
class _Chooser:
    search: Search
    plain: bool
    baseline: Floats | None
    automatic: bool  # whether the way to hold rows out is left to choose

    @property
    def power(self) -> int:
        return power_of(self.search.metric)

    def shortlist(self, posed: Problem, candidates: list[Candidate]) -> list[Candidate]:
        """Of many rows, a part chooses among the candidates, and finds where to start."""
        settled = len(candidates) == 1 and candidates[0].start
        given = self.search.sigmas is not None or self.search.lams is not None
        s = posed.samples
        if settled or given or s.needs_core or s.precomputed or len(s.x) <= MANY_ROWS[False]:
            return candidates
        local = replace(self, search=replace(self.search, executor=None, checkpoint=None))
        best = local.sweep_all(part_of(posed, MOST_ROWS // 2), candidates)[0]
        if np.isinf(best.error):
            return candidates
        start = best.candidate.start or (best.scan.best.sigma, best.scan.best.lam)
        return [replace(best.candidate, start=start)]

    def sweep_all(self, posed: Problem, candidates: list[Candidate]) -> list[_Swept]:
        """The best first."""
        found: list[_Swept] = []
        for candidate in candidates:
            goal = min((one.error for one in found), default=np.inf) ** (1 / self.power)
            found += self._sweep(posed, candidate, Hints(goal, candidate.rival))
        return sorted(found, key=lambda one: one.error)

    def _sweep(self, posed: Problem, c: Candidate, hints: Hints) -> Iterator[_Swept]:
        s, level = posed.samples, self.baseline if c.baseline is None else c.baseline
        samples = replace(
            s, kernel=c.kernel, scales=c.scales, intercept=s.intercept and level is None
        )
        samples = samples.warped(c.warp, self.search.threads) if c.warp else samples
        scored = less(samples, level) if self.plain else _balanced(less(samples, level))
        options: Iterable[Way] = [
            Way(self.search, posed := replace(posed, samples=scored), c.start)
        ]
        if c.start and self.automatic and posed.groups is not None and is_large(self.search, posed):
            options = ways(self.search, posed, c.start)
        for k, (search, problem, start, scan) in enumerate(options):
            held, error = None, np.inf
            try:
                if scan is None:
                    run = sweep_sets if isinstance(s, SetSamples) else Search.run_and_keep
                    (scan,), held = run(search, problem, start, hints)
            except MemoryError:
                if k == 0:
                    raise
                continue
            if scan.reliable.any():
                error = scan.best.error * (c.handicap * _optimism(c, scan, problem)) ** self.power
            problem = replace(problem, samples=samples)
            yield _Swept(error, problem, scan, replace(c, baseline=level), held, search)

    def settle(self, chosen: _Swept) -> Selection:
        """Fits the best cell that can be vouched for."""
        _, problem, scan, candidate, kept, search = chosen
        s, best = problem.samples, scan.best
        levelled = replace(problem, samples=less(s, candidate.baseline))
        fit = partial(
            fit_model,
            rank=search.rank,
            precision=search.precision,
            backend=search.backend,
            threads=search.threads,
        )
        count = min(scan.reliable.sum(), MOST_REFITS)
        for cell in (cells := np.argsort(scan.error, axis=None, kind="stable")[:count]):
            i, j = np.unravel_index(cell, scan.error.shape)
            sigma, lam = float(scan.sigmas[i]), float(scan.lams[j])
            try:
                model = fit_above(candidate.baseline, s, partial(fit, sigma=sigma, lam=lam))
                held = (kept if cell == cells[0] else None) or search.held_out(levelled, sigma, lam)
            except NumericalError:
                if cell == cells[-1]:
                    raise
                continue
            optimism = _optimism(candidate, scan, problem)
            # The landscape's own error counts a row that is held out several times each time.
            error = float(scan.error[i, j])
            if not self.plain and s.labels.shape[1] > 1:
                error = _pooled(held.residuals, s.weights, problem.loss) ** self.power
            error *= optimism**self.power
            return Selection(model, problem, scan, held, optimism, error, search.rank)
        raise AssertionError(best)
