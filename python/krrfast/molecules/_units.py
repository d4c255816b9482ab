"""Units of energy."""

from scipy.constants import Avogadro, calorie, elementary_charge, value

_KILOJOULE_PER_MOLE = 1e3 / Avogadro / elementary_charge
_HARTREE = value("Hartree energy in eV")
ELECTRONVOLTS = {
    "eV": 1.0,
    "meV": 1e-3,
    "kcal/mol": calorie * _KILOJOULE_PER_MOLE,
    "kJ/mol": _KILOJOULE_PER_MOLE,
    "hartree": _HARTREE,
    "Ha": _HARTREE,
    "rydberg": _HARTREE / 2,
    "Ry": _HARTREE / 2,
}


def in_electronvolts(unit: str) -> float:
    """In any letter case."""
    for name, size in ELECTRONVOLTS.items():
        if name.lower() == str(unit).lower().replace(" ", ""):
            return float(size)
    raise ValueError(f"the unit of energy must be one of {', '.join(ELECTRONVOLTS)}, not {unit!r}")
