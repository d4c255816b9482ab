"""The default model of many rows. Here a few thousand are made to count as many."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krrfast as kf
from krrfast._search.run import Search


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    for name, value in {
        "scale.LARGE_ROWS": 1000,
        "scout.LARGE_ROWS": 1000,
        "scale.FIRST_RANK": 40,
        "scout.MOST_ROWS": 500,
        "scale.MOST_ROWS": 300,
        "learner.MOST_ROWS": 300,
    }.items():
        monkeypatch.setattr(f"krrfast._search.{name}", value)


def problem(rng, features, noise, turns=2):
    X = rng.uniform(-1, 1, (3500, features))
    y = np.sin(turns * X.sum(axis=1) / features**0.5) + X[:, 0] ** 2 + noise * rng.normal(size=3500)
    return X[:1500], y[:1500], X[1500:], y[1500:]


def rmse(model, Z, yz):
    return np.sqrt(np.mean((model.predict(Z) - yz) ** 2))


def without_matrix(monkeypatch):
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(7 * 1500**2 / 2**30))


def whole_search(model, X, y, Z, yz):
    """The test error at the best cell of a wide leave-one-out sweep."""
    settings = {k: v for k, v in model.best_params_.items() if k not in ("sigma", "lam", "rank")}
    best = kf.sweep(X, y, [0.5, 1, 2], np.logspace(-8, 0, 9), **settings).best
    return rmse(kf.KernelRidge(sigma=best.sigma, lam=best.lam, **settings).fit(X, y), Z, yz)


def test_a_low_rank_stays_exact_without_the_matrix(rng, monkeypatch):
    X, y, Z, yz = problem(rng, 1, 0.1)
    without_matrix(monkeypatch)
    model = kf.KernelRidgeCV(kernel="gaussian", metric="rmse").fit(X, y)
    assert (model.method_, model.rank_) == ("lowrank", None)
    assert not np.isnan(model.held_out_predictions_).any()
    assert rmse(model, Z, yz) < 1.005 * whole_search(model, X, y, Z, yz)


def test_one_hold_out_serves_where_the_matrix_fits(rng):
    X, y, Z, yz = problem(rng, 5, 0.05)
    model = kf.KernelRidgeCV(metric="rmse").fit(X, y)
    assert model.rank_ is None
    assert np.isnan(model.held_out_predictions_).mean() == pytest.approx(0.9)
    assert rmse(model, Z, yz) < 1.03 * whole_search(model, X, y, Z, yz)
    assert model.error_ == pytest.approx(rmse(model, Z, yz), rel=0.2)


@pytest.mark.parametrize(("features", "noise"), [(3, 0.1), (3, 0)])
def test_an_approximation_stands_in_where_no_matrix_fits(
    rng, monkeypatch, tmp_path, features, noise
):
    X, y, Z, yz = problem(rng, features, noise)
    without_matrix(monkeypatch)
    model = kf.KernelRidgeCV(metric="rmse").fit(X, y)
    assert model.rank_ >= np.count_nonzero(model.dual_coef_) > 0
    assert rmse(model, Z, yz) < 1.05 * noise + 1e-4
    low, high = model.predict_interval(Z)
    assert 0.8 < np.mean((low <= yz) & (yz <= high)) < 0.98
    model.save(tmp_path / "model")
    twin = kf.KernelRidge(**kf.load(tmp_path / "model").best_params_).fit(X, y)
    assert_allclose(twin.predict(Z), model.predict(Z))


def test_an_iteration_is_kept_if_it_is_better(rng, monkeypatch):
    X, y, Z, yz = problem(rng, 8, 0.05, turns=4)
    without_matrix(monkeypatch)
    model = kf.KernelRidgeCV(kernel="exponential", metric="rmse").fit(X, y)
    assert (model.method_, model.rank_) == ("iterative", None)
    assert model.error_ == pytest.approx(rmse(model, Z, yz), rel=0.4)


def test_a_part_finds_the_start_of_an_untuned_model(rng, monkeypatch):
    monkeypatch.setitem(kf._search.scout.MANY_ROWS, False, 1000)
    monkeypatch.setattr("krrfast._models.selection.MOST_ROWS", 600)
    rows, run = [], Search.run_and_keep

    def counted(self, posed, start, *rest):
        rows.append((len(posed.samples.x), start is None and self.sigmas is None))
        return run(self, posed, start, *rest)

    monkeypatch.setattr(Search, "run_and_keep", counted)
    X, y, Z, yz = problem(rng, 2, 0.1)
    model = kf.KernelRidgeCV(kernel="gaussian", feature_scales=None).fit(X, y)
    assert [n for n, whole in rows if whole] == [300]
    assert rmse(model, Z, yz) < 0.104
