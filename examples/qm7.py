"""Atomisation energies of the QM7 molecules: from their Coulomb matrices, and as sums over atoms.

    python examples/qm7.py FOLDER

FOLDER holds hof_qm7.txt and qm7_xyz.tar.gz, as distributed with the qml package's tests. QM7 is by
Blum and Reymond, and by Rupp, Tkatchenko, Müller and von Lilienfeld. The sums over atoms take their
FCHL19 features from qmllib or kernelforge: install either.
"""

import sys
import tarfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import krrfast as kf

Array = NDArray[np.float64]
CHARGES = {"H": 1, "C": 6, "N": 7, "O": 8, "S": 16}
MOST_ATOMS, TRAINING = 23, 4000


class Molecule(NamedTuple):
    charges: NDArray[np.int32]
    positions: Array  # in ångström


def parse(xyz: str) -> Molecule:
    count, _, *lines = xyz.splitlines()
    atoms = [line.split() for line in lines[: int(count)]]
    charges = np.array([CHARGES[atom[0]] for atom in atoms], np.int32)
    return Molecule(charges, np.array([atom[1:4] for atom in atoms], float))


def load(folder: Path) -> tuple[list[Molecule], Array]:
    """The molecules and their energies in kcal/mol, shuffled."""
    table = sorted(line.split() for line in (folder / "hof_qm7.txt").read_text().splitlines())
    with tarfile.open(folder / "qm7_xyz.tar.gz") as archive:
        texts = {
            Path(m.name).name: file.read().decode()
            for m in archive
            if (file := archive.extractfile(m))
        }
    rows = [table[k] for k in np.random.default_rng(0).permutation(len(table))]
    return [parse(texts[row[0]]) for row in rows], np.array([row[1] for row in rows], float)


def coulomb_matrix(molecule: Molecule) -> Array:
    """Its lower triangle, with rows sorted by falling norm and padded with zeros."""
    charges, positions = molecule
    distances = np.linalg.norm(positions[:, None] - positions, axis=2) + np.eye(len(charges))
    matrix = np.outer(charges, charges) / distances
    np.fill_diagonal(matrix, charges**2.4 / 2)
    order = np.argsort(-np.linalg.norm(matrix, axis=1), kind="stable")
    padded = np.pad(matrix[np.ix_(order, order)], (0, MOST_ATOMS - len(charges)))
    return padded[np.tril_indices(MOST_ATOMS)]


def load_split(folder: Path) -> tuple[Array, Array, Array, Array]:
    """The Coulomb matrices and energies of the training molecules, then those of the others."""
    molecules, y = load(folder)
    X = np.array([coulomb_matrix(molecule) for molecule in molecules])
    return X[:TRAINING], y[:TRAINING], X[TRAINING:], y[TRAINING:]


def fchl19(molecules: Sequence[Molecule]) -> kf.Sets:
    """A row for each atom, whose kind is its element. Both libraries give the same features."""
    elements = list(CHARGES.values())
    if find_spec("kernelforge"):
        from kernelforge.fchl19_repr import generate_fchl_acsf

        rows = [generate_fchl_acsf(m.positions, m.charges, elements) for m in molecules]
    else:
        from qmllib.representations import generate_fchl19

        rows = [generate_fchl19(m.charges, m.positions, elements) for m in molecules]
    return kf.Sets(rows, kinds=[m.charges for m in molecules])


def report(name: str, model: kf.KernelRidge | kf.KernelRidgeCV, errors: Array) -> float:
    mae = float(np.mean(np.abs(errors)))
    print(f"{name}: {model.kernel_}, σ {model.sigma_:.4g}, λ {model.lam_:.1e}: {mae:.2f} kcal/mol")
    return mae


def main(folder: Path) -> dict[str, float]:
    X, y, Z, yz = load_split(folder)
    customary = kf.KernelRidge(kernel="laplacian", sigma=4000, lam=1e-10).fit(X, y)

    # σ = 4000 is already close to the best single length scale. The gain comes from the length
    # scales that are learned for the features.
    tuned = kf.KernelRidgeCV(metric="mae").fit(X, y)

    models = {"customary": customary, "tuned": tuned}
    return {name: report(name, model, model.predict(Z) - yz) for name, model in models.items()}


def sums_over_atoms(folder: Path) -> float:
    molecules, y = load(folder)
    X = fchl19(molecules)
    model = kf.KernelRidgeCV().fit(X[:TRAINING], y[:TRAINING])
    return report("sums over atoms", model, model.predict(X[TRAINING:]) - y[TRAINING:])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("Mean absolute errors on the molecules that were not trained on")
    main(Path(sys.argv[1]))
    if not (find_spec("kernelforge") or find_spec("qmllib")):
        sys.exit("Install qmllib or kernelforge for the sums over atoms.")
    sums_over_atoms(Path(sys.argv[1]))
