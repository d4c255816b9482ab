"""The sweep task in the array API standard. The data stays on the device between tasks."""

import math

import numpy as np

from .. import _core
from .._base.checks import Floats
from .._problem.folds import Loss, Problem
from .array_kernels import ArraySpace
from .array_solver import PROBES, Solution, solve, uses_eigh
from .shims import Array, shim_for
from .task import Result, Status, Task, pool


class ArrayEngine:
    def __init__(self, backend: str, problem: Problem) -> None:
        s = problem.samples
        self._shim = shim_for(backend)
        xp = self._shim.xp
        self._space = ArraySpace(self._shim, s.kernel, s.scales, s.x)
        self._points = self._space.points
        if problem.test:
            self._points = xp.concat([self._points, self._space.place(problem.test.x)])
        self._labels, self._weights = xp.asarray(problem.labels), xp.asarray(problem.weights)
        self._folds, self._sizes, self._loss = problem.folds, problem.sizes, problem.loss
        self._intercept, self._leave_one_out = s.intercept, problem.groups is not None

    def run(self, task: Task, threads: int | None) -> list[Result]:
        shim = self._shim
        eigh = [uses_eigh(shim, len(lams), self._leave_one_out) for _, lams in task.lines]
        scores = [np.zeros((len(self._sizes) or 1, len(lams), 4)) for _, lams in task.lines]
        for fold in task.folds:
            training, held_out = self._folds[fold]
            sizes = self._sizes or [len(training)]
            with shim.session(threads, sizes[-1], 6 if any(eigh) or self._leave_one_out else 4):
                for k, n in enumerate(sizes):
                    found = self._score(
                        task, shim.xp.asarray(training[:n]), shim.xp.asarray(held_out)
                    )
                    for total, part in zip(scores, found, strict=True):
                        total[k] = pool(self._loss, total[k], part)
        return [Result(s, "eigh" if e else "cholesky") for s, e in zip(scores, eigh, strict=True)]

    def _score(self, task: Task, training: Array, held_out: Array) -> list[Floats]:
        xp, space = self._shim.xp, self._space
        labels, weights = xp.take(self._labels, training, axis=0), xp.take(self._weights, training)
        distances = space.distances(xp.take(self._points, training, axis=0), training)
        lines = [
            solve(
                space,
                distances,
                labels,
                weights,
                sigma,
                lams,
                intercept=self._intercept,
                leave_one_out=self._leave_one_out,
            )
            for sigma, lams in task.lines
        ]
        del distances
        scores = [np.array([_start(solution) for solution in line]) for line in lines]
        usable = [
            [(k, s) for k, s in enumerate(line) if s and s.strain <= _core.STRAIN_LIMIT]
            for line in lines
        ]

        def add(line: int, residuals: Array, weights: Array) -> None:
            rows = [k for k, _ in usable[line]]
            part = self._tally([s for _, s in usable[line]], residuals, weights)
            scores[line][rows] = pool(self._loss, scores[line][rows], part)

        active = [line for line, solutions in enumerate(usable) if solutions]
        for line in active if self._leave_one_out else ():
            add(line, xp.stack([s.residuals for _, s in usable[line]], axis=1), weights)
        for tile in space.tiles(held_out.shape[0], training.shape[0]):
            rows = held_out[tile]
            distances = space.distances(xp.take(self._points, rows, axis=0), training)
            labels = xp.take(self._labels, rows, axis=0)
            targets = xp.concat([labels, xp.zeros((rows.shape[0], PROBES))], axis=1)[:, None, :]
            for line in active:
                alpha = xp.concat([s.coefficients for _, s in usable[line]], axis=1)
                b = xp.stack([s.intercepts for _, s in usable[line]])
                sums = xp.reshape(
                    space.values(distances, task.lines[line][0]) @ alpha, (-1, *b.shape)
                )
                add(line, sums + b - targets, xp.take(self._weights, rows))
        return scores

    def _tally(self, solutions: list[Solution], residuals: Array, weights: Array) -> Floats:
        """Scores from residuals of shape (point, solution, outputs and probes)."""
        xp = self._shim.xp
        errors = xp.abs(residuals[:, :, :-PROBES])
        amplification = xp.sqrt(xp.mean(residuals[:, :, -PROBES:] ** 2, axis=2))
        noise = xp.asarray([s.noise for s in solutions]) * (solutions[0].unit + amplification)
        both = xp.stack([errors, xp.broadcast_to(noise[:, :, None], errors.shape)], axis=3)
        if self._loss == Loss.LARGEST:
            pooled = xp.max(both, axis=(0, 2))
        else:
            power = 2 if self._loss == Loss.SQUARED else 1
            pooled = xp.sum(weights[:, None, None, None] * both**power, axis=(0, 2))
        return np.column_stack([self._shim.to_host(pooled), np.zeros((len(solutions), 2))])


def _start(solution: Solution | None) -> tuple[float, float, float, Status]:
    """The score before any point has been predicted."""
    if solution is None:
        return math.nan, math.nan, math.inf, Status.INDEFINITE
    if solution.strain <= _core.STRAIN_LIMIT:
        return 0, 0, solution.strain, Status.SOLVED
    return math.nan, math.nan, solution.strain, Status.STRAINED
