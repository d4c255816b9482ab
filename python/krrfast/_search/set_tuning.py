"""Chooses the kernel and the scales for `Sets`, by held-out errors on a part of them.

One pass over the members' distances serves a whole grid of σ and λ, so a kernel is judged at its
best cell for little more than the price of one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.checks import LARGEST, SMALLEST, Floats, as_grid
from .._engines.engines import Engines
from .._engines.task import Stage
from .._problem.compositions import UndeterminedError
from .._problem.folds import Problem, power_of
from .._problem.regions import median_distance
from .._problem.samples import SetSamples
from .._problem.sets import Sets
from .._runtime.progress import progress_bar
from .checkpoint import Checkpoint
from .driver import Driver
from .evidence import spreads_of
from .executors import make_runner
from .landscape import Landscape
from .learner import FEW_FEATURES, LENGTHS
from .run import HeldOut, Search
from .scout import Hints, part_of
from .tuning import Candidate, Wishes
from .valley import GAIN, descend

# The most sets, and the most operations of a pass over their distances: for comparing kernels, and
# for each of the many steps of learning scales. Fewer than the least sets would tell nothing.
COMPARING, LEARNING, LEAST_SETS = (1000, 1e11), (400, 2e9), 60
# σ over the median distance between members, and λ over the kernel's diagonal.
SIGMAS, LAMS = 2.0 ** np.arange(-3, 6), 10.0 ** np.arange(-11, 1)
# What a scale is multiplied by in one step, in each round over the features.
STEPS = (4.0, 2.0, 2.0)
# A valley is flat where its least error is above this share of the others.
FLAT = 0.95
# Above so many operations in a pass, double-double would make a fit and its predictions slow.
DEAR = 2e10
# A fit answers for its smallest residuals too, so in float64 it needs this many times the λ that a
# sweep can vouch for.
FIT_MARGIN = 400


class _Found(NamedTuple):
    error: float  # that it is judged by
    candidate: Candidate


def _pass_cost(problem: Problem) -> float:
    return Engines(problem).core.storing(Stage.QUICK, 1)[0]


def _part(problem: Problem, most: int, operations: float) -> Problem:
    n, cost = len(problem.samples.x), _pass_cost(problem)
    return part_of(problem, min(most, max(int(n * math.sqrt(operations / cost)), LEAST_SETS)))


def _spreads(x: Sets) -> Floats:
    """Of each feature within a kind. A constant one has zero."""
    variances = np.zeros(x.shape[1])
    for kind in np.unique(x.kinds):
        members = x.members[x.kinds == kind]
        variances += len(members) * spreads_of(members, np.ones(len(members))) ** 2
    return np.sqrt(variances / len(x.members))


@dataclass
class _Judge:
    problem: Problem
    search: Search
    tick: Callable[[], object]
    partial: bool = False  # whether its best cells are to start a sweep of many more sets

    def best(self, c: Candidate, sigmas: Floats | None = None) -> _Found:
        """The candidate's best cell in float64."""
        s, search = replace(self.problem.samples, kernel=c.kernel, scales=c.scales), self.search
        if sigmas is None:
            median = median_distance(s.kernel, s.scales, s.x[:LEAST_SETS], search.threads)
            sigmas = np.clip(SIGMAS * (median or 1), SMALLEST, LARGEST)
        given = search.lams is not None
        lams = as_grid(search.lams, "lams", allow_zero=True) if given else LAMS * s.lam_unit  # type: ignore[arg-type]
        sigmas, lams, engines = (
            np.unique(sigmas),
            np.unique(lams),
            Engines(replace(self.problem, samples=s)),
        )
        runner = make_runner(engines, None, search.threads, False)
        driver = Driver(engines, "native", False, runner, Checkpoint(), int, int)
        errors = np.nan_to_num(driver.evaluate(sigmas, lams).error[0], nan=np.inf, posinf=np.inf)
        self.tick()
        i, j = np.unravel_index(errors.argmin(), errors.shape)
        if np.isinf(errors[i, j]):
            return _Found(math.inf, replace(c, start=None))
        # Each parameter flatters the error by about its share of the sets, twice over.
        least = max(errors[i, j], engines.core.floor)
        error = least * (1 + 2 * c.parameters / len(s.x))
        if self.partial:
            # More sets favour a narrower kernel, so they start from that end of a flat valley.
            i = np.argmax(FLAT * errors.min(axis=1) <= least)
            j = errors[i].argmin()
        return _Found(
            error, replace(c, start=(float(sigmas[i]), float(lams[j]) or lams.max() or SMALLEST))
        )

    def learn_scales(self, c: Candidate, active: Any) -> Candidate:
        """Moves one scale at a time, for as long as that gains more than luck would."""
        found = self.best(c)
        for step in STEPS:
            for feature in active if found.candidate.start else ():
                found = self._along(found, feature, step)
        moved = np.count_nonzero(found.candidate.scales != c.scales)
        return replace(found.candidate, parameters=float(moved))

    def _along(self, found: _Found, feature: int, step: float) -> _Found:
        c, tried = found.candidate, {0: found}
        assert c.start is not None
        sigmas = c.start[0] * np.array([0.7, 1, 1.4])

        def error(k: int) -> float:
            if k not in tried:
                scales = np.array(c.scales)
                scales[feature] = np.clip(scales[feature] * step**k, SMALLEST, LARGEST)
                tried[k] = self.best(replace(c, scales=scales), sigmas)
            return tried[k].error

        return tried[descend(error, 0)]


def _choose(problem: Problem, wishes: Wishes, search: Search, tick: Any) -> Candidate:
    first, *others = sorted(wishes.kernels, key=list(LENGTHS).index)
    part = _part(problem, *COMPARING)
    judge = _Judge(part, search, tick, 2 * len(part.samples.x) <= len(problem.samples.x))
    best = judge.best(Candidate(first, problem.samples.scales))

    def offer(rival: Candidate) -> None:
        nonlocal best
        best = found if (found := judge.best(rival)).error < GAIN * best.error else best

    x: Any = judge.problem.samples.x
    if wishes.learn_scales and len(active := np.flatnonzero(spreads := _spreads(x))) > 1:
        # A feature that is constant here must not count if it varies in other sets.
        scales = np.where(spreads, spreads, 1e8 * np.maximum(np.abs(x.members).max(axis=0), 1))
        offer(standard := Candidate(first, np.clip(scales, SMALLEST, LARGEST)))
        if len(active) <= FEW_FEATURES:
            offer(_Judge(_part(problem, *LEARNING), search, tick).learn_scales(standard, active))
    for kernel in others:
        offer(replace(best.candidate, kernel=kernel))
    return best.candidate


def find_set_candidates(problem: Problem, wishes: Wishes, search: Search) -> list[Candidate]:
    """The one model that is worth a sweep on all the sets."""
    untuned = [Candidate(kernel, problem.samples.scales) for kernel in wishes.kernels]
    if wishes.plain:
        return untuned
    with progress_bar(search.progress, "tuning") as (plan, advance):
        try:
            return [_choose(problem, wishes, search, lambda: (plan(1), advance(1)))]
        except UndeterminedError:  # A part is too small for the number of kinds.
            return untuned[:1]


def sweep_sets(
    search: Search, problem: Problem, start: tuple[float, float] | None, hints: Hints
) -> tuple[list[Landscape], HeldOut | None]:
    """As `Search.run_and_keep`, but dear sets keep to λ that float64 can fit, if that loses little.

    Their valley is often flat from there on, and double-double takes ten times as long.
    """
    s = problem.samples
    assert isinstance(s, SetSamples)
    least = FIT_MARGIN * _core.least_lambda(len(s.x), False) * s.diagonal.max()
    lams = 10.0 ** ((round(2 * math.log10(least)) + np.arange(10)) / 2)
    free = search.lams is None and search.rank is None
    if free and start and lams[0] <= start[1] < lams[6] and _pass_cost(problem) > DEAR:
        (scan,), held = replace(search, lams=lams).run_and_keep(problem, start, hints)
        errors = np.where(scan.reliable, scan.error, np.inf).min(axis=0)
        errors = errors ** (1 / power_of(scan.metric))
        if min(errors[0], errors[-1]) > FLAT * errors[1:-1].min():
            return [scan], held
    return search.run_and_keep(problem, start, hints)
