"""The sweep task on the C++ core."""

import numpy as np

from .. import _core
from .._runtime.memory import memory_budget
from .._runtime.threads import team
from . import Problem, Result, Task


class NativeEngine:
    def __init__(self, problem: Problem) -> None:
        s = problem.samples
        self._sweep = _core.Sweep(
            s.kernel,
            s.scales,
            s.x,
            problem.test_points,
            problem.labels,
            problem.weights,
            s.intercept,
        )
        self._folds, self._sizes, self._loss = problem.folds, problem.sizes, problem.loss
        self._rank, self._n, self._features = problem.rank, *s.x.shape
        self._bytes_per_lam = 64.0 * self._n * (s.labels.shape[1] + 5) * (len(self._sizes) or 1)

    def run(self, task: Task, threads: int | None, memory: float) -> list[Result]:
        n_lams = max(len(lams) for _, lams in task.lines)
        wanted = 64.0 * self._n * (self._n + self._features) + 4 * n_lams * self._bytes_per_lam
        memory = min(memory, memory_budget(wanted))
        folds, stage = [self._folds[k] for k in task.folds], task.stage
        settings = (
            folds,
            self._sizes,
            self._loss,
            stage.extended,
            stage.careful,
            self._rank,
            memory,
        )
        with team(threads) as count:
            # The coefficients of very many λ and outputs would crowd out the kernel matrix.
            step = max(int(memory / 4 / self._bytes_per_lam), 1)
            if n_lams <= step:
                return self._sweep.run(task.lines, *settings, count)
            return [
                _joined(
                    [
                        self._sweep.run([(sigma, lams[k : k + step])], *settings, count)[0]
                        for k in range(0, len(lams), step)
                    ]
                )
                for sigma, lams in task.lines
            ]


def _joined(parts: list[Result]) -> Result:
    return np.concatenate([scores for scores, _ in parts], axis=1), parts[0][1]
