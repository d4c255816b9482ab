"""Minimises the likelihood's loss by Newton's method in a trust region.

The core gives a curvature beside the gradient, at little more cost. With it a descent takes half
the steps of L-BFGS, and knows both what is left to gain and how many parameters the data settles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.checks import Floats
from .._problem.warps import strengths
from .evidence import Evidence, Trial
from .grid import is_exact

# The least λ at which the derivatives are still right to a few digits, in each precision.
LEAST_LAM = {False: 1e-11, True: 1e-22}
MOST_LAM = 1e3
# A log scale, in standard deviations of its feature. At the top the feature does not count.
LEAST_SCALE, MOST_SCALE = -7.0, 16.0
# The first and the longest step in a log scale or a warp. One in log λ may be so many times longer.
FIRST_STEP, LONGEST_STEP, LAM_STRIDE = 1.5, 2.0, 3.0
# Without noise, the share of the error that is not worth another step, in each precision.
SLIGHT = {False: 0.01, True: 0.03}


class _Point(NamedTuple):
    trial: Trial
    gradient: Floats
    curvature: Floats
    held: Floats  # the priors' part of the curvature's diagonal


def _softened(curvature: Floats, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    """By BFGS updates, for the steps along which the gradient changed less than it says.

    Without noise the average information is far too stiff along the valley, and steps would creep.
    Powell's damping keeps a fifth of it, so it stays positive.
    """
    for step, change in secants:
        pull, found = curvature @ step, float(step @ change)
        if (bend := float(step @ pull)) > max(found, 0):
            seen = pull + min(0.8 * bend / (bend - found), 1) * (change - pull)
            curvature = (
                curvature - np.outer(pull, pull) / bend + np.outer(seen, seen) / (step @ seen)
            )
    return curvature


@dataclass(frozen=True)
class Descent:
    """Which parameters move, and how strongly they are held."""

    evidence: Evidence
    rows: int
    centre: Floats  # the log scales are drawn to this, plus a common shift
    log_lams: tuple[float, float] = (-math.inf, math.inf)
    # If not None, the log scales move only along its columns, and keep their prior.
    directions: Floats | None = None
    warps: bool = False
    # Whether to stop at a slight gain. With many parameters, slight gains add up.
    hasty: bool = False

    @property
    def _stiffness(self) -> Floats:
        """A warp of a half for each standard deviation costs half a nat."""
        return np.asarray(4 / self.evidence.half_ranges**2)

    def total(self, trial: Trial) -> float:
        """The loss with the warps' prior, to compare trials that have the same scales."""
        prior = self._stiffness @ strengths(trial.warps) ** 2 / 2
        return float(self.evidence.loss(trial, self.rows)[0] + prior)

    def _at(self, trial: Trial) -> _Point:
        """Scales have Student's tails, so a feature that does not matter can go all the way."""
        loss, gradient, curvature = self.evidence.loss(trial, self.rows, 1 + self.warps)
        if not math.isfinite(loss + gradient.sum() + curvature.sum()):
            return _Point(
                replace(trial, loss=math.inf, rows=self.rows), gradient, curvature, gradient
            )
        trial, d = (
            replace(trial, loss=loss, rows=self.rows, pressure=2 * gradient[-1]),
            len(self.centre),
        )
        held = np.zeros(len(gradient))
        if self.directions is not None:
            along = np.zeros((d + 1, self.directions.shape[1] + 1))
            along[:d, :-1], along[d, -1] = self.directions, 1
            return _Point(
                trial, gradient @ along, along.T @ curvature @ along, held[: along.shape[1]]
            )
        offsets = trial.log_scales - self.centre
        offsets -= np.median(offsets)
        held[:d] = 2 / (2 + offsets**2)
        gradient[:d] += held[:d] * offsets - np.mean(held[:d] * offsets)
        curvature[:d, :d] -= np.outer(held[:d], held[:d]) / held[:d].sum()
        stiffness, warps = self._stiffness, strengths(trial.warps)
        if self.warps:
            held[d:-1] = stiffness
            gradient[d:-1] += stiffness * warps
        prior = np.log1p(offsets**2 / 2).sum() + stiffness @ warps**2 / 2
        return _Point(replace(trial, prior=float(prior)), gradient, curvature + np.diag(held), held)

    def _room(self, trial: Trial) -> tuple[Floats, Floats]:
        """How far each parameter may move down, and up."""
        least = max(math.log(LEAST_LAM[trial.extended]), self.log_lams[0])
        most = max(min(math.log(MOST_LAM), self.log_lams[1]), least)
        scales = trial.log_scales
        if self.directions is not None:
            scales = np.full(self.directions.shape[1], scales.min())
        parts: list[tuple[Floats, Any, Any]]
        parts = [(scales, LEAST_SCALE, MOST_SCALE), (np.array([trial.log_lam]), least, most)]
        if self.warps:
            warps = strengths(trial.warps)
            limits = np.where(
                warps == trial.warps, [[-np.inf], [np.inf]], self.evidence.strongest_logarithms
            )
            low, high = limits.clip(-_core.LARGEST_WARP, _core.LARGEST_WARP)
            parts.insert(1, (warps, low, high))
        down, up = (np.concatenate([part[k] - part[0] for part in parts]) for k in (1, 2))
        return down, up

    def _moved(self, trial: Trial, step: Floats) -> Trial:
        d = len(self.centre)
        return replace(
            trial,
            log_scales=trial.log_scales
            + (step[:d] if self.directions is None else self.directions @ step[:-1]),
            warps=trial.warps + step[d:-1] if self.warps else trial.warps,
            log_lam=trial.log_lam + float(step[-1]),
        )

    def _step(self, here: _Point, radius: float) -> Floats:
        """Damped just enough that no parameter moves further than ``radius``."""
        down, up = self._room(here.trial)
        free = ~(((down > -1e-9) & (here.gradient > 0)) | ((up < 1e-9) & (here.gradient < 0)))
        stride, step = np.r_[np.ones(len(free) - 1), LAM_STRIDE][free], np.zeros(len(free))
        if free.any():
            values, axes = np.linalg.eigh(
                here.curvature[np.ix_(free, free)] * np.outer(stride, stride)
            )
            dampings = 0.01 * 2.0 ** np.arange(40)
            pulls = (stride * here.gradient[free]) @ axes
            steps = -axes @ (pulls[:, np.newaxis] / np.add.outer(values.clip(0), dampings))
            step[free] = stride * steps[:, np.argmax(np.abs(steps).max(axis=0) <= radius)]
        return np.asarray(step.clip(down, up))

    def _enough(self, trial: Trial, least: float) -> float:
        """Without noise, a gain of a nat for each row makes errors e times smaller."""
        hasty = self.hasty and is_exact(math.exp(trial.log_lam))
        return max(least, SLIGHT[trial.extended] * self.rows * hasty)

    def run(self, start: Trial, steps: int, enough: float = 0.2, goal: float = math.inf) -> Trial:
        """Stops after so many steps, or when one gains under ``enough`` nats, as it foresaw.

        It gives up if five times the gain that it foresees would not reach the total ``goal``.
        """
        down, up = self._room(start)
        here = model = self._at(self._moved(start, np.zeros(len(up)).clip(down, up)))
        radius = FIRST_STEP
        if not math.isfinite(here.trial.loss):
            return here.trial
        secants: list[tuple[Floats, Floats]] = []
        for _ in range(steps):
            step, slight = self._step(model, radius), self._enough(here.trial, enough)
            foreseen = -(model.gradient + model.curvature @ step / 2) @ step
            if 0 <= foreseen < max(slight / 4, (here.trial.total - goal) / 5):
                break
            there = self._at(self._moved(here.trial, step)) if foreseen > 0 else here
            gain = here.trial.total - there.trial.total
            longest = max(np.abs(step[:-1]).max(), abs(step[-1]) / LAM_STRIDE)
            if gain > 0:
                secants = [*secants[-1:], (step, there.gradient - here.gradient)]
                here, model = there, there._replace(curvature=_softened(there.curvature, secants))
            if gain > 0.25 * abs(foreseen):
                radius = min(2 * radius, LONGEST_STEP) if gain > 0.6 * foreseen else radius
            else:
                radius = longest / 2.5
            if abs(gain) < slight and 0 < foreseen < 2 * slight:
                break
        # A parameter that the data does not settle gets its curvature from the prior alone.
        inverse = np.linalg.inv(here.curvature + np.diag(0.1 + 1e-12 * here.curvature.diagonal()))
        settled = 1 - inverse.diagonal() * (here.held + 0.1)
        return replace(here.trial, freedom=float(settled.clip(0).sum()))
