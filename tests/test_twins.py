"""Rows that are equal, or nearly so, are held out together. Others are not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import group_folds, leave_one_out_folds, refit_errors, smooth_problem

import krrfast as kf
from krrfast._problem.regions import find_twins

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
INPUTS = Path(__file__).parent / "data/inputs"
COPIES = {
    "exact": lambda a: a,
    "float32": lambda a: a.astype(np.float32).astype(float),
    "six digits": np.vectorize(lambda v: float(f"{v:.6g}"), otypes=[float]),
}


def count(X):
    return len(np.unique(find_twins(None, np.ascontiguousarray(X), None)))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    n=st.sampled_from([4, 30, 200, 1000]),
    d=st.sampled_from([1, 2, 7, 100]),
    copy=st.sampled_from(sorted(COPIES)),
    share=st.sampled_from([0.1, 1]),
)
def test_copies_are_found_in_any_units_and_order(n, d, copy, share):
    rng = np.random.default_rng([n, d])
    X = rng.uniform(-1, 1, (n, d)) * 10 ** rng.uniform(-4, 4, d)
    both = rng.permutation(np.r_[X, COPIES[copy](X[: int(share * n)])])
    # On a line, some distinct points are as close as a copy.
    assert count(both) == pytest.approx(n, rel=0.05 * (d == 1))


def layouts(rng):
    for d in (1, 2, 5):
        yield rng.random((500, d))
        yield rng.standard_cauchy((200, d))
        yield np.r_[rng.random((50, d)), np.full((1, d), 1e9)]
        for clusters, width in ((2, 1e-9), (4, 1e-4), (10, 1e-3), (30, 1e-2)):
            yield rng.random((clusters, d)).repeat(200 // clusters, 0) + width * rng.random(
                (200 // clusters * clusters, d)
            )
    yield np.linspace(0, 1, 5000)[:, None]
    yield np.geomspace(1e-12, 1, 200)[:, None]
    yield np.stack(np.meshgrid(np.arange(20) * 1e6, np.arange(5) * 1e-3), axis=-1).reshape(-1, 2)


def test_dense_clustered_and_gridded_points_stay_apart(rng):
    for X in layouts(rng):
        assert count(X) == len(X)


def test_replicates_with_a_little_jitter(rng):
    assert count(rng.random((40, 3)).repeat(4, axis=0) + 1e-4 * rng.normal(size=(160, 3))) < 50


def test_what_is_asked_for_is_obeyed(rng):
    X, y = smooth_problem(rng, 20, noise=0.1)
    X, y, grids = np.r_[X, X + 1e-9], np.r_[y, y], ([1], [1e-6, 1e-2])
    together = refit_errors(X, y, *grids, group_folds(np.arange(40) % 20))
    assert_allclose(kf.sweep(X, y, *grids).error, together, rtol=1e-6)
    assert_allclose(kf.sweep(X, y, *grids, cv=20).error, together, rtol=1e-6)
    apart = refit_errors(X, y, *grids, leave_one_out_folds(40))
    assert_allclose(kf.sweep(X, y, *grids, cv="loo").error, apart, rtol=1e-6)
    assert_allclose(kf.sweep(X, y, *grids, cv=40, groups=np.arange(40)).error, apart, rtol=1e-6)
    K = kf.kernel_matrix(X)
    assert_allclose(kf.sweep(K, y, None, grids[1], kernel="precomputed").error, together, rtol=1e-6)
    assert kf.regions(X) == kf.regions(X[:20])


@pytest.mark.parametrize("plain", [False, True])
def test_a_symmetric_scan(plain):
    def scan(degrees):
        x = np.cos(np.radians(degrees))
        return x[:, None], 1 + np.cos(3 * np.radians(degrees)) + x / 2

    options = {"kernel": "gaussian", "feature_scales": None} if plain else {}
    model, (Z, yz) = (
        kf.KernelRidgeCV(**options).fit(*scan(np.arange(5, 360, 10))),
        scan(np.arange(5, 176)),
    )
    assert np.sqrt(np.mean((model.predict(Z) - yz) ** 2)) < 3e-9


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_data_joined_with_its_copy_gives_the_model_of_the_distinct_rows(rng, copy):
    X, y = smooth_problem(rng, 560, 3, noise=1e-3)
    single = kf.KernelRidgeCV().fit(X[:60], y[:60])
    double = kf.KernelRidgeCV().fit(np.r_[X[:60], copy(X[:60])], np.r_[y[:60], copy(y[:60])])
    assert double.error_ == pytest.approx(single.error_, rel=0.2)
    errors = [np.mean((model.predict(X[60:]) - y[60:]) ** 2) for model in (single, double)]
    assert errors[1] == pytest.approx(errors[0], rel=0.3)


def test_files_with_repeated_rows():
    table = pd.read_csv(INPUTS / "replicates.csv").to_numpy()
    model = kf.KernelRidgeCV().fit(table[:, :2], table[:, 2])
    assert model.predict([[48, 250]]) == pytest.approx(12.4, abs=1)
    table = pd.read_csv(INPUTS / "doubled_rows.csv").to_numpy()
    whole, half = (kf.sweep(t[:, :2], t[:, 2], fit_intercept=True) for t in (table, table[:60]))
    assert_array_equal(whole.sigmas[:3], half.sigmas[:3])
    assert whole.best.error == pytest.approx(half.best.error, rel=0.3)
