"""Expected errors, intervals and extrapolation, and growing a data set."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import plain_kernel, plain_predict, smooth_problem
from test_tuning import bonds, rmse

import krrfast as kf
from krrfast import _core
from krrfast._problem.samples import as_samples

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
DATA = Path(__file__).parent / "data"


def covered(model, Z, yz, coverage=0.9):
    low, high = model.predict_interval(Z, coverage)
    return np.mean((low <= yz) & (yz <= high))


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_expected_error_and_the_intervals_hold_on_new_data(noise):
    ratios, shares = [], []
    for seed in range(8):
        X, y = smooth_problem(np.random.default_rng(seed), 1100, 4, noise=noise)
        model = kf.KernelRidgeCV(metric="rmse").fit(X[:100], y[:100])
        ratios.append(rmse(model, X[100:], y[100:]) / model.error_)
        shares.append([covered(model, X[100:], y[100:], c) for c in (0.5, 0.9, 0.999)])
        assert model.outside(X[100:]).mean() < 0.03
    assert 1 / 1.5 < np.median(ratios) < 1.5
    assert np.all(
        (np.mean(shares, axis=0) > [0.45, 0.87, 0.99])
        & (np.mean(shares, axis=0) <= [0.62, 0.95, 1])
    )


@pytest.mark.parametrize(
    ("estimator", "n", "megabytes"),
    [
        (kf.KernelRidge(lam=1e-2), 500, 0),
        (kf.KernelRidge(lam=1e-2, rank=30), 500, 0),
        (kf.KernelRidge(lam=1e-2, rank=30), 3000, 0),
        (kf.KernelRidge(lam=1e-1, kernel="matern32"), 1500, 12),
        (kf.KernelRidgeCV(cv=3), 500, 0),
        (kf.KernelRidgeCV(rank=30), 500, 0),
        (kf.KernelRidgeCV(kernel="matern32", sigmas=[2], lams=[0.1]), 1500, 10),
    ],
)
def test_every_model_has_intervals_and_saves_them(
    rng, tmp_path, monkeypatch, estimator, n, megabytes
):
    X, y = smooth_problem(rng, n + 2000, 5, outputs=2, noise=0.05)
    if megabytes:
        monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(megabytes / 1024))
    model = estimator.fit(X[:n], y[:n])
    assert (model.method_ == "iterative") == bool(megabytes)
    model.save(tmp_path / "model")
    assert 0.87 < covered(model, X[n:], y[n:]) < 0.95
    assert_array_equal(
        kf.load(tmp_path / "model").predict_interval(X[:9]), model.predict_interval(X[:9])
    )
    assert model.outside(np.r_[X[:1], 3 * X[:1] / np.abs(X[0])]).tolist() == [False, True]
    assert len(set(model.suggest(X[-99:], 5))) == 5


def test_intervals_for_a_precomputed_kernel_and_an_old_file(rng):
    X, y = smooth_problem(rng, 1300, noise=0.1)
    K = kf.kernel_matrix(X, X[:300])
    assert (
        0.87
        < covered(kf.KernelRidgeCV(kernel="precomputed").fit(K[:300], y[:300]), K[300:], y[300:])
        < 0.95
    )
    with pytest.raises(ValueError, match="KernelRidgeCV"):
        kf.KernelRidge(kernel="precomputed").fit(K[:300], y[:300]).predict_interval(K)
    from released import G, X, Y, Z

    old = kf.load(DATA / "format1/gradients.krr")
    new = kf.KernelRidge(**old.get_params()).fit(X, Y, gradients=G)
    assert_allclose(old.predict_interval(Z), new.predict_interval(Z), rtol=1e-6)
    for bad in (0, 1, "high"):
        with pytest.raises(ValueError, match="coverage must"):
            new.predict_interval(Z, bad)


def test_held_out_predictions_are_those_of_refits(rng):
    X, y = smooth_problem(rng, 30, noise=0.01)
    weights, folds = np.r_[0, np.ones(29)], [(np.arange(20), np.arange(20, 25))]
    model = kf.KernelRidgeCV().fit(X, y, weights)
    others = kf.KernelRidge(**model.best_params_).fit(X[1:-1], y[1:-1])
    assert np.isnan(model.held_out_predictions_[0])
    assert model.held_out_predictions_[-1] == pytest.approx(others.predict(X[-1:])[0], abs=1e-8)
    model = kf.KernelRidgeCV(cv=folds).fit(X, y)
    expected = kf.KernelRidge(**model.best_params_).fit(X[:20], y[:20]).predict(X[20:25])
    assert_allclose(model.held_out_predictions_, np.r_[[np.nan] * 20, expected, [np.nan] * 5])


def test_the_covariance_is_that_of_the_process(rng):
    X, y = smooth_problem(rng, 260, outputs=2)
    model = kf.KernelRidge(sigma=1, lam=1e-3).fit(X[:60], y[:60])
    K = plain_kernel(X, X)
    expected = K[60:, 60:] - plain_predict(K[:60, :60], K[60:, :60], K[:60, 60:], 1e-3)
    assert_allclose(
        model.predict(X[60:], return_cov=True)[1],
        expected[..., None] * model.amplitude_**2,
        atol=1e-10,
    )
    with pytest.raises(ValueError, match="not both"):
        model.predict(X, return_std=True, return_cov=True)


def test_a_scan_is_outside_beyond_its_ends_and_in_a_gap():
    table = pd.read_csv(DATA / "inputs/morse_scan.csv").to_numpy()
    model = kf.KernelRidgeCV().fit(table[:, :1], table[:, 1])
    assert model.outside([0.2, 1.3, 3, 4.9, 7, 10]).tolist() == [
        True,
        False,
        False,
        False,
        True,
        True,
    ]
    x = np.r_[np.linspace(0, 1, 30), np.linspace(5, 6, 30)][:, None]
    assert kf.KernelRidgeCV().fit(x, np.sin(9 * x[:, 0])).outside([0.51, 3]).tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize("row", [0, 17, 59])
@pytest.mark.parametrize("features", [1, 3])
def test_the_plot_names_a_wrong_label_first(rng, tmp_path, row, features):
    X, y = smooth_problem(rng, 60, features)
    y = y + 3
    y[row] *= 10
    names = [f"${k}^" for k in range(60)]
    frame = pd.DataFrame(X, names, [f"$_{k}^" for k in range(features)])
    kf.KernelRidgeCV().fit(frame, pd.Series(y, names, name="$E^^$")).save(tmp_path / "model")
    figure = kf.load(tmp_path / "model").plot()
    assert figure.axes[1].texts[0].get_text() == f"row {names[row]}"
    assert len(figure.axes[2].patches) == features
    if row == 0:
        figure.savefig(tmp_path / "plot.png", dpi=30)
    plt.close(figure)


def test_suggested_batches_beat_random_ones():
    gains = []
    for seed in range(6):
        X, y = smooth_problem(np.random.default_rng(seed), 2600, 4)
        model = kf.KernelRidgeCV().fit(X[:40], y[:40])
        chosen = 40 + model.suggest(X[40:2000], 30)
        errors = [
            rmse(kf.KernelRidge(**model.best_params_).fit(X[rows], y[rows]), X[2000:], y[2000:])
            for rows in (np.r_[:40, chosen], np.arange(70))
        ]
        gains.append(errors[1] / errors[0])
    assert np.exp(np.mean(np.log(gains))) > 1.3
    assert sorted(model.suggest(X[:1].repeat(4, axis=0), 4)) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="count must"):
        model.suggest(X[:3], 4)


@pytest.mark.parametrize("lam", [1e-4, 1e-12, 1e-19])
@pytest.mark.parametrize("with_gradients", [False, True])
def test_an_update_equals_a_refit(rng, tmp_path, lam, with_gradients):
    (X, y, G), (Z, yz, _), w = bonds(70), bonds(50, 1), rng.uniform(0.5, 2, 70)
    w[[3, 45]] = 0
    options = {
        "feature_scales": [1, 50],
        "feature_warps": [-1, 0],
        "feature_ranges": [[1, 2], [0, 1]],
    }
    options |= {"sigma": 2, "lam": lam, "fit_intercept": True}

    def rows(part):
        return {
            "X": X[part],
            "y": y[part],
            "sample_weight": w[part],
            "gradients": G[part] if with_gradients else None,
        }

    kf.KernelRidge(**options).fit(**rows(slice(40))).save(tmp_path / "model")
    model = kf.load(tmp_path / "model").update(**rows(slice(40, 41))).update(**rows(slice(41, 70)))
    whole = kf.KernelRidge(**options).fit(**rows(slice(70)))
    assert np.abs(model.predict(Z) - whole.predict(Z)).max() < 1e-3 * rmse(whole, Z, yz) + 1e-12
    assert_allclose(
        model.predict(Z, return_std=True)[1], whole.predict(Z, return_std=True)[1], rtol=1e-3
    )
    assert model.dual_coef_.shape == (70,)
    before = model.predict(Z)
    with pytest.raises(ValueError, match="outputs" if not with_gradients else "gradients"):
        model.update(X[:2], np.ones((2, 1 + (not with_gradients))))
    assert_array_equal(model.predict(Z), before)


def test_an_update_raises_a_chosen_lam_that_more_rows_would_not_bear(rng):
    X, y = smooth_problem(rng, 400, 1)
    model = kf.KernelRidgeCV(precision="double").fit(X[:20], y[:20])
    with pytest.raises(kf.NumericalError):
        kf.KernelRidge(**model.best_params_, precision="double").fit(
            X, y, np.r_[np.ones(20), np.full(380, 100)]
        )
    lam = model.lam_
    model.update(X[20:], y[20:], np.full(380, 100))
    assert lam < model.lam_ < 1e-6
    assert rmse(model, X, y) < 1e-4 * y.std()


def test_an_update_starts_from_the_factor_that_the_fit_left(rng):
    """A factor of other points gives another model, so it must have been used."""
    X, y = smooth_problem(rng, 50)

    def fit(x, kept):
        return _core.fit(
            as_samples(x, y[: len(x)]).to_core(),
            0.1,
            1,
            True,
            0,
            kept,
            True,
            lambda _: 1e9,
            1,
            False,
        )

    right, wrong = (fit(X, fit(x, None).kept).coefficients for x in (X[:40], X[:40] / 2))
    assert_allclose(right, fit(X, None).coefficients, atol=1e-12)
    assert np.abs(right - wrong).max() > 1e-3
    model = kf.KernelRidgeCV().fit(X[:40], y[:40])
    assert model.model_.factors.bytes > 0
    assert np.isnan(model.update(X[40:], y[40:]).held_out_predictions_).sum() == 10
    plt.close(model.plot())


def scan(*levels):
    axes = np.meshgrid(*(np.linspace(-np.pi, np.pi, count) for count in levels))
    return np.reshape(axes, (len(levels), -1)).T


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


@pytest.mark.parametrize("levels", [(6, 7, 5), (8, 9, 7)])
def test_a_grid_is_judged_between_its_planes(rng, levels):
    X, Z = scan(*levels), rng.uniform(-np.pi, np.pi, (500, 3))
    model = kf.KernelRidgeCV(metric="rmse").fit(X, ishigami(X))
    error = np.sqrt(np.mean((model.predict(Z) - ishigami(Z)) ** 2))
    assert error < min(model.error_, 0.5 * ishigami(Z).std())
    low, high = model.predict_interval(Z)
    assert np.mean((low < ishigami(Z)) & (ishigami(Z) < high)) > 0.8
    assert np.isnan(model.held_out_predictions_[0])


def test_single_rows_are_held_out_of_other_designs(rng):
    X = scan(6, 6, 4)
    mixed = np.c_[X[:, :2], rng.normal(size=len(X))]
    for x, noise, options in [(X, 0, {"cv": "loo"}), (X, 0.5, {}), (mixed, 0, {})]:
        y = ishigami(x) + noise * rng.normal(size=len(x))
        assert not np.isnan(kf.KernelRidgeCV(**options).fit(x, y).held_out_predictions_).any()
