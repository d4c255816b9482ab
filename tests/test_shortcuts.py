"""Where the matrix fits, an iteration that is quicker gives the model of a dense solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import plain_kernel, smooth_problem
from scipy.linalg import cho_factor, cho_solve, solve_triangular

import krrfast as kf
from krrfast import _core

N = 3001
# The portable build multiplies through the BLAS, and so has no float32 factor.
ITERATIVE = "cholesky" if _core.isa == "portable" else "iterative"


def dense(X, y, Z, kernel, sigma, lam, weights=1):
    K = kf.kernel_matrix(X, kernel=kernel, sigma=sigma).T
    K[np.diag_indices(len(X))] += lam / weights
    factor = cho_factor(K, lower=True, overwrite_a=True, check_finite=False)
    cross = plain_kernel(Z, X, kernel, sigma)
    return cross @ cho_solve(factor, y), cross, factor


@pytest.mark.parametrize(
    ("kernel", "features", "sigma", "lam", "outputs", "method"),
    [
        ("gaussian", 3, 2, 1e-2, 1, "iterative"),  # by pivots
        ("gaussian", 12, 4, 1e-3, 1, ITERATIVE),  # in float32, with the kernel computed again
        ("laplacian", 60, 60, 1e-12, 9, ITERATIVE),  # with it stored
        ("matern52", 4, 6, 1e-7, 1, "cholesky"),
    ],
)
def test_the_quickest_way_gives_the_dense_model(rng, kernel, features, sigma, lam, outputs, method):
    X = rng.normal(size=(N + 50, features))
    y = np.sin(X @ rng.normal(size=(features, outputs)) / features**0.5) * 1e30
    weights = rng.uniform(0.5, 2, N) * 1e40
    model = kf.KernelRidge(kernel=kernel, sigma=sigma, lam=lam * 1e40).fit(X[:N], y[:N], weights)
    assert model.method_ == method
    expected = dense(X[:N], y[:N], X[N:], kernel, sigma, lam * 1e40, weights)[0]
    assert np.abs(model.predict(X[N:]) - expected).max() < 1e-4 * np.std(expected - y[N:])


def test_deviations_and_the_likelihood_are_computed_when_asked_for(rng):
    X, y = smooth_problem(rng, N + 20, 15, noise=0.1)
    model = kf.KernelRidge(sigma=3, lam=1e-2).fit(X[:N], y[:N])
    assert model.method_ == ITERATIVE
    other = kf.KernelRidge(sigma=3, lam=1e-2, threads=3).fit(X[:N], y[:N])
    assert_array_equal(other.dual_coef_, model.dual_coef_)

    _, cross, factor = dense(X[:N], y[:N], X[N:], "gaussian", 3, 1e-2)
    amplitude = np.sqrt(y[:N] @ cho_solve(factor, y[:N]) / N)
    variances = 1 - np.sum(cross * cho_solve(factor, cross.T).T, axis=1)
    assert_allclose(model.predict(X[N:], return_std=True)[1], amplitude * variances**0.5, 1e-7)
    likelihood = (
        -N / 2 * np.log(2 * np.pi * np.e * amplitude**2) - np.log(factor[0].diagonal()).sum()
    )
    assert model.log_marginal_likelihood_ == pytest.approx(likelihood, rel=1e-8)


def test_near_copies_that_a_sample_misses_do_no_harm(rng):
    X, y = smooth_problem(rng, N, 25, noise=0.1)
    X[:30] = X[30:60] + np.logspace(-5, -2, 30)[:, None] * rng.normal(size=(30, 25))
    model = kf.KernelRidge(sigma=3, lam=1e-8).fit(X, y)
    assert_allclose(
        model.predict(X[:99] + 0.1), dense(X, y, X[:99] + 0.1, "gaussian", 3, 1e-8)[0], atol=1e-4
    )


@pytest.mark.parametrize(("n", "clusters"), [(437, 1), (1013, 4), (1757, 1)])
def test_a_factor_in_fixed_point_still_preconditions(rng, n, clusters):
    X = rng.normal(size=(n, 8)) + 50 * (np.arange(n) * clusters // n)[:, None]
    A = kf.kernel_matrix(X, sigma=5) + 1e-3 * np.eye(n)
    single, fixed = (np.tril(_core.rough_cholesky(A, least, 2)) for least in (0, 1e-3))
    assert_array_equal(np.tril(_core.rough_cholesky(A, 1e-3, 1)), fixed)
    assert not np.array_equal(fixed, single)
    whitened = solve_triangular(fixed.astype(float), np.linalg.cholesky(A), lower=True)
    assert_allclose(np.linalg.eigvalsh(whitened @ whitened.T), 1, atol=0.25)


def test_a_sweep_iterates_too(rng):
    X, y = smooth_problem(rng, N + 100, 15, noise=0.1)
    scan = kf.sweep(X[:N], y[:N], [3], [1e-2], test=(X[N:], y[N:]))
    assert scan.method.item() == ITERATIVE
    expected = dense(X[:N], y[:N], X[N:], "gaussian", 3, 1e-2)[0]
    assert scan.best.error == pytest.approx(np.mean((expected - y[N:]) ** 2), rel=1e-6)


@pytest.mark.parametrize("lam", [1e-3, 1e-16])
def test_a_low_rank_model_predicts_from_its_pivots(rng, tmp_path, lam):
    X = rng.uniform(-1, 1, (1500, 1))
    y = np.c_[np.sin(3 * X), X**2] + lam**0.5 * rng.normal(size=(1500, 2))
    model = kf.KernelRidge(sigma=0.7, lam=lam, fit_intercept=True).fit(
        X, y, rng.uniform(1, 2, 1500)
    )
    assert (model.method_, model.extended_) == ("lowrank", lam < 1e-10)
    Z = np.linspace(-6, 6, 601)[:, None]
    quick = model.predict(Z)
    alone = model.model_._pivots.predict(Z, 1, False)
    assert_array_equal(quick[abs(Z[:, 0]) < 1], alone[abs(Z[:, 0]) < 1])
    assert np.isnan(alone[abs(Z[:, 0]) > 2]).all()
    model.save(tmp_path / "model")
    assert_array_equal(kf.load(tmp_path / "model").predict(Z), quick)
    model.model_.skeleton = None
    assert_allclose(quick, model.predict(Z), rtol=0, atol=1e-5 * lam**0.5 + 1e-15)
