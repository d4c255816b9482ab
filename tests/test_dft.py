"""The learned functional, its derivative, the density map and the textbook functionals."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krrfast as kf
from krrfast import dft
from krrfast.datasets import box

KCAL = 627.509474
SNYDER = Path(__file__).resolve().parents[2] / "shared/data/snyder2012/paper_potentials.txt"


def derivatives(data):
    return (data.total_energies / data.n_particles)[:, None] - data.potentials


def kcal(found, exact):
    return np.abs(found - exact).mean() * KCAL


@pytest.fixture(scope="module")
def unseen():
    return box(1000, n_particles=1, seed=1)


@pytest.fixture(scope="module")
def small():
    return box(30, n_particles=(1, 2), n_grid=61)


@pytest.mark.skipif(not SNYDER.exists(), reason="needs ../shared/data/snyder2012")
def test_targets_on_snyders_training_potentials(unseen):
    dips = np.loadtxt(SNYDER, skiprows=1)[:, 2:].reshape(-1, 3, 3)[:, :, [0, 2, 1]]
    v = kf.datasets.gaussian_dips(unseen.grid, dips)
    states = kf.numerov.solve(v)
    plain = dft.KineticFunctional().fit(states.density(), states.kinetic_energy())
    trained = dft.KineticFunctional().fit(
        states.density(), states.kinetic_energy(), states.energies - v
    )
    found = trained.ground_state(unseen.potentials)
    assert kcal(plain.predict(unseen.densities), unseen.y) <= 0.2
    assert kcal(trained.predict(unseen.densities), unseen.y) <= 0.005
    assert kcal(found.energy, unseen.total_energies) <= 0.01
    assert found.converged.all()


@pytest.mark.usefixtures("shared_dft_choices")
@pytest.mark.parametrize("seed", [2, 3])
def test_targets_on_other_draws(unseen, seed):
    data = box(100, n_particles=1, seed=seed)
    plain = dft.KineticFunctional().fit(data.densities, data.y)
    trained = dft.KineticFunctional().fit(data.densities, data.y, derivatives(data))
    assert kcal(plain.predict(unseen.densities), unseen.y) <= 0.2
    assert kcal(trained.predict(unseen.densities), unseen.y) <= 0.005
    assert kcal(trained.ground_state(unseen.potentials).energy, unseen.total_energies) <= 0.01
    assert kcal(trained.derivative(unseen.densities), derivatives(unseen)) < 10

    n, exact = unseen.densities[:20], derivatives(unseen)[:20]
    raw = plain.derivative(n)
    projected = np.abs(plain.project(n, raw - exact)).mean()
    assert projected < 0.1 * np.abs(plain.project(n, exact)).mean()
    assert projected < 0.05 * np.abs(raw - exact).mean()


def test_is_kernel_ridge_on_the_distance_between_functions(small):
    length, rows = 3.0, small.n_particles == 1
    n, unit = small.densities / length, np.sqrt(length / 60)
    plain = dft.KineticFunctional(0.8, 1e-6, length).fit(n, small.y)
    twin = kf.KernelRidge(sigma=0.8, lam=1e-6).fit(n * unit, small.y)
    assert_allclose(plain.predict(1.01 * n), twin.predict(1.01 * n * unit), rtol=1e-8)
    assert (plain.sigma_, plain.lam_, plain.n_particles_) == (pytest.approx(0.8), 1e-6, (1, 2))

    trained = dft.KineticFunctional(0.8, 1e-6).fit(small.densities, small.y, derivatives(small))
    twin.fit(small.X[rows], small.y[rows], gradients=derivatives(small)[rows] / np.sqrt(60))
    assert_allclose(
        trained.predict(1.01 * small.densities)[rows], twin.predict(1.01 * small.X[rows]), 1e-8
    )


@pytest.mark.parametrize("labelled", [False, True])
def test_derivative_is_that_of_predict(small, labelled):
    functional = dft.KineticFunctional(1.0, 1e-4, length=2.0)
    functional.fit(small.densities / 2, small.y, derivatives(small) if labelled else None)
    n, bump = small.densities[:4] / 2, 1e-4 * np.sin(5 * small.grid)
    change = (functional.predict(n + bump) - functional.predict(n - bump)) / 2
    assert_allclose(functional.derivative(n) @ bump * (2 / 60), change, rtol=1e-5)


def test_a_longer_box_gives_the_scaled_results(small):
    """With x -> L x, densities fall as 1 / L and energies as 1 / L²."""
    unit = dft.KineticFunctional().fit(small.densities, small.y, derivatives(small))
    long = dft.KineticFunctional(length=8.0).fit(
        small.densities / 8, small.y / 64, derivatives(small) / 64
    )
    v = box(20, n_particles=2, n_grid=61, seed=1).potentials
    one, other = unit.ground_state(v, 2), long.ground_state(v / 64, 2)
    assert_allclose(other.energy * 64, one.energy, rtol=1e-8)
    assert_allclose(other.density * 8, one.density, atol=1e-5)
    assert_array_equal(other.converged, one.converged)


def test_a_given_parameter_is_kept_and_noise_is_averaged(small):
    n, slopes = small.densities, derivatives(small)
    for labels in (None, slopes):
        assert dft.KineticFunctional(sigma=1.5).fit(n, small.y, labels).sigma_ == 1.5
        assert dft.KineticFunctional(lam=1e-7).fit(n, small.y, labels).lam_ == 1e-7
    noisy = small.y + np.random.default_rng(0).normal(0, 0.02, len(n))
    assert np.abs(dft.KineticFunctional().fit(n, noisy, slopes).predict(n) - small.y).mean() < 0.008


@pytest.mark.parametrize("labelled", [False, True])
def test_survives_pickle_and_save(small, tmp_path, labelled):
    n, energies, slopes = small.densities.copy(), small.y.copy(), derivatives(small)
    functional = dft.KineticFunctional(2.0, 1e-13).fit(n, energies, slopes if labelled else None)
    n[:] = energies[:] = slopes[:] = 0  # The model owns its data.
    state = functional.ground_state(small.potentials, 2)
    functional.save(tmp_path / "t.krr")
    for copy in (pickle.loads(pickle.dumps(functional)), kf.load(tmp_path / "t.krr")):
        assert_array_equal(copy.derivative(small.densities), functional.derivative(small.densities))
        assert_array_equal(copy.ground_state(small.potentials, 2).energy, state.energy)
    assert kcal(state.energy[1::2], small.total_energies[1::2]) < 5


def test_shapes_follow_the_batch(small):
    functional = dft.KineticFunctional(1.0, 1e-8).fit(small.densities, small.y)
    n = small.densities[:6].reshape(2, 3, 61)
    assert functional.predict(n).shape == (2, 3)
    assert functional.derivative(n).shape == functional.project(n, n).shape == n.shape
    assert isinstance(functional.predict(list(n[0, 0])), float)
    assert functional.derivative(n[0, 0]).shape == (61,)


def test_bad_input_is_named(small):
    n, energies = small.densities, small.y
    fresh = dft.KineticFunctional(1.0, 1e-8)
    fitted = dft.KineticFunctional(1.0, 1e-8).fit(n, energies, derivatives(small))
    for message, call in {
        "not fitted": lambda: fresh.predict(n),
        "one value for each density": lambda: fresh.fit(n, energies[1:]),
        "must not be negative.*row 0": lambda: fresh.fit(np.r_[-n[:1], n[1:]], energies),
        "derivatives has 59 rows": lambda: fresh.fit(n, energies, n[1:]),
        "derivatives must be finite": lambda: fresh.fit(n, energies, n * np.nan),
        "length must be": lambda: dft.KineticFunctional(length=0).fit(n, energies),
        "at least 3 training rows": lambda: dft.KineticFunctional().fit(n[:2], energies[:2]),
        "60 grid points, but the training grid has 61": lambda: fitted.predict(n[:, 1:]),
        "another particle number": lambda: fitted.predict(3 * n[0]),
        "n_particles is 3, but.*1, 2": lambda: fitted.ground_state(n[0], 3),
        "neighbours needs directions": lambda: fitted.ground_state(n[0], neighbours=9),
        "at least 6 training": lambda: fresh.fit(n[:4], energies[:4]).ground_state(n[0]),
        "one particle number": lambda: dft.DensityMap().fit(small.potentials, n),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_density_map(unseen, tmp_path):
    data = box(100, n_particles=1, seed=2)
    mapping = dft.DensityMap().fit(data.potentials, data.densities)
    n = mapping.predict(unseen.potentials)
    assert n.min() >= 0
    assert_allclose(n.sum(axis=1) / 499, 1, rtol=1e-12)
    assert np.abs(n - unseen.densities).mean() < 1e-3
    kinetic = dft.KineticFunctional().fit(data.densities, data.y).predict(n)
    assert kcal(kinetic + (n * unseen.potentials).sum(axis=1) / 499, unseen.total_energies) < 0.3

    shifted = np.r_[np.inf, unseen.potentials[0, 1:-1] + 7, np.inf]
    mapping.save(tmp_path / "map.krr")
    assert_allclose(kf.load(tmp_path / "map.krr").predict(shifted), n[0], atol=1e-5)


def test_textbook_functionals_of_a_free_particle():
    length = 3.0
    n = 2 / length * np.sin(np.linspace(0, np.pi, 2001)) ** 2
    local, exact = 5 * np.pi**2 / (12 * length**2), np.pi**2 / (2 * length**2)
    assert dft.local(n, length=length) == pytest.approx(local, rel=1e-12)
    assert dft.von_weizsaecker(n, length=length) == pytest.approx(exact, rel=1e-6)
    assert dft.gradient_corrected(n, length=length, coefficient=0.25) == pytest.approx(
        local - exact / 4
    )


def test_textbook_functionals_in_the_box(unseen, small):
    assert kcal(dft.local(unseen.densities), unseen.y) == pytest.approx(224, rel=0.05)
    assert kcal(dft.gradient_corrected(unseen.densities), unseen.y) < 170
    assert_allclose(dft.von_weizsaecker(unseen.densities), unseen.y, rtol=2e-5)
    assert np.all(dft.von_weizsaecker(small.densities[1::2]) < small.y[1::2])
