"""`sweep` and `learning_curve`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import as_count
from .._files.atomic import PathLike
from .._problem import folds
from .._problem.samples import as_samples
from .._runtime.progress import Progress
from .curves import trace_curve
from .landscape import Landscape, LearningCurve
from .run import Search


def sweep(
    X: ArrayLike,
    y: ArrayLike,
    sigmas: ArrayLike | None = None,
    lams: ArrayLike | None = None,
    *,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    feature_warps: ArrayLike | None = None,
    feature_ranges: ArrayLike | None = None,
    test: Sequence[ArrayLike] | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    gradients: ArrayLike | None = None,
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
      Or n `Sets`.
    - ``y``: (n,) or (n, outputs).
    - ``sigmas``, ``lams``: the grids, in any order. None chooses one from the data, extends it
      while the best cell lies on an edge, and refines it around that cell.
    - ``kernel``, ``feature_scales``: as in `kernel_matrix`.
    - ``feature_warps``, ``feature_ranges``: a w for each feature, and its (low, high), which by
      default is that of ``X``. With u from −1 to 1 over that range, the feature is first changed to
      (exp(w u) − 1) / w, in its own unit. Past |u| = 1.25 that goes on as a straight line.
    - ``test``: ``(Z, yz)`` or ``(Z, yz, weights)``, to score on those points.
    - ``cv``: ``"loo"``, a number of shuffled folds, a scikit-learn splitter or (train, test) index
      pairs. With neither ``test`` nor ``cv``, leave-one-out. By default and with a number of folds,
      rows that are equal or nearly so are held out together.
    - ``groups``: a label for each row; rows of one group are held out together. ``"loo"`` then
      leaves out each group without refits, and the default uses up to ten folds.
    - ``sample_weight``: the wᵢ, which also weigh the held-out rows in cross-validation.
    - ``gradients``: trained on too, as in `KernelRidge.fit`. A point's value and gradient are held
      out together, and the values are scored. Where leave-one-out would take several times as long,
      as with hundreds of features, the default is five folds.
    - ``fit_intercept``: whether b is fitted, without penalty and anew in each fold. `Sets` have
      one for each member of each kind.
    - ``metric``: ``"mse"``, ``"rmse"``, ``"mae"`` or ``"max"``, pooled over all held-out points
      and outputs.
    - ``rank``: scores the Nyström approximation on that many centres, as `KernelRidge` fits it.
      Folds share their centres. It runs on the native core, and is exempt from the promise.
    - ``precision``: ``"auto"`` uses double-double where float64 is not enough; ``"double"`` leaves
      those cells NaN.
    - ``backend``: ``"native"``; ``"blas"``, which is the same core multiplying through SciPy's
      BLAS; or ``"numpy"``, which leaves doubtful cells, gradients, sets and left-out groups to the
      core.
    - ``threads``: by default all that the process may use, or one per task under an executor.
    - ``executor``: a Dask ``Client`` or a ``concurrent.futures.Executor`` to run the work.
    - ``checkpoint``: a file that keeps finished work, so that the same call resumes.
    - ``progress``: ``"auto"`` shows a bar for long work on a terminal or in a notebook.

    Warns with `SelectionWarning` if the best σ lies in the comb or on an automatic grid's edge,
    or if cells are flagged for lack of memory. Raises ``MemoryError`` if all of them are.
    """
    samples = as_samples(
        X,
        y,
        kernel=kernel,
        feature_scales=feature_scales,
        feature_warps=feature_warps,
        feature_ranges=feature_ranges,
        sample_weight=sample_weight,
        fit_intercept=fit_intercept,
        gradients=gradients,
        threads=threads,
    )
    search = Search(
        sigmas, lams, metric, rank, precision, backend, threads, executor, checkpoint, progress
    )
    (scan,) = search.run(search.pose(samples, X, y, test, cv, groups))
    search.warn_about_best(scan)
    return scan


def learning_curve(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike,
    sigmas: ArrayLike | None = None,
    lams: ArrayLike | None = None,
    *,
    seed: int = 0,
    repeats: int = 1,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    feature_warps: ArrayLike | None = None,
    feature_ranges: ArrayLike | None = None,
    test: Sequence[ArrayLike] | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    gradients: ArrayLike | None = None,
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
    ``repeats`` averages over that many orders, with the seeds from ``seed`` on, on the grid of the
    first. With neither ``test`` nor ``cv`` there are five folds. The other arguments are `sweep`'s.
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
        feature_warps=feature_warps,
        feature_ranges=feature_ranges,
        sample_weight=sample_weight,
        fit_intercept=fit_intercept,
        gradients=gradients,
        threads=threads,
    )
    search = Search(
        sigmas, lams, metric, rank, precision, backend, threads, executor, checkpoint, progress
    )
    problem = search.pose(samples, X, y, test, cv, groups)
    first = as_count(seed, "seed", minimum=0)
    seeds = range(first, first + as_count(repeats, "repeats"))
    curve = trace_curve(search, problem, given, seeds, groups)
    search.warn_about_best(curve.landscapes[int(np.argmax(given))])
    return curve
