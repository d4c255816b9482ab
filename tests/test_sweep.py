import numpy as np
import pytest
from conftest import numpy_only
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, METRICS, leave_one_out_folds, plain_kernel, refit_errors, smooth_problem
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
)

import krrfast as kf
from krrfast import _core
from krrfast._engines.engines import Engines

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")

FEW, MANY = [1e-5, 0.1], np.logspace(-6, 0, 70)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("lams", [FEW, MANY], ids=["few", "many"])
@pytest.mark.parametrize("cv", ["loo", 3])
def test_every_option_together_equals_explicit_refits(rng, backend, kernel, lams, cv):
    X, y = smooth_problem(rng, 27, outputs=2, noise=0.01)
    weights = rng.uniform(0.1, 5, 27) * (np.arange(27) % 9 > 0)
    options = {
        "kernel": kernel,
        "feature_scales": [1, 2, 0.7],
        "sample_weight": weights,
        "fit_intercept": True,
    }
    folds = (
        leave_one_out_folds(27)
        if cv == "loo"
        else list(KFold(3, shuffle=True, random_state=0).split(X))
    )
    scan = kf.sweep(X, y, [2, 0.7], lams, cv=cv, backend=backend, **options)
    assert_allclose(
        scan.error[:, ::7], refit_errors(X, y, [2, 0.7], lams[::7], folds, **options), rtol=1e-6
    )
    assert not scan.extended.any()


@pytest.mark.parametrize("metric", METRICS)
def test_metrics_on_a_weighted_test_set(rng, backend, metric):
    X, y = smooth_problem(rng, 1300, outputs=3)
    weights = np.r_[np.ones(60), rng.uniform(0, 3, 1240) * (rng.random(1240) > 0.2)]
    y[weights == 0] = 1e6
    scan = kf.sweep(
        X[:60],
        y[:60],
        [1],
        FEW,
        test=(X[60:], y[60:], weights[60:]),
        metric=metric,
        backend=backend,
    )
    folds = [(np.arange(60), np.arange(60, 1300))]
    assert_allclose(
        scan.error,
        refit_errors(X, y, [1], FEW, folds, sample_weight=weights, metric=metric),
        rtol=1e-8,
    )


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    n=st.sampled_from([1, 2, 8, 9, 10, 17, 25, 49, 159, 160, 161, 199, 200, 241, 699, 701]),
    features=st.sampled_from([1, 2, 17]),
    n_lams=st.sampled_from([1, 4, 8, 9]),
    intercept=st.booleans(),
    metric=st.sampled_from(METRICS),
)
def test_sizes_around_each_change_of_algorithm(n, features, n_lams, intercept, metric):
    X, y = smooth_problem(np.random.default_rng(n), n + 13, features, noise=0.01)
    lams, options = np.logspace(-5, 0, n_lams), {"fit_intercept": intercept, "metric": metric}
    folds = [(np.arange(n), np.arange(n, n + 13))]
    one, two = (kf.sweep(X, y, [1, 3], lams, cv=folds, threads=t, **options) for t in (1, 2))
    assert_allclose(one.error, refit_errors(X, y, [1, 3], lams, folds, **options), rtol=1e-6)
    assert_array_equal(one.error, two.error)


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize(
    ("features", "lams", "method"),
    [(1, MANY, "lowrank"), (2, MANY, "lowrank"), (20, MANY, "band"), (20, FEW, "cholesky")],
)
def test_each_method_matches_the_numpy_twin(rng, monkeypatch, cv, features, lams, method):
    X, y = smooth_problem(rng, 900, features, outputs=2, noise=0.001)
    options = {"cv": cv, "fit_intercept": True, "sample_weight": rng.uniform(0.5, 2, 900)}
    scan = kf.sweep(X, y, [2], lams, **options)
    assert set(scan.method.flat) == {method}
    monkeypatch.setattr(Engines, "run", numpy_only(Engines.run))
    assert_allclose(
        scan.error, kf.sweep(X, y, [2], lams, backend="numpy", **options).error, rtol=1e-5
    )


def test_the_blas_back_end_multiplies_through_the_blas(rng):
    X, y = smooth_problem(rng, 500, 20, outputs=20)
    counts = [_core.blas_products()]
    one, two = (kf.sweep(X, y, [3], MANY, backend="blas", threads=t).error for t in (1, 2))
    counts.append(_core.blas_products())
    model = kf.KernelRidge(backend="blas").fit(X, y)
    counts.append(_core.blas_products())
    predictions = model.predict(X)
    counts.append(_core.blas_products())
    assert np.all(np.diff(counts) > 0)
    assert_array_equal(one, two)
    assert_allclose(one, kf.sweep(X, y, [3], MANY).error, rtol=1e-7)
    assert_allclose(predictions, kf.KernelRidge().fit(X, y).predict(X), atol=1e-9)
    assert _core.blas_products() == counts[-1] or _core.isa == "portable"


def test_low_rank_holds_outside_the_training_range(rng):
    X, y = smooth_problem(rng, 900, 1)
    X[800:] *= 2.5
    scan = kf.sweep(X[:800], y[:800], [0.4], FEW, test=(X[800:], y[800:]))
    assert set(scan.method.flat) == {"lowrank"}
    assert_allclose(
        scan.error, refit_errors(X, y, [0.4], FEW, [np.split(np.arange(900), [800])]), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("cv", "splitter", "grouped"),
    [
        (None, LeaveOneOut(), False),
        (LeaveOneOut(), LeaveOneOut(), False),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=1), None, False),
        (ShuffleSplit(3, random_state=2), None, False),
        (GroupKFold(3), None, True),
        ("loo", LeaveOneGroupOut(), True),
        (None, LeaveOneGroupOut(), True),
        (6, LeaveOneGroupOut(), True),
    ],
)
def test_ways_to_give_folds(rng, cv, splitter, grouped):
    X, y = smooth_problem(rng, 40)
    groups = rng.choice(list("abcdef"), 40) if grouped else None
    folds = list((splitter or cv).split(X, y, groups))
    expected = refit_errors(X, y, [1], FEW, folds)
    assert_allclose(kf.sweep(X, y, [1], FEW, cv=cv, groups=groups).error, expected, rtol=1e-8)
    assert_allclose(kf.sweep(X, y, [1], FEW, cv=iter(folds)).error, expected, rtol=1e-8)


def test_a_fold_count_keeps_groups_together(rng):
    X, y = np.repeat(rng.normal(size=(30, 2)), 2, axis=0), np.repeat(rng.normal(size=30), 2)
    assert kf.sweep(
        X, y, [1e-3], [1e-9], cv=4, groups=np.arange(60) // 2
    ).best.error == pytest.approx(np.mean(y**2))


@pytest.mark.parametrize("cv", ["loo", 3])
@pytest.mark.needs_core
def test_weights_over_many_decades(rng, backend, cv):
    X, y = smooth_problem(rng, 30, noise=0.01)
    options = {"sample_weight": 10 ** rng.uniform(-8, 8, 30), "fit_intercept": True}
    folds = (
        leave_one_out_folds(30)
        if cv == "loo"
        else list(KFold(3, shuffle=True, random_state=0).split(X))
    )
    scan = kf.sweep(X, y, [0.7], MANY[::3], cv=cv, backend=backend, **options)
    assert_allclose(scan.error, refit_errors(X, y, [0.7], MANY[::3], folds, **options), rtol=1e-4)


@pytest.mark.parametrize("lams", [FEW, MANY], ids=["few", "many"])
def test_a_precomputed_kernel(rng, backend, lams):
    X, y = smooth_problem(rng, 80)
    K, weights = 1e6 * plain_kernel(X, X), (np.arange(60) % 7 > 0) * 1.0
    for given_way, named_way in [
        ({"test": (K[60:, :60], y[60:])}, {"test": (X[60:], y[60:])}),
        ({"cv": 3},) * 2,
        ({"cv": "loo"},) * 2,
    ]:
        scan = kf.sweep(
            K[:60, :60],
            y[:60],
            None,
            1e6 * np.array(lams),
            kernel="precomputed",
            sample_weight=weights,
            backend=backend,
            **given_way,
        )
        assert_allclose(
            scan.error,
            kf.sweep(
                X[:60], y[:60], [1], lams, sample_weight=weights, backend=backend, **named_way
            ).error,
            rtol=1e-6,
        )


@pytest.mark.needs_core
def test_an_indefinite_kernel_is_flagged(backend):
    K = np.array([[1.0, 2, 0], [2, 1, 0], [0, 0, 1]])
    for lams in ([0.5, 2], [0.5] + [2 + k for k in range(70)]):
        scan = kf.sweep(K, [1, 2, 3], None, lams, kernel="precomputed", backend=backend)
        assert scan.reliable[0].tolist() == [False] + [True] * (len(lams) - 1)


@pytest.mark.needs_core
def test_repeated_rows_without_regularisation_flag_one_cell(backend):
    scan = kf.sweep([0, 0, 1], [1, 2, 3], [1], [0, 1e-3], test=([0.5], [2]), backend=backend)
    assert scan.reliable.tolist() == [[False, True]]
    assert np.isnan(scan.error[0, 0])
    assert scan.best.lam == 1e-3
    with pytest.raises(kf.NumericalError, match="no cell"):
        _ = kf.sweep([0, 0, 1], [1, 2, 3], [1], [0], test=([0.5], [2])).best


def test_results_follow_the_grids_as_given(rng):
    X, y = smooth_problem(rng, 30)
    sigmas, lams = [2, 0.5, 2, 1], [1e-2, 1e-6, 1, 1e-2]
    scan = kf.sweep(X, y, sigmas, lams)
    assert (scan.sigmas.tolist(), scan.lams.tolist()) == (sigmas, lams)
    assert_allclose(
        scan.error, refit_errors(X, y, sigmas, lams, leave_one_out_folds(30)), rtol=1e-7
    )
    assert (
        scan.best.error
        == scan.error.min()
        == scan.error[sigmas.index(scan.best.sigma), lams.index(scan.best.lam)]
    )


@pytest.mark.parametrize(("features", "lams"), [(1, FEW), (20, FEW), (20, MANY[::7])])
def test_a_learning_curve_equals_refits_on_nested_subsets(rng, backend, features, lams):
    X, y = smooth_problem(rng, 400, features, noise=0.01)
    sizes, order = [300, 7, 60], np.random.default_rng(3).permutation(400)
    curve = kf.learning_curve(X, y, sizes, [2], lams, seed=3, fit_intercept=True, backend=backend)
    assert curve.sizes.tolist() == sizes
    for size, scan, best in zip(sizes, curve.landscapes, curve.best_errors, strict=True):
        splits = KFold(5, shuffle=True, random_state=0).split(X)
        folds = [(order[np.isin(order, train)][:size], test) for train, test in splits]
        assert_allclose(
            scan.error, refit_errors(X, y, [2], lams, folds, fit_intercept=True), rtol=1e-6
        )
        assert best == scan.best.error


def test_a_learning_curve_flags_only_the_sizes_that_fail():
    order = np.random.default_rng(0).permutation(6)
    X = np.empty(6)
    X[order] = [0, 1, 2, 3, 4, 4]
    curve = kf.learning_curve(X, X, [3, 6], [0.5], [0], test=([0.5], [0.5]))
    assert np.isnan(curve.best_errors).tolist() == [False, True]


def test_conversions(rng):
    scan = kf.sweep(*smooth_problem(rng, 20), [1, 2, 3], [0.1, 1e-3])
    assert scan.to_xarray().sel(sigma=2, lam=1e-3) == scan.error[1, 1]
    assert scan.to_xarray().reliable.all()
    assert scan.to_pandas().set_index(["sigma", "lam"]).error[3, 0.1] == scan.error[2, 0]


def test_progress_is_shown_only_when_asked_or_watched(rng, capsys):
    X, y = smooth_problem(rng, 20)
    kf.sweep(X, y, [1, 2], FEW)
    assert capsys.readouterr().err == ""
    kf.sweep(X, y, [1, 2], FEW, progress=True)
    assert "2/2" in capsys.readouterr().err
