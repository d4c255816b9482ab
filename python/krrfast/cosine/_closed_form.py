"""Δf = Δf₀ − 2 αᵀb + αᵀGα in arbitrary precision."""

import math
from typing import Any

import numpy as np

from .._base.checks import as_count, as_scalar
from ._grid import as_size

_MAX_DIGITS = 10_000
_GUARD_BITS = 32


def closed_form(n_train: int, sigma: float, lam: float, *, digits: int = 15) -> Any:
    """Δf as an ``mpmath.mpf`` with ``digits`` correct digits, for the exact values of σ and λ.

    The sum cancels catastrophically, so the working precision is raised until two evaluations
    agree. The time grows as N², from some tens of milliseconds at N = 33.
    """
    import mpmath

    n = as_size(n_train)
    sigma, lam = as_scalar(sigma, "sigma"), as_scalar(lam, "lam", allow_zero=True)
    wanted = math.ceil(math.log2(10) * as_count(digits, "digits", maximum=_MAX_DIGITS)) + 4
    mp = mpmath.MPContext()  # The caller's own precision stays as it is.
    mp.prec = working_bits(n, sigma, lam) + wanted
    while True:
        rough = _evaluate(mp, n, mp.mpf(sigma), mp.mpf(lam))
        mp.prec += _GUARD_BITS
        value = _evaluate(mp, n, mp.mpf(sigma), mp.mpf(lam))
        if abs(value - rough) < mp.ldexp(value, -wanted):
            return mpmath.mpf(value, prec=wanted + _GUARD_BITS)
        mp.prec *= 2


def working_bits(n: int, sigma: float, lam: float) -> int:
    """About how many bits cancel: the square of the condition number."""
    # The last pivot of K is Π (1 − exp(−k / s²)), with s the width in units of the spacing.
    pivot_bits = -np.log2(-np.expm1(-np.arange(1, n) / (sigma * (n - 1)) ** 2)).sum()
    condition_bits = min(pivot_bits + 2 * n, -math.log2(lam) if lam else math.inf)
    return math.ceil(2 * max(condition_bits, 0) + 2 * math.log2(n)) + _GUARD_BITS


def _evaluate(mp: Any, n: int, sigma: Any, lam: Any) -> Any:
    """K and G are functions of i − j and i + j, so O(N) special functions are enough."""
    x = [mp.mpf(j) / (n - 1) for j in range(n)]
    overlaps = [mp.exp(-((d / (2 * sigma)) ** 2)) for d in x]
    kernel = [1 + lam, *(value**2 for value in overlaps[1:])]
    alpha = _solve_toeplitz(mp, kernel, [mp.cos(d) for d in x])

    # b at a point joins the integrals to its left and to its right.
    sides = _side_by_erf(mp, x, sigma) if sigma < 1 else _side_by_series(mp, n, sigma)
    b = [
        (mp.expj(d) * (right + left.conjugate())).real
        for d, left, right in zip(x, sides, reversed(sides), strict=True)
    ]

    erfs = [mp.erf(m / (2 * sigma * (n - 1))) for m in range(2 * n - 1)]
    inside = [left + right for left, right in zip(erfs, reversed(erfs), strict=True)]
    quadratic = (sigma * mp.sqrt(mp.pi) / 2) * mp.fsum(
        (2 if d else 1)
        * overlaps[d]
        * mp.fdot((alpha[j] * alpha[j + d], inside[2 * j + d]) for j in range(n - d))
        for d in range(n)
    )
    return mp.mpf(1) / 2 + mp.sin(2) / 4 - 2 * mp.fdot(alpha, b) + quadratic


def _side_by_erf(mp: Any, x: list[Any], sigma: Any) -> list[Any]:
    """∫₀ᵈ exp(iu − u² / 2σ²) du for each d in ``x``, which starts at 0."""
    erfs = [mp.erf(mp.mpc(d, -(sigma**2)) / (sigma * mp.sqrt(2))) for d in x]
    factor = sigma * mp.sqrt(mp.pi / 2) * mp.exp(-(sigma**2) / 2)
    return [factor * (value - erfs[0]) for value in erfs]


def _side_by_series(mp: Any, n: int, sigma: Any) -> list[Any]:
    """The same in fixed point, for wide kernels, where mpmath's complex erf can take seconds."""
    # The integrand's Taylor coefficients are iᵏ rₖ, with (k + 1) rₖ₊₁ = rₖ + rₖ₋₁ / σ².
    numerator, denominator = float(sigma).as_integer_ratio()
    r = [1 << mp.prec] * 2
    while r[-1] or r[-2]:
        r.append((r[-1] + r[-2] * denominator**2 // numerator**2) // len(r))
    terms = [value // k for k, value in enumerate(r, start=1)]
    sides = []
    for j in range(n):
        real = imag = 0
        for term in reversed(terms):
            real, imag = term - imag * j // (n - 1), real * j // (n - 1)
        sides.append(mp.mpc(real, imag) * j / ((n - 1) << mp.prec))
    return sides


def _solve_toeplitz(mp: Any, row: list[Any], rhs: list[Any]) -> list[Any]:
    """Levinson's recursion. ``last`` solves a leading block for ``pivot`` times its last axis."""
    last, pivot = [mp.one], row[0]
    solution = [rhs[0] / pivot]
    for k in range(1, len(row)):
        reflection = mp.fdot(row[1 : k + 1], last) / pivot
        last = [0, *last]
        last = [a - reflection * b for a, b in zip(last, reversed(last), strict=True)]
        pivot *= 1 - reflection**2
        step = (rhs[k] - mp.fdot(row[k:0:-1], solution)) / pivot
        solution = [a + step * b for a, b in zip([*solution, 0], last, strict=True)]
    return solution
