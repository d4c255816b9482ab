"""What an expert would write with NumPy and SciPy, for each job of jobs.py."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from jobs import Case
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

import krrfast as kf


def distances(a: Any, b: Any, kernel: str) -> Any:
    if kernel == "laplacian":
        return cdist(a, b, "cityblock")
    d = a @ b.T
    d *= -2
    d += np.einsum("ij,ij->i", a, a)[:, None]
    d += np.einsum("ij,ij->i", b, b)
    np.maximum(d, 0, out=d)
    return d if kernel in ("gaussian", "cauchy") else np.sqrt(d, out=d)


def values(d: Any, kernel: str, sigma: float) -> Any:
    if kernel == "cauchy":
        return 1 / (1 + d / sigma**2)
    rate = {"gaussian": 0.5 / sigma, "matern32": 3**0.5, "matern52": 5**0.5}.get(kernel, 1) / sigma
    r = d * -rate
    if kernel.startswith("matern"):
        return (1 - r + (r * r / 3 if kernel == "matern52" else 0)) * np.exp(r)
    return np.exp(r, out=r)


def matrix(a: Any, b: Any, c: Case) -> Any:
    return values(distances(a, b, c.kernel), c.kernel, c.sigma)


def factor(K: Any, lam: float) -> Any:
    """Destroys K."""
    K.flat[:: len(K) + 1] += lam
    return linalg.cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)


def coefficients(K: Any, y: Any, lams: Any, loo: bool, always_eigh: bool) -> tuple[Any, Any]:
    """α of shape (n, λ, outputs), and for leave-one-out the diagonals of the inverses."""
    if always_eigh or len(lams) > (6 if loo else 12):
        # NumPy and SciPy each bundle an OpenBLAS. Taking turns, their threads would spin against
        # each other, so this is NumPy's like the products around it.
        w, Q = np.linalg.eigh(K)
        inverse = 1 / (w[:, None] + lams)
        alpha = Q @ (inverse[:, :, None] * (Q.T @ y)[:, None]).reshape(len(y), -1)
        return alpha.reshape(len(y), len(lams), -1), (Q * Q) @ inverse if loo else None
    alphas, diagonals = [], []
    for lam in lams:
        L = factor(K.copy(), lam)
        alphas.append(linalg.cho_solve((L, True), y, check_finite=False))
        if loo:
            inverse = linalg.lapack.dtrtri(L, lower=True, overwrite_c=True)[0]
            diagonals.append(np.einsum("ij,ij->j", inverse, inverse))
    return np.stack(alphas, axis=1), np.transpose(diagonals)


def _splits(c: Case, order: Any) -> Iterator[tuple[Any, Any, Any, Any, Any, Any]]:
    """Training distances, labels and weights, then the same for the held-out points."""
    y, w = c.y.reshape(len(c.y), -1), np.ones(len(c.y)) if c.weights is None else c.weights
    if c.cv is None:
        X, yz = c.X[order], c.yz.reshape(len(c.Z), -1)
        yield (
            distances(X, X, c.kernel),
            y[order],
            w[order],
            distances(c.Z, X, c.kernel),
            yz,
            np.ones(len(yz)),
        )
        return
    D = distances(c.X, c.X, c.kernel)
    if c.cv == "loo":
        yield D, y, w, None, y, w
        return
    for train, test in KFold(c.cv, shuffle=True, random_state=0).split(y):
        yield D[np.ix_(train, train)], y[train], w[train], D[np.ix_(test, train)], y[test], w[test]


def _landscape(c: Case, order: Any, always_eigh: bool) -> Any:
    sums, total = np.zeros((len(c.sigmas), len(c.lams))), 0.0
    for D, y, w, Dz, yz, wz in _splits(c, order):
        root = np.sqrt(w)[:, None]
        total += wz.sum()
        for i, sigma in enumerate(c.sigmas):
            K = values(D, c.kernel, sigma)
            if c.weights is not None:
                K *= root * root.T
            beta, diagonals = coefficients(K, root * y, np.asarray(c.lams), Dz is None, always_eigh)
            if Dz is None:
                residuals = beta / (root * diagonals)[:, :, None]
            else:
                predictions = values(Dz, c.kernel, sigma) @ (root * beta.reshape(len(y), -1))
                residuals = predictions.reshape(len(yz), len(c.lams), -1) - yz[:, None]
            sums[i] += wz @ np.mean(residuals**2, axis=2)
    return sums / total


def sweep(c: Case, always_eigh: bool = False) -> Any:
    """Distances once; one eigh for each σ and fold, or a Cholesky for each of a few λ."""
    if c.sizes is None:
        return lambda: _landscape(c, slice(None), always_eigh)
    order = np.random.default_rng(0).permutation(len(c.X))
    return lambda: [_landscape(c, order[:size], always_eigh) for size in c.sizes]


def automatic(c: Case) -> Any:
    """Is given the grid that krrfast ends with, and sweeps it once."""
    scan = kf.sweep(c.X, c.y, kernel=c.kernel)
    run = sweep(replace(c, sigmas=scan.sigmas, lams=scan.lams, cv="loo"))
    return lambda: run().min()


def kernel(c: Case) -> Any:
    return lambda: matrix(c.X, c.X, c)[0].copy()


def solve(c: Case) -> Any:
    K = matrix(c.X, c.X, c)
    return lambda: linalg.cho_solve((factor(K.copy(), c.lam), True), c.y, check_finite=False)


def fit(c: Case) -> Any:
    shift = c.lam if c.weights is None else c.lam / c.weights
    return lambda: linalg.cho_solve(
        (factor(matrix(c.X, c.X, c), shift), True), c.y, check_finite=False
    )


def predict(c: Case) -> Any:
    alpha = fit(c)()
    blocks = np.array_split(c.Z, len(c.Z) // 256 + 1)  # which stay in cache
    return lambda: np.concatenate([matrix(block, c.X, c) @ alpha for block in blocks])


def deviation(c: Case) -> Any:
    def run() -> Any:
        L, Kz = factor(matrix(c.X, c.X, c), c.lam), matrix(c.Z, c.X, c)
        _ = Kz @ linalg.cho_solve((L, True), c.y, check_finite=False)
        v = linalg.solve_triangular(L, Kz.T, lower=True, overwrite_b=True, check_finite=False)
        return np.sqrt(1 - np.einsum("ij,ij->j", v, v))

    return run


def gradient(c: Case) -> Any:
    """For the Gaussian kernel."""
    alpha = fit(c)()
    moments = alpha[:, None] * np.c_[c.X, np.ones(len(alpha))]

    def run() -> Any:
        sums = matrix(c.Z, c.X, c) @ moments
        return (sums[:, :-1] - sums[:, -1:] * c.Z) / c.sigma**2

    return run
