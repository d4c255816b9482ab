"""A force field's numerics, against a written-out kernel and differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from toy_molecules import toy, written_predictions

from krrfast import _core
from krrfast.molecules import ForceField
from krrfast.molecules._fragments import starting_terms
from krrfast.molecules._graph import Graph
from krrfast.molecules._measurements import measure
from krrfast.molecules._parameters import Parameters
from krrfast.molecules._terms import core_kernel
from krrfast.molecules._tuning import _Likelihood


def parameters_of(frames):
    graph = Graph(frames.numbers, frames.positions)
    return Parameters(graph, starting_terms(graph, frames.positions))


def some_settings(frames, lam=1e-6, seed=0):
    """With scales and powers that differ from pair to pair."""
    parameters = parameters_of(frames)
    x = 0.3 * np.random.default_rng(seed).normal(size=len(parameters.priors))
    return {"terms": parameters.terms(x), "sigma": 1.3, "lam": lam, "energy_weight": 7.0}


def without(frames, energies=slice(0), forces=slice(0)):
    frames = frames[:]
    frames.energies[energies], frames.forces[forces] = np.nan, np.nan
    return frames


CASES = {
    "two copies": toy("peroxide").frames(4),
    "forces alone": without(toy("water").frames(4), energies=slice(None)),
    "energies alone": without(toy("formaldehyde").frames(11), forces=slice(None)),
    "some missing": without(toy("water").frames(4), 1, ([0, 2, 2, 2], [1, 0, 1, 2])),
    "linear": toy("carbon dioxide").frames(4, axes=(0, 0, 1)),
    "planar": toy("formaldehyde").frames(3, axes=(1, 1, 0)),
    "diatomic": toy("hydrogen fluoride").frames(4),
}


@pytest.mark.parametrize("case", CASES)
def test_it_equals_the_written_out_model(case, rng):
    frames = CASES[case]
    queries = frames.positions[:2] + 0.02 * rng.normal(size=frames.positions[:2].shape)
    chosen = some_settings(frames)
    energies, forces = ForceField(**chosen).fit(frames).predict(queries)
    exact = written_predictions(frames, queries, **chosen)
    zeros = (0, 0) if frames._has_energy.any() else (energies[0], exact[0][0])
    np.testing.assert_allclose(energies - zeros[0], exact[0] - zeros[1], rtol=0, atol=1e-8)
    np.testing.assert_allclose(forces, exact[1], rtol=0, atol=1e-7)


@pytest.mark.parametrize(("name", "count"), [("hydrogen fluoride", 10), ("water", 9)])
def test_every_cell_of_the_landscape_is_that_of_an_exact_refit(name, count):
    frames = toy(name).frames(count)
    chosen = some_settings(frames) | {"sigma": [6.0], "lam": [1e-20, 1e-11, 1e-4]}
    field = ForceField(**chosen).fit(frames)
    scan, (training, held) = field.landscape_, (frames[rows] for rows in field.split_)
    assert scan.extended[0].tolist()[::2] == [True, False]
    for lam, error in zip(scan.lams, scan.error[0], strict=True):
        cell = chosen | {"sigma": 6.0, "lam": lam}
        exact = written_predictions(training, held.positions, **cell)[1]
        assert error**2 == pytest.approx(np.mean((exact - held.forces) ** 2), rel=0.01)
        refit = ForceField(**cell).fit(training).predict(held.positions)[1]
        assert np.abs(refit - exact).max() < 0.005 * error


@pytest.fixture(scope="module", params=[1e-7, 1e-17])
def methanol(request):
    frames = toy("methanol").frames(19)
    field = ForceField(
        **some_settings(frames, request.param) | {"sigma": 30 if request.param < 1e-9 else 1}
    )
    assert field.fit(frames)._potential.extended == (request.param < 1e-9)
    return field


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.permutations([2, 4, 5]), st.sampled_from([1, -1]))
def test_rotations_translations_and_permutations_change_nothing(methanol, seed, hydrogens, hand):
    x, rng = toy("methanol").frames(1, seed).positions[0], np.random.default_rng(seed)
    turn = hand * Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    order = [0, 1, hydrogens[0], 3, *hydrogens[1:]]
    energy, forces = methanol.predict(x)
    moved = methanol.predict(x[order] @ turn + 10 * rng.normal(size=3))
    assert moved[0] == pytest.approx(energy, abs=1e-8)
    np.testing.assert_allclose(moved[1], forces[order] @ turn, rtol=0, atol=1e-7)


def test_forces_and_hessians_are_derivatives(methanol):
    x, step = toy("methanol").frames(1, 5).positions[0], 1e-3
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    rise = [
        [
            a - b
            for a, b in zip(
                methanol.predict(x + k * moves), methanol.predict(x - k * moves), strict=True
            )
        ]
        for k in (1, 2)
    ]
    slopes, bends = ((8 * near - far) / (12 * step) for near, far in zip(*rise, strict=True))
    hessian = methanol.hessian(x)
    np.testing.assert_allclose(methanol.predict(x)[1].ravel(), -slopes, rtol=0, atol=1e-5)
    np.testing.assert_allclose(hessian, -bends.reshape(x.size, -1), rtol=0, atol=1e-4)
    assert np.array_equal(hessian, hessian.T)
    assert np.array_equal(methanol.hessian(np.array([x + 0.01, x]))[1], hessian)


def test_a_result_depends_neither_on_the_batch_nor_on_the_threads(methanol):
    x = toy("methanol").frames(7, 5).positions
    energies, forces = methanol.predict(x)
    other = ForceField(**methanol.best_params_, threads=3).fit(toy("methanol").frames(19))
    assert other.predict(x[4])[0] == energies[4]
    assert np.array_equal(other.predict(x[4])[1], forces[4])


def test_without_room_for_the_matrix_it_iterates(monkeypatch):
    frames, tests = toy("methanol").frames(70), toy("methanol").frames(20, 1)
    chosen = some_settings(frames, 1e-5)
    dense = ForceField(**chosen).fit(frames)
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.006")
    free = ForceField(**chosen).fit(frames)
    assert (dense.method_, free.method_) == ("cholesky", "iterative")
    exact, found = dense.predict(tests)[1], free.predict(tests)[1]
    assert np.std(found - exact) < 0.005 * np.std(exact - tests.forces)


@pytest.mark.parametrize("case", ["two copies", "some missing", "energies alone"])
def test_the_likelihood_has_the_gradient_of_its_differences(case, rng):
    frames = CASES[case]
    parameters = parameters_of(frames)
    samples = measure(frames, core_kernel(parameters.first_terms(), len(frames.numbers)))
    objective = _Likelihood(parameters, samples, 2, lambda _: None)
    state = np.r_[0.3 * rng.normal(size=len(parameters.priors)), -7, -8]
    steps = 1e-4 * np.eye(len(state))
    rises = [objective.at(state + step).total - objective.at(state - step).total for step in steps]
    np.testing.assert_allclose(objective.at(state).gradient, np.array(rises) / 2e-4, atol=1e-5)


def test_the_curvature_is_the_average_information(rng):
    """It is half the overlap of how the parameters move K α, less what the amplitude would undo."""
    frames = without(toy("peroxide").frames(3), energies=slice(None))
    parameters, lam = parameters_of(frames), 1e-3
    x, moves = 0.3 * rng.normal(size=len(parameters.priors)), parameters.moves.toarray().T.copy()
    samples = measure(frames, core_kernel(parameters.terms(x), 4))
    n = len(samples.x)

    def system(x):
        unit = replace(samples, labels=np.eye(n), fragments=core_kernel(parameters.terms(x), 4))
        fit = _core.fit(unit.to_core(), 1.0, lam, False, 0, None, False, lambda _: 1e9, 1, False)
        return np.linalg.inv(fit.coefficients[0])

    y, A = samples.labels[:, 0], system(x)
    alpha = np.linalg.solve(A, y)
    effects = np.array(
        [(system(x + h) - system(x - h)) @ alpha / 2e-4 for h in 1e-4 * np.eye(len(x))]
    )
    metric = np.linalg.inv(A) - np.outer(alpha, alpha) / (y @ alpha)
    expected = effects @ metric @ effects.T * n / (2 * y @ alpha)
    found = _core.likelihood(samples.to_core(), lam, moves, np.ones((1, n)), np.inf, 2)[2]
    np.testing.assert_allclose(found[:-1, :-1], expected, atol=1e-5)
