"""One fitted model, free of scikit-learn: what it computes at new points."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._engines.array_model import ArrayExpansion
from .._engines.task import CORE_BACKENDS
from .._files.archive import Record
from .._problem.kernels import PRECOMPUTED
from .._problem.samples import Samples, as_core_rows, make_samples, warp_inputs
from .._problem.warps import Warp
from .._runtime.threads import team
from .process import Process

# Features are warped this many at a time, so that predicting needs constant memory.
WARPED_AT_ONCE = 2**18


def log_likelihoods(amplitudes: Iterable[float], log_det: float, rows: int) -> Floats:
    """Of each output, at the amplitude that suits it best."""
    constant = -0.5 * (log_det + rows * math.log(2 * math.pi * math.e))
    return np.array([constant - rows * math.log(a) if a else math.inf for a in amplitudes])


@dataclass(eq=False)
class Model:
    """f(z) = b + Σ αⱼ k(z, xⱼ), for warped z and xⱼ. It owns its arrays.

    ``coefficients`` and ``intercepts`` hold high parts, then low parts, on their first axis.
    So does ``dipoles``, the pⱼ of the terms −2 k′(d²) pⱼ·(z − xⱼ) that a fit to gradients adds.
    """

    kernel: str
    scales: Floats | None
    sigma: float
    lam: float
    intercept: bool
    n_given: int
    support: Indices  # the caller's row for each centre
    centres: Floats  # (centres, features); a precomputed kernel needs none, and has zeros
    weights: Floats
    coefficients: Floats  # (2, centres, outputs)
    intercepts: Floats  # (2, 1, outputs)
    extended: bool
    approximate: bool
    backend: str  # that vouched for the fit. Another array back end might be less accurate.
    method: str
    iterations: int
    amplitudes: Floats
    log_likelihoods: Floats
    dipoles: Floats | None = None  # (2, centres, outputs * features)
    # Format 1 has none of the following.
    warps: Floats | None = None
    ranges: Floats | None = None  # that the warps refer to
    # The `Samples` fields that the centres do not give. An approximation has a part of its rows.
    training: Record | None = None
    # Format 2 lacks this. Near its data, an exact model of low rank is a sum over a few of its
    # centres: their "rows", their "coefficients", and the "tolerance" that says where.
    skeleton: Record | None = None

    factors: ClassVar[Any] = None  # what the fit has left, as `_core.KeptFactors`; never saved

    def to_record(self) -> Record:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> Record:
        return self.to_record()

    @property
    def warp(self) -> Warp | None:
        return None if self.warps is None or self.ranges is None else Warp(self.warps, self.ranges)

    @property
    def constants(self) -> Floats:
        """The intercepts in float64, of shape (outputs,) or (kinds, outputs)."""
        return np.array(self.intercepts[0, 0])

    def warped(self, z: Floats, threads: int | None) -> Floats:
        return warp_inputs(self.warp, z, threads)  # type: ignore[no-any-return]

    @cached_property
    def _expansion(self) -> _core.Expansion:
        rows, gradients = as_core_rows(self.coefficients, self.dipoles), self.dipoles is not None
        centres = _core.Observations(self.kernel, self.scales, self.centres, None, gradients)
        return _core.Expansion(centres, self.sigma, rows, self.intercepts, self.extended)

    @cached_property
    def _array_expansion(self) -> ArrayExpansion:
        terms = (self.centres, self.sigma, self.coefficients[0], self.intercepts[0])
        return ArrayExpansion(self.backend, self.kernel, self.scales, *terms)

    def predict(self, z: Floats, backend: str, threads: int | None) -> Floats:
        """Of shape (points, outputs)."""
        if self.warps is None:
            return self.evaluate(z, backend, threads)
        out, step = np.empty((len(z), len(self.amplitudes))), 1 + WARPED_AT_ONCE // z.shape[1]
        for rows in (slice(k, k + step) for k in range(0, len(z), step)):
            out[rows] = self.evaluate(self.warped(z[rows], threads), backend, threads)
        return out

    def evaluate(self, z: Floats, backend: str, threads: int | None) -> Floats:
        """As `predict`, for points that are warped already."""
        if self.kernel == PRECOMPUTED and len(self.support) < self.n_given:
            z = z.take(self.support, axis=1)
        if backend == self.backend and backend not in CORE_BACKENDS:
            return self._array_expansion.predict(z, threads)
        with team(threads, blas=(blas := backend == "blas")) as count:
            if self.skeleton is None:
                return self._expansion.predict(z, count, blas)
            out = self._at_pivots(self.skeleton, count).predict(z, count, blas)
            if (far := np.isnan(out[:, 0])).any():
                out[far] = self._expansion.predict(z[far], count, blas)
            return out

    def _at_pivots(self, skeleton: Record, threads: int) -> _core.Expansion:
        if "_pivots" not in vars(self):
            points = (self.kernel, self.scales, self.centres[skeleton["rows"]], self.sigma)
            terms = (skeleton["coefficients"], self.intercepts, skeleton["tolerance"])
            self._pivots = _core.Expansion.at_pivots(*points, *terms, self.extended, threads)
        return self._pivots

    def gradient(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs, features)."""
        if self.kernel == PRECOMPUTED:
            raise ValueError("a precomputed kernel has no features to take a gradient in")
        points = self.warped(z, threads)
        with team(threads, blas=(blas := self.backend == "blas")) as count:
            slopes = self._expansion.gradient(points, count, blas)
        if warp := self.warp:
            slopes *= warp.slopes(z, len(self.amplitudes), threads)
        return slopes.reshape(len(z), -1, z.shape[1])

    @property
    def is_process(self) -> bool:
        """Whether it knows the Gaussian process that it is the mean of."""
        return self.kernel != PRECOMPUTED and not self.approximate

    def samples(self, threads: int | None) -> Samples:
        """What it was trained on. Format 1 kept no labels, but α is their residual over λ / w."""
        if self.training is None:
            x, shrink, slopes = self.centres, self.lam / self.weights[:, np.newaxis], None
            labels = self.evaluate(x, "native", threads) + shrink * self.coefficients[0]
            if self.dipoles is not None:
                slopes = self.gradient(x, threads).reshape(len(x), -1) + shrink * self.dipoles[0]
            self.training = {"labels": labels, "gradients": slopes}
        rows = {"x": self.centres, "weights": self.weights, "kept": self.support, **self.training}
        rest: Record = {"intercept": self.intercept, "n_given": self.n_given, "warp": self.warp}
        return make_samples(self.kernel, self.scales, **rows, **rest)

    def _factorise(self, direct: bool, threads: int | None) -> Process:
        options = {"blas": self.backend == "blas", "direct": direct}
        samples = self.samples(threads)
        return Process(samples, self.sigma, self.lam, threads, kept=self.factors, **options)

    def process(self, threads: int | None) -> Process:
        """The first call may factorise the kernel matrix, and keeps it."""
        if not self.is_process:
            raise ValueError(
                "return_std and return_cov need an exact model (rank=None) with a named kernel"
            )
        if "_process" not in vars(self):
            self._process = self._factorise(False, threads)
        return self._process

    def deviation(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs)."""
        variances = self.process(threads).variance(self.warped(z, threads), threads)
        return np.outer(np.sqrt(variances), self.amplitudes)

    def covariance(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, points, outputs)."""
        unit = self.process(threads).variance(self.warped(z, threads), threads, whole=True)
        return unit[..., np.newaxis] * self.amplitudes**2

    def log_likelihood(self, threads: int | None) -> float:
        """Summed over outputs. If the fit had no determinant, the first call finds one."""
        if self.is_process and np.isnan(self.log_likelihoods).any():
            rows = len(self.centres) * self.samples(threads).width
            with suppress(MemoryError):
                log_det = self._factorise(True, threads).log_det
                self.log_likelihoods = log_likelihoods(self.amplitudes, log_det, rows)
        return float(sum(self.log_likelihoods.tolist()))
