"""Finds the valley one cell at a time, for problems on which a whole grid would be dear.

One cell is a Cholesky factorisation. It costs a quarter of what many λ at one σ do, and on half the
rows an eighth of that.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# The factors of one step. Without noise the error changes slowly with λ, and quickly with σ.
SIGMA_STEP, LAM_STEPS = 1.25, {False: 10**0.5, True: 100.0}
# A step must lower the error to this share, which is more than the luck of the held-out rows.
GAIN = 0.97
# The most steps one way, and the most turns from λ to σ and back.
MOST_STEPS, MOST_TURNS = 12, 3


class Valley(NamedTuple):
    sigma: float
    lam: float
    error: float  # infinite if no cell could be vouched for
    rises: bool  # whether a smaller λ is clearly worse


def descend(error: Callable[[int], float], start: int, gain: float = GAIN) -> int:
    """The whole number, downhill from ``start``, from which no step gains enough."""
    for way in (-1, 1):
        k = start
        while abs(k - start) < MOST_STEPS and error(k + way) < gain * error(k):
            k += way
        if k != start:
            return k
    return start


def walk(
    error: Callable[[float, float], float], sigma: float, lam: float, exact: bool, least: float
) -> Valley:
    """From near the valley, with λ above ``least``. ``error`` is infinite where it is unknown."""
    known = cache(error)

    def cell(i: float, j: int) -> tuple[float, float]:
        return sigma * SIGMA_STEP**i, max(lam * LAM_STEPS[exact] ** j, least)

    def at(i: float, j: int) -> float:
        return known(*cell(i, j))

    i = j = 0
    for _ in range(MOST_TURNS):
        j, before = descend(lambda k: at(i, k), j), i
        if (i := descend(lambda k: at(k, j), i)) == before:  # noqa: B023
            break
    low, middle, high = (at(i + k, j) for k in (-1, 0, 1))
    between = i + math.copysign(0.5, low - high)
    # The error may dip between two σ only if it rises steeply beside them.
    place = between if max(low, high) > 1.5 * middle and at(between, j) < middle else i
    return Valley(*cell(place, j), at(place, j), at(i, j - 1) > 1.25 * middle)
