"""The ASE calculator. Importing this needs ASE."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ase.calculators.calculator import Calculator, all_changes

from .._base.checks import Floats
from .._base.errors import ExtrapolationWarning
from ._units import in_electronvolts

if TYPE_CHECKING:
    from ._field import ForceField

# In eV/Å². The stiffest bond, in N₂, has 143, and an atom between two double bonds 200. The
# softest bond between atoms up to fluorine, in LiH, has 6.
STIFFEST, SOFTEST = 450, 3


def _doubt_unit(field: "ForceField", unit: str) -> None:
    hessian = field.hessian(field._domain.reference) * in_electronvolts(unit)
    stiffness = hessian.diagonal().reshape(-1, 3).sum(axis=1).max()
    if stiffness > STIFFEST or (stiffness < SOFTEST and {1, 6, 7, 8} & set(field.numbers_)):
        warnings.warn(
            f"the energies count as {unit}, but bonds of {stiffness:.3g} eV/Å² suggest another "
            "unit: name it, as in calculator(energy_unit='kcal/mol')",
            stacklevel=4,
        )


class ForceFieldCalculator(Calculator):  # type: ignore[misc]
    implemented_properties: ClassVar[list[str]] = ["energy", "free_energy", "forces"]

    def __init__(self, field: "ForceField", unit: str | None) -> None:
        super().__init__()
        name = unit or field.energy_unit_ or "eV"
        self.field, self._factor = field, in_electronvolts(name)
        self.outside, self.evaluations, self.evaluations_outside = False, 0, 0
        if unit is None:
            _doubt_unit(field, name)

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
