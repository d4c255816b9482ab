"""The plain float64 algorithm, in the array API standard.

With S the diagonal of root weights it solves (S K S + λ) β = S y, and α = S β. Rounding errors are
estimated as in the C++ core: docs/accuracy.md has the method.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats
from .array_kernels import EPSILON, ArraySpace
from .shims import Array, Shim

PROBES = 4


@dataclass(frozen=True)
class Solution:
    """For one λ. The columns are the outputs, then the probes."""

    coefficients: Array
    intercepts: Array
    strain: float
    strain_bound: float  # what the strain would be for a singular kernel
    noise: float  # a prediction's rounding error is about noise × (unit + what the probes predict)
    unit: float
    log_det: float
    residuals: Array | None  # of leave-one-out


def uses_eigh(shim: Shim, n_lams: int, leave_one_out: bool) -> bool:
    return n_lams * (3 if leave_one_out else 1) > shim.choleskys_per_eigh


def _inverses(
    shim: Shim, system: Array, rhs: Array, lams: Floats, diagonals: bool
) -> Iterator[tuple[Array, Array | None, float] | None]:
    """For each λ: (system + λ)⁻¹ rhs, that inverse's diagonal, and the log determinant."""
    xp = shim.xp
    if uses_eigh(shim, len(lams), diagonals):
        values, vectors = xp.linalg.eigh(system)
        rotated = vectors.T @ rhs
        shifted = values[:, None] + xp.asarray(lams)
        scaled = xp.reshape(rotated[:, None, :] / shifted[:, :, None], (rhs.shape[0], -1))
        solved = xp.reshape(vectors @ scaled, (*shifted.shape, -1))
        diagonal = (vectors * vectors) @ (1 / shifted) if diagonals else None
        for k in range(len(lams)):
            part = None if diagonal is None else diagonal[:, k]
            yield (solved[:, k, :], part, math.nan) if float(shifted[0, k]) > 0 else None
        return
    for lam in lams:
        factor = shim.cholesky(system, float(lam))
        if factor is None:
            yield None
            continue
        solved = shim.solve_triangular(factor, shim.solve_triangular(factor, rhs, False), True)
        diagonal = None
        if diagonals:
            diagonal = xp.sum(
                shim.solve_triangular(factor, xp.eye(rhs.shape[0]), False) ** 2, axis=0
            )
        yield solved, diagonal, 2 * float(xp.sum(xp.log(xp.linalg.diagonal(factor))))


def solve(
    space: ArraySpace,
    distances: Array,
    labels: Array,
    weights: Array,
    sigma: float,
    lams: Floats,
    *,
    intercept: bool,
    leave_one_out: bool = False,
) -> list[Solution | None]:
    """One solution for each λ, or None where K + λ is not positive definite."""
    shim, xp = space.shim, space.shim.xp
    n, outputs = labels.shape
    roots = xp.sqrt(weights)[:, None]
    system = space.values(distances, sigma)
    magnitudes = xp.sqrt(xp.abs(xp.linalg.diagonal(system)))[:, None]
    system *= roots
    system *= roots.T
    scales, level = roots * magnitudes, space.entry_error(sigma) + 0.1 * EPSILON * math.sqrt(n)
    if uses_eigh(shim, len(lams), leave_one_out):  # which mixes the rows, and so their errors
        scales, level = xp.max(scales) * xp.ones_like(scales), level + EPSILON * math.sqrt(n)
    unit = max(float(xp.max(magnitudes)), 1e-150)
    heaviest = float(xp.max(scales))
    label_noise = EPSILON * float(xp.max(xp.abs(labels))) / unit
    mean = xp.sum(weights[:, None] * labels, axis=0) / xp.sum(weights) * intercept
    probes = xp.asarray(np.random.default_rng(0).standard_normal((n, PROBES)))
    rhs = xp.concat([roots * (labels - mean), scales * probes, roots], axis=1)
    offsets = xp.concat([mean, xp.zeros(PROBES)])

    def conclude(lam: float, solved: Array, diagonal: Array | None, log_det: float) -> Solution:
        norms = shim.to_host(xp.linalg.vector_norm(scales * solved, axis=0))
        strain = level * math.sqrt(np.mean(norms[outputs:-1] ** 2))
        beta, ones, size = solved[:, :-1], solved[:, -1:], norms[:outputs].max()
        b, cancellation = xp.zeros_like(offsets), 1.0
        if intercept:
            energy = xp.sum(roots * ones)
            b = xp.sum(roots * beta, axis=0) / energy
            beta = beta - ones * b
            size += float(xp.max(xp.abs(b[:outputs]))) * norms[-1]
            if diagonal is not None:
                full, diagonal = diagonal, diagonal - ones[:, 0] ** 2 / energy
                cancellation = float(xp.max(full / xp.abs(diagonal)))
        return Solution(
            coefficients=roots * beta,
            intercepts=b + offsets,
            strain=max(strain, level * cancellation) if strain >= 0 else math.inf,
            strain_bound=level * math.sqrt(n) * heaviest**2 / lam if lam else math.inf,
            noise=level * size + label_noise * cancellation,
            unit=unit,
            log_det=log_det - float(xp.sum(xp.log(weights))),
            residuals=None if diagonal is None else beta / (roots * diagonal[:, None]),
        )

    inverses = _inverses(shim, system, rhs, lams, leave_one_out)
    return [
        found and conclude(float(lam), *found) for lam, found in zip(lams, inverses, strict=True)
    ]
