"""The terms of a force field's kernel."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import Floats, Indices, as_finite, as_grid, as_scalar

# Beyond this, a feature could overflow before two atoms overlap.
LARGEST_POWER = 12.0


def pair_numbers(atoms: Indices, count: int) -> Indices:
    """For each row of atoms, the number of each of its pairs among all those of ``count`` atoms."""
    first, second = (atoms[:, ends] for ends in np.triu_indices(atoms.shape[1], 1))
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.ascontiguousarray(low * (2 * count - low - 3) // 2 + high - 1)


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """One kind of fragment, and its part of the kernel.

    - ``numbers``: the atomic number at each of its places.
    - ``atoms``: the atom at each place, with a row for each copy of the fragment.
    - ``symmetries``: permutations of the places, one in each row. They form a group.
    - ``lengths``, ``scales``, ``powers``: r₀, s and q for each pair of places, in the order of
      ``np.triu_indices``. A distance r gives the feature s (1 − (r₀ / r)^q) / q.
    - ``weight``: the factor of Σ 1 / (1 + d² / σ²), where d is the distance between the features of
      two copies. The sum runs over the copies in both geometries and over the symmetries.
    """

    numbers: Indices
    atoms: Indices
    symmetries: Indices
    lengths: Floats
    scales: Floats
    powers: Floats
    weight: float

    def __repr__(self) -> str:
        return (
            f"<Term on atoms {self.atoms.tolist()}, {len(self.symmetries)} symmetries, "
            f"weight {self.weight:.3g}>"
        )

    @cached_property
    def _orders(self) -> Indices:
        """The symmetries as permutations of the features."""
        return pair_numbers(self.symmetries, len(self.numbers))

    def _to_record(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _as_term(given: Term | Mapping[str, Any], numbers: Indices) -> Term:
    parts = given._to_record() if isinstance(given, Term) else given
    term = Term(
        **{name: np.array(parts[name], np.intp) for name in ("numbers", "atoms", "symmetries")},
        lengths=as_grid(parts["lengths"], "lengths"),
        scales=as_grid(parts["scales"], "scales"),
        powers=as_finite(parts["powers"], "powers").copy(),
        weight=as_scalar(parts["weight"], "weight"),
    )
    size, atoms, group = len(term.numbers), term.atoms, term.symmetries
    if not (atoms.ndim == group.ndim == 2 and atoms.shape[1] == group.shape[1] == size > 1):
        raise ValueError("atoms and symmetries need a column for each of two or more places")
    if atoms.min() < 0 or atoms.max() >= len(numbers) or np.any(numbers[atoms] != term.numbers):
        raise ValueError("it is for another molecule, or another order of atoms")
    if np.any(np.diff(np.sort(atoms)) == 0) or np.any(np.sort(group) != np.arange(size)):
        raise ValueError("a row of atoms or symmetries has repeats")
    if len(np.unique(group[:, group].reshape(-1, size), axis=0)) != len(group):
        raise ValueError("its symmetries are not a group")
    for values in (term.lengths, term.scales, term.powers):
        if values.shape != (math.comb(size, 2),) or np.any(values[term._orders] != values):
            raise ValueError("each pair needs a length, scale and power that the symmetries keep")
    if np.abs(term.powers).max() > LARGEST_POWER:
        raise ValueError(f"its powers must lie within ±{LARGEST_POWER:g}")
    return term


def as_terms(given: Any, numbers: Indices) -> list[Term]:
    if not isinstance(given, list | tuple) or not given:
        raise ValueError("terms must be a list of Term, as in the best_params_ of a force field")
    terms = []
    for k, term in enumerate(given):
        try:
            terms.append(_as_term(term, numbers))
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"term {k} cannot be used: {error}") from None
    return terms


def core_kernel(terms: Sequence[Term], atoms: int) -> _core.Fragments:
    parts = [
        (t.weight, pair_numbers(t.atoms, atoms), t._orders, np.log(t.lengths), t.scales, t.powers)
        for t in terms
    ]
    return _core.Fragments(atoms, list(combinations(range(atoms), 2)), parts)
