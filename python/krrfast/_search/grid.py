"""Chooses the grid: starts from the data's own scales, extends it, then refines it."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.checks import LARGEST, SMALLEST, Floats
from .._problem.regions import Regions
from .driver import Cells, Driver

# A relative gain in the root mean square error that is worth more cells.
WORTHWHILE = 0.002
ROUNDS, FLAT_EXTENSIONS, REFINEMENTS = 16, 2, 3
# How far λ may go, in decades from the kernel's diagonal.
LOWEST_LAM, HIGHEST_LAM = -20, 8


def starting_sigmas(regions: Regions | None) -> Floats:
    """From half the nearest-neighbour distance to four times the largest, in at most ten steps."""
    if regions is None:
        return np.ones(1)
    octaves = math.log2(8 * regions.sigma_l / regions.sigma_s)
    stride = math.ceil(octaves / 9)
    grid: Floats = 4 * regions.sigma_l * 2.0 ** (stride * np.arange(-round(octaves / stride), 1))
    return grid


def starting_lams(decade: int) -> Floats:
    """Half-decades that float64 can vouch for, so that noisy data never pays for more."""
    grid: Floats = 10.0 ** (decade + np.arange(-16, 5) / 2)
    return grid


@dataclass
class Grid:
    """Ascending σ and λ, with their cells."""

    driver: Driver
    sigmas: Floats
    lams: Floats

    def __post_init__(self) -> None:
        self.cells = self.driver.evaluate(self.sigmas, self.lams)
        self._looked_below = 0.0

    def improve(self, *, sigmas: bool, lam_decade: int | None) -> None:
        """Extends and refines the σ if ``sigmas``, and the λ if their unit is given."""
        refinements = flat_extensions = 0
        for _ in range(ROUNDS):
            grew = lam_decade is not None and self._add(2, self._more_lams(lam_decade))
            more = self._more_sigmas(WORTHWHILE) if sigmas else []
            # A flat edge may be the bottom of the valley, so it is looked past, but not for ever.
            if sigmas and not more and flat_extensions < FLAT_EXTENSIONS:
                more = self._more_sigmas(0)
                flat_extensions += bool(more)
            if self._add(1, more) or grew:
                refinements = 0
                continue
            if refinements == REFINEMENTS:
                return
            grew = sigmas and self._add(1, self._between(1, always=refinements == 0))
            if not ((lam_decade is not None and self._add(2, self._between(2))) or grew):
                return
            refinements += 1

    def _lower_lam_helps(self, lowest: float) -> bool:
        """Whether the best λ is near the low edge, or the error drops again far beyond it."""
        near = self.lams < 40 * self.lams[0]  # Held-out errors wiggle along λ.
        if any(p[near].min() < p[~near].min() - WORTHWHILE for p in self._profiles(2)):
            return True
        error = np.where(np.isnan(self.cells.error[-1]), np.inf, self.cells.error[-1])
        row, best = error.min(axis=1).argmin(), error.min()
        # Noisy data needs a large λ, and gains much from it. Less is then not worth a look.
        noisy = self.lams[error[row].argmin()] > 2e3 * self.lams[0] and error[row, 0] > 1.25 * best
        if noisy or self._looked_below == self.lams[0] or not self.driver.floor < best < np.inf:
            return False
        self._looked_below = self.lams[0]
        lams = np.unique(np.maximum(self.lams[0] * np.array([1e-8, 1e-4]), lowest))
        return bool(np.any(self.driver.evaluate(self.sigmas[[row]], lams).error[-1] < 0.95 * best))

    def _profiles(self, axis: int) -> list[Floats]:
        """For each size, log of the least error along σ (axis 1) or λ (axis 2)."""
        error = np.where(np.isnan(self.cells.error), np.inf, self.cells.error)
        profiles = np.log(np.maximum(error.min(axis=3 - axis), max(self.driver.floor, 1e-300)))
        return [profile for profile in profiles if len(profile) > 2 and profile.min() < np.inf]

    def _falls_toward(self, axis: int, end: int, gain: float = WORTHWHILE) -> bool:
        inner = 1 if end == 0 else -2
        return any(p[end] == p.min() and p[end] < p[inner] - gain for p in self._profiles(axis))

    def _more_sigmas(self, gain: float) -> list[float]:
        below = [self.sigmas[0] / 4, self.sigmas[0] / 2] if self._falls_toward(1, 0, gain) else []
        above = (
            [self.sigmas[-1] * 2, self.sigmas[-1] * 6] if self._falls_toward(1, -1, gain) else []
        )
        return [sigma for sigma in below + above if SMALLEST <= sigma <= LARGEST]

    def _more_lams(self, decade: int) -> list[float]:
        low, high = np.round(2 * np.log10(self.lams[[0, -1]]))
        lower = low > 2 * (decade + LOWEST_LAM) and self._lower_lam_helps(
            10.0 ** (decade + LOWEST_LAM)
        )
        below = np.arange(low - 8 * lower, low)
        above = np.arange(high, high + 4 * self._falls_toward(2, -1)) + 1
        exponents = np.concatenate([below, above]) / 2
        return list(
            10.0
            ** exponents[(exponents >= decade + LOWEST_LAM) & (exponents <= decade + HIGHEST_LAM)]
        )

    def _between(self, axis: int, always: bool = False) -> list[float]:
        """Midpoints beside each best value, where the error curves enough to hide a better one."""
        values = self.sigmas if axis == 1 else self.lams
        points = set()
        for profile in self._profiles(axis):
            k = int(profile.argmin())
            # A parabola through three even points dips at most an eighth of its rise below them.
            if 0 < k < len(values) - 1 and (
                always or profile[k - 1 : k + 2].max() - profile[k] > 8 * WORTHWHILE
            ):
                points |= {math.sqrt(values[k]) * math.sqrt(values[j]) for j in (k - 1, k + 1)}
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
        parts = zip(vars(self.cells).values(), vars(cells).values(), strict=True)
        self.cells = Cells(*(np.concatenate(pair, axis).take(order, axis) for pair in parts))
        return True
