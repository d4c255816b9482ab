"""Where a force field has seen enough to be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from ._frames import LEAST_DISTANCE, Frames
from ._graph import Graph
from ._potential import Potential
from ._split import Split

# A fragment is outside if its nearest training fragment is so many times further than for the worst
# held-out frame, and further than this share of the typical distance between two.
MARGIN, LEAST_SHARE = 1.5, 0.25
# Two atoms are outside if they are closer than this share of the least that like pairs have been.
CLOSEST = 0.85


@dataclass(frozen=True, eq=False)
class Domain:
    limits: Floats  # as `Potential.evaluate` takes them
    shortest: float  # as `check_geometries` gave it
    reference: Floats  # the training geometry of least energy, or the first


def gap_limits(
    potential: Potential, frames: Frames, graph: Graph, split: Split | None, threads: int | None
) -> Floats:
    """The potential must have been fitted to all the frames."""
    sizes = np.cumsum([len(term.atoms) * len(term.scales) for term in potential.terms])
    blocks = zip(potential.terms, np.split(potential.features, sizes[:-1], axis=1), strict=True)
    spreads = [block.reshape(-1, len(term.scales)).var(axis=0).sum() for term, block in blocks]
    limits = 2 * LEAST_SHARE**2 * np.array(spreads) + 1e-20
    if split is not None:
        kept = potential.features[split.training], potential.moments.take(split.training, axis=1)
        fold = replace(potential, features=kept[0], moments=kept[1], extended=False)
        gaps = fold.evaluate(frames.positions[split.held_out], threads)[2]
        limits = np.maximum(limits, MARGIN**2 * gaps.max(axis=0))
    classes = graph.pair_classes()
    least = np.full(classes.max() + 1, np.inf)
    np.minimum.at(least, classes, graph.least[np.triu_indices(len(graph.numbers), 1)])
    return np.asarray(np.r_[limits, 1 / np.maximum(CLOSEST * least[classes], LEAST_DISTANCE)])
