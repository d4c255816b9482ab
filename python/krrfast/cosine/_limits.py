"""What Δf tends to at the edges of the landscape."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, as_count, as_grid, as_scalar
from ._grid import as_size, training_points

BENCHMARK_ERROR = 0.5 + math.sin(2) / 4
"""Δf₀, the error of predicting zero, and the limit for σ → 0 and for λ → ∞."""

# Its plateau is about 1e-230 high, and needs a λ far below any that is accepted.
_MAX_DEGREE = 50


def comb_limit(n_train: int, sigmas: ArrayLike, lams: ArrayLike) -> Floats:
    """Δf to first order in σ, for σ well below the spacing. Indexed [sigma, lam]."""
    squares = np.trapezoid(np.cos(training_points(n_train)) ** 2)
    height = 1 / (1 + as_grid(lams, "lams", allow_zero=True))
    slope = math.sqrt(math.pi) * squares * height * (2 * math.sqrt(2) - height)
    return BENCHMARK_ERROR - np.outer(as_grid(sigmas, "sigmas"), slope)


def large_lam_limit(n_train: int, sigmas: ArrayLike, lams: ArrayLike) -> Floats:
    """Δf to first order in 1/λ, for λ well above N. Indexed [sigma, lam]."""
    x = training_points(n_train)
    nodes, weights = np.polynomial.legendre.leggauss(48)
    gains = []
    for sigma in as_grid(sigmas, "sigmas"):
        # Beyond nine σ, a Gaussian is below rounding.
        left, right = np.minimum(x, 9 * sigma), np.minimum(1 - x, 9 * sigma)
        half = (left + right) / 2
        offsets = np.outer(half, nodes + 1) - left[:, None]
        integrand = np.cos(x[:, None] + offsets) * np.exp(-0.5 * (offsets / sigma) ** 2)
        gains.append(2 * (half * np.cos(x)) @ integrand @ weights)
    return BENCHMARK_ERROR - np.outer(gains, 1 / as_grid(lams, "lams"))


def large_sigma_limit(n_train: int, lams: ArrayLike) -> Floats:
    """Δf for σ → ∞ at each λ (0 means λ → 0): that of the constant Σ fⱼ / (N + λ)."""
    x = training_points(n_train)
    constant = np.cos(x).sum() / (len(x) + as_grid(lams, "lams", allow_zero=True))
    limit: Floats = BENCHMARK_ERROR - constant * (2 * math.sin(1) - constant)
    return limit


@dataclass(frozen=True)
class Plateau:
    """Well inside ``start`` < σ < ``end``, the model has this degree and Δf is ``height``."""

    degree: int
    height: float
    start: float
    end: float


def plateaus(n_train: int, lam: float) -> list[Plateau]:
    """The plateaus that reach above σ = 1, from the constant's downwards."""
    found: list[Plateau] = []
    for degree in range(as_size(n_train)):
        if (end := plateau_edge(n_train, degree, lam)) <= 1:
            break
        start = plateau_edge(n_train, degree + 1, lam) if degree + 1 < n_train else 0.0
        # No σ takes the constant away, so a large λ shrinks it and nothing else does.
        height = plateau_height(n_train, degree) if degree else large_sigma_limit(n_train, lam)[0]
        found.append(Plateau(degree, float(height), max(start, 1.0), end))
    return found


def plateau_edge(n_train: int, degree: int, lam: float) -> float:
    """The σ at which λ halves the model's term of this degree. It is infinite for degree 0."""
    n = as_size(n_train)
    p, lam = as_count(degree, "degree", minimum=0, maximum=n - 1), as_scalar(lam, "lam")
    if p == 0:
        return math.inf
    log_norm = math.fsum(math.log(_norm_ratio(k, n) / k) for k in range(1, p + 1))
    return math.exp((log_norm + math.log(n / lam)) / (2 * p))


def plateau_height(n_train: int, degree: int) -> float:
    """Δf of the least-squares polynomial of this degree through the training points."""
    import mpmath

    n = as_size(n_train)
    size = as_count(degree, "degree", minimum=0, maximum=min(n - 1, _MAX_DEGREE)) + 1
    mp = mpmath.MPContext()
    # The height falls as 1 / (p! 4^p)², and powers of x lose five bits for each degree.
    mp.prec = 80 + 2 * (math.factorial(size) * 64**size).bit_length()
    labels = [mp.cos(mp.mpf(j) / (n - 1)) for j in range(n)]
    means = [mp.fdot(labels, [j**p for j in range(n)]) / (n * (n - 1) ** p) for p in range(size)]
    # The fit c is summed over the points' orthogonal polynomials q. Both are in powers of x.
    c = before = np.full(size, mp.zero)
    q, norm = np.array([mp.one, *c[1:]]), mp.one
    for k in range(size):
        ratio = _norm_ratio(mp.mpf(k), n)
        norm *= ratio or 1
        c = c + q * (mp.fdot(q, means) / norm)
        before, q = q, np.array([mp.zero, *q[:-1]]) - q / 2 - before * ratio

    # The integrals of x^p exp(ix), by parts.
    integrals = [(mp.expj(1) - 1) / 1j]
    for p in range(1, size):
        integrals.append((mp.expj(1) - p * integrals[-1]) / 1j)
    square = mp.fsum(term / (p + 1) for p, term in enumerate(np.convolve(c, c)))
    return float(mp.mpf(1) / 2 + mp.sin(2) / 4 - 2 * mp.fdot(c, integrals).real + square)


def _norm_ratio(k: float, n: int) -> float:
    """hₖ / hₖ₋₁, where hₖ is the mean square of the points' monic orthogonal polynomial."""
    return k * k * (n * n - k * k) / (4 * (4 * k * k - 1) * (n - 1) ** 2)
