"""From a checked problem to its landscapes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, Indices, as_choice, as_grid
from .._base.errors import NumericalError, SelectionWarning
from .._engines.engines import Engines
from .._engines.task import BACKENDS, CORE_BACKENDS, Stage, may_extend
from .._files.atomic import PathLike
from .._problem import folds
from .._problem.folds import HELD_OUT_ROWS, METRICS, Problem, power_of
from .._problem.regions import Regions, find_twins
from .._problem.samples import Samples
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import thread_count
from .checkpoint import Checkpoint, open_checkpoint
from .driver import Driver
from .executors import make_runner
from .grid import FINE, search_grid
from .landscape import Landscape
from .scout import Hints, scout

# With gradients, the default gives up leave-one-out for five folds where it would take this many
# times longer, and more than about a tenth of a second for each σ.
DEAR_RATIO, DEAR_COST = 4, 2e10

T = TypeVar("T")


class HeldOut(NamedTuple):
    """For each sample, or NaN. One that is held out several times has the mean."""

    residuals: Floats  # prediction less label: (rows, outputs)
    variances: Floats  # of those, at unit amplitude. Only leave-one-out gives them.


@dataclass(frozen=True, eq=False)
class Search:
    """The arguments of `sweep` that say how to search, as the user gave them."""

    sigmas: ArrayLike | None = None
    lams: ArrayLike | None = None
    metric: str = "mse"
    rank: int | None = None
    precision: str = "auto"
    backend: str = "native"
    threads: int | None = None
    executor: Any = None
    checkpoint: PathLike | None = None
    progress: Progress = "auto"
    shares_checkpoint: bool = False

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Clones have the same checkpoint, so it holds the sweeps of all of them."""
        names = {field.name for field in fields(cls)}
        return cls(
            **{k: v for k, v in vars(estimator).items() if k in names}, shares_checkpoint=True
        )

    def pose(
        self, samples: Samples, X: ArrayLike, y: ArrayLike, test: Any, cv: Any, groups: Any
    ) -> Problem:
        """What to hold out. Splitters and column names need ``X`` and ``y`` as they were given."""
        loss = METRICS[as_choice(self.metric, "metric", METRICS)]
        twins = find_twins(samples.scales, samples.x, self.threads)
        if test is not None:
            if cv is not None or groups is not None:
                raise ValueError(
                    "test cannot be combined with cv or groups: choose one way to hold out"
                )
            return folds.hold_out(samples, twins, X, y, test, loss)
        problem = folds.cross_validation(samples, twins, cv, X, y, groups, loss)
        return self.cheapest(problem) if cv is None else problem

    def cheapest(self, problem: Problem) -> Problem:
        """Leave-one-out, or five folds in its place."""
        if problem.groups is not None and problem.samples.gradients is not None:
            pooled = problem.as_folds(5)
            if (regions := self._regions(problem, slice(None))) and (
                _cost(problem, regions) > max(DEAR_RATIO * _cost(pooled, regions), DEAR_COST)
            ):
                return pooled
        return problem

    @staticmethod
    def within_memory(
        problem: Problem, work: Callable[[Problem], T], rows: int = HELD_OUT_ROWS
    ) -> T:
        """Does ``work``, with a hold-out of ``rows`` if leave-one-out does not fit."""
        try:
            return work(problem)
        except MemoryError:
            if problem.groups is None:
                raise
        return work(problem.as_hold_out(rows))

    def _regions(self, problem: Problem, rows: Indices | slice) -> Regions | None:
        return problem.samples.regions(rows, problem.twins, self.threads)

    def held_out(self, problem: Problem, sigma: float, lam: float) -> HeldOut:
        """The residuals behind one cell."""
        s = problem.samples
        engines = Engines(replace(problem, rank=s.as_rank(self.rank)))
        runner = make_runner(engines, self.executor, self.threads, False)
        backend = self.backend if self.backend in CORE_BACKENDS else "native"
        with progress_bar(False, "") as counters:
            driver = Driver(
                engines,
                backend,
                may_extend(self.precision),
                runner,
                Checkpoint(),
                *counters,
                kept={},
            )
            error = driver.evaluate(np.array([sigma]), np.array([lam])).error
        if np.isnan(error).any() or not driver.kept:
            raise (
                MemoryError(driver.refusal)
                if driver.refusal
                else NumericalError(
                    f"the held-out errors at lam={lam:g} cannot be vouched for: raise it"
                )
            )
        return _by_sample(problem, driver.kept[sigma, lam])

    def run(self, problem: Problem, start: tuple[float, float] | None = None) -> list[Landscape]:
        """One landscape for each size of the problem. ``start`` is a σ and λ near the best."""
        return self.run_and_keep(problem, start, Hints(), False)[0]

    def run_and_keep(
        self,
        problem: Problem,
        start: tuple[float, float] | None,
        hints: Hints,
        keeps: bool = True,
    ) -> tuple[list[Landscape], HeldOut | None]:
        """As `run`. It gives the best cell's residuals too, where they take little memory."""
        sigmas = None if self.sigmas is None else as_grid(self.sigmas, "sigmas")
        lams = None if self.lams is None else as_grid(self.lams, "lams", allow_zero=True)
        extend, backend = may_extend(self.precision), as_choice(self.backend, "backend", BACKENDS)
        thread_count(self.threads)
        samples = problem.samples
        problem = replace(problem, rank=samples.as_rank(self.rank))
        plain = not (problem.rank or problem.grouped) and not samples.needs_core
        backend = backend if plain or backend in CORE_BACKENDS else "native"
        subsets = [problem.folds[0][0][:size] for size in problem.sizes]
        regions = [self._regions(problem, rows) for rows in subsets or (slice(None),)]
        if sigmas is None and not start:
            for length in astuple(regions[-1]) if regions[-1] else [0.0]:
                samples.require_length_scale(length)
        settings = (sigmas, lams, self.metric, problem.rank, self.precision, backend)
        with (
            progress_bar(self.progress, "sweep") as (plan, advance),
            open_checkpoint(self.checkpoint, problem, settings, self.shares_checkpoint) as opened,
        ):
            engines = Engines(opened[0])
            runner = make_runner(engines, self.executor, self.threads, self.checkpoint is not None)
            driver = Driver(engines, backend, extend, runner, opened[1], plan, advance)
            decade = math.trunc(math.log10(samples.lam_unit))
            free = sigmas is None and lams is None
            alone = sigmas is not None and lams is not None and len(sigmas) == len(lams) == 1
            few = alone or (start and free and len(problem.folds) == 1)
            wanted = keeps and samples.labels.shape[1] == 1  # Several outputs come rescaled.
            if wanted and few and self.checkpoint is None and backend in CORE_BACKENDS:
                driver.kept = {}
            grid = scout(driver, *start, self.threads, hints) if start and free else None
            grid = grid or search_grid(driver, sigmas, lams, regions[-1], decade, start)
        if driver.refusal:
            if np.isnan(grid.cells.error).all():
                raise MemoryError(driver.refusal)
            _warn(f"some cells are flagged for lack of memory: {driver.refusal}")

        given = (grid.sigmas if sigmas is None else sigmas, grid.lams if lams is None else lams)
        order = np.ix_(np.searchsorted(grid.sigmas, given[0]), np.searchsorted(grid.lams, given[1]))
        landscapes = [
            Landscape(
                *given,
                error=grid.cells.error[k][order] ** power_of(self.metric),
                metric=self.metric,
                kernel=samples.kernel,
                regions=regions[k],
                method=grid.cells.method[k][order],
                extended=grid.cells.extended[k][order],
            )
            for k in range(len(regions))
        ]
        if not driver.kept or not landscapes[-1].reliable.any():
            return landscapes, None
        best = landscapes[-1].best
        return landscapes, _by_sample(problem, driver.kept[best.sigma, best.lam])

    def warn_about_best(self, scan: Landscape, depth: int = 0) -> None:
        """``depth`` counts the calls between the public function and the caller."""
        if doubt := _doubt(scan, automatic=self.sigmas is None):
            _warn(doubt, depth)


def _by_sample(problem: Problem, kept: Floats) -> HeldOut:
    n = len(problem.samples.x)
    rows = np.concatenate([fold[problem.groups is None] for fold in problem.folds])
    sums = np.zeros((n, len(kept)))
    np.add.at(sums, rows, kept.T)
    counts = np.bincount(rows, minlength=n)
    means = sums / np.where(counts, counts, np.nan)[:, np.newaxis]
    return HeldOut(means[:, :-1], means[:, -1])


def _cost(problem: Problem, regions: Regions) -> float:
    line = (regions.sigma_l, FINE.starting_lams(0))
    return Engines(problem).core.estimate(Stage.QUICK, *line, len(problem.folds))[0]


def _warn(message: str, depth: int = 0) -> None:
    warnings.warn(message, SelectionWarning, stacklevel=4 + depth)


def _doubt(scan: Landscape, automatic: bool) -> str | None:
    """What is suspect about the best σ."""
    if scan.regions is None or len(scan.sigmas) == 1 or not scan.reliable.any():
        return None
    sigma = scan.best.sigma
    if np.all(scan.error == scan.best.error) and scan.sigmas.max() >= scan.regions.sigma_s:
        return None  # Every model is the same, as when the labels are all zero.
    if sigma < scan.regions.sigma_s:
        return (
            f"the best sigma, {sigma:.3g}, lies in the comb, below the spacing of the points "
            f"({scan.regions.sigma_s:.3g}): the model hardly links one point to the next"
        )
    if automatic and sigma in (scan.sigmas[0], scan.sigmas[-1]):
        return (
            f"the best sigma, {sigma:.3g}, stays on the edge of the extended grid: the data does "
            "not settle a length scale, as when it is close to a low-degree polynomial"
        )
    return None
