"""Chooses the fragments of a molecule, and the terms that tuning starts from."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import combinations

import numpy as np

from .._base.checks import Floats
from ._frames import pair_distances
from ._graph import Atoms, Graph
from ._terms import Term, pair_numbers

# Every symmetry costs as much as the fragment itself. These are all of five like atoms.
MOST_SYMMETRIES = 120
# Differences of features in one term, for each two frames. Aspirin has 2,000 in all.
MOST_WORK = 20000
# Where terms are dropped, the parts of a molecule that come this close in Å have a term together.
CONTACT = 4.5


class Family(IntEnum):
    STAR = 0  # an atom with its neighbours
    BOND = 1  # a bond with the neighbours of both ends
    SHELL = 2  # an atom with all within two bonds
    WHOLE = 3
    CONTACT = 4  # two atoms with their end atoms, such as hydrogen
    PAIR = 5


# What tuning finds for organic molecules: the share of each term in the variance of the forces,
# and its length scale over the typical distance between frames.
STARTS = {
    Family.STAR: (1, 5),
    Family.BOND: (0.1, 5),
    Family.SHELL: (0.02, 4),
    Family.WHOLE: (0.01, 2),
    Family.CONTACT: (0.01, 3),
    Family.PAIR: (0.01, 3),
}


def _largest(fragments: Sequence[Atoms]) -> list[Atoms]:
    """Without those that another contains."""
    distinct = {frozenset(atoms): atoms for atoms in reversed(fragments) if len(atoms) > 1}
    return [atoms for one, atoms in distinct.items() if not any(one < other for other in distinct)]


def _candidates(graph: Graph, family: Family) -> list[Atoms]:
    atoms, near = range(len(graph.numbers)), graph.neighbours
    if family == Family.BOND:
        return _largest([graph.around((a, b), 1) for a in atoms for b in near[a] if a < b])
    if family == Family.WHOLE:
        return [graph.around([0], math.inf)]
    if family == Family.PAIR:
        return [(a, b) for a, b in combinations(atoms, 2) if graph.crowded or graph.hops[a, b] > 2]
    if family == Family.CONTACT:
        parts = [(a, *[b for b in near[a] if len(near[b]) == 1]) for a in atoms]
        parts = [one for one in parts if len(near[one[0]]) != 1 or one[1:] > one[:1]]
        return [
            graph.around(one + other, 0)
            for one, other in combinations(parts, 2)
            if graph.hops[one[0], other[0]] > 1 and graph.least[np.ix_(one, other)].min() < CONTACT
        ]
    return _largest([graph.around([a], 1 + (family == Family.SHELL)) for a in atoms])


def _kinds(
    graph: Graph, fragments: Sequence[Atoms], colours: Sequence[int]
) -> Iterator[tuple[list[Atoms], list[Atoms], bool]]:
    """The copies of each kind in matching order, their symmetries, and whether none is left out."""
    kinds: dict[tuple[int, ...], list[list[Atoms]]] = {}
    for atoms in fragments:
        alike = kinds.setdefault(tuple(sorted(colours[atom] for atom in atoms)), [])
        for copies in alike:
            if image := next(graph.maps(copies[0], atoms, colours), None):
                copies.append(image)
                break
        else:
            alike.append([atoms])
    for copies in (copies for alike in kinds.values() for copies in alike):
        features = math.comb(len(copies[0]), 2)
        most = min(max(MOST_WORK // features, 2), MOST_SYMMETRIES)
        group, whole = graph.symmetries(copies[0], colours, most)
        # Copies share what they learn at a cost that is quadratic in their number.
        parts = math.ceil(len(copies) / max(math.isqrt(MOST_WORK // (features * len(group))), 1))
        for part in range(parts):
            yield copies[part::parts], group, whole


def _start(
    graph: Graph, logs: Floats, family: Family, copies: list[Atoms], group: list[Atoms]
) -> Term:
    atoms, symmetries = np.array(copies), np.array(group)
    orders = pair_numbers(symmetries, atoms.shape[1])
    values, first = logs[:, pair_numbers(atoms, len(graph.numbers))], orders.min(axis=0)
    means = values.mean(axis=(0, 1))[orders].mean(axis=0)[first]
    # Even one frame gives a scale: a bond vibrates by a fiftieth of its length.
    variances = ((values - means) ** 2).mean(axis=(0, 1))[orders].mean(axis=0) + 0.02**2
    share, reach = STARTS[family]
    scales = np.exp(-0.5 * means)
    scales /= reach * math.sqrt(2 * scales**2 @ variances)
    stiffness = 2 * len(group) * np.sum((scales / np.exp(means)) ** 2) / atoms.shape[1]
    return Term(
        graph.numbers[atoms[0]],
        atoms,
        symmetries,
        np.exp(means),
        scales,
        0 * scales,
        share / stiffness,
    )


def starting_terms(graph: Graph, positions: Floats) -> list[tuple[Family, Term]]:
    """A term with more symmetries than it can afford is dropped, so that the rest keep them all.

    Contacts and pairs then stand in for the whole molecule, and a crowded cluster always has pairs.
    Only if that leaves a bond without a
    term, as in a molten cluster, do the terms keep a part of their symmetries instead.
    """
    logs = np.log(pair_distances(positions[:: 1 + len(positions) // 500]))
    seen: set[frozenset[int]] = set()
    terms: list[tuple[Family, Term]] = []
    dropped = terms.copy()
    for family in Family:
        complete = family > Family.WHOLE and frozenset(range(len(graph.numbers))) in seen
        if complete and not (family == Family.PAIR and graph.crowded):
            continue
        fragments = [atoms for atoms in _candidates(graph, family) if frozenset(atoms) not in seen]
        # The smallest fragments learn from all that look alike nearby, such as every ring carbon.
        colours = {Family.STAR: graph.kinds, Family.PAIR: graph.numbers.tolist()}.get(
            family, graph.colours
        )
        for copies, group, whole in _kinds(graph, fragments, colours):
            (terms if whole else dropped).append(
                (family, _start(graph, logs, family, copies, group))
            )
            seen |= set(map(frozenset, copies)) if whole else set()
    bonds = [{a, b} for a, near in enumerate(graph.neighbours) for b in near]
    covered = bonds and all(
        any(bond < atoms or len(graph.numbers) == 2 for atoms in seen) for bond in bonds
    )
    return terms if covered else terms + dropped
