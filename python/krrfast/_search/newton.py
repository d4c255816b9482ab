"""Newton's method in a trust region, for a likelihood whose curvature comes with its gradient.

The core gives that curvature at little more cost. With it a descent takes half the steps of L-BFGS,
and knows what is left to gain.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from .._base.checks import Floats

State = TypeVar("State")

# The first and the longest step, as `Objective.lengths` measures them.
FIRST_STEP, LONGEST_STEP = 1.5, 2.0
DAMPINGS = 0.01 * 2.0 ** np.arange(40)[:, np.newaxis]


@dataclass(frozen=True)
class Point(Generic[State]):
    state: State
    total: float  # infinite where the loss cannot be computed
    gradient: Floats
    curvature: Floats


class Objective(ABC, Generic[State]):
    @abstractmethod
    def at(self, state: State, bound: float = math.inf) -> Point[State]:
        """A total above ``bound`` may come without derivatives."""

    @abstractmethod
    def moved(self, state: State, step: Floats) -> State: ...

    @abstractmethod
    def room(self, state: State) -> tuple[Floats, Floats]:
        """How far each parameter may move down, and up."""

    @abstractmethod
    def strides(self, count: int) -> Floats:
        """The unit of each parameter, in which steps are damped alike."""

    @abstractmethod
    def slight(self, state: State) -> float:
        """A gain that is not worth another step."""

    def lengths(self, steps: Floats) -> Floats:
        """Of each row."""
        return np.asarray(np.abs(steps / self.strides(steps.shape[-1])).max(axis=-1))

    def _step(self, here: Point[State], radius: float) -> Floats:
        """Damped just enough that it is no longer than ``radius``."""
        down, up = self.room(here.state)
        free = ~(((down > -1e-9) & (here.gradient > 0)) | ((up < 1e-9) & (here.gradient < 0)))
        stride = self.strides(len(free)) * free
        values, axes = np.linalg.eigh(here.curvature * stride * stride[:, np.newaxis])
        pulls = (stride * here.gradient) @ axes
        steps = -stride * (pulls / (DAMPINGS + np.maximum(values, 0)) @ axes.T)
        step = steps[(self.lengths(steps) <= radius).argmax()]
        return np.asarray(np.minimum(np.maximum(step, down), up))

    def minimise(self, start: State, steps: int, goal: float = math.inf) -> Point[State]:
        """Stops after so many steps, or when one gains little, as it foresaw.

        It gives up if five times the gain that it foresees would not reach the total ``goal``. The
        derivatives of the result may be from before the last step.
        """
        down, up = self.room(start)
        here = model = self.at(self.moved(start, np.zeros(len(up)).clip(down, up)))
        radius = FIRST_STEP
        secants: list[tuple[Floats, Floats]] = []
        for left in reversed(range(steps * math.isfinite(here.total))):
            step, slight = self._step(model, radius), self.slight(here.state)
            foreseen = -(model.gradient + model.curvature @ step / 2) @ step
            if 0 <= foreseen < max(slight / 4, (here.total - goal) / 5):
                break
            there, small = here, 0 < foreseen < 2 * slight
            if foreseen > 0:
                # What should be the last step needs no derivatives, which are most of the time.
                state, last = self.moved(here.state, step), small or not left
                there = self.at(state, -math.inf if last else here.total)
                if last and there.total < here.total:
                    if here.total - there.total < slight or not left:
                        return replace(here, state=there.state, total=there.total)
                    there = self.at(state)
            gain = here.total - there.total
            if gain > 0:
                secants = [*secants[-1:], (step, there.gradient - here.gradient)]
                here, model = there, replace(there, curvature=_softened(there.curvature, secants))
            if gain > 0.25 * abs(foreseen):
                radius = min(2 * radius, LONGEST_STEP) if gain > 0.6 * foreseen else radius
            else:
                radius = float(self.lengths(step)) / 2.5
            if small and abs(gain) < slight:
                break
        return here


def _softened(curvature: Floats, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    """By BFGS updates, for the steps along which the gradient changed less than it says.

    Without noise the average information is far too stiff along the valley, and steps would creep.
    Powell's damping keeps a fifth of it, so it stays positive.
    """
    for step, change in secants:
        pull = curvature @ step
        if (bend := float(step @ pull)) > max(along := float(step @ change), 0):
            seen = pull + min(0.8 * bend / (bend - along), 1) * (change - pull)
            curvature = (
                curvature - np.outer(pull, pull) / bend + np.outer(seen, seen) / (step @ seen)
            )
    return curvature
