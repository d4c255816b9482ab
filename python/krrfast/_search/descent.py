"""Minimises the likelihood's loss over the scales and warps of features, and over λ."""

import math
import statistics
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import _core
from .._base.checks import Floats
from .._problem.warps import strengths
from .evidence import LEAST_LAM, Evidence, Trial
from .grid import is_exact
from .newton import Objective, Point

MOST_LAM = 1e3
# A log scale, in standard deviations of its feature. At the top the feature does not count.
LEAST_SCALE, MOST_SCALE = -7.0, 16.0
# A step in log λ may be so many times longer than one in a log scale or a warp.
LAM_STRIDE = 3.0
# Without noise, the share of the error that is not worth another step, in each precision.
SLIGHT = {False: 0.01, True: 0.03}


@dataclass(frozen=True)
class Descent(Objective[Trial]):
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
    enough: float = 0.2  # nats, that are worth another step at the least

    @cached_property
    def _stiffness(self) -> Floats:
        """A warp of a half for each standard deviation costs half a nat."""
        return np.asarray(4 / self.evidence.half_ranges**2)

    @cached_property
    def _along(self) -> Floats:
        """From the free parameters to the log scales and log λ."""
        assert self.directions is not None
        along = np.zeros(np.add(self.directions.shape, 1))
        along[:-1, :-1], along[-1, -1] = self.directions, 1
        return along

    def total(self, trial: Trial) -> float:
        """The loss with the warps' prior, to compare trials that have the same scales."""
        prior = self._stiffness @ strengths(trial.warps) ** 2 / 2
        return float(self.evidence.loss(trial, self.rows)[0] + prior)

    def _offsets(self, trial: Trial) -> Floats:
        offsets = trial.log_scales - self.centre
        return np.asarray(offsets - statistics.median(offsets.tolist()))

    def _held(self, offsets: Floats) -> Floats:
        """The priors' part of the curvature's diagonal."""
        if self.directions is not None:
            return np.zeros(self.directions.shape[1] + 1)
        return np.concatenate([2 / (2 + offsets**2), self._stiffness if self.warps else [], [0]])

    def at(self, trial: Trial, bound: float = math.inf) -> Point[Trial]:
        """Scales have Student's tails, so a feature that does not matter can go all the way."""
        d, prior = len(self.centre), trial.prior
        if self.directions is None:
            offsets, warps = self._offsets(trial), strengths(trial.warps)
            prior = float(np.log1p(offsets**2 / 2).sum() + self._stiffness @ warps**2 / 2)
        loss, gradient, curvature = self.evidence.loss(
            trial, self.rows, 1 + self.warps, bound - prior
        )
        loss = loss if math.isfinite(loss + gradient.sum() + curvature.sum()) else math.inf
        if math.isinf(loss) or not gradient.size:
            trial = replace(trial, loss=loss, prior=prior, rows=self.rows)
            return Point(trial, max(loss + prior, bound), gradient, curvature)
        trial = replace(trial, loss=loss, prior=prior, rows=self.rows, pressure=2 * gradient[-1])
        if self.directions is not None:
            along = self._along
            return Point(trial, trial.total, gradient @ along, along.T @ curvature @ along)
        held = self._held(offsets)
        pulls = held[:d] * offsets
        gradient[:d] += pulls - pulls.sum() / d
        curvature[:d, :d] -= held[:d, np.newaxis] * held[:d] / held[:d].sum()
        curvature.flat[:: len(held) + 1] += held
        if self.warps:
            gradient[d:-1] += self._stiffness * warps
        return Point(trial, trial.total, gradient, curvature)

    def room(self, trial: Trial) -> tuple[Floats, Floats]:
        least = max(math.log(LEAST_LAM[trial.extended]), self.log_lams[0])
        most = max(min(math.log(MOST_LAM), self.log_lams[1]), least)
        scales = trial.log_scales
        if self.directions is not None:
            scales = np.full(self.directions.shape[1], scales.min())
        room = np.empty((2, len(scales) * (1 + self.warps) + 1))
        room[:, : len(scales)] = np.subtract.outer((LEAST_SCALE, MOST_SCALE), scales)
        room[:, -1] = least - trial.log_lam, most - trial.log_lam
        if self.warps:
            warps, limits = strengths(trial.warps), np.array([[-1], [1]]) * _core.LARGEST_WARP
            if (logarithmic := warps != trial.warps).any():
                limits = np.where(
                    logarithmic, self.evidence.strongest_logarithms.clip(*limits), limits
                )
            room[:, len(scales) : -1] = limits - warps
        return room[0], room[1]

    def moved(self, trial: Trial, step: Floats) -> Trial:
        d = len(self.centre)
        return replace(
            trial,
            log_scales=trial.log_scales
            + (step[:d] if self.directions is None else self.directions @ step[:-1]),
            warps=trial.warps + step[d:-1] if self.warps else trial.warps,
            log_lam=trial.log_lam + float(step[-1]),
        )

    def strides(self, count: int) -> Floats:
        return np.array([1.0] * (count - 1) + [LAM_STRIDE])

    def slight(self, trial: Trial) -> float:
        """Without noise, a gain of a nat for each row makes errors e times smaller."""
        hasty = self.hasty and is_exact(math.exp(trial.log_lam))
        return max(self.enough, SLIGHT[trial.extended] * self.rows * hasty)

    def run(self, start: Trial, steps: int, enough: float = 0.2, goal: float = math.inf) -> Trial:
        """As `minimise`, and counts the parameters that the data has settled."""
        here = replace(self, enough=enough).minimise(start, steps, goal)
        if not math.isfinite(here.total):
            return here.state
        # A parameter that the data does not settle gets its curvature from the prior alone.
        inverse = np.linalg.inv(here.curvature + np.diag(0.1 + 1e-12 * here.curvature.diagonal()))
        settled = 1 - inverse.diagonal() * (self._held(self._offsets(here.state)) + 0.1)
        return replace(here.state, freedom=float(settled.clip(0).sum()))
