"""How many members of each kind a set has, and what training sets tell of the constants for them.

The labels fix only those combinations of the constants that the training sets' counts span. That
is less than all of them if two kinds always come in one ratio, as among isomers.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Indices
from .sets import Sets

# Counts are whole numbers, so what is independent stands far above this share of their size.
ROUNDING = 1e-9


class UndeterminedError(ValueError):
    """The training sets say nothing of a set that is to be predicted."""


def count_kinds(x: Sets, kinds: NDArray[Any]) -> Floats:
    """Of shape (sets, kinds). Members of other kinds are passed over."""
    matches = x.kinds[:, np.newaxis] == kinds
    return np.add.reduceat(matches, x.starts[:-1], axis=0, dtype=np.float64)


def span_of(counts: Floats) -> Floats:
    """Orthonormal rows that span those of ``counts``."""
    _, sizes, rows = np.linalg.svd(counts, full_matrices=False)
    return np.asarray(rows[sizes > ROUNDING * sizes[0]])


def beyond_span(counts: Floats, span: Floats) -> NDArray[np.bool_]:
    left = np.linalg.norm(counts - counts @ span.T @ span, axis=1)
    return np.asarray(left > 100 * ROUNDING * np.linalg.norm(counts, axis=1))


def indispensable(counts: Floats, groups: Indices) -> NDArray[np.bool_]:
    """The rows of each group without which the counts span less. Its leverage is at least 1."""
    basis = span_of(counts.T)
    found = np.zeros(len(counts), bool)
    for group in np.flatnonzero(np.bincount(groups, np.sum(basis**2, axis=0)) > 0.999):
        inside = groups == group
        found[inside] = inside.all() or len(span_of(counts[~inside])) < len(basis)
    return found


class Compositions(NamedTuple):
    """Of some training sets."""

    kinds: NDArray[Any]  # ascending
    span: Floats
    free: Indices  # the kinds whose counts do not follow from those before them

    @classmethod
    def of(cls, x: Sets) -> Self:
        kinds = np.unique(x.kinds)
        span = span_of(count_kinds(x, kinds))
        ranks = [np.linalg.matrix_rank(span[:, : k + 1], 100 * ROUNDING) for k in range(len(kinds))]
        return cls(kinds, span, np.flatnonzero(np.diff(ranks, prepend=0)))

    def columns(self, x: Sets) -> Floats:
        """What the fitted constants multiply."""
        return count_kinds(x, self.kinds[self.free])

    def undetermined(self, x: Sets) -> NDArray[np.bool_]:
        return beyond_span(count_kinds(x, self.kinds), self.span)

    def require(self, x: Sets, intercept: bool, name: str, numbers: Indices | None = None) -> None:
        """Refuses sets that the training sets say nothing of. ``numbers`` are what to call them."""
        numbers = np.arange(len(x)) if numbers is None else numbers
        known = self.kinds.tolist()
        if unseen := [kind for kind in np.unique(x.kinds).tolist() if kind not in known]:
            first = np.searchsorted(x.starts, np.argmax(x.kinds == unseen[0]), side="right") - 1
            raise UndeterminedError(
                f"set {numbers[first]} of {name} has a member of kind {unseen[0]!r}, which "
                f"training never saw: it had the kinds {known}"
            )
        if intercept and (rows := np.flatnonzero(self.undetermined(x))).size:
            counts = count_kinds(x[rows[:1]], self.kinds)[0].astype(int).tolist()
            raise UndeterminedError(
                f"set {numbers[rows[0]]} of {name} has the kinds "
                f"{dict(zip(known, counts, strict=True))}, in ratios that training never saw, so "
                "their constants are undetermined: train on more compositions, or set "
                "fit_intercept=False"
            )
