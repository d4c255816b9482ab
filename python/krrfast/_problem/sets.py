"""Samples that are sets of points, such as molecules of atoms."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.checks import Floats, Indices, as_finite, as_real, as_rows


def _as_members(rows: Iterable[ArrayLike]) -> list[Floats]:
    if not isinstance(rows, Iterable):
        raise TypeError(f"rows must hold an array for each set, but is {rows!r}")
    arrays: list[Floats] = []
    for i, given in enumerate(rows):
        array = as_real(given, f"rows[{i}]")
        if array.shape[:1] == (0,):
            raise ValueError(f"set {i} is empty: rows[{i}] needs at least one member")
        if array.ndim != 2:
            raise ValueError(
                f"rows[{i}] must have the shape (members, features), not {array.shape}"
            )
        if not array.shape[1]:
            raise ValueError(f"rows[{i}] has no features")
        if arrays and array.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"the sets have unequal widths: rows[{i}] has {array.shape[1]} features, but "
                f"rows[0] has {arrays[0].shape[1]}"
            )
        arrays.append(as_finite(array, f"rows[{i}]"))
    if not arrays:
        raise ValueError("rows is empty: there must be at least one set")
    return arrays


def _as_labels(given: Any, name: str, size: int) -> NDArray[Any]:
    labels = np.asarray(given)
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    if labels.shape != (size,):
        raise ValueError(
            f"{name} must have a kind for each of {size} members, but has shape {labels.shape}"
        )
    if labels.dtype.kind in "US":
        return labels.astype(str)
    if labels.dtype.kind in "biuf" and np.all((abs(labels) < 2**62) & (labels == np.rint(labels))):
        return labels.astype(np.int64)
    raise ValueError(f"{name} must hold whole numbers or strings, but is {labels}")


def _as_kinds(kinds: Iterable[ArrayLike], sizes: list[int]) -> NDArray[Any]:
    if not isinstance(kinds, Iterable):
        raise TypeError(f"kinds must hold a list for each set, but is {kinds!r}")
    if len(given := list(kinds)) != len(sizes):
        raise ValueError(f"kinds has {len(given)} entries, but rows has {len(sizes)} sets")
    lists = [_as_labels(given[i], f"kinds[{i}]", size) for i, size in enumerate(sizes)]
    for i, labels in enumerate(lists):
        if labels.dtype.kind != lists[0].dtype.kind:
            raise ValueError(f"kinds[0] and kinds[{i}] must both be numbers or both be strings")
    return np.concatenate(lists)


class Sets:
    """Samples that are sets, such as molecules of atoms. It stands wherever ``X`` does.

    The kernel between two sets is the sum of k(a, b) over their members a and b of one kind, so
    a model is a sum over members. With an intercept, each kind has a constant for each member.

    - ``rows``: for each set, the features of its members, of shape (members, features).
    - ``kinds``: for each set, a whole number or a string for each member, such as its element.
      Without them, all members are of kind 0.

    It copies both, and never changes. A slice, a mask or a list of numbers selects `Sets`, and one
    number gives that set's rows. ``members`` and ``kinds`` hold those of all sets in order, and
    set i has those from ``starts[i]`` up to ``starts[i + 1]``.
    """

    members: Floats
    kinds: NDArray[Any]
    starts: Indices

    def __init__(self, rows: Iterable[ArrayLike], kinds: Iterable[ArrayLike] | None = None) -> None:
        arrays = _as_members(rows)
        sizes = [len(array) for array in arrays]
        labels = np.zeros(sum(sizes), np.int64) if kinds is None else _as_kinds(kinds, sizes)
        self._hold(np.concatenate(arrays), labels, sizes)

    def _hold(self, members: Floats, kinds: NDArray[Any], sizes: ArrayLike) -> Self:
        self.members, self.kinds = members, kinds
        self.starts = np.r_[0, np.cumsum(sizes)].astype(np.intp)
        for array in (self.members, self.kinds, self.starts):
            array.flags.writeable = False
        return self

    @classmethod
    def _of(cls, members: Floats, kinds: NDArray[Any], sizes: ArrayLike) -> Self:
        """Takes over arrays that are checked already."""
        return object.__new__(cls)._hold(members, kinds, sizes)

    def __reduce__(self) -> Any:
        return self._of, (self.members, self.kinds, self.sizes)

    @property
    def sizes(self) -> Indices:
        """The number of members of each set."""
        return np.diff(self.starts)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of sets, and the number of features of a member."""
        return len(self), self.members.shape[1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, key: int | np.integer) -> Floats: ...
    @overload
    def __getitem__(self, key: slice | ArrayLike) -> Self: ...
    def __getitem__(self, key: Any) -> Floats | Self:
        if isinstance(key, tuple):  # scikit-learn asks for X[rows, ...].
            if len(key) != 2 or key[1] is not Ellipsis:
                raise IndexError("Sets take one index, which selects sets")
            key = key[0]
        chosen = np.arange(len(self))[key]
        if chosen.ndim == 0:
            return self.members[self.starts[chosen] : self.starts[chosen + 1]]
        if chosen.ndim > 1:
            raise IndexError(f"Sets take an index of one dimension, not of shape {chosen.shape}")
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        sizes = self.sizes[chosen]
        shifts = self.starts[chosen] - (np.cumsum(sizes) - sizes)
        rows = np.repeat(shifts, sizes) + np.arange(sizes.sum())
        return self._of(self.members[rows], self.kinds[rows], sizes)

    def take(self, indices: ArrayLike, axis: int = 0) -> Self:
        """The sets with these numbers, as an array's ``take`` gives its rows."""
        if axis != 0:
            raise IndexError(f"Sets have only the axis 0, not {axis}")
        return self[np.atleast_1d(indices)]

    def __iter__(self) -> Iterator[Floats]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("Sets are not one array: their .members are")

    def __repr__(self) -> str:
        return (
            f"<Sets: {len(self)} sets, {len(self.members)} members, {self.shape[1]} features, "
            f"kinds {np.unique(self.kinds).tolist()}>"
        )


def refuse_unwrapped(values: object, name: str) -> None:
    """A list of matrices was surely meant as sets."""
    if isinstance(values, list | tuple) and values and getattr(values[0], "ndim", 0) == 2:
        raise ValueError(
            f"{name} is a list of matrices: for sums over their rows, pass Sets({name})"
        )


def as_inputs(values: ArrayLike, name: str) -> Any:
    """`Sets`, or a finite matrix with one row per point."""
    if not isinstance(values, Sets):
        refuse_unwrapped(values, name)
        return as_rows(values, name)
    if not len(values):
        raise ValueError(f"{name} is empty: it has no sets")
    return values


def restored(members: ArrayLike, kinds: ArrayLike, sizes: ArrayLike) -> Sets:
    """From the arrays of a file."""
    x, counts = as_rows(members, "members"), np.asarray(sizes)
    if counts.dtype.kind != "i" or counts.ndim != 1 or counts.min() < 1 or counts.sum() != len(x):
        raise ValueError("the sizes of the sets do not match their members")
    return Sets._of(x, _as_labels(kinds, "kinds", len(x)), counts)


def mapped(change: Callable[[Floats], Floats], x: Any) -> Any:
    """Points, or sets, with new features."""
    return Sets._of(change(x.members), x.kinds, x.sizes) if isinstance(x, Sets) else change(x)


def members_of(x: Floats | Sets) -> Floats:
    """The points that distances are taken between."""
    return x.members if isinstance(x, Sets) else x


def joined(a: Any, b: Any) -> Any:
    """The rows of two arrays, or the sets of two `Sets`."""
    if not isinstance(a, Sets):
        return np.concatenate([a, b])
    _require_comparable(a, b)
    parts = ("members", "kinds", "sizes")
    return Sets._of(*(np.concatenate([getattr(a, name), getattr(b, name)]) for name in parts))


def _require_comparable(a: Sets, b: Sets) -> None:
    if a.kinds.dtype.kind != b.kinds.dtype.kind:
        raise ValueError(
            f"the kinds {np.unique(b.kinds).tolist()} cannot be matched with "
            f"{np.unique(a.kinds).tolist()}: use numbers for both, or strings for both"
        )


def core_sets(
    kernel: str, scales: Floats | None, x: Sets, z: Sets | None = None, *, known: ArrayLike = ()
) -> _core.Sets:
    """The sets of ``x``, and then those of ``z``. Kinds are numbered with the ``known`` first."""
    kinds, starts = x.kinds, x.starts
    if z is not None:
        _require_comparable(x, z)
        kinds, starts = np.r_[kinds, z.kinds], np.r_[starts, starts[-1] + z.starts[1:]]
    names, places = np.unique(kinds, return_inverse=True)
    numbers = {name: k for k, name in enumerate(np.asarray(known).tolist())}
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in names.tolist()], np.intp)
    more = None if z is None else z.members
    return _core.Sets(kernel, scales, x.members, more, starts, codes[places])
