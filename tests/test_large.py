"""Fits and sweeps whose kernel matrix does not fit in memory, and the Nyström approximation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import plain_kernel, smooth_problem

import krrfast as kf

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")


@pytest.fixture
def little_memory(monkeypatch):
    """Call it with n to leave room for most of an n × n matrix."""
    return lambda n: monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(0.9 * 8 * n * n / 2**30))


def compare_with_dense(little_memory, X, y, n, weights=None, **options):
    dense = kf.KernelRidge(**options).fit(X[:n], y[:n], weights)
    little_memory(n)
    model = kf.KernelRidge(**options).fit(X[:n], y[:n], weights)
    assert (dense.method_, model.method_) == ("cholesky", "iterative")
    error = np.sqrt(np.mean((dense.predict(X[n:]) - y[n:]) ** 2))
    assert np.abs(model.predict(X[n:]) - dense.predict(X[n:])).max() < 1e-3 * error
    return model


@pytest.mark.parametrize(
    ("kernel", "features", "lam", "noise"),
    [
        ("gaussian", 10, 1e-3, 0.1),
        ("gaussian", 5, 1e-6, 0),
        ("laplacian", 10, 1e-12, 0),
        ("matern52", 3, 1e-5, 0),
    ],
)
def test_conjugate_gradients_give_the_exact_model(rng, little_memory, kernel, features, lam, noise):
    X, y = smooth_problem(rng, 1400, features, outputs=2, noise=noise)
    model = compare_with_dense(
        little_memory,
        X,
        y,
        1200,
        rng.uniform(0.5, 2, 1200),
        kernel=kernel,
        lam=lam,
        fit_intercept=True,
    )
    with pytest.raises(MemoryError, match="return_std on 1200 points needs"):
        model.predict(X, return_std=True)


def test_labels_that_are_all_zero(rng, little_memory):
    little_memory(1000)
    X = rng.normal(size=(1000, 8))
    assert not kf.KernelRidge(lam=1e-2).fit(X, np.zeros(1000)).predict(X).any()


@pytest.mark.slow
@pytest.mark.parametrize(("lam", "noise"), [(1e-3, 0.1), (1e-3, 0), (1e-6, 0)])
def test_the_stopping_rule_at_ten_thousand_points(rng, little_memory, lam, noise):
    X = rng.normal(size=(12000, 10))
    y = np.sin(X.sum(axis=1) / 3) + noise * rng.normal(size=12000)
    compare_with_dense(little_memory, X, y, 10000, lam=lam)


def test_sweeps_go_on_without_the_matrix(rng, little_memory):
    X, y = smooth_problem(rng, 1500, 4, noise=0.01)
    grids = ([1, 100], [1e-4, 1e-2])
    dense = kf.sweep(X, y, *grids, cv=3), kf.learning_curve(X, y, [300, 1000], *grids, cv=3)
    little_memory(1000)
    scan = kf.sweep(X, y, *grids, cv=3)
    assert scan.method[:, 0].tolist() == ["iterative", "lowrank"]
    assert_allclose(scan.error, dense[0].error, rtol=1e-4)
    assert_allclose(
        kf.learning_curve(X, y, [300, 1000], *grids, cv=3).best_errors,
        dense[1].best_errors,
        rtol=1e-4,
    )


def test_what_cannot_be_done_is_refused_with_its_size(rng):
    X, y = smooth_problem(rng, 400_000, 8)
    with pytest.raises(MemoryError, match=r"leave-one-out .* needs 1\.19e\+03 GiB"):
        kf.sweep(X, y, [0.3], [1e-3])
    with pytest.raises(MemoryError, match=r"needs 1\.19e\+03 GiB"):
        kf.kernel_matrix(X)
    with pytest.raises(MemoryError, match="rank=300000 needs"):
        kf.KernelRidge(sigma=1, rank=300_000).fit(X, y)
    with pytest.raises(MemoryError, match="backend='numpy' on 400000 points needs"):
        kf.KernelRidge(sigma=1, backend="numpy").fit(X, y)


def test_failure_to_converge_says_what_to_change(rng, little_memory):
    X, y = smooth_problem(rng, 700, 2, noise=0.1)
    little_memory(500)
    with pytest.raises(kf.NumericalError, match=r"did not converge.*Raise lam"):
        kf.KernelRidge(sigma=0.1, lam=1e-11).fit(X, y)


def test_a_low_rank_fit_is_the_exact_model_everywhere(rng):
    X, y = smooth_problem(rng, 1500, 2, noise=0.01)
    model = kf.KernelRidge(sigma=1, lam=1e-4).fit(X, y)
    assert model.method_ == "lowrank"
    alpha = np.linalg.solve(plain_kernel(X, X) + 1e-4 * np.eye(1500), y)
    assert_allclose(model.predict(4 * X), plain_kernel(4 * X, X) @ alpha, atol=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_rank_gives_the_nystroem_model_on_its_centres(rng, intercept):
    X, y = smooth_problem(rng, 500, 6, noise=0.01)
    weights = rng.uniform(0.5, 2, 500)
    model = kf.KernelRidge(sigma=1, lam=1e-2, rank=70, fit_intercept=intercept).fit(X, y, weights)
    centres = X[model.dual_coef_ != 0]
    assert len(centres) == 70
    basis = np.c_[plain_kernel(X, centres), np.ones((500, int(intercept)))]
    penalty = np.pad(plain_kernel(centres, centres), (0, int(intercept)))
    solution = np.linalg.solve(basis.T * weights @ basis + 1e-2 * penalty, basis.T * weights @ y)
    assert_allclose(model.predict(X), basis @ solution, atol=1e-8)


def test_a_rank_above_the_number_of_points_is_exact(rng):
    X, y = smooth_problem(rng, 80)
    assert_allclose(
        kf.KernelRidge(rank=999).fit(X, y).predict(X + 0.1),
        kf.KernelRidge().fit(X, y).predict(X + 0.1),
        atol=1e-6,
    )


@pytest.mark.slow
@pytest.mark.parametrize("n", [17_000, 24_000])
def test_large_dense_fits_on_two_threads(rng, n):
    X, y = smooth_problem(rng, n, 20)
    model = kf.KernelRidge(sigma=2, lam=1e-3, threads=2).fit(X, y)
    assert_allclose(model.predict(X) + 1e-3 * model.dual_coef_, y, atol=1e-9)
    # Deviations need the float64 factor. At a training point, the variance is below λ.
    variances = (model.predict(X[:50], return_std=True)[1] / model.amplitude_) ** 2
    assert np.all((variances > 0) & (variances < 1e-3))


@pytest.mark.parametrize("kernel", ["matern52", "laplacian"])
def test_one_huge_label_does_not_stop_the_iteration_early(rng, little_memory, kernel):
    X = np.r_[rng.normal(size=(900, 3)), 0.3 * rng.normal(size=(50, 3))]
    y = np.sin(X.sum(axis=1))
    X[0], y[0] = 30, 1e6
    model = compare_with_dense(little_memory, X, y, 900, kernel=kernel, sigma=1.5, lam=1e-4)
    scan = kf.sweep(X[:900], y[:900], [1.5], [1e-4], kernel=kernel, test=(X[900:], y[900:]))
    assert scan.best.error == pytest.approx(np.mean((model.predict(X[900:]) - y[900:]) ** 2), 1e-3)


def test_cells_that_do_not_converge_are_flagged_without_a_retry(rng, little_memory):
    X, y = smooth_problem(rng, 750, 2, noise=0.1)
    little_memory(600)
    scan = kf.sweep(X[:700], y[:700], [0.1], [1e-11, 1], test=(X[700:], y[700:]))
    assert scan.reliable.tolist() == [[False, True]]
    assert not scan.extended.any()


def test_many_outputs_and_lams_are_done_in_parts(rng, monkeypatch):
    X, y = smooth_problem(rng, 150, outputs=200)
    whole = kf.sweep(X, y, [1], np.logspace(-6, 0, 40))
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.02")
    assert_allclose(kf.sweep(X, y, [1], whole.lams).error, whole.error, rtol=1e-6)


def test_a_sweep_with_a_rank_scores_the_approximation(rng):
    X, y = smooth_problem(rng, 600, 6, noise=0.01)
    model = kf.KernelRidge(sigma=1, lam=1e-2, rank=40).fit(X[:500], y[:500])
    scan = kf.sweep(X[:500], y[:500], [1], [1e-2], rank=40, test=(X[500:], y[500:]))
    assert scan.best.error == pytest.approx(np.mean((model.predict(X[500:]) - y[500:]) ** 2))

    centres = X[:500][model.dual_coef_ != 0]
    cross = plain_kernel(X[:500], centres)
    K = cross @ np.linalg.solve(plain_kernel(centres, centres), cross.T)
    tuned = kf.KernelRidgeCV(sigmas=[1], lams=[1e-2], rank=40).fit(X[:500], y[:500])
    expected = kf.sweep(K, y[:500], None, [1e-2], kernel="precomputed").best.error
    assert tuned.landscape_.best.error == pytest.approx(expected)
