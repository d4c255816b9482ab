"""Regression on values and gradients with the whole system written out, in 500-bit arithmetic.

Derivatives of the kernel are central differences, so no formula is shared with the core.
"""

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


def _covariances(name, sigma, left, right):
    """Between the value and each partial derivative at the left points and at the right ones."""
    h, width = arb(STEP), len(left[0]) + 1
    stencils = [[(0, arb(1))]] + [[(1, 1 / (2 * h)), (-1, -1 / (2 * h))]] * (width - 1)
    matrix = arb_mat(len(left) * width, len(right) * width)
    for i, x in enumerate(left):
        for j, z in enumerate(right):
            gap = [arb(0)] + [(p - q).mid() for p, q in zip(x, z, strict=True)]
            square = sum(g * g for g in gap)
            for a, b in np.ndindex(width, width):
                total = arb(0)
                for p, u in stencils[a]:
                    for q, w in stencils[b]:
                        moved = (p - q) ** 2 if a == b else p * p + q * q
                        s = square + 2 * h * (p * gap[a] - q * gap[b]) + h * h * moved
                        total += u * w * _kernel(name, s / arb(sigma) ** 2)
                matrix[i * width + a, j * width + b] = total.mid()
    return matrix


def _scaled(points, scales):
    return [[(arb(v) / s).mid() for v, s in zip(row, scales, strict=True)] for row in points]


def exact_kernel(X, kernel, sigma, feature_scales=None):
    """Between all the values and derivatives, point by point, in the features' own units."""
    scales = [1.0] * X.shape[1] if feature_scales is None else list(feature_scales)
    with ctx.workprec(500):
        x = _scaled(X, scales)
        units = np.array([arb(s) for s in [1.0, *scales]] * len(X))
        return np.array(_covariances(kernel, sigma, x, x).tolist()) / np.outer(units, units)


def exact_fit(X, y, G, Z, *, kernel, sigma, lam, feature_scales=None, fit_intercept=False, w=None):
    """The values and gradients at Z of the model for one output."""
    n, width = len(X), X.shape[1] + 1
    scales = [1.0] * (width - 1) if feature_scales is None else list(feature_scales)
    weights = np.ones(n) if w is None else w
    with ctx.workprec(500):
        x, z = _scaled(X, scales), _scaled(Z, scales)
        system = _covariances(kernel, sigma, x, x)
        sides = arb_mat(n * width, 2)
        for i, a in np.ndindex(n, width):
            row = i * width + a
            system[row, row] += arb(lam) / weights[i]
            sides[row, 0] = arb(G[i, a - 1]) * scales[a - 1] if a else y[i]
            sides[row, 1] = int(a == 0)
        solved = system.solve(sides, algorithm="approx")
        sums = [sum(solved[i * width, k] for i in range(n)) for k in (0, 1)]
        intercept = sums[0] / sums[1] if fit_intercept else arb(0)
        out = _covariances(kernel, sigma, z, x) * (solved * arb_mat([[1], [-intercept]]))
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
