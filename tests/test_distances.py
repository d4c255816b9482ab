"""Distances by the expanded square."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import plain_kernel

import krrfast as kf


def expands(X, **options):
    """Against few points the core uses differences, which round in another way."""
    whole, part = (kf.kernel_matrix(X[:48], Z, **options) for Z in (X, X[:96]))
    return not np.array_equal(whole[:, :96], part)


@pytest.mark.parametrize("d", [65, 256, 515])
@pytest.mark.parametrize("scaled", [False, True])
def test_close_pairs_far_from_the_origin_keep_their_digits(rng, d, scaled):
    X, scales = rng.normal(size=(403, d)), rng.uniform(0.3, 3, d) if scaled else None
    gaps = np.r_[0, np.geomspace(1e-9, 2, 39)]
    X[-40:] = X[:40] + gaps[:, np.newaxis] * rng.normal(size=(40, d))
    X += 1e5
    steps = (X[-40:] - X[:40]) / (scales if scaled else 1)
    lengths = np.sqrt(np.sum(steps.astype(np.longdouble) ** 2, axis=1))
    # This kernel is linear in the distance, so an error of its square would show the most.
    options = {"kernel": "exponential", "feature_scales": scales}
    assert expands(X, sigma=d**0.5, **options)
    for sigma in (1e-6, 1e-2, d**0.5):
        K = kf.kernel_matrix(X, sigma=sigma, threads=3, **options)
        assert_allclose(np.diagonal(K, 363), np.exp(-lengths / sigma), rtol=0, atol=1e-15)
        assert_array_equal(np.r_[np.diagonal(K), K[0, 363]], 1)
    both = kf.kernel_matrix(X, X, sigma=sigma, threads=1, **options)
    assert_array_equal(both, K)
    assert_array_equal(both, both.T)
    assert_allclose(both[:20], kf.kernel_matrix(X, X[:20], sigma=sigma, **options).T, rtol=5e-15)


def test_a_point_whose_square_is_huge_leaves_the_others_alone(rng):
    X = rng.normal(size=(200, 80))
    far = np.vstack([X[:30], np.full(80, 1e100)])
    assert expands(X, sigma=9)
    assert_allclose(kf.kernel_matrix(far, X, sigma=9), plain_kernel(far, X, sigma=9), rtol=1e-13)


def test_clusters_are_left_to_differences(rng):
    X = rng.normal(size=(400, 100)) + 30 * rng.integers(2, size=(400, 1))
    assert not expands(X, sigma=10)


def test_a_prediction_does_not_depend_on_the_other_queries(rng):
    X, Z = rng.normal(size=(2, 300, 100))
    model = kf.KernelRidge(sigma=10, lam=1e-6).fit(X, np.sin(X[:, 0]))
    found, few = model.predict(Z), model.predict(Z[:5])
    assert_array_equal(model.predict(Z[7:50]), found[7:50])
    assert not np.array_equal(few, found[:5])
    assert_allclose(few, found[:5], atol=1e-12)
