"""Force fields from one call: what they find, what they claim, and what they refuse."""

import pickle
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from toy_molecules import Toy, toy

import krrfast as kf
from krrfast.molecules import ForceField, _training, read
from krrfast.molecules._fragments import starting_terms
from krrfast.molecules._graph import Graph
from krrfast.molecules._split import split_frames

RMD17 = Path(__file__).parents[2] / "shared/data/rmd17"
WATER, METHANOL = toy("water"), toy("methanol")


def rms(values):
    return np.sqrt(np.mean(values**2))


def force_error(field, frames):
    return rms(field.predict(frames)[1] - frames.forces)


def arrays(frames, **changes):
    return {name: getattr(frames, name) for name in ("numbers", "energies", "forces")} | changes


def terms_of(numbers, positions):
    return [term for _, term in starting_terms(Graph(np.array(numbers), positions), positions)]


@pytest.fixture(scope="module")
def field():
    return ForceField().fit(METHANOL.frames(30))


@pytest.mark.skipif(not RMD17.exists(), reason="rMD17 is not in ../shared/data")
def test_the_error_of_many_frames_follows_from_two_smaller_fits(monkeypatch):
    train, test = (read(RMD17 / f"rmd17_ethanol_{part}_01.npz") for part in ("train", "test"))
    terms = ForceField().fit(train[:20]).best_params_["terms"]
    monkeypatch.setattr(_training, "SCORED_ROWS", 800)
    rows, fit = [], _training.fit_potential
    monkeypatch.setattr(_training, "fit_potential", lambda *a: rows.append(len(a[2].x)) or fit(*a))
    field = ForceField(terms=terms, sigma=1.0, lam=[1e-7]).fit(train[:90])
    assert rows[0] <= 400 < rows[1] <= 800 < rows[2] == 90 * 22
    assert 1 / 1.5 < field.error_ / force_error(field, test) < 1.5


@pytest.mark.skipif(not RMD17.exists(), reason="rMD17 is not in ../shared/data")
def test_ethanol_has_an_honest_error_and_few_frames_outside():
    train, test = (read(RMD17 / f"rmd17_ethanol_{part}_01.npz") for part in ("train", "test"))
    field = ForceField().fit(train[:60])
    energies, forces = field.predict(test)
    assert np.abs(forces - test.forces).mean() < 0.672  # sGDML's, from 300 frames
    assert np.abs(energies - test.energies).mean() < 0.15
    assert 1 / 1.5 < field.error_ / force_error(field, test) < 1.5
    assert field.outside(test).mean() < 0.05
    assert max(len(term.symmetries) for term in field.best_params_["terms"]) == 6
    assert field.energy_unit_ == "kcal/mol"


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("hydrogen fluoride", (1, 1, 1)),
        ("carbon dioxide", (0, 0, 1)),
        ("carbon dioxide", (1, 1, 1)),
        ("formaldehyde", (1, 1, 0)),
    ],
)
def test_diatomic_linear_and_planar_molecules(name, axes):
    field, test = (
        ForceField().fit(toy(name).frames(25, axes=axes)),
        toy(name).frames(50, 1, 0.03, axes),
    )
    assert force_error(field, test) < 1e-3 * rms(test.forces)


def test_a_bond_that_breaks():
    def scan(count):
        return toy("hydrogen fluoride").label(
            np.geomspace(0.7, 6, count)[:, None, None] * np.eye(2, 3, -1)
        )

    field, test = ForceField().fit(scan(20)), scan(101)
    np.testing.assert_allclose(field.predict(test)[0], test.energies, atol=1e-4)
    assert not field.outside(test).any()
    assert field.outside(np.array([[0, 0, 0], [0.5, 0, 0]]))


def test_a_proton_that_moves_is_learned_on_both_sides_from_one(rng):
    pair = Toy([9, 9, 1], [[0, 0, 0], [2.3, 0, 0], [1.15, 0, 0]])
    shifts = rng.uniform(-0.25, 0.03, (40, 1, 1)) * np.eye(3, k=-2)
    field = ForceField().fit(pair.label(pair.frames(40).positions + shifts))
    other = pair.label(pair.frames(40, 1, 0.02).positions - 0.8 * shifts)
    assert force_error(field, other) < 1e-3 * rms(other.forces)


def test_two_loose_molecules_can_be_exchanged():
    dimer = Toy([8, 1, 1] * 2, np.vstack([WATER.rest, WATER.rest[:, ::-1] + [0, -0.4, 3.2]]))
    field, test = ForceField().fit(dimer.frames(25)), dimer.frames(30, 1)
    assert force_error(field, test) < 0.01 * rms(test.forces)
    swapped = field.predict(test.positions[:, [3, 5, 4, 0, 1, 2]])[0]
    np.testing.assert_allclose(swapped, field.predict(test)[0], atol=1e-6)


def test_only_symmetries_that_a_motion_can_reach_count(rng):
    axes = 1.56 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    octahedron, *_ = terms_of([16] + [9] * 6, axes + 0.03 * rng.normal(size=(20, 7, 3)))
    assert len(octahedron.symmetries) == 48
    corners = np.array([c for c in product((-1, 1), repeat=3) if np.prod(c) > 0]) / 3**0.5
    hydrogens = [1.53 * a - 1.09 * b for a, b in permutations(corners, 2)]
    neopentane = np.vstack([np.zeros(3), 1.53 * corners, hydrogens])
    frames = neopentane + 0.02 * rng.normal(size=(21, 17, 3))
    assert len(terms_of([6] * 5 + [1] * 12, frames)[-1].symmetries) == 24
    for frame in frames:
        methyls = frame[5:].reshape(4, 3, 3)
        methyls[:] = [np.roll(one, rng.integers(3), axis=0) for one in methyls]
    terms = terms_of([6] * 5 + [1] * 12, frames)
    # Once its methyls turn it has 1,944 symmetries, so pairs of them stand in for it.
    assert max(len(term.numbers) for term in terms) == 8
    assert (6, 8) in [term.atoms.shape for term in terms]


@pytest.mark.parametrize("lacking", ["energies", "forces", "some"])
def test_labels_may_be_missing(lacking):
    frames, test = WATER.frames(60), WATER.frames(50, 1, 0.03)
    changes = {lacking: None}
    if lacking == "some":
        changes = {
            "energies": [e if k % 3 else None for k, e in enumerate(frames.energies)],
            "forces": [f if k % 4 == 1 else None for k, f in enumerate(frames.forces)],
        }
    field = ForceField().fit(frames.positions, **arrays(frames, **changes))
    misses = field.predict(test)[0] - test.energies
    assert force_error(field, test) < 0.01 * rms(test.forces)
    assert (np.std if lacking == "energies" else rms)(misses) < 1e-4
    assert (field.energy_error_ is None, field.force_error_ is None) == (
        lacking == "energies",
        lacking == "forces",
    )


def test_the_unit_and_zero_of_energy_change_nothing(field):
    frames, test = METHANOL.frames(30), METHANOL.frames(20, 1)
    total = replace(frames, energies=23 * frames.energies - 400000, forces=23 * frames.forces)
    energies, forces = ForceField().fit(total).predict(test)
    assert rms(forces / 23 - field.predict(test)[1]) < 0.05 * force_error(field, test)
    assert rms((energies + 400000) / 23 - field.predict(test)[0]) < 0.05 * field.energy_error_


def test_the_best_parameters_give_the_same_model_without_a_search(field, monkeypatch):
    best, test = field.landscape_.best, METHANOL.frames(5, 1)
    assert (field.best_params_["sigma"], field.best_params_["lam"]) == (best.sigma, best.lam)
    assert field.error_ == pytest.approx(best.error, rel=0.005)
    monkeypatch.delattr(kf._core, "likelihood")
    monkeypatch.delattr(kf._core, "Sweep")
    again = ForceField(**field.best_params_).fit(METHANOL.frames(30))
    assert again.landscape_ is None
    assert np.array_equal(again.predict(test)[1], field.predict(test)[1])


def test_tuning_does_not_depend_on_the_threads():
    frames = toy("peroxide").frames(20)
    one, three = (ForceField(threads=n).fit(frames).predict(frames)[1] for n in (1, 3))
    assert np.array_equal(one, three)


def test_a_sweep_on_a_part_still_reports_the_error_of_all(monkeypatch):
    monkeypatch.setattr("krrfast.molecules._training.SWEPT_ROWS", 100)
    field = ForceField(sigma=1, lam=[1e-8, 1e-6]).fit(frames := METHANOL.frames(25))
    fold = ForceField(**field.best_params_).fit(frames[field.split_[0]])
    assert field.error_ == pytest.approx(force_error(fold, frames[field.split_[1]]), rel=0.005)
    assert field.landscape_.best.error > 2 * field.error_


@pytest.mark.parametrize("order", ["in time", "shuffled", "repeated"])
def test_held_out_frames_have_no_near_copy_in_training(order, rng):
    frames = METHANOL.trajectory(400)
    if order == "repeated":
        frames = METHANOL.frames(40)[np.tile(np.arange(40), 3)]
        frames = replace(
            frames,
            positions=frames.positions.astype(np.float32)[..., ::-1] + rng.normal(size=(120, 1, 3)),
        )
    times = rng.permutation(400) if order == "shuffled" else np.arange(len(frames))
    training, held = split_frames(
        frames[times], Graph(frames.numbers, frames.positions).pair_classes()
    )
    assert len(training) > 0.55 * len(frames)
    if order == "repeated":
        assert not set(training % 40) & set(held % 40)
    else:
        assert np.median(np.abs(times[training] - times[held, None]).min(axis=1)) > 10


def test_outside_names_what_training_has_not_seen(field):
    x = METHANOL.frames(40, 1).positions
    assert field.outside(x).mean() < 0.15
    assert field.outside(METHANOL.rest) is False
    x[:, 3] += 0.6 * (x[:, 3] - x[:, 1])
    assert field.outside(x).all()


def test_saving_and_pickling_keep_everything(field, tmp_path):
    field.save(tmp_path / "field.krr")
    x = METHANOL.frames(30, 1, 0.07).positions
    for other in (kf.load(tmp_path / "field.krr"), pickle.loads(pickle.dumps(field))):
        assert np.array_equal(other.predict(x)[0], field.predict(x)[0])
        assert np.array_equal(other.outside(x), field.outside(x))
        assert np.array_equal(other.hessian(x[0]), field.hessian(x[0]))
        assert np.array_equal(other.split_[1], field.split_[1])
        assert (other.error_, other.energy_unit_) == (field.error_, "eV")
        assert other.landscape_.best == field.landscape_.best
        refit = ForceField(**other.best_params_).fit(METHANOL.frames(30))
        assert np.array_equal(refit.predict(x)[0], field.predict(x)[0])


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


GOOD = METHANOL.frames(20)
X, F = GOOD.positions, GOOD.forces


@pytest.mark.parametrize(
    ("positions", "changes", "message"),
    [
        (changed(X, (7, 4), X[7, 2] + 0.01), {}, r"frame 7, atoms 2 \(H\) and 4 \(H\) overlap"),
        (changed(X, (3, 0, 0), np.nan), {}, "frame 3 has nan in its positions"),
        (X, {"forces": changed(F, (5, 0, 0), np.inf)}, "frame 5 has inf in its forces"),
        (X / 0.529177, {}, r"cannot be ångström.*frame \d+.*bohr"),
        (X / 10, {}, "frame 0.*cannot be ångström.*nm"),
        (X, {"forces": -F}, r"opposite sign. From frame \d+"),
        (X, {"forces": F * 0.529177}, r"unit per Å, by a factor near 1\.[89]"),
        (X, {"forces": F * -23.06}, "opposite sign, and .* near 0.04"),
        (X, {"forces": F[:, :5]}, r"forces must have the shape \(20, 6, 3\)"),
        (X, {"forces": None, "energies": None}, "no frame has an energy or forces"),
        (X, {"numbers": None}, "positions need numbers"),
        (X, {"numbers": [6, 8, 1, 1, 1]}, r"shape \(frames, 5, 3\)"),
        (X, {"numbers": [6, 8, 1, 1, 0, 1]}, "atom 4 has the atomic number 0"),
        (
            X,
            {"numbers": [[6, 8, 1, 1, 1, 1]] * 19 + [[8, 6, 1, 1, 1, 1]]},
            "frame 19 has another order",
        ),
        (X, {"numbers": [1] * 201}, "2 to 200 atoms, not 201"),
        (X, {"energy_unit": "furlong"}, "unit of energy must be one of"),
        (X[[0] * 20], {"energies": None}, "needs 5 different frames"),
    ],
)
def test_bad_training_data_is_refused(positions, changes, message):
    with pytest.raises(ValueError, match=message):
        ForceField().fit(positions, **arrays(GOOD, **changes))


def test_too_many_labels_are_refused():
    with pytest.raises(ValueError, match="at most 1000000: use one frame in 2"):
        ForceField().fit(GOOD[np.zeros(60000, int)])


@pytest.mark.parametrize("method", ["predict", "hessian", "outside"])
def test_bad_geometries_are_refused(field, method):
    for geometries, message in (
        (changed(X, (7, 4), X[7, 2]), "frame 7, atoms 2 .* overlap"),
        (changed(X[0], (1, 1), np.nan), "frame 0 has nan"),
        (changed(X, (2, 1, 1), np.inf), "frame 2 has inf"),
        (X / 0.529177, "cannot be ångström"),
        (X[:, :5], "shape"),
        (
            replace(GOOD, numbers=np.array([6, 7, 1, 1, 1, 1])),
            r"other elements.*1 \(N\) should be O",
        ),
    ):
        with pytest.raises(ValueError, match=message):
            getattr(field, method)(geometries)
    with pytest.raises(ValueError, match="not fitted"):
        getattr(ForceField(), method)(X)


def test_terms_that_would_break_the_kernel_are_refused(field):
    term = field.best_params_["terms"][-1]
    for wrong, message in (
        (replace(term, symmetries=term.symmetries[:-1]), "not a group"),
        (replace(term, scales=term.scales * np.arange(1, 16)), "that the symmetries keep"),
        (replace(term, atoms=term.atoms[:, ::-1]), "another molecule"),
    ):
        with pytest.raises(ValueError, match=f"term 0 cannot be used: .*{message}"):
            ForceField(terms=[wrong]).fit(GOOD)


def test_arrays_need_no_ase(run_python):
    code = """
sys.modules["ase"] = None
import krrfast as kf, numpy as np
x = np.linspace(0.8, 1.2, 6)[:, None, None] * np.eye(2, 3, -1)
field = kf.molecules.ForceField().fit(x, numbers=["H", "F"], energies=(x[:, 1, 0] - 1) ** 2)
try:
    field.calculator()
except ModuleNotFoundError as error:
    print(round(field.predict(x[0])[0], 3), error)"""
    assert "0.04 this needs ase, which comes with krrfast's 'molecules' extra" in run_python(code)
