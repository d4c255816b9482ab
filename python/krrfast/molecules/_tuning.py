"""Learns a force field's terms and noise by likelihood, on more and more of its frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._runtime.memory import memory_budget
from .._runtime.threads import blas_team
from .._search.newton import Objective, Point
from ._measurements import Measurements
from ._parameters import Parameters
from ._terms import Term, core_kernel

# The noise of a force and of an energy over the kernel's diagonal: at the start, at the least and
# at the most. Down to a third of the least, float64 can vouch for a fit of any size.
FIRST_NOISE = np.log([1e-5, 1e-6])
LEAST_NOISE = np.log([1e-9, 3e-10])
MOST_NOISE = math.log(10)
NOISE_STRIDE = 2.0
# Tuning ends on this share of all rows, within these limits. A step there costs as much as four
# factorisations, and twice the rows make the errors 4% smaller.
SHARE, FEWEST_ROWS, MOST_ROWS = 0.6, 2500, 7000
# A frame costs as much as so many more rows, which matters where it has only an energy.
FRAME_COST = 3
# The share of those rows in each stage, and its steps. A small stage is cheap, and takes more.
STAGES = ((0.22, 7), (0.5, 3), (1.0, 2))
CHEAP_ROWS, CHEAP_STEPS = 600, 25


class Tuned(NamedTuple):
    """The kernel's diagonal is about 1 for a force, or for an energy if there are no forces."""

    terms: list[Term]
    lam: float
    energy_weight: float
    rows: int  # that it was tuned on
    exact: bool  # whether the labels would bear less noise than float64 allows


@dataclass
class _Likelihood(Objective[Floats]):
    """A state holds the parameters, and then the logarithms of the two noises."""

    parameters: Parameters
    samples: Measurements
    threads: int
    tick: Callable[[int], object]

    @cached_property
    def _moves(self) -> Floats:
        return np.ascontiguousarray(self.parameters.moves.toarray().T)

    def at(self, state: Floats, bound: float = math.inf) -> Point[Floats]:
        self.tick(1)
        x, s, n = state[:-2], self.samples, len(state)
        diagonals, rises = self.parameters.log_diagonals(x)
        force, energy = state[-2:] + diagonals
        kernel = core_kernel(self.parameters.terms(x), s.positions.shape[1])
        data = s.under(kernel, math.exp(force - energy)).to_core()
        shares = np.array([~s.is_energy, s.is_energy], float)
        held = np.r_[self.parameters.priors**-2, 0, 0]
        # The core's loss is of the weighted system.
        rest = held @ state**2 / 2 - (force - energy) * s.is_energy.sum() / 2
        loss, gradient, curvature = _core.likelihood(
            data, math.exp(force), self._moves, shares, bound - rest, self.threads
        )
        if not math.isfinite(loss + gradient.sum() + curvature.sum()):
            return Point(state, math.inf, gradient, curvature)
        if not gradient.size:
            return Point(state, max(loss + rest, bound), gradient, curvature)
        # The noises are relative to the diagonals, and so move with the parameters.
        gradient[:-2] += gradient[-2:] @ rises
        curvature[:, :-2] += curvature[:, -2:] @ rises
        curvature[:-2] += rises.T @ curvature[-2:]
        curvature.flat[:: n + 1] += held
        return Point(state, loss + rest, gradient + held * state, curvature)

    def moved(self, state: Floats, step: Floats) -> Floats:
        return state + step

    def room(self, state: Floats) -> tuple[Floats, Floats]:
        free = np.full(len(state) - 2, np.inf)
        return np.r_[-free, LEAST_NOISE - state[-2:]], np.r_[free, MOST_NOISE - state[-2:]]

    def strides(self, count: int) -> Floats:
        return np.asarray(np.r_[self.parameters.priors, NOISE_STRIDE, NOISE_STRIDE])

    def lengths(self, steps: Floats) -> Floats:
        slots = np.abs(steps[..., :-2] @ self.parameters.moves.T).max(axis=-1)
        return np.asarray(np.maximum(slots, np.abs(steps[..., -2:]).max(axis=-1) / NOISE_STRIDE))

    def slight(self, state: Floats) -> float:
        """A nat for each row would make the errors e times smaller."""
        return 0.2 + 0.002 * len(self.samples.x)


def first_frames(samples: Measurements, order: Indices, rows: float) -> Measurements:
    """The first frames in that order, as far as they cost as much as so many rows."""
    costs = np.bincount(samples.frames, minlength=len(samples.positions))[order]
    order, costs = order[costs > 0], costs[costs > 0] + FRAME_COST
    return samples.of_frames(order[: max(np.searchsorted(costs.cumsum(), rows, "right"), 3)])


def tune(
    parameters: Parameters,
    samples: Measurements,
    order: Indices,
    threads: int,
    counters: tuple[Callable[[int], object], Callable[[int], object]],
    most_rows: float = MOST_ROWS,
) -> Tuned:
    """On the frames of ``order``, the first ones first."""
    rows = min(max(SHARE * len(samples.x), FEWEST_ROWS), most_rows)
    rows = min(rows, math.sqrt(memory_budget(16.0 * rows**2) / 16))
    last = first_frames(samples, order, rows)
    rows = len(last.x) + FRAME_COST * len(np.unique(last.frames))
    state = np.r_[np.zeros(len(parameters.priors)), FIRST_NOISE]
    counters[0](sum(1 + steps for _, steps in STAGES))
    for share, steps in STAGES:
        part = first_frames(last, order, max(share * rows, CHEAP_ROWS))
        # Labels that are all the same have no likelihood.
        if np.ptp(part.labels[part.is_energy]) if part.is_energy.all() else part.labels.any():
            more = CHEAP_STEPS if len(part.x) <= CHEAP_ROWS else steps
            # The steps must not depend on the threads, as those of the BLAS would make them.
            with blas_team(1):
                state = (
                    _Likelihood(parameters, part, threads, counters[1]).minimise(state, more).state
                )
    diagonals = parameters.log_diagonals(state[:-2])[0]
    main, noises = int(last.is_energy.all()), state[-2:] + diagonals
    return Tuned(
        parameters.terms(state[:-2], math.exp(diagonals[main])),
        math.exp(state[-2 + main]),
        math.exp(noises[0] - noises[1]) if last.is_energy.any() and not main else 1.0,
        len(last.x),
        bool(state[-2 + main] < LEAST_NOISE[main] + 1),
    )
