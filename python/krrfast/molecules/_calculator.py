"""The ASE calculator. Importing this needs ASE."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from ase import units
from ase.calculators.calculator import Calculator, all_changes

from .._base.checks import Floats
from .._base.errors import ExtrapolationWarning

if TYPE_CHECKING:
    from ._field import ForceField

ELECTRONVOLTS = {
    "ev": 1.0,
    "mev": 1e-3,
    "kcal/mol": units.kcal / units.mol,
    "kj/mol": units.kJ / units.mol,
    "hartree": units.Hartree,
    "ha": units.Hartree,
    "rydberg": units.Rydberg,
    "ry": units.Rydberg,
    "cm-1": units.invcm,
}
# In eV/Å². The stiffest bond, in N₂, has 143, and an atom between two double bonds 200. The
# softest bond between atoms up to fluorine, in LiH, has 6.
STIFFEST, SOFTEST = 450, 3


def _factor(unit: str) -> float:
    if (name := str(unit).lower().replace(" ", "")) not in ELECTRONVOLTS:
        raise ValueError(f"energy_unit must be one of {', '.join(ELECTRONVOLTS)}, not {unit!r}")
    return float(ELECTRONVOLTS[name])


def _doubt_electronvolts(field: "ForceField") -> None:
    stiffness = np.einsum(
        "iaia->i", field.hessian(field._domain.reference).reshape(2 * (len(field.numbers_), 3))
    ).max()
    if stiffness > STIFFEST or (stiffness < SOFTEST and {1, 6, 7, 8} & set(field.numbers_)):
        warnings.warn(
            f"ASE takes energies as eV, but bonds of stiffness {stiffness:.3g} per Å² suggest "
            "another unit: name it, as in calculator(energy_unit='kcal/mol')",
            stacklevel=4,
        )


class ForceFieldCalculator(Calculator):  # type: ignore[misc]
    implemented_properties: ClassVar[list[str]] = ["energy", "free_energy", "forces"]

    def __init__(self, field: "ForceField", unit: str | None) -> None:
        super().__init__()
        self.field, self._factor = field, _factor(unit or "eV")
        self.outside, self.evaluations, self.evaluations_outside = False, 0, 0
        if unit is None:
            _doubt_electronvolts(field)

    def check_state(self, atoms: Any, tol: float = 1e-15) -> list[str]:
        """ASE's own comparison takes several times as long as a prediction."""
        if self.atoms is None:
            return list(all_changes)
        known = self.atoms
        pairs = {
            "positions": (known.positions, atoms.positions),
            "numbers": (known.numbers, atoms.numbers),
            "pbc": (known.pbc, atoms.pbc),
        }
        return [name for name, (old, new) in pairs.items() if old.tobytes() != new.tobytes()]

    def calculate(
        self, atoms: Any = None, properties: Any = None, system_changes: Sequence[str] = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        energy, forces, self.outside = self.field._evaluate(self.atoms)
        energy *= self._factor
        self.results = {"energy": energy, "free_energy": energy, "forces": forces * self._factor}
        self.evaluations += 1
        self.evaluations_outside += self.outside
        if self.outside and self.evaluations_outside == 1:
            warnings.warn(
                f"evaluation {self.evaluations} has left the force field's training data, so its "
                "forces may be wrong. The calculator's evaluations_outside counts all that do",
                ExtrapolationWarning,
                stacklevel=2,
            )

    def get_hessian(self, atoms: Any = None) -> Floats:
        """In eV/Å², as ``ase.vibrations.VibrationsData.from_2d`` takes it."""
        return self._factor * self.field.hessian(self.atoms if atoms is None else atoms)
