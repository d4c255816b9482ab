"""Orbital-free ground states, against Numerov's."""

import functools
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import krrfast as kf
from krrfast import dft
from krrfast.datasets import box, gaussian_dips
from krrfast.dft._family import recover_potentials

KCAL = 627.509474
X = np.linspace(0, 1, 200)
BOTH = pytest.mark.parametrize("labelled", [False, True], ids=["plain", "derivatives"])


def train(v, count, labelled, length=1.0, **options):
    states = kf.numerov.solve(v, count, length=length)
    slopes = states.total_energy(count)[:, None] / count - v if labelled else None
    functional = dft.KineticFunctional(length=length, **options)
    return functional.fit(states.density(count), states.kinetic_energy(count), slopes)


def errors(state, v, count, length=1.0):
    return KCAL * np.abs(
        state.energy - kf.numerov.solve(v, count, length=length).total_energy(count)
    )


def dips(n, seed):
    return box(n, n_particles=1, n_grid=len(X), seed=seed).potentials


@functools.cache
def in_the_box(count, labelled):
    return train(
        dips(100, 2), count, labelled, **({"sigma": 0.8, "lam": 3e-11} if labelled else {})
    )


@BOTH
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_unseen_potentials_of_the_family_converge(count, labelled):
    functional, v = in_the_box(count, labelled), dips(500, 1)
    state = functional.ground_state(v, count)
    assert state.converged.all()
    assert not state.outside.any()
    assert np.mean(errors(state, v, count) <= KCAL * state.energy_error) >= 0.9
    assert errors(state, v, count).mean() < (0.01 if labelled else 0.6)
    assert state.density.min() >= 0
    assert_allclose(np.trapezoid(state.density, X), count, rtol=1e-12)
    assert_allclose(state.kinetic_energy, functional.predict(state.density), rtol=1e-6)
    assert_allclose(state.energy - state.kinetic_energy, np.trapezoid(state.density * v, X), 1e-12)


@BOTH
@pytest.mark.parametrize("count", [1, 3])
def test_potentials_outside_the_family_never_converge(count, labelled):
    v = dips(1, 1)[0]
    strangers = [
        10 * v,
        -3 * v,
        v + 20 * X,
        v + 20 * np.sin(40 * X),
        v + gaussian_dips(X, [[30, 0.1, 0.02]]),
        500 * (X - 0.5) ** 2,
        gaussian_dips(X, [[10, 0.2, 0.05]]),
        np.where(X < 0.7, v, 1e90),
    ]
    state = in_the_box(count, labelled).ground_state(strangers, count)
    assert state.outside.all()
    assert not state.converged.any()
    assert np.isfinite(state.energy).all()
    assert np.isposinf(state.energy_error).all()
    assert state.density.min() >= 0
    assert_allclose(np.trapezoid(state.density, X), count, rtol=1e-12)


def straying(seed):
    """Potentials of the family, rescaled and given one more dip or bump of any size."""
    random = np.random.default_rng(seed)
    extra = random.uniform((-1, 0, 0.01), (1, 1, 0.3), (50, 1, 3))
    strength = 10 ** random.uniform(-2, 2, (50, 1))
    return dips(50, seed) * random.uniform(0, 2, (50, 1)) + strength * gaussian_dips(X, extra)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 10**6), count=st.sampled_from([1, 3]), labelled=st.booleans())
def test_what_converges_at_the_edge_of_the_family_is_no_worse_than_its_tail(seed, count, labelled):
    """The worst of 10,000 ordinary potentials is off by 1.1 kcal/mol, or by 16 if plain."""
    v = straying(seed)
    state = in_the_box(count, labelled).ground_state(v, count)
    passed = errors(state, v, count)[state.converged]
    assert np.quantile(passed, 0.9) < (1.1 if labelled else 16)
    assert passed.max() < (5 if labelled else 30)
    assert np.all(passed < 10 * KCAL * state.energy_error[state.converged])


def harmonic(n, seed):
    stiffness, centre = np.random.default_rng(seed).uniform([0.7, 9.6], [1.5, 10.4], (n, 2)).T
    return stiffness[:, None] * (20 * X - centre[:, None]) ** 2 / 2


@BOTH
@pytest.mark.parametrize("count", [1, 3])
def test_a_curved_family_with_empty_tails(count, labelled):
    functional, v = train(harmonic(60, 0), count, labelled, 20.0), harmonic(200, 1)
    state = functional.ground_state(v, count)
    assert state.converged.all()
    assert errors(state, v, count, 20.0).mean() < (0.01 if labelled else 0.6)
    assert state.density.min() >= 0
    assert_allclose(np.trapezoid(state.density, 20 * X), count, rtol=1e-12)
    assert_allclose(state.kinetic_energy, functional.predict(state.density), rtol=1e-6)

    hidden_well = np.where(np.abs(X - 0.08) < 0.05, -5.0, v[0])
    assert not functional.ground_state(hidden_well, count).converged


@BOTH
def test_one_parameter(labelled):
    shape = -(np.sin(np.pi * X) ** 2)
    functional = train(np.outer(np.linspace(0, 100, 33), shape), 1, labelled)
    v = np.outer(np.linspace(0, 100, 90), shape)
    state = functional.ground_state(v)
    assert state.converged.all()
    assert errors(state, v, 1).max() < 0.05
    assert not functional.ground_state(np.outer([-50, 150], shape)).converged.any()


def test_the_result_is_the_minimum_that_a_general_optimiser_finds():
    training, v = box(40, n_particles=1, n_grid=len(X)), dips(1, 1)[0]
    functional = train(training.potentials, 1, True, sigma=1.0, lam=1e-6)
    mean = training.densities.mean(axis=0)
    axes = np.linalg.svd(training.densities - mean)[2][:4]

    def energy(c):
        n = mean + c @ axes
        return functional.predict(n) + n @ v * X[1], axes @ (functional.derivative(n) + v) * X[1]

    best = minimize(energy, np.zeros(4), jac=True, tol=1e-9)
    state = functional.ground_state(v, directions=4)
    assert state.energy == pytest.approx(best.fun, abs=1e-5)
    assert_allclose(state.density, mean + best.x @ axes, atol=1e-3)


def test_local_principal_components_on_request():
    v = dips(200, 1)
    state = in_the_box(1, False).ground_state(v, neighbours=30, directions=5)
    assert errors(state, v, 1)[state.converged].mean() < 1.6
    assert state.converged.mean() > 0.95


def test_a_failed_search_is_reported_with_the_best_training_density():
    training, v = box(40, n_particles=1, n_grid=len(X)), dips(5, 1)
    concave = dft.KineticFunctional(1.0, 1e-10).fit(training.densities, -training.y)
    state = concave.ground_state(v)
    assert not state.converged.any()
    assert not state.outside.any()
    assert_allclose(state.energy, (v @ training.densities.T * X[1] - training.y).min(axis=1))


@BOTH
def test_a_result_depends_on_neither_batch_nor_threads_nor_walls_nor_offset(labelled):
    functional, v = in_the_box(2, labelled), dips(54, 1)
    whole = functional.ground_state(v.reshape(6, 9, -1), 2)
    assert whole.density.shape == (6, 9, len(X))
    one = functional.ground_state(np.r_[np.inf, v[10, 1:-1] + 1000, np.inf], 2)
    assert one.converged
    assert one.energy - 2000 == pytest.approx(whole.energy[1, 1], abs=1e-5)
    options = {"sigma": functional.sigma_, "lam": functional.lam_, "threads": 1}
    serial = train(dips(100, 2), 2, labelled, **options).ground_state(v, 2)
    assert_array_equal(serial.energy, whole.energy.ravel())
    assert_array_equal(serial.energy_error, whole.energy_error.ravel())
    assert one.energy_error == pytest.approx(whole.energy_error[1, 1], rel=0.01)


@BOTH
def test_identical_training_densities_hold_only_their_own_potential(labelled):
    v = dips(2, 0)
    state = train(np.tile(v[0], (8, 1)), 1, labelled, sigma=1.0, lam=1e-8).ground_state(v)
    assert not state.converged[1]
    assert errors(state, v, 1)[0] < 1e-3


@pytest.mark.parametrize("count", [1, 4])
def test_potentials_are_recovered_from_their_densities(count):
    data = box(10, n_particles=count, n_grid=len(X))
    difference = recover_potentials(data.densities, count, None) - data.potentials
    assert np.ptp(difference[:, 10:-10], axis=1).max() < 0.05


def test_the_example(capsys):
    runpy.run_path(Path(__file__).parents[1] / "examples/own_potentials.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "500 of 500" in printed
    assert "converged = False, outside = True" in printed
