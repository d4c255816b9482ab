"""Holds out whole frames, away from their near-copies."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .._base.checks import Floats, Indices
from .._problem.folds import shuffled
from ._frames import Frames, pair_distances

SCAN_GAPS = 6
# So many frames give a mean force error to about 3%.
MOST_SCORED = 100
# Forces are scored if so many frames have them, and energies otherwise.
FEWEST_FRAMES = 5
MOST_PAIRS, AXES, PROBES = 600, 32, 200


class Split(NamedTuple):
    """Numbers of frames. Those in neither list are too close to a held-out one."""

    training: Indices  # in an order whose every beginning is a fair sample
    held_out: Indices


def scores_forces(frames: Frames) -> bool:
    return bool(frames._has_forces.sum() >= min(FEWEST_FRAMES, frames._has_energy.sum() + 1))


def _shapes(positions: Floats, classes: Indices) -> Floats:
    """Coordinates in which rotated and relabelled copies of a frame coincide."""
    ends, blocks = np.triu_indices(positions.shape[1], 1), list[Floats]()
    for number in shuffled(classes.max() + 1):
        if sum(block.shape[1] for block in blocks) < MOST_PAIRS:
            pairs = tuple(atoms[classes == number] for atoms in ends)
            blocks.append(np.sort(np.log(pair_distances(positions, pairs)))[:, :MOST_PAIRS])
    x = np.hstack(blocks)
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-3)
    sample = x[:: 1 + len(x) // 500]
    return np.asarray(x @ np.linalg.svd(sample, full_matrices=False)[2][:AXES].T)


def _spacing(x: Floats) -> float:
    """The median distance from a frame to the nearest other."""
    return float(np.median(np.partition(cdist(x[shuffled(len(x))[:PROBES]], x), 1)[:, 1]))


def _grown(x: Floats, seed: int, size: int) -> list[int]:
    """A stretch of a shuffled trajectory: each step adds the frame that is nearest to it."""
    members, reach = [seed], np.full(len(x), np.inf)
    while len(members) < size:
        reach = np.minimum(reach, cdist(x[members[-1:]], x)[0])
        reach[members] = np.nan
        members.append(int(np.nanargmin(reach)))
    return members


def _distance_at(x: Floats, lag: int) -> float:
    """The median between frames that are so far apart in their order."""
    return float(np.median(np.linalg.norm(x[lag:] - x[:-lag], axis=1)))


def _hold_out(x: Floats) -> tuple[Indices, float]:
    """A fifth of the frames, and the distance within which others must not be trained on."""
    n, count = len(x), max(len(x) // 5, 1)
    # With each principal axis shuffled by itself, the frames are as far apart as independent ones.
    apart = _spacing(np.random.default_rng(0).permuted(x, axis=0))
    if _distance_at(x, 1) >= 0.8 * _distance_at(x[shuffled(n)], 1):
        if _spacing(x) < 0.6 * apart:
            return np.array(_grown(x, 0, min(count, 2000))), 0.8 * apart
        return np.sort(shuffled(n)[: min(count, MOST_SCORED)]), 0.3 * apart
    # A scan moves on and on, and is meant for the gaps between its points.
    if _distance_at(x, n // 2) > 2.5 * _distance_at(x, max(n // 8, 1)):
        gaps = min(count, SCAN_GAPS)
        size, middles = count // gaps, (2 * np.arange(gaps) + 1) * n // (2 * gaps)
        return np.add.outer(middles - size // 2, np.arange(size)).ravel(), 0.0
    # A trajectory is meant to go on. Even a long gap in it is easier than what lies beyond its ends.
    return np.r_[: count // 2, n - (count + 1) // 2 : n], 0.8 * apart


def _spread_out(x: Floats, radius: float) -> Indices:
    """A shuffle in which the near-copies of earlier frames come last."""
    order = shuffled(len(x))
    first = order[:2000]
    near, late = cdist(x[first], x[first]) <= radius, np.zeros(len(first), bool)
    for k in range(len(first)):
        late[k + 1 :] |= near[k, k + 1 :] & ~late[k]
    return np.concatenate([first[~late], first[late], order[2000:]])


def split_frames(frames: Frames, classes: Indices) -> Split | None:
    """None if there are too few. ``classes`` has a number for each pair, which symmetries keep."""
    x = _shapes(frames.positions, classes)
    (scored,) = (frames._has_forces if scores_forces(frames) else frames._has_energy).nonzero()
    # Copies that differ by rounding alone count once, and are never trained on if one is held out.
    grain = np.round(x[scored] / 1e-3) + 0.0
    scored = scored[np.sort(np.unique(grain, axis=0, return_index=True)[1])]
    if len(scored) < FEWEST_FRAMES:
        return None
    held, radius = _hold_out(x[scored])
    held = scored[held]
    others = np.setdiff1d(np.flatnonzero(frames._has_forces | frames._has_energy), held)
    gaps = np.concatenate(
        [
            cdist(x[part], x[held]).min(axis=1)
            for part in np.array_split(others, 1 + len(others) // 1000)
        ]
    )
    distinct = gaps[gaps > 0.01]
    radius = min(radius, np.quantile(distinct, 0.25, method="lower")) if distinct.size else 0
    training = others[gaps >= max(radius, 0.01 * bool(distinct.size))]
    training = training[_spread_out(x[training], radius)]
    # Frames with forces and frames without take turns.
    kinds = frames._has_forces[training]
    turns = np.where(kinds, kinds.cumsum(), (~kinds).cumsum())
    return Split(training[turns.argsort(kind="stable")], held[:: -(-len(held) // MOST_SCORED)])
