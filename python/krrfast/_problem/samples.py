"""Checked training data, as sweeps and fits both take it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.checks import (
    LARGEST,
    SMALLEST,
    Floats,
    Indices,
    as_choice,
    as_count,
    as_finite,
    as_flag,
    as_rows,
    as_weights,
    by_name,
)
from .compositions import Compositions, count_kinds
from .kernels import KERNELS, PRECOMPUTED, SMOOTH_KERNELS, as_scales, as_symmetric
from .regions import Regions, find_regions
from .sets import Sets, as_inputs, core_sets, mapped, members_of
from .warps import Warp, as_warp, ranges_of


class TestSet(NamedTuple):
    """Points that are only scored. They are numbered after the samples."""

    x: Floats
    labels: Floats
    weights: Floats


def warp_inputs(warp: Warp | None, x: Any, threads: int | None) -> Any:
    """Points, or the members of sets."""
    return x if warp is None else mapped(partial(warp.apply, threads=threads), x)


def as_core_rows(values: Floats, slopes: Floats | None) -> Floats:
    """Values of shape (..., points, outputs), each followed by its point's derivatives."""
    if slopes is None:
        return values
    rows = np.concatenate([values[..., None], slopes.reshape(*values.shape, -1)], axis=-1)
    return np.ascontiguousarray(rows.mT).reshape(*values.shape[:-2], -1, values.shape[-1])


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of positive weight, which may share memory with the caller's arrays."""

    kernel: str
    scales: Floats | None
    x: Floats
    labels: Floats  # (rows, outputs)
    weights: Floats
    intercept: bool
    kept: Indices  # the caller's row for each row here
    n_given: int
    gradients: Floats | None = None  # (rows, outputs * features)
    warp: Warp | None = None  # that x and the gradients have been through

    @property
    def precomputed(self) -> bool:
        return self.kernel == PRECOMPUTED

    @property
    def width(self) -> int:
        """How many rows of the kernel matrix each point gives."""
        return 1 if self.gradients is None else 1 + self.x.shape[1]

    @property
    def needs_core(self) -> bool:
        """Whether they are beyond the array back ends."""
        return self.gradients is not None

    @property
    def lam_unit(self) -> float:
        """The median of the weighted kernel's diagonal. Only λ divided by it has a meaning."""
        diagonal = np.abs(np.diagonal(self.x)) if self.precomputed else 1.0
        return float(np.median(self.weights * diagonal)) or 1.0

    def subset(self, rows: Indices) -> Self:
        x = self.x[np.ix_(rows, rows)] if self.precomputed else self.x[rows]
        slopes = None if self.gradients is None else self.gradients[rows]
        parts = {name: getattr(self, name)[rows] for name in ("labels", "weights", "kept")}
        return replace(self, x=x, gradients=slopes, **parts)

    def warped(self, warp: Warp, threads: int | None) -> Self:
        slopes = self.gradients
        if slopes is not None:
            slopes = slopes / warp.slopes(self.x, self.labels.shape[1], threads)
        return replace(self, x=warp_inputs(warp, self.x, threads), gradients=slopes, warp=warp)

    def spread(self, values: Floats) -> Floats:
        """Values for these rows, in the caller's rows. The others are NaN."""
        rows = np.full((self.n_given, *values.shape[1:]), np.nan)
        rows[self.kept] = values
        return rows

    def regions(self, rows: Indices | slice, twins: Indices, threads: int | None) -> Regions | None:
        """Of those rows, if they have length scales. ``twins`` has a number for every row."""
        if self.precomputed:
            return None
        return find_regions(self.kernel, self.scales, self.x[rows], twins[rows], threads)

    def beyond(self, z: Any, margin: float) -> NDArray[np.bool_]:
        """Whether each warped query lies outside the `reach`."""
        ends, points = self.reach(margin), members_of(z)
        return np.asarray(((points < ends[:, 0]) | (points > ends[:, 1])).any(axis=1))

    def reach(self, margin: float) -> Floats:
        """The range of each feature here, widened at both ends by that share of its given range."""
        ends = ranges_of(members_of(self.x))
        # Rounding alone may move a feature that is constant.
        widen = np.array([-1, 1]) * np.fmax(
            margin * np.diff(ends), 1e-6 * np.abs(ends[:, :1]) * (np.diff(ends) == 0)
        )
        if not self.warp:
            return np.asarray(ends + widen)
        given = self.warp.ranges + np.array([-margin, margin]) * np.diff(self.warp.ranges)
        first = self.warp.apply(given.T.copy(), 1).T
        # Rows that were added later may lie beyond the range that the warp refers to.
        return np.where(
            self.warp.rates[:, None] == 0, ends + widen, ranges_of(np.c_[ends, first].T)
        )

    def to_core(self, test: TestSet | None = None) -> _core.Data:
        width, z = self.width, test.x if test else None
        labels = as_core_rows(self.labels, self.gradients)
        weights = self.weights if width == 1 else self.weights.repeat(width)
        if test:
            labels, weights = np.vstack([labels, test.labels]), np.hstack([weights, test.weights])
        constant = None
        if self.intercept:  # A constant function has no derivative.
            constant = np.ones(len(labels))
            constant[: len(self.x) * width].reshape(-1, width)[:, 1:] = 0
        observations = _core.Observations(self.kernel, self.scales, self.x, z, width > 1)
        return _core.Data(observations, labels, weights, constant)

    def queries(self, z: Any) -> tuple[_core.Observations, Floats | None]:
        """Warped queries as the core takes them, and their unpenalised columns."""
        observations = _core.Observations(self.kernel, self.scales, z, None, self.width > 1)
        return observations, np.ones(len(z)) if self.intercept else None

    def as_rank(self, rank: int | None) -> int:
        """The rank of a Nyström approximation to these samples, or zero for the exact model."""
        if rank is None:
            return 0
        if self.precomputed:
            raise ValueError("rank cannot apply to a precomputed kernel")
        if self.gradients is not None:
            raise ValueError("rank cannot be combined with gradients: leave it at None")
        return as_count(rank, "rank")

    def require_length_scale(self, found: float) -> None:
        """Refuses a length taken from the data if it is out of range, or zero by underflow."""
        if 1e10 * SMALLEST < found < LARGEST / 1e10:
            return
        if not self.precomputed and np.ptp(members_of(self.x), axis=0).any():
            raise ValueError(
                "the distances in X, over any feature_scales, must lie between "
                f"{1e10 * SMALLEST:g} and {LARGEST / 1e10:g} to choose sigma: change the units"
            )


@dataclass(frozen=True, eq=False)
class SetSamples(Samples):
    """A row is a set, and the intercept is a constant for each member of each kind."""

    x: Sets  # type: ignore[assignment]

    @cached_property
    def seen(self) -> Compositions:
        return Compositions.of(self.x)

    @cached_property
    def counts(self) -> Floats:
        return count_kinds(self.x, self.seen.kinds)

    @property
    def needs_core(self) -> bool:
        return True

    @property
    def diagonal(self) -> Floats:
        """That of the weighted kernel depends on σ. This is its limit for a wide one."""
        return np.asarray(self.weights * np.sum(self.counts**2, axis=1))

    @property
    def lam_unit(self) -> float:
        return float(np.median(self.diagonal))

    def beyond(self, z: Any, margin: float) -> NDArray[np.bool_]:
        strays = np.logical_or.reduceat(super().beyond(z, margin), z.starts[:-1])
        return np.asarray(strays | (self.seen.undetermined(z) & self.intercept))

    def to_core(self, test: TestSet | None = None) -> _core.Data:
        parts: list[Any] = [self, test] if test else [self]
        observations = core_sets(self.kernel, self.scales, *(part.x for part in parts)).observe()
        return _core.Data(
            observations,
            np.vstack([part.labels for part in parts]),
            np.hstack([part.weights for part in parts]),
            np.vstack([self.seen.columns(part.x) for part in parts]) if self.intercept else None,
        )

    def queries(self, z: Any) -> tuple[_core.Observations, Floats | None]:
        observations = core_sets(self.kernel, self.scales, z, known=self.seen.kinds).observe()
        return observations, self.seen.columns(z) if self.intercept else None


def make_samples(kernel: str, scales: Floats | None, x: Any, *rest: Any, **named: Any) -> Samples:
    """Of the class that suits ``x``."""
    return (SetSamples if isinstance(x, Sets) else Samples)(kernel, scales, x, *rest, **named)


def _as_gradients(gradients: ArrayLike, kernel: str, x: Floats, y: ArrayLike) -> Floats:
    """They come in the shape that a model's ``gradient`` returns."""
    if kernel not in SMOOTH_KERNELS:
        raise ValueError(
            f"gradients need a smooth kernel ({', '.join(map(repr, SMOOTH_KERNELS))}), "
            f"not {kernel!r}"
        )
    values, expected = as_finite(gradients, "gradients"), (*np.asarray(y).shape, x.shape[1])
    if values.shape != expected and (*values.shape, 1) != expected:
        axes = "points, features" if len(expected) == 2 else "points, outputs, features"
        raise ValueError(f"gradients must have the shape ({axes}) = {expected}, not {values.shape}")
    return values.reshape(len(x), -1)


def as_samples(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernel: str = "gaussian",
    feature_scales: ArrayLike | None = None,
    feature_warps: ArrayLike | None = None,
    feature_ranges: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: object = False,
    gradients: ArrayLike | None = None,
    threads: int | None = None,
    named: ArrayLike | None = None,
) -> Samples:
    """Check the arguments that describe a regression, and drop the rows of zero weight.

    ``named`` is the table that ``X`` was taken from, if that has lost its column names.
    """
    named = X if named is None else named
    kernel = as_choice(kernel, "kernel", (*KERNELS, PRECOMPUTED))
    intercept = as_flag(fit_intercept, "fit_intercept")
    x = as_inputs(X, "X")
    if isinstance(x, Sets) and (kernel == PRECOMPUTED or gradients is not None):
        raise ValueError("Sets take neither a precomputed kernel nor gradients")
    n = len(x)
    labels = as_rows(y, "y", n)
    if _core.all_within(labels, SMALLEST) and labels.any():
        raise ValueError(
            f"y is below {SMALLEST:g} everywhere, so its squares would vanish: rescale it"
        )
    weights = as_weights(sample_weight, "sample_weight", n)
    if set(getattr(gradients, "columns", [None])) == set(getattr(named, "columns", ())):
        gradients = by_name(gradients, named, "gradients", "columns")
    slopes = None if gradients is None else _as_gradients(gradients, kernel, x, y)
    if kernel == PRECOMPUTED:
        if feature_scales is not None or feature_warps is not None:
            raise ValueError(
                "feature_scales and feature_warps cannot apply to a precomputed kernel"
            )
        x = as_symmetric(x, "X", threads)
    scales = as_scales(feature_scales, named, x.shape[1])
    samples = make_samples(kernel, scales, x, labels, weights, intercept, np.arange(n), n, slopes)
    if sample_weight is not None and not weights.all():
        samples = samples.subset(np.flatnonzero(weights))
    if feature_warps is None:
        return samples
    return samples.warped(
        as_warp(feature_warps, feature_ranges, named, members_of(samples.x)), threads
    )
