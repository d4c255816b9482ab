"""The unit of a sweep's work, and its result. The enumerations are the core's."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base.checks import Floats, as_choice
from .._problem.folds import Loss

BACKENDS = ("native", "blas", "numpy")
CORE_BACKENDS = BACKENDS[:2]
PRECISIONS = ("auto", "double")

# One σ and its ascending λ.
Line: TypeAlias = tuple[float, Floats]


def may_extend(precision: str) -> bool:
    return as_choice(precision, "precision", PRECISIONS) == "auto"


class Stage(IntEnum):
    """How much to pay for accuracy. From REFINED on, predictions are in double-double."""

    QUICK = 0
    CAREFUL = 1
    REFINED = 2
    EXTENDED = 3
    EXTENDED_CAREFUL = 4


class Status(IntEnum):
    """What became of one system. Of two results that are pooled, the larger counts."""

    SOLVED = 0
    STRAINED = 1
    INDEFINITE = 2
    STALLED = 3
    TOO_LARGE = 4


@dataclass(frozen=True, eq=False)
class Task:
    """Some lines, each pooled over some folds."""

    backend: str
    stage: Stage
    lines: Sequence[Line]
    folds: range
    memory: float = 0  # the bytes that the core would like for one line, if it keeps a matrix
    keep: bool = False  # whether the residuals themselves are wanted
    stored: float = 0  # the bytes that it would like for kernels that are computed in one pass
    ahead: Sequence[float] = ()  # the σ of the tasks that follow it in the same process


class Result(NamedTuple):
    """Of one line.

    ``scores`` has the shape (size, λ, 4): the pooled loss, which is NaN without a solution; the
    same function of the estimated rounding errors; the strain; and the `Status`.
    """

    scores: Floats
    method: str
    refusal: str = ""  # what was needed, where the status is TOO_LARGE
    # For each λ, prediction less label for each output, then their variance, by held-out rows.
    kept: Floats | None = None


def pool(loss: Loss, a: Floats, b: Floats) -> Floats:
    """The scores of two sets of held-out points together. NaN stays NaN."""
    pooled: Floats = np.maximum(a, b)
    if loss != Loss.LARGEST:
        pooled[..., :2] = a[..., :2] + b[..., :2]
    return pooled
