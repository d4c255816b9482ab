from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson
from scipy.spatial.distance import cdist

import krrfast as kf

FIELDS = ("potentials", "densities", "kinetic_energies", "total_energies", "n_particles")


def median_neighbour_distance(X):
    return np.median(np.sort(cdist(X, X), axis=1)[:, 1])


def test_the_well_matches_the_reference():
    path = Path(__file__).parent / "data/well_levels.csv"
    depths, levels, kinetic = np.loadtxt(path, delimiter=",", skiprows=1).T
    data = kf.datasets.well(len(depths))
    assert_allclose(data.potentials, -np.outer(depths, np.sin(np.pi * data.grid) ** 2))
    assert_allclose(data.total_energies, levels, rtol=0, atol=1e-7)
    assert_allclose(data.y, kinetic, rtol=0, atol=1e-7)
    assert_array_equal(data.n_particles, 1)


def test_the_well_has_the_papers_error_scale_and_spacing():
    error_of_zero = simpson(kf.datasets.well(500).y ** 2, x=np.linspace(0, 100, 500))
    assert np.log10(error_of_zero) == pytest.approx(3.72, abs=0.005)
    assert median_neighbour_distance(kf.datasets.well(33).X) == pytest.approx(0.019, abs=0.0005)


def test_the_box_has_the_papers_spacing():
    assert median_neighbour_distance(kf.datasets.box(100).X) == pytest.approx(0.022, abs=0.003)


@pytest.mark.parametrize("counts", [(1, 2, 3, 4), [5, 2], 3, range(1, 3), np.array([2])])
def test_each_row_is_the_ground_state_of_its_potential_and_particle_number(counts):
    data = kf.datasets.box(7, n_particles=counts, n_grid=120)
    assert_array_equal(data.grid, np.linspace(0, 1, 120))
    assert_array_equal(data.n_particles, np.tile(counts, 7))
    distinct = data.potentials[:: np.size(counts)]
    assert len(np.unique(distinct, axis=0)) == 7
    assert_array_equal(data.potentials, distinct.repeat(np.size(counts), axis=0))
    for row, count in enumerate(data.n_particles):
        states = kf.numerov.solve(data.potentials[row], count)
        assert_allclose(data.densities[row], states.density(count), rtol=1e-13)
        assert data.kinetic_energies[row] == pytest.approx(states.kinetic_energy(count), rel=1e-13)
        assert data.total_energies[row] == pytest.approx(states.energies.sum(), rel=1e-13)


def test_a_coarse_grid_still_gives_accurate_labels():
    coarse, fine = (kf.datasets.box(200, n_particles=1, n_grid=n) for n in (25, 500))
    assert_allclose(coarse.y, fine.y, rtol=1e-3)


def test_features_carry_the_norm_of_functions():
    data = kf.datasets.box(3)
    assert_allclose(np.sum(data.X**2, axis=1), np.trapezoid(data.densities**2, data.grid))
    assert_array_equal(data.y, data.kinetic_energies)


def test_a_seed_fixes_the_rows_whatever_the_size_and_threads():
    large, small = kf.datasets.box(1200, seed=4), kf.datasets.box(600, seed=4, threads=1)
    for field in FIELDS:
        assert_array_equal(getattr(large, field)[:2400], getattr(small, field))
    assert not np.array_equal(kf.datasets.box(1, seed=5).potentials, small.potentials[:4])
    potential_energies = np.trapezoid(large.densities * large.potentials, large.grid)
    assert_allclose(large.kinetic_energies + potential_energies, large.total_energies, atol=1e-11)


def test_box_potentials_follow_the_papers_distribution():
    data = kf.datasets.box(4000, n_particles=1, n_grid=100)
    x = data.grid
    area, centre, spread = np.trapezoid(
        -data.potentials.mean(axis=0) * [x**0, x, (x - 0.5) ** 2], x
    )
    low, high = 0.03, 0.1
    assert area == pytest.approx(3 * 5.5 * np.sqrt(2 * np.pi) * (low + high) / 2, rel=0.02)
    assert centre / area == pytest.approx(0.5, abs=0.002)
    assert spread / area == pytest.approx(0.2**2 / 12 + (low**2 + high**2) / 2, rel=0.02)


def test_gaussian_dips_follow_their_formula():
    x = np.linspace(-1, 2, 31)
    dips = np.random.default_rng(0).uniform(0.1, 1, (2, 5, 4, 3))
    a, b, c = (dips[..., k, None] for k in range(3))
    expected = -np.sum(a * np.exp(-((x - b) ** 2) / (2 * c**2)), axis=-2)
    assert_allclose(kf.datasets.gaussian_dips(x, dips), expected, rtol=1e-13)
    assert_allclose(kf.datasets.gaussian_dips(x, dips[1, 2]), expected[1, 2], rtol=1e-13)
    assert_array_equal(kf.datasets.gaussian_dips([0, 1], [[2, 1, 1e-300]]), [0, -2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kf.datasets.box(0), "n_potentials"),
        (lambda: kf.datasets.box(2, n_particles=()), "n_particles"),
        (lambda: kf.datasets.box(2, n_particles=(1, 0)), "n_particles"),
        (lambda: kf.datasets.box(2, n_particles=1.5), "n_particles"),
        (lambda: kf.datasets.box(2, n_grid=8), "n_grid"),
        (lambda: kf.datasets.box(2, seed=None), "seed"),
        (lambda: kf.datasets.well(2.5), "n_depths"),
        (lambda: kf.datasets.well(2, n_grid=2), "n_grid"),
        (lambda: kf.datasets.gaussian_dips([[0.0]], [[1, 1, 1]]), "x must"),
        (lambda: kf.datasets.gaussian_dips([0.0], [1, 1, 1]), "parameters must"),
        (lambda: kf.datasets.gaussian_dips([0.0], [[1, 1, 0]]), "widths"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_data_set_that_exceeds_memory_is_refused():
    with pytest.raises(MemoryError, match="GiB"):
        kf.datasets.box(10**12)
