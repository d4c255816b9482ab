"""From a file of frames to a relaxed geometry, its frequencies and 10 ps of dynamics.

    python examples/force_field.py FILE

FILE is extended XYZ with energies and forces in eV and Å, or an .npz file of rMD17 or sGDML.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.md.verlet import VelocityVerlet
from ase.optimize import BFGS
from ase.vibrations import VibrationsData

import krrfast as kf

TEMPERATURE = 300  # K
STEP = 0.5  # fs


def main(path: Path, picoseconds: float = 10) -> dict[str, Any]:
    frames = kf.molecules.read(path)
    field = kf.molecules.ForceField().fit(frames)
    print(f"held-out force error: {field.error_:.3g} {field.energy_unit_} per Å")

    calculator = field.calculator()
    atoms = Atoms(frames.numbers, frames.positions[0], calculator=calculator)
    BFGS(atoms, logfile=None).run(fmax=1e-4)
    modes = VibrationsData.from_2d(atoms, calculator.get_hessian(atoms))
    frequencies = modes.get_frequencies()[6:].real  # The first six are rigid motions.
    print("frequencies in cm⁻¹:", *frequencies.round().astype(int))

    # At a minimum, half of the kinetic energy soon becomes potential energy.
    spreads = np.sqrt(2 * units.kB * TEMPERATURE * atoms.get_masses())[:, np.newaxis]
    atoms.set_momenta(np.random.default_rng(0).normal(0, spreads, (len(atoms), 3)))
    dynamics = VelocityVerlet(atoms, STEP * units.fs)
    energies = [atoms.get_total_energy() for _ in dynamics.irun(round(1000 * picoseconds / STEP))]
    drift, outside = np.ptp(energies), calculator.evaluations_outside
    print(f"in {picoseconds} ps the total energy stays within {1000 * drift:.2g} meV")
    print(f"{outside} of {calculator.evaluations} geometries were outside the data")
    return {"frequencies": frequencies, "drift": drift, "outside": outside}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
