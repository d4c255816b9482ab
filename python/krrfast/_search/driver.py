"""The one driver of all sweeps: it splits the work, pools the errors and vouches for each cell."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats
from .._engines import Loss, Problem, Result, Stage, Task
from .checkpoint import Checkpoint
from .executors import Runner

# The promise is 1% of a mean square, so 0.5% of its root, or 1e-14 of the labels' root mean square.
RELATIVE_PROMISE = 0.005
ABSOLUTE_PROMISE = 1e-14
# The estimate of the rounding error must be this much smaller. tests/calibration.py measures it.
SAFETY = 5.0

# Operations in one σ above which its folds become separate units of work.
LARGEST_UNIT = 2e12


@dataclass(frozen=True)
class Cells:
    """Of shape (size, σ, λ). ``error`` is in the labels' units, and NaN where unreliable."""

    error: Floats
    method: NDArray[np.str_]
    extended: NDArray[np.bool_]


@dataclass
class Driver:
    problem: Problem
    backend: str
    precision: str
    runner: Runner
    checkpoint: Checkpoint
    plan: Callable[[int], object]  # is told of units of work as they become known
    advance: Callable[[int], object]  # and as they finish

    def __post_init__(self) -> None:
        p = self.problem
        held_out = [training if p.leave_one_out else rows for training, rows in p.folds]
        self._total_weight = p.labels.shape[1] * sum(p.weights[rows].sum() for rows in held_out)
        squares = np.average(np.mean(p.labels**2, axis=1), weights=p.weights)
        self.floor = ABSOLUTE_PROMISE * math.sqrt(squares)

    def evaluate(self, sigmas: Floats, lams: Floats) -> Cells:
        """Every cell of a grid whose λ ascend, each by the cheapest stage that can vouch for it."""
        shape = (len(self.problem.sizes) or 1, len(sigmas), len(lams))
        cells = Cells(np.full(shape, np.nan), np.full(shape, "", "U9"), np.zeros(shape, bool))
        excess = np.full(shape, np.inf)  # the estimated rounding error over what is allowed
        for stage in self._stages():
            wanted = self._wanted(stage, cells, excess)
            rows = np.flatnonzero(wanted.any(axis=1))
            if rows.size == 0:
                continue
            scores, methods = np.full((*shape, 3), np.nan), np.full(shape, "", "U9")
            lines = [(float(sigmas[i]), lams[wanted[i]]) for i in rows]
            for i, (part, method) in zip(rows, self._run(stage, lines), strict=True):
                scores[:, i, wanted[i]], methods[:, i] = part, method
            error, new_excess = self._judge(scores)
            open_cells = wanted & (excess > 1)
            np.copyto(excess, new_excess, where=open_cells)
            np.copyto(cells.method, methods, where=open_cells)
            np.copyto(cells.extended, stage.extended, where=open_cells)
            np.copyto(cells.error, error, where=open_cells & (excess <= 1))
        return cells

    def _stages(self) -> Iterator[Stage]:
        yield Stage(self.backend)
        yield Stage("native", careful=True)
        if self.precision == "auto":
            yield Stage("native", extended=True)
            yield Stage("native", extended=True, careful=True)

    def _wanted(self, stage: Stage, cells: Cells, excess: Floats) -> NDArray[np.bool_]:
        """The (σ, λ) that a stage should try."""
        doubtful = excess > 1
        if stage.careful:
            doubtful &= (cells.method != "iterative") & (self.problem.rank == 0)
            if self.precision == "auto" and not stage.extended:
                if self.backend == "native":
                    doubtful &= cells.method != "cholesky"
                # Cholesky gains a factor of about √n. It is not worth its cost where double-double
                # has the low rank to work with, or must reduce this σ to band form anyway.
                hopeless = excess > 3 * math.sqrt(len(self.problem.samples.x))
                crowded = (doubtful & hopeless).any(axis=0).sum(axis=1, keepdims=True) > 4
                doubtful &= ~hopeless & ~crowded & (cells.method != "lowrank")
        return np.asarray(doubtful.any(axis=0))

    def _judge(self, scores: Floats) -> tuple[Floats, Floats]:
        loss = self.problem.loss
        means = scores[..., :2] / (1 if loss == Loss.LARGEST else self._total_weight)
        error, noise = np.moveaxis(np.sqrt(means) if loss == Loss.SQUARED else means, -1, 0)
        allowed = np.maximum(RELATIVE_PROMISE * error, max(self.floor, 1e-300))
        with np.errstate(over="ignore", invalid="ignore"):
            strain = scores[..., 2] / _core.STRAIN_LIMIT
            excess = np.maximum(SAFETY * noise / allowed, strain)
        # A cell that failed without strain did not converge, which no later stage would mend.
        unusable = np.where(strain > 1, strain, np.where(strain == 0, np.nan, np.inf))
        return error, np.where(np.isfinite(error) & np.isfinite(excess), excess, unusable)

    def _cost(self, stage: Stage, n_lams: int) -> float:
        """Roughly the operations in one σ and fold, if the kernel has full rank."""
        p = self.problem
        n, m = (float(len(side)) for side in p.folds[0])
        cubes = (2 if p.leave_one_out else 1) * (
            n_lams / 3 if stage.careful else min(n_lams / 3, 1.5)
        )
        return (7 if stage.extended else 1) * n * (cubes * n * n + (n + m) * (40 + 2 * n_lams))

    def _run(self, stage: Stage, lines: Sequence[tuple[float, Floats]]) -> list[Result]:
        """Pools each line over all folds, in an order that does not depend on who ran what."""
        n_folds = len(self.problem.folds)
        cost = self._cost(stage, max(len(lams) for _, lams in lines))
        step = min(math.ceil(LARGEST_UNIT / cost), n_folds)
        groups = [range(k, min(k + step, n_folds)) for k in range(0, n_folds, step)]
        self.plan(len(lines) * len(groups))
        results: dict[tuple[int, float], Result] = {}
        tasks = []
        for folds in groups:
            missing = []
            for line in lines:
                if saved := self.checkpoint.read(stage, line, folds):
                    results[folds.start, line[0]] = saved
                else:
                    missing.append(line)
            batch = self.runner.lines_per_task(cost * len(folds), len(lines) * len(groups))
            tasks += [
                Task(stage, missing[k : k + batch], folds) for k in range(0, len(missing), batch)
            ]
        self.advance(len(results))
        for task, found in self.runner.run(tasks):
            self.checkpoint.write(task, found)
            for (sigma, _), result in zip(task.lines, found, strict=True):
                results[task.folds.start, sigma] = result
            self.advance(len(found))

        pooled = []
        for sigma, _ in lines:
            scores, method = results[0, sigma]
            for folds in groups[1:]:
                scores = self.problem.loss.pool(scores, results[folds.start, sigma][0])
            pooled.append((scores, method))
        return pooled
