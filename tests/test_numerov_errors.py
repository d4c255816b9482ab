"""The error estimate, the grid that a refusal names, and `bound`, against exact levels."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import ai_zeros

import krrfast as kf

ROOT = Path(__file__).parents[1]
H2 = ROOT.parent / "shared/data/h2"
K = np.arange(3)
AIRY, AIRY_SLOPE = (-zeros / 2 ** (1 / 3) for zeros in ai_zeros(3)[:2])


def solve(potential, left, right, n_grid, n_states):
    x = np.linspace(left, right, n_grid)
    with np.errstate(divide="ignore", invalid="ignore"):
        return kf.numerov.solve(potential(x), n_states, grid=x)


def by_sines(potential, left, right, count):
    """The levels of a smooth potential, from 200 sine functions."""
    t, weights = np.polynomial.legendre.leggauss(500)
    waves = np.pi * np.arange(1, 201)
    basis = np.sin(np.outer(waves, (t + 1) / 2))
    v = (basis * weights * potential(left + (right - left) * (t + 1) / 2)) @ basis.T
    return np.linalg.eigvalsh(v + np.diag((waves / (right - left)) ** 2 / 2))[:count]


def step(height, place):
    def mismatch(k):
        decay = np.sqrt(2 * height - k**2)
        return k * np.cos(k * place) * np.tanh(decay * (1 - place)) + decay * np.sin(k * place)

    k = brentq(mismatch, np.pi / 2 / place, np.pi / place * (1 + 1e-12))
    return lambda x: height * (x > place), 0, 1, [k**2 / 2]


def square_well(depth, half):
    highest = min(np.sqrt(2 * depth), np.pi / 2 / half)
    k = brentq(lambda k: k - np.sqrt(2 * depth) * np.cos(k * half), 0, highest)
    return lambda x: depth * (abs(x) > half), -4, 4.1, [k**2 / 2]


def hydrogen(momentum, radius):
    barrier = momentum * (momentum + 1) / 2
    return lambda r: barrier / r**2 - 1 / r, 0, radius, -0.5 / (K[:2] + momentum + 1) ** 2


# A potential, its walls, and its lowest levels where a formula gives them.
SMOOTH = {
    "box": (np.zeros_like, 0, np.pi, (K + 1) ** 2 / 2),
    "harmonic": (lambda x: x**2 / 2, -20, 20, K + 0.5),
    "high states": (lambda x: x**2 / 2, -14, 15, np.arange(40) + 0.5),
    "morse": (lambda x: 50 * np.expm1(-x) ** 2, -3, 12, 10 * (K + 0.5) - (K + 0.5) ** 2 / 2),
    "sech": (lambda x: -10 / np.cosh(x) ** 2, -12, 13, -((4 - K) ** 2) / 2),
    "uniform field": (lambda x: x, 0, 15, AIRY),
    "double well": (lambda x: (x**2 - 4) ** 2 + x / 10, -5, 5, None),
    "steep walls": (lambda x: x**10, -2.2, 2.3, None),
    "narrow dip": (lambda x: -30 * np.exp(-(((x - 0.4) / 0.03) ** 2)), 0, 1, None),
    "lattice": (lambda x: 100 * np.cos(25 * x), 0, 1, None),
}
SINGULAR = {
    "1s": hydrogen(0, 60),
    "2p": hydrogen(1, 90),
    "3d": hydrogen(2, 130),
    "mirrored 1s": (lambda r: 1 / r, -60, 0, [-0.5]),
    "screened": (lambda r: -2 / np.expm1(r), 0, 30, [-1.125]),
}
ROUGH = {
    "kink on a point": (abs, -12, 12, [AIRY_SLOPE[0], AIRY[0]]),
    "kink": (abs, -11, 12.3, [AIRY_SLOPE[0], AIRY[0]]),
    "step on a point": step(100, 0.5),
    "step": step(1e4, 0.437),
    "hard step": step(1e12, 0.613),
    "square well": square_well(20, 0.7),
    "narrow well": square_well(40, 0.08),
}


def problem(name):
    potential, left, right, levels = {**SMOOTH, **SINGULAR, **ROUGH}[name]
    exact = by_sines(potential, left, right, 3) if levels is None else levels
    return potential, left, right, np.array(exact)


def solve_as_advised(potential, left, right, n_grid, n_states):
    try:
        return solve(potential, left, right, n_grid, n_states)
    except kf.NumericalError as error:
        named = int(re.search(r"Use (\d+) points", str(error))[1])
    assert named > n_grid
    return solve(potential, left, right, named, n_states)


def ratios(name, grids):
    *walled, exact = problem(name)
    found = [solve_as_advised(*walled, n_grid, len(exact)) for n_grid in grids]
    return np.array([states.errors / abs(states.energies - exact) for states in found])


@pytest.mark.parametrize("name", SMOOTH)
def test_the_estimate_is_close_on_smooth_potentials(name):
    found = ratios(name, [201, 300, 555])
    assert found.min() > 1
    assert found.max() < 5


@pytest.mark.parametrize("name", SINGULAR)
def test_the_estimate_is_close_on_coulomb_potentials(name):
    found = ratios(name, [1500, 4001])
    assert found.min() > 1
    assert found.max() < 5


@pytest.mark.parametrize("name", ROUGH)
def test_the_estimate_covers_the_worst_place_of_a_step_or_kink(name):
    assert 0.95 < ratios(name, range(3000, 3040)).min() < 3


def test_the_estimate_covers_rounding():
    states = solve(lambda x: x**2 / 2, -10, 10, 200_001, 3)
    assert np.all(abs(states.energies - (K + 0.5)) < states.errors)
    assert states.errors.max() < 1e-11
    moved = solve(lambda x: 0 * x + 1e15, 0, 1, 500, 1)
    assert abs(moved.energies - 1e15 - np.pi**2 / 2) < moved.errors < 1


@pytest.mark.parametrize("name", [*SMOOTH, *SINGULAR, *ROUGH])
def test_a_level_is_within_a_percent_at_once_or_on_the_named_grid(name):
    *walled, exact = problem(name)
    for n_grid in (21, 50, 128):
        states = solve_as_advised(*walled, max(n_grid, 2 * len(exact) + 1), len(exact))
        if name != "narrow well" or n_grid > 21:  # No point of that grid lies in the well.
            assert np.all(abs(states.energies - exact) < 0.01 * states.orbital_kinetic_energies)


@pytest.mark.parametrize(
    ("walled", "n_grid", "exact", "most"),
    [
        (SMOOTH["harmonic"][:3], 21, 0.5, 200),
        (SMOOTH["harmonic"][:3], 3, 0.5, 5000),
        (hydrogen(0, 150)[:3], 500, -0.5, 5000),
        (hydrogen(0, 1500)[:3], 12, -0.5, 200_000),
    ],
)
def test_a_coarse_grid_is_refused_for_one_that_is_not_wasteful(walled, n_grid, exact, most):
    with pytest.raises(kf.NumericalError, match="limit is 1%"):
        solve(*walled, n_grid, 1)
    states = solve_as_advised(*walled, n_grid, 1)
    assert len(states.grid) < most
    assert states.energies[0] == pytest.approx(exact, rel=0.005)


def test_the_named_grid_serves_every_row_of_a_batch():
    frequencies = np.array([[0.1], [30], [1], [200], [5]])
    states = solve_as_advised(lambda x: (frequencies * x) ** 2 / 2, -25, 25, 101, 3)
    assert_allclose(states.energies, frequencies * (K + 0.5), rtol=0.005)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(height=st.floats(2.5, 12), place=st.floats(0.2, 0.8), n_grid=st.integers(10, 2000))
def test_any_step_is_within_its_estimate(height, place, n_grid):
    *walled, exact = step(10**height, place)
    states = solve_as_advised(*walled, n_grid, 1)
    assert 0.95 * abs(states.energies - exact) < states.errors
    assert states.errors < 0.01 * states.orbital_kinetic_energies


@settings(derandomize=True, deadline=None, max_examples=60)
@given(left=st.floats(0.5, 7), right=st.floats(0.5, 7))
def test_a_state_is_bound_unless_the_walls_raise_it(left, right):
    states = solve(lambda x: x**2 / 2, -left, right, 800, 8)
    raised = states.energies - (np.arange(8) + 0.5)
    assert not states.bound[raised > 2e-3].any()
    assert states.bound[raised < 1e-4].all()


@pytest.mark.parametrize("momentum", [0, 1, 3])
def test_the_origin_of_a_radial_problem_is_no_wall(momentum):
    states = solve(*hydrogen(momentum, 100)[:3], 4001, 9 - momentum)
    shells = np.arange(momentum + 1, 10)
    assert states.bound[shells <= 5].all()
    assert not states.bound[shells >= 7].any()


def test_a_high_barrier_is_a_wall_to_lean_on():
    states = solve(lambda x: np.where(x > -3.5, x**2 / 2, 1e30), -9, 9, 2001, 6)
    assert_array_equal(states.bound[[0, 5]], [True, False])
    assert not kf.numerov.solve(np.zeros(100), 3).bound.any()


@pytest.mark.skipif(not H2.exists(), reason="the curve of H₂ is not in ../shared/data")
def test_the_h2_example():
    example = runpy.run_path(str(ROOT / "examples/h2_levels.py"))
    levels = example["main"](H2)
    assert levels[0, 1] == pytest.approx(4163, abs=1)
    assert levels[1, 0] == pytest.approx(118.5, abs=0.1)
    assert_array_equal(np.isfinite(levels[0]), np.arange(17) < 15)

    r, energy = example["load_curve"](H2)
    assert not kf.numerov.solve(energy, 20, grid=r, mass=example["REDUCED_MASS"]).bound.any()
