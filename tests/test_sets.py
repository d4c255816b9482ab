"""Sums over the members of sets, against a written-out kernel and explicit refits."""

import pickle
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    KERNELS,
    Exact,
    exact_refits,
    group_folds,
    leave_one_out_folds,
    plain_kernel,
    pooled,
    promise_used,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.model_selection import train_test_split as split

import krrfast as kf
from krrfast import _core
from krrfast._engines.engines import Engines
from krrfast._problem.samples import as_samples
from krrfast._search import set_tuning
from krrfast._search.run import Search
from krrfast._search.scout import Hints

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
ROOT = Path(__file__).parents[1]
QM7 = ROOT.parent / "shared/data/qm7"
CONSTANTS = {"C": -38.0, "H": -0.5, "O": -75.0}
SIGMAS, LAMS = [0.8, 2.0], [1e-5, 0.1]


def molecules(rng, n, features=3, most=6, noise=0.0):
    """Each member adds a constant and a smooth function, both of which depend on its kind."""
    kinds = [rng.choice(list(CONSTANTS), size) for size in rng.integers(1, most + 1, n)]
    X = kf.Sets([rng.uniform(-1, 1, (len(k), features)) for k in kinds], kinds)
    constants = np.array([CONSTANTS[kind] for kind in X.kinds])
    terms = constants + np.sin(constants + 2 * X.members[:, 0] + X.members[:, 1 % features])
    return X, np.add.reduceat(terms, X.starts[:-1]) + noise * rng.normal(size=n)


def summed(values, X, Z):
    """From the kernel between all members."""
    values = values * (X.kinds[:, None] == Z.kinds).astype(int)
    return np.add.reduceat(np.add.reduceat(values, X.starts[:-1]), Z.starts[:-1], axis=1)


def written_out(X, Z, *args, **options):
    return summed(plain_kernel(X.members, Z.members, *args, **options), X, Z)


def counts(X):
    return np.add.reduceat(1.0 * (X.kinds[:, None] == list(CONSTANTS)), X.starts[:-1])


def refit(K, U, y, lam, w, train, test):
    """The bordered system's predictions, their covariance at unit amplitude, and its constants."""
    zeros = np.zeros((U.shape[1],) * 2)
    A = np.block(
        [[K[np.ix_(train, train)] + np.diag(lam / w[train]), U[train]], [U[train].T, zeros]]
    )
    cross = np.c_[K[np.ix_(test, train)], U[test]]
    solved = np.linalg.solve(A, np.concatenate([y[train], 0 * y[: len(zeros)]]))
    covariance = K[np.ix_(test, test)] - cross @ np.linalg.solve(A, cross.T)
    return cross @ solved, covariance, solved[len(train) :]


def refit_errors(X, y, folds, sigmas=SIGMAS, lams=LAMS, w=None, intercept=True, **options):
    w, U = np.ones(len(X)) if w is None else w, counts(X)[:, : 3 * intercept]
    held, errors = np.concatenate([test for _, test in folds]), []
    for sigma in sigmas:
        K = written_out(X, X, sigma=sigma, **options)
        found = [np.concatenate([refit(K, U, y, lam, w, *f)[0] for f in folds]) for lam in lams]
        errors.append([pooled(values - y[held], w[held], "mse") for values in found])
    return np.array(errors)


def differences_in(work):
    """How many differences of features it takes."""
    before = _core.member_differences()
    work()
    return _core.member_differences() - before


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_matrix_is_the_sum_over_members_of_one_kind(rng, kernel):
    X, Z = molecules(rng, 110, 5)[0], molecules(rng, 7, 5)[0]
    for scales in (None, rng.uniform(0.5, 2, 5)):
        options = {"kernel": kernel, "sigma": 1.3, "feature_scales": scales}
        K = kf.kernel_matrix(X, threads=2, **options)
        assert_allclose(K, written_out(X, X, **options), rtol=1e-13)
        assert_array_equal(K, K.T)
        assert_array_equal(K, kf.kernel_matrix(X, threads=1, **options))
        assert_allclose(kf.kernel_matrix(X, Z, **options), written_out(X, Z, **options), rtol=1e-13)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.sampled_from([1, 2, 5, 23, 25, 97]), min_size=1, max_size=5),
    features=st.sampled_from([1, 3, 9, 65]),
    kinds=st.integers(1, 4),
    patterns=st.sampled_from([1, 3, 100]),
    zeros=st.sampled_from([0, 0.5, 0.95]),
    offset=st.sampled_from([0, 1e7]),
    kernel=st.sampled_from(KERNELS),
)
def test_any_sizes_and_zeros(seed, sizes, features, kinds, patterns, zeros, offset, kernel):
    rng = np.random.default_rng(seed)
    used = rng.random((patterns, features)) >= zeros
    rows = [(offset + rng.normal(size=(n, features))) * rng.choice(used, n) for n in sizes]
    X = kf.Sets(rows, [rng.integers(kinds, size=n) for n in sizes])
    scales = 2.0 ** rng.integers(-1, 2, features) if seed % 2 else None
    options = {"kernel": kernel, "sigma": features**0.5, "feature_scales": scales}
    K = written_out(X, X, **options)
    assert_allclose(kf.kernel_matrix(X, **options), K, rtol=1e-12, atol=1e-15)
    assert_allclose(kf.kernel_matrix(X[:1], X, **options), K[:1], rtol=1e-12, atol=1e-15)


def test_sets_of_one_member_are_points(rng):
    x, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    X = kf.Sets(x[:, None])
    assert kf.regions(X) == kf.regions(x)
    scans = [kf.sweep(data, y, SIGMAS, LAMS, fit_intercept=True) for data in (X, x)]
    assert_allclose(scans[0].error, scans[1].error, rtol=1e-7)
    assert kf.KernelRidge().fit(X, y).sigma_ == kf.KernelRidge().fit(x, y).sigma_


def test_regions_lie_between_members_of_one_kind():
    X = kf.Sets([[[0.0], [100.0]], [[1.0], [101.0]], [[3.0], [102.0]]], [["H", "C"]] * 3)
    assert kf.regions(X) == kf.Regions(1, 3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_equals_refits(rng, kernel, intercept):
    (X, y), w = molecules(rng, 30, noise=0.01), rng.uniform(0.5, 2, 30)
    options = {"kernel": kernel, "feature_scales": [1, 2, 3]}
    scan = kf.sweep(X, y, SIGMAS, LAMS, sample_weight=w, fit_intercept=intercept, **options)
    expected = refit_errors(X, y, leave_one_out_folds(30), w=w, intercept=intercept, **options)
    assert_allclose(scan.error, expected, rtol=1e-6)


@pytest.mark.parametrize(("lams", "method"), [(LAMS, "cholesky"), (np.logspace(-5, 0, 19), "band")])
@pytest.mark.parametrize("way", ["groups", "splitter", "test"])
def test_other_ways_to_hold_out_equal_refits(rng, way, lams, method):
    X, y = molecules(rng, 120, noise=0.01)
    y, groups, rows = np.c_[y, np.cos(y)], rng.integers(15, size=120), np.arange(120)
    options = {"sigmas": SIGMAS, "lams": lams, "fit_intercept": True}
    if way == "test":
        folds, scan = (
            [(rows[:99], rows[99:])],
            kf.sweep(X[:99], y[:99], test=(X[99:], y[99:]), **options),
        )
    elif way == "groups":
        folds, scan = group_folds(groups), kf.sweep(X, y, cv="loo", groups=groups, **options)
    else:
        folds = list(GroupKFold(3).split(X, y, groups))
        scan = kf.sweep(X, y, cv=GroupKFold(3), groups=groups, **options)
    assert set(scan.method.flat) == {method}
    ends = [0, -1]
    expected = refit_errors(X, y, folds, lams=np.take(lams, ends))
    assert_allclose(scan.error[:, ends], expected, rtol=1e-6)


def test_a_learning_curve_equals_refits(rng):
    X, y = molecules(rng, 70, noise=0.01)
    options = {"test": (X[50:], y[50:]), "fit_intercept": True}
    curve = kf.learning_curve(X[:50], y[:50], [20, 50], SIGMAS, LAMS, **options)
    order = np.random.default_rng(0).permutation(50)
    for size, scan in zip(curve.sizes, curve.landscapes, strict=True):
        expected = refit_errors(X, y, [(order[:size], np.arange(50, 70))])
        assert_allclose(scan.error, expected, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "matern52"])
def test_the_promise_holds_where_float64_fails(rng, kernel):
    X, y = molecules(rng, 36, 1, most=3)
    sigma, lams, w = 30.0, [1e-19, 1e-14, 1e-4], rng.uniform(0.5, 2, 36)
    K = summed(Exact(X.members, len(X.members), kernel).matrix(sigma), X, X)
    folds = [(np.arange(28), np.arange(28, 36))]
    residuals = [exact_refits(K, y, lam, w, counts(X), folds)[:, 0] for lam in lams]
    options = {"kernel": kernel, "fit_intercept": True}
    data = {"test": (X[28:], y[28:]), "sample_weight": w[:28], **options}
    scan = kf.sweep(X[:28], y[:28], [sigma], lams, **data)
    assert scan.extended.tolist() == [[True, True, False]]
    assert promise_used(scan.error[0], np.mean(np.square(residuals), axis=1), y).max() < 1
    plain = kf.sweep(X[:28], y[:28], [sigma], lams, precision="double", **data)
    assert plain.reliable.tolist() == [[False, False, True]]
    model = kf.KernelRidge(sigma=sigma, lam=lams[0], **options).fit(X[:28], y[:28], w[:28])
    assert model.extended_
    found = model.predict(X[28:]) - y[28:]
    assert_allclose(found, residuals[0], atol=1e-3 * np.abs(residuals[0]).max())


@pytest.mark.parametrize("backend", ["native", "blas", "numpy"])
def test_a_model_equals_the_bordered_system(rng, backend):
    (X, y), w = molecules(rng, 130, noise=0.01), rng.uniform(0.5, 2, 130)
    w[3], train, test = 0, np.delete(np.arange(110), 3), np.arange(110, 130)
    model = kf.KernelRidge(sigma=1.5, lam=1e-3, fit_intercept=True, backend=backend)
    model.fit(X[:110], y[:110], w[:110])
    K = written_out(X, X, sigma=1.5)
    mean, covariance, constants = refit(K, counts(X), y, 1e-3, w, train, test)
    assert model.kinds_.tolist() == list(CONSTANTS)
    assert_allclose(model.intercept_, constants, rtol=1e-8)
    found, deviations = model.predict(X[test], return_std=True)
    assert_allclose(found, mean, rtol=1e-9)
    covariance *= model.amplitude_**2
    assert_allclose(deviations**2, np.diag(covariance), rtol=1e-6)
    assert_allclose(model.predict(X[test], return_cov=True)[1], covariance, atol=1e-9)


def test_total_energies_need_no_preparation(rng):
    X, y = molecules(rng, 80, noise=0.01)
    shifts = counts(X) @ [-2e6, -3e4, -5e6]
    a, b = (kf.KernelRidgeCV().fit(X[:60], labels[:60]) for labels in (y, y + shifts))
    assert_allclose(b.predict(X[60:]) - shifts[60:], a.predict(X[60:]), atol=1e-5)


def test_isomers_fix_only_the_sum_of_the_constants(rng):
    X = kf.Sets(rng.uniform(-1, 1, (40, 3, 2)), [["O", "H", "H"]] * 40)
    y = -76 + np.sin(X.members).reshape(40, -1).sum(axis=1)
    model = kf.KernelRidge(sigma=2, lam=1e-4, fit_intercept=True).fit(X[:30], y[:30])
    K, rows = written_out(X, X, sigma=2), np.arange(40)
    expected = refit(K, np.ones((40, 1)), y, 1e-4, np.ones(40), rows[:30], rows[30:])[0]
    assert_allclose(model.predict(X[30:]), expected, rtol=1e-9)
    hydroxyl = kf.Sets([X[0][:2]], [["O", "H"]])
    assert model.outside(hydroxyl).all()
    with pytest.raises(ValueError, match=r"\{'H': 1, 'O': 1\}, in ratios that training never saw"):
        model.predict(hydroxyl)


def with_sulphur(X):
    """The first member of set 4 becomes the only one of its kind."""
    kinds = X.kinds.copy()
    kinds[X.starts[4]] = "S"
    return kf.Sets(X, np.split(kinds, X.starts[1:-1]))


def test_a_set_that_alone_has_a_kind_is_trained_on_but_not_held_out(rng):
    X, y = molecules(rng, 30, noise=0.01)
    rare, others = with_sulphur(X), np.delete(np.arange(30), 4)
    scan = kf.sweep(rare, y, SIGMAS, LAMS, fit_intercept=True)
    assert_allclose(scan.error, refit_errors(X[others], y[others], leave_one_out_folds(29)), 1e-6)
    approximate = kf.sweep(rare, y, SIGMAS, LAMS, fit_intercept=True, rank=30)
    assert_allclose(approximate.error, scan.error, rtol=1e-5)
    model = kf.KernelRidgeCV().fit(rare, y)
    assert np.flatnonzero(np.isnan(model.held_out_predictions_)).tolist() == [4]
    assert model.predict(rare[4:5]) == pytest.approx(y[4])


def test_repeated_sets_are_held_out_together_in_any_order_of_their_members(rng):
    X, y = molecules(rng, 20, noise=0.1)
    kinds = np.split(X.kinds, X.starts[1:-1])
    twice = kf.Sets([*X, *(rows[::-1] for rows in X)], [*kinds, *(k[::-1] for k in kinds)])
    scan = kf.sweep(twice, np.r_[y, y], SIGMAS, LAMS, fit_intercept=True)
    expected = refit_errors(twice, np.r_[y, y], group_folds(np.arange(40) % 20))
    assert_allclose(scan.error, expected, rtol=1e-5)


@pytest.fixture(scope="module")
def tuned():
    X, y = molecules(np.random.default_rng(1), 600, noise=0.02)
    return kf.KernelRidgeCV().fit(X[:150], y[:150]), X, y


def test_the_automatic_model_ignores_an_idle_feature_and_knows_its_error(tuned):
    model, X, y = tuned
    error = np.mean((model.predict(X[150:]) - y[150:]) ** 2)
    assert error < 0.05**2
    assert 0.5 < model.error_ / error < 2
    assert model.feature_scales_[2] > 4 * model.feature_scales_[0]
    low, high = model.predict_interval(X[150:])
    assert 0.82 < np.mean((low < y[150:]) & (y[150:] < high)) < 0.97
    again = kf.KernelRidge(**model.best_params_).fit(X[:150], y[:150])
    assert_array_equal(again.predict(X[150:]), model.predict(X[150:]))


@pytest.mark.parametrize("noise", [0.003, 0])
def test_dear_sets_take_double_double_only_where_it_gains(rng, monkeypatch, noise):
    X, y = molecules(rng, 160, 2, noise=noise)
    problem = Search().pose(as_samples(X, y, fit_intercept=True), X, y, None, None, None)
    (free,), _ = set_tuning.sweep_sets(Search(), problem, (1.4, 1e-6), Hints())
    monkeypatch.setattr(set_tuning, "DEAR", 0)
    (kept,), _ = set_tuning.sweep_sets(Search(), problem, (1.4, 1e-6), Hints())
    assert kept.best.error < 1.1 * free.best.error
    assert (kept.lams[0] > free.lams[0]) == bool(noise)
    lowest = kf.KernelRidge(sigma=kept.best.sigma, lam=kept.lams[0], fit_intercept=True)
    assert lowest.fit(X, y).extended_ == (noise == 0)


def test_outside_and_suggest(tuned):
    model, X, _ = tuned
    assert model.outside(X[150:]).mean() < 0.03
    assert model.outside(kf.Sets([[[0, 0, 0], [3, 0, 0]]], [["H", "C"]])).all()
    batch = model.suggest(X[np.r_[150:170, 150:170]], 5)
    assert len(set(batch % 20)) == 5


def test_files_and_pickles_keep_the_model(tuned, tmp_path):
    model, X, _ = tuned
    model.save(tmp_path / "model.krr")
    Z = pickle.loads(pickle.dumps(X[150:170]))
    assert not Z.members.flags.writeable
    for copy in (kf.load(tmp_path / "model.krr"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(Z), model.predict(Z))
        assert_array_equal(copy.intercept_, model.intercept_)
        assert_allclose(copy.predict_interval(Z), model.predict_interval(Z), rtol=1e-8)


def test_an_update_equals_a_refit_and_may_bring_a_new_kind(rng):
    X, y = molecules(rng, 155, noise=0.01)
    X, options = with_sulphur(X), {"sigma": 1.5, "lam": 1e-3, "fit_intercept": True}
    model = kf.KernelRidge(**options).fit(X[10:], y[10:])
    taken = differences_in(lambda: model.update(X[:10], y[:10]))
    order = np.r_[10:155, :10]
    again = kf.KernelRidge(**options).fit(X[order], y[order])
    assert_allclose(model.predict(X), again.predict(X), rtol=1e-9)
    assert model.kinds_.tolist() == ["C", "H", "O", "S"]
    assert taken < 0.3 * differences_in(lambda: again.fit(X[order], y[order]))


def test_a_full_rank_approximation_is_the_exact_model(rng):
    X, y = molecules(rng, 70, noise=0.01)
    options = {"sigma": 1.0, "lam": 1e-2, "fit_intercept": True}
    exact, full, low = (
        kf.KernelRidge(rank=rank, **options).fit(X[:50], y[:50]) for rank in (None, 50, 30)
    )
    assert_allclose(full.predict(X[50:]), exact.predict(X[50:]), rtol=1e-7)
    test = {"test": (X[50:], y[50:]), "fit_intercept": True}
    scan = kf.sweep(X[:50], y[:50], [1.0], [1e-2], rank=30, **test)
    assert scan.error.item() == pytest.approx(np.mean((low.predict(X[50:]) - y[50:]) ** 2))


def test_all_sigmas_and_folds_share_one_pass_over_the_distances(rng):
    X, y = molecules(rng, 150, 20)
    once = differences_in(lambda: kf.kernel_matrix(X))
    for cv in ("loo", 5):
        sigmas = np.geomspace(1, 5, 8)
        assert differences_in(lambda: kf.sweep(X, y, sigmas, LAMS, cv=cv)) == once  # noqa: B023


def test_with_little_memory_there_are_more_passes_and_the_same_errors(rng, monkeypatch):
    X, y = molecules(rng, 300, most=2, noise=0.01)
    once, sigmas, scans = differences_in(lambda: kf.kernel_matrix(X)), np.geomspace(1, 3, 8), []
    scans.append(kf.sweep(X, y, sigmas, LAMS))
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.003")
    assert 1 < differences_in(lambda: scans.append(kf.sweep(X, y, sigmas, LAMS))) / once < 8
    assert_array_equal(scans[0].error, scans[1].error)


def test_a_fit_goes_on_without_its_matrix(rng, monkeypatch):
    X, y = molecules(rng, 400, 2, most=2, noise=0.01)
    model = kf.KernelRidge(sigma=2.0, lam=1e-2, fit_intercept=True)
    expected = model.fit(X, y).predict(X[:20])
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.001")
    assert model.fit(X, y).method_ in ("iterative", "lowrank")
    assert_allclose(model.predict(X[:20]), expected, atol=1e-4)


def test_features_that_are_zero_for_a_kind_cost_nothing(rng):
    X, _ = molecules(rng, 60, 4)
    wide = np.zeros((len(X.members), 3, 4))
    wide[np.arange(len(wide)), np.unique(X.kinds, return_inverse=True)[1]] = X.members
    ends = X.starts[1:-1]
    padded = kf.Sets(np.split(wide.reshape(-1, 12), ends), np.split(X.kinds, ends))
    assert (
        len({differences_in(lambda sets=sets: kf.kernel_matrix(sets)) for sets in (X, padded)}) == 1
    )
    assert_allclose(kf.kernel_matrix(padded), kf.kernel_matrix(X), rtol=1e-14)


def test_executors_and_checkpoints(rng, tmp_path, monkeypatch):
    X, y = molecules(rng, 50, noise=0.01)
    options = {"cv": 3, "fit_intercept": True}
    expected = kf.sweep(X, y, SIGMAS, LAMS, **options).error
    options["checkpoint"] = tmp_path / "sweep.db"
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(kf.sweep(X, y, SIGMAS, LAMS, executor=pool, **options).error, expected)
    monkeypatch.delattr(Engines, "run")
    assert_array_equal(kf.sweep(X, y, SIGMAS, LAMS, **options).error, expected)
    with pytest.raises(ValueError, match="checkpoint"):
        kf.sweep(kf.Sets(X), y, SIGMAS, LAMS, **options)


def test_sets_are_indexed_like_an_array():
    rows = [np.full((size, 2), float(size)) for size in (1, 2, 3)]
    X = kf.Sets(rows, [[1], [1, 6], [8, 1, 1]])
    rows[0][:] = 9
    assert (len(X), X.shape, X[0].tolist(), X[-1].shape) == (3, (3, 2), [[1, 1]], (3, 2))
    for key in (slice(None, None, -2), [2, 0], np.array([-1, 0])):
        assert X[key].kinds.tolist() == [8, 1, 1, 1]
    assert X[X.sizes > 1].sizes.tolist() == [2, 3]
    assert len(X[[]]) == len(X[:0]) == 0
    with pytest.raises(IndexError):
        X[3]


def test_scikit_learn_splits_and_scores_them(rng):
    X, y = molecules(rng, 60, noise=0.01)
    model, scoring = kf.KernelRidge(sigma=2, lam=0.1, fit_intercept=True), "neg_mean_squared_error"
    scores = cross_val_score(model, X, y, cv=KFold(3), scoring=scoring, error_score="raise")
    expected = refit_errors(X, y, list(KFold(3).split(y)))
    assert -scores.mean() == pytest.approx(expected[1, 1])
    search = GridSearchCV(model, {"sigma": SIGMAS, "lam": LAMS}, cv=3, scoring=scoring).fit(X, y)
    assert -search.best_score_ == pytest.approx(expected.min())
    train, test, _, held = split(X, y, test_size=10, shuffle=False)
    assert (len(train), test.members.tolist()) == (50, X[50:].members.tolist())
    assert model.fit(train, y[:50]).score(test, held) > 0.99


@pytest.mark.parametrize(
    ("rows", "kinds", "message"),
    [
        ([], None, "at least one set"),
        ([np.ones((2, 3)), np.ones((0, 3))], None, "set 1 is empty"),
        ([np.ones((2, 3)), []], None, "set 1 is empty"),
        ([np.ones((2, 3)), np.ones((1, 4))], None, r"unequal widths: rows\[1\] has 4"),
        ([np.ones(3)], None, r"rows\[0\] must have the shape \(members, features\)"),
        ([np.ones((2, 0))], None, r"rows\[0\] has no features"),
        ([[[1.0]], [[np.nan]]], None, r"rows\[1\]"),
        ([[[1.0]], [[2.0]]], [[1]], "kinds has 1 entries, but rows has 2"),
        ([[[1.0]], [[2.0]]], [[1], [1, 6]], r"kinds\[1\] must have a kind for each of 1"),
        ([[[1.0]], [[2.0]]], [[1], [0.5]], r"kinds\[1\] must hold whole numbers or strings"),
        ([[[1.0]], [[2.0]]], [[1], ["H"]], "both be numbers or both be strings"),
    ],
)
def test_bad_sets_are_named(rows, kinds, message):
    with pytest.raises(ValueError, match=message):
        kf.Sets(rows, kinds)


@pytest.mark.parametrize("intercept", [False, True])
def test_a_kind_that_training_never_saw_is_named(rng, intercept):
    X, y = molecules(rng, 30)
    rare, options = with_sulphur(X), {"fit_intercept": intercept}
    model = kf.KernelRidge(**options).fit(X, y)
    calls = [model.predict, model.predict_interval]
    calls.append(lambda Z: kf.sweep(X, y, SIGMAS, LAMS, test=(Z, y), **options))
    calls += [lambda Z, cv=cv: kf.sweep(Z, y, SIGMAS, LAMS, cv=cv, **options) for cv in (3, "loo")]
    for call in calls[: 5 if intercept else 3]:
        with pytest.raises(ValueError, match=r"set 4 of .* kind 'S', which training never saw"):
            call(rare)


def test_sets_and_points_do_not_mix(rng):
    X, y = molecules(rng, 20)
    model, points = kf.KernelRidge().fit(X, y), X.members[:20]
    for call, message in [
        (lambda: kf.sweep(list(X), y), r"list of matrices.* pass Sets\(X\)"),
        (lambda: kf.KernelRidge().fit(list(X), y), "list of matrices"),
        (lambda: model.predict(points), "X must be Sets"),
        (lambda: kf.KernelRidge().fit(points, y).predict(X), "X must not be Sets"),
        (lambda: kf.kernel_matrix(X, points), "Z must be Sets"),
        (lambda: model.predict(molecules(rng, 2, 4)[0]), "X has 4 features, but the training"),
        (lambda: kf.kernel_matrix(X, kf.Sets(X)), "numbers for both, or strings for both"),
        (lambda: model.predict(X[:0]), "X is empty"),
        (lambda: model.gradient(X), "no gradient"),
        (lambda: kf.sweep(X, y, gradients=points), "nor gradients"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
def test_the_manual_converts_sigma_rightly(run_python):
    """In a process of its own, since these libraries bundle an OpenMP and a BLAS."""
    if not all(map(find_spec, ["qmllib", "kernelforge", "dscribe"])):
        pytest.skip("needs the peers extra")
    page = (ROOT / "docs/sets.md").read_text("utf-8")
    run_python(
        "".join(re.findall(r"^```py\n(.*?)^```", page, re.M | re.S))
        + """
import numpy as np
from dscribe.kernels import AverageKernel
from kernelforge.local_kernels import kernel_gaussian_symm
from numpy.testing import assert_allclose
from qmllib.kernels import get_local_symmetric_kernel

padded = np.array([generate_fchl19(m.numbers, m.positions, elements, pad=6) for m in molecules])
charges = [np.pad(z, (0, 6 - len(z))) for z in numbers]
assert_allclose(fchl, get_local_symmetric_kernel(padded, numbers, 2.0), 1e-9)
assert_allclose(fchl, kernel_gaussian_symm(padded, charges, X.sizes, 2.0), 1e-9)
theirs = AverageKernel(metric="rbf", gamma=gamma, normalize_kernel=False).create(spectra)
assert_allclose(average, theirs, 1e-9)
assert 0.01 < average[0, 1] < 0.9
"""
    )


@pytest.mark.slow
@pytest.mark.skipif(not QM7.exists(), reason="QM7 is not in ../shared/data")
def test_the_qm7_example_needs_no_setting():
    pytest.importorskip("kernelforge")
    assert runpy.run_path(str(ROOT / "examples/qm7.py"))["sums_over_atoms"](QM7) < 0.6
