"""Atomisation energies of the QM7 molecules from their Coulomb matrices.

    python examples/qm7.py FOLDER

FOLDER holds hof_qm7.txt and qm7_xyz.tar.gz, as distributed with the qml package's tests. QM7 is by
Blum and Reymond, and by Rupp, Tkatchenko, Müller and von Lilienfeld.
"""

import sys
import tarfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import krrfast as kf

Array = NDArray[np.float64]
CHARGES = {"H": 1, "C": 6, "N": 7, "O": 8, "S": 16}
MOST_ATOMS = 23


def coulomb_matrix(xyz: str) -> Array:
    """Its lower triangle, with rows sorted by falling norm and padded with zeros."""
    count, _, *lines = xyz.splitlines()
    atoms = [line.split() for line in lines[: int(count)]]
    charges = np.array([CHARGES[atom[0]] for atom in atoms], float)
    positions = np.array([atom[1:4] for atom in atoms], float)
    distances = np.linalg.norm(positions[:, None] - positions, axis=2) + np.eye(len(atoms))
    matrix = np.outer(charges, charges) / distances
    np.fill_diagonal(matrix, charges**2.4 / 2)
    order = np.argsort(-np.linalg.norm(matrix, axis=1), kind="stable")
    padded = np.pad(matrix[np.ix_(order, order)], (0, MOST_ATOMS - len(atoms)))
    return padded[np.tril_indices(MOST_ATOMS)]


def load_split(folder: Path) -> tuple[Array, Array, Array, Array]:
    """4,000 training molecules and their energies in kcal/mol, then the others."""
    table = sorted(line.split() for line in (folder / "hof_qm7.txt").read_text().splitlines())
    with tarfile.open(folder / "qm7_xyz.tar.gz") as archive:
        texts = {
            Path(m.name).name: file.read().decode()
            for m in archive
            if (file := archive.extractfile(m))
        }
    X = np.array([coulomb_matrix(texts[row[0]]) for row in table])
    y = np.array([row[1] for row in table], float)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [4000])
    return X[train], y[train], X[test], y[test]


def main(folder: Path) -> dict[str, float]:
    X, y, Z, yz = load_split(folder)
    customary = kf.KernelRidge(kernel="laplacian", sigma=4000, lam=1e-10).fit(X, y)

    # σ = 4000 is already close to the best single length scale. The gain comes from the length
    # scales that are learned for the features.
    tuned = kf.KernelRidgeCV(metric="mae").fit(X, y)

    errors = {}
    for name, model in {"customary": customary, "tuned": tuned}.items():
        errors[name] = float(np.mean(np.abs(model.predict(Z) - yz)))
        print(f"{name}: σ {model.sigma_:.4g}, λ {model.lam_:.1e}, MAE {errors[name]:.2f} kcal/mol")
    return errors


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
