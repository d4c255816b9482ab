"""Chooses the grid: starts from the data's own scales, extends it, then refines it."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.checks import LARGEST, SMALLEST, Floats
from .._engines.task import Stage
from .._problem.folds import Problem
from .._problem.regions import Regions
from .driver import Cells, Driver

# A bound on the rounds of growth. Each can widen σ sixfold, so this spans twelve decades.
ROUNDS = 16
# How high λ may go, in decades from the kernel's diagonal. There every model is a constant.
HIGHEST_LAM = 8
# The first σ, over one that is near the best.
AROUND = np.array([1 / 1.25, 1, 1.25])
# A likeliest λ within this factor of the least is held there, as for a polynomial. Its σ may then
# be too wide, on a plateau of the error, so a narrow one is tried too.
PRESSED, NARROW = 200, 0.4


@dataclass(frozen=True)
class Pace:
    """How densely to search. λ is counted in half-decades from the kernel's diagonal."""

    gain: float  # in the logarithm of the error, that is worth more cells
    wider: tuple[float, ...]  # the factors by which σ grows past the upper edge
    narrower: tuple[float, ...]
    # A flat edge may be the bottom of the valley, so it is looked past, but only so many times.
    flat_extensions: int
    refinements: int  # each halves the spacing beside the best cell
    lams: range
    lower: range  # the steps that are added below the lowest λ
    higher: range
    lam_gain: float = 0  # if not zero, λ grows only where the error falls by this at the edge

    def starting_lams(self, decade: float) -> Floats:
        grid: Floats = 10.0 ** (decade + np.array(self.lams) / 2)
        return grid


# For methods whose λ cost little. It starts with those that float64 can vouch for, so that noisy
# data never pays for more. A gain of 0.2% is below the promise's own 0.5%.
FINE = Pace(0.002, (2, 6), (1 / 4, 1 / 2), 2, 3, range(-16, 5), range(-8, 0), range(1, 5))
# For those that factorise anew for each λ. An error changes by 5% from one set of folds to another.
COARSE = Pace(0.05, (2,), (1 / 2,), 2, 1, range(-22, -9, 6), range(-4, -3), range(4, 5))
# From a σ and λ that the likelihood has found, and with λ counted from there. The valley is close,
# and a gain under 5% is within the luck of the held-out rows.
NEAR = Pace(0.05, (1.6,), (1 / 1.6,), 0, 1, range(-6, 4), range(-10, 0, 2), range(1, 5))
# The same for a few noisy rows, whose held-out errors differ by a sixth by luck. Following those
# far from the likeliest λ gave test errors that were 2 to 10% larger.
CLOSE = Pace(0.15, (1.6,), (1 / 1.6,), 0, 0, range(-1, 2), range(-2, 0), range(1, 3), 0.15)
# How many rows are few: with noise, and without. On those, a wider search gained nothing on new
# data, and only made the held-out errors flatter the model.
FEW_ROWS, FEWEST_ROWS = 150, 64
# Without noise, where cells may need double-double, which takes five times as long. Below the
# likeliest λ the error hardly changes, so two are enough. Of more rows, a part goes first.
DEEP = Pace(0.05, (1.25,), (1 / 1.25,), 0, 1, range(-5, 0, 4), range(-4, -3), range(4, 5), 0.3)
SCOUTED_ROWS = 400
# Along σ alone, at the λ that a part of the rows has shown.
LEAN = Pace(0.05, (1.25,), (1 / 1.25,), 0, 1, range(1), range(0), range(0))


def is_exact(lam: float, unit: float = 1.0) -> bool:
    """Whether labels whose likeliest λ is this have no noise to speak of."""
    return lam < 1e-6 * unit


def _starting_sigmas(regions: Regions | None, pace: Pace) -> Floats:
    """From half the nearest-neighbour distance to four times the largest, in at most ten steps."""
    if regions is None:
        return np.ones(1)
    if pace is COARSE:  # Noise-free data has its valley near the largest distance.
        return np.multiply(regions.sigma_l, [0.5, 1, 2])
    octaves = math.log2(8 * regions.sigma_l / regions.sigma_s)
    stride = math.ceil(octaves / 9)
    grid: Floats = 4 * regions.sigma_l * 2.0 ** (stride * np.arange(-round(octaves / stride), 1))
    return grid


def _pace(driver: Driver, regions: Regions | None, decade: int) -> Pace:
    """Coarse if a σ takes over 20 ms, and its cost grows with the number of λ."""
    core, lams = driver.engines.core, FINE.starting_lams(decade)
    sigma, n_folds = regions.sigma_l if regions else 1.0, len(driver.engines.problem.folds)
    once, twice = (core.estimate(Stage.QUICK, sigma, lams.repeat(k), n_folds)[0] for k in (1, 2))
    spans = driver.engines.problem.samples.gradients is not None
    return COARSE if spans and once > 4e9 and twice > 1.8 * once else FINE


def _pace_near(problem: Problem, lam: float, extend: bool) -> Pace:
    s, rows = problem.samples, len(np.unique(problem.twins))
    if not is_exact(lam, s.lam_unit):
        return CLOSE if rows <= FEW_ROWS else NEAR
    if rows * s.width <= FEWEST_ROWS:
        return CLOSE
    # The likeliest λ is a guide only for the values of single rows.
    guide = problem.groups is not None and len(problem.groups) > rows and s.width == 1
    deep = FEW_ROWS < rows <= SCOUTED_ROWS and not problem.rank
    return DEEP if guide and deep and extend else NEAR


def lowest_decade(rows: int, extend: bool) -> int:
    """The first whole decade of λ at which a singular kernel can be vouched for."""
    return math.ceil(math.log10(5 * _core.least_lambda(rows, extend)))


def least_lam(driver: Driver) -> float:
    """That decade for the driver's rows, at their weights."""
    s = driver.engines.problem.samples
    return 10.0 ** lowest_decade(len(s.x), driver.extend) * float(s.weights.max())


def search_along(driver: Driver, sigma: float, lam: float, alone: bool) -> "Grid":
    """One λ at σ ``alone``, or with its neighbours as far as the error falls."""
    grid = Grid(driver, LEAN, sigma * (np.ones(1) if alone else AROUND), np.array([lam]))
    grid.improve(sigmas=True, lam_decade=None)
    return grid


def search_grid(
    driver: Driver,
    sigmas: Floats | None,
    lams: Floats | None,
    regions: Regions | None,
    decade: int,
    start: tuple[float, float] | None,
) -> "Grid":
    """Evaluates the given values, and chooses those that are None. λ has the unit 10^decade."""
    pace = _pace(driver, regions, decade) if sigmas is None or lams is None else FINE
    first = _starting_sigmas(regions, pace), pace.starting_lams(decade)
    if start and pace is FINE:
        # Rows that all come k times, or have that weight, need k times the λ for the same model.
        problem, weights = driver.engines.problem, driver.engines.problem.samples.weights
        unit = float(np.median(np.bincount(problem.twins, weights)[np.unique(problem.twins)]))
        pace = _pace_near(problem, (lam := start[1] / unit) * weights.max(), driver.extend)
        first = start[0] * AROUND, unit * pace.starting_lams(round(2 * math.log10(lam)) / 2)
        least = least_lam(driver)
        if driver.extend and start[1] < PRESSED * least:
            first = (
                start[0] * np.r_[NARROW, AROUND],
                np.array([least]) if pace is DEEP else first[1],
            )
    grid = Grid(
        driver,
        pace,
        first[0] if sigmas is None else np.unique(sigmas),
        first[1] if lams is None else np.unique(lams),
    )
    if pace is DEEP and np.isnan(grid.cells.error).all():
        return search_grid(driver, sigmas, lams, regions, decade, None)
    grid.improve(sigmas=sigmas is None, lam_decade=decade if lams is None else None)
    return grid


@dataclass
class Grid:
    """Ascending σ and λ, with their cells."""

    driver: Driver
    pace: Pace
    sigmas: Floats
    lams: Floats

    def __post_init__(self) -> None:
        self.cells = self.driver.evaluate(self.sigmas, self.lams)
        self._floor = self.driver.engines.core.floor
        self._looked_below = 0.0
        self._thorough = self.pace in (FINE, COARSE)  # The others' first grids are dense already.
        self._lowest = lowest_decade(len(self.driver.engines.problem.samples.x), self.driver.extend)
        self._lowest = self._lowest if self.driver.extend else min(self._lowest, -20)

    def improve(self, *, sigmas: bool, lam_decade: int | None) -> None:
        """Extends and refines the σ if ``sigmas``, and the λ if their unit is given."""
        refinements = flat_extensions = 0
        for _ in range(ROUNDS):
            grew = lam_decade is not None and self._add(2, self._more_lams(lam_decade))
            more = self._more_sigmas(self.pace.gain) if sigmas else []
            if sigmas and not more and flat_extensions < self.pace.flat_extensions:
                more = self._more_sigmas(0)
                flat_extensions += bool(more)
            if self._add(1, more) or grew:
                refinements = 0
                continue
            if refinements == self.pace.refinements:
                return
            grew = sigmas and self._add(
                1, self._between(1, always=self._thorough and refinements == 0)
            )
            if not (
                (self._thorough and lam_decade is not None and self._add(2, self._between(2)))
                or grew
            ):
                return
            refinements += 1

    def _lower_lam_helps(self, lowest: float) -> bool:
        """Whether the best λ is near the low edge, or the error drops again far beyond it."""
        if self.pace.lam_gain:
            return self._falls_toward(2, 0, self.pace.lam_gain)
        near = self.lams < 40 * self.lams[0]  # Held-out errors wiggle over about 1.5 decades of λ.
        if any(p[near].min() < p[~near].min() - self.pace.gain for p in self._profiles(2)):
            return True
        error = np.where(np.isnan(self.cells.error[-1]), np.inf, self.cells.error[-1])
        row, best = error.min(axis=1).argmin(), error.min()
        # Noisy data needs a λ over three decades above the edge, and gains a quarter or more from
        # it. Less is then not worth a look.
        noisy = self.lams[error[row].argmin()] > 2e3 * self.lams[0] and error[row, 0] > 1.25 * best
        settled = noisy or self.pace is not FINE or self._looked_below == self.lams[0]
        if settled or not self._floor < best < np.inf:
            return False
        self._looked_below = self.lams[0]
        # One and two extensions down. A gain of 5% is more than such errors wiggle.
        lams = np.unique(np.maximum(self.lams[0] * np.array([1e-8, 1e-4]), lowest))
        return bool(np.any(self.driver.evaluate(self.sigmas[[row]], lams).error[-1] < 0.95 * best))

    def _profiles(self, axis: int) -> list[Floats]:
        """For each size, log of the least error along σ (axis 1) or λ (axis 2)."""
        error = np.where(np.isnan(self.cells.error), np.inf, self.cells.error)
        profiles = np.log(np.maximum(error.min(axis=3 - axis), max(self._floor, 1e-300)))
        fewest = 2 if self.pace is DEEP else 3
        return [
            profile for profile in profiles if len(profile) >= fewest and profile.min() < np.inf
        ]

    def _falls_toward(self, axis: int, end: int, gain: float) -> bool:
        inner = 1 if end == 0 else -2
        return any(p[end] == p.min() and p[end] < p[inner] - gain for p in self._profiles(axis))

    def _more_sigmas(self, gain: float) -> list[float]:
        ends = ((0, self.pace.narrower), (-1, self.pace.wider))
        more = [self.sigmas[k] * f for k, by in ends if self._falls_toward(1, k, gain) for f in by]
        return [sigma for sigma in more if SMALLEST <= sigma <= LARGEST]

    def _more_lams(self, decade: int) -> list[float]:
        low, high = np.round(2 * np.log10(self.lams[[0, -1]]))
        lowest, steps = decade + self._lowest, []
        if low > 2 * lowest and self._lower_lam_helps(10.0**lowest):
            steps += sorted({max(low + step, 2 * lowest) for step in self.pace.lower})
        if self._falls_toward(2, -1, self.pace.lam_gain or self.pace.gain):
            steps += [high + step for step in self.pace.higher]
        exponents = np.array(steps) / 2
        return list(10.0 ** exponents[(exponents >= lowest) & (exponents <= decade + HIGHEST_LAM)])

    def _between(self, axis: int, always: bool = False) -> list[float]:
        """Midpoints beside each best value, where the error curves enough to hide a better one."""
        values = self.sigmas if axis == 1 else self.lams
        points = set()
        for profile in self._profiles(axis):
            k = int(profile.argmin())
            # A parabola through three even points dips at most an eighth of its rise below them.
            if 0 < k < len(values) - 1 and (
                always or profile[k - 1 : k + 2].max() - profile[k] > 8 * self.pace.gain
            ):
                sides = sorted((k - 1, k + 1), key=profile.__getitem__)
                # Near the valley, it dips toward the lower neighbour.
                sides = sides if self._thorough else sides[:1]
                points |= {math.sqrt(values[k]) * math.sqrt(values[j]) for j in sides}
        return sorted(points)

    def _add(self, axis: int, values: list[float]) -> bool:
        if not values:
            return False
        new = np.array(values)
        cells = self.driver.evaluate(*((new, self.lams) if axis == 1 else (self.sigmas, new)))
        merged = np.concatenate([self.sigmas if axis == 1 else self.lams, new])
        order = merged.argsort()
        self.sigmas, self.lams = (
            (merged[order], self.lams) if axis == 1 else (self.sigmas, merged[order])
        )
        parts = zip(self.cells, cells, strict=True)
        self.cells = Cells(*(np.concatenate(pair, axis).take(order, axis) for pair in parts))
        return True
