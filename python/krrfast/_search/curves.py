"""Learning curves: sweeps on nested subsets, and the cell that each subset would choose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Indices
from .._problem import folds
from .._problem.compositions import UndeterminedError
from .._problem.folds import Problem
from .landscape import Landscape, LearningCurve
from .run import Search


def _chosen_error(
    search: Search, problem: Problem, groups: Indices, size: int, scan: Landscape
) -> float:
    """At the cell that a user with only these training rows would choose."""
    if scan.error.size == 1 or not scan.reliable.any():
        return float(scan.error.flat[0])
    if size < 2:
        return np.nan
    try:
        inner = problem.within(problem.folds[0][0][:size], groups)
    except UndeterminedError:
        return np.nan
    (own,) = search.within_memory(inner, lambda posed: search.run(search.cheapest(posed)))
    choice = np.where(scan.reliable & own.reliable, own.error, np.inf)
    return float(scan.error.flat[choice.argmin()]) if np.isfinite(choice).any() else np.nan


def trace_curve(
    search: Search, problem: Problem, sizes: Sequence[int], seeds: range, groups: ArrayLike | None
) -> LearningCurve:
    s, ascending = problem.samples, sorted(set(sizes))
    units = problem.twins if groups is None else folds.group_numbers(groups, s.n_given)[s.kept]
    runs, errors = [], []
    for seed in seeds:
        nested = folds.nested(problem, ascending, seed)
        runs.append(scans := search.run(nested))
        search = replace(search, sigmas=scans[0].sigmas, lams=scans[0].lams, shares_checkpoint=True)
        pairs = zip(ascending, scans, strict=True)
        errors.append([_chosen_error(search, nested, units, *pair) for pair in pairs])
    means = [
        replace(
            scans[0],
            error=np.mean([scan.error for scan in scans], axis=0),
            extended=np.any([scan.extended for scan in scans], axis=0),
        )
        for scans in zip(*runs, strict=True)
    ]
    order = [ascending.index(size) for size in sizes]
    return LearningCurve(
        np.array(sizes), tuple(means[k] for k in order), np.array(errors)[:, order]
    )
