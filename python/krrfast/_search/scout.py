"""Sweeps of many rows: a part of them shows the valley, and all of them visit only that."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import _core
from .._engines.engines import Engines
from .._problem.folds import Problem, shuffled
from .._problem.samples import SetSamples
from .checkpoint import Checkpoint
from .driver import Driver
from .executors import make_runner
from .grid import SCOUTED_ROWS, Grid, is_exact, least_lam, search_along
from .valley import SIGMA_STEP, Valley, walk

# Scouting starts above so many rows: with noise, and without, where cells need double-double.
MANY_ROWS = {False: 4000, True: SCOUTED_ROWS}
# The scout takes half the rows, up to this many. With more than this in all, or twice as many
# where float64 serves, they visit one cell.
MOST_ROWS = 3000
# Above so many rows, one hold-out takes the place of leave-one-out on the whole matrix. A
# factorisation in double-double then takes minutes, so a λ that float64 can refine is tried first.
LARGE_ROWS = 10_000
# Without noise, the best λ falls about as this power of the rows, and less does little harm.
LAM_POWER = 6
# More rows should not make the error this much larger. If they do, the part has missed something.
SURPRISE = 1.25
# The best λ is about this share of the square of the noise over the labels' range.
NOISE_SHARE = 0.1
# The neighbours of the part's best cell do not make its error this much smaller.
HOPELESS = 1.5


class Hints(NamedTuple):
    goal: float = math.inf  # another model's error, in the labels' units
    sharp: bool = False  # whether the start lies in a dip that half the rows may not show


def part_of(problem: Problem, count: int) -> Problem:
    """Leave-one-out on so many rows of whole groups, chosen by the points' ranks alone."""
    s, rows = problem.samples, problem.folds[0][0]
    sets = isinstance(s, SetSamples)
    groups = problem.twins.copy()
    if problem.groups is not None:
        groups[rows] = np.repeat(np.arange(len(problem.groups) - 1), np.diff(problem.groups))
    rows = rows if sets else rows[np.lexsort(s.x[rows, :16].T[::-1])]
    rows = rows[shuffled(len(rows))]
    firsts, numbers = np.unique(groups[rows], return_index=True, return_inverse=True)[1:]
    rows = rows[np.argsort(firsts[numbers], kind="stable")]
    return problem.within(np.sort(rows[:count]), groups)


def _error(driver: Driver, sigma: float, lam: float) -> float:
    found = driver.evaluate(np.array([sigma]), np.array([lam])).error.item()
    return math.inf if math.isnan(found) else max(float(found), driver.engines.core.floor)


def _walk(driver: Driver, sigma: float, lam: float, exact: bool) -> Valley:
    return walk(partial(_error, driver), sigma, lam, exact, least_lam(driver))


def _noisy_lam(driver: Driver, grid: Grid, found: Valley) -> float:
    """A λ that takes the grid's error for noise, if that beats the one that was found.

    After a wrong label, no step from a tiny λ may gain enough to be taken.
    """
    s = driver.engines.problem.samples
    noise, spread = np.fmin.reduce(grid.cells.error, axis=None), np.ptp(s.labels, axis=0).max()
    lam = NOISE_SHARE * float(noise / spread) ** 2 * s.lam_unit if noise < spread else 0
    if lam < 100 * found.lam:
        return found.lam
    return min((found.lam, lam), key=partial(_error, driver, found.sigma))


def scout(
    driver: Driver, sigma: float, lam: float, threads: int | None, hints: Hints
) -> Grid | None:
    """From the likeliest σ and λ. None if a whole grid is cheap, or if no cell was vouched for.

    It visits only one cell if that is far above the goal.
    """
    problem = driver.engines.problem
    s = problem.samples
    # For sets, the start comes from held-out errors already, and a small λ says little of noise.
    n, exact = len(s.x), is_exact(lam, s.lam_unit) and not isinstance(s, SetSamples)
    if (
        n <= MANY_ROWS[exact and driver.extend]
        or len(problem.folds) > 1
        or problem.rank
        or s.width > 1
    ):
        return None
    if hints.sharp and n <= MOST_ROWS:
        grid = search_along(driver, sigma, max(lam / 100**exact, least_lam(driver)), False)
        if not np.isnan(grid.cells.error).all():
            return grid
    engines = Engines(part_of(problem, min(len(problem.folds[0][0]) // 2, MOST_ROWS)))
    runner = make_runner(engines, None, threads, False)
    small = replace(driver, engines=engines, runner=runner, checkpoint=Checkpoint(), kept=None)
    found = _walk(small, sigma, lam / 100**exact, exact)
    if math.isinf(found.error):
        return None
    fall = (len(engines.problem.samples.x) / n) ** LAM_POWER if exact else 1
    lam = max(found.lam * fall, least_lam(driver))
    refinable = _core.least_lambda(n, False) / 10 * s.lam_unit
    if n > LARGE_ROWS and problem.groups is None and lam < refinable:
        least = refinable * len(engines.problem.samples.x) / n
        sigma = walk(partial(_error, small), found.sigma, least, True, least).sigma
        grid = search_along(driver, sigma, refinable, True)
        if (grid.cells.error < found.error / 2).any():
            return grid
    if exact and found.rises:  # That is slight noise, or a wiggle that more rows will pass.
        lams = (max(found.lam, lam), max(lam / 100, least_lam(driver)))
        lam = min(lams, key=partial(_error, driver, found.sigma))
    # The likeliest σ is as good a guess as the part's, so it stays among those that are compared.
    alone, close = n > MOST_ROWS, abs(math.log(found.sigma / sigma)) < 1.1 * math.log(SIGMA_STEP)
    if not alone and hints.goal < math.inf:
        grid = search_along(driver, found.sigma, lam, True)
        if (grid.cells.error > HOPELESS * hints.goal).all():
            return grid
    grid = search_along(driver, sigma if close and not alone else found.sigma, lam, alone)
    if (grid.cells.error <= SURPRISE * found.error).any():
        cheap = alone and n <= 2 * MOST_ROWS and not grid.cells.extended.any()
        return search_along(driver, found.sigma, lam, False) if cheap else grid
    found = _walk(driver, found.sigma, _noisy_lam(driver, grid, found), exact)
    return None if math.isinf(found.error) else search_along(driver, *found[:2], alone)
