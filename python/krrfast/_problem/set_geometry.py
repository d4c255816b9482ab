"""The length scales of the members of sets, and which sets are repeats of one another."""

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices
from .._runtime.threads import team
from .compositions import count_kinds
from .sets import Sets

# Length scales come from at most this many members of a kind.
MOST_MEMBERS = 2000
# A set is summarised by its kernel with this many members of each kind.
LANDMARKS = 16


def sampled_kinds(x: Sets, chosen: Indices | slice, most: int) -> list[tuple[Indices, Floats]]:
    """The members of each kind in the chosen sets, and a fixed sample of their features."""
    among = np.zeros(len(x), bool)
    among[chosen] = True
    among = among.repeat(x.sizes)
    groups = [np.flatnonzero(among & (x.kinds == kind)) for kind in np.unique(x.kinds[among])]
    return [
        (rows, x.members[np.sort(np.random.default_rng(0).permutation(rows)[:most])])
        for rows in groups
    ]


def weighted_median(values: list[float], weights: list[int]) -> float:
    """Of the positive values, or zero."""
    positive = np.repeat(values, weights)[np.repeat(values, weights) > 0]
    return float(np.median(positive)) if positive.size else 0.0


def median_distance(kernel: str, scales: Floats | None, x: Sets, threads: int | None) -> float:
    """Between distinct members of one kind. Each kind counts by its members."""
    kinds = sampled_kinds(x, slice(None), MOST_MEMBERS)
    with team(threads) as count:
        medians = [_core.median_distance(kernel, scales, some, count) for _, some in kinds]
    return weighted_median(medians, [len(rows) for rows, _ in kinds])


def spacing(
    kernel: str, scales: Floats | None, x: Sets, chosen: Indices, threads: int | None
) -> tuple[float, float]:
    """The distance to the nearest distinct member of one kind, and the largest within a kind."""
    kinds = sampled_kinds(x, chosen, MOST_MEMBERS)
    with team(threads) as count:
        found = [
            _core.spacing(kernel, scales, some, _core.first_twins(scales, some, count), count)
            for _, some in kinds
        ]
    nearest, farthest = zip(*found, strict=True)
    return weighted_median(list(nearest), [len(rows) for rows, _ in kinds]), max(farthest)


def summaries(scales: Floats | None, x: Sets, threads: int | None) -> Floats:
    """A point for each set, in which the order of its members plays no part.

    Sums of the features themselves would confuse {0, 2} with {1, 1}. The Cauchy kernel falls slowly
    enough to tell distant members apart.
    """
    owners = np.repeat(np.arange(len(x)), x.sizes)
    parts = [count_kinds(x, np.unique(x.kinds))]
    with team(threads) as count:
        for rows, landmarks in sampled_kinds(x, slice(None), LANDMARKS):
            sigma = _core.median_distance("cauchy", scales, landmarks, count) or 1.0
            parts.append(sums := np.zeros((len(x), len(landmarks))))
            for some in np.array_split(rows, len(rows) // MOST_MEMBERS + 1):
                values = _core.kernel_matrix(
                    "cauchy", scales, x.members[some], landmarks, sigma, count
                )
                np.add.at(sums, owners[some], values)
    return np.hstack(parts)
