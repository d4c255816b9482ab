"""What a release saved opens whole, and answers as it did then."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from released import CHECKPOINTS, Y, answers

import krrfast as kf
from krrfast._engines.engines import Engines
from krrfast.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
DATA = Path(__file__).parent / "data"
FORMATS = ["format1", "format2", "format3"]


def names_in(folder):
    with np.load(DATA / folder / "expected.npz") as file:
        return [name for name in file if "." not in name]


@pytest.fixture(params=FORMATS)
def folder(request):
    return DATA / request.param


@pytest.fixture
def expected(folder):
    with np.load(folder / "expected.npz") as file:
        return dict(file)


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in FORMATS for name in names_in(folder)],
    indirect=["folder"],
)
def test_files_and_pickles(name, folder, expected, tmp_path):
    loaded = kf.load(folder / f"{name}.krr")
    loaded.save(tmp_path / "again.krr")
    with pytest.MonkeyPatch.context() as patch:  # The pickle names another scikit-learn.
        patch.setattr("sklearn.base.warnings.warn", lambda *args, **kwargs: None)
        unpickled = pickle.loads((folder / "all.pickle").read_bytes())[name]
    for thing in (loaded, kf.load(tmp_path / "again.krr"), unpickled):
        assert_allclose(answers(name, thing), expected[name], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes_without_new_work(name, folder, expected, tmp_path, monkeypatch):
    path = shutil.copy(folder / f"{name}.checkpoint", tmp_path)
    run = Engines.run

    def only_for_new_results(self, task, *args):
        """A learning curve now also asks what each size would choose by itself."""
        assert name == "curve"
        assert not self.problem.sizes
        return run(self, task, *args)

    monkeypatch.setattr(Engines, "run", only_for_new_results)
    for _ in range(2):
        found = answers(name, CHECKPOINTS[name](checkpoint=path))
        assert_allclose(found, expected[f"{name}.checkpoint"], rtol=1e-12)


def test_a_model_of_the_command_line_keeps_its_column_names(folder, capsys):
    assert not main(["predict", str(folder / "command.krr"), str(folder / "table.csv")])
    header, *rows = capsys.readouterr().out.split()
    assert header == "energy"
    assert_allclose(np.array(rows, float), Y, atol=1e-4)
