"""Runs the tasks of one sweep on the back end that each names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._problem.folds import Problem
from .._runtime.memory import memory_budget, memory_setting, task_budget
from .._runtime.threads import team
from .array_sweep import ArrayEngine
from .task import CORE_BACKENDS, Result, Status, Task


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

    def run(self, task: Task, threads: int | None) -> list[Result]:
        """One result for each line. A line that does not fit into memory is flagged."""
        try:
            return self._run(task, threads)
        except MemoryError as error:
            refusal = str(error) or "the system refused memory"
        if len(task.lines) > 1 or task.ahead:
            alone = replace(task, ahead=())
            return [self.run(replace(alone, lines=[line]), threads)[0] for line in task.lines]
        shape = (len(self.problem.sizes) or 1, len(task.lines[0][1]), 1)
        return [Result(np.tile([np.nan, np.nan, 0, Status.TOO_LARGE], shape), "cholesky", refusal)]

    def _budget(self, wanted: float) -> float:
        """The matrices that earlier tasks have stored are not free, but are this task's to use."""
        own = 0 if task_budget.get() else self.core.stored_bytes
        return min(memory_budget(wanted) + own, memory_setting()) if own else memory_budget(wanted)

    def _run(self, task: Task, threads: int | None) -> list[Result]:
        if task.backend not in CORE_BACKENDS:
            if task.backend not in self._arrays:
                self._arrays[task.backend] = ArrayEngine(task.backend, self.problem)
            return self._arrays[task.backend].run(task, threads)
        work = (task.stage, task.lines, task.folds.start, len(task.folds), task.keep, task.ahead)
        blas = task.backend == "blas"
        with team(threads, blas=blas) as count:
            return [Result(*found) for found in self.core.run(*work, self._budget, count, blas)]


def peak_memory(task: Task, threads: int) -> float:
    """What a task may hold at once, as a number of the core's lines.

    The core has at most a line for each thread, and a table that they share. An array back end has
    up to six matrices, of which a line is at least one.
    """
    return task.stored + task.memory * (threads + 1 if task.backend in CORE_BACKENDS else 6)
