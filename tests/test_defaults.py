"""Calls that give no settings, or give them by name, get the right result."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import smooth_problem
from sklearn.model_selection import GroupKFold, cross_validate

import krrfast as kf

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")


def test_an_intercept_comes_with_a_chosen_sigma(rng):
    X = rng.uniform(-1, 1, (600, 3))
    y = -76.4 + 1e-4 * np.sin(X.sum(axis=1))
    model = kf.KernelRidge().fit(X[:100], y[:100])
    assert np.sqrt(np.mean((model.predict(X[100:]) - y[100:]) ** 2)) < 1e-6
    assert kf.KernelRidge(sigma=model.sigma_).fit(X, y).intercept_ == 0
    assert kf.KernelRidge(fit_intercept=False).fit(X, y).intercept_ == 0


def test_the_automatic_lam_goes_as_low_as_can_be_vouched_for(rng):
    X = rng.uniform(-1, 1, (100, 2))
    y, options = np.cos(X.sum(axis=1)), {"metric": "rmse"}
    scan = kf.sweep(X, y, **options)
    assert scan.lams.min() <= 1e-24
    assert scan.best.error <= kf.sweep(X, y, scan.sigmas, [1e-24], **options).best.error


def test_what_has_names_is_matched_by_them(rng, tmp_path):
    X, y = smooth_problem(rng, 40)
    frame, G = pd.DataFrame(X * [1, 10, 100], columns=["c", "a", "b"]), rng.normal(size=(40, 3))
    named, ordered = frame.std().sort_index(), frame.std().to_numpy()
    for call in (
        lambda scales: kf.kernel_matrix(frame, frame[["a", "b", "c"]], feature_scales=scales),
        lambda scales: kf.regions(frame, feature_scales=scales).sigma_s,
        lambda scales: kf.sweep(frame, y, [1], [1e-3], feature_scales=scales).error,
        lambda scales: kf.KernelRidge(feature_scales=scales).fit(frame, y).predict(frame),
        lambda scales: kf.KernelRidgeCV(feature_scales=scales).fit(frame, y).predict(frame),
    ):
        assert_array_equal(call(named), call(ordered))
        assert_array_equal(call(dict(named)), call(ordered))
        with pytest.raises(ValueError, match=r"feature_scales has the names \['a', 'b', 'z'\]"):
            call(named.rename({"c": "z"}))
    assert_array_equal(
        kf.kernel_matrix(frame, frame[["a", "b", "c"]]), kf.kernel_matrix(frame, frame)
    )
    model = kf.KernelRidge(feature_scales=named)
    expected = model.fit(frame, y, gradients=G).predict(frame)
    model.save(tmp_path / "model")
    shuffled = pd.DataFrame(G, columns=frame.columns)[["a", "b", "c"]]
    assert_array_equal(
        kf.load(tmp_path / "model").fit(frame, y, gradients=shuffled).predict(frame), expected
    )


@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.parametrize("n", [60, 400])
def test_a_fit_in_float64_takes_what_its_sweep_chose(rng, n, cv):
    X, y = smooth_problem(rng, n, 1)
    options = {"sigmas": [0.5, 1, 2], "lams": np.logspace(-14, -8, 61), "precision": "double"}
    model = kf.KernelRidgeCV(**options, cv=cv).fit(X, y)
    assert not model.extended_
    assert model.lam_ < 3 * model.landscape_.best.lam


def test_a_learning_curve_does_not_choose_on_its_test_set():
    rng, curves = np.random.default_rng(0), []
    for _ in range(12):
        X, y = rng.normal(size=(34, 2)), rng.normal(size=34)
        y[30:] /= np.sqrt(np.mean(y[30:] ** 2))
        grids = (np.geomspace(0.1, 3, 12), np.logspace(-4, 2, 7))
        curves.append(kf.learning_curve(X[:30], y[:30], [30], *grids, test=(X[30:], y[30:])))
        real = kf.KernelRidgeCV(sigmas=grids[0], lams=grids[1]).fit(X[:30], y[:30])
        assert curves[-1].errors == pytest.approx(np.mean((real.predict(X[30:]) - y[30:]) ** 2))
    assert (
        np.mean([c.best_errors for c in curves]) < 0.85 < 0.95 < np.mean([c.errors for c in curves])
    )
    assert curves[0].plot().axes[0].lines[0].get_ydata() == curves[0].errors


def test_a_learning_curve_with_repeats(rng, tmp_path):
    X, y = smooth_problem(rng, 90, noise=0.01)
    call = (X, y, [50, 12], [1, 2], [1e-4, 1e-2])
    curve, singles = (
        kf.learning_curve(*call, repeats=3),
        [kf.learning_curve(*call, seed=s) for s in range(3)],
    )
    assert_array_equal(curve.repeat_errors, [single.errors for single in singles])
    assert_allclose(curve.landscapes[1].error, np.mean([s.landscapes[1].error for s in singles], 0))
    curve.save(tmp_path / "curve")
    (band,) = kf.load(tmp_path / "curve").plot().axes[0].collections
    assert band.get_paths()[0].vertices[:, 1].max() == curve.repeat_errors.max()


def test_groups_are_routed_to_the_splitter(rng):
    X, y = smooth_problem(rng, 40)
    groups, model = np.arange(40) % 8, kf.KernelRidgeCV(sigmas=[1], lams=[1e-3], cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(model, X, y, cv=2, params={"groups": groups}, return_estimator=True)
    expected = model.fit(X[20:], y[20:], groups=groups[20:]).landscape_.error
    assert_array_equal(found["estimator"][0].landscape_.error, expected)


def test_one_feature_may_be_flat_only_after_the_fit():
    x = np.linspace(0, 1, 9)
    with pytest.raises(ValueError, match=r"^X must be 2-D[^\n]{0,70}$"):
        kf.KernelRidgeCV().fit(x, x)
    model = kf.KernelRidge().fit(x[:, None], x)
    assert_array_equal(model.predict(x), model.predict(x[:, None]))
