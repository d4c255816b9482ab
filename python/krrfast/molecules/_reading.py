"""Frames from a file: NumPy reads the benchmark sets' archives, and ASE everything else."""

import io
import os
import zipfile
from collections.abc import Iterator
from itertools import islice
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
XYZ = (".xyz", ".extxyz")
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


def _xyz_lines(lines: Iterator[str]) -> Iterator[str]:
    """Without empty lines between frames, at the first of which ASE would silently stop."""
    for frame, count in enumerate(line for line in lines if line.strip()):
        if not count.strip().isdecimal():
            raise ValueError(
                f"frame {frame} starts with {count.strip()[:40]!r}, not its atom count"
            )
        rest = list(islice(lines, int(count) + 1))
        if len(rest) <= int(count) or not all(line.strip() for line in rest[1:]):
            raise ValueError(f"frame {frame} has fewer than its {int(count)} atoms")
        yield from (count, *rest)


def _images(path: str) -> Any:
    files = import_extra("ase.io", "molecules")
    if not files.formats.get_compression(path)[0].lower().endswith(XYZ):
        return files.read(path, ":", do_not_split_by_at_sign=True)
    with io.TextIOWrapper(files.formats.open_with_compression(path, "rb"), "utf-8-sig") as file:
        text = "".join(_xyz_lines(file))
    return files.read(io.StringIO(text), ":", "extxyz") if text else []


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
        return from_atoms(_images(name))
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # ASE's many readers fail in many ways.
        cause = f"it has the unknown name {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{name} cannot be read: {cause or type(error).__name__}") from error
