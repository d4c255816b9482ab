"""Independent truth: kernel ridge regression in 400-bit arithmetic, and plainly in NumPy."""

import numpy as np
from flint import arb, arb_mat, ctx

KERNELS = ["gaussian", "laplacian", "exponential", "matern32", "matern52", "cauchy"]
METRICS = ["mse", "rmse", "mae", "max"]
ctx.prec = 400

to_arb = np.vectorize(arb, otypes=[object])


def columns(a):
    return np.reshape(a, (len(a), -1))


def kernel_of_distance(kernel, r, exp):
    """``r`` is the distance in the kernel's own norm, divided by σ."""
    if kernel.startswith("matern"):
        order = 3 if kernel == "matern32" else 5
        s = (order * r * r) ** 0.5
        return (1 + s + (s * s / 3 if order == 5 else 0)) * exp(-s)
    if kernel == "cauchy":
        return 1 / (1 + r * r)
    return exp(-r * r / 2) if kernel == "gaussian" else exp(-r)


def plain_kernel(X, Z, kernel="gaussian", sigma=1.0, feature_scales=None):
    steps = columns(X)[:, None] - columns(Z)[None]
    steps = steps / (1 if feature_scales is None else np.asarray(feature_scales))
    r = np.linalg.norm(steps, ord=1 if kernel == "laplacian" else 2, axis=2)
    return kernel_of_distance(kernel, r / sigma, np.exp)


def plain_predict(K, Kz, y, lam, weights=None, intercept=False):
    """Solves the bordered system, with rows of zero weight dropped."""
    weights = np.ones(len(K)) if weights is None else weights
    keep = weights > 0
    K, Kz, y, n = K[np.ix_(keep, keep)], Kz[:, keep], y[keep], keep.sum()
    A = K + np.diag(lam / weights[keep])
    if not intercept:
        return Kz @ np.linalg.solve(A, y)
    A = np.block([[A, np.ones((n, 1))], [np.ones((1, n)), np.zeros((1, 1))]])
    solution = np.linalg.solve(A, np.concatenate([y, 0 * y[:1]]))
    return Kz @ solution[:n] + solution[n]


def pooled(residuals, weights, metric):
    r = np.abs(columns(residuals))
    if metric == "max":
        return r[weights > 0].max()
    mean = np.average(np.mean(r if metric == "mae" else r * r, axis=1), weights=weights)
    return np.sqrt(mean) if metric == "rmse" else mean


def refit_errors(
    X,
    y,
    sigmas,
    lams,
    folds,
    *,
    kernel="gaussian",
    feature_scales=None,
    sample_weight=None,
    fit_intercept=False,
    metric="mse",
):
    """The landscape by one explicit refit for each fold and cell."""
    w = np.ones(len(X)) if sample_weight is None else sample_weight
    held = np.concatenate([test for _, test in folds])
    errors = np.empty((len(sigmas), len(lams)))
    for i, sigma in enumerate(sigmas):
        K = plain_kernel(X, X, kernel, sigma, feature_scales)
        for j, lam in enumerate(lams):
            predictions = [
                plain_predict(K[np.ix_(a, a)], K[np.ix_(b, a)], y[a], lam, w[a], fit_intercept)
                for a, b in folds
            ]
            errors[i, j] = pooled(np.concatenate(predictions) - y[held], w[held], metric)
    return errors


def leave_one_out_folds(n):
    return [(np.delete(np.arange(n), i), np.array([i])) for i in range(n)]


class Exact:
    """The first ``n`` of ``points`` train, and the others are predicted."""

    def __init__(self, points, n, kernel="gaussian", feature_scales=None):
        x = to_arb(columns(points))
        if feature_scales is not None:
            x = x / to_arb(feature_scales)
        if kernel == "laplacian":
            self.distances = np.abs(x[:, None] - x[None, :n]).sum(axis=2)
        else:
            gram = np.array((arb_mat(x.tolist()) * arb_mat(x[:n].T.tolist())).tolist())
            norms = (x * x).sum(axis=1)
            root = np.vectorize(lambda v: abs(v.mid()).sqrt().mid(), otypes=[object])
            self.distances = root(norms[:, None] + norms[None, :n] - 2 * gram)
        self.n, self.kernel, self.sigma = n, kernel, None

    def matrix(self, sigma):
        def value(d):
            return kernel_of_distance(self.kernel, d / sigma, arb.exp).mid() if d > 0 else arb(1)

        if sigma != self.sigma:
            self.sigma, self.K = sigma, np.vectorize(value, otypes=[object])(self.distances)
        return self.K

    def residuals(self, labels, sigma, lam, weights=None, intercept=False, groups=None):
        """At the other points; or, if there are none, of leaving each point or group out."""
        n, K, y = self.n, self.matrix(sigma), to_arb(columns(labels))
        size = n + intercept
        A, rhs = np.full((size, size), arb(1)), np.full((size, y.shape[1]), arb(0))
        A[-1, -1], A[:n, :n], rhs[:n] = arb(0), K[:n], y[:n]
        A[range(n), range(n)] += arb(lam) / to_arb(np.ones(n) if weights is None else weights[:n])
        if len(K) == n:
            rhs = np.hstack([rhs, np.eye(size, dtype=int).astype(object)])
        solved = arb_mat(A.tolist()).solve(arb_mat(rhs.tolist()), algorithm="approx")
        solved = np.array(solved.tolist())
        if len(K) == n:
            alpha, inverse = np.hsplit(solved, [y.shape[1]])
            for _, rows in () if groups is None else group_folds(groups):
                block = arb_mat(inverse[np.ix_(rows, rows)].tolist())
                alpha[rows] = block.solve(
                    arb_mat(alpha[rows].tolist()), algorithm="approx"
                ).tolist()
                inverse[rows, rows] = 1
            return (alpha / np.diagonal(inverse)[:, None])[:n].astype(float)
        return (K[n:] @ solved[:n] + (solved[n] if intercept else 0) - y[n:]).astype(float)


def exact_refits(K, labels, lam, weights, constant, folds):
    """Prediction less label at the held-out rows, by one refit for each fold of rows.

    ``K`` is in high precision. ``constant`` holds the unpenalised columns, of which there may be
    none.
    """
    y, u, residuals = to_arb(columns(labels)), constant.astype(object), []
    for train, test in folds:
        A = K[np.ix_(train, train)] + np.diag(arb(lam) / to_arb(weights[train]))
        A = np.block([[A, u[train]], [u[train].T, np.zeros((u.shape[1],) * 2)]])
        rhs = np.vstack([y[train], np.zeros((u.shape[1], y.shape[1]))])
        solved = arb_mat(A.tolist()).solve(arb_mat(rhs.tolist()), algorithm="approx")
        cross = arb_mat(np.hstack([K[np.ix_(test, train)], u[test]]).tolist())
        residuals.append((np.array((cross * solved).tolist()) - y[test]).astype(float))
    return np.concatenate(residuals)


def group_folds(groups):
    return [(np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in np.unique(groups)]


def promise_used(found, exact, labels, metric="mse"):
    """The share of the accuracy promise that each cell takes. Up to 1 keeps it."""
    found, exact = np.asarray(found), np.asarray(exact)
    in_units = np.sqrt if metric == "mse" else np.abs
    absolute = np.abs(in_units(found) - in_units(exact)) / (1e-14 * np.sqrt(np.mean(labels**2)))
    return np.fmin(np.abs(found - exact) / np.maximum(0.01 * exact, 1e-300), absolute)


def smooth_problem(rng, n, features=3, outputs=None, noise=0.0):
    X = rng.uniform(-1, 1, (n, features))
    y = np.sin(2 * X @ rng.normal(size=(features, outputs or 1)) / np.sqrt(features)) + 0.5
    y += noise * rng.normal(size=y.shape)
    return X, y if outputs else y[:, 0]
