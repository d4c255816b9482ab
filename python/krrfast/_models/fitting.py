"""Fits one model in the cheapest precision that is accurate, or explains why none is."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_choice, as_rows, as_scalar
from .._base.errors import NumericalError
from .._problem.kernels import PRECOMPUTED, as_symmetric
from .._problem.samples import Samples
from .._runtime.memory import memory_budget
from .._runtime.threads import team
from .gradients import fit_gradients
from .model import Model

if TYPE_CHECKING:
    from .._engines.array_model import ArrayFit

PRECISIONS = ("auto", "double")
# Coefficients this far below the typical one are zero for all purposes.
MOST_UNEVEN = 1e6


def median_sigma(samples: Samples, threads: int | None) -> float:
    """The median distance between distinct points, or 1 if there is no such thing."""
    if samples.precomputed:
        return 1.0
    with team(threads) as count:
        median = _core.median_distance(samples.kernel, samples.scales, samples.x, count)
    samples.require_length_scale(median)
    return median or 1.0


@dataclass(frozen=True)
class _Fitter:
    samples: Samples
    sigma: float
    rank: int
    may_extend: bool
    threads: int | None

    def attempt(self, lam: float, extended: bool) -> tuple[_core.Fit, bool]:
        """The fit, and whether it is in double-double."""
        s = self.samples
        if s.gradients is not None:  # This solver chooses its own precision.
            joint = fit_gradients(s, self.sigma, lam, self.may_extend, self.threads)
            return joint, joint.extended
        n, features = s.x.shape
        memory = memory_budget(32.0 * n * (n + features + 6 * s.labels.shape[1]))
        data = (s.kernel, s.scales, s.x, s.labels, s.weights, s.intercept)
        with team(self.threads) as count:
            return _core.fit(*data, self.sigma, lam, extended, self.rank, memory, count), extended

    def accurate(self, lam: float) -> tuple[_core.Fit, bool]:
        fit, extended = self.attempt(lam, False)
        if self.may_extend and self.samples.gradients is None and not self.float64_suffices(fit):
            fit, extended = self.attempt(lam, True)
        if not fit.strain <= _core.STRAIN_LIMIT:
            _explain_failure(self, lam)
        return fit, extended

    def float64_suffices(self, fit: "_core.Fit | ArrayFit") -> bool:
        """Whether rounding is small beside the errors that the model will make.

        The strain compares it with the typical leave-one-out residual, which is proportional to α.
        Where α is uneven, most points are predicted far better, so its lower quartile counts.
        """
        if not fit.strain <= _core.STRAIN_LIMIT:
            return False
        if self.rank or not self.may_extend or fit.strain * MOST_UNEVEN <= _core.STRAIN_LIMIT:
            return True
        alpha = np.abs(fit.coefficients[0])
        quartile = np.partition(alpha, len(alpha) // 4, axis=0)[len(alpha) // 4]
        typical = np.sqrt(np.mean(alpha * alpha, axis=0))
        return bool(np.all(fit.strain * typical <= _core.STRAIN_LIMIT * quartile))


def _explain_failure(fitter: _Fitter, lam: float) -> NoReturn:
    """Finds a λ that works by trying it, starting where rounding errors should allow one."""
    s = fitter.samples
    epsilon = 2.0**-104 if fitter.may_extend else 2.0**-53
    floor = epsilon * len(s.x) * s.lam_unit / _core.STRAIN_LIMIT
    exponent = math.floor(math.log10(max(floor / 10, lam))) + 1
    step = 1
    while not fitter.attempt(10.0**exponent, fitter.may_extend)[0].strain <= _core.STRAIN_LIMIT:
        exponent, step = exponent + step, min(step + 1, 3)
        if exponent > 300:
            raise NumericalError("the fit overflows at every lam: rescale the data")

    cause = "K + lam I is too close to singular for an accurate result"
    if s.precomputed:
        cause = "K + lam I is not positive definite, or too close to singular"
    _, first, inverse = np.unique(s.x + 0.0, axis=0, return_index=True, return_inverse=True)
    if (repeats := np.flatnonzero(first[inverse.ravel()] != np.arange(len(s.x)))).size:
        rows = s.kept[[first[inverse.ravel()[repeats[0]]], repeats[0]]]
        cause += (
            f" (rows {rows[0]} and {rows[1]} are the same; repeated rows in all: {repeats.size})"
        )
    remedy = "" if fitter.may_extend else ", and precision='auto' reaches further"
    raise NumericalError(f"{cause} at lam={lam:g}. lam={10.0**exponent:g} works{remedy}")


def _may_extend(precision: str) -> bool:
    return as_choice(precision, "precision", PRECISIONS) == "auto"


def fit_model(
    s: Samples,
    sigma: float,
    lam: float,
    *,
    rank: int,
    precision: str,
    backend: str,
    threads: int | None,
) -> Model:
    """``rank`` is zero for the exact model. An array back end hands a doubtful fit to the core."""
    if rank and s.gradients is not None:
        raise ValueError("rank cannot be combined with gradients: leave it at None")
    fitter = _Fitter(s, sigma, rank, _may_extend(precision), threads)
    fit: _core.Fit | ArrayFit | None = None
    if backend != "native" and not rank and s.gradients is None:
        from .._engines import array_model

        fit, extended = array_model.fit(backend, s, sigma, lam, threads), False
    if fit is None or not fitter.float64_suffices(fit):
        fit, extended = fitter.accurate(lam)

    n, centres = len(s.x), fit.centres
    per_point = 1 if s.gradients is None else 1 + s.x.shape[1]
    variances = [energy / (n * per_point) for energy in fit.energies]
    constant = -0.5 * (fit.log_det + n * math.log(2 * math.pi * math.e))
    likelihoods = [constant - 0.5 * n * math.log(v) if v else math.inf for v in variances]
    return Model(
        kernel=s.kernel,
        scales=s.scales,
        sigma=sigma,
        lam=lam,
        intercept=s.intercept,
        n_given=s.n_given,
        support=s.kept[centres],
        centres=np.zeros((n, 1)) if s.precomputed else s.x.take(centres, axis=0),
        weights=s.weights[centres],
        coefficients=fit.coefficients,
        intercepts=fit.intercepts,
        extended=extended,
        approximate=bool(rank),
        backend="native" if isinstance(fit, _core.Fit) else backend,
        method=fit.method,
        iterations=fit.iterations,
        amplitudes=np.sqrt(variances),
        log_likelihoods=np.array(likelihoods),
        dipoles=fit.dipoles if isinstance(fit, _core.GradientFit) else None,
    )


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
    fit, _ = _Fitter(samples, 1.0, 0, _may_extend(precision), threads).accurate(lam)
    return np.array(fit.coefficients[0].reshape(np.shape(y)))
