"""Regression on values and gradients with the whole system written out, in 500-bit arithmetic.

Derivatives of the kernel are central differences, so no formula is shared with the core.
"""

import functools
from itertools import product

import numpy as np
from flint import arb, arb_mat, ctx

STEP = 2.0**-140


def _kernel(name, s):
    if name == "gaussian":
        return (-s / 2).exp()
    if name == "cauchy":
        return 1 / (1 + s)
    r = (s.mid() * (3 if name == "matern32" else 5)).sqrt()
    return (1 + r + (r * r / 3 if name == "matern52" else 0)) * (-r).exp()


def _covariances(name, sigma, X, Z, scales):
    """Between the value and each partial derivative at the rows of X and at those of Z."""
    left, right = (tuple(map(tuple, points.tolist())) for points in (X, Z))
    return arb_mat(_covariances_once(name, sigma, left, right, tuple(scales)))


@functools.lru_cache(4)  # Tests try one λ after another on the same points.
def _covariances_once(name, sigma, left, right, scales):
    h, width, unit = arb(STEP), len(scales) + 1, arb(sigma) ** 2
    stencils = [[(0, arb(1))]] + [[(1, 1 / (2 * h)), (-1, -1 / (2 * h))]] * (width - 1)
    terms = [
        (a, b, 2 * h * p, 2 * h * q, h * h * ((p - q) ** 2 if a == b else p * p + q * q), u * w)
        for a, b in np.ndindex(width, width)
        for p, u in stencils[a]
        for q, w in stencils[b]
    ]
    matrix = np.full((len(left), width, len(right), width), arb(0))
    for (i, x), (j, z) in product(*(enumerate(_scaled(k, scales)) for k in (left, right))):
        gap = [arb(0)] + [(p - q).mid() for p, q in zip(x, z, strict=True)]
        square, block = sum(g * g for g in gap), matrix[i, :, j]
        for a, b, p, q, moved, weight in terms:
            block[a, b] += weight * _kernel(name, (square + p * gap[a] - q * gap[b] + moved) / unit)
    return arb_mat(matrix.reshape(len(left) * width, -1).tolist()).mid()


def _scaled(points, scales):
    return [[(arb(v) / s).mid() for v, s in zip(row, scales, strict=True)] for row in points]


def exact_kernel(X, kernel, sigma, feature_scales=None):
    """Between all the values and derivatives, point by point, in the features' own units."""
    scales = [1.0] * X.shape[1] if feature_scales is None else list(feature_scales)
    with ctx.workprec(500):
        units = np.array([arb(s) for s in [1.0, *scales]] * len(X))
        return np.array(_covariances(kernel, sigma, X, X, scales).tolist()) / np.outer(units, units)


def exact_fit(X, y, G, Z, *, kernel, sigma, lam, feature_scales=None, fit_intercept=False, w=None):
    """The values and gradients at Z of the model for one output."""
    n, width = len(X), X.shape[1] + 1
    scales = [1.0] * (width - 1) if feature_scales is None else list(feature_scales)
    weights = np.ones(n) if w is None else w
    with ctx.workprec(500):
        system = _covariances(kernel, sigma, X, X, scales)
        sides = arb_mat(n * width, 2)
        for i, a in np.ndindex(n, width):
            row = i * width + a
            system[row, row] += arb(lam) / weights[i]
            sides[row, 0] = arb(G[i, a - 1]) * scales[a - 1] if a else y[i]
            sides[row, 1] = int(a == 0)
        solved = system.solve(sides, algorithm="approx")
        sums = [sum(solved[i * width, k] for i in range(n)) for k in (0, 1)]
        intercept = sums[0] / sums[1] if fit_intercept else arb(0)
        out = _covariances(kernel, sigma, Z, X, scales) * (solved * arb_mat([[1], [-intercept]]))
        values = [float(out[i * width, 0] + intercept) for i in range(len(Z))]
        table = np.array([float(entry) for entry in out.entries()]).reshape(len(Z), width)
    return np.array(values), table[:, 1:] / scales


def _process(K, noise, width, intercept, inverse, log_det):
    """The covariance of the values after the training rows, the log determinant, and y^T H y."""
    size = len(noise)
    A, cross = K[:size, :size] + np.diag(noise), K[size::width, :size]
    H, u = inverse(A), (np.arange(size) % width == 0) * 1
    solved = cross @ H
    covariance = K[size::width, size::width] - solved @ cross.T
    if intercept:
        covariance = covariance + np.outer(*[1 - solved @ u] * 2) / (u @ H @ u)
    return covariance.astype(float), float(log_det(A)), lambda y: float(y @ H @ y)


def exact_process(K, noise, width, intercept):
    def inverse(A):
        return np.array(arb_mat(A.tolist()).inv().tolist())

    return _process(K, noise, width, intercept, inverse, lambda A: arb_mat(A.tolist()).det().log())


def plain_process(points, lengths, noise, intercept):
    """For the Gaussian kernel, in float64."""
    gap, width = (points[:, None] - points) / lengths**2, len(lengths) + 1
    block = np.empty((len(points), len(points), width, width))
    block[..., 0, 0], block[..., 0, 1:], block[..., 1:, 0] = 1, gap, -gap
    block[..., 1:, 1:] = np.diag(lengths**-2.0) - gap[..., None] * gap[..., None, :]
    block *= np.exp(-((gap * lengths) ** 2).sum(axis=2) / 2)[..., None, None]
    K = block.transpose(0, 2, 1, 3).reshape(len(points) * width, -1)
    return _process(K, noise, width, intercept, np.linalg.inv, lambda A: np.linalg.slogdet(A)[1])
