"""What the paper says of more than one problem. Each claim's note states its test."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats
from ._section import Claim, number
from ._study import MODERATE_LAM, Study


def _log_slope(x: ArrayLike, y: ArrayLike) -> float:
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def benchmark(study: Study) -> Claim:
    corners = study.error(study.size, np.array([1e-9, 1]), np.array([1e-6, 1e9])).diagonal()
    ratios = corners / study.benchmark
    return Claim(
        f"For σ → 0 or λ → ∞, {study.symbol} tends to that of predicting zero",
        "ratio 1",
        f"ratios {ratios[0]:.3f} and {ratios[1]:.3f}",
        bool(np.allclose(ratios, 1, atol=0.01)),
        f"At σ = 10⁻⁹ and at λ = 10⁹, beside {number(study.benchmark, 4)}.",
    )


def boundary(study: Study, exponent: float, remark: str = "") -> Claim:
    sizes = (17, 33, 65, 129, 257)
    slope = _log_slope(sizes, [study.regions(size).sigma_s for size in sizes])
    return Claim(
        "The comb ends at a σₛ that is a power of the training size",
        f"exponent {number(exponent)}",
        f"exponent {number(slope)}",
        abs(slope - exponent) < 0.1,
        f"The median distance to a nearest neighbour, fitted from {sizes[0]} to {sizes[-1]} "
        f"points; agreement means within 0.1. {remark}".strip(),
    )


def widening(study: Study, sizes: Sequence[int], error: Floats) -> Claim:
    """``error`` is indexed [sigma, size]."""
    starts = study.sigmas[np.argmax(error < 1e-3 * study.benchmark, axis=0)]
    return Claim(
        "The valley opens to the left as the training size grows",
        "it does",
        f"from σ = {number(starts[0], 2)} to {number(starts[-1], 2)}",
        bool(np.all(np.diff(starts) <= 0) and starts[-1] < starts[0]),
        f"Where {study.symbol} first falls to a thousandth of that of predicting zero, for "
        f"{sizes[0]} to {sizes[-1]} points.",
    )


def splitting(study: Study, lams: Floats, error: Floats) -> Claim:
    """``error`` is indexed [sigma, lam], and the λ ascend."""
    others = np.flatnonzero(lams <= MODERATE_LAM)[:0:-1]
    splits = study.sigmas[np.argmax(error[:, others] > 2 * error[:, :1], axis=0)]
    return Claim(
        "The curves for each λ coincide up to a σ that grows as λ falls",
        "they do",
        "up to σ = " + ", ".join(number(sigma, 2) for sigma in splits),
        bool(np.all(np.diff(splits) > 0)),
        f"Where those for λ = {', '.join(map(number, lams[others]))} reach twice the one for "
        f"{number(lams[0])}.",
    )


def proportional(study: Study, lams: Floats, errors: Floats) -> Claim:
    """``errors`` holds the best for each λ."""
    moderate = lams <= MODERATE_LAM
    slope = _log_slope(lams[moderate], errors[moderate])
    return Claim(
        f"The best {study.symbol} is proportional to λ",
        "exponent 1",
        f"exponent {number(slope)}",
        abs(slope - 1) < 0.1,
        f"Fitted from λ = {number(lams[0])} to {MODERATE_LAM}; agreement means within 0.1.",
    )


def plateaus(study: Study, lam: float, error: Floats) -> Claim:
    """``error`` is the curve for ``lam``."""
    slopes = np.diff(np.log(error)) / np.diff(np.log(study.sigmas))
    flat = (np.abs(slopes) < 1) & (study.sigmas[:-1] > study.regions(study.size).sigma_l)
    starts, ends = np.flatnonzero(np.diff(flat, prepend=False, append=False)).reshape(-1, 2).T
    count = int(np.sum(study.sigmas[ends] > 2 * study.sigmas[starts]))
    return Claim(
        "Plateaus emerge for large σ and small λ",
        "several",
        f"{count} at λ = {number(lam)}",
        count >= 2,
        f"Stretches of more than a doubling of σ over which {study.symbol} changes more slowly "
        "than σ.",
    )
