import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracle import smooth_problem
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold

import krrfast as kf

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
DATA = Path(__file__).parent / "data"


def round_trip(thing, folder):
    thing.save(folder / "saved")
    return kf.load(folder / "saved")


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": np.float64(3), "lam": 1e-22},
        {"kernel": "matern52", "fit_intercept": True, "feature_scales": np.array([1, 2, 3])},
        {"rank": 9},
        {"kernel": "precomputed"},
        {"backend": "numpy"},
    ],
)
@pytest.mark.parametrize("outputs", [None, 2])
def test_a_loaded_model_is_the_same(rng, tmp_path, options, outputs):
    X, y = smooth_problem(rng, 90, outputs=outputs)
    X = kf.kernel_matrix(X) if options.get("kernel") == "precomputed" else X
    model = kf.KernelRidge(**options).fit(X, y, np.arange(90) % 5)
    loaded = round_trip(model, tmp_path)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_equal(loaded.model_.to_record(), model.model_.to_record())
    assert_equal({**vars(loaded), "model_": None}, {**vars(model), "model_": None})


@pytest.mark.parametrize(
    "cv",
    [
        None,
        3,
        KFold(3),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=4),
        GroupKFold(2),
        [(range(20), [25, 26])],
    ],
)
def test_a_tuned_model_keeps_its_landscape_names_and_folds(rng, tmp_path, cv):
    X, y = smooth_problem(rng, 30)
    frame = pd.DataFrame(X, columns=["a", "$array", "σ"])
    groups = np.arange(30) % 4 if isinstance(cv, GroupKFold) else None
    model = kf.KernelRidgeCV(sigmas=[1, 2], lams=np.array([0.1]), cv=cv).fit(
        frame, y, groups=groups
    )
    loaded = round_trip(model, tmp_path)
    assert_array_equal(
        loaded.predict(frame, return_std=True), model.predict(frame, return_std=True)
    )
    assert_equal(vars(loaded.landscape_), vars(model.landscape_))
    assert_array_equal(loaded.fit(frame, y, groups=groups).landscape_.error, model.landscape_.error)


def test_a_learning_curve_with_flagged_cells(rng, tmp_path):
    curve = kf.learning_curve(*smooth_problem(rng, 50, 1), [40, 3], [5], [0, 1e-20, 1])
    assert not curve.landscapes[0].reliable.all()
    loaded = round_trip(curve, tmp_path)
    assert_array_equal(loaded.sizes, [40, 3])
    assert_equal(
        [vars(scan) for scan in loaded.landscapes], [vars(scan) for scan in curve.landscapes]
    )


def test_files_of_format_1_still_open():
    model = kf.load(DATA / "format1/cosine_model.krr")
    z = np.array([[0.123], [0.987]])
    assert (model.extended_, model.lam_, model.landscape_.error.shape) == (True, 1e-20, (2, 2))
    assert_allclose(model.predict(z), np.cos(z[:, 0]), atol=1e-11, rtol=0)
    curve = kf.load(DATA / "format1/cosine_curve.krr")
    assert curve.sizes.tolist() == [5, 9]
    assert curve.best_errors[1] < curve.best_errors[0] < 1e-4


def test_damaged_and_foreign_files(rng, tmp_path):
    path = tmp_path / "file"
    model = kf.KernelRidge().fit(*smooth_problem(rng, 3000))
    model.save(path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(model.model_.centres[1500].tobytes())] ^= 1
    np.savez(tmp_path / "other.npz", a=1)
    other = (tmp_path / "other.npz").read_bytes()
    for content in (
        b"",
        whole[:100],
        whole[:-10],
        flipped,
        b"x,y\n1,2\n",
        pickle.dumps(model),
        other,
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a krrfast file, or is truncated"):
            kf.load(path)


def test_a_newer_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "new", "w") as archive:
        archive.writestr("krrfast.json", json.dumps({"format": 4, "kind": "Landscape"}))
    with pytest.raises(ValueError, match="newer krrfast"):
        kf.load(tmp_path / "new")


def test_a_failed_save_keeps_the_old_file(rng, tmp_path, monkeypatch):
    model = kf.KernelRidge().fit(*smooth_problem(rng, 10))
    (tmp_path / "model").write_text("precious")

    def full_disk(*args, **kwargs):
        raise OSError("no space left")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "scan.krr"
    path.write_text("precious")
    path.chmod(0o444)
    with pytest.raises(OSError, match="read-only"):
        kf.sweep([0.0, 1.0, 2.0], [0.0, 0.8, 0.9], [1.0], [1e-6]).save(path)
    assert path.read_text() == "precious"


def test_parameters_of_unusual_types(rng, tmp_path):
    X, y = smooth_problem(rng, 12)
    scales = pd.Series([1, 2.5, 3], dtype=object)
    loaded = round_trip(
        kf.KernelRidge(lam=np.longdouble(0.5), feature_scales=scales).fit(X, y), tmp_path
    )
    assert (loaded.lam, loaded.feature_scales.tolist()) == (0.5, [1, 2.5, 3])
    pairs = np.arange(12).reshape(1, 2, 6)
    assert_array_equal(round_trip(kf.KernelRidgeCV(cv=pairs).fit(X, y), tmp_path).cv, pairs)
    model = kf.KernelRidgeCV(cv=KFold(3).split(X)).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
