"""A molecule's bonds, and the ways to map a fragment onto a like one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import squareform

from .._base.checks import Floats, Indices
from ._elements import bond_lengths
from ._frames import distance_blocks

Atoms: TypeAlias = tuple[int, ...]

# Atoms are bonded if they come within this many bond lengths in any frame. A proton that moves is
# then bonded to both its hosts, and a bond that breaks still counts.
BOND_REACH = 1.22
# The volume of three unit bonds is 0.77 at a tetrahedral atom. One that stays above this never
# inverts.
LEAST_VOLUME = 0.2
# A search for maps gives up after trying so many atoms.
MOST_TRIALS = 20000


def _ranks(keys: Sequence[Any]) -> list[int]:
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return [ranks[key] for key in keys]


def _distance_ranges(positions: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest distance of each two atoms."""
    ends = np.array([(d.min(axis=0), d.max(axis=0)) for _, d in distance_blocks(positions)])
    return squareform(ends[:, 0].min(axis=0)), squareform(ends[:, 1].max(axis=0))


class Graph:
    """The bonds of all frames together."""

    def __init__(self, numbers: Indices, positions: Floats) -> None:
        self.numbers, self._positions = numbers, positions
        self.least, self._greatest = _distance_ranges(positions)
        bonded = self.least < BOND_REACH * bond_lengths(numbers)
        np.fill_diagonal(bonded, False)
        self.neighbours: list[list[int]] = [np.flatnonzero(row).tolist() for row in bonded]
        self.hops: Floats = shortest_path(bonded.astype(float), unweighted=True)
        self.crowded = bool(bonded.sum(axis=0).max() > 4)  # as in a metal
        self._hops = self.hops.tolist()
        self._hands: dict[Atoms, int] = {}
        # Atoms of one kind are of one element, with as many bonds. Those of one colour are alike
        # however far the bonds are followed.
        self.kinds = self.colours = _ranks(list(zip(numbers, bonded.sum(axis=0), strict=True)))
        for _ in numbers:
            before = self.colours
            self.colours = _ranks(
                [
                    (before[a], *sorted(before[b] for b in near))
                    for a, near in enumerate(self.neighbours)
                ]
            )
            if max(self.colours) == max(before):
                break

    def pair_classes(self) -> Indices:
        """A number for each pair, which the symmetries keep."""
        pairs = combinations(range(len(self.numbers)), 2)
        keys = [(*sorted((self.colours[a], self.colours[b])), self._hops[a][b]) for a, b in pairs]
        return np.array(_ranks(keys))

    def around(self, atoms: Iterable[int], hops: float) -> Atoms:
        """Those within so many bonds of the given ones, in an order that follows the bonds."""
        start = list(atoms)
        inside = np.flatnonzero(self.hops[start].min(axis=0) <= hops).tolist()
        left, order = set(inside), []
        for seed in (*start, *inside):
            queue = [seed] if seed in left else []
            left -= {seed}
            for atom in queue:
                queue += [near for near in self.neighbours[atom] if near in left]
                left -= set(self.neighbours[atom])
            order += queue
        return tuple(order)

    def _hand(self, corner: Atoms) -> int:
        """The handedness of an atom and three neighbours, or zero if it does not keep one."""
        if corner not in self._hands:
            bonds = self._positions[:, corner[1:]] - self._positions[:, corner[:1]]
            volumes = np.linalg.det(bonds / np.linalg.norm(bonds, axis=2, keepdims=True))
            self._hands[corner] = int(volumes.min() > LEAST_VOLUME) - int(
                volumes.max() < -LEAST_VOLUME
            )
        return self._hands[corner]

    def maps(
        self, source: Atoms, target: Atoms, colours: Sequence[int], visited: bool = False
    ) -> Iterator[Atoms]:
        """The orders of ``target`` that match ``source`` in colours, bonds and handedness.

        Distances cannot tell a mirror image, so the hands may all be reversed, but not just some:
        no motion does that. With ``visited``, each two atoms must also have been as far apart as
        their images in some frames. A lone pair needs only its colours.
        """
        place = {atom: k for k, atom in enumerate(source)}
        corners: dict[int, list[tuple[list[int], int]]] = {}
        for atom in source:
            corner = (atom, *[near for near in self.neighbours[atom] if near in place][:3])
            if len(corner) == 4 and len(self.neighbours[atom]) == 4 and self._hand(corner):
                places = [place[one] for one in corner]
                corners.setdefault(max(places), []).append((places, self._hand(corner)))
        trials = iter(range(MOST_TRIALS))

        def fits(image: Atoms, atom: int) -> bool:
            k, before = source[len(image)], source[: len(image)]
            if colours[atom] != colours[k] or atom in image or next(trials, None) is None:
                return False
            ours, theirs = self._hops[k], self._hops[atom]
            if len(source) > 2 and any(
                ours[a] != theirs[b] for a, b in zip(before, image, strict=True)
            ):
                return False
            return not visited or bool(
                np.all(self.least[k, before] <= self._greatest[atom, image])
                and np.all(self.least[atom, image] <= self._greatest[k, before])
            )

        def extend(image: Atoms, mirrors: frozenset[int]) -> Iterator[Atoms]:
            if len(image) == len(source):
                yield image
                return
            for atom in target:
                if fits(image, atom):
                    longer = (*image, atom)
                    found = mirrors | {
                        hand * self._hand(tuple(longer[k] for k in places))
                        for places, hand in corners.get(len(image), ())
                    }
                    if not found >= {-1, 1}:
                        yield from extend(longer, found)

        return extend((), frozenset())

    def symmetries(
        self, atoms: Atoms, colours: Sequence[int], most: int
    ) -> tuple[list[Atoms], bool]:
        """A group of at most ``most`` permutations of places, and whether it has all that count.

        Those are all that the bonds allow, or else all that the frames visit.
        """
        place = {atom: k for k, atom in enumerate(atoms)}
        for visited in (False, True):
            maps = islice(self.maps(atoms, atoms, colours, visited), most + 1)
            found = [tuple(place[atom] for atom in image) for image in maps]
            group, generators = [tuple(range(len(atoms)))], list[Atoms]()
            for one in found:
                if one not in group and (larger := _closure([*generators, one], most)):
                    group, generators = larger, [*generators, one]
            if whole := set(found) <= set(group):
                break
        return group, whole


def _closure(generators: Sequence[Atoms], most: int) -> list[Atoms]:
    """All their products, the identity first, or none if those are more than ``most``."""
    group = [tuple(range(len(generators[0])))]
    known = set(group)
    for member in group:
        products = {tuple(member[k] for k in one) for one in generators} - known
        known |= products
        group += sorted(products)
        if len(group) > most:
            return []
    return group
