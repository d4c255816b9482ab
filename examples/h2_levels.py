"""Vibrational and rotational levels of H₂, in cm⁻¹, from its tabulated potential curve.

    python examples/h2_levels.py FOLDER

FOLDER holds R_451.dat (Å) and E_FCI_451.dat (hartree), the full-CI curve that is distributed with
dralgroup/MLinQCbook22-KMP and MLinQCbook22-delta.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import krrfast as kf

Array = NDArray[np.float64]
BOHR = 0.529177210903  # Å
HARTREE = 219474.6313632  # cm⁻¹
REDUCED_MASS = 1836.15267343 / 2  # of two protons, in electron masses
INNER_WALL = 0.15 / BOHR
VIBRATIONS, ROTATIONS = 17, 4


def load_curve(folder: Path) -> tuple[Array, Array]:
    """Distances in bohr, and energies in hartree."""
    return np.loadtxt(folder / "R_451.dat") / BOHR, np.loadtxt(folder / "E_FCI_451.dat")


def with_inner_wall(r: Array, energy: Array) -> tuple[Array, Array]:
    """Continues the curve inwards, until no state reaches its end.

    The table starts at 0.5 Å, where even the lowest state still has weight. A hard wall there would
    raise the fundamental by 100 cm⁻¹. Without the nuclei's repulsion 1/r, the energy is smooth
    enough to extrapolate.
    """
    step = r[1] - r[0]
    inner = r[0] - step * np.arange(round((r[0] - INNER_WALL) / step), 0, -1)
    electronic = np.polynomial.Polynomial.fit(r[:10], energy[:10] - 1 / r[:10], 3)
    return np.concatenate([inner, r]), np.concatenate([electronic(inner) + 1 / inner, energy])


def main(folder: Path) -> Array:
    """Returns levels[J, v] above the lowest, with NaN for a state that is not bound."""
    r, energy = with_inner_wall(*load_curve(folder))
    J = np.arange(ROTATIONS)[:, np.newaxis]
    curves = energy + J * (J + 1) / (2 * REDUCED_MASS * r**2)
    states = kf.numerov.solve(curves, VIBRATIONS, grid=r, mass=REDUCED_MASS)
    levels = np.where(states.bound, states.energies - states.energies[0, 0], np.nan) * HARTREE

    print(" v" + "".join(f"{f'J = {j}':>10}" for j in range(ROTATIONS)) + "  grid error")
    for v in np.flatnonzero(states.bound.any(axis=0)):
        row = "".join(f"{level:10.1f}" for level in levels[:, v])
        print(f"{v:2}{row}{states.errors[:, v].max() * HARTREE:12.2f}")
    print(f"zero-point energy {(states.energies[0, 0] - energy.min()) * HARTREE:.1f} cm⁻¹")
    print(f"fundamental {levels[0, 1]:.1f} cm⁻¹, rotational constant {levels[1, 0] / 2:.2f} cm⁻¹")
    return levels


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
