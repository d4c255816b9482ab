"""Groups left out by blocks of the inverse, and sweeps with gradients, against explicit refits."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracle import group_folds, plain_kernel, refit_errors, smooth_problem
from test_gradients import cloud, wave

import krrfast as kf
from krrfast import _core
from krrfast._engines.engines import Engines
from krrfast._problem.samples import as_samples
from krrfast._search.run import Search

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
FEW, MANY = [1e-5, 0.1], np.logspace(-6, 0, 19)


def posed(X, y, groups=None, cv="loo", **options):
    return Search().pose(as_samples(X, y, **options), X, y, None, cv, groups)


def by_blocks(problem, sigma, lam):
    """Only blocks of the inverse give variances."""
    return not np.isnan(Search().held_out(problem, sigma, lam).variances).any()


@pytest.mark.parametrize(
    ("features", "lams", "method"), [(1, MANY, "lowrank"), (9, MANY, "band"), (9, FEW, "cholesky")]
)
@pytest.mark.parametrize("largest", [5, 70])
def test_groups_of_any_size_equal_refits(rng, features, lams, method, largest):
    X, y = smooth_problem(rng, 260, features, outputs=2, noise=0.01)
    groups = rng.permutation(np.r_[np.zeros(largest), 1:4, rng.integers(4, 45, 257 - largest)])
    options = {"sample_weight": rng.uniform(0.5, 2, 260), "fit_intercept": True}
    scan = kf.sweep(X, y, [2], lams, cv="loo", groups=groups, threads=2, **options)
    assert set(scan.method.flat) == {method}
    assert by_blocks(posed(X, y, groups, **options), 2, 1e-3)
    expected = refit_errors(X, y, [2], lams[::9], group_folds(groups), **options)
    assert_allclose(scan.error[:, ::9], expected, rtol=1e-6)
    serial = kf.sweep(X, y, [2], lams, cv="loo", groups=groups, threads=1, **options)
    assert_array_equal(serial.error, scan.error)


def test_the_plan_takes_blocks_at_about_the_cost_of_leave_one_out_or_else_refits(rng):
    X, y = smooth_problem(rng, 2000, 9)

    def cost(groups):
        return Engines(posed(X, y, groups)).core.estimate(0, 1, MANY, 1)[0]

    assert all(cost(np.arange(2000) % count) < 1.5 * cost(None) for count in (2, 4, 20, 700))
    assert not by_blocks(posed(X[:300], y[:300], np.arange(300) % 2), 1, 1e-3)


@pytest.mark.parametrize("cv", ["loo", 3])
@pytest.mark.parametrize(("n", "features"), [(50, 3), (330, 1)])
def test_several_unpenalised_columns(rng, cv, n, features):
    """No public call has more than one yet, so this goes to the core."""
    X, y = smooth_problem(rng, n, features, noise=0.01)
    U, p = np.c_[np.ones(n), X[:, 0] ** 2, X[:, 0] > 0], posed(X, y, np.arange(n) // 4, cv)
    data = _core.Data(_core.Observations("gaussian", None, X, None, False), y, np.ones(n), U)
    core = _core.Sweep(data, p.folds, [], p.groups, 0, 0)
    ((scores, method, _, _),) = core.run(
        0, [(1, MANY)], 0, len(p.folds), False, [], lambda _: 1e9, 2, False
    )
    assert method == ("band" if n == 50 else "lowrank")
    K, squares = plain_kernel(X, X), 0
    for a, b in (p if cv == 3 else p.as_folds()).folds:
        A = np.block(
            [[K[np.ix_(a, a)] + MANY[9] * np.eye(len(a)), U[a]], [U[a].T, np.zeros((3, 3))]]
        )
        solved = np.linalg.solve(A, np.r_[y[a], 0, 0, 0])
        squares += np.sum((np.c_[K[np.ix_(b, a)], U[b]] @ solved - y[b]) ** 2)
    assert scores[0, 9, 0] == pytest.approx(squares, rel=1e-7)


def refitted(X, y, G, w, folds, **options):
    residuals, variances = np.empty(y.shape), np.empty(len(y))
    for a, b in folds:
        model = kf.KernelRidge(**options).fit(X[a], y[a], w[a], gradients=G[a])
        mean, deviation = model.predict(X[b], return_std=True)
        residuals[b] = mean - y[b]
        variances[b] = (deviation / model.amplitude_)[:, 0] ** 2 + options["lam"] / w[b]
    return residuals, variances


@pytest.mark.parametrize(
    ("n", "d", "lams", "method"),
    [
        (26, 3, MANY, "band"),
        (12, 15, [1e-19, 1], "span"),
        (12, 40, MANY, "span"),
        (26, 2, [1e-19], "band"),
    ],
)
@pytest.mark.parametrize("size", [1, 2])
def test_a_value_and_its_gradient_are_left_out_together(rng, n, d, lams, method, size):
    X, w, groups = (
        cloud(n, d, decay=0.1 if d == 15 else 1),
        rng.uniform(0.5, 2, n),
        rng.permutation(n) // size,
    )
    y, G = (np.stack(pair, axis=1) for pair in zip(wave(X), wave(-X), strict=True))
    G[:, 1] *= -1
    options = {"kernel": "cauchy", "feature_scales": rng.uniform(1, 2, d), "fit_intercept": True}
    data = {"groups": groups, "sample_weight": w, "gradients": G}
    scan = kf.sweep(X, y, [5], lams, cv="loo", **data, **options)
    assert (scan.method[0, 0], scan.extended[0, 0]) == (method, lams[0] < 1e-15)
    residuals, variances = refitted(
        X, y, G, w, group_folds(groups), sigma=5, lam=lams[0], **options
    )
    assert scan.error[0, 0] == pytest.approx(np.average((residuals**2).mean(1), weights=w), 1e-5)
    held = Search().held_out(posed(X, y, **data, **options), 5, lams[0])
    assert_allclose(held.residuals, residuals, atol=1e-5 * np.abs(residuals).max())
    assert_allclose(held.variances, variances, rtol=1e-4)


@pytest.mark.parametrize(("d", "decay"), [(2, 1), (60, 0.5)])
def test_gradients_with_a_test_set_and_in_a_learning_curve(d, decay):
    X, Z, lams = cloud(40, d, 0, decay), cloud(130, d, 1, decay), [1e-13, 1e-8, 1e-3]
    (y, G), yz = wave(X), wave(Z)[0]
    curve = kf.learning_curve(X, y, [9, 40], [2], lams, gradients=G, test=(Z, yz))
    assert curve.landscapes[1].extended.tolist() == [[True, False, False]]
    for size, scan in zip(curve.sizes, curve.landscapes, strict=True):
        rows = np.random.default_rng(0).permutation(40)[:size]
        models = (
            kf.KernelRidge(sigma=2, lam=lam).fit(X[rows], y[rows], gradients=G[rows])
            for lam in lams
        )
        assert_allclose(
            scan.error[0], [np.mean((m.predict(Z) - yz) ** 2) for m in models], rtol=1e-3
        )
    flagged = kf.sweep(X, y, [2], [1e-16, 1e-3], gradients=G, test=(Z, yz), precision="double")
    assert flagged.reliable.tolist() == [[False, True]]


def test_gradients_under_an_executor_and_a_checkpoint(tmp_path, monkeypatch):
    X = cloud(30, 2)
    call = {"X": X, "y": wave(X)[0], "gradients": wave(X)[1], "lams": [1e-18, 1e-12, 1e-6]}
    local = kf.sweep(**call)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_equal(vars(kf.sweep(**call, executor=pool, checkpoint=tmp_path / "a")), vars(local))
    monkeypatch.delattr(Engines, "run")
    assert_equal(vars(kf.sweep(**call, checkpoint=tmp_path / "a")), vars(local))
    with pytest.raises(ValueError, match="other data"):
        kf.sweep(**call | {"gradients": X}, checkpoint=tmp_path / "a")


def test_many_features_get_folds_and_a_coarse_grid_by_default():
    X = cloud(70, 80, decay=0.6)
    y, G = wave(X)
    assert len(posed(X, y, cv=None, gradients=G).folds) == 5
    scan = kf.sweep(X, y, gradients=G, lams=[1e-9, 1e-6])
    assert len(scan.sigmas) < 9
    assert scan.best.error < kf.sweep(X, y, cv=5).best.error / 10
