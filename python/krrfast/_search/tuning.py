"""Chooses the kernel, and a scale and a warp for each feature, by the likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Self

import numpy as np

from .._base.checks import LARGEST, SMALLEST, Floats, Indices, as_choice
from .._problem.kernels import KERNELS, PRECOMPUTED, SMOOTH_KERNELS
from .._problem.samples import Samples
from .._problem.warps import Warp
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import team
from .evidence import LEAST_LAM, Descent, Evidence, Trial, spreads_of

AUTO: Final = "auto"
# From smooth to rough. Each is tried only if the one before it came close to the best.
ORDER = ("gaussian", "cauchy", "matern52", "matern32", "exponential", "laplacian")
# The rows that the kernel is chosen on, and those that its parameters are polished on.
FIRST_ROWS, MOST_ROWS = 400, 1000
# With more features than this, their own units may be the best guide, as for values on a grid.
FEW_FEATURES = 12
# With more than this, warps cost more time than they have been seen to repay.
MOST_WARPS = 40


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == AUTO


@dataclass(frozen=True)
class Wishes:
    """What the user has fixed, and what is left to choose."""

    kernels: Sequence[str]
    scales: Any  # as given, or None
    warps: Any
    intercept: Any
    learn_scales: bool
    learn_warps: bool
    plain: bool  # whether nothing is to be learned

    @classmethod
    def of(cls, e: Any, plain: bool, gradients: bool) -> Self:
        """For an estimator's parameters."""
        if is_auto(e.kernel):
            # An approximation needs eigenvalues that fall quickly.
            kernels = ORDER[:1] if plain or e.rank is not None else ORDER
            kernels = tuple(k for k in kernels if k in SMOOTH_KERNELS or not gradients)
        elif isinstance(e.kernel, list | tuple | np.ndarray) and len(e.kernel):
            kernels = tuple(dict.fromkeys(as_choice(k, "kernel", KERNELS) for k in e.kernel))
        else:
            kernels = (as_choice(e.kernel, "kernel", (*KERNELS, PRECOMPUTED, AUTO)),)
        plain = plain or kernels == (PRECOMPUTED,)
        scales, warps = is_auto(e.feature_scales), is_auto(e.feature_warps)
        return cls(
            kernels,
            None if scales else e.feature_scales,
            None if warps else e.feature_warps,
            not plain if is_auto(e.fit_intercept) else e.fit_intercept,
            scales and not plain,
            scales and warps and not plain,
            plain,
        )


@dataclass(frozen=True)
class Candidate:
    """A model whose σ and λ are still to be swept."""

    kernel: str
    scales: Floats | None
    warp: Warp | None = None
    start: tuple[float, float] | None = None  # the σ and λ that it was learned with
    parameters: float = 0  # how many were learned beside those
    rows: int = 0  # and from how many rows


class _Tuner:
    def __init__(self, s: Samples, evidence: Evidence, wishes: Wishes, lams: Floats | None) -> None:
        self.s, self.evidence, self.wishes = s, evidence, wishes
        self.d = len(evidence.active)
        given = 1 if s.scales is None else s.scales[evidence.active]
        # The log scales that leave the features in their own or the given units.
        own = np.log(given / evidence.spreads)
        self.own = own + 0.5 * math.log(np.mean(np.exp(-2 * (own - own.min())))) - own.min()
        self.own = np.round(self.own * 2**24) / 2**24
        self.many = self.d > FEW_FEATURES
        centre = evidence.log_bulk if wishes.learn_scales else self.own
        rows = evidence.n if evidence.n <= FIRST_ROWS else 3 * FIRST_ROWS // 4
        self.free = Descent(evidence, rows, centre)
        if lams is not None:
            ends = np.log(np.maximum([lams.min(), lams.max()], 1e-300) / evidence.weight_unit)
            self.free = replace(self.free, log_lams=(ends[0], ends[1]))

    def _common(self, descent: Descent) -> Descent:
        return replace(descent, directions=np.ones((self.d, 1)), warps=False)

    def _fresh(self, kernel: str, centre: Floats) -> Trial:
        """A start at about the typical distance between points, with a little noise."""
        size = math.log(self.d) * (1 if kernel == "laplacian" else 0.5)
        return Trial(kernel, centre + size, np.zeros(self.d), math.log(1e-2))

    def _tied(self, kernel: str, centre: Floats) -> Trial:
        """The best common scale. Structure that is finer than the start looks like noise there."""
        start, descent = self._fresh(kernel, centre), self._common(self.free)
        starts = [replace(start, log_scales=start.log_scales - k) for k in (0, 1.2, 2.4, 3.6)]
        return descent.run(min(starts, key=lambda t: self.evidence.loss(t, descent.rows)[0]), 12, 1)

    def _as_kernel(self, trial: Trial, kernel: str) -> Trial:
        """A rougher kernel needs a longer scale for the same data."""
        steps = ORDER.index(kernel) - ORDER.index(trial.kernel)
        shift = 0.3 * steps + 0.5 * math.log(self.d) * (kernel == "laplacian")
        return replace(trial, kernel=kernel, log_scales=trial.log_scales + shift, extended=False)

    def _choose_kernel(self, best: Trial, descent: Descent, others: Sequence[str]) -> Trial:
        rows = descent.rows
        for kernel in others:
            trial = self._common(descent).run(self._as_kernel(best, kernel), 6, 1)
            trial = replace(
                trial,
                loss=trial.loss + descent.prior(trial)[0] - self._common(descent).prior(trial)[0],
            )
            if trial.loss < best.loss + 3 + 0.02 * rows:
                trial = descent.run(trial, 25)
            if trial.loss < best.loss - 1:
                best = trial
            elif kernel != "cauchy" and trial.loss > best.loss + 3 + 0.02 * rows and not self.many:
                break
        return best

    def tune(self) -> list[Candidate]:
        first, *others = sorted(self.wishes.kernels, key=ORDER.index)
        descent, plain, parameters = self._common(self.free), None, 0.0
        best = self._tied(first, descent.centre)
        if self.many and self.wishes.learn_scales:
            # Between standardised features and their own units, by a power of their spread.
            plain = self._tied(first, self.own)
            tilt = self.own - descent.centre
            tilt = (tilt - tilt.mean()) / max(tilt.std(), 1.0)
            descent = replace(descent, directions=np.c_[np.ones(self.d), tilt])
            best, parameters = descent.run(min(best, plain, key=lambda t: t.loss), 12, 1), 1
        if self.many or not self.wishes.learn_scales:
            best, others = self._choose_kernel(best, descent, others), []
        if self.wishes.learn_scales:
            free = replace(self.free, centre=best.log_scales)
            stages = [free] * (self.d > 1)
            stages += [replace(free, warps=True)] * (
                self.wishes.learn_warps and self.d <= MOST_WARPS
            )
            for k, stage in enumerate(stages):
                start = best
                if k == 0 and best.log_lam > math.log(0.1):  # All was noise to one common scale.
                    start = self._fresh(best.kernel, best.log_scales - best.log_scales.mean())
                trial = stage.run(start, 40)
                # Akaike's rule: each parameter must gain a nat.
                if trial.loss < best.loss - (self.d - (not stage.warps)) * (
                    1 if self.many else 0.5
                ):
                    best, descent, parameters = trial, stage, self.d * (1 + stage.warps) - 1
            best = self._choose_kernel(best, descent, others)
        best, rows = self._polish(best, descent)
        found = [self._candidate(best, rows, parameters)]
        if plain and (
            plain.pressure > 5 or plain.loss < best.loss * descent.rows / rows + 0.25 * descent.rows
        ):
            found.append(Candidate(first, None))
        return found

    def _polish(self, best: Trial, descent: Descent) -> tuple[Trial, int]:
        """On more rows, or in double-double where float64's least λ holds the model back."""
        pressed = (
            best.log_lam < math.log(2 * LEAST_LAM[False]) and best.pressure > 0.05 * descent.rows
        )
        if pressed and descent.log_lams[0] < best.log_lam - 1:
            rows = min(descent.rows, 200)
            return replace(descent, rows=rows).run(replace(best, extended=True), 20, 2), rows
        if (rows := min(self.evidence.n, MOST_ROWS)) > descent.rows:
            best = replace(descent, rows=rows).run(best, 20, 1)
        return best, rows

    def _candidate(self, best: Trial, rows: int, parameters: float) -> Candidate:
        e, s = self.evidence, self.s
        lengths, lam = e.lengths(best, rows), math.exp(best.log_lam) * e.weight_unit
        if not self.wishes.learn_scales:
            given = 1 if s.scales is None else s.scales[e.active]
            return Candidate(best.kernel, s.scales, start=(float(np.median(lengths / given)), lam))
        warps = np.zeros(s.x.shape[1])
        warps[e.active] = best.warps
        warp = Warp(warps, e.ranges) if warps.any() else None
        return Candidate(
            best.kernel, _all_scales(s, e.active, lengths), warp, (1, lam), parameters, rows
        )


def _slope_lengths(s: Samples) -> Floats:
    """How far each feature must go to change the labels by their spread, or infinity."""
    if s.gradients is None:
        return np.full(s.x.shape[1], np.inf)
    spreads = spreads_of(s.labels, s.weights)[:, np.newaxis]
    slopes = s.gradients.reshape(len(s.x), len(spreads), -1) / np.where(spreads, spreads, np.inf)
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(np.average((slopes**2).mean(axis=1), axis=0, weights=s.weights) ** -0.5)


def _all_scales(s: Samples, active: Indices, lengths: Floats) -> Floats:
    """A constant feature gets a scale that no rounding of it can matter on."""
    scales = np.minimum(1e8 * np.maximum(np.abs(s.x[0]), 1), _slope_lengths(s))
    scales[active] = lengths
    return np.asarray(np.clip(scales, SMALLEST, LARGEST))


def find_candidates(
    s: Samples,
    twins: Indices,
    wishes: Wishes,
    lams: Floats | None,
    threads: int | None,
    progress: Progress,
) -> list[Candidate]:
    """The models that are worth a sweep, the likeliest first."""
    if wishes.plain or (len(wishes.kernels) == 1 and not wishes.learn_scales):
        return [Candidate(kernel, s.scales) for kernel in wishes.kernels]
    # SciPy's optimiser calls the BLAS, whose idle threads would take the cores from ours.
    with progress_bar(progress, "tuning") as (plan, advance), team(threads, blas=True) as count:
        evidence = Evidence(s, twins, count, lambda: (plan(1), advance(1)))
        found = _Tuner(s, evidence, wishes, lams).tune() if evidence.usable else []
    kernel, active = found[0].kernel if found else wishes.kernels[0], evidence.active
    if not wishes.learn_scales:
        return found or [Candidate(kernel, s.scales)]
    spreads = spreads_of(s.x, s.weights)[active]
    if s.gradients is not None and len(active) <= FEW_FEATURES:
        # A few values say little of the scales, and their gradients much.
        lengths = np.clip(_slope_lengths(s)[active], spreads / 100, spreads * 100)
        found.append(
            Candidate(
                wishes.kernels[0],
                _all_scales(s, active, lengths),
                None,
                None,
                len(active) / 2,
                evidence.n,
            )
        )
    return found or [Candidate(kernel, _all_scales(s, active, spreads))]
