"""Fits, applies and describes force fields."""

import io
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import import_extra
from . import _output
from ._describe import Description
from ._job import save_landscape
from ._scores import scores
from ._sources import COMPRESSED
from ._table import listing

XYZ = (".xyz", ".extxyz")
# The options that a force field has a use for.
FIT_OPTIONS = ("data", "out", "sigmas", "lams", "test", "threads", "json", "save", "plot")
PREDICT_OPTIONS = ("model", "data", "out", "outside", "threads", "json")


def holds_frames(args: Namespace) -> bool:
    """A file with a target column is a table, whatever its name."""
    if args.target or args.labels is not None:
        return False
    name = Path(args.data.lower())
    suffix = (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix
    if suffix != ".npz":
        return suffix in (*XYZ, ".traj")
    from ..molecules._reading import is_archive

    return is_archive(args.data)


def _refuse_others(args: Namespace, allowed: tuple[str, ...]) -> None:
    for name, value in vars(args).items():
        if name not in allowed and not callable(value) and value != args.default_of(name):
            args.refuse(f"--{name.replace('_', '-')} is for tables, not for a force field")


def _read_for(field: Any, path: str) -> Any:
    """With the labels in the force field's unit."""
    from ..molecules import read
    from ..molecules._units import in_electronvolts

    frames, unit = read(path), field.energy_unit_
    if not (unit and frames.energy_unit) or unit == frames.energy_unit:
        return frames
    factor = in_electronvolts(frames.energy_unit) / in_electronvolts(unit)
    if factor != 1 and (frames._has_energy | frames._has_forces).any():
        _output.report("note", f"{path} counts as {frames.energy_unit}; results are in {unit}")
    return replace(frames, energies=factor * frames.energies, forces=factor * frames.forces)


def _errors(frames: Any, energies: Any, forces: Any) -> Description:
    result, shown = {}, dict[str, object]()
    for name, misses in (
        ("energy", energies - frames.energies),
        ("forces", forces - frames.forces),
    ):
        if (known := ~np.isnan(misses)).any():
            count = int(known.reshape(len(known), -1).any(axis=1).sum())
            found = scores(misses[known])
            result[name] = {"frames": count, **found}
            text = ", ".join(f"{key} {found[key]:.6g}" for key in ("mae", "rmse", "max"))
            shown[f"score of {name}"] = f"{text} (on {count} frames)"
    return result, shown


def describe(field: Any) -> Description:
    from ..molecules._elements import SYMBOLS

    counts = Counter(SYMBOLS[number - 1] for number in field.numbers_)
    formula = "".join(
        f"{name}{count if count > 1 else ''}" for name, count in sorted(counts.items())
    )
    chosen, potential = field.best_params_, field._potential
    result = {
        "formula": formula,
        "frames": len(potential.features),
        "terms": len(potential.terms),
        "symmetries": max(len(term.symmetries) for term in potential.terms),
        "sigma": chosen["sigma"],
        "lam": chosen["lam"],
        "energy_unit": field.energy_unit_,
    }
    shown = {k: f"{v:.6g}" if isinstance(v, float) else v for k, v in result.items() if v}
    errors = {"force_error": field.force_error_, "energy_error": field.energy_error_}
    shown |= {k: f"{v:.6g} (rmse, held-out frames)" for k, v in errors.items() if v is not None}
    result |= {"numbers": field.numbers_.tolist(), **errors}
    return result, {name.replace("_", " "): text for name, text in shown.items()}


def fit_frames(args: Namespace) -> None:
    from ..molecules import ForceField, read
    from ..molecules._frames import require_same_atoms

    _refuse_others(args, FIT_OPTIONS)
    outputs = {f"--{name}": getattr(args, name) for name in ("out", "save", "plot")}
    _output.check_outputs(outputs, [args.data, args.test])
    frames = read(args.data)
    if args.test is not None:
        require_same_atoms(read(args.test).numbers, frames.numbers, args.test, args.data)
    field = ForceField(sigma=args.sigmas, lam=args.lams, threads=args.threads).fit(frames)
    _output.save(field, args.out)
    assert field.landscape_ is not None
    save_landscape(field.landscape_, args)
    result, shown = describe(field)
    if args.test is not None:
        test = _read_for(field, args.test)
        result["scores"], words = _errors(test, *field.predict(test))
        shown |= words
    _output.summarise(result | {"model": args.out}, shown | {"model": args.out}, args.json)


def _write_xyz(path: str, frames: Any, energies: Any, forces: Any, outside: Any) -> None:
    ase, files = import_extra("ase", "molecules"), import_extra("ase.io", "molecules")
    with _output.open_output(path) as file:
        for k, positions in enumerate(frames.positions):
            atoms = ase.Atoms(frames.numbers, positions, info={"energy": energies[k]})
            atoms.info["outside"], atoms.arrays["forces"] = outside[k], forces[k]
            files.write(text := io.StringIO(), atoms, "extxyz")
            file.write(text.getvalue().encode())


def _write(path: str | None, frames: Any, energies: Any, forces: Any, outside: Any) -> None:
    suffix = Path(path or "").suffix.lower()
    if path and suffix in XYZ:
        _write_xyz(path, frames, energies, forces, outside)
    elif path and suffix == ".npz":
        with _output.open_output(path) as file:
            arrays = {"z": frames.numbers, "R": frames.positions, "E": energies, "F": forces}
            np.savez(file, **arrays, outside=outside)
    else:
        names = [f"f{axis}_{atom}" for atom in range(len(frames.numbers)) for axis in "xyz"]
        values = np.column_stack([energies, outside, forces.reshape(len(frames), -1)])
        _output.write_values(path, [], ["energy", "outside", *names], values)


def predict_frames(args: Namespace, field: Any) -> None:
    _refuse_others(args, PREDICT_OPTIONS)
    if Path(args.out or "").suffix.lower() in (".npy", ".traj"):
        args.refuse("--out for a force field is .xyz, .npz, .csv or .tsv")
    frames, field.threads = _read_for(field, args.data), args.threads
    energies, forces, outside = field._evaluate(frames)
    _write(args.out, frames, energies, forces, outside)
    flagged = [str(frame) for frame in np.flatnonzero(outside)]
    which = f": frame {listing(flagged)}" if flagged else ""
    _output.report(
        "note", f"outside the training data: {len(flagged)} of {len(frames)} frames{which}"
    )
    found, shown = _errors(frames, energies, forces)
    for name, text in shown.items():
        _output.report("note", f"{name}: {text}")
    if args.json:
        counts = {"count": len(flagged), "checked": len(frames)}
        _output.print_json({"frames": len(frames), "outside": counts, "scores": found})
