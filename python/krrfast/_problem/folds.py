"""Turns ``test`` and ``cv`` into a `Problem`."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, Indices, as_count, as_rows, as_weights
from .compositions import Compositions, UndeterminedError, beyond_span, indispensable, span_of
from .kernels import as_queries
from .samples import Samples, SetSamples, TestSet, warp_inputs

# Training rows, and held-out rows.
Fold: TypeAlias = tuple[Indices, Indices]

# By default, many groups are pooled into this many folds.
GROUP_FOLDS = 10
# Where leave-one-out does not fit in memory, this many rows give a mean square error to 2%.
HELD_OUT_ROWS = 5000
TOO_FEW_SETS = (
    "there are too few sets to hold any out and still fit a constant for each kind: add sets, or "
    "set fit_intercept=False"
)


class Loss(IntEnum):
    """What is pooled over held-out points and outputs: Σ w r², Σ w |r| or max |r|."""

    SQUARED = 0
    ABSOLUTE = 1
    LARGEST = 2


METRICS = {"mse": Loss.SQUARED, "rmse": Loss.SQUARED, "mae": Loss.ABSOLUTE, "max": Loss.LARGEST}


def power_of(metric: str) -> int:
    """A metric is this power of an error in the labels' units."""
    return 2 if metric == "mse" else 1


@dataclass(frozen=True, eq=False)
class Problem:
    """The samples of a sweep, and what it holds out."""

    samples: Samples
    loss: Loss
    twins: Indices  # rows with one number are equal, or nearly so
    folds: Sequence[Fold]
    # For leave-one-out, the one fold holds nothing out. Each run of its training rows is left out
    # in turn, and these are where the runs start, and where the last one ends.
    groups: Indices | None = None
    test: TestSet | None = None
    sizes: Sequence[int] = ()  # ascending numbers of each fold's first rows to train on
    rank: int = 0  # of a Nyström approximation; zero for the exact model
    planes: bool = False  # whether the folds hold out whole planes of a grid

    @property
    def grouped(self) -> bool:
        """Whether several rows are left out at once."""
        return self.groups is not None and len(self.groups) <= int(self.groups[-1])

    @property
    def labels(self) -> Floats:
        """Of the samples, then of the test points."""
        return np.vstack([part.labels for part in (self.samples, self.test) if part])

    @property
    def weights(self) -> Floats:
        return np.hstack([part.weights for part in (self.samples, self.test) if part])

    def within(self, rows: Indices, groups: Indices) -> "Problem":
        """Leave-one-out among these rows alone. ``groups`` has a number for every row."""
        return leave_out(self.samples.subset(rows), self.twins[rows], groups[rows], self.loss)

    def as_hold_out(self, rows: int) -> Self:
        """One fold in place of leave-one-out, which holds out a fifth, or about so many rows."""
        return self.as_folds(max(len(self.samples.x) // rows, 5), most=1)

    def as_folds(self, count: int | None = None, most: int | None = None) -> Self:
        """Leave-one-out by refits: one for each group, or for each of ``count`` shuffled folds."""
        assert self.groups is not None
        sizes, numbers = np.diff(self.groups), np.full(len(self.samples.x), -1, np.intp)
        fold = _shuffled_folds(len(sizes), min(count, len(sizes))) if count else range(len(sizes))
        numbers[self.folds[0][0]] = np.repeat(fold, sizes)
        folds = _determined(self.samples, islice(_complements(numbers), most), strict=False)
        return replace(self, folds=folds, groups=None)


def shuffled(n: int, seed: int = 0) -> Indices:
    """A fixed order, because scientific data often arrives sorted."""
    return np.random.default_rng(seed).permutation(n)


def is_leave_one_out(cv: Any) -> bool:
    splitters = sys.modules.get("sklearn.model_selection")
    if splitters and type(cv) is splitters.LeaveOneOut:
        return True
    return cv is None or (isinstance(cv, str) and cv == "loo")


def _complements(assignment: Indices) -> Iterable[Fold]:
    """Holds out the rows of each value in turn."""
    for fold in range(assignment.max() + 1):
        yield np.flatnonzero(assignment != fold), np.flatnonzero(assignment == fold)


def _shuffled_folds(n: int, count: int) -> Indices:
    """The fold of each item, as in scikit-learn's KFold(count, shuffle=True, random_state=0)."""
    assignment = np.empty(n, np.intp)
    for fold, rows in enumerate(np.array_split(np.random.RandomState(0).permutation(n), count)):
        assignment[rows] = fold
    return assignment


def group_numbers(groups: ArrayLike, n: int) -> Indices:
    if np.shape(groups) != (n,):
        raise ValueError(f"groups must have one entry for each of {n} rows, not {np.shape(groups)}")
    names = np.asarray(groups)
    try:
        if (missing := np.flatnonzero(names != names)).size:
            raise ValueError(f"groups has NaN in row {missing[0]}")
        numbers = np.unique(names, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"groups must be labels of one kind, none missing: {error}") from None
    if not numbers.any():
        raise ValueError("groups must name at least two groups")
    return numbers


def _splits(
    cv: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, twins: Indices
) -> Iterable[Any]:
    """``twins`` has a number for each of the caller's rows."""
    if cv is None or isinstance(cv, int | np.integer):
        units = (
            np.unique(twins, return_inverse=True)[1]
            if groups is None
            else group_numbers(groups, len(twins))
        )
        if groups is None and units.max() + 1 < cv:  # There are too few distinct rows for that.
            units = np.arange(len(twins))
        n_units = int(units.max()) + 1
        count = min(n_units, GROUP_FOLDS) if cv is None else cv
        count = as_count(count, "cv", minimum=2, maximum=n_units)
        return _complements(_shuffled_folds(n_units, count)[units])
    if not isinstance(cv, str):
        if hasattr(cv, "split"):
            return list(cv.split(X, y, groups))
        if isinstance(cv, Iterable) and groups is not None:
            raise ValueError("groups cannot apply when cv lists the folds")
        if isinstance(cv, Iterable):
            return cv
    raise ValueError(
        f"cv must be 'loo', a fold count, a splitter or (train, test) index pairs, not {cv!r}"
    )


def _as_fold(split: Any, number: int, renumbered: Indices) -> Fold:
    """One checked fold, in the numbering that leaves out the rows of zero weight."""
    n = len(renumbered)
    if not hasattr(split, "__len__") or len(split) != 2:
        raise ValueError(f"cv must give (train, test) index pairs, but fold {number} is not a pair")
    sides = []
    for side in map(np.asarray, split):
        rows = np.flatnonzero(side) if side.dtype == bool and side.shape == (n,) else side
        if rows.ndim != 1 or rows.size == 0 or rows.dtype.kind not in "iu":
            raise ValueError(
                f"cv must give non-empty lists of row numbers, but fold {number} does not"
            )
        if rows.min() < 0 or rows.max() >= n:
            raise ValueError(f"cv has a row number outside 0 to {n - 1} in fold {number}")
        sides.append(renumbered[rows][renumbered[rows] >= 0])
    if sides[0].size == 0:
        raise ValueError(f"sample_weight is zero for every training row of fold {number}")
    return sides[0], sides[1]


def _refuse_fold(s: SetSamples, fold: Fold, hint: str) -> None:
    training, held_out = fold
    try:
        Compositions.of(s.x[training]).require(s.x[held_out], True, "X", s.kept[held_out])
    except UndeterminedError as error:
        raise UndeterminedError(f"{hint}: {error}") from None


def _determined(s: Samples, folds: Iterable[Fold], *, strict: bool, size: int = 0) -> list[Fold]:
    """A set cannot be scored if a fold's training sets leave its constants undetermined.

    That is an error in folds that the user asked for. In others, it is not held out.
    """
    if not (isinstance(s, SetSamples) and s.intercept):
        return list(folds)
    found = []
    for k, (training, held_out) in enumerate(folds):
        rows = training[: size or None]
        lost = held_out[beyond_span(s.counts[held_out], span_of(s.counts[rows]))]
        if strict and lost.size:
            hint = f"with {size} training sets" if size else f"in fold {k} of cv"
            _refuse_fold(s, (rows, lost), hint)
        if len(lost) < len(held_out):
            found.append((training, held_out[~np.isin(held_out, lost)]))
    if not found:
        raise UndeterminedError(TOO_FEW_SETS)
    return found


def leave_out(
    samples: Samples, twins: Indices, numbers: Indices, loss: Loss, *, strict: bool = False
) -> Problem:
    """Leaves out the rows of each number in turn, or each row if they all have one number.

    A set that alone determines a constant takes no part, or with ``strict`` is an error. That
    constant fits it exactly, so it has no effect on the others.
    """
    order = np.argsort(numbers, kind="stable")
    if isinstance(samples, SetSamples) and samples.intercept:
        numbers = numbers if np.ptp(numbers) else order
        lone = indispensable(samples.counts, numbers)
        if strict and lone.any():
            inside = numbers == numbers[lone.argmax()]
            fold = np.flatnonzero(~inside), np.flatnonzero(inside)
            _refuse_fold(samples, fold, "in leave-one-out (the default cv passes over such sets)")
        order = order[~lone[order]]
        if len(np.unique(numbers[order])) < 2:
            raise UndeterminedError(TOO_FEW_SETS)
    starts = np.flatnonzero(np.diff(numbers[order], prepend=-1, append=-1))
    starts = starts if len(starts) > 2 else np.arange(len(order) + 1)
    return Problem(samples, loss, twins, [(order, np.arange(0))], starts)


def cross_validation(
    samples: Samples, twins: Indices, cv: Any, X: ArrayLike, y: ArrayLike, groups: Any, loss: Loss
) -> Problem:
    """Held-out rows count with their sample weights. Twins stay together unless told otherwise."""
    n = len(samples.x)
    if n < 2:
        raise ValueError("cross-validation needs two rows of X with positive weight, not 1 sample")
    if is_leave_one_out(cv) and groups is None:
        return leave_out(
            samples, twins, twins if cv is None else np.arange(n), loss, strict=cv is not None
        )
    if is_leave_one_out(cv) and cv is not None:
        units = group_numbers(groups, samples.n_given)
        count = int(units.max()) + 1
        numbers = _shuffled_folds(count, count)[units[samples.kept]]  # as for that many folds
        if numbers.min() == numbers.max():
            raise ValueError("groups must name at least two groups of positive sample_weight")
        return leave_out(samples, twins, numbers, loss, strict=True)
    all_twins = np.arange(samples.n_given)
    all_twins[samples.kept] = samples.kept[twins]
    renumbered = np.full(samples.n_given, -1, np.intp)
    renumbered[samples.kept] = np.arange(n)
    splits = enumerate(_splits(cv, X, y, groups, all_twins))
    folds = [fold for k, split in splits if (fold := _as_fold(split, k, renumbered))[1].size]
    if not folds:
        raise ValueError("cv holds out no row of positive weight")
    return Problem(samples, loss, twins, _determined(samples, folds, strict=cv is not None))


def hold_out(
    samples: Samples, twins: Indices, X: ArrayLike, y: ArrayLike, test: Any, loss: Loss
) -> Problem:
    """One fold that trains on all the samples."""
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise ValueError("test must be (Z, yz) or (Z, yz, weights)")
    n, outputs = samples.labels.shape
    width = samples.n_given if samples.precomputed else samples.x.shape[1]
    z = as_queries(test[0], "test's Z", width, isinstance(samples, SetSamples))
    labels = as_rows(test[1], "test's yz", len(z))
    if labels.shape[1] != outputs:
        raise ValueError(f"test's yz has {labels.shape[1]} outputs, but y has {outputs}")
    for name, ours, theirs in (("Z", X, test[0]), ("yz", y, test[1])):
        columns = [list(getattr(table, "columns", ())) for table in (ours, theirs)]
        if all(columns) and columns[0] != columns[1] and not samples.precomputed:
            raise ValueError(f"test's {name} has the columns {columns[1]}, but needs {columns[0]}")
    weights = given = as_weights(test[2] if len(test) == 3 else None, "test's weights", len(z))
    if not weights.all():
        z, labels, weights = z[weights > 0], labels[weights > 0], weights[weights > 0]
    if samples.precomputed and n < samples.n_given:
        z = z.take(samples.kept, axis=1)
    if isinstance(samples, SetSamples):
        samples.seen.require(z, samples.intercept, "test's Z", np.flatnonzero(given))
    z = warp_inputs(samples.warp, z, 1)
    fold = (np.arange(n), np.arange(n, n + len(z)))
    return Problem(samples, loss, twins, [fold], test=TestSet(z, labels, weights))


def nested(problem: Problem, sizes: Sequence[int], seed: int) -> Problem:
    """The same held-out rows, trained on the first rows of one shuffle."""
    problem = problem if problem.groups is None else problem.as_folds()
    place = np.argsort(shuffled(problem.samples.n_given, seed))
    place = place[problem.samples.kept]
    if (available := min(len(training) for training, _ in problem.folds)) < sizes[-1]:
        raise ValueError(
            f"sizes reaches {sizes[-1]}, but a fold has only {available} training rows"
        )
    folds = [
        (training[np.argsort(place[training], kind="stable")[: sizes[-1]]], held_out)
        for training, held_out in problem.folds
    ]
    s = problem.samples
    if not problem.test:
        _determined(s, folds, strict=True, size=sizes[0])
    elif isinstance(s, SetSamples) and s.intercept:
        first = Compositions.of(s.x[folds[0][0][: sizes[0]]])
        z: Any = problem.test.x
        first.require(z, True, f"test's Z, with {sizes[0]} training sets,")
    return replace(problem, folds=folds, sizes=sizes)
