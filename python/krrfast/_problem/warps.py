"""Monotone changes of the features, which come before the kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_finite, by_name
from .._runtime.threads import team

# A warp of this plus v is a logarithm of strength v, as in cpp/kernels/warp.hpp.
LOGARITHMIC = 100.0


def strengths(rates: Floats) -> Floats:
    """Half the logarithm of each warp's slope at the high end over that at the low end."""
    return np.where(rates > LOGARITHMIC / 2, rates - LOGARITHMIC, rates)


class Warp(NamedTuple):
    """A feature, as u from −1 to 1 over its range, becomes an exponential or a logarithm of u."""

    rates: Floats  # w, for each feature
    ranges: Floats  # (features, 2)

    def apply(self, x: Floats, threads: int | None) -> Floats:
        with team(threads) as count:
            return _core.warp(x, self.rates, self.ranges, False, count)[0]

    def slopes(self, x: Floats, outputs: int, threads: int | None) -> Floats:
        """Of the warped features by the given ones, repeated for each output."""
        with team(threads) as count:
            return np.tile(_core.warp(x, self.rates, self.ranges, True, count)[1], outputs)


def ranges_of(x: Floats) -> Floats:
    return np.stack([x.min(axis=0), x.max(axis=0)], axis=1)


def as_warp(warps: ArrayLike, ranges: ArrayLike | None, X: ArrayLike, x: Floats) -> Warp:
    """``x`` holds the rows of ``X`` that are trained on."""
    rates = np.array(as_finite(by_name(warps, X, "feature_warps"), "feature_warps"), ndmin=1)
    if rates.shape != x.shape[1:] or np.abs(strengths(rates)).max() > _core.LARGEST_WARP:
        raise ValueError(
            f"feature_warps must hold a number within {_core.LARGEST_WARP:g} of 0, or of "
            f"{LOGARITHMIC:g} for a logarithm, for each of {x.shape[1]} features, but is {rates}"
        )
    if ranges is None:
        return Warp(rates, ranges_of(x))
    ends = np.array(as_finite(by_name(ranges, X, "feature_ranges"), "feature_ranges"))
    if ends.shape != (len(rates), 2) or (ends[:, 0] > ends[:, 1]).any():
        raise ValueError(f"feature_ranges must hold (low, high) for each of {len(rates)} features")
    return Warp(rates, ends)
