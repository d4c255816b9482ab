"""What tuning moves in a force field's terms, and how far it expects each to move.

Each log weight, log scale and power is its starting value plus a sum of parameters: one for its
family of fragments, one for its term, and so on down to its own. All have Gaussian priors, so a few
frames settle the shared ones, and more frames settle more.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from .._base.checks import Floats
from ._fragments import Family
from ._graph import Graph
from ._terms import LARGEST_POWER, Term

# The standard deviation of each kind of parameter.
PRIORS = {
    "family weight": 3.0,
    "family scale": 1.0,
    "family power": 1.0,
    "term weight": 1.0,
    "term scale": 0.4,
    "hops scale": 0.7,  # of all pairs in a family that are so many bonds apart
    "hops power": 1.0,
    "elements scale": 0.5,  # of those of them with the same elements
    "own scale": 0.5,
}
# A step takes the cube of their number. The largest terms go without scales of their own first.
MOST_OWN_SCALES = 500


class Parameters:
    """The core's *slots* are each term's log weight, log scales and powers, in turn."""

    def __init__(self, graph: Graph, starts: Sequence[tuple[Family, Term]]) -> None:
        self._terms, self._atoms = [term for _, term in starts], len(graph.numbers)
        self._start = np.concatenate(
            [np.r_[np.log(t.weight), np.log(t.scales), t.powers] for t in self._terms]
        )
        self._firsts = np.cumsum([0] + [1 + 2 * len(t.scales) for t in self._terms])
        classes = [t._orders.min(axis=0) for t in self._terms]
        counts = np.array([len(np.unique(own)) for own in classes])
        columns: dict[tuple[Hashable, ...], int] = {}
        entries = []

        def add(slot: int, value: float, *key: Hashable) -> None:
            entries.append((value, slot, columns.setdefault(key, len(columns))))

        for k, (family, term) in enumerate(starts):
            first, size = self._firsts[k], len(term.scales)
            owners = {"family": family, "term": k}
            for name, owner in owners.items():
                add(first, 1, f"{name} weight", owner)
                add(first, -2, f"{name} scale", owner)  # The forces keep their variance.
            ends = term.atoms[0][np.transpose(np.triu_indices(len(term.numbers), 1))]
            has_own = counts[counts <= counts[k]].sum() <= MOST_OWN_SCALES
            for slot, own in enumerate(classes[k], first + 1):
                a, b = ends[own]
                hops, elements = min(graph.hops[a, b], 4), frozenset(graph.numbers[[a, b]])
                for name, owner in owners.items():
                    add(slot, 1, f"{name} scale", owner)
                add(slot, 1, "hops scale", family, hops)
                add(slot, 1, "elements scale", family, hops, elements)
                add(slot + size, 1, "family power", family)
                add(slot + size, 1, "hops power", family, hops)
                if has_own:
                    add(slot, 1, "own scale", k, own)
        values, *places = zip(*entries, strict=True)
        self.moves = csr_array((values, places), (len(self._start), len(columns)), float)
        self.priors = np.array([PRIORS[str(key[0])] for key in columns])

    def terms(self, x: Floats, unit: float = 1.0) -> list[Term]:
        """With their weights divided by ``unit``."""
        found = []
        slots = np.split(self._start + self.moves @ x, self._firsts[1:-1])
        for term, own in zip(self._terms, slots, strict=True):
            log_scales, powers = own[1:].reshape(2, -1)[:, term._orders.min(axis=0)]
            weight, powers = (
                float(np.exp(own[0]) / unit),
                powers.clip(-LARGEST_POWER, LARGEST_POWER),
            )
            found.append(replace(term, weight=weight, scales=np.exp(log_scales), powers=powers))
        return found

    def first_terms(self) -> list[Term]:
        """Those that tuning starts from, with a diagonal of about 1 for a force."""
        x = np.zeros(len(self.priors))
        return self.terms(x, np.exp(self.log_diagonals(x)[0][0]))

    def log_diagonals(self, x: Floats) -> tuple[Floats, Floats]:
        """About the kernel's diagonal for a force and an energy, and the gradients of the two."""
        slots, gradients = self._start + self.moves @ x, np.zeros((2, len(self._start)))
        sizes, weights = [len(t.scales) for t in self._terms], self._firsts[:-1]
        scales = np.concatenate(
            [first + 1 + np.arange(n) for first, n in zip(weights, sizes, strict=True)]
        )
        energy = slots[weights] + np.log(
            [len(t.symmetries) * len(t.atoms) ** 2 for t in self._terms]
        )
        slopes = slots[scales] - np.log(np.concatenate([t.lengths for t in self._terms]))
        force = energy.repeat(sizes) + 2 * slopes + np.log(4 / (3 * self._atoms))
        gradients[0, scales], gradients[1, weights] = 2 * softmax(force), softmax(energy)
        np.add.at(gradients[0], weights.repeat(sizes), softmax(force))
        return np.array([logsumexp(force), logsumexp(energy)]), gradients @ self.moves
