"""The data as tuning sees it, and the descent of its likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._problem.folds import shuffled
from .._problem.samples import Samples
from .._problem.warps import ranges_of

# The least λ at which the derivatives are still right to a few digits, in each precision.
LEAST_LAM = {False: 1e-11, True: 1e-22}
MOST_LAM = 1e3
# A log scale, in standard deviations of its feature. At the top the feature hardly counts.
LEAST_SCALE, MOST_SCALE = -7.0, 12.0
# Other units or origins change the last bits of standardised data, and a descent would magnify
# that. Rounding to this share of the spread gives the same bits, far below the noise √λ.
GRAIN = {False: 2.0**-24, True: 2.0**-42}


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
    loss: float = math.inf  # in nats, priors included
    # Twice the derivative of the loss by log λ: at the least λ, the eigenvalues that lie below it.
    pressure: float = 0.0


class Evidence:
    """The distinct rows, standardised, in an order that depends on nothing but their values.

    Twins become one row with their mean label, or the likelihood would reward fitting a copy.
    """

    def __init__(
        self, s: Samples, twins: Indices, threads: int, tick: Callable[[], object]
    ) -> None:
        self.threads, self._tick, self._intercept = threads, tick, s.intercept
        numbers = np.unique(twins, return_inverse=True)[1]
        weights = np.bincount(numbers, s.weights)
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
        labels = labels - s.intercept * np.average(labels, axis=0, weights=weights)
        self._x, self._labels = x, labels[:, outputs] / label_spreads[outputs]
        rounded = _rounded(x, GRAIN[False])
        self._order = np.lexsort(rounded.T[:16][::-1])[shuffled(self.n)]
        self.half_ranges = rounded.max(axis=0) / 2  # in standard deviations
        # Where a few outliers make the deviation, the other points are as close as this says.
        low, high = np.quantile(rounded[self._order[:2000]], [0.1, 0.9], axis=0)
        self.log_bulk = np.log(np.where(high > low, np.clip((high - low) / 2, 1e-3, 1), 1))
        self._sets: dict[tuple[int, bool], tuple[Floats, Floats, Floats, Floats | None]] = {}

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

    def loss(self, trial: Trial, rows: int) -> tuple[float, Floats]:
        """On the first rows, with its derivatives by the log scales, the warps and log λ."""
        self._tick()
        parameters = np.concatenate([trial.log_scales, trial.warps, [trial.log_lam]])
        data = self._set(rows, trial.extended)
        return _core.tuning_loss(trial.kernel, *data, parameters, trial.extended, self.threads)

    def lengths(self, trial: Trial, rows: int) -> Floats:
        """The length scale of each warped feature that varies, in its own unit."""
        x = self._set(rows, trial.extended)[0]
        unit = np.tile([-1.0, 1.0], (x.shape[1], 1))
        deviations = _core.warp(x, trial.warps, unit, False, self.threads)[0].std(axis=0)
        return np.asarray(np.exp(trial.log_scales) * deviations * self.half_ranges * self.spreads)


def _merged(values: Floats, numbers: Indices, shares: Floats) -> Floats:
    if (count := numbers.max() + 1) == len(values):
        return values
    first = np.empty((count, values.shape[1]))
    first[numbers[::-1]] = values[::-1]
    np.add.at(first, numbers, shares[:, np.newaxis] * (values - first[numbers]))
    return first


def _rounded(values: Floats, grain: float) -> Floats:
    return np.asarray(np.round(values / grain) * grain)


@dataclass(frozen=True)
class Descent:
    """Which parameters move, and how strongly they are held."""

    evidence: Evidence
    rows: int
    centre: Floats  # the log scales are drawn to this, plus a common shift
    log_lams: tuple[float, float] = (-math.inf, math.inf)
    # If not None, the log scales move only along its columns. Else each moves by itself.
    directions: Floats | None = None
    warps: bool = False

    def prior(self, trial: Trial) -> tuple[float, Floats, Floats]:
        """Its loss, and the derivatives of that by the log scales and the warps.

        Scales have Student's tails, so that a feature that does not matter can go all the way. A
        warp of a half for each standard deviation costs half a nat.
        """
        offsets = trial.log_scales - self.centre
        offsets = (offsets - offsets.mean()) * (self.directions is None)
        pulls = 2 * offsets / (2 + offsets**2)
        rates = trial.warps / self.evidence.half_ranges
        loss = np.log1p(offsets**2 / 2).sum() + 2 * rates @ rates
        return float(loss), pulls - pulls.mean(), 4 * rates / self.evidence.half_ranges

    def run(self, start: Trial, steps: int, enough: float = 0.3) -> Trial:
        """Stops once three steps in a row have gained under ``enough`` nats, or after ``steps``."""
        from scipy.optimize import minimize

        d, along = len(self.centre), self.directions
        k = d if along is None else along.shape[1]
        least = max(math.log(LEAST_LAM[start.extended]), self.log_lams[0])
        most = max(min(math.log(MOST_LAM), self.log_lams[1]), least)
        best, history = replace(start, loss=math.inf), []
        # The loss is far flatter along log λ than along the others, and L-BFGS is slow to learn so.
        stretch = 4.0

        def objective(v: Floats) -> tuple[float, Floats]:
            nonlocal best
            scales = v[:k].copy() if along is None else start.log_scales + along @ v[:k]
            warps = v[k:-1].copy() if self.warps else start.warps
            trial = replace(start, log_scales=scales, warps=warps, log_lam=stretch * v[-1])
            loss, gradient = self.evidence.loss(trial, self.rows)
            if not math.isfinite(loss):  # A line search needs a number to turn back from.
                return (best.loss if math.isfinite(best.loss) else 0) / self.rows + 1, 0 * v
            held, by_scales, by_warps = self.prior(trial)
            if loss + held < best.loss:
                best = replace(trial, loss=loss + held, pressure=2 * gradient[-1])
            by_scales = by_scales + gradient[:d]
            parts = [by_scales if along is None else by_scales @ along]
            parts += [by_warps + gradient[d:-1]] * self.warps + [stretch * gradient[-1:]]
            return (loss + held) / self.rows, np.concatenate(parts) / self.rows

        def check(_: Floats) -> None:
            history.append(best.loss)
            if len(history) > 3 and history[-4] - best.loss < enough:
                raise StopIteration

        first = [start.log_scales if along is None else np.zeros(k), start.warps[: d * self.warps]]
        limits = [(LEAST_SCALE, MOST_SCALE) if along is None else (-8, 8)] * k
        limits += [(-_core.LARGEST_WARP, _core.LARGEST_WARP)] * (d * self.warps)
        bounds = np.array([*limits, (least / stretch, most / stretch)])
        v = np.clip(np.concatenate([*first, [start.log_lam / stretch]]), *bounds.T)
        options = {
            "maxfun": steps,
            "maxcor": 30,
            "maxls": 8,
            "ftol": 1e-3 * enough / self.rows,
            "gtol": 0.1 * enough / self.rows,
        }
        minimize(
            objective,
            v,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=check,
            options=options,
        )
        return best
