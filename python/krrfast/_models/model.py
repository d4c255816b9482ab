"""One fitted model, free of scikit-learn: what it computes at new points."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._engines.array_model import ArrayExpansion
from .._engines.task import CORE_BACKENDS
from .._files.archive import Record
from .._problem.kernels import PRECOMPUTED
from .._problem.samples import Samples, as_core_rows
from .._runtime.memory import memory_budget
from .._runtime.threads import team


def log_likelihoods(amplitudes: Iterable[float], log_det: float, rows: int) -> Floats:
    """Of each output, at the amplitude that suits it best."""
    constant = -0.5 * (log_det + rows * math.log(2 * math.pi * math.e))
    return np.array([constant - rows * math.log(a) if a else math.inf for a in amplitudes])


@dataclass(eq=False)
class Model:
    """f(z) = b + Σ αⱼ k(z, xⱼ). It owns its arrays.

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

    def to_record(self) -> Record:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> Record:
        return self.to_record()

    def _observe(self, x: Floats) -> _core.Observations:
        return _core.Observations(self.kernel, self.scales, x, None, self.dipoles is not None)

    @cached_property
    def _expansion(self) -> _core.Expansion:
        rows = as_core_rows(self.coefficients, self.dipoles)
        centres = self._observe(self.centres)
        return _core.Expansion(centres, self.sigma, rows, self.intercepts, self.extended)

    def predict(self, z: Floats, backend: str, threads: int | None) -> Floats:
        """Of shape (points, outputs)."""
        if self.kernel == PRECOMPUTED and len(self.support) < self.n_given:
            z = z.take(self.support, axis=1)
        if backend == self.backend and backend not in CORE_BACKENDS:
            return self._array_expansion.predict(z, threads)
        with team(threads, blas=(blas := backend == "blas")) as count:
            return self._expansion.predict(z, count, blas)

    def gradient(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs, features)."""
        if self.kernel == PRECOMPUTED:
            raise ValueError("a precomputed kernel has no features to take a gradient in")
        with team(threads, blas=(blas := self.backend == "blas")) as count:
            return self._expansion.gradient(z, count, blas).reshape(len(z), -1, z.shape[1])

    @property
    def _is_process(self) -> bool:
        """Whether it knows the Gaussian process that it is the mean of."""
        return self.kernel != PRECOMPUTED and not self.approximate

    def _factorise(self, direct: bool, threads: int | None) -> _core.Posterior:
        # Only the shape of the labels matters, and the coefficients have it.
        labels, slopes = self.coefficients[0], None if self.dipoles is None else self.dipoles[0]
        rows = (self.centres, labels, self.weights, self.intercept, self.support, self.n_given)
        data = Samples(self.kernel, self.scales, *rows, slopes).to_core()
        with team(threads, blas=(blas := self.backend == "blas")) as count:
            return _core.Posterior(data, self.sigma, self.lam, direct, memory_budget, count, blas)

    def deviation(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs). The first call factorises the kernel matrix, and keeps it."""
        if not self._is_process:
            raise ValueError("return_std needs an exact model (rank=None) with a named kernel")
        if "_posterior" not in vars(self):
            self._posterior = self._factorise(False, threads)
        constant = np.ones(len(z)) if self.intercept else None
        with team(threads, blas=(blas := self.backend == "blas")) as count:
            variances = self._posterior.variance(self._observe(z), constant, count, blas)
        return np.outer(np.sqrt(variances), self.amplitudes)

    def log_likelihood(self, threads: int | None) -> float:
        """Summed over outputs. If the fit had no determinant, the first call finds one."""
        if self._is_process and np.isnan(self.log_likelihoods).any():
            rows = len(self.centres) * (1 if self.dipoles is None else 1 + self.centres.shape[1])
            with suppress(MemoryError):
                log_det = self._factorise(True, threads).log_det
                self.log_likelihoods = log_likelihoods(self.amplitudes, log_det, rows)
        return float(sum(self.log_likelihoods.tolist()))

    @cached_property
    def _array_expansion(self) -> ArrayExpansion:
        return ArrayExpansion(
            self.backend,
            self.kernel,
            self.scales,
            self.centres,
            self.sigma,
            self.coefficients[0],
            self.intercepts[0],
        )
