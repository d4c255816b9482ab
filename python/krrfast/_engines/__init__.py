"""The back ends, and the one task that each of them implements."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol, TypeAlias

import numpy as np

from .._base.checks import Floats, Indices
from .._problem.samples import Samples

BACKENDS = ("native", "numpy")

# Training rows, and held-out rows. Leave-one-out is one fold that holds out nothing.
Fold: TypeAlias = tuple[Indices, Indices]

# Scores of shape (size, λ, 3) and the method's name. The three are the pooled loss (NaN without a
# usable solution), the same function of the estimated rounding errors, and the strain: the
# estimated relative change of (K + λ)⁻¹ by rounding.
Result: TypeAlias = tuple[Floats, str]


class Loss(IntEnum):
    """What is pooled over held-out points and outputs: Σ w r², Σ w |r| or max |r|."""

    SQUARED = 0
    ABSOLUTE = 1
    LARGEST = 2

    def pool(self, a: Floats, b: Floats) -> Floats:
        """The scores of two sets of held-out points together. NaN stays NaN."""
        pooled: Floats = np.maximum(a, b)
        if self != Loss.LARGEST:
            pooled[..., :2] = a[..., :2] + b[..., :2]
        return pooled


@dataclass(frozen=True)
class Stage:
    """How to compute. ``careful`` rules out the quick methods with larger rounding errors."""

    backend: str
    extended: bool = False
    careful: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """Some σ, each with its ascending λ, pooled over some folds."""

    stage: Stage
    lines: Sequence[tuple[float, Floats]]
    folds: range


@dataclass(eq=False)
class Problem:
    """What the tasks of one sweep share. Test points are numbered after the samples."""

    samples: Samples
    test_points: Floats | None
    labels: Floats  # of the samples, then of the test points
    weights: Floats  # likewise
    folds: Sequence[Fold]
    sizes: Sequence[int]  # ascending numbers of each fold's first rows to train on; empty for all
    loss: Loss
    rank: int = 0  # of a Nyström approximation; zero for the exact model
    _engines: dict[str, "Engine"] = field(default_factory=dict)

    @property
    def leave_one_out(self) -> bool:
        return len(self.folds[0][1]) == 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engines": {}}

    def run(self, task: Task, threads: int | None, memory: float = float("inf")) -> list[Result]:
        """One result for each line. A back end keeps what it has prepared for later tasks."""
        backend = task.stage.backend
        if backend not in self._engines:
            self._engines[backend] = _make_engine(backend, self)
        return self._engines[backend].run(task, threads, memory)


class Engine(Protocol):
    """A back end's state for one `Problem`."""

    def run(self, task: Task, threads: int | None, memory: float) -> list[Result]: ...


def _make_engine(backend: str, problem: Problem) -> Engine:
    if backend == "native":
        from .native import NativeEngine

        return NativeEngine(problem)
    from .array_sweep import ArrayEngine

    return ArrayEngine(backend, problem)
