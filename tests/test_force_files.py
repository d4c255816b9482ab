"""Force fields with ASE, with files, and from the command line."""

import json
import runpy
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator
from ase.md.verlet import VelocityVerlet
from ase.optimize import BFGS
from ase.vibrations import Vibrations, VibrationsData
from toy_molecules import toy

import krrfast as kf
from krrfast.cli import main
from krrfast.molecules import ExtrapolationWarning, ForceField, read

PEROXIDE = toy("peroxide")
FRAMES = PEROXIDE.frames(40, spread=0.06)
KCAL = units.kcal / units.mol


def images(frames):
    found = [Atoms(frames.numbers, positions) for positions in frames.positions]
    for atoms, energy, forces in zip(found, frames.energies, frames.forces, strict=True):
        atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=forces)
    return found


@pytest.fixture(scope="module")
def field():
    return ForceField().fit(images(FRAMES))


def test_ase_relaxes_and_finds_the_frequencies_of_the_hessian(field, tmp_path):
    atoms = Atoms(FRAMES.numbers, FRAMES.positions[0], calculator=field.calculator())
    assert BFGS(atoms, logfile=None).run(fmax=1e-5)
    assert np.abs(PEROXIDE(atoms.positions)[1]).max() < 1e-3
    vibrations = Vibrations(atoms, name=str(tmp_path / "vib"), delta=0.002)
    vibrations.run()
    analytic = VibrationsData.from_2d(atoms, atoms.calc.get_hessian(atoms)).get_frequencies()
    np.testing.assert_allclose(vibrations.get_frequencies()[6:].real, analytic[6:].real, atol=0.5)
    assert np.abs(analytic[:6]).max() < 2


def test_dynamics_conserves_energy_to_second_order_in_the_step(field):
    def wobble(step):
        atoms = Atoms(FRAMES.numbers, PEROXIDE.frames(1, 3, 0.02).positions[0])
        atoms.calc = field.calculator()
        dynamics = VelocityVerlet(atoms, step * units.fs)
        energies = [atoms.get_total_energy() for _ in dynamics.irun(round(60 / step))]
        assert (atoms.calc.evaluations, atoms.calc.evaluations_outside) == (len(energies), 0)
        return np.ptp(energies)

    coarse, fine = wobble(0.2), wobble(0.1)
    assert fine < 1e-4
    assert coarse / fine == pytest.approx(4, rel=0.05)


def test_the_calculator_says_once_that_a_run_has_left_the_data(field):
    atoms = Atoms(FRAMES.numbers, PEROXIDE.rest, calculator=field.calculator())
    atoms.get_forces()
    atoms.positions[2, 0] += 0.9
    with pytest.warns(ExtrapolationWarning, match="evaluation 2 has left"):
        atoms.get_forces()
    atoms.positions[2, 0] += 0.1
    assert atoms.get_potential_energy() == field.predict(atoms)[0]
    assert (atoms.calc.outside, atoms.calc.evaluations_outside) == (True, 2)
    atoms.pbc = True
    for _ in range(2):
        with pytest.raises(ValueError, match="periodic"):
            atoms.get_forces()


def test_the_calculator_converts_a_named_unit_and_doubts_a_wrong_one(field):
    labels = {"energies": FRAMES.energies / KCAL, "forces": FRAMES.forces / KCAL}
    other = ForceField(**field.best_params_).fit(FRAMES.positions, numbers=FRAMES.numbers, **labels)
    atoms = images(FRAMES)[0]
    found = other.calculator("KCAL/mol").get_forces(atoms)
    np.testing.assert_allclose(found, field.predict(atoms)[1], atol=1e-5)
    with pytest.warns(UserWarning, match="count as eV"):
        other.calculator()


def test_frames_that_differ_are_named():
    for change, message in (
        (lambda atoms: atoms.set_pbc([0, 0, 1]), "frame 6 has a periodic cell"),
        (lambda atoms: atoms.set_chemical_symbols("OHOH"), "frame 6 has another order"),
        (lambda atoms: atoms.set_chemical_symbols("OSHH"), r"frame 6 has other elements.*\(S\)"),
        (lambda atoms: atoms.pop(), "frame 6 has 3 atoms, but frame 0 has 4"),
    ):
        change((frames := images(FRAMES))[6])
        with pytest.raises(ValueError, match=message):
            ForceField().fit(frames)


def write(path, form):
    z, x, e, f = FRAMES.numbers, FRAMES.positions, FRAMES.energies, FRAMES.forces
    if form == "rmd17":
        np.savez(
            path, nuclear_charges=z.astype("u1"), coords=x, energies=e, forces=f, old_forces=-f
        )
    elif form == "sgdml":
        np.savez(path, z=z, R=x, E=e[:, None], F=f, e_unit="eV", r_unit="Ang", type="d")
    elif form == "other keys":
        frames = [Atoms(z, x[k], cell=[9, 9, 9], info={"REF_energy": e[k]}) for k in range(40)]
        for atoms, forces in zip(frames, f, strict=True):
            atoms.arrays["Force"] = forces
        ase.io.write(path, frames)
    else:
        ase.io.write(path, images(FRAMES))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.npz", "rmd17"),
        ("a.npz", "sgdml"),
        ("a.xyz", "other keys"),
        ("a.xyz.gz", ""),
        ("a.traj", ""),
    ],
)
def test_every_layout_gives_the_same_frames(name, form, tmp_path):
    write(tmp_path / name, form)
    found = read((tmp_path / name).rename(tmp_path / f"@{name}"))
    for part in ("numbers", "positions", "energies", "forces"):
        np.testing.assert_allclose(getattr(found, part), getattr(FRAMES, part), atol=1e-8)


def test_empty_lines_and_a_byte_order_mark_lose_no_frame(tmp_path):
    write(clean := tmp_path / "a.xyz", "")
    text = "\n" + clean.read_text().replace("\n4\n", "\n\n4\n") + "\n\n"
    (tmp_path / "B.XYZ").write_text(text, "utf-8-sig", newline="\r\n")
    assert np.array_equal(read(tmp_path / "B.XYZ").forces, read(clean).forces)


def test_faulty_files_are_refused(tmp_path):
    write(xyz := tmp_path / "a.xyz", "")
    text = xyz.read_text()
    for faulty in ("", text[:-150], text.replace("\n4\n", "\n3\n", 1), text.replace("O", "Q", 1)):
        xyz.write_text(faulty)
        with pytest.raises(ValueError, match=r"a\.xyz cannot be read: \w"):
            read(xyz)
    arrays = {"z": FRAMES.numbers, "R": FRAMES.positions}
    for more, message in (({"r_unit": "Bohr"}, "in Bohr"), ({"lattice": np.eye(3)}, "periodic")):
        np.savez(tmp_path / "a.npz", **arrays, **more)
        with pytest.raises(ValueError, match=message):
            read(tmp_path / "a.npz")


def test_the_command_line_fits_predicts_and_describes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    test = PEROXIDE.frames(9, 1)
    ase.io.write("train.xyz", images(FRAMES))
    ase.io.write("test.xyz", images(test))

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr()

    fitted = json.loads(run("fit train.xyz --out m.krr --test test.xyz --save s.csv --json").out)
    field, test = kf.load("m.krr"), read("test.xyz")
    energies, forces = field.predict(test)
    assert (fitted["formula"], fitted["force_error"]) == ("H2O2", field.error_)
    assert fitted["scores"]["forces"]["mae"] == pytest.approx(np.abs(forces - test.forces).mean())
    assert "force error" in run("info m.krr").out

    printed = run("predict m.krr test.xyz")
    table = np.loadtxt(printed.out.splitlines()[1:], delimiter=",")
    assert np.array_equal(table[:, 0], energies)
    assert np.array_equal(table[:, 2:], forces.reshape(9, -1))
    assert "score of energy: mae" in printed.err
    for name in ("p.xyz", "p.npz"):
        assert (
            json.loads(run(f"predict m.krr test.xyz --out {name} --json").out)["scores"]
            == fitted["scores"]
        )
        np.testing.assert_allclose(read(name).forces, forces, atol=1e-8)
        np.testing.assert_allclose(read(name).energies, energies, atol=1e-12)

    np.savez(
        "kcal.npz", nuclear_charges=test.numbers, coords=test.positions, forces=test.forces / KCAL
    )
    scored = json.loads(run("predict m.krr kcal.npz --out p.csv --json").out)["scores"]
    assert list(scored) == ["forces"]
    assert scored["forces"]["mae"] < 1e-3
    assert main(["fit", "train.xyz", "--out", "m.krr", "--kernel", "cauchy"]) == 2
    assert "--kernel is for tables" in capsys.readouterr().err
    assert main(["fit", "train.xyz", "--out", "train.xyz"]) == 1


def test_the_example_runs_from_a_file_to_stable_dynamics(tmp_path):
    ase.io.write(tmp_path / "train.xyz", images(PEROXIDE.frames(60, spread=0.1)))
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/force_field.py"))
    found = example["main"](tmp_path / "train.xyz", picoseconds=0.3)
    assert len(found["frequencies"]) == 6
    assert found["frequencies"].min() > 100
    assert found["drift"] < 0.01
    assert found["outside"] == 0
