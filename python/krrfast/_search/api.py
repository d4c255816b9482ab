"""`sweep` and `learning_curve`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, as_choice, as_count, as_grid
from .._base.errors import SelectionWarning
from .._engines import BACKENDS, Loss, Problem
from .._files.atomic import PathLike
from .._models.fitting import PRECISIONS
from .._problem import folds
from .._problem.regions import Regions, find_regions
from .._problem.samples import Samples, as_samples
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import thread_count
from .checkpoint import open_checkpoint
from .driver import Driver
from .executors import make_runner
from .grid import Grid, starting_lams, starting_sigmas
from .landscape import Landscape, LearningCurve

METRICS = {"mse": Loss.SQUARED, "rmse": Loss.SQUARED, "mae": Loss.ABSOLUTE, "max": Loss.LARGEST}


def sweep(
    X: ArrayLike,
    y: ArrayLike,
    sigmas: ArrayLike | None = None,
    lams: ArrayLike | None = None,
    *,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    test: Sequence[ArrayLike] | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    metric: str = "mse",
    rank: int | None = None,
    precision: str = "auto",
    backend: str = "native",
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: Progress = "auto",
) -> Landscape:
    """The held-out error of kernel ridge regression for every σ and λ.

    Each model minimises Σ wᵢ (yᵢ − b − f(xᵢ))² + λ‖f‖². Every error is within 1% of what exact
    arithmetic gives on the same inputs, or within 1e-14 of the labels' root mean square. A cell
    that cannot be vouched for is NaN.

    - ``X``: (n, features), or (n,) for one feature. For a precomputed kernel, that (n, n) matrix.
    - ``y``: (n,) or (n, outputs).
    - ``sigmas``, ``lams``: the grids, in any order. None chooses one from the data, extends it
      while the best cell lies on an edge, and refines it around that cell.
    - ``kernel``, ``feature_scales``: as in `kernel_matrix`.
    - ``test``: ``(Z, yz)`` or ``(Z, yz, weights)``, to score on those points.
    - ``cv``: ``"loo"``, a number of shuffled folds, a scikit-learn splitter or (train, test) index
      pairs. With neither ``test`` nor ``cv``, leave-one-out.
    - ``groups``: a label for each row; rows of one group are held out together. ``"loo"`` then
      leaves out each group, and the default uses up to ten folds.
    - ``sample_weight``: the wᵢ, which also weigh the held-out rows in cross-validation.
    - ``fit_intercept``: whether b is fitted, without penalty and anew in each fold.
    - ``metric``: ``"mse"``, ``"rmse"``, ``"mae"`` or ``"max"``, pooled over all held-out points
      and outputs.
    - ``rank``: scores the Nyström approximation on that many centres, as `KernelRidge` fits it.
      Folds share their centres. It runs on the native core, and is exempt from the promise.
    - ``precision``: ``"auto"`` uses double-double where float64 is not enough; ``"double"`` leaves
      those cells NaN.
    - ``backend``: ``"native"`` or ``"numpy"``. Doubtful cells go to the native core.
    - ``threads``: by default all that the process may use, or one per task under an executor.
    - ``executor``: a Dask ``Client`` or a ``concurrent.futures.Executor`` to run the work.
    - ``checkpoint``: a file that keeps finished work, so that the same call resumes.
    - ``progress``: ``"auto"`` shows a bar for long work on a terminal or in a notebook.

    Warns with `SelectionWarning` if the best σ lies in the comb or on an automatic grid's edge.
    """
    samples = as_samples(
        X,
        y,
        kernel=kernel,
        feature_scales=feature_scales,
        sample_weight=sample_weight,
        fit_intercept=fit_intercept,
        threads=threads,
    )
    problem = _problem(samples, X, y, test, cv, groups, metric)
    run = (metric, rank, precision, backend, threads, executor, checkpoint, progress)
    return _landscapes(problem, sigmas, lams, *run)[0]


def learning_curve(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike,
    sigmas: ArrayLike | None = None,
    lams: ArrayLike | None = None,
    *,
    seed: int = 0,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    test: Sequence[ArrayLike] | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    metric: str = "mse",
    rank: int | None = None,
    precision: str = "auto",
    backend: str = "native",
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: Progress = "auto",
) -> LearningCurve:
    """A `sweep` for each training size, scored on the same held-out points.

    A size trains on that many of a fold's training rows of positive weight, taken in the order of
    ``numpy.random.default_rng(seed).permutation(n)``, so the subsets are nested and share work.
    With neither ``test`` nor ``cv`` there are five folds. The other arguments are `sweep`'s.
    """
    given = [as_count(size, "sizes") for size in np.ravel(sizes).tolist()]
    if not given:
        raise ValueError("sizes is empty")
    if test is None and cv is None:
        cv = 5
    if test is None and groups is None and folds.is_leave_one_out(cv):
        raise ValueError("cv cannot be leave-one-out, as all sizes share their held-out rows")
    samples = as_samples(
        X,
        y,
        kernel=kernel,
        feature_scales=feature_scales,
        sample_weight=sample_weight,
        fit_intercept=fit_intercept,
        threads=threads,
    )
    ascending = sorted(set(given))
    problem = _problem(samples, X, y, test, cv, groups, metric)
    problem = folds.nested(problem, ascending, as_count(seed, "seed", minimum=0))
    run = (metric, rank, precision, backend, threads, executor, checkpoint, progress)
    found = _landscapes(problem, sigmas, lams, *run)
    return LearningCurve(np.array(given), tuple(found[ascending.index(size)] for size in given))


def _problem(
    samples: Samples, X: ArrayLike, y: ArrayLike, test: Any, cv: Any, groups: Any, metric: str
) -> Problem:
    loss = METRICS[as_choice(metric, "metric", METRICS)]
    if test is None:
        return folds.cross_validation(samples, cv, X, y, groups, loss)
    if cv is not None or groups is not None:
        raise ValueError("test cannot be combined with cv or groups: choose one way to hold out")
    problem = folds.hold_out(samples, test, loss)
    for name, ours, theirs in (("Z", X, test[0]), ("yz", y, test[1])):
        columns = [list(getattr(table, "columns", ())) for table in (ours, theirs)]
        if all(columns) and columns[0] != columns[1] and not samples.precomputed:
            raise ValueError(f"test's {name} has the columns {columns[1]}, but needs {columns[0]}")
    return problem


def _regions(samples: Samples, x: Floats, threads: int | None) -> Regions | None:
    if samples.precomputed:
        return None
    return find_regions(samples.kernel, samples.scales, x, threads)


def _landscapes(
    problem: Problem,
    sigmas: ArrayLike | None,
    lams: ArrayLike | None,
    metric: str,
    rank: int | None,
    precision: str,
    backend: str,
    threads: int | None,
    executor: Any,
    checkpoint: PathLike | None,
    progress: Progress,
) -> list[Landscape]:
    """One landscape for each size of the problem."""
    sigma_grid = None if sigmas is None else as_grid(sigmas, "sigmas")
    lam_grid = None if lams is None else as_grid(lams, "lams", allow_zero=True)
    as_choice(precision, "precision", PRECISIONS)
    as_choice(backend, "backend", BACKENDS)
    thread_count(threads)
    samples = problem.samples
    if rank is not None:
        problem, backend = replace(problem, rank=samples.as_rank(rank)), "native"
    runner = make_runner(problem, executor, threads, checkpoint is not None)
    subsets = [samples.x[problem.folds[0][0][:size]] for size in problem.sizes] or [samples.x]
    regions = [_regions(samples, x, threads) for x in subsets]
    if sigmas is None:
        for length in astuple(regions[-1]) if regions[-1] else [0.0]:
            samples.require_length_scale(length)
    decade = math.trunc(math.log10(samples.lam_unit))
    settings = (sigma_grid, lam_grid, metric, problem.rank, precision, backend)
    with (
        progress_bar(progress, "sweep") as (plan, advance),
        open_checkpoint(checkpoint, problem, settings) as store,
    ):
        grid = Grid(
            Driver(problem, backend, precision, runner, store, plan, advance),
            starting_sigmas(regions[-1]) if sigma_grid is None else np.unique(sigma_grid),
            starting_lams(decade) if lam_grid is None else np.unique(lam_grid),
        )
        grid.improve(sigmas=sigmas is None, lam_decade=decade if lams is None else None)

    sigma_grid = grid.sigmas if sigma_grid is None else sigma_grid
    lam_grid = grid.lams if lam_grid is None else lam_grid
    order = np.ix_(np.searchsorted(grid.sigmas, sigma_grid), np.searchsorted(grid.lams, lam_grid))
    cells = grid.cells
    landscapes = [
        Landscape(
            sigmas=sigma_grid,
            lams=lam_grid,
            error=cells.error[k][order] ** (2 if metric == "mse" else 1),
            metric=metric,
            kernel=samples.kernel,
            regions=regions[k],
            method=cells.method[k][order],
            extended=cells.extended[k][order],
        )
        for k in range(len(regions))
    ]
    _warn_about_best(landscapes[-1], automatic=sigmas is None)
    return landscapes


def _warn_about_best(scan: Landscape, automatic: bool) -> None:
    if scan.regions is None or len(scan.sigmas) == 1 or not scan.reliable.any():
        return
    sigma = scan.best.sigma
    if np.all(scan.error == scan.best.error) and scan.sigmas.max() >= scan.regions.sigma_s:
        return  # Every model is the same, as when the labels are all zero.
    if sigma < scan.regions.sigma_s:
        message = (
            f"the best sigma, {sigma:.3g}, lies in the comb, below the spacing of the points "
            f"({scan.regions.sigma_s:.3g}): the model hardly links one point to the next"
        )
    elif automatic and sigma in (scan.sigmas[0], scan.sigmas[-1]):
        message = (
            f"the best sigma, {sigma:.3g}, stays on the edge of the extended grid: the data does "
            "not settle a length scale, as when it is close to a low-degree polynomial"
        )
    else:
        return
    warnings.warn(message, SelectionWarning, stacklevel=4)
