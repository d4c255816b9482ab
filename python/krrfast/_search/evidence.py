"""The data as tuning sees it, and its likelihood."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._base.errors import NumericalError
from .._problem.folds import Loss, leave_out, shuffled
from .._problem.samples import Samples
from .._problem.warps import ranges_of
from .run import Search

# Other units or origins change the last bits of standardised data, and a descent would magnify
# that. Rounding to this share of the spread gives the same bits, far below the noise √λ.
GRAIN = {False: 2.0**-24, True: 2.0**-42}
# A logarithm's singularity stays this many gaps between points away from a feature's range. The
# likelihood would draw it closer, to set the outermost points apart, and new points would pass it.
CLEARANCE = 4
# The least λ at which the derivatives are still right to a few digits, in each precision.
LEAST_LAM = {False: 1e-11, True: 1e-25}
# The least λ, for each row, at which float64 can vouch for held-out errors.
LEAST_HELD_LAM = 3e-13
# An output with less than this share of the largest error hardly adds to the pooled one.
HARD = 0.1


def spreads_of(values: Floats, weights: Floats) -> Floats:
    """The standard deviation of each column, or zero if it varies only in its last few bits."""
    centred = values - np.average(values, axis=0, weights=weights)
    size = np.abs(centred).max(axis=0)
    varies = size > 1e-14 * np.abs(values).max(axis=0)
    unit = np.where(varies, size, 1)  # Squares might underflow.
    return np.asarray(varies * unit * np.sqrt(np.average((centred / unit) ** 2, 0, weights)))


@dataclass(frozen=True)
class Trial:
    """A kernel with its parameters, for the features that vary."""

    kernel: str
    log_scales: Floats  # in standard deviations of the warped features
    warps: Floats
    log_lam: float
    extended: bool = False
    loss: float = math.inf  # in nats, without the priors
    prior: float = 0.0
    rows: int = 0  # that the loss is of
    freedom: float = 0.0  # how many of its parameters the data has settled, and not the priors
    # Twice the derivative of the loss by log λ: at the least λ, the eigenvalues that lie below it.
    pressure: float = 0.0
    baseline: Floats | None = None  # fixed intercepts, in the labels' units
    rival: bool = False  # whether held-out errors found it

    @property
    def total(self) -> float:
        return self.loss + self.prior

    @property
    def price(self) -> float:
        """The nats that its parameters must gain: one each by Akaike's rule, and more where a few
        were picked from many."""
        picked = max(self.freedom - 2, 1e-9)
        return self.freedom + picked * max(math.log(len(self.warps) / picked) - 1, 0)


class Evidence:
    """The distinct rows, standardised, in an order that depends on nothing but their values.

    Twins become one row with their mean label, or the likelihood would reward fitting a copy.
    """

    def __init__(
        self, s: Samples, twins: Indices, threads: int, tick: Callable[[], object]
    ) -> None:
        self.threads, self._tick, self._intercept = threads, tick, s.intercept
        numbers = np.unique(twins, return_inverse=True)[1]
        weights = np.bincount(numbers, s.weights).astype(float)
        x, labels = (
            _merged(part, numbers, s.weights / weights[numbers]) for part in (s.x, s.labels)
        )
        self.n, self.weight_unit = len(x), float(np.median(weights))
        self._weights = np.float32(weights / self.weight_unit).astype(float)
        spreads, label_spreads = spreads_of(x, weights), spreads_of(labels, weights)
        (self.active,), (outputs,) = spreads.nonzero(), label_spreads.nonzero()
        self.usable = self.n > 3 and self.active.size > 0 and outputs.size > 0
        if not self.usable:
            return
        self.spreads, self.ranges = spreads[self.active], ranges_of(x)
        x = (x[:, self.active] - self.ranges[self.active, 0]) / self.spreads
        self._means, self._label_spreads = np.average(labels, 0, weights), label_spreads
        labels = labels - s.intercept * self._means
        self._x, self._labels = x, labels[:, outputs] / label_spreads[outputs]
        rounded = _rounded(x, GRAIN[False])
        self._order = np.lexsort(rounded.T[:16][::-1])[shuffled(self.n)]
        self.half_ranges = rounded.max(axis=0) / 2  # in standard deviations
        # Where a few outliers make the deviation, the other points are as close as this says.
        low, high = np.quantile(rounded[self._order[:2000]], [0.1, 0.9], axis=0)
        self.log_bulk = np.log(np.where(high > low, np.clip((high - low) / 2, 1e-3, 1), 1))
        self._sets: dict[tuple[int, bool], tuple[Floats, Floats, Floats, Floats | None]] = {}
        self._last: dict[object, tuple[float, Floats, Floats]] = {}  # one loss, by its arguments

    @cached_property
    def strongest_logarithms(self) -> Floats:
        """The least and the largest strength for each feature, as two rows."""
        limits = []
        for column in _rounded(self._x, GRAIN[False]).T:
            values = np.unique(column)
            k = min(4, len(values) - 1)
            gaps = np.array([values[k] - values[0], values[-1] - values[-1 - k]]) / k
            limits.append([-0.5, 0.5] * np.log1p(values[-1] / (CLEARANCE * gaps)))
        return np.transpose(limits)

    def _set(self, rows: int, extended: bool) -> tuple[Floats, Floats, Floats, Floats | None]:
        if (rows, extended) not in self._sets:
            chosen = self._order[:rows]
            x, labels = (
                _rounded(part[chosen], GRAIN[extended]) for part in (self._x, self._labels)
            )
            x = x / self.half_ranges - 1
            # A rare value may be missing from these rows. Its feature then keeps its prior.
            x[0] += 1e-3 * (np.ptp(x, axis=0) == 0)
            varies = np.ptp(labels, axis=0) > 0
            labels = np.ascontiguousarray(labels[:, varies] if varies.any() else x[:, :1])
            constant = np.ones(len(x)) if self._intercept else None
            self._sets[rows, extended] = x, labels, self._weights[chosen], constant
        return self._sets[rows, extended]

    def loss(
        self, trial: Trial, rows: int, kinds: int = 0, bound: float = math.inf
    ) -> tuple[float, Floats, Floats]:
        """On the first rows, with its gradient and curvature.

        Those are by the log scales if ``kinds`` is 1, by the warps too if it is 2, and by log λ.
        They are empty if the loss is above ``bound``.
        """
        parameters = np.concatenate([trial.log_scales, trial.warps, [trial.log_lam]])
        extended = trial.extended and trial.log_lam < math.log(LEAST_LAM[False]) - 1e-9
        key = (trial.kernel, rows, extended, kinds, parameters.tobytes())
        if key not in self._last:  # A descent starts where another has ended.
            self._tick()
            data = self._set(rows, extended)
            found = _core.tuning_loss(
                trial.kernel, *data, parameters, kinds, extended, bound, self.threads
            )
            if not found[1].size:
                return found
            self._last = {key: found}
        loss, gradient, curvature = self._last[key]
        return loss, gradient.copy(), curvature.copy()

    def _warped(self, trial: Trial) -> Floats:
        x = self._set(trial.rows, trial.extended)[0]
        unit = np.tile([-1.0, 1.0], (x.shape[1], 1))
        return _core.warp(x, trial.warps, unit, False, self.threads)[0]

    def deviations(self, trial: Trial) -> Floats:
        """Of the warped features, in halves of their ranges."""
        return np.asarray(self._warped(trial).std(axis=0))

    def _residuals(
        self, trial: Trial, labels: Floats, intercept: bool, deep: bool = False
    ) -> Floats | None:
        """Of leaving out each row, times the roots of the weights, if they can be vouched for."""
        self._tick()
        x, weights, rows = self._warped(trial), self._weights[self._order], np.arange(trial.rows)
        scales = np.exp(trial.log_scales) * x.std(axis=0)
        s = Samples(trial.kernel, scales, x, labels, weights[rows], intercept, rows, len(x))
        lam = max(math.exp(trial.log_lam), 0 if deep else LEAST_HELD_LAM * len(x) * s.weights.max())
        search = Search(threads=self.threads, precision="auto" if deep else "double")
        try:
            held = search.held_out(leave_out(s, rows, rows, Loss.SQUARED), 1, lam)
        except (NumericalError, MemoryError):
            return None
        return np.asarray(held.residuals * np.sqrt(s.weights)[:, np.newaxis])

    def error(self, trial: Trial, deep: bool = False) -> float:
        """The root mean square of the leave-one-out residuals on the trial's rows, or infinity.

        Unless ``deep``, λ is raised to where float64 serves.
        """
        found = self._residuals(
            trial, self._set(trial.rows, trial.extended)[1], self._intercept, deep
        )
        return math.inf if found is None else math.sqrt(np.mean(found**2))

    def levelled(self, trial: Trial) -> tuple[float, Floats]:
        """As `error`, at the fixed intercepts that make it least, and those in their own units."""
        labels, levels = self._set(trial.rows, trial.extended)[1], self._means.copy()
        found = self._residuals(trial, np.c_[labels, np.ones(len(labels))], False)
        if found is None or labels.shape[1] < np.count_nonzero(self._label_spreads):
            return math.inf, levels
        own, constant = found[:, :-1], found[:, -1:]
        shares = (constant * own).sum(axis=0) / (constant**2).sum()
        levels[self._label_spreads > 0] += shares * self._label_spreads[self._label_spreads > 0]
        return math.sqrt(np.mean((own - shares * constant) ** 2)), levels

    def hardest(self, trial: Trial) -> Self | None:
        """With only the outputs that the trial predicts worst, if it does others far better."""
        if self._labels.shape[1] == 1:
            return None
        found = self._residuals(trial, self._labels[self._order[: trial.rows]], self._intercept)
        if found is None:
            return None
        errors = np.sqrt(np.mean(found**2, axis=0))
        if (hard := errors >= HARD * errors.max()).all():
            return None
        part = copy.copy(self)
        part._labels, part._sets, part._last = self._labels[:, hard], {}, {}
        return part

    def lengths(self, trial: Trial) -> Floats:
        """The length scale of each warped feature that varies, in its own unit."""
        deviations = self.deviations(trial) * self.half_ranges * self.spreads
        return np.asarray(np.exp(trial.log_scales) * deviations)


def _merged(values: Floats, numbers: Indices, shares: Floats) -> Floats:
    if (count := numbers.max() + 1) == len(values):
        return values
    first = np.empty((count, values.shape[1]))
    first[numbers[::-1]] = values[::-1]
    np.add.at(first, numbers, shares[:, np.newaxis] * (values - first[numbers]))
    return first


def _rounded(values: Floats, grain: float) -> Floats:
    return np.asarray(np.round(values / grain) * grain)
