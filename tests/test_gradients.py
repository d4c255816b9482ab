"""Training on gradients, against the system written out."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from written_out import exact_fit, exact_kernel, exact_process, plain_process

import krrfast as kf

SMOOTH = ["gaussian", "matern32", "matern52", "cauchy"]


def wave(X):
    """A function of every feature, and its gradient."""
    k = np.cos(np.arange(X.shape[1])) + 0.5
    return np.sin(X @ k) + (X**2).sum(axis=1), np.cos(X @ k)[:, None] * k + 2 * X


def cloud(n, d, seed=0, decay=1.0):
    """Points whose spread falls by ``decay`` from one oblique direction to the next."""
    rotation = np.linalg.qr(np.random.default_rng(d).normal(size=(d, d)))[0]
    return np.random.default_rng(seed).uniform(-1, 1, (n, d)) * decay ** np.arange(d) @ rotation


def assert_keeps_promise(X, Z, w=None, **options):
    """Rounding moves the predictions by under 1% of the exact model's error."""
    y, G = wave(X)
    model = kf.KernelRidge(**options).fit(X, y, w, gradients=G)
    exact = exact_fit(X, y, G, Z, w=w, **options)
    for found, wanted, truth in zip(
        (model.predict(Z), model.gradient(Z)), exact, wave(Z), strict=True
    ):
        assert np.linalg.norm(found - wanted) <= 0.01 * np.linalg.norm(wanted - truth)
    return model


@pytest.mark.parametrize("kernel", SMOOTH)
@pytest.mark.parametrize(("n", "d"), [(1, 3), (9, 1), (11, 3), (4, 9)])
def test_equals_the_written_out_system_on_and_off_the_span(kernel, n, d):
    random = np.random.default_rng(n)
    X, y, G = cloud(n, d), random.normal(size=n), random.normal(size=(n, d))
    Z, w = np.vstack([cloud(3, d, seed=1), X[:1]]), 10 ** random.uniform(-2, 2, n)
    options = {"kernel": kernel, "sigma": 0.8, "lam": 1e-3}
    extras = {"feature_scales": random.uniform(0.5, 3, d), "fit_intercept": True}
    for chosen, weights in ((options, None), (options | extras, w)):
        model = kf.KernelRidge(**chosen).fit(X, y, weights, gradients=G)
        values, gradients = exact_fit(X, y, G, Z, w=weights, **chosen)
        assert_allclose(model.predict(Z), values, atol=1e-9)
        assert_allclose(model.gradient(Z), gradients, atol=1e-9)


@pytest.mark.parametrize("lam", [1e-8, 1e-11, 1e-13, 1e-16, 1e-22])
@pytest.mark.parametrize(("kernel", "sigma"), [("gaussian", 3), ("gaussian", 300), ("cauchy", 9)])
def test_promise_holds_in_every_precision(kernel, sigma, lam):
    model = assert_keeps_promise(cloud(20, 2), cloud(8, 2, 1), kernel=kernel, sigma=sigma, lam=lam)
    assert model.extended_ == (lam < 1e-12) or lam == 1e-11


@pytest.mark.parametrize("lam", [1e-9, 3e-13, 1e-18])
def test_promise_holds_where_weak_directions_are_iterated(lam):
    X, Z = cloud(40, 6, decay=0.003), cloud(6, 6, seed=1, decay=0.003)
    model = assert_keeps_promise(X, Z, kernel="gaussian", sigma=2.0, lam=lam, fit_intercept=True)
    assert model.extended_ or lam == 1e-9


def test_many_directions_equal_the_dense_float64_system():
    X, Z, sigma, lam = cloud(60, 30, decay=0.6), cloud(20, 30, seed=1), 1.5, 1e-5
    y, G = wave(X)

    def covariances(left):
        gap = (left[:, None] - X) / sigma**2
        block = np.empty((len(left), len(X), 31, 31))
        block[..., 0, 0], block[..., 0, 1:], block[..., 1:, 0] = 1, gap, -gap
        block[..., 1:, 1:] = np.eye(30) / sigma**2 - gap[..., None] * gap[..., None, :]
        block *= np.exp(-(gap**2).sum(axis=2) * sigma**2 / 2)[..., None, None]
        return block.transpose(0, 2, 1, 3).reshape(len(left) * 31, -1)

    solution = np.linalg.solve(covariances(X) + lam * np.eye(60 * 31), np.c_[y, G].ravel())
    one, two = (
        kf.KernelRidge(sigma=sigma, lam=lam, threads=k).fit(X, y, gradients=G) for k in (1, 2)
    )
    assert one.method_ == "iterative"
    found = np.c_[one.predict(Z), one.gradient(Z)]
    assert_allclose(found.ravel(), covariances(Z) @ solution, atol=1e-7)
    assert_allclose(one.amplitude_**2, np.c_[y, G].ravel() @ solution / solution.size, rtol=1e-7)
    assert_array_equal(one.predict(Z), two.predict(Z))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    n=st.integers(2, 12),
    d=st.integers(1, 4),
    kernel=st.sampled_from(SMOOTH),
    log_sigma=st.floats(-1, 3),
    log_lam=st.floats(-18, 0),
    decay=st.sampled_from([1, 0.1, 1e-4]),
    intercept=st.booleans(),
)
def test_promise_holds_for_any_problem(n, d, kernel, log_sigma, log_lam, decay, intercept):
    assert_keeps_promise(
        cloud(n, d, n, decay),
        cloud(5, d, 99, decay),
        w=np.geomspace(0.01, 100, n),
        kernel=kernel,
        sigma=10**log_sigma,
        lam=10**log_lam,
        fit_intercept=intercept,
    )


def test_clusters_far_from_each_other_and_from_the_origin():
    near, Z = cloud(8, 2), cloud(5, 2, seed=1)
    y, G = wave(near)
    options = {"kernel": "matern32", "sigma": 2.0, "lam": 1e-9}
    X, y, G = np.vstack([near, near + 1e9]), np.tile(y, 2), np.tile(G, (2, 1))
    model = kf.KernelRidge(**options).fit(X, y, gradients=G)
    assert_allclose(model.predict(Z + 1e9), exact_fit(X, y, G, Z + 1e9, **options)[0], atol=1e-5)


def test_more_centres_and_queries_than_one_tile_holds():
    X, Z = cloud(250, 2), 0.8 * cloud(2100, 2, seed=1)
    y, G = wave(X)
    model = kf.KernelRidge(sigma=1.0, lam=1e-9).fit(X, y, gradients=G)
    assert_allclose(model.predict(Z), wave(Z)[0], atol=1e-5)
    assert_allclose(model.gradient(Z), wave(Z)[1], atol=1e-4)


def test_outputs_are_separate_fits_and_zero_weight_drops_a_row():
    random = np.random.default_rng(0)
    X, Z = cloud(40, 25, decay=0.3), cloud(5, 25, seed=1)
    y, G, w = random.normal(size=(40, 11)), random.normal(size=(40, 11, 25)), np.arange(40.0)
    y[:, 3] = G[:, 3] = 0
    model = kf.KernelRidge(sigma=1.0, lam=1e-2, fit_intercept=True).fit(X, y, w, gradients=G)
    for o in (0, 3, 10):
        single = kf.KernelRidge(sigma=1.0, lam=1e-2, fit_intercept=True)
        single.fit(X[1:], y[1:, o], w[1:], gradients=G[1:, o])
        assert_allclose(model.predict(Z)[:, o], single.predict(Z), atol=1e-7)
        assert_allclose(model.gradient(Z)[:, o], single.gradient(Z), atol=1e-7)


def test_interpolates_without_regularisation():
    x = np.linspace(0, 3, 6)
    model = kf.KernelRidge(sigma=0.7, lam=0).fit(x[:, None], np.sin(x), gradients=np.cos(x))
    assert_allclose(model.predict(x[:, None]), np.sin(x), atol=1e-12)
    assert_allclose(model.gradient(x[:, None])[:, 0], np.cos(x), atol=1e-12)


@pytest.mark.parametrize("lam", [1e-6, 1e-18])
def test_survives_pickle_and_save(tmp_path, lam):
    X, Z = cloud(20, 2), cloud(5, 2, seed=1)
    model = kf.KernelRidge(sigma=5.0, lam=lam).fit(X, wave(X)[0], gradients=wave(X)[1])
    model.save(tmp_path / "model.krr")
    for copy in (pickle.loads(pickle.dumps(model)), kf.load(tmp_path / "model.krr")):
        assert_array_equal(copy.predict(Z), model.predict(Z))
        assert_array_equal(copy.gradient(Z), model.gradient(Z))


@pytest.mark.parametrize(("precision", "lam"), [("double", 1e-15), ("auto", 1e-40), ("auto", 0)])
def test_failure_names_a_lam_that_works(precision, lam):
    X = cloud(30, 2)
    y, G = wave(X)
    model = kf.KernelRidge(sigma=1e4, lam=lam, precision=precision)
    with pytest.raises(kf.NumericalError) as failure:
        model.fit(X, y, gradients=G)
    model.set_params(lam=float(re.search(r"lam=(\S+) works", str(failure.value))[1]))
    assert np.isfinite(model.fit(X, y, gradients=G).predict(X)).all()


@pytest.mark.parametrize(
    ("options", "gradients", "message"),
    [
        ({"kernel": "laplacian"}, np.ones((3, 3)), "smooth kernel"),
        ({"kernel": "exponential"}, np.ones((3, 3)), "smooth kernel"),
        ({"kernel": "precomputed"}, np.ones((3, 3)), "smooth kernel"),
        ({"rank": 2}, np.ones((3, 3)), "rank cannot"),
        ({}, np.ones((3, 2)), r"\(3, 3\), not \(3, 2\)"),
        ({}, np.diag([1, np.nan, 1]), "gradients must be finite.*row 1"),
    ],
)
def test_refuses_bad_input(options, gradients, message):
    with pytest.raises(ValueError, match=message):
        kf.KernelRidge(**options).fit(np.eye(3), np.ones(3), gradients=gradients)


@pytest.mark.parametrize(
    ("n", "d", "decay", "lam", "method"),
    [
        (9, 2, 1, 1e-4, "cholesky"),
        (4, 7, 1, 1e-4, "cholesky"),
        (18, 2, 1, 1e-18, "cholesky"),
        (60, 30, 0.6, 1e-5, "iterative"),
    ],
)
@pytest.mark.parametrize("intercept", [False, True])
def test_deviation_and_likelihood_equal_the_written_out_process(
    n, d, decay, lam, method, intercept
):
    points, random = np.vstack([cloud(n, d, 0, decay), cloud(3, d, 1)]), np.random.default_rng(n)
    w, scales = random.uniform(0.5, 2, n), random.uniform(0.8, 1.3, d)
    y, G = wave(points[:n])
    options = {"sigma": 1.5, "lam": lam, "feature_scales": scales, "fit_intercept": intercept}
    model = kf.KernelRidge(**options).fit(points[:n], y, w, gradients=G)
    assert model.method_ == method
    size, noise = n * (d + 1), lam / np.outer(w, np.r_[1, scales**2]).ravel()
    if method == "cholesky":
        covariance, log_det, solve = exact_process(
            exact_kernel(points, "gaussian", 1.5, scales), noise, d + 1, intercept
        )
    else:
        covariance, log_det, solve = plain_process(points, 1.5 * scales, noise, intercept)
    labels = np.c_[y - model.intercept_, G].ravel()
    variance = solve(labels) / size
    likelihood = -0.5 * (log_det + size * np.log(2 * np.pi * np.e * variance))
    assert model.log_marginal_likelihood_ == pytest.approx(likelihood, rel=1e-6)
    deviation, whole = (
        model.predict(points[n:], **{key: True})[1] for key in ("return_std", "return_cov")
    )
    assert_allclose(deviation**2, variance * np.diag(covariance), rtol=1e-5)
    assert_allclose(whole, variance * covariance, atol=1e-6 * whole.max())


@pytest.mark.parametrize("n", [300, 5000])
def test_refuses_what_does_not_fit_in_memory(monkeypatch, n):
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.02")
    X = cloud(n, 10)
    with pytest.raises(MemoryError, match=f"gradients at {n} points needs"):
        kf.KernelRidge(sigma=30.0, lam=1e-10).fit(X, wave(X)[0], gradients=wave(X)[1])
