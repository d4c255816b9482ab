"""Runs the tasks of one sweep on the back end that each names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import _core
from .._problem.folds import Problem
from .._runtime.memory import memory_budget
from .._runtime.threads import team
from .array_sweep import ArrayEngine
from .task import CORE_BACKENDS, Result, Task


@dataclass(eq=False)
class Engines:
    """It keeps what a back end has prepared for later tasks. A pickle holds only the problem."""

    problem: Problem

    def __post_init__(self) -> None:
        self._arrays: dict[str, ArrayEngine] = {}

    def __reduce__(self) -> Any:
        return Engines, (self.problem,)

    @cached_property
    def core(self) -> _core.Sweep:
        p = self.problem
        return _core.Sweep(p.samples.to_core(p.test), p.folds, p.sizes, p.groups, p.loss, p.rank)

    def run(self, task: Task, threads: int | None, memory: float = float("inf")) -> list[Result]:
        """One result for each line, within ``memory`` bytes."""
        if task.backend not in CORE_BACKENDS:
            if task.backend not in self._arrays:
                self._arrays[task.backend] = ArrayEngine(task.backend, self.problem)
            return self._arrays[task.backend].run(task, threads)

        def budget(ample: float) -> float:
            return min(memory, memory_budget(ample))

        work = (task.stage, task.lines, task.folds.start, len(task.folds), task.keep)
        blas = task.backend == "blas"
        with team(threads, blas=blas) as count:
            return [Result(*found) for found in self.core.run(*work, budget, count, blas)]
