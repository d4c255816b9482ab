"""One fitted model, free of scikit-learn: what it computes at new points."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._files.archive import Record
from .._problem.kernels import PRECOMPUTED
from .._runtime.memory import require_memory
from .._runtime.threads import team

if TYPE_CHECKING:
    from .._engines.array_model import ArrayExpansion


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

    @cached_property
    def expansion(self) -> _core.Expansion:
        return _core.Expansion(
            self.kernel,
            self.scales,
            self.centres,
            self.sigma,
            self.coefficients,
            self.intercepts,
            self.dipoles,
            self.extended,
        )

    def predict(self, z: Floats, backend: str, threads: int | None) -> Floats:
        """Of shape (points, outputs)."""
        if self.kernel == PRECOMPUTED and len(self.support) < self.n_given:
            z = z.take(self.support, axis=1)
        if backend == self.backend != "native":
            return self._array_expansion.predict(z, threads)
        with team(threads) as count:
            return self.expansion.predict(z, count)

    def gradient(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs, features)."""
        if self.kernel == PRECOMPUTED:
            raise ValueError("a precomputed kernel has no features to take a gradient in")
        with team(threads) as count:
            return self.expansion.gradient(z, count).reshape(len(z), -1, z.shape[1])

    def deviation(self, z: Floats, threads: int | None) -> Floats:
        """Of shape (points, outputs). The first call factorises the kernel matrix, and keeps it."""
        if self.kernel == PRECOMPUTED or self.approximate:
            raise ValueError("return_std needs an exact model (rank=None) with a named kernel")
        if self.dipoles is not None:
            raise ValueError("return_std is not available for a model trained on gradients")
        with team(threads) as count:
            if "_posterior" not in vars(self):
                n = len(self.centres)
                require_memory(
                    (16.0 if self.extended else 8.0) * n * n, f"return_std on {n} points"
                )
                self._posterior = _core.Posterior(
                    self.kernel,
                    self.scales,
                    self.centres,
                    self.weights,
                    self.intercept,
                    self.sigma,
                    self.lam,
                    self.extended,
                    count,
                )
            deviation: Floats = np.sqrt(self._posterior.variance(z, count)) * self.amplitudes
        return deviation

    @cached_property
    def _array_expansion(self) -> "ArrayExpansion":
        from .._engines.array_model import ArrayExpansion

        return ArrayExpansion(
            self.backend,
            self.kernel,
            self.scales,
            self.centres,
            self.sigma,
            self.coefficients[0],
            self.intercepts[0],
        )
