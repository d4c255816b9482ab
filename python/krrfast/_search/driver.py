"""The one driver of all sweeps: it splits each stage into tasks, and pools their scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats
from .._engines.engines import Engines
from .._engines.task import CORE_BACKENDS, Line, Result, Stage, Task, pool
from .checkpoint import Checkpoint
from .executors import Runner

# Operations in one σ above which its folds become separate units of work: about ten seconds.
LARGEST_UNIT = 2e12


class Cells(NamedTuple):
    """Of shape (size, σ, λ). ``error`` is in the labels' units, and NaN where unreliable."""

    error: Floats
    method: NDArray[np.str_]
    extended: NDArray[np.bool_]


@dataclass
class Driver:
    engines: Engines
    backend: str
    extend: bool
    runner: Runner
    checkpoint: Checkpoint
    plan: Callable[[int], object]  # is told of units of work as they become known
    advance: Callable[[int], object]  # and as they finish
    kept: dict[tuple[float, float], Floats] | None = None  # if wanted, residuals by σ and λ
    refusal: str = ""  # what the first line that did not fit into memory needed

    def evaluate(self, sigmas: Floats, lams: Floats) -> Cells:
        """Every cell of a grid whose λ ascend, each by the cheapest stage that can vouch for it."""
        foreign = self.backend not in CORE_BACKENDS
        ladder = _core.Ladder(self.engines.core, len(sigmas), len(lams), self.extend, foreign)
        while (stage := ladder.advance()) is not None:
            wanted = {i: k for i in range(len(sigmas)) if len(k := ladder.wanted(i))}
            lines = [(float(sigmas[i]), lams[k]) for i, k in wanted.items()]
            backend = "native" if foreign and stage != Stage.QUICK else self.backend
            results = self._run(backend, Stage(stage), lines)
            for (i, k), result in zip(wanted.items(), results, strict=True):
                ladder.record(i, k, result.scores, result.method)
        error, methods, stages = ladder.cells()
        return Cells(error, np.array(_core.METHODS, "U9")[methods], stages >= Stage.REFINED)

    def _run(self, backend: str, stage: Stage, lines: Sequence[Line]) -> list[Result]:
        """Pools each line over all folds, in an order that does not depend on who ran what."""
        problem = self.engines.problem
        n_folds = len(problem.folds)
        cost, memory = self.engines.core.estimate(stage, *max(lines, key=lambda x: len(x[1])), 1)
        shared = self.engines.core.storing(stage, 1)[0]
        step = self.checkpoint.folds_per_unit(backend, stage, lines, n_folds)
        step = step or min(math.ceil(max(LARGEST_UNIT, 4 * shared) / cost), n_folds)
        units = [range(k, min(k + step, n_folds)) for k in range(0, n_folds, step)]
        self.plan(len(lines) * len(units))
        results: dict[tuple[int, float], Result] = {}
        tasks, keep = [], self.kept is not None
        for folds in units:
            missing = []
            for line in lines:
                if saved := self.checkpoint.read(backend, stage, line, folds):
                    results[folds.start, line[0]] = saved
                else:
                    missing.append(line)
            batch = self.runner.lines_per_task(cost * len(folds), len(lines) * len(units), shared)
            stored = self.engines.core.storing(stage, min(batch, len(missing)))[1] if shared else 0
            tasks += [
                Task(backend, stage, missing[k : k + batch], folds, memory, keep, stored)
                for k in range(0, len(missing), batch)
            ]
        self.advance(len(results))
        for task, found in self.runner.run(tasks):
            self.checkpoint.write(task, found)
            for (sigma, _), result in zip(task.lines, found, strict=True):
                results[task.folds.start, sigma] = result
                self.refusal = self.refusal or result.refusal
            self.advance(len(found))

        pooled = []
        for sigma, lams in lines:
            scores = results[0, sigma].scores
            for folds in units[1:]:
                scores = pool(problem.loss, scores, results[folds.start, sigma].scores)
            pooled.append(Result(scores, results[0, sigma].method))
            parts = [results[folds.start, sigma].kept for folds in units]
            if self.kept is not None and len(known := [p for p in parts if p is not None]):
                for lam, cell in zip(lams, np.split(np.hstack(known), len(lams)), strict=True):
                    self.kept[sigma, float(lam)] = cell
        return pooled
