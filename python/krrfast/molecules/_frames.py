"""Checked frames of one molecule, from arrays or ASE's Atoms."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import LARGEST, Floats, Indices, as_real
from ._elements import SYMBOLS, UNBONDED, atom_name, bond_lengths

MOST_ATOMS = 200
# In Å. The shortest bond is three times as long.
LEAST_DISTANCE = 0.25
# The shortest distance, in bond lengths, is near 1 in Å and above 1.4 in bohr.
LONGEST_BOND = 1.35
# What other programs call the labels in extended XYZ files, in lower case.
ENERGY_KEYS = ("energy", "ref_energy", "total_energy", "dft_energy")
FORCE_KEYS = ("forces", "force", "ref_forces", "dft_forces")


@dataclass(frozen=True, eq=False)
class Frames:
    """Geometries of one molecule, as `read` returns them.

    - ``numbers``: the atomic numbers.
    - ``positions``: in Å, of shape (frames, atoms, 3).
    - ``energies``, ``forces``: NaN where there is none.
    - ``energy_unit``: its name, or None if the source does not say.
    """

    numbers: Indices
    positions: Floats
    energies: Floats
    forces: Floats
    energy_unit: str | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[rows])
        parts = {name: getattr(self, name)[rows] for name in ("positions", "energies", "forces")}
        return replace(self, **parts)

    @cached_property
    def _has_energy(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.energies)

    @cached_property
    def _has_forces(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.forces).all(axis=(1, 2)))


def pair_distances(positions: Floats, pairs: tuple[Indices, ...] | None = None) -> Floats:
    """Of shape (frames, pairs). By default those are all, in the order of ``np.triu_indices``."""
    first, second = pairs or np.triu_indices(positions.shape[1], 1)
    squares = sum((axis[:, first] - axis[:, second]) ** 2 for axis in positions.transpose(2, 0, 1))
    return np.asarray(np.sqrt(squares))


def distance_blocks(positions: Floats) -> Iterator[tuple[int, Floats]]:
    """The first frame of each block of frames, and their `pair_distances`, in constant memory."""
    step = 1 + 2**21 // positions.shape[1] ** 2
    return ((k, pair_distances(positions[k : k + step])) for k in range(0, len(positions), step))


def as_numbers(numbers: ArrayLike) -> Indices:
    given = np.asarray(numbers)
    if given.dtype.kind == "U" and set(given.flat) <= set(SYMBOLS):
        given = np.vectorize(SYMBOLS.index)(given) + 1
    if given.ndim != 1 or given.dtype.kind not in "iuf":
        raise ValueError("numbers must list an atomic number or a symbol for each atom")
    if not 2 <= len(given) <= MOST_ATOMS:
        raise ValueError(f"a force field takes 2 to {MOST_ATOMS} atoms, not {len(given)}")
    if (wrong := ~np.isin(given, range(1, len(SYMBOLS) + 1))).any():
        raise ValueError(
            f"atom {wrong.argmax()} has the atomic number {given[wrong][0]}, "
            f"which is not one from 1 to {len(SYMBOLS)}"
        )
    return given.astype(np.intp)


def require_same_atoms(numbers: Indices, expected: Indices, name: str, other: str) -> None:
    if len(numbers) != len(expected):
        raise ValueError(f"{name} has {len(numbers)} atoms, but {other} has {len(expected)}")
    if (differ := numbers != expected).any():
        atom = int(differ.argmax())
        cause = (
            "another order of atoms" if sorted(numbers) == sorted(expected) else "other elements"
        )
        raise ValueError(
            f"{name} has {cause} than {other}: its atom {atom_name(as_numbers(numbers), atom)} "
            f"should be {SYMBOLS[expected[atom] - 1]}"
        )


def _require_finite(values: Floats, name: str, missing: bool = False) -> None:
    wrong = np.abs(values) > LARGEST if missing else ~(np.abs(values) <= LARGEST)
    if wrong.any():
        where = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(f"frame {where[0]} has {values[where]:g} in its {name}")


def check_geometries(numbers: Indices, positions: Floats, shortest: float | None = None) -> float:
    """Refuses what cannot be atoms in Å, and gives the longest of the frames' shortest bonds.

    That is in bond lengths. ``shortest`` is what it gave for the frames of a model's training.
    """
    _require_finite(positions, "positions")
    first, second = np.triu_indices(len(numbers), 1)
    lengths = bond_lengths(numbers)[first, second]
    bonding = ~(np.isin(numbers[first], UNBONDED) | np.isin(numbers[second], UNBONDED))
    ratios = np.empty(len(positions))
    for start, distances in distance_blocks(positions):
        if (close := distances < LEAST_DISTANCE).any():
            frame, pair = np.unravel_index(close.argmax(), close.shape)
            atoms = " and ".join(atom_name(numbers, ends[pair]) for ends in (first, second))
            # In nm, every atom is that close to another.
            crowded = len(np.union1d(first[close[frame]], second[close[frame]])) == len(numbers)
            raise ValueError(
                f"in frame {start + frame}, atoms {atoms} overlap: they are "
                f"{distances[frame, pair]:.3g} Å apart"
                + crowded
                * ". The lengths cannot be ångström: are they in nm?"
            )
        ratios[start : start + len(distances)] = (distances / lengths)[:, bonding].min(
            axis=1, initial=np.inf
        )
    if not bonding.any():
        return np.inf
    # A model may be asked to pull its one or two bonds apart.
    limit = 0 if shortest is None else 1.2 * shortest if len(numbers) > 3 else np.inf
    if ratios.min() > max(LONGEST_BOND, limit):
        raise ValueError(
            f"the lengths cannot be ångström: the closest atoms, in frame {ratios.argmin()}, are "
            f"{ratios.min():.3g} times as far apart as in a bond. From bohr, multiply by 0.529177"
        )
    return float(ratios.max())


def _label(atoms: Any, name: str, store: Mapping[str, Any], keys: tuple[str, ...], k: int) -> Any:
    """From the calculator, as ASE keeps what it reads, or else under another program's name."""
    if atoms.calc is not None:
        with suppress(NotImplementedError):
            return atoms.calc.get_property(name, atoms)
    found = [key for key in store if key.lower() in keys]
    if len(found) > 1:
        raise ValueError(f"frame {k} has both {' and '.join(found)}: keep one of them")
    return store[found[0]] if found else None


def from_atoms(images: Any, labels: bool = True) -> Frames:
    """ASE keeps energies in eV."""
    numbers, positions, energies, forces = None, [], [], []
    for k, atoms in enumerate(images):
        if not hasattr(atoms, "pbc"):
            raise ValueError(f"frame {k} is a {type(atoms).__name__}, where the others are Atoms")
        if atoms.pbc.any():
            raise ValueError(
                f"frame {k} has a periodic cell, but a force field is for one molecule or cluster. "
                "If the cell is only a box around it, set pbc to False"
            )
        numbers = as_numbers(atoms.numbers) if numbers is None else numbers
        require_same_atoms(atoms.numbers, numbers, f"frame {k}", "frame 0")
        positions.append(atoms.positions.copy())
        if labels:
            energies.append(_label(atoms, "energy", atoms.info, ENERGY_KEYS, k))
            forces.append(_label(atoms, "forces", atoms.arrays, FORCE_KEYS, k))
    if numbers is None:
        raise ValueError("there are no frames")
    return from_arrays(positions, numbers, energies or None, forces or None, "eV")


def _as_labels(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    if values is None:
        return np.full(shape, np.nan)
    if isinstance(values, list | tuple):
        values = [np.full(shape[1:], np.nan) if one is None else one for one in values]
        for k, one in enumerate(values):
            if len(values) == shape[0] and np.size(one) != np.prod(shape[1:]):
                raise ValueError(f"the {name} of frame {k} have the shape {np.shape(one)}")
        values = [np.ravel(one) for one in values]
    labels = as_real(values, name)
    if labels.shape not in (shape, (shape[0], np.prod(shape[1:]))):
        raise ValueError(f"{name} must have the shape {shape}, not {labels.shape}")
    _require_finite(labels, name, missing=True)
    return labels.reshape(shape)


def as_positions(positions: ArrayLike, atoms: int) -> Floats:
    """Of shape (atoms, 3) or (frames, atoms, 3)."""
    x = as_real(positions, "positions")
    if x.shape[-2:] != (atoms, 3) or x.ndim > 3 or not x.size:
        raise ValueError(
            f"positions must have the shape (frames, {atoms}, 3) for {atoms} atoms, not {x.shape}"
        )
    return x


def from_arrays(
    positions: Any, numbers: ArrayLike, energies: Any, forces: Any, unit: str | None = None
) -> Frames:
    if np.ndim(numbers) == 2:
        numbers, *others = np.asarray(numbers)
        for k, other in enumerate(others, 1):
            require_same_atoms(as_numbers(other), as_numbers(numbers), f"frame {k}", "frame 0")
    z = as_numbers(numbers)
    x = as_positions(positions, len(z)).reshape(-1, len(z), 3)
    labels = _as_labels(energies, "energies", x.shape[:1]), _as_labels(forces, "forces", x.shape)
    return Frames(z, x, *labels, unit)
