"""From a checked problem to its landscapes."""

import math
import warnings
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, as_choice, as_grid
from .._base.errors import SelectionWarning
from .._engines.engines import Engines
from .._engines.task import BACKENDS, CORE_BACKENDS, Stage, may_extend
from .._files.atomic import PathLike
from .._problem import folds
from .._problem.folds import METRICS, Problem
from .._problem.regions import Regions, find_regions
from .._problem.samples import Samples
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import thread_count
from .checkpoint import open_checkpoint
from .driver import Driver
from .executors import make_runner
from .grid import FINE, search_grid
from .landscape import Landscape

# With gradients, the default gives up leave-one-out for five folds where it would take this many
# times longer, and more than about a tenth of a second for each σ.
DEAR_RATIO, DEAR_COST = 4, 2e10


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

    def pose(
        self, samples: Samples, X: ArrayLike, y: ArrayLike, test: Any, cv: Any, groups: Any
    ) -> Problem:
        """What to hold out. Splitters and column names need ``X`` and ``y`` as they were given."""
        loss = METRICS[as_choice(self.metric, "metric", METRICS)]
        if test is not None:
            if cv is not None or groups is not None:
                raise ValueError(
                    "test cannot be combined with cv or groups: choose one way to hold out"
                )
            return folds.hold_out(samples, X, y, test, loss)
        problem = folds.cross_validation(samples, cv, X, y, groups, loss)
        if cv is None and problem.groups is not None and samples.gradients is not None:
            pooled = problem.as_folds(5)
            if (regions := self._regions(samples, samples.x)) and (
                _cost(problem, regions) > max(DEAR_RATIO * _cost(pooled, regions), DEAR_COST)
            ):
                return pooled
        return problem

    def _regions(self, samples: Samples, x: Floats) -> Regions | None:
        if samples.precomputed:
            return None
        return find_regions(samples.kernel, samples.scales, x, self.threads)

    def run(self, problem: Problem) -> list[Landscape]:
        """One landscape for each size of the problem."""
        sigmas = None if self.sigmas is None else as_grid(self.sigmas, "sigmas")
        lams = None if self.lams is None else as_grid(self.lams, "lams", allow_zero=True)
        extend, backend = may_extend(self.precision), as_choice(self.backend, "backend", BACKENDS)
        thread_count(self.threads)
        samples = problem.samples
        problem = replace(problem, rank=samples.as_rank(self.rank))
        plain = not (problem.rank or problem.grouped) and samples.gradients is None
        backend = backend if plain or backend in CORE_BACKENDS else "native"
        subsets = [samples.x[problem.folds[0][0][:size]] for size in problem.sizes] or [samples.x]
        regions = [self._regions(samples, x) for x in subsets]
        if sigmas is None:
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
            grid = search_grid(driver, sigmas, lams, regions[-1], decade)
        if driver.refusal:
            if np.isnan(grid.cells.error).all():
                raise MemoryError(driver.refusal)
            _warn(f"some cells are flagged for lack of memory: {driver.refusal}")

        given = (grid.sigmas if sigmas is None else sigmas, grid.lams if lams is None else lams)
        order = np.ix_(np.searchsorted(grid.sigmas, given[0]), np.searchsorted(grid.lams, given[1]))
        landscapes = [
            Landscape(
                *given,
                error=grid.cells.error[k][order] ** (2 if self.metric == "mse" else 1),
                metric=self.metric,
                kernel=samples.kernel,
                regions=regions[k],
                method=grid.cells.method[k][order],
                extended=grid.cells.extended[k][order],
            )
            for k in range(len(regions))
        ]
        if doubt := _doubt(landscapes[-1], automatic=sigmas is None):
            _warn(doubt)
        return landscapes


def _cost(problem: Problem, regions: Regions) -> float:
    line = (regions.sigma_l, FINE.starting_lams(0))
    return Engines(problem).core.estimate(Stage.QUICK, *line, len(problem.folds))[0]


def _warn(message: str) -> None:
    warnings.warn(message, SelectionWarning, stacklevel=4)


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
