"""Converts arguments once, and names the one at fault."""

import numbers
import sys
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# Squares and quotients of values within these limits stay inside float64's range.
LARGEST = 1e100
SMALLEST = 1e-100


def as_real(values: ArrayLike, name: str) -> Floats:
    """A C-ordered float64 array of any shape and any values. It may share the input's memory."""
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(values):
        raise TypeError(f"{name} is sparse, but dense data is required: use {name}.toarray()")
    if isinstance(values, np.ma.MaskedArray) and np.any(values.mask):
        raise ValueError(f"{name} has masked entries: fill or drop them")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"found {array.dtype.name}")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be an array of real numbers: {error}") from None


def as_finite(values: ArrayLike, name: str) -> Floats:
    """As `as_real`, with at least one value, and none that is NaN, infinite or out of range."""
    array = as_real(values, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not _core.all_within(array, LARGEST):
        where = np.unravel_index(np.argmin(np.abs(array) <= LARGEST), array.shape)
        place = "".join(f", {a} {i}" for a, i in zip(("row", "column"), where, strict=False))
        value = "NaN" if np.isnan(array[where]) else f"{array[where]:g}"
        raise ValueError(f"{name} must be finite and within ±{LARGEST:g}, but has {value}{place}")
    return array


def as_rows(values: ArrayLike, name: str, n_rows: int | None = None) -> Floats:
    """A finite matrix with one row per point. A 1-D input is one column."""
    array = as_finite(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, but has shape {array.shape}")
    if n_rows is not None and len(array) != n_rows:
        raise ValueError(f"{name} has {len(array)} rows, but there are {n_rows} points")
    return array.reshape(len(array), -1)


def as_grid(values: ArrayLike, name: str, *, allow_zero: bool = False) -> Floats:
    """A private 1-D copy of positive values. A scalar is a grid of one."""
    grid = np.array(as_finite(values, name), ndmin=1)
    if grid.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {grid.shape}")
    if grid.min() < (0 if allow_zero else SMALLEST):
        rule = "not be negative" if allow_zero else f"be positive (at least {SMALLEST:g})"
        raise ValueError(f"{name} must {rule}, but has {grid.min():g} in row {grid.argmin()}")
    return grid


def as_scalar(value: Any, name: str, *, allow_zero: bool = False) -> float:
    """One positive, finite number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    lowest = 0 if allow_zero else SMALLEST
    if not isinstance(value, numbers.Real) or not lowest <= float(value) <= LARGEST:
        rule = "a non-negative" if allow_zero else "a positive"
        raise ValueError(
            f"{name} must be {rule} number from {lowest:g} to {LARGEST:g}, not {value!r}"
        )
    return float(value)


def as_count(value: Any, name: str, *, minimum: int = 1, maximum: int | None = None) -> int:
    """One whole number in a range."""
    if (
        not isinstance(value, int | np.integer)
        or isinstance(value, bool)
        or value < minimum
        or (maximum is not None and value > maximum)
    ):
        rule = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be an integer {rule}, not {value!r}")
    return int(value)


def as_weights(values: ArrayLike | None, name: str, n_rows: int) -> Floats:
    """One non-negative weight per point, not all zero. None is all ones."""
    if values is None:
        return np.ones(n_rows)
    weights = as_grid(values, name, allow_zero=True)
    if np.asarray(values).ndim == 0:
        weights = np.full(n_rows, weights[0])
    if len(weights) != n_rows:
        raise ValueError(f"{name} has {len(weights)} rows, but there are {n_rows} points")
    if not weights.any():
        raise ValueError(f"{name} is zero everywhere: at least one weight must be positive")
    return weights


def by_name(values: Any, table: Any, name: str, axis: str = "index") -> Any:
    """Values for each column of a table, in its order if both have names for them."""
    columns = list(getattr(table, "columns", ()))
    if not columns or not hasattr(values, "keys"):
        return values
    keys = list(getattr(values, axis) if hasattr(values, axis) else values.keys())
    unnamed = list(range(len(columns)))
    if keys != columns and unnamed in (keys, columns) and set(keys) != set(columns):
        return values
    if len(keys) != len(columns) or set(keys) != set(columns):
        raise ValueError(f"{name} has the names {keys}, but X has the columns {columns}")
    if not hasattr(values, "iloc"):
        return [values[column] for column in columns]
    return values if keys == columns else values.reindex(**{axis: columns})


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """One of a few names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def as_flag(value: Any, name: str) -> bool:
    """True or False, and not a string that would always count as true."""
    if not isinstance(value, bool | np.bool_ | int):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)
