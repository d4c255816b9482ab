from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import krrfast as kf

ROOT = Path(__file__).parents[1]
SNYDER = ROOT.parent / "shared/data/snyder2012/paper_potentials.txt"


def reference(name):
    return np.loadtxt(ROOT / "tests/data" / name, delimiter=",", skiprows=1)


def solve_discrete(v, n_states, **options):
    """Without the limit on the error, for potentials that stand for no continuous one."""
    return kf.numerov._solve(v, n_states, tolerance=np.inf, **options)


def checked(v, n_states, solve=kf.numerov.solve, **options):
    """Solves one potential, and checks what holds for every one."""
    states = solve(v, n_states, **options)
    phi = states.orbitals
    assert np.all(np.diff(states.energies) >= 0)
    assert_allclose(phi @ phi.T * states.grid[1], np.eye(n_states), rtol=0, atol=1e-10)
    assert not phi[:, [0, -1]].any()
    assert np.all(phi[np.arange(n_states), np.argmax(phi != 0, axis=1)] > 0)
    return states


def on_interval(potential, left, right, n_grid, n_states, **options):
    x = np.linspace(left, right, n_grid)
    return x, checked(potential(x), n_states, length=right - left, **options)


def harmonic(x):
    return x**2 / 2


def count_nodes(orbital):
    return np.count_nonzero(np.diff(np.sign(orbital[orbital != 0])))


def observed_orders(errors):
    """From the errors on grids whose step halves."""
    return -np.diff(np.log2(np.abs(errors)), axis=0)


# Exact levels


def test_well_matches_the_reference():
    depths, levels, kinetic = reference("well_levels.csv").T
    states = kf.numerov.solve(-np.outer(depths, np.sin(np.linspace(0, np.pi, 500)) ** 2))
    assert_allclose(states.energies[:, 0], levels, rtol=0, atol=1e-7)
    assert_allclose(states.kinetic_energy(1), kinetic, rtol=0, atol=1e-7)


@pytest.mark.skipif(not SNYDER.exists(), reason="Snyder's potentials are not in ../shared/data")
def test_box_matches_the_reference():
    dips = np.loadtxt(SNYDER, skiprows=1)[:, 2:].reshape(-1, 3, 3)[..., [0, 2, 1]]
    states = kf.numerov.solve(kf.datasets.gaussian_dips(np.linspace(0, 1, 500), dips), 4)
    exact = reference("box_levels.csv")
    assert_allclose(states.energies, exact[:, 1:5], rtol=0, atol=1e-6)
    for count in (1, 2, 3, 4):
        assert_allclose(states.kinetic_energy(count), exact[:, 4 + count], rtol=0, atol=1e-6)


def test_energies_kinetic_energies_and_orbitals_are_of_fourth_order():
    errors = []
    for n_grid in (101, 201, 401, 801):
        x, states = on_interval(harmonic, -10, 10, n_grid, 3)
        exact = np.arange(3) + 0.5
        ground = np.pi**-0.25 * np.exp(-(x**2) / 2)
        errors.append(
            [
                *(states.energies - exact),
                *(states.orbital_kinetic_energies - exact / 2),
                np.abs(states.orbitals[0] - ground).max(),
            ]
        )
    assert_allclose(observed_orders(errors), 4, atol=0.05)


def test_one_fermion_has_the_von_weizsacker_energy():
    x = np.linspace(0, 1, 500)
    states = checked(kf.datasets.gaussian_dips(x, [[9, 0.4, 0.05], [4, 0.6, 0.1]]), 1)
    # ∫ n′² / 8n = ½ ∫ (√n)′², taken from the sine series of √n.
    waves = np.pi * np.arange(1, 200)
    series = np.sqrt(2) * np.sin(np.outer(waves, x)) @ np.sqrt(states.density(1)) * x[1]
    assert states.kinetic_energy(1) == pytest.approx(np.sum((waves * series) ** 2) / 2, abs=1e-8)


def test_density_and_energies_are_sums_over_the_filled_levels():
    x = np.linspace(0, 2, 301)
    v = 30 * np.cos(3 * x)
    states = checked(v, 5, length=2, mass=3)
    for count in range(1, 6):
        density, total = states.density(count), states.energies[:count].sum()
        assert_allclose(density, np.sum(states.orbitals[:count] ** 2, axis=0), rtol=1e-14)
        assert np.trapezoid(density, x) == pytest.approx(count, rel=1e-13)
        assert states.total_energy(count) == pytest.approx(total, rel=1e-14)
        potential = np.trapezoid(density * v, x)
        assert states.kinetic_energy(count) == pytest.approx(total - potential, rel=1e-12)


# Potentials that break shooting methods


def test_long_forbidden_regions_neither_overflow_nor_grow_tails():
    x, states = on_interval(harmonic, -40, 40, 8001, 10)
    assert_allclose(states.energies, np.arange(10) + 0.5, rtol=1e-8)
    assert np.all(np.diff(np.abs(states.orbitals[:, x > 5]), axis=1) <= 0)
    assert np.all(np.diff(np.abs(states.orbitals[:, x < -5]), axis=1) >= 0)
    assert_allclose(states.orbitals[0, x == 20], np.pi**-0.25 * np.exp(-200), rtol=1e-3)


def test_a_coarse_step_in_a_steep_potential_makes_no_false_nodes():
    _, states = on_interval(harmonic, -40, 40, 401, 6)
    assert_allclose(states.energies, np.arange(6) + 0.5, rtol=3e-4)
    assert [count_nodes(orbital) for orbital in states.orbitals] == list(range(6))


def test_a_narrow_doublet_is_split():
    _, states = on_interval(lambda x: (x**2 - 4) ** 2, -6, 6, 8001, 2)
    assert_allclose(states.energies, [2.762405927, 2.762421822], rtol=0, atol=1e-9)
    even, odd = states.orbitals
    assert_allclose(even[::-1], even, rtol=0, atol=1e-8)
    assert_allclose(odd[::-1], -odd, rtol=0, atol=1e-8)


@pytest.mark.parametrize("n_grid", [8000, 8001, 200_001])
def test_a_degenerate_pair_keeps_both_members(n_grid):
    _, states = on_interval(lambda x: (x**2 - 9) ** 2, -7, 7, n_grid, 2)
    assert_allclose(states.energies, 4.214439809, rtol=0, atol=1e-9)
    assert_allclose(states.density(2)[::-1], states.density(2), rtol=0, atol=1e-10)


@pytest.mark.parametrize("barrier", [60, 200, 1000])
def test_a_band_of_many_wells_is_complete(barrier):
    wells, points = 60, 100
    cell = barrier * np.cos(np.pi * np.arange(points) / points) ** 2
    states = checked(np.resize(cell, wells * points + 1), wells + 1, length=wells)
    assert states.energies[-1] - states.energies[-2] > 10 * np.ptp(states.energies[:-1])
    inner_cells = states.density(wells)[:-1].reshape(wells, points)[10:-10]
    assert_allclose(inner_cells.sum(axis=1) / points, 1, rtol=1e-9)


def test_round_off_does_not_take_over_on_a_million_points():
    _, states = on_interval(harmonic, -10, 10, 1_000_000, 3)
    assert_allclose(states.energies, [0.5, 1.5, 2.5], rtol=1e-12)
    assert_allclose(states.orbital_kinetic_energies, [0.25, 0.75, 1.25], rtol=1e-11)
    empty = checked(np.zeros(1_000_001), 2, length=np.pi)
    assert_allclose(empty.energies, [0.5, 2], rtol=1e-11)


def test_high_states_have_their_levels_and_nodes():
    _, states = on_interval(harmonic, -30, 30, 12001, 300)
    assert_allclose(states.energies, np.arange(300) + 0.5, rtol=1e-6)
    assert [count_nodes(orbital) for orbital in states.orbitals] == list(range(300))


def test_the_coulomb_potential_is_of_second_order():
    errors = []
    for n_grid in (4001, 8001, 16001):
        with np.errstate(divide="ignore"):
            _, states = on_interval(lambda r: -1 / r, 0, 80, n_grid, 3)
        errors.append(states.energies + 0.5 / np.arange(1, 4) ** 2)
    assert np.abs(errors[-1]).max() < 1e-5
    assert_allclose(observed_orders(errors), 2, atol=0.05)


@pytest.mark.parametrize(("at_the_step", "order"), [(1.0, 1), (0.5, 2)])
def test_a_step_is_of_first_order_or_second_with_its_mean_value(at_the_step, order):
    def mismatch(energy):
        k, decay = np.sqrt(2 * energy), np.sqrt(2 * (100 - energy))
        return k / np.tan(k / 2) + decay / np.tanh(decay / 2)

    exact = brentq(mismatch, 5, 19)
    steps = [100 * np.heaviside(np.arange(-half, half + 1), at_the_step) for half in (256, 512)]
    errors = [checked(v, 1).energies[0] - exact for v in steps]
    assert_allclose(observed_orders(errors), order, atol=0.05)


@pytest.mark.parametrize("height", [1e9, 1e30, np.finfo(float).max])
def test_a_very_high_barrier_is_a_wall(height):
    v = np.zeros(1001)
    v[400] = height
    states = checked(v, 3)
    widths = np.array([0.6, 0.4, 0.3])
    assert_allclose(states.energies, (np.pi / widths) ** 2 / 2, rtol=1e-9)
    assert_allclose(states.orbital_kinetic_energies, states.energies, rtol=1e-14)
    assert not states.orbitals[0, :401].any()


@pytest.mark.parametrize("offset", [2.0**40, -(2.0**40)])
def test_an_offset_changes_only_the_energies(offset):
    v = np.round(50 * np.sin(np.linspace(0, 7, 300)))
    plain, moved = checked(v, 4), checked(v + offset, 4)
    assert_allclose(moved.energies, plain.energies + offset, rtol=3e-16)
    assert_array_equal(moved.orbitals, plain.orbitals)
    assert_array_equal(moved.kinetic_energy(4), plain.kinetic_energy(4))


# The same discrete problem, solved densely. Potentials are drawn in units of 6 / (m Δx²).

SHAPES = {
    "noise": lambda rng, i, size: size * rng.random(len(i)),
    "wild noise": lambda rng, i, _: 10 ** rng.uniform(-10, rng.uniform(-3, 3), len(i)),
    "random walk": lambda rng, i, size: size * np.cumsum(rng.normal(size=len(i))) / len(i) ** 0.5,
    "lattice": lambda rng, i, size: size * np.sin(np.pi * rng.integers(1, 30) * i / i[-1]) ** 2,
    "comb": lambda rng, i, size: size * (i % rng.integers(2, 40) < rng.integers(1, 20)),
    "tilted double well": lambda rng, i, size: (
        size * ((2 * i / i[-1] - 1) ** 2 - rng.random()) ** 2 + i * 10 ** rng.uniform(-22, -5)
    ),
    "equal cells": lambda rng, i, _: 1e30 * (i % rng.integers(2, 40) == 0),
    "nearly equal cells": lambda rng, i, _: (
        rng.choice([0.9999, 1 - 1e-12, 5]) * (i % rng.integers(5, 30) < rng.integers(1, 5))
        + 10 ** rng.uniform(-17, -11) * rng.random(len(i))
    ),
}


def dense_hamiltonian(heights):
    """Numerov's matrix on the points that are not walls, and which those are."""
    free = heights < 1
    free[[0, -1]] = False
    neighbours = np.abs(np.subtract.outer(*np.nonzero(free) * 2)) == 1
    one = np.eye(len(neighbours))
    kinetic = np.linalg.solve(10 * one + neighbours, 2 * one - neighbours)
    return kinetic + np.diag(heights[free]), free


@pytest.mark.parametrize("shape", SHAPES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(n_grid=st.integers(3, 40) | st.integers(250, 330), seed=st.integers(0, 2**32))
def test_any_potential_agrees_with_the_dense_solution(shape, n_grid, seed):
    rng = np.random.default_rng(seed)
    length, mass = 10 ** rng.uniform(-10, 10, 2)
    step = length / (n_grid - 1)
    unit = 6 / (mass * step**2)
    heights = SHAPES[shape](rng, np.arange(n_grid), 10 ** rng.uniform(-6, 0.5))
    heights = heights - heights[1:-1].min()
    hamiltonian, free = dense_hamiltonian(heights)
    levels = np.linalg.eigvalsh(hamiltonian)
    resolved = min(np.count_nonzero(levels <= np.pi**2 / 48), (n_grid - 1) // 2)

    states = checked(heights * unit, resolved, solve_discrete, length=length, mass=mass)
    energies, orbitals = states.energies / unit, states.orbitals[:, free] * np.sqrt(step)
    assert_allclose(energies, levels[:resolved], rtol=0, atol=2e-14)
    assert_allclose(orbitals @ hamiltonian, energies[:, None] * orbitals, rtol=0, atol=1e-12)
    kinetic = energies - orbitals**2 @ heights[free]
    assert_allclose(states.orbital_kinetic_energies / unit, kinetic, rtol=0, atol=1e-14)
    assert not states.orbitals[:, ~free].any()
    with pytest.raises(ValueError, match=f"resolves (only|at most) {resolved}"):
        solve_discrete(heights * unit, resolved + 1, length=length, mass=mass)


# Batches and arguments


def assert_same_states(batch, index, single):
    assert_array_equal(batch.energies[index], single.energies)
    assert_array_equal(batch.orbitals[index], single.orbitals)
    assert_array_equal(batch.orbital_kinetic_energies[index], single.orbital_kinetic_energies)
    assert_array_equal(batch.errors[index], single.errors)
    assert_array_equal(batch.bound[index], single.bound)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("count", "n_grid"), [(67, 301), (5, 40_001)])
def test_results_depend_on_neither_the_batch_nor_the_threads(count, n_grid, threads):
    x = np.linspace(-1, 1, n_grid)
    v = np.outer(np.geomspace(1, 1e6, count), (x**2 - 0.4) ** 2)
    batch = kf.numerov.solve(v, 3, threads=threads)
    for row in range(count):
        assert_same_states(batch, row, kf.numerov.solve(v[row], 3, threads=2))


def test_a_grid_stands_for_its_length_and_is_kept():
    x = np.linspace(-6, 9, 301)
    states = kf.numerov.solve(harmonic(x), 3, grid=x)
    assert_same_states(states, ..., kf.numerov.solve(harmonic(x), 3, length=15))
    assert_array_equal(states.grid, x)
    assert not np.shares_memory(states.grid, x)
    assert_same_states(states, ..., kf.numerov.solve(harmonic(x), 3, grid=np.float32(x)))


def test_leading_axes_are_kept():
    v = np.random.default_rng(0).normal(size=(2, 3, 1)) * np.linspace(0, 10, 41)
    states = kf.numerov.solve(v, 4)
    assert states.energies.shape == states.errors.shape == states.bound.shape == (2, 3, 4)
    assert states.density(2).shape == (2, 3, 41)
    assert states.kinetic_energy(2).shape == states.total_energy(2).shape == (2, 3)
    assert_same_states(states, (1, 2), kf.numerov.solve(v[1, 2], 4))


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, np.float32, np.int64, lambda v: v.repeat(2, 1)[:, ::2]],
)
def test_any_real_array_is_accepted(convert):
    v = np.random.default_rng(0).integers(-5, 5, (3, 1)) * np.arange(60.0)
    v.flags.writeable = False
    assert_same_states(kf.numerov.solve(convert(v), 2), ..., kf.numerov.solve(v, 2))


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, -1e300])
def test_values_at_the_walls_are_ignored(value):
    v = np.linspace(0, 20, 300)
    plain = kf.numerov.solve(v, 2)
    v[[0, -1]] = value
    assert_same_states(kf.numerov.solve(v, 2), ..., plain)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("point", [1, 7, 18])
def test_a_value_that_is_not_finite_is_located(value, point):
    v = np.zeros((5, 20))
    v[3, point] = value
    with pytest.raises(ValueError, match=f"(?i)row 3 of v has {value} at grid point {point}$"):
        kf.numerov.solve(v)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"v": 1.0}, "v must hold"),
        ({"v": [0, 0]}, "at least 3 grid points"),
        ({"v": np.zeros((0, 9))}, "at least one potential"),
        ({"v": np.zeros(9, complex)}, "v must be an array of real numbers"),
        ({"n_states": 0}, "n_states must"),
        ({"n_states": 2.0}, "n_states must"),
        ({"n_states": 10**30}, "resolves at most 4"),
        ({"length": 0}, "length must"),
        ({"grid": np.arange(9), "length": 8}, "either grid or length"),
        ({"grid": np.arange(8)}, r"grid must have shape \(9,\)"),
        ({"grid": [np.arange(9)]}, r"grid must have shape \(9,\)"),
        ({"grid": -np.arange(9)}, "grid must rise"),
        ({"grid": np.zeros(9)}, "grid must rise"),
        ({"grid": np.geomspace(1, 2, 9)}, "grid must be evenly spaced"),
        ({"grid": np.delete(np.arange(10), 4)}, "steps range from 1 to 2"),
        ({"grid": [*range(8), np.nan]}, "grid must be finite"),
        ({"grid": np.arange(9) * 1e-200}, "the length of grid"),
        ({"mass": np.nan}, "mass must"),
        ({"mass": 1e90, "length": 1e90}, r"mass \* length"),
        ({"threads": 0}, "threads must"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kf.numerov.solve(**{"v": np.zeros(9), **arguments})


def test_states_that_the_grid_cannot_resolve_are_refused():
    v = np.outer([0, 1], harmonic(np.linspace(-40, 40, 401)))
    with pytest.raises(kf.NumericalError, match=r"n_states is 40.* only 31 .* row 1 of v"):
        kf.numerov.solve(v, 40, length=80)


@pytest.mark.parametrize("method", ["density", "kinetic_energy", "total_energy"])
@pytest.mark.parametrize("n_particles", [0, 3, 1.5])
def test_the_particles_must_fit_the_states(method, n_particles):
    with pytest.raises(ValueError, match="n_particles"):
        getattr(kf.numerov.solve(np.zeros(50), 2), method)(n_particles)


def test_orbitals_that_exceed_memory_are_refused():
    with pytest.raises(MemoryError, match="GiB"):
        kf.numerov.solve(np.zeros(4_000_000), 1_000_000)
