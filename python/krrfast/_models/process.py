"""The Gaussian process of unit amplitude that a model is the mean of."""

from .. import _core
from .._base.checks import Floats
from .._problem.samples import Samples
from .._runtime.memory import memory_budget, require_memory
from .._runtime.threads import team


class Process:
    """It factorises the kernel matrix, unless it is handed the factor, and keeps it.

    ``direct`` makes sure of ``log_det``, at any cost. The labels of the samples play no part.
    """

    def __init__(
        self,
        samples: Samples,
        sigma: float,
        lam: float,
        threads: int | None,
        *,
        kept: _core.KeptFactors | None = None,
        blas: bool = False,
        direct: bool = False,
    ) -> None:
        self._samples, self._blas = samples, blas
        with team(threads, blas=blas) as count:
            options = (direct, kept, memory_budget, count, blas)
            self._posterior = _core.Posterior(samples.to_core(), sigma, lam, *options)
        self.log_det = self._posterior.log_det

    def variance(self, z: Floats, threads: int | None, *, whole: bool = False) -> Floats:
        """At points that are warped already, without noise. ``whole`` asks for the covariance."""
        s = self._samples
        if whole:
            rows = len(z) + 4 * len(s.x) * s.width
            require_memory(8.0 * len(z) * rows, f"the covariance of {len(z)} points")
        queries, constant = s.queries(z)
        with team(threads, blas=self._blas) as count:
            return self._posterior.variance(queries, constant, whole, count, self._blas)
