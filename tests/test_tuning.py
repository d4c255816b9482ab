"""What KernelRidgeCV learns when it is told nothing, and what it obeys when it is told."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flint import arb_mat
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, Exact, plain_kernel, plain_predict, smooth_problem, to_arb

import krrfast as kf
from krrfast import _core
from krrfast._problem.samples import as_samples
from krrfast._problem.warps import strengths
from krrfast._search import scout
from krrfast._search.run import Search

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
INPUTS = Path(__file__).parent / "data/inputs"
PLAIN = {"kernel": "gaussian", "feature_scales": None, "fit_intercept": False}


def bonds(n, seed=0):
    """A bond in ångström and an angle in degrees, with a total energy and its gradient."""
    X = np.random.default_rng(seed).uniform([0.7, 70], [2.5, 170], (n, 2))
    fall, angle = np.exp(-2 * (X[:, 0] - 1)), np.radians(X[:, 1])
    y = -76 + 0.2 * (1 - fall) ** 2 + 0.1 * np.cos(angle) * fall
    G = np.c_[
        (0.8 * (1 - fall) - 0.2 * np.cos(angle)) * fall, -np.radians(0.1) * np.sin(angle) * fall
    ]
    return X, y, G


def rmse(model, Z, yz):
    return np.sqrt(np.mean((model.predict(Z) - yz) ** 2))


def scaled(u, parameters):
    log_scales, warps = np.split(parameters[:-1], 2)
    t = np.tanh(warps - 100) * (1 - 1e-9 * (warps < 50))
    x = np.where(warps < 50, np.expm1(warps * u) / warps, -np.log1p(-t * u) / t)
    return x / x.std(axis=0) / np.exp(log_scales)


def written_out_loss(kernel, u, y, w, U, parameters):
    x = scaled(u, parameters)
    A = np.sqrt(np.outer(w, w)) * plain_kernel(x, x, kernel) + np.exp(parameters[-1]) * np.eye(
        len(u)
    )
    H, y, U = np.linalg.inv(A), np.sqrt(w)[:, None] * y, np.sqrt(w)[:, None] * U
    P = H - H @ U @ np.linalg.solve(U.T @ H @ U, U.T @ H)
    fit = (len(u) - U.shape[1]) * np.mean(np.log(np.sum(y * (P @ y), axis=0)))
    return (fit + np.linalg.slogdet(A)[1] + np.linalg.slogdet(U.T @ H @ U)[1]) / 2


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("n", "free", "extended", "family"),
    [(9, 0, False, 0), (101, 1, False, 0), (51, 1, True, 0), (20, 1, False, 100)],
)
def test_the_loss_and_its_gradient(rng, kernel, n, free, extended, family):
    u, y = smooth_problem(rng, n, outputs=2, noise=0.05)
    w, U = rng.uniform(0.5, 2, n), np.ones((n, free))
    parameters = np.r_[rng.normal(0.5, 0.3, 3), np.add(family, [0.7, -1.5, 1e-5]), -5]
    call = (kernel, u, y, w, U if free else None, parameters, 2, extended)
    loss, gradient, curvature = _core.tuning_loss(*call, np.inf, 2)
    assert loss == pytest.approx(written_out_loss(kernel, u, y, w, U, parameters), abs=1e-8)
    ends = [
        [written_out_loss(kernel, u, y, w, U, parameters + s) for s in (h, -h)]
        for h in 1e-6 * np.eye(7)
    ]
    assert_allclose(gradient, -np.diff(ends)[:, 0] / 2e-6, atol=1e-3)
    assert_array_equal(_core.tuning_loss(*call, loss, 1)[2], curvature)
    above = _core.tuning_loss(*call, loss - 1, 1)
    assert (above[0], above[1].size) == (loss, 0)


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
def test_the_curvature_is_the_average_information(rng, kernel):
    u, y = smooth_problem(rng, 60, noise=0.05)
    parameters, ones = np.r_[0.3, 0.5, 0.8, 0.7, -1.5, 0.2, -5], np.ones(60)

    def system(p):
        return plain_kernel(scaled(u, p), scaled(u, p), kernel) + np.exp(p[-1]) * np.eye(60)

    H = np.linalg.inv(system(parameters))
    P = H - np.outer(H @ ones, H @ ones) / H.sum()
    beta = P @ y
    V = (
        np.array(
            [(system(parameters + h) - system(parameters - h)) @ beta for h in 1e-6 * np.eye(7)]
        )
        / 2e-6
    )
    expected = V @ (P - np.outer(beta, beta) / (y @ beta)) @ V.T * 59 / (2 * y @ beta)
    found = _core.tuning_loss(kernel, u, y, ones, ones, parameters, 2, False, np.inf, 2)[2]
    assert_allclose(found, expected, atol=1e-5 * expected.max())


def test_the_loss_in_double_double_where_float64_fails(rng):
    u, y = smooth_problem(rng, 40, 1)
    parameters = np.array([1.0, 0.3, -45])
    A = arb_mat(
        (Exact(scaled(u, parameters), 40).matrix(1) + to_arb(np.exp(-45) * np.eye(40))).tolist()
    )
    labels = arb_mat(y[:, None].tolist())
    exact = (40 * (labels.transpose() * A.solve(labels))[0, 0].log() + A.det().log()) / 2
    losses = [
        _core.tuning_loss("gaussian", u, y, np.ones(40), None, parameters, 0, e, np.inf, 1)[0]
        for e in (False, True)
    ]
    assert losses == [np.inf, pytest.approx(float(exact), abs=1e-3)]


def test_a_warp_is_the_stated_change_of_the_features(rng):
    X, y = smooth_problem(rng, 80, 2)
    Z, ranges = 30 * X[:20] ** 3, np.array([[-1, 3], [-1, 1]])

    def warped(x):
        u = (x[:, 0] - 1) / 2
        inner = u.clip(-1.25, 1.25)
        return np.c_[2 * (np.expm1(-inner) / -1 + np.exp(-inner) * (u - inner)), x[:, 1]]

    options = {"feature_warps": [-1, 0], "feature_ranges": ranges}
    model = kf.KernelRidge(sigma=5, lam=1e-3, **options).fit(X, y)
    K, Kz = (plain_kernel(warped(x), warped(X), sigma=5) for x in (X, Z))
    assert_allclose(model.predict(Z), plain_predict(K, Kz, y, 1e-3), atol=1e-9)
    scan = kf.sweep(X, y, [5], [1e-3], test=(Z, y[:20]), **options)
    assert scan.best.error == pytest.approx(rmse(model, Z, y[:20]) ** 2)
    slopes = [(model.predict(Z + h) - model.predict(Z - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    assert_allclose(model.gradient(Z), np.transpose(slopes), atol=1e-6)
    for bad in (
        {"feature_warps": [1]},
        {"feature_warps": [0, 13]},
        options | {"feature_ranges": [0, 1]},
    ):
        with pytest.raises(ValueError, match=r"feature_(warps|ranges) must"):
            kf.KernelRidge(**bad).fit(X, y)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_logarithmic_warp_is_the_logarithm_of_the_distance_to_its_singularity(rng, side):
    """On a range from 1 to 9, the singularity of strength log(9) / 2 lies at zero."""
    r, z = np.r_[1, 9, rng.uniform(1, 9, 30)], np.array([-3, 0, 0.1, 0.2, 1, 5, 10, 12])

    def warped(r):
        inner = r.clip(1 / 8, 10)
        return (5 * (np.log(inner) + (r - inner) / inner))[:, None]

    y, X, Z = np.sin(r), side * r[:, None], side * z[:, None]
    model = kf.KernelRidge(sigma=9, lam=1e-3, feature_warps=[100 - side * np.log(3)]).fit(X, y)
    K, Kz = (plain_kernel(warped(x), warped(r), sigma=9) for x in (r, z))
    assert_allclose(model.predict(Z), plain_predict(K, Kz, y, 1e-3), atol=1e-9)
    slopes = (model.predict(Z + 1e-6) - model.predict(Z - 1e-6)) / 2e-6
    assert_allclose(model.gradient(Z)[:, 0], slopes, atol=1e-5)


def test_a_faint_singularity_beside_the_range_is_straightened(rng):
    X = rng.uniform([10, 0], [500, 1], (1200, 2))
    y = np.sin(3 * X[:, 1]) + 1e-3 * np.log(X[:, 0])
    model, straight = (
        kf.KernelRidgeCV(feature_warps=warps).fit(X[:200], y[:200]) for warps in ("auto", None)
    )
    assert model.feature_warps_[0] == pytest.approx(100 - np.log(50) / 2, abs=0.3)
    assert rmse(model, X[200:], y[200:]) < rmse(straight, X[200:], y[200:]) / 10


def test_bumps_on_a_level_do_as_well_as_if_the_level_were_zero(rng, tmp_path):
    X, units = rng.uniform(-1, 1, (700, 3)), np.array([1, 100, 1e-3])
    y = np.exp(-2 * ((X[:, None] - [[0.2, 0, 0.4], [-0.5, 0.3, 0]]) ** 2).sum(axis=2)) @ [1, -0.5]
    plain = kf.KernelRidgeCV(**PLAIN).fit(X[:250], y[:250])
    Z, yz = X[250:] * units, y[250:] + 40
    model = kf.KernelRidgeCV().fit(X[:250] * units, y[:250] + 40)
    assert model.intercept_ == pytest.approx(40, abs=1e-2)
    assert rmse(model, Z, yz) < 1.15 * rmse(plain, X[250:], y[250:])
    assert_allclose(model.held_out_predictions_, y[:250] + 40, atol=1e-2)
    model.save(tmp_path / "model")
    again = kf.KernelRidge(**model.best_params_).fit(X[:250] * units, y[:250] + 40)
    for copy in (again, kf.load(tmp_path / "model")):
        assert_array_equal(copy.predict(Z), model.predict(Z))


@pytest.mark.parametrize("rank", [None, 20])
def test_a_given_intercept_is_obeyed(rng, tmp_path, rank):
    (X, y), levels = smooth_problem(rng, 60, outputs=2), np.array([3.0, -70])
    kf.KernelRidge(sigma=1, lam=1e-3, rank=rank, fit_intercept=levels).fit(
        X[:40], y[:40] + levels
    ).save(tmp_path / "model")
    model = kf.load(tmp_path / "model")
    plain = kf.KernelRidge(sigma=1, lam=1e-3, rank=rank).fit(X[:40], y[:40])
    assert_allclose(model.predict_interval(X), plain.predict_interval(X) + levels, atol=1e-8)
    chosen = kf.KernelRidgeCV(sigmas=[1], lams=[1e-3], rank=rank, fit_intercept=[3, -70])
    assert_allclose(chosen.fit(X[:40], y[:40] + levels).predict(X), model.predict(X))
    if rank is None:
        K = plain_kernel(X, X)
        expected = plain_predict(K, K, y, 1e-3) + levels
        assert_allclose(model.update(X[40:], y[40:] + levels).predict(X), expected, atol=1e-8)
    with pytest.raises(ValueError, match="each of 2 outputs"):
        kf.KernelRidge(fit_intercept=[1]).fit(X, y)


def test_a_polynomial_is_found_from_few_more_rows_than_it_has_terms(rng):
    X = rng.uniform(-1, 1, (240, 2))
    y = np.cos(5 * np.arccos(X[:, 0])) + X[:, 0] * X[:, 1] ** 3  # 21 terms reach its degree.
    assert rmse(kf.KernelRidgeCV().fit(X[:32], y[:32]), X[32:], y[32:]) < 0.01 * y.std()


@pytest.mark.parametrize(("n", "features"), [(50, 3), (260, 6), (600, 8)])
def test_a_quartic_is_as_exact_as_with_the_plain_model(rng, n, features):
    """Rosenbrock's function, from a fifth to a half more rows than a quartic has terms."""
    X = rng.uniform(-2, 2, (n + 200, features))
    y = (100 * (X[:, 1:] - X[:, :-1] ** 2) ** 2 + (1 - X[:, :-1]) ** 2).sum(axis=1)
    plain = kf.KernelRidge(sigma=300, lam=1e-24).fit(X[:n], y[:n])
    error = rmse(kf.KernelRidgeCV().fit(X[:n], y[:n]), X[n:], y[n:])
    assert error < min(1.15 * rmse(plain, X[n:], y[n:]), 1e-3 * y.std())


@pytest.mark.parametrize(
    ("most", "wrong", "loss"), [(3000, False, 1.15), (200, False, 3), (200, True, 1.15)]
)
def test_a_scouted_sweep_comes_close_to_a_whole_one(rng, monkeypatch, most, wrong, loss):
    """With noise in rows that the scout has not seen, λ must climb far."""
    monkeypatch.setattr("krrfast._search.scout.MOST_ROWS", most)
    X, y = smooth_problem(rng, 420, 4)
    samples = as_samples(X, y, fit_intercept=True)
    search = Search(metric="rmse")
    problem = search.pose(samples, X, y, None, None, None)
    if wrong:
        y[~np.isin(np.arange(420), scout.part_of(problem, 200).samples.kept)] += 1e-2 * rng.normal(
            size=220
        )
        problem = search.pose(as_samples(X, y, fit_intercept=True), X, y, None, None, None)
    (scan,), held = search.run_and_keep(problem, (1.5, 1e-10), scout.Hints())
    whole = kf.sweep(
        X, y, [1, 1.5, 2.2], np.logspace(-16, -2, 15), fit_intercept=True, metric="rmse"
    )
    assert scan.lams.size == 1
    assert scan.best.error < loss * whole.best.error
    assert (most > 420) == (scan.sigmas.size > 1)
    refit = kf.KernelRidge(sigma=scan.best.sigma, lam=scan.best.lam, fit_intercept=True)
    expected = refit.fit(X[1:], y[1:]).predict(X[:1]) - y[0]
    assert_allclose(held.residuals[0], expected, rtol=1e-2)


@pytest.mark.parametrize("row", range(4))
def test_one_wrong_label_is_taken_for_noise(row):
    """Tuning misses some of these rows, and takes another for roughness."""
    X = np.random.default_rng(12345).uniform(-1, 1, (1500, 1))
    y = np.sin(3 * X[:, 0]) + 0.01 * (np.arange(1500) == row)
    plain = kf.KernelRidge(sigma=1, lam=1e-8).fit(X[:900], y[:900])
    model = kf.KernelRidgeCV().fit(X[:900], y[:900])
    assert rmse(model, X[900:], y[900:]) < 1.5 * rmse(plain, X[900:], y[900:])


def test_an_easy_output_does_not_spoil_a_hard_one(rng):
    X = rng.uniform(0, 1, (500, 3))
    y = np.exp(-6 * ((X - 0.3) ** 2).sum(axis=1)) - np.exp(-9 * ((X - 0.7) ** 2).sum(axis=1))
    Y = np.c_[y / y.std(), X[:, 0] ** 2 / 0.3]
    tuned, plain = (kf.KernelRidgeCV(**options).fit(X[:150], Y[:150]) for options in ({}, PLAIN))
    assert rmse(tuned, X[150:], Y[150:]) < 1.15 * rmse(plain, X[150:], Y[150:])


def test_a_hopeless_model_gets_one_cell_on_all_the_rows(rng):
    X, y = smooth_problem(rng, 420, 4)
    problem = Search().pose(as_samples(X, y, fit_intercept=True), X, y, None, None, None)
    scans = [
        Search().run_and_keep(problem, (1.5, 1e-10), scout.Hints(goal))[0][0] for goal in (1e-12, 1)
    ]
    assert scans[0].error.size == 1 < scans[1].error.size


def test_it_beats_the_plain_model_and_can_be_fitted_again(tmp_path):
    (X, y, _), (Z, yz, _) = bonds(60), bonds(500, 1)
    model = kf.KernelRidgeCV().fit(X, y)
    assert rmse(model, Z, yz) < rmse(kf.KernelRidgeCV(**PLAIN).fit(X, y), Z, yz) / 100
    assert -2 < strengths(model.feature_warps_)[0] < -0.8  # The short bonds are spread out.
    model.save(tmp_path / "model")
    copies = kf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for copy in (
        *copies,
        kf.KernelRidge(**model.best_params_).fit(X, y),
        kf.KernelRidgeCV(threads=1).fit(X, y),
    ):
        assert_array_equal(copy.predict(Z), model.predict(Z))
    for copy in copies:
        assert copy.error_ == model.error_
        assert_array_equal(copy.held_out_predictions_, model.held_out_predictions_)
        assert_array_equal(copy.predict_interval(Z), model.predict_interval(Z))


@settings(derandomize=True, deadline=None, max_examples=10)
@given(seed=st.integers(0, 1000), noise=st.sampled_from([0, 1e-3, 0.3]))
def test_units_origins_and_order_do_not_matter(seed, noise):
    rng = np.random.default_rng(seed)
    X, y = smooth_problem(rng, 90, noise=noise)
    units, origins, order = 10 ** rng.uniform(-9, 9, 3), rng.normal(0, 100, 3), rng.permutation(60)
    model = kf.KernelRidgeCV().fit(X[:60], y[:60])
    other = kf.KernelRidgeCV().fit(((X + origins) * units)[order], (1e7 * (y - 50))[order])
    moved = other.predict((X[60:] + origins) * units) / 1e7 + 50
    assert np.abs(moved - model.predict(X[60:])).max() < 0.01 * rmse(model, X[60:], y[60:])
    assert_allclose(other.feature_scales_ / units, model.feature_scales_, rtol=1e-3)


@pytest.mark.parametrize(
    "extra",
    [
        lambda rng, n: np.full(n, 3e5),
        lambda rng, n: rng.integers(2, size=n),
        lambda rng, n: rng.normal(size=(n, 4)),
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.lognormal(0, 4, n),
    ],
    ids=["constant", "discrete", "irrelevant", "two tails", "one tail"],
)
def test_useless_features_are_harmless(rng, extra):
    X, y = smooth_problem(rng, 600, 2, noise=1e-3)
    wide = np.c_[X, extra(rng, 600)]
    errors = [
        np.median(np.abs(kf.KernelRidgeCV().fit(x[:100], y[:100]).predict(x[100:]) - y[100:]))
        for x in (X, wide)
    ]
    assert errors[1] < 1.3 * errors[0]


@pytest.mark.parametrize(("n", "d"), [(2, 1), (3, 2), (30, 1), (100, 8), (25, 60)])
def test_pure_noise_claims_no_skill(rng, n, d):
    y = rng.normal(size=n)
    assert kf.KernelRidgeCV().fit(rng.normal(size=(n, d)), y).error_ > 0.9 * y.var()


def test_constant_labels_and_features(rng):
    X = rng.normal(size=(20, 2))
    assert_allclose(kf.KernelRidgeCV().fit(X, np.full(20, 7.1)).predict(X + 1), 7.1)
    assert_allclose(kf.KernelRidgeCV().fit(0 * X, X[:, 0]).predict(0 * X), X[:, 0].mean())


def test_rough_data_gets_a_rough_kernel(rng):
    x = np.sort(rng.random(200))[:, None]
    walk = np.cumsum(rng.normal(size=200) * np.sqrt(np.diff(x[:, 0], prepend=0)))
    assert kf.KernelRidgeCV().fit(x, walk).kernel_ in ("exponential", "laplacian")
    assert kf.KernelRidgeCV(kernel=["gaussian", "matern32"]).fit(x, walk).kernel_ == "matern32"
    assert (
        kf.KernelRidgeCV(kernel=["gaussian", "laplacian"], sigmas=[1]).fit(x, walk).kernel_
        == "laplacian"
    )


def test_densities_do_as_well_as_with_the_plain_model():
    train, test = (kf.datasets.box(n, n_particles=1, n_grid=100, seed=n) for n in (60, 500))
    tuned, plain = (kf.KernelRidgeCV(**options).fit(train.X, train.y) for options in ({}, PLAIN))
    assert rmse(tuned, test.X, test.y) < 1.15 * rmse(plain, test.X, test.y)


def test_what_is_given_is_obeyed():
    X, y, _ = bonds(40)
    model = kf.KernelRidgeCV(sigmas=[10, 30]).fit(X, y)
    assert (model.kernel_, model.feature_scales_, model.feature_warps_, model.intercept_) == (
        "gaussian",
        None,
        None,
        0,
    )
    assert_array_equal(model.landscape_.error, kf.sweep(X, y, [10, 30]).error)
    model = kf.KernelRidgeCV(feature_scales=[1, 50], lams=[1e-4], fit_intercept=False).fit(X, y)
    assert (model.feature_scales_.tolist(), model.feature_warps_, model.lam_, model.intercept_) == (
        [1, 50],
        None,
        1e-4,
        0,
    )
    model = kf.KernelRidgeCV(kernel="matern32", feature_warps=[-1, 0]).fit(X, y)
    assert (model.kernel_, model.feature_warps_.tolist()) == ("matern32", [-1, 0])
    assert kf.KernelRidgeCV(feature_warps=None).fit(X, y).feature_warps_ is None
    assert kf.KernelRidgeCV(feature_scales=None).fit(X, y).feature_scales_ is None
    for bad in ("rbf", [], ["gaussian", "precomputed"]):
        with pytest.raises(ValueError, match="kernel must be one of"):
            kf.KernelRidgeCV(kernel=bad).fit(X, y)


def test_gradients_are_those_of_the_users_features():
    (X, y, G), (Z, yz, Gz) = bonds(25), bonds(200, 1)
    model = kf.KernelRidgeCV().fit(X, y, gradients=G)
    assert rmse(model, Z, yz) < rmse(kf.KernelRidgeCV().fit(X, y), Z, yz) / 10
    assert np.all(np.abs(model.gradient(Z) - Gz).mean(axis=0) < 1e-4 * Gz.std(axis=0))
    again = kf.KernelRidge(**model.best_params_).fit(X, y, gradients=G)
    assert_array_equal(again.predict(Z), model.predict(Z))


def test_a_small_output_is_learned_beside_a_large_one():
    table = pd.read_csv(INPUTS / "two_targets.csv")
    model = kf.KernelRidgeCV(metric="rmse").fit(table[["x"]], table[["big", "small"]])
    residuals = model.held_out_predictions_ - table[["big", "small"]]
    assert np.all(residuals.std() < 0.1 * table[["big", "small"]].std())
    assert 1 < model.error_ / np.sqrt(np.mean(residuals.to_numpy() ** 2)) < 1.4
    assert model.target_names_ == ["big", "small"]


@pytest.mark.parametrize(("name", "share"), [("mixed_units", 0.01), ("total_energy", 0.05)])
def test_tables_in_their_own_units(name, share):
    table = pd.read_csv(INPUTS / f"{name}.csv").to_numpy()
    model = kf.KernelRidgeCV().fit(table[:-50, :-1], table[:-50, -1])
    assert rmse(model, table[-50:, :-1], table[-50:, -1]) < share * table[:, -1].std()


def test_weights_groups_rank_and_the_progress_bar(rng, capsys):
    (X, y, _), (Z, yz, _) = bonds(150), bonds(200, 1)
    spoiled = y + (np.arange(150) < 50) * rng.normal(size=150)
    model = kf.KernelRidgeCV(progress=True).fit(X, spoiled, np.where(np.arange(150) < 50, 1e-10, 1))
    assert rmse(model, Z, yz) < 1e-3 * yz.std()
    assert "tuning" in capsys.readouterr().err
    apart = kf.KernelRidgeCV().fit(X, y, groups=X[:, 1] // 34)
    assert apart.error_ > 10 * kf.KernelRidgeCV().fit(X, y).error_
    small = kf.KernelRidgeCV(rank=20).fit(X, y)
    assert np.count_nonzero(small.dual_coef_) == 20
    assert rmse(small, Z, yz) < 0.01 * yz.std()


def test_tuning_keeps_to_float64_when_asked(rng):
    X = rng.normal(size=(170, 5))
    model = kf.KernelRidgeCV(precision="double").fit(X, 2 * X[:, -1])
    assert not model.extended_
    assert np.abs(model.predict(X / 2) - X[:, -1]).max() < 1e-4


def test_densities_in_their_own_units():
    train, test = kf.datasets.box(100, n_grid=200), kf.datasets.box(200, n_grid=200, seed=1)
    plain = kf.KernelRidgeCV(kernel="gaussian", feature_scales=None, fit_intercept=False)
    tuned, plain = (
        np.abs(model.fit(train.X, train.y).predict(test.X) - test.y).mean()
        for model in (kf.KernelRidgeCV(), plain)
    )
    assert tuned < 1.15 * plain
