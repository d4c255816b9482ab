"""Chooses the kernel, and a scale and a warp for each feature, by the likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Self

import numpy as np

from .._base.checks import LARGEST, SMALLEST, Floats, Indices, as_choice
from .._problem.kernels import KERNELS, PRECOMPUTED, SMOOTH_KERNELS
from .._problem.samples import Samples
from .._problem.warps import Warp
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import team
from .evidence import Evidence, Trial, spreads_of
from .learner import FEW_FEATURES, LENGTHS, Learner

AUTO: Final = "auto"
# Held-out errors of two models on the same rows differ by a tenth by luck. Within that, the plain
# model is the safer choice.
OWN_UNITS = 0.9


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
    learn_baseline: bool = False

    @classmethod
    def of(cls, e: Any, plain: bool, gradients: bool) -> Self:
        """For an estimator's parameters."""
        if is_auto(e.kernel):
            # An approximation needs eigenvalues that fall quickly.
            kernels = tuple(LENGTHS)[: 1 if plain or e.rank is not None else None]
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
            scales and is_auto(e.fit_intercept) and not plain,
        )


@dataclass(frozen=True)
class Candidate:
    """A model whose σ and λ are still to be swept."""

    kernel: str
    scales: Floats | None
    warp: Warp | None = None
    start: tuple[float, float] | None = None  # the σ and λ that it was learned with
    parameters: float = 0  # how many were learned beside those
    handicap: float = 1  # what its error is multiplied by, beside those of the others
    baseline: Floats | None = None  # fixed intercepts, in place of fitted ones
    rival: bool = False  # whether held-out errors found it, and not the likelihood


def _candidate(s: Samples, evidence: Evidence, trial: Trial, wishes: Wishes) -> Candidate:
    lengths, lam = evidence.lengths(trial), math.exp(trial.log_lam) * evidence.weight_unit
    if not wishes.learn_scales:
        given = 1 if s.scales is None else s.scales[evidence.active]
        return Candidate(trial.kernel, s.scales, start=(float(np.median(lengths / given)), lam))
    warps = np.zeros(s.x.shape[1])
    warps[evidence.active] = trial.warps
    warp = Warp(warps, evidence.ranges) if warps.any() else None
    scales = _all_scales(s, evidence.active, lengths)
    return Candidate(
        trial.kernel,
        scales,
        warp,
        (1, lam),
        max(trial.price - 2, 0),
        1,
        trial.baseline,
        trial.rival,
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
    """The models that are worth a sweep, the most promising first."""
    if wishes.plain or (len(wishes.kernels) == 1 and not wishes.learn_scales):
        return [Candidate(kernel, s.scales) for kernel in wishes.kernels]
    # The steps call the BLAS, whose idle threads would take the cores from ours.
    with progress_bar(progress, "tuning") as (plan, advance), team(threads, blas=True) as count:
        evidence = Evidence(s, twins, count, lambda: (plan(1), advance(1)))
        found = []
        if evidence.usable:
            given = np.ones(s.x.shape[1]) if s.scales is None else s.scales
            s.require_length_scale(float(np.max(evidence.spreads / given[evidence.active])))
            fixed = None if wishes.learn_scales else given
            options = (wishes.kernels, fixed, wishes.learn_warps, lams)
            trials, own = Learner(evidence, *options).learn(wishes.learn_baseline)
            # The likelihood gains most from the easiest outputs, and the error from the hardest.
            if hard := evidence.hardest(next(trial for trial in trials if not trial.rival)):
                trials += Learner(hard, *options).learn()[0]
            found = [_candidate(s, evidence, trial, wishes) for trial in trials]
            if own:
                found.append(Candidate(wishes.kernels[0], None, handicap=OWN_UNITS))
    kernel, active = found[0].kernel if found else wishes.kernels[0], evidence.active
    if not wishes.learn_scales:
        return found or [Candidate(kernel, s.scales)]
    spreads = spreads_of(s.x, s.weights)[active]
    if not active.size and s.gradients is None:  # Every λ gives one model, and a large one exactly.
        return [Candidate(kernel, _all_scales(s, active, spreads), start=(1, 30 * s.lam_unit))]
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
            )
        )
    return found or [Candidate(kernel, _all_scales(s, active, spreads))]
