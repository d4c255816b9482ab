"""What is vouched for is right: error bars, `converged` and the map's refusals, against Numerov."""

import functools
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krrfast as kf
from krrfast import dft
from krrfast.datasets import box, gaussian_dips

KCAL = 627.509474
RELEASED = Path(__file__).parent / "data/format1"


def dips(x, random, n, wide):
    return gaussian_dips(
        x, random.uniform((-10 if wide else 1, 0.4, 0.03), (10, 0.6, 0.1), (n, 3, 3))
    )


def molecules(x, random, n, wide):
    low, high = ([0.5, 0.5, 0], [3, 3, 4]) if wide else ([1, 1, 1], [2, 2, 2.5])
    left, right, bond = random.uniform(low, high, (n, 3)).T[:, :, None]
    return -left / np.hypot(1, x - 10 + bond / 2) - right / np.hypot(1, x - 10 - bond / 2)


def springs(x, random, n, wide):
    low, high = ([0.4, 9.2], [2.5, 10.8]) if wide else ([0.7, 9.6], [1.5, 10.4])
    stiffness, centre = random.uniform(low, high, (n, 2)).T[:, :, None]
    return stiffness * (x - centre) ** 2 / 2


def waves(x, random, n, wide):
    orders = np.arange(1, 5)
    amplitudes = random.uniform(-1, 1, (n, 4)) * (2 if wide else 1) / orders
    return amplitudes @ np.cos(np.outer(orders, x) * np.pi / 3)


def morse(x, random, n, wide):
    low, high = ([3, 0.5], [16, 1.4]) if wide else ([6, 0.7], [12, 1.1])
    depth, rate = random.uniform(low, high, (n, 2)).T[:, :, None]
    return depth * (1 - np.exp(rate * (2 - x))) ** 2


GRIDS = {
    morse: (10.0, 240),
    dips: (1.0, 150),
    molecules: (20.0, 240),
    springs: (20.0, 200),
    waves: (3.0, 101),
}


@functools.cache
def solved(family, count, n, seed, wide=False):
    length, points = GRIDS[family]
    v = family(np.linspace(0, length, points), np.random.default_rng(seed), n, wide)
    return v, kf.numerov.solve(v, count, length=length)


def check_bands(functional, v, exact, count=1):
    """Returns the state, and the errors of the results that converged."""
    state = functional.ground_state(v, count)
    errors = np.abs(state.energy - exact)[state.converged]
    bands = state.energy_error[state.converged]
    assert np.mean(errors <= bands) >= 0.9
    assert np.all(errors < 10 * bands)
    assert_array_equal(np.isfinite(state.energy_error), state.converged)
    return state, errors


def check_family(functional, family, count):
    v, exact = solved(family, count, 400, 100)
    state, errors = check_bands(functional, v, exact.total_energy(count), count)
    assert state.converged.mean() >= 0.98
    assert np.median(state.energy_error) < 30 * np.median(errors)
    v, exact = solved(family, count, 400, 101, wide=True)
    assert check_bands(functional, v, exact.total_energy(count), count)[0].converged.sum() > 40


@pytest.mark.parametrize("labelled", [False, True], ids=["plain", "derivatives"])
@pytest.mark.parametrize(
    ("family", "count", "rows"),
    [
        (dips, 1, 30),
        (dips, 2, 60),
        (molecules, 1, 40),
        (springs, 2, 40),
        (waves, 3, 50),
        (morse, 3, 40),
    ],
)
def test_bands_hold_inside_a_family_and_beyond_it(family, count, rows, labelled):
    v, states = solved(family, count, rows, 1)
    slopes = states.total_energy(count)[:, None] / count - v if labelled else None
    functional = dft.KineticFunctional(*(1.2, 1e-11) if labelled else (), length=GRIDS[family][0])
    functional.fit(states.density(count), states.kinetic_energy(count), slopes)
    check_family(functional, family, count)


def test_repeated_rows_do_not_flatter_the_bands():
    v, states = solved(dips, 1, 30, 1)
    rows = np.tile(np.arange(30), 3)
    functional = dft.KineticFunctional(2.0, 1e-12)
    check_family(functional.fit(states.density()[rows], states.kinetic_energy()[rows]), dips, 1)
    mapping = dft.DensityMap(9.0, 1e-9).fit(v[rows], states.density()[rows])
    assert not mapping.outside(solved(dips, 1, 400, 100)[0]).any()


@pytest.fixture(scope="module")
def plain():
    data = box(100, n_particles=1, seed=2)
    return data.grid, dft.KineticFunctional().fit(data.densities, data.y)


def test_a_false_minimum_below_von_weizsaeckers_bound_does_not_converge(plain):
    x, functional = plain
    state = functional.ground_state(15 * np.exp(-((x - 0.5) ** 2) / (2 * 0.07**2)))
    assert not state.converged
    assert state.energy_error == np.inf


def test_dips_of_either_sign_converge_only_if_they_are_right(plain):
    x, functional = plain
    v = dips(x, np.random.default_rng(0), 2000, wide=True)
    state, errors = check_bands(functional, v, kf.numerov.solve(v).total_energy())
    assert errors.max() * KCAL < 30
    assert state.converged.mean() > 0.4
    shortfall = dft.von_weizsaecker(state.density) - state.kinetic_energy
    assert np.all(shortfall <= state.energy_error * (1 + 1e-9))


def test_each_particle_number_and_imposed_chart_gets_its_own_bands():
    data = box(40, n_particles=(1, 3), n_grid=150, seed=5)
    functional = dft.KineticFunctional().fit(data.densities, data.y)
    for count in (1, 3):
        v, exact = solved(dips, count, 400, 100)
        assert check_bands(functional, v, exact.total_energy(count), count)[0].converged.all()
    coarse = functional.ground_state(v, 3, directions=2)
    assert np.mean(np.abs(coarse.energy - exact.total_energy(3)) <= coarse.energy_error) >= 0.9
    assert coarse.converged.mean() >= 0.98


@pytest.mark.parametrize(
    ("family", "count", "spoil"),
    [
        (molecules, 2, lambda n: n.round(10)),
        (molecules, 1, lambda n: n.round(7)),
        (springs, 3, lambda n: n.round(10)),
        (springs, 1, lambda n: n * (n > 1e-9)),
        (molecules, 2, lambda n: np.abs(n + np.random.default_rng(0).normal(0, 1e-11, n.shape))),
    ],
    ids=["rounded", "coarsely", "steep", "cut", "noisy"],
)
def test_a_plain_functional_needs_no_tails(family, count, spoil):
    states = solved(family, count, 60, 2)[1]
    n = spoil(states.density(count))
    functional = dft.KineticFunctional(length=20.0).fit(n, states.kinetic_energy(count))
    check_family(functional, family, count)
    v = solved(family, count, 60, 2)[0][0].copy()
    v[8:24] = v.min() + 0.01  # A well among the lost tails, which would take a fermion or share it.
    assert functional.ground_state(v, count).outside


@pytest.mark.parametrize(("family", "count"), [(dips, 1), (dips, 3), (molecules, 2), (waves, 2)])
def test_a_map_answers_only_where_it_is_right(family, count):
    length, points = GRIDS[family]
    v, states = solved(family, count, 80, 3)
    mapping = dft.DensityMap(length=length).fit(v, states.density(count))
    assert not mapping.outside(solved(family, count, 400, 100)[0]).any()

    wide, exact = solved(family, count, 400, 101, wide=True)
    inside = ~mapping.outside(wide)
    misplaced = np.abs(mapping.predict(wide[inside]) - exact.density(count)[inside]).sum(axis=1)
    assert misplaced.max() * length / (points - 1) / (2 * count) < 0.03

    x = np.linspace(0, 1, points)
    strangers = np.array([50 * x, 500 * (x - 0.5) ** 2, v[0] - 100 * (np.abs(x - 0.1) < 0.05)])
    assert mapping.outside(strangers).all()
    with pytest.raises(ValueError, match=r"row 1 of v is outside.*3 of 4.*outside\(v\)"):
        mapping.predict(np.r_[v[:1], strangers])


def test_a_map_is_judged_by_its_latest_fit():
    v, states = solved(dips, 1, 30, 1)
    tilted = v + np.linspace(0, 50, v.shape[1])
    mapping = dft.DensityMap().fit(v, states.density())
    assert mapping.outside(tilted[0])
    assert pickle.loads(pickle.dumps(mapping)).outside(tilted[0])
    exact = kf.numerov.solve(tilted).density()
    assert_allclose(mapping.fit(tilted, exact).predict(tilted[0]), exact[0], atol=1e-2)
    assert mapping.outside(v.reshape(5, 6, -1)).shape == (5, 6)
    assert mapping.outside(v).all()


@pytest.mark.parametrize("rows", [1, 2])
def test_a_map_of_very_few_rows_knows_only_those(rows):
    v, states = solved(dips, 1, 30, 1)
    mapping = dft.DensityMap(9.0, 1e-9).fit(v[:rows], states.density()[:rows])
    assert_allclose(mapping.predict(v[0]), states.density()[0], atol=1e-5)
    assert mapping.outside(np.linspace(0, 50, v.shape[1]))


def test_files_of_the_first_release_get_the_same_protection():
    unseen = box(200, n_particles=1, n_grid=41, seed=1)
    for name in ("functional", "derivatives"):
        functional = kf.load(RELEASED / f"{name}.krr")
        state, _ = check_bands(functional, unseen.potentials, unseen.total_energies)
        assert state.converged.mean() >= 0.98
    with pytest.raises(ValueError, match="outside the family"):
        kf.load(RELEASED / "map.krr").predict(50 * unseen.grid)
