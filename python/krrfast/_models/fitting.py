"""Fits one model, or explains why none is accurate."""

import copy
import math
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_choice, as_rows, as_scalar
from .._base.errors import NumericalError
from .._engines.array_model import ArrayFit, array_fit
from .._engines.task import BACKENDS, CORE_BACKENDS, Stage, Status, may_extend
from .._problem.kernels import PRECOMPUTED, as_symmetric
from .._problem.regions import first_equals, median_distance
from .._problem.samples import Samples, SetSamples
from .._runtime.memory import memory_budget
from .._runtime.threads import team
from .intervals import spare_rows
from .model import Model, log_likelihoods
from .set_model import make_model

# A model keeps its Cholesky factor for deviations and updates, if it is no larger than this.
# Most models are never asked for either, and a larger factor is made again when one is.
MOST_KEPT_BYTES = 2**28


def median_sigma(samples: Samples, threads: int | None) -> float:
    """The median distance between distinct points, or 1 if there is no such thing."""
    if samples.precomputed:
        return 1.0
    median = median_distance(samples.kernel, samples.scales, samples.x, threads)
    samples.require_length_scale(median)
    return median or 1.0


@dataclass
class Fitter:
    samples: Samples
    sigma: float
    rank: int
    extend: bool
    blas: bool
    threads: int | None
    earlier: Model | None = None

    def attempt(self, lam: float) -> _core.Fit:
        earlier = self.earlier if self.earlier and self.earlier.lam == lam else None
        start = (earlier.factors if earlier else None, earlier is not None)
        options = (self.sigma, lam, self.extend, self.rank, *start, memory_budget)
        with team(self.threads, blas=self.blas) as count:
            return _core.fit(self.samples.to_core(), *options, count, self.blas)

    def accurate(self, lam: float, after: _core.Fit | None = None) -> _core.Fit:
        """``after`` is an attempt in float64 that failed. More precision does not mend a stall."""
        fit = after if after and after.status == Status.STALLED else self.attempt(lam)
        if fit.status == Status.STALLED:
            raise NumericalError(
                "conjugate gradients did not converge, and the kernel matrix does not fit in "
                "memory. Raise lam or sigma, allow more memory, or set rank= for an approximation"
            )
        return fit if fit.status == Status.SOLVED else self._explain_failure(lam)

    def _explain_failure(self, lam: float) -> NoReturn:
        """Finds a λ that works by trying it, starting where rounding errors should allow one."""
        s = self.samples
        floor = _core.least_lambda(len(s.x), self.extend) * s.lam_unit
        exponent, step = math.floor(math.log10(max(floor, lam))) + 1, 1
        while self.attempt(10.0**exponent).status != Status.SOLVED:
            exponent, step = exponent + step, min(step + 1, 3)
            if exponent > 300:
                raise NumericalError("the fit overflows at every lam: rescale the data")

        cause = "K + lam I is too close to singular for an accurate result"
        if s.precomputed:
            cause = "K + lam I is not positive definite, or too close to singular"
        first = first_equals(s.x)
        if (repeats := np.flatnonzero(first != np.arange(len(s.x)))).size:
            a, b = s.kept[[first[repeats[0]], repeats[0]]]
            cause += f" (rows {a} and {b} are the same; repeated rows in all: {repeats.size})"
        remedy = "" if self.extend else ", and precision='auto' reaches further"
        raise NumericalError(f"{cause} at lam={lam:g}. lam={10.0**exponent:g} works{remedy}")


def fit_model(
    s: Samples,
    sigma: float,
    lam: float,
    *,
    rank: int | None = None,
    precision: str = "auto",
    backend: str = "native",
    threads: int | None = None,
    earlier: Model | None = None,
) -> Model:
    """An array back end leaves a doubtful fit to the core, as it does gradients, sets and ``rank``.

    ``earlier`` is a model with the same settings on the first rows, whose factor is extended.
    """
    fitter = Fitter(
        s, sigma, s.as_rank(rank), may_extend(precision), backend == "blas", threads, earlier
    )
    fit: _core.Fit | ArrayFit | None = None
    if as_choice(backend, "backend", BACKENDS) not in CORE_BACKENDS:
        if not fitter.rank and not s.needs_core and not earlier:
            fit = array_fit(backend, s, sigma, lam, fitter.extend, threads)
        backend = backend if fit else "native"
    fit = fit or fitter.accurate(lam)

    n, centres, coefficients, dipoles = len(s.x), fit.centres, fit.coefficients, None
    if s.gradients is not None:
        rows = coefficients.reshape(2, n, s.width, -1)
        coefficients, dipoles = rows[:, :, 0].copy(), rows[:, :, 1:].mT.copy().reshape(2, n, -1)
    amplitudes = [math.sqrt(energy / (n * s.width)) for energy in fit.energies]
    own = s.subset(spare_rows(n, fitter.rank)) if fitter.rank else s
    names = ("labels", "gradients", "x", "weights", "kept")[: 5 if fitter.rank else 2]
    extra = {"compositions": s.seen._asdict()} if isinstance(s, SetSamples) else {}
    model = make_model(
        kernel=s.kernel,
        scales=s.scales,
        sigma=sigma,
        lam=lam,
        intercept=s.intercept,
        n_given=s.n_given,
        support=s.kept[centres],
        centres=np.zeros((n, 1)) if s.precomputed else s.x.take(centres, axis=0),
        weights=s.weights[centres],
        coefficients=coefficients,
        intercepts=fit.intercepts if s.intercept else np.zeros((2, 1, len(amplitudes))),
        extended=fit.stage >= Stage.REFINED,
        approximate=bool(fitter.rank),
        backend=backend,
        method=fit.method,
        iterations=fit.iterations,
        amplitudes=np.array(amplitudes),
        log_likelihoods=log_likelihoods(amplitudes, fit.log_det, n * s.width),
        dipoles=dipoles,
        warps=s.warp.rates if s.warp else None,
        ranges=s.warp.ranges if s.warp else None,
        training={name: copy.copy(getattr(own, name)) for name in names},
        **extra,
    )
    if isinstance(fit, _core.Fit) and not extra and len(pivots := fit.pivots):
        terms = {"coefficients": fit.pivot_coefficients, "tolerance": fit.pivot_tolerance}
        model.skeleton = {"rows": pivots, **terms}
    if isinstance(fit, _core.Fit) and model.is_process:
        kept = fit.kept
        vars(model)["factors"] = kept if earlier or kept.bytes <= MOST_KEPT_BYTES else None
    return model


def solve_ridge(
    K: ArrayLike, y: ArrayLike, lam: float, *, precision: str = "auto", threads: int | None = None
) -> Floats:
    """(K + lam I)⁻¹ y for a symmetric ``K``, in the shape of ``y``: (n,) or (n, outputs).

    ``K`` is left unchanged. An ill-conditioned system is solved in double-double and rounded,
    unless ``precision="double"``. Raises `NumericalError`, naming a ``lam`` that works, if
    K + lam I is not positive definite or is too close to singular.
    """
    lam = as_scalar(lam, "lam", allow_zero=True)
    matrix = as_symmetric(as_rows(K, "K"), "K", threads)
    n = len(matrix)
    samples = Samples(
        PRECOMPUTED, None, matrix, as_rows(y, "y", n), np.ones(n), False, np.arange(n), n
    )
    fit = Fitter(samples, 1.0, 0, may_extend(precision), False, threads).accurate(lam)
    return np.array(fit.coefficients[0].reshape(np.shape(y)))
