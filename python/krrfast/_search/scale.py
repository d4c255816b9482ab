"""How to validate so many rows that leave-one-out on the whole matrix is dear, or impossible.

Nyström approximations of rising rank see all the rows for little. Where doubling the rank stops
gaining, they have found the valley, and the exact model has nothing to add.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.checks import Floats
from .._engines.task import may_extend
from .._problem.folds import HELD_OUT_ROWS, Problem, power_of, shuffled
from .._problem.samples import SetSamples
from .._runtime.memory import memory_budget
from .._runtime.threads import team
from .evidence import spreads_of
from .grid import AROUND, is_exact, lowest_decade
from .landscape import Landscape
from .run import Search
from .scout import LARGE_ROWS, MOST_ROWS

FIRST_RANK = 256
# More rows resolve finer structure than tuning saw, so the first rank looks far below its σ.
FIRST_SIGMAS, NEXT_SIGMAS = 2.0 ** np.arange(-4, 2), np.array([0.6, 1])
# Over the likeliest λ: with noise, and without.
LAMS = {False: 10 ** np.arange(-2, 1.5, 0.5), True: 10.0 ** np.arange(-4, 3, 2)}
# A doubling that leaves this share of the error has gained nothing: with noise, which is most of
# the error, and without.
SATURATED = {False: 0.9995, True: 0.9}
# An iteration gets no closer to noise-free labels than this share of their spread, at this λ.
ITERATION_ERROR, ITERATION_LAM = 1e-4, 1e-7


class Way(NamedTuple):
    """A sweep to run, or one that has been."""

    search: Search
    problem: Problem
    start: tuple[float, float] | None
    scan: Landscape | None = None


def is_large(search: Search, problem: Problem) -> bool:
    """Whether there are many rows, and the grid and the rank are left to choose."""
    s, given = problem.samples, (search.sigmas, search.lams, search.rank)
    plain = s.width == 1 and not s.precomputed and not isinstance(s, SetSamples)
    return len(s.x) > LARGE_ROWS and plain and all(value is None for value in given)


def _most_rank(n: int, number: int) -> int:
    """Up to it, a factor costs no more than a few products with the kernel, and fits twice."""
    rank = 10 * math.sqrt(n)
    return int(min(rank, memory_budget(2.0 * number * n * rank) / (2 * number * n)))


def _is_low_rank(search: Search, problem: Problem, sigma: float, lam: float, most: int) -> bool:
    with team(search.threads) as count:
        return bool(_core.exact_rank(problem.samples.to_core(), sigma, lam, most, count))


def _error(scan: Landscape) -> float:
    """In the labels' units."""
    return scan.best.error ** (1 / power_of(scan.metric)) if scan.reliable.any() else math.inf


def _climb(
    search: Search, problem: Problem, start: tuple[float, float], lams: Floats, most: int
) -> tuple[Way | None, bool]:
    """The best approximation on one fold, and whether a higher rank would gain nothing.

    A rank may also gain nothing because it is far too low. So it must beat the exact model of a
    part of the rows. On many features eigenvalues fall in steps, so two doublings must fail.
    """
    (training, held_out), (sigma, lam) = problem.folds[0], start
    s, part = problem.samples, training[shuffled(len(training))[:MOST_ROWS]]
    cell = replace(search, sigmas=[sigma], lams=[max(lam, lams[0])])
    goal = _error(cell.run(replace(problem, folds=[(np.sort(part), held_out)]))[0])
    exact, idle = is_exact(lam, s.lam_unit), 0
    best, least, rank = None, math.inf, min(FIRST_RANK, most // 2)
    sigmas = sigma * (AROUND**2 if exact else FIRST_SIGMAS)
    while rank > 0:
        rung = replace(search, rank=rank, sigmas=sigmas, lams=lams)
        (scan,) = rung.run(problem)
        if math.isinf(error := _error(scan)):
            break
        idle = idle + 1 if SATURATED[exact] * least < error <= goal else 0
        if error < least:
            best, least = Way(rung, problem, None, scan), error
        if (saturated := idle > (s.x.shape[1] > 3)) or rank == most:
            return best, saturated
        rank = most if 3 * rank > most else 2 * rank
        # In double-double the last ranks are most of the time, so they keep the σ that was found.
        dear = scan.extended.any() and rank > 2 * FIRST_RANK
        sigmas = scan.best.sigma * (np.ones(1) if dear else NEXT_SIGMAS)
    return best, False


def ways(search: Search, problem: Problem, start: tuple[float, float]) -> Iterator[Way]:
    """For a leave-one-out problem that `is_large`. The best of them is the model."""
    s, (sigma, lam) = problem.samples, start
    n, exact, extend = len(s.x), is_exact(lam, s.lam_unit), may_extend(search.precision)
    most = _most_rank(n, 16 if exact and extend else 8)
    fits = memory_budget(matrix := 9.0 * n * n) >= matrix
    held = problem.as_hold_out(min(HELD_OUT_ROWS, n // 10))
    lams = np.unique(np.maximum(lam * LAMS[exact], 10.0 ** lowest_decade(n, extend) * s.lam_unit))
    if exact and _is_low_rank(search, problem, sigma / 2, lams[0], most):
        yield Way(search, problem, start)
        return
    if exact and fits:
        yield Way(search, held, start)
        return
    best, saturated = _climb(search, problem.as_hold_out(n), start, lams, most)
    if best and best.scan and saturated:
        sigma, lam = best.scan.best.sigma, best.scan.best.lam
        if _is_low_rank(search, problem, sigma / AROUND[-1], lam / 3, most):
            grid = replace(search, sigmas=sigma * AROUND, lams=lam * np.array([1 / 3, 1, 3]))
            yield Way(grid, problem, None)
        else:
            yield Way(replace(search, sigmas=[sigma], lams=[lam]), held, None) if fits else best
        return
    if best and best.scan and not fits:
        yield best
        if exact and _error(best.scan) < ITERATION_ERROR * spreads_of(s.labels, s.weights).max():
            return
    if exact:
        search = replace(search, sigmas=[sigma], lams=[max(lam, ITERATION_LAM * s.lam_unit)])
    yield Way(search, held, start)
