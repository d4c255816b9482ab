"""Frames from a file: NumPy reads the benchmark sets' archives, and ASE everything else."""

import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import import_extra
from .._files.atomic import PathLike
from ._frames import Frames, from_arrays, from_atoms

# The names of numbers, positions, energies and forces in an archive, and the unit if it has one.
LAYOUTS = {
    "rMD17": (("nuclear_charges", "coords", "energies", "forces"), "kcal/mol"),
    "sGDML": (("z", "R", "E", "F"), None),
}
ANGSTROM = ("ang", "angstrom", "angstroms", "ångström", "a", "å")


def _layout(names: Any) -> tuple[tuple[str, ...], str | None] | None:
    return next((one for one in LAYOUTS.values() if set(one[0][:2]) <= set(names)), None)


def is_archive(path: PathLike) -> bool:
    """Whether the file is a NumPy archive in one of the layouts."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _layout([name.removesuffix(".npy") for name in archive.namelist()]) is not None


def _text(archive: Any, name: str) -> str | None:
    return str(archive[name].astype(str).item()).strip() or None if name in archive else None


def _read_archive(path: PathLike) -> Frames:
    with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        if not (layout := _layout(archive)):
            needs = " or ".join(f"{k}'s {', '.join(v[0])}" for k, v in LAYOUTS.items())
            raise ValueError(f"it has the arrays {', '.join(archive)}, but needs {needs}")
        if "lattice" in archive:
            raise ValueError(
                "every frame has a periodic cell, but a force field is for one molecule or cluster"
            )
        if (length := _text(archive, "r_unit")) and length.lower() not in ANGSTROM:
            raise ValueError(f"its lengths are in {length}, but must be in ångström")
        numbers, positions, energies, forces = map(archive.get, layout[0])
        unit = _text(archive, "e_unit") or layout[1]
        return from_arrays(positions, numbers, energies, forces, unit)


def read(path: PathLike) -> Frames:
    """The `Frames` of a file.

    An ``.npz`` file is in the layout of sGDML or rMD17. ASE reads any other, such as extended XYZ,
    and its energies count as eV.
    """
    name = os.fspath(path)
    os.stat(name)  # A missing file is reported as that.
    try:
        if Path(name).suffix.lower() == ".npz":
            return _read_archive(name)
        images = import_extra("ase.io", "molecules").read(name, ":", do_not_split_by_at_sign=True)
        return from_atoms(images)
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # ASE's many readers fail in many ways.
        raise ValueError(f"{name} cannot be read: {error or type(error).__name__}") from error
